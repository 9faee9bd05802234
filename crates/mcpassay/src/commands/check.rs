//! `check`: the gates of a profile, in one run.

use mcpassay_model::GateId;

use super::gates;
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::Console;
use crate::cli::lint::{CheckArgs, LintArgs};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult};
use crate::project::{Profile, Project};

const OTHER_SERVER: &str =
    "the project's files are for its own servers; add this one under `servers` in mcpassay.yaml";

pub async fn run(args: &CheckArgs, console: Console) -> ExitResult {
    let gate = &args.gate;
    let project = setup::project(&gate.target)?;
    let mut setup = set_up(project.as_ref(), &gate.target, &gate.tools, &gate.rules, &args.lint)?;
    args.minimum.apply(&mut setup.plan)?;
    gates::run_and_report(setup, &gate.report, console).await
}

pub fn set_up(
    project: Option<&Project>,
    target: &TargetArgs,
    tools: &ToolArgs,
    rules: &RuleArgs,
    lint: &LintArgs,
) -> Result<Setup, CommandError> {
    let profile = setup::profile(target, project)?;
    let mut setup = Setup::new("check", &[], project, target, tools, rules)?;
    join(&mut setup, &profile, project, target, tools, lint)?;
    Ok(setup)
}

/// Adds the profile's gates to a run.
pub fn join(
    setup: &mut Setup,
    profile: &Profile,
    project: Option<&Project>,
    target: &TargetArgs,
    tools: &ToolArgs,
    lint: &LintArgs,
) -> Result<(), CommandError> {
    for gate in profile.gates.iter().copied().filter(|gate| profile.may_run(*gate)) {
        if !setup.is_own_server && matches!(gate, GateId::SCENARIOS | GateId::EVAL) {
            let has_files = match gate {
                GateId::SCENARIOS => super::scenarios::has_any(project),
                _ => super::eval::has_any(project),
            };
            if has_files {
                setup.plan.skipped.push((gate, OTHER_SERVER));
                continue;
            }
        }
        match gate {
            GateId::SECURITY => super::security::join_check(setup, project)?,
            GateId::SCENARIOS => super::scenarios::join_check(setup, project)?,
            GateId::DIFF => super::diff::join_check(setup, project)?,
            GateId::LOAD => super::load::join_check(setup, project)?,
            GateId::LATENCY => super::latency::join_check(setup, project)?,
            GateId::EVAL => super::eval::join_check(setup, project, target, tools)?,
            GateId::AUDIT => super::audit::join_check(setup, project)?,
            _ => setup.plan.gates.push(gate),
        }
        if profile.name.is_some() && !setup.plan.gates.contains(&gate) {
            setup.plan.skipped.push((gate, how_to_turn_on(gate)));
        }
    }
    setup.plan.gates.sort();
    setup.plan.gates.dedup();
    if setup.plan.gates.contains(&GateId::LINT) {
        lint.apply(&mut setup.plan, project, target, Some(&setup.target))?;
    } else if !lint.hosts.is_empty() || lint.min_score.is_some() || lint.max_tokens.is_some() {
        return Err(CommandError::usage(
            "--host, --min-score and --max-tokens need the lint gate, which this profile leaves out",
        ));
    }
    Ok(())
}

fn how_to_turn_on(gate: GateId) -> &'static str {
    let help = mcpassay_gates::spec(gate).and_then(|spec| spec.set_up_help);
    help.unwrap_or("the project has not set it up")
}
