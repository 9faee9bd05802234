//! `check`, and the commands that run one gate.

use mcpassay_model::Gate;

use super::report;
use crate::cli::Ended;
use crate::cli::args::GateArgs;
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};
use crate::project::Project;

pub async fn run(command: &str, gates: &[Gate], args: &GateArgs, console: Console) -> Ended {
    run_in(setup::project(&args.target)?.as_ref(), command, gates, args, console).await
}

pub async fn run_in(
    project: Option<&Project>,
    command: &str,
    gates: &[Gate],
    args: &GateArgs,
    console: Console,
) -> Ended {
    let setup = Setup::new(command, gates, project, &args.target, &args.tools, &args.rules)?;
    report::check_outputs(&args.report)?;
    let (_, record) = setup.run(console, async |run| run.gates().await).await?;
    report::publish(&record, &args.report, console)
}
