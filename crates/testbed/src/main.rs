//! The command `mcpassay-testbed`.

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let ended = match args.first().map(String::as_str) {
        Some("vulnerable") => mcpassay_testbed::vulnerable::main(&args),
        Some("paced") => mcpassay_testbed::paced::main(&args),
        Some("drifting") => mcpassay_testbed::drifting::main(&args),
        Some("model") => mcpassay_testbed::model::main(&args),
        _ => mcpassay_testbed::run(mcpassay_testbed::Options::parse()),
    };
    match ended {
        Ok(code) => code,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "mcpassay-testbed: {error}");
            ExitCode::from(2)
        }
    }
}
