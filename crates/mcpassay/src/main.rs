use std::process::ExitCode;

fn main() -> ExitCode {
    mcpassay::main()
}
