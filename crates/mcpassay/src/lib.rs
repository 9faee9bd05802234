//! The `mcpassay` command. Its command line and its files are the public interface, not this API.

pub mod accepted;
mod cli;
mod commands;
mod demo;
pub mod files;
pub mod hosts;
mod package;
pub mod project;
mod rule_set;
mod saved_tools;
mod web;

use std::process::ExitCode;

use crate::cli::{Problem, console};
pub use crate::commands::eval::schema::file as eval_schema;
pub use crate::commands::scenarios::schema as scenario_schemas;

const STACK_SIZE: usize = mcpassay_model::Limits::STACK_SIZE;

#[doc(hidden)]
pub fn main() -> ExitCode {
    let (cli, reports) = cli::parse::command_line();
    let thread = std::thread::Builder::new()
        .stack_size(STACK_SIZE)
        .spawn(|| block_on(commands::run(cli, reports)));
    let joined = thread.map_err(Problem::local).and_then(|thread| {
        thread
            .join()
            .map_err(|_| Problem::local("mcpassay has a bug; please report the message above"))
    });
    ExitCode::from(joined.flatten().unwrap_or_else(|problem| {
        console::complain("error", anstyle::AnsiColor::Red, &problem.message);
        problem.code
    }))
}

fn block_on<T>(work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Problem::local)?;
    let ended = runtime.block_on(work);
    // A name lookup or a read of stdin may still be blocked, and nothing waits for either.
    runtime.shutdown_background();
    ended
}
