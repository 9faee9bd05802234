//! `test`, and the reading of scenario files for every command that runs them.

mod answers;
mod document;
mod expectations;
mod find;
mod golden;
mod reader;
mod snapshots;
mod steps;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use mcpassay_model::Gate;

pub use self::document::Suite;
pub use self::find::{files_under, load, split_positionals, usual_paths};
pub use self::reader::Reader;
use crate::cli::args::{GateArgs, TargetArgs};
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};
use crate::cli::{Ended, Problem, target};
use crate::files::{Environment, Variables};
use crate::project::Project;

#[derive(Subcommand)]
pub enum Command {
    /// Run scenarios and golden fixtures
    #[command(after_help = "Example:\n  mcpassay test mcp-tests/refund.yaml -- node server.js")]
    Test(TestArgs),
}

#[derive(Args)]
#[command(mut_arg("url", |url| url.index(1).hide(true)), mut_arg("command", |command| command.index(3)))]
pub struct TestArgs {
    /// Scenario files and folders, and the server's URL if it has one [default: mcp-tests]
    #[arg(value_name = "PATH", index = 2)]
    paths: Vec<String>,

    #[command(flatten)]
    gate: GateArgs,
}

pub async fn run(Command::Test(mut args): Command, console: Console) -> Ended {
    let paths = split_positionals(&args.paths, &mut args.gate.target)?;
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let mut setup = Setup::new("test", &[Gate::Scenarios], project.as_ref(), target, tools, rules)?;
    let suite = load_for(&paths, project.as_ref(), target)?;
    suite.teach_secrets(&setup.redactor);
    setup.plan.scenarios.scenarios = suite.scenarios.into();
    let ended = super::gates::carry_out(setup, report, console).await;
    for store in &suite.stores {
        snapshots::save(store)?;
    }
    ended
}

/// The scenarios at these paths, or with none the project's own. There may be none at all.
pub fn load_for(
    paths: &[PathBuf],
    project: Option<&Project>,
    args: &TargetArgs,
) -> Result<Suite, Problem> {
    let environment = Environment::with(&target::variables(args)?);
    let vars = project.map_or_else(|| Variables::new(environment), Project::scope);
    let paths = if paths.is_empty() { &usual_paths(project) } else { paths };
    Ok(load(paths, &vars, project)?)
}

impl Suite {
    /// Has a run's redactor mask the variables that are secrets.
    pub fn teach_secrets(&self, redactor: &mcpassay_model::Redactor) {
        let mut judge = mcpassay_model::Redactor::default();
        self.variables.iter().for_each(|(name, value)| judge.learn_variable(name, value));
        for (_, value) in &self.variables {
            judge.find(value).into_iter().for_each(|secret| redactor.learn_late(&value[secret]));
        }
    }
}

/// Adds this gate to `check`, if it belongs there for this project.
pub fn join_check(_setup: &mut Setup, _project: Option<&Project>) -> Result<(), Problem> {
    Ok(())
}
