//! The commands of audit.

use clap::Subcommand;

use crate::cli::Ended;
use crate::cli::console::Console;

#[derive(Subcommand)]
pub enum Command {}

pub async fn run(command: Command, _console: Console) -> Ended {
    match command {}
}
