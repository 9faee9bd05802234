//! The command `mcpassay-testbed`.

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match mcpassay_testbed::run(mcpassay_testbed::Options::parse()) {
        Ok(code) => code,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "mcpassay-testbed: {error}");
            ExitCode::from(2)
        }
    }
}
