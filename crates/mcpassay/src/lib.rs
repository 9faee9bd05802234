//! The `mcpassay` command. Its command line and its files are the public interface, not this API.

pub mod accepted;
mod cli;
pub mod commands;
mod demo;
pub mod hosts;
mod package;
pub mod project;
mod rule_set;
mod saved_tools;
mod web;

use std::process::ExitCode;

use crate::cli::parse::{self, CommandLine};
use crate::cli::{CommandError, ExitResult, console, exit};
pub use crate::commands::eval::schema::file as eval_schema;
use crate::commands::stale_reports;

const STACK_SIZE: usize = mcpassay_model::Limits::STACK_SIZE;

#[doc(hidden)]
pub fn main() -> ExitCode {
    let (outputs, parsed) = (parse::outputs(), parse::command_line());
    let named = parsed.as_ref().map_or(&[][..], |line| &line.paths);
    mcpassay_config::outputs::declare(
        outputs.files.iter().map(|(_, path)| path.as_path()),
        named,
        mcpassay_report::is_report,
    );
    let ended = match parsed {
        Ok(line) => run(line),
        Err(error) => {
            let _ = error.print();
            if !error.use_stderr() {
                return ExitCode::SUCCESS;
            }
            // The full message quotes the word, which may be a secret.
            let problem =
                CommandError::usage(format!("the command line is not valid: {}", error.kind()));
            stale_reports::replace(&outputs, &Err(problem));
            return ExitCode::from(exit::BAD_USAGE);
        }
    };
    if let Err(problem @ CommandError { stops_run: false, .. }) = &ended {
        console::complain("error", anstyle::AnsiColor::Red, &problem.message);
    }
    stale_reports::replace(&outputs, &ended);
    ExitCode::from(ended.unwrap_or_else(|problem| problem.code))
}

fn run(CommandLine { cli, reports, .. }: CommandLine) -> ExitResult {
    let thread = std::thread::Builder::new()
        .stack_size(STACK_SIZE)
        .spawn(|| block_on(commands::run(cli, reports)))
        .map_err(CommandError::local)?;
    let bug = |_| CommandError::local("mcpassay has a bug; please report the message above");
    thread.join().map_err(bug)?
}

fn block_on<T>(work: impl Future<Output = Result<T, CommandError>>) -> Result<T, CommandError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(CommandError::local)?;
    let ended = runtime.block_on(work);
    // A name lookup or a read of stdin may still be blocked, and nothing waits for either.
    runtime.shutdown_background();
    ended
}
