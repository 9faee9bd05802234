//! A server with known delays, for load.

use std::process::ExitCode;

/// `args` start with this server's name.
pub fn main(_args: &[String]) -> std::io::Result<ExitCode> {
    Ok(ExitCode::FAILURE)
}
