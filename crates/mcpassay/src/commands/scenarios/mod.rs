//! `test`, and the reading of scenario files for every command that runs them.

mod choice;
mod command;
mod find;
mod watch;

use std::path::PathBuf;

use mcpassay_config::{Environment, Variables};
use mcpassay_gates::scenarios::ScenariosGate;
use mcpassay_gates::scenarios::section::ScenariosSection;
use mcpassay_model::GateId;
use mcpassay_scenario::read::document::Suite;

pub use self::command::{Command, run};
pub use self::find::{files_under, load, split_positionals, usual_paths};
use crate::cli::args::TargetArgs;
use crate::cli::setup::Setup;
use crate::cli::{CommandError, target};
use crate::project::Project;

/// The scenarios at these paths, or with none the project's own. There may be none at all.
pub fn load_for(
    paths: &[PathBuf],
    project: Option<&Project>,
    args: &TargetArgs,
) -> Result<Suite, CommandError> {
    load_with(paths, project, &target::variables(args)?)
}

/// Without a project, `given` beats the environment. A project's scope has it already.
fn load_with(
    paths: &[PathBuf],
    project: Option<&Project>,
    given: &[(String, String)],
) -> Result<Suite, CommandError> {
    let vars = project.map_or_else(|| Variables::new(Environment::with(given)), Project::scope);
    let paths = if paths.is_empty() { &usual_paths(project) } else { paths };
    Ok(load(paths, &vars, project)?)
}

/// Has a run's scenarios gate run this suite, with the project's settings.
pub fn set_up(setup: &mut Setup, suite: &Suite, project: Option<&Project>) {
    suite.teach_secrets(&setup.redactor);
    let settings = setup.plan.gate_mut::<ScenariosGate>();
    settings.scenarios = suite.scenarios.as_slice().into();
    settings.jobs =
        project.and_then(|project| project.section::<ScenariosSection>().jobs).unwrap_or(1);
    settings.min_coverage =
        project.and_then(|project| project.section::<ScenariosSection>().min_coverage);
}

pub fn has_any(project: Option<&Project>) -> bool {
    !usual_paths(project).is_empty()
}

/// Adds this gate to `check`, if the project has any scenarios.
pub fn join_check(setup: &mut Setup, project: Option<&Project>) -> Result<(), CommandError> {
    let given = setup.target.launch().map(|launch| launch.env.clone()).unwrap_or_default();
    let suite = load_with(&[], project, &given)?;
    if !suite.scenarios.is_empty() {
        set_up(setup, &suite, project);
        setup.plan.gates.push(GateId::SCENARIOS);
    }
    Ok(())
}
