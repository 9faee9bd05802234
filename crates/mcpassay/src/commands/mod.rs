//! What each command does.

mod accept;
pub mod audit;
pub mod authoring;
pub mod canary;
pub mod check;
mod demo;
pub mod diff;
pub mod eval;
mod explore;
mod fuzz;
mod gates;
pub mod latency;
mod lint;
pub mod load;
mod login;
pub mod monitor;
mod reference;
mod report;
pub mod scenarios;
pub mod security;
pub mod stale_reports;
mod ui;

use mcpassay_config::OverwritePolicy;
use mcpassay_report::Format;

pub use self::accept::AcceptArgs;
pub use self::gates::GateCommand;
pub use self::login::LoginArgs;
pub use self::ui::UiArgs;
use crate::cli::args::{Cli, Command, ReportArgs};
use crate::cli::console::{self, Console};
use crate::cli::{CommandError, ExitResult, exit};

pub async fn run(cli: Cli, reports: Option<ReportArgs>) -> ExitResult {
    let console = Console { verbose: cli.verbose };
    let ended = match (dispatch(cli.command, console).await, &reports) {
        // The files of `--output` are left to `stale_reports`, since not every input has been read.
        (Err(problem), Some(reports)) if problem.stops_run => {
            let record = report::never_started(CommandError::local(&problem.message).into());
            let mut streams = reports.clone();
            streams.outputs.retain(|(_, path)| !mcpassay_config::outputs::is_declared(path));
            report::publish(&record, &streams, console).and(Err(problem))
        }
        (Err(problem), None) => Err(CommandError { stops_run: false, ..problem }),
        (ended, _) => ended,
    };
    // A report for people says so itself.
    let is_unsaid = reports.is_none_or(|reports| reports.format != Format::Human);
    if is_unsaid && matches!(ended, Ok(exit::INTERRUPTED)) {
        console::tell("Interrupted.\n");
    }
    ended
}

async fn dispatch(command: Command, console: Console) -> ExitResult {
    match command {
        Command::Check(args) => Box::pin(check::run(&args, console)).await,
        Command::Smoke(args) => gates::smoke(&args, console).await,
        Command::Gate(command) => gates::run(&command, console).await,
        Command::Lint(args) => lint::run(&args, console).await,
        Command::Fuzz(args) => fuzz::run(&args, console).await,
        Command::Security(command) => Box::pin(security::run(command, console)).await,
        Command::Scenarios(command) => Box::pin(scenarios::run(command, console)).await,
        Command::Load(command) => Box::pin(load::run(command, console)).await,
        Command::Diff(command) => Box::pin(diff::run(command, console)).await,
        Command::Latency(command) => Box::pin(latency::run(command, console)).await,
        Command::Canary(command) => Box::pin(canary::run(command, console)).await,
        Command::Monitor(command) => Box::pin(monitor::run(command, console)).await,
        Command::Eval(command) => Box::pin(eval::run(command, console)).await,
        Command::Audit(command) => Box::pin(audit::run(command, console)).await,
        Command::Authoring(command) => Box::pin(authoring::run(command, console)).await,
        Command::List(args) => explore::list(&args, console).await,
        Command::Call(args) => explore::call(&args, console).await,
        Command::Ui(args) => ui::run(args).await,
        Command::Login(args) => login::run(&args, console).await,
        Command::Accept(args) => Box::pin(accept::run(&args, console)).await,
        Command::Rules { save: Some(path), update, force, .. } => {
            reference::save_rules(&path, OverwritePolicy { update, force })
        }
        Command::Rules { format, .. } => reference::rules(format, console),
        Command::Explain { rule, format } => reference::explain(&rule, format, console),
        Command::Report { record, report } => report::again(&record, &report, console),
        Command::Completions { shell } => reference::completions(shell),
        Command::Demo(args) => demo::run(args, console).await,
    }
}
