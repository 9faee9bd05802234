//! The commands that run one gate.

use mcpassay_model::GateId;

use super::report;
use crate::cli::ExitResult;
use crate::cli::args::{GateArgs, ReportArgs, SmokeArgs};
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};

pub async fn run(command: &str, gates: &[GateId], args: &GateArgs, console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = args;
    let project = setup::project(target)?;
    let setup = Setup::new(command, gates, project.as_ref(), target, tools, rules)?;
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
