//! The commands of scenarios.

use clap::Subcommand;

use crate::cli::Ended;
use crate::cli::Problem;
use crate::cli::console::Console;
use crate::cli::setup::Setup;
use crate::project::Project;

#[derive(Subcommand)]
pub enum Command {}

pub async fn run(command: Command, _console: Console) -> Ended {
    match command {}
}

/// Adds this gate to `check`, if it belongs there for this project.
pub fn join_check(_setup: &mut Setup, _project: Option<&Project>) -> Result<(), Problem> {
    Ok(())
}
