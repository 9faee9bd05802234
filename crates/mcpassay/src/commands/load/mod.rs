//! `load`.

mod args;
mod mix;
mod rows;
mod section;

use std::io::IsTerminal;

use clap::Subcommand;
use mcpassay_gates::load::k6::Export;
use mcpassay_gates::load::{LoadGate, Operation, check_open_files, check_thresholds};
use mcpassay_model::{GateId, text};
use mcpassay_report::terminal;
use mcpassay_wire::Target;
use mcpassay_wire::http::is_loopback;

use self::args::LoadArgs;
pub use self::args::LoadOptions;
use super::gates;
use super::latency::calls::teach_secrets;
use crate::cli::args::{GateArgs, TargetArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult, exit};
use crate::project::Project;

/// In a log, every second is shown at first, and then one in this many.
const LOGGED_SECONDS: u64 = 10;

#[derive(Subcommand)]
pub enum Command {
    /// Put a server under load, and measure its latency and capacity
    #[command(after_help = "Examples:
  mcpassay load --call search --args '{\"q\": \"tide\"}' --connections 32 --duration 10s http://127.0.0.1:3000/mcp
  mcpassay load --rate 200 --threshold 'p95<200ms' --threshold 'search:errors<1%' -- node server.js
  mcpassay load --find-capacity --threshold 'p99<500ms' http://127.0.0.1:3000/mcp
  mcpassay load --export k6 --call search --rate 5000 https://example.com/mcp > load.js")]
    Load(LoadArgs),
}

pub async fn run(Command::Load(args): Command, console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let mut setup = Setup::new("load", &[GateId::LOAD], project.as_ref(), target, tools, rules)?;
    if args.export.is_some() {
        settle(&mut setup, project.as_ref(), target, &args.options)?;
        return export(setup, console).await;
    }
    prepare(&mut setup, project.as_ref(), target, &args.options)?;
    if !std::io::stderr().is_terminal() {
        setup.plan.gate_mut::<LoadGate>().watcher = Some(Box::new(|second, line| {
            if second < LOGGED_SECONDS || second.is_multiple_of(LOGGED_SECONDS) {
                console::tell(&format!("{line}\n"));
            }
        }));
    }
    gates::run_and_report(setup, report, console).await
}

/// Adds this gate to `check`, with the project's load.
pub fn join_check(setup: &mut Setup, project: Option<&Project>) -> Result<(), CommandError> {
    setup.plan.gates.push(GateId::LOAD);
    prepare(setup, project, &TargetArgs::default(), &LoadOptions::default())
}

/// Sets the gate up from the project and the wishes, and says so if the load will leave this machine.
pub fn prepare(
    setup: &mut Setup,
    project: Option<&Project>,
    target: &TargetArgs,
    options: &LoadOptions,
) -> Result<(), CommandError> {
    settle(setup, project, target, options)?;
    let settings = setup.plan.gate::<LoadGate>();
    let Target::Http { endpoint, launch } = &setup.target else { return Ok(()) };
    if launch.is_none() && !is_loopback(&endpoint.url) {
        let host = endpoint.url.host_str().unwrap_or_default();
        if settings.rate.is_none() && settings.connections.is_none() && settings.stages.is_empty() {
            return Err(CommandError::usage(format!(
                "{host} is not local, so say how much load it may be sent: give --rate or --connections, \
                 or load.rate or load.connections in the project file"
            )));
        }
        console::warn(&format!(
            "{host} is not local, and is about to be sent {}. Test only servers that are yours to test",
            settings.describe()
        ));
    }
    // Before the server is started, which then inherits the higher limit.
    check_open_files(settings, 1).map(drop).map_err(CommandError::run_error)
}

fn settle(
    setup: &mut Setup,
    project: Option<&Project>,
    target: &TargetArgs,
    options: &LoadOptions,
) -> Result<(), CommandError> {
    let mut mix = mix::Reader::new(project, target)?;
    let asked = mix.requested(options, &setup.plan.calls)?;
    if asked.is_some() {
        setup.calls_come_from_command_line();
    }
    let settings = section::settings(&mut mix, asked, options)?;
    mix.teach_secrets(&setup.redactor);
    let requests = settings.operations.iter().flat_map(Operation::requests);
    teach_secrets(&setup.redactor, requests.filter_map(|request| request.arguments.as_ref()));

    for tool in settings.operations.iter().flat_map(Operation::tools) {
        if let Some(skip_reason) = setup.plan.calls.denial(tool) {
            let tool = text::quote(tool);
            return Err(CommandError::usage(format!(
                "{tool} may not be called: {}. {}",
                skip_reason.reason, skip_reason.help
            )));
        }
    }
    if !settings.operations.is_empty() {
        check_thresholds(&settings.thresholds, &settings.operations)
            .map_err(CommandError::usage)?;
    }
    let is_stdio = setup.target.endpoint().is_none();
    if options.processes.is_some() && (!is_stdio || settings.churn.is_some()) {
        return Err(CommandError::usage(
            "--processes is for a stdio server, and not for --churn, where each session is a process",
        ));
    }
    setup.plan.invocation.gate_flags.extend(options.flags());
    *setup.plan.gate_mut::<LoadGate>() = settings;
    Ok(())
}

async fn export(setup: Setup, console: Console) -> ExitResult {
    let export = Export::new(&setup.plan, &setup.target, setup.timeout, setup.trust.insecure);
    let export = export.map_err(CommandError::usage)?;
    let mut operations = setup.plan.gate::<LoadGate>().operations.clone();
    let is_untyped = operations.iter().flat_map(Operation::requests).any(|it| it.is_untyped);
    let redactor = setup.redactor.clone();
    // Only the server knows which calls work, and the types of their arguments.
    if operations.is_empty() || is_untyped {
        let (found, record) =
            setup.run(console, async |run| mcpassay_gates::load::workload(run).await).await?;
        let Some(found) = found.flatten() else {
            let errors = record.error.iter();
            errors.for_each(|it| console::tell(&terminal::run_error(it, console.stderr_style())));
            return Ok(record.exit_code());
        };
        operations = found;
        let requests = operations.iter().flat_map(Operation::requests);
        teach_secrets(&redactor, requests.filter_map(|request| request.arguments.as_ref()));
    }
    let script = export.script(&operations);
    if !script.variables.is_empty() {
        let variables = script.variables.join(", ");
        console::tell(&format!(
            "The script holds no secret. Give k6 these with -e NAME=VALUE: {variables}\n"
        ));
    }
    console::print(&script.text).map(|()| exit::PASSED)
}
