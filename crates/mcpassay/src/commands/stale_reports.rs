//! After a command that failed without a report, CI must not publish the report of an earlier run.

use std::path::Path;

use mcpassay_config::outputs;
use mcpassay_model::{Redactor, RunError, text};
use mcpassay_report::{is_report, render};
use serde_json::Value;

use super::report::never_started;
use crate::cli::console::{self, Console};
use crate::cli::parse::Outputs;
use crate::cli::{CommandError, ExitResult, exit};

/// Replaces each earlier report that the command did not. The command may have stopped before it
/// read its inputs, so a file that holds anything else, or that another word names, is left alone.
pub fn replace(requested: &Outputs, ended: &ExitResult) {
    let run_error = match ended {
        Ok(exit::PASSED) => return,
        Ok(code) => RunError::new(format!("the command ended with exit code {code} and no result")),
        Err(problem) => describe(problem),
    };
    let (record, style) = (never_started(run_error), Console { verbose: false }.file_style());
    let writes_data = matches!(requested.command.as_str(), "list" | "call");
    let creates = !writes_data && ended.as_ref().is_err_and(|it| it.code == exit::COULD_NOT_TEST);
    for (format, path) in &requested.files {
        let Some(file) = outputs::unwritten(path) else { continue };
        let content = outputs::content(&file);
        let is_stale = is_report(&content) || writes_data && is_data(&requested.command, &content);
        let is_empty = file.metadata().map_or(true, |it| it.len() == 0);
        if is_empty && !creates {
            continue;
        }
        if !is_stale && !is_empty || is_named(requested, &file) {
            console::warn(&format!("{} was not written by this run", text::path(path)));
            continue;
        }
        if is_surface(&content) {
            move_aside(&file);
            continue;
        }
        // On a full disk, no report is better than a wrong one.
        if let Err(error) =
            mcpassay_config::write_atomically(path, render(&record, *format, style).as_bytes())
            && is_stale
            && (!mcpassay_config::is_disk_full(&file) || std::fs::remove_file(&file).is_err())
        {
            console::warn(&format!("the report of an earlier run is still there: {error}"));
        }
    }
}

/// The JSON of `list` is also a snapshot, which the user may not be able to take again.
fn move_aside(file: &Path) {
    let aside = file.with_added_extension("old");
    let is_free = !aside.exists() || is_surface(&outputs::content(&aside));
    let (from, to) = (text::path(file), text::path(&aside));
    console::warn(&match is_free && std::fs::rename(file, &aside).is_ok() {
        true => format!("{from} is from an earlier run, and was moved to {to}"),
        false => format!("{from} was not written by this run"),
    });
}

fn is_surface(content: &str) -> bool {
    let json: Value = serde_json::from_str(content).unwrap_or_default();
    json["tools"].is_array() && json["revisions"].is_array()
}

fn describe(problem: &CommandError) -> RunError {
    let mut redactor = Redactor::default();
    for (name, value) in std::env::vars_os() {
        redactor.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    // The later lines of other problems may quote a file.
    let lines = problem.message.lines().take(if problem.stops_run { usize::MAX } else { 1 });
    CommandError::local(redactor.mask(&lines.collect::<Vec<_>>().join("\n"))).into()
}

/// A bare word such as `ci` or `junit` is seldom a path, unless it is the record that `report` reads.
fn is_named(requested: &Outputs, file: &Path) -> bool {
    let paths = requested.other_words.iter().flat_map(|word| outputs::possible_paths(word));
    paths
        .filter(|path| path.contains(['.', '/']) || requested.command == "report")
        .any(|path| outputs::is_same_file(Path::new(path), file))
}

/// Whether `list` or `call` wrote this. A tool's result as plain text has no mark of its own.
fn is_data(command: &str, content: &str) -> bool {
    if command == "list" {
        let headings = ["Tools (", "Prompts (", "Resources (", "It lists no tools"];
        return is_surface(content)
            || headings.iter().any(|heading| content.contains(&format!("\n\n{heading}")));
    }
    let json: Value = serde_json::from_str(content).unwrap_or_default();
    json["content"].is_array() || json["error"]["code"].is_i64()
}
