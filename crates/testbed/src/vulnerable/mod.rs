//! A server with one security flaw at a time, and its safe twin.

use std::process::ExitCode;

/// `args` start with this server's name.
pub fn main(_args: &[String]) -> std::io::Result<ExitCode> {
    Ok(ExitCode::FAILURE)
}
