//! The commands that run one gate.

use mcpassay_model::Gate;

use super::report;
use crate::cli::Ended;
use crate::cli::args::{GateArgs, ReportArgs, SmokeArgs};
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};

pub async fn run(command: &str, gates: &[Gate], args: &GateArgs, console: Console) -> Ended {
    let GateArgs { target, tools, rules, report } = args;
    let project = setup::project(target)?;
    let setup = Setup::new(command, gates, project.as_ref(), target, tools, rules)?;
    carry_out(setup, report, console).await
}

pub async fn smoke(args: &SmokeArgs, console: Console) -> Ended {
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let mut setup = Setup::new("smoke", &[Gate::Smoke], project.as_ref(), target, tools, rules)?;
    args.minimum.apply(&mut setup.plan)?;
    carry_out(setup, report, console).await
}

/// Runs the gates that were set up, and reports on them.
pub async fn carry_out(setup: Setup, reports: &ReportArgs, console: Console) -> Ended {
    report::check_outputs(reports)?;
    let (_, record) = setup.run(console, async |run| run.gates().await).await?;
    report::publish(&record, reports, console)
}
