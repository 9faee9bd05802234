//! The files that recordings are kept in.

use std::fs::{File, OpenOptions};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mcpassay_config::FileError;
use mcpassay_scenario::recording::{MAX_BYTES, Recording, is_recording};

use crate::cli::{CommandError, console};
use crate::project::Project;

const FOLDER: &str = "mcp-recordings";
const MAX_HEADER_LENGTH: u64 = 1 << 20;

pub fn read_recording(path: &Path) -> Result<Recording, FileError> {
    parse(path, &read_text(path)?)
}

/// A recording that was cut off may end in half a character.
pub(super) fn read_text(path: &Path) -> Result<String, FileError> {
    mcpassay_config::read_text(path, MAX_BYTES).or_else(|error| {
        let is_small =
            std::fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES);
        let text = is_small.then(|| start_of(path, MAX_BYTES)).flatten();
        text.filter(|text| is_recording(text)).ok_or(error)
    })
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Recording, FileError> {
    let recording = Recording::parse(text)
        .map_err(|read_error| FileError::at(path, text, read_error.offset, read_error.problem))?;
    if let Some(line) = recording.torn.first() {
        console::warn(&format!("{}:{line} was cut off, and is left out", path.display()));
    }
    Ok(recording)
}

fn start_of(path: &Path, length: u64) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(length).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn fresh_path(project: Option<&Project>) -> PathBuf {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', "-");
    super::output::in_project(project, FOLDER).join(format!("{now}.jsonl"))
}

/// A host starts its servers again and again with one command, so a recording is added to.
pub(super) fn open(path: &Path, is_forced: bool) -> Result<File, CommandError> {
    mcpassay_config::check_writable(path)?;
    let existing = std::fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|file| !file.is_file()) || path.starts_with("/dev") {
        return Err(FileError::new(
            path,
            "a recording needs a file of its own, not a pipe or a device",
        )
        .into());
    }
    let is_taken = existing.is_some_and(|file| file.len() > 0);
    if is_taken
        && !is_forced
        && !start_of(path, MAX_HEADER_LENGTH).is_some_and(|start| is_recording(&start))
    {
        let error = FileError::new(path, "this file exists, and is not a recording");
        return Err(error.help("name another with --save, or replace it with --force").into());
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let emptied = if is_taken && is_forced { File::create(path).map(drop) } else { Ok(()) };
    let opened = emptied.and_then(|()| options.append(true).create(true).open(path));
    opened.map_err(|error| {
        FileError::new(path, format!("cannot write the file: {}", error.kind())).into()
    })
}
