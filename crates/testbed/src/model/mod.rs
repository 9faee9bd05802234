//! A scripted stand-in for the model providers.

use std::process::ExitCode;

/// `args` start with this server's name.
pub fn main(_args: &[String]) -> std::io::Result<ExitCode> {
    Ok(ExitCode::FAILURE)
}
