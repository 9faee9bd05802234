//! Writing a run's reports, and `report`, which does so again from a saved record.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mcpassay_model::{Outcome, RECORD_FORMAT, RunError, RunRecord};
use mcpassay_report::{Format, read_record, render, terminal};

use crate::cli::args::ReportArgs;
use crate::cli::console::{self, Console};
use crate::cli::{CommandError, ExitResult};

pub fn read(path: &Path) -> Result<RunRecord, CommandError> {
    let text = mcpassay_config::read_text(path, mcpassay_config::outputs::MAX_REPORT_BYTES)?;
    read_record(&text)
        .map_err(|problem| CommandError::usage(format!("{}: {problem}", path.display())))
}

pub fn again(path: &Path, args: &ReportArgs, console: Console) -> ExitResult {
    let record = read(path)?;
    check_outputs(args)?;
    publish(&record, args, console)
}

/// So that a bad path is found before the run, not after it.
pub fn check_outputs(args: &ReportArgs) -> Result<(), CommandError> {
    check_paths(&args.outputs)
}

pub fn check_paths<F>(outputs: &[(F, PathBuf)]) -> Result<(), CommandError> {
    let paths: Vec<_> = outputs.iter().map(|(_, path)| path.as_path()).collect();
    Ok(mcpassay_config::outputs::check(&paths)?)
}

/// The record of a run that did not start.
pub fn never_started(run_error: RunError) -> RunRecord {
    RunRecord {
        format: RECORD_FORMAT,
        outcome: Outcome::Error,
        mcpassay: env!("CARGO_PKG_VERSION").to_owned(),
        started_at: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        duration_ms: 0,
        seed: 0,
        fail_on: Default::default(),
        interrupted: false,
        incomplete: false,
        tools: Vec::new(),
        error: Some(run_error),
        server: Default::default(),
        gates: Vec::new(),
        checks: Vec::new(),
        findings: Vec::new(),
        not_tested: Vec::new(),
        rules: Vec::new(),
        profile: None,
        accepted: None,
    }
}

/// Writes every report, even if one of them fails.
pub fn publish(record: &RunRecord, args: &ReportArgs, console: Console) -> ExitResult {
    let write = |(format, path): &(Format, PathBuf)| {
        mcpassay_config::write_atomically(
            path,
            render(record, *format, console.file_style()).as_bytes(),
        )
        .map_err(CommandError::local)
    };
    let mut outcomes: Vec<_> = args.outputs.iter().map(write).collect();
    if args.outputs.iter().all(|(_, path)| path != Path::new("-")) {
        outcomes.push(console::print(&render(record, args.format, console.stdout_style())));
    }
    // Whoever reads a CI log should not have to open the report to learn that nothing ran.
    if let Some(run_error) = record.error.as_ref().filter(|_| args.format != Format::Human) {
        console::tell(&terminal::run_error(run_error, console.stderr_style()));
    }
    outcomes.into_iter().collect::<Result<(), _>>().map(|()| record.exit_code())
}
