//! The command line: its arguments, its terminal, and how a command ends.

pub mod args;
pub mod console;
pub mod credentials;
pub mod interrupt;
pub mod lint;
pub mod parse;
pub mod setup;
pub mod target;
pub mod trace;
pub mod values;

use std::fmt::Display;

use mcpassay_model::RunError;

/// The exit codes that a run record does not give by itself.
pub mod exit {
    pub const PASSED: u8 = 0;
    pub const FAILED: u8 = 1;
    pub const BAD_USAGE: u8 = 2;
    pub const COULD_NOT_TEST: u8 = 3;
    pub const INTERRUPTED: u8 = 130;
}

/// Why a command stopped without a report.
#[derive(Debug)]
pub struct CommandError {
    pub code: u8,
    pub message: String,
    /// It kept a run from starting, so the report on standard output must say so.
    pub stops_run: bool,
}

impl CommandError {
    /// Bad usage, or a bad file of the user's. Nothing has been sent.
    pub fn usage(message: impl Display) -> Self {
        Self { code: exit::BAD_USAGE, message: message.to_string(), stops_run: false }
    }

    /// The first line says why a run cannot start, and any others what to do.
    pub fn run_error(message: impl Display) -> Self {
        Self { stops_run: true, ..Self::local(message) }
    }

    /// Something on this machine failed us.
    pub fn local(message: impl Display) -> Self {
        Self { code: exit::COULD_NOT_TEST, message: message.to_string(), stops_run: false }
    }
}

impl From<mcpassay_config::FileError> for CommandError {
    fn from(error: mcpassay_config::FileError) -> Self {
        Self::usage(error)
    }
}

/// What follows the first line is taken for help.
impl From<CommandError> for RunError {
    fn from(problem: CommandError) -> Self {
        match problem.message.split_once('\n') {
            Some((message, help)) => Self::new(message).help(help),
            None => Self::new(problem.message),
        }
    }
}

/// A command's exit code.
pub type ExitResult = Result<u8, CommandError>;
