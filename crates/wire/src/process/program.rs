//! Finding the program to run, and saying why it would not start.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use mcpassay_model::RunError;
use mcpassay_model::text::quote;
use tokio::process::Command;

use crate::Launch;

pub fn command(launch: &Launch) -> Result<Command, RunError> {
    if let Some(cwd) = launch.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
        return Err(RunError::new(format!(
            "the server's working folder {} does not exist",
            cwd.display()
        )));
    }
    let given_path = launch
        .env
        .iter()
        .rev()
        .find(|(name, _)| name == "PATH")
        .map(|(_, path)| OsString::from(path));
    // `which` also finds `npx.cmd` for `npx` on Windows.
    let found = which::which_in(
        &launch.program,
        given_path.or_else(|| std::env::var_os("PATH")),
        folder(launch),
    );
    let mut command = Command::new(found.map_err(|_| not_found(launch))?);
    for name in launch.withheld() {
        command.env_remove(name);
    }
    command.args(&launch.args).envs(launch.env.iter().cloned());
    if let Some(cwd) = &launch.cwd {
        command.current_dir(cwd);
    }
    Ok(command)
}

pub fn explain(launch: &Launch, error: &io::Error) -> RunError {
    let run_error = RunError::new(format!("could not start {}: {error}", quote(&launch.program)));
    match error.kind() {
        io::ErrorKind::NotFound => run_error.help("The file exists, so the interpreter on its #! line is missing, or that line ends in CRLF."),
        _ => run_error.help(interpreter_advice(&launch.program)),
    }
}

fn folder(launch: &Launch) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    launch.cwd.as_ref().map_or_else(|| here.clone(), |cwd| here.join(cwd))
}

fn not_found(launch: &Launch) -> RunError {
    let program = &launch.program;
    let (name, file) = (quote(program), folder(launch).join(program));
    let is_path = program.contains(std::path::is_separator);
    if file.is_dir() {
        RunError::new(format!("{name} is a folder, not a program"))
            .help("Give the command that starts the server, as in: -- node server.js")
    } else if file.is_file() && is_path {
        RunError::new(format!("{name} is not executable")).help(interpreter_advice(program))
    } else if file.is_file() {
        RunError::new(format!(
            "program {name} was not found on PATH, though a file here has that name"
        ))
        .help(interpreter_advice(program))
    } else if program.contains(' ') {
        RunError::new(format!("program {name} was not found"))
            .help("No shell is involved, so give the program and each argument as separate words, without quotes round them all.")
    } else if is_path {
        RunError::new(format!("program {name} was not found"))
            .help(format!("There is no file {}. Has it been built?", file.display()))
    } else {
        RunError::new(format!("program {name} was not found on PATH"))
            .help("Install it, or give its full path.")
    }
}

fn interpreter_advice(program: &str) -> String {
    match Path::new(program).extension().and_then(|extension| extension.to_str()) {
        Some("js" | "mjs" | "cjs" | "ts") => {
            format!("Run it through its interpreter: -- node {program}")
        }
        Some("py") => format!("Run it through its interpreter: -- python3 {program}"),
        _ => "Make it executable and give it as a path (./name), or put its interpreter before it."
            .to_owned(),
    }
}
