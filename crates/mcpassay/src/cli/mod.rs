//! The command line: its arguments, its terminal, and how a command ends.

pub mod args;
pub mod console;
pub mod credentials;
pub mod interrupt;
pub mod lint;
pub mod setup;
pub mod target;
pub mod trace;
pub mod values;

use std::fmt::Display;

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
pub struct Problem {
    pub code: u8,
    pub message: String,
}

impl Problem {
    /// Bad usage, or a bad file of the user's. Nothing has been sent.
    pub fn usage(message: impl Display) -> Self {
        Self { code: exit::BAD_USAGE, message: message.to_string() }
    }

    /// Something on this machine failed us.
    pub fn local(message: impl Display) -> Self {
        Self { code: exit::COULD_NOT_TEST, message: message.to_string() }
    }
}

impl From<crate::files::FileError> for Problem {
    fn from(error: crate::files::FileError) -> Self {
        Self::usage(error)
    }
}

/// A command's exit code.
pub type Ended = Result<u8, Problem>;
