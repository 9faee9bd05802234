//! `check`: the gates of a profile, in one run.

use mcpassay_model::Gate;

use super::gates;
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::Console;
use crate::cli::lint::{CheckArgs, LintArgs};
use crate::cli::setup::{self, Setup};
use crate::cli::{Ended, Problem};
use crate::project::Project;

pub async fn run(args: &CheckArgs, console: Console) -> Ended {
    let gate = &args.gate;
    let project = setup::project(&gate.target)?;
    let setup = set_up(project.as_ref(), &gate.target, &gate.tools, &gate.rules, &args.lint)?;
    gates::carry_out(setup, &gate.report, console).await
}

pub fn set_up(
    project: Option<&Project>,
    target: &TargetArgs,
    tools: &ToolArgs,
    rules: &RuleArgs,
    lint: &LintArgs,
) -> Result<Setup, Problem> {
    let profile = setup::profile(target, project)?;
    let mut setup = Setup::new("check", &[], project, target, tools, rules)?;
    for gate in profile.gates.iter().copied().filter(|gate| profile.may_run(*gate)) {
        match gate {
            Gate::Security => super::security::join_check(&mut setup, project)?,
            Gate::Scenarios => super::scenarios::join_check(&mut setup, project)?,
            Gate::Diff => super::diff::join_check(&mut setup, project)?,
            _ => setup.plan.gates.push(gate),
        }
    }
    setup.plan.gates.sort();
    setup.plan.gates.dedup();
    if setup.plan.gates.contains(&Gate::Lint) {
        lint.apply(&mut setup.plan, project, target, Some(&setup.target))?;
    }
    Ok(setup)
}
