//! The commands that run one gate.

use mcpassay_model::Gate;

use super::report;
use crate::cli::Ended;
use crate::cli::args::{GateArgs, ReportArgs};
use crate::cli::console::Console;
use crate::cli::lint::{CheckArgs, LintArgs};
use crate::cli::setup::{self, Setup};
use crate::project::Project;

pub async fn run(command: &str, gates: &[Gate], args: &GateArgs, console: Console) -> Ended {
    run_in(setup::project(&args.target)?.as_ref(), command, gates, args, None, console).await
}

pub async fn run_with_lint(
    command: &str,
    gates: &[Gate],
    args: &CheckArgs,
    console: Console,
) -> Ended {
    let project = setup::project(&args.gate.target)?;
    run_in(project.as_ref(), command, gates, &args.gate, Some(&args.lint), console).await
}

async fn run_in(
    project: Option<&Project>,
    command: &str,
    gates: &[Gate],
    args: &GateArgs,
    lint: Option<&LintArgs>,
    console: Console,
) -> Ended {
    let mut setup = Setup::new(command, gates, project, &args.target, &args.tools, &args.rules)?;
    if let Some(lint) = lint {
        lint.apply(&mut setup.plan, project, &args.target, Some(&setup.target))?;
    }
    carry_out(setup, &args.report, console).await
}

/// Runs the gates that were set up, and reports on them.
pub async fn carry_out(setup: Setup, reports: &ReportArgs, console: Console) -> Ended {
    report::check_outputs(reports)?;
    let (_, record) = setup.run(console, async |run| run.gates().await).await?;
    report::publish(&record, reports, console)
}
