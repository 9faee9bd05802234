//! The files of `--output`, and keeping them apart from every other file of the run.
//!
//! They are declared before anything is read. Every read and write then asks here, so no command
//! has to list its own inputs.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use mcpassay_model::text;

use super::FileError;
use super::write::{MAX_LINKS, check_destination, names_file};

/// Files that people write or keep, which a run may use without naming them. No report has one of
/// these endings.
const SOURCE_ENDINGS: &[&str] = &[
    ".yaml",
    ".yml",
    ".snap.json",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".mts",
    ".py",
    ".rb",
    ".go",
    ".rs",
    ".java",
    ".jar",
    ".kt",
    ".cs",
    ".php",
    ".sh",
    ".toml",
    ".env",
    "package.json",
    "package-lock.json",
    "tsconfig.json",
];
pub const MAX_REPORT_BYTES: u64 = 256 << 20;

static OUTPUTS: Mutex<Vec<Output>> = Mutex::new(Vec::new());

/// Whether a text is one of our reports.
static IS_REPORT: OnceLock<fn(&str) -> bool> = OnceLock::new();

fn outputs() -> MutexGuard<'static, Vec<Output>> {
    OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Output {
    /// As the user spelled it.
    path: PathBuf,
    resolved: PathBuf,
    /// The run's other use of this file, as that spells it.
    conflict: Option<PathBuf>,
    is_written: bool,
}

impl Output {
    fn check(&self) -> Result<(), FileError> {
        let Some(other) = &self.conflict else { return Ok(()) };
        let alias =
            if *other == self.path { String::new() } else { format!(" as {}", text::path(other)) };
        let message = format!("the run uses this file{alias}, and --output would replace it");
        Err(FileError::new(&self.path, message).help("give --output another path"))
    }
}

/// `named` are the files that the command's other flags and arguments name.
pub fn declare<'a>(
    paths: impl Iterator<Item = &'a Path>,
    named: &[PathBuf],
    is_report: fn(&str) -> bool,
) {
    IS_REPORT.get_or_init(|| is_report);
    let output = |path: &Path| {
        let resolved = resolve(path);
        let name = resolved.to_string_lossy();
        let is_source = SOURCE_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let conflict = named.iter().find(|other| is_same_file(other, path)).cloned();
        let conflict =
            conflict.or_else(|| (is_source && holds_other_data(&resolved)).then(|| path.into()));
        Output { path: path.to_owned(), resolved, conflict, is_written: false }
    };
    *outputs() = paths.filter(|path| names_file(path)).map(output).collect();
}

/// Finds a bad `--output` before the run, not after it.
pub fn check(paths: &[&Path]) -> Result<(), FileError> {
    for (index, path) in paths.iter().enumerate() {
        let is_same =
            |earlier: &&Path| earlier == path || names_file(path) && is_same_file(earlier, path);
        if paths[..index].iter().any(is_same) {
            let message = "--output names this file twice, so one report would replace the other";
            return Err(FileError::new(path, message));
        }
        check_allowed(path)?;
        check_destination(path)?;
    }
    Ok(())
}

/// For a file that the run reads. An earlier report may lie in a folder that is searched, and is no input.
pub fn protect(input: &Path) -> Result<(), FileError> {
    claim(input, holds_other_data)
}

/// For a file that the run writes, other than a report.
pub(super) fn reserve(path: &Path) -> Result<(), FileError> {
    claim(path, |_| true)
}

/// For a folder that the run reads. `is_read` gets a path within it.
pub fn protect_folder(folder: &Path, is_read: impl Fn(&Path) -> bool) -> Result<(), FileError> {
    let root = resolve(folder);
    let within = |output: &Output| Some(output.resolved.strip_prefix(&root).ok()?.to_owned());
    let inner: Vec<_> = outputs().iter().filter_map(within).collect();
    inner
        .iter()
        .filter(|path| is_read(path))
        .try_for_each(|path| protect(&folder.join(path).components().collect::<PathBuf>()))
}

/// A word, and its parts if it is `--flag=value` or a script for a shell.
pub fn possible_paths(word: &str) -> impl Iterator<Item = &str> {
    let parts = word.split(|c: char| c.is_whitespace() || "=:;,&|<>()'\"".contains(c));
    let value = word.split_once('=').map(|(_, value)| value);
    [word].into_iter().chain(value).chain(parts).filter(|path| !path.is_empty())
}

/// The last check before a write, for a conflict whose first error was only shown as a warning.
pub(super) fn check_allowed(path: &Path) -> Result<(), FileError> {
    outputs().iter().filter(|output| output.path == path).try_for_each(Output::check)
}

pub(super) fn note_written(path: &Path) {
    let mut outputs = outputs();
    outputs.iter_mut().filter(|it| it.path == path).for_each(|it| it.is_written = true);
}

/// False for an output that is a stream.
pub fn is_declared(path: &Path) -> bool {
    outputs().iter().any(|output| output.path == path)
}

/// The file that an output names, if the run has neither written it nor used it otherwise.
pub fn unwritten(path: &Path) -> Option<PathBuf> {
    let outputs = outputs();
    let output = outputs.iter().find(|output| output.path == path)?;
    (!output.is_written && output.conflict.is_none()).then(|| output.resolved.clone())
}

/// Empty for what is not a file, or is too large to be a report.
pub fn content(file: &Path) -> String {
    let is_small = file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_REPORT_BYTES);
    is_small.then(|| fs::read_to_string(file).ok()).flatten().unwrap_or_default()
}

fn claim(path: &Path, is_conflict: impl Fn(&Path) -> bool) -> Result<(), FileError> {
    for output in outputs().iter_mut() {
        if is_same_file(path, &output.resolved) && is_conflict(&output.resolved) {
            output.conflict = Some(path.to_owned());
            return output.check();
        }
    }
    Ok(())
}

/// An empty file is no loss, and `mktemp` makes one for a report.
fn holds_other_data(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.len() > 0)
        && !IS_REPORT.get().is_some_and(|is_report| is_report(&content(file)))
}

/// Neither need exist.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let (one, other) = (resolve(one), resolve(other));
    // Hard links, bind mounts and file systems that ignore case.
    #[cfg(unix)]
    if let (Ok(one), Ok(other)) = (one.metadata(), other.metadata()) {
        use std::os::unix::fs::MetadataExt;
        return (one.dev(), one.ino()) == (other.dev(), other.ino());
    }
    one == other
}

/// Where a path leads once its missing folders have been made, with no link or `..` left in it.
fn resolve(path: &Path) -> PathBuf {
    fn follow(mut resolved: PathBuf, path: &Path, links: &mut usize) -> PathBuf {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = resolved.pop(),
                _ => {
                    resolved.push(component);
                    if let Some(target) = resolved.read_link().ok().filter(|_| *links < MAX_LINKS) {
                        *links += 1;
                        resolved.pop();
                        resolved = follow(resolved, &target, links);
                    }
                }
            }
        }
        resolved
    }
    path.canonicalize()
        .unwrap_or_else(|_| follow(Path::new(".").canonicalize().unwrap_or_default(), path, &mut 0))
}
