//! The commands that run one gate.

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use mcpassay_engine::{CommandHelp, GateSpec};
use mcpassay_model::GateId;

use super::report;
use crate::cli::ExitResult;
use crate::cli::args::{GateArgs, ReportArgs, SmokeArgs};
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};

/// The command of a gate that needs no flags of its own.
pub struct GateCommand {
    gate: GateId,
    args: GateArgs,
}

fn with_command() -> impl Iterator<Item = (&'static GateSpec, &'static CommandHelp)> {
    mcpassay_gates::specs().into_iter().filter_map(|spec| Some((spec, spec.command.as_ref()?)))
}

impl Subcommand for GateCommand {
    fn augment_subcommands(program: Command) -> Command {
        program.subcommands(with_command().map(|(spec, help)| {
            let command = GateArgs::augment_args(Command::new(spec.id.as_str()));
            command
                .about(help.about)
                .long_about(None)
                .after_help(format!("Example:\n  {}", help.example))
        }))
    }

    fn augment_subcommands_for_update(program: Command) -> Command {
        Self::augment_subcommands(program)
    }

    fn has_subcommand(name: &str) -> bool {
        with_command().any(|(spec, _)| spec.id.as_str() == name)
    }
}

impl FromArgMatches for GateCommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let chosen = matches.subcommand().and_then(|(name, own)| Some((name.parse().ok()?, own)));
        let (gate, own) = chosen.ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
        Ok(Self { gate, args: GateArgs::from_arg_matches(own)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|command| *self = command)
    }
}

pub async fn run(GateCommand { gate, args }: &GateCommand, console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = args;
    let project = setup::project(target)?;
    let setup = Setup::new(gate.as_str(), &[*gate], project.as_ref(), target, tools, rules)?;
    run_and_report(setup, report, console).await
}

pub async fn smoke(args: &SmokeArgs, console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let mut setup = Setup::new("smoke", &[GateId::SMOKE], project.as_ref(), target, tools, rules)?;
    args.minimum.apply(&mut setup.plan)?;
    run_and_report(setup, report, console).await
}

/// Runs the gates that were set up, and reports on them.
pub async fn run_and_report(setup: Setup, reports: &ReportArgs, console: Console) -> ExitResult {
    report::check_outputs(reports)?;
    let (_, record) = setup.run(console, async |run| run.gates().await).await?;
    report::publish(&record, reports, console)
}
