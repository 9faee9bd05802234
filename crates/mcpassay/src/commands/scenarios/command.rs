//! `test`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use mcpassay_config::check_writable;
use mcpassay_engine::shell_word;
use mcpassay_gates::scenarios::ScenariosGate;
use mcpassay_gates::scenarios::section::{jobs, percentage};
use mcpassay_model::scenarios::Details;
use mcpassay_model::text::{count, one_line};
use mcpassay_model::{GateId, GateOutcome, Outcome, RunError, RunRecord};
use mcpassay_scenario::Snapshots;
use mcpassay_scenario::read::document::Suite;
use mcpassay_scenario::read::reader::shown;
use mcpassay_scenario::read::snapshots;

use super::choice::Choice;
use super::find::USUAL_FOLDER;
use super::{load_for, set_up, split_positionals, watch};
use crate::cli::args::GateArgs;
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult};
use crate::commands::report;

#[derive(Subcommand)]
pub enum Command {
    /// Run scenarios and golden fixtures
    #[command(
        after_help = "Examples:\n  mcpassay test\n  mcpassay test mcp-tests/refund.yaml -- node server.js\n  mcpassay test --tag smoke --jobs 4 --min-coverage 80 http://127.0.0.1:3000/mcp"
    )]
    Test(TestArgs),
}

// The first word lands in the target's `url`, whether it is one or not, and the rest in `paths`.
#[derive(Args)]
#[command(
    override_usage = "mcpassay test [OPTIONS] [PATH]... [URL] [-- <COMMAND>...]",
    mut_arg("url", |url| url.index(1).hide(true)),
    mut_arg("command", |command| command.index(3))
)]
pub struct TestArgs {
    /// Scenario files and folders, and the server's URL if it has one [default: mcp-tests]
    #[arg(value_name = "PATH", index = 2)]
    paths: Vec<String>,

    #[command(flatten)]
    choice: Choice,

    /// Run this many files at once, each on its own connection [default: 1]
    #[arg(long, short, value_name = "N", value_parser = jobs, help_heading = "Scenarios")]
    jobs: Option<usize>,

    /// Store the snapshots that are missing or have changed
    #[arg(long, help_heading = "Scenarios")]
    pub(super) update: bool,

    /// Fail unless scenarios use this percentage of the tools, resources and prompts
    #[arg(long, value_name = "PERCENT", value_parser = percentage, help_heading = "Scenarios")]
    min_coverage: Option<f64>,

    /// Run again whenever a scenario, the project file or the server's code changes
    #[arg(long, help_heading = "Scenarios")]
    watch: bool,

    #[command(flatten)]
    pub(super) gate: GateArgs,
}

pub async fn run(Command::Test(mut args): Command, console: Console) -> ExitResult {
    let paths = split_positionals(&args.paths, &mut args.gate.target)?;
    if args.watch {
        watch::run(&args, &paths, console).await
    } else {
        once(&args, &paths, console).await
    }
}

pub(super) async fn once(args: &TestArgs, paths: &[PathBuf], console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let mut suite = load_for(paths, project.as_ref(), target)?;
    let chosen = match suite.scenarios.is_empty() {
        true => Err(none_found(paths)),
        false => args.choice.apply(&mut suite.scenarios),
    };
    let mut setup = Setup::new(
        &args.again(paths),
        &[GateId::SCENARIOS],
        project.as_ref(),
        target,
        tools,
        rules,
    )?;
    setup.calls_come_from_command_line();
    set_up(&mut setup, &suite, project.as_ref());
    let settings = setup.plan.gate_mut::<ScenariosGate>();
    settings.jobs = args.jobs.unwrap_or(settings.jobs);
    // The project's minimum is for the whole suite.
    let is_whole = paths.is_empty() && args.choice.is_everything();
    settings.min_coverage = args.min_coverage.or(settings.min_coverage.filter(|_| is_whole));
    if args.update {
        settings.snapshots = Snapshots::Update;
        suite.stores.iter().try_for_each(|store| check_writable(&store.path))?;
    }
    report::check_outputs(report)?;

    let work = async |run: &mcpassay_engine::Run| {
        if chosen.is_ok() {
            run.gates().await;
        }
    };
    let (_, mut record) = setup.run(console, work).await?;
    if let Some(run_error) = chosen.err().or_else(|| all_skipped(&record)) {
        could_not_test(&mut record, run_error);
    }
    let stored = if args.update { store_snapshots(&suite) } else { Ok(()) };
    let code = report::publish(&record, report, console)?;
    stored.map(|()| code)
}

impl TestArgs {
    /// How the command that repeats a finding begins. It never updates or watches.
    fn again(&self, paths: &[PathBuf]) -> String {
        let mut words = vec!["test".to_owned()];
        words.extend(paths.iter().map(|path| shell_word(&path.to_string_lossy())));
        words.extend(self.choice.words());
        words.extend(self.min_coverage.map(|least| format!("--min-coverage {least}%")));
        words.join(" ")
    }
}

fn none_found(paths: &[PathBuf]) -> RunError {
    let places: Vec<_> = paths.iter().map(|path| shown(path)).collect();
    let places = if places.is_empty() { USUAL_FOLDER.to_owned() } else { places.join(", ") };
    RunError::new(format!("there are no scenarios in {places}"))
        .help("Write one as a .yaml file there, or have `mcpassay generate` write some.")
}

/// The passive rules have passed on the handshake, but that is not what the user asked to test.
fn all_skipped(record: &RunRecord) -> Option<RunError> {
    let details = Details::of(record).filter(|_| record.error.is_none() && !record.interrupted)?;
    (details.passed + details.failed == 0).then(|| {
        RunError::new("every scenario was skipped")
            .help("The reasons are listed under what was not tested.")
    })
}

fn could_not_test(record: &mut RunRecord, run_error: RunError) {
    for gate in record.gates.iter_mut().filter(|gate| gate.outcome != GateOutcome::Fail) {
        (gate.outcome, gate.reason) = (GateOutcome::Error, Some(run_error.message.clone()));
    }
    if record.outcome == Outcome::Pass {
        record.outcome = Outcome::Error;
    }
    record.error = Some(run_error);
}

/// Stores all that can be stored, even if one file cannot.
fn store_snapshots(suite: &Suite) -> Result<(), CommandError> {
    let outcomes = suite.stores.iter().map(|store| {
        let changed = snapshots::save(store).map_err(CommandError::local)?;
        if changed > 0 {
            let path = shown(&store.path);
            console::tell(&format!(
                "stored {} in {}\n",
                count(changed, "snapshot"),
                one_line(&path)
            ));
        }
        Ok(())
    });
    outcomes.collect::<Vec<_>>().into_iter().collect()
}
