//! `generate --convert`: a scenario from a recording, from pairs, or from mcp-tester's format.

mod calls;
mod pairs;
mod replay;
mod tester;
mod tester_checks;

use std::path::Path;

use mcpassay_config::FileError;
use mcpassay_model::text;
use mcpassay_scenario::recording::is_recording;
use mcpassay_scenario::write::Scenario;

pub use self::calls::Call;
use super::{output, recordings};
use crate::cli::{CommandError, ExitResult, console, exit};
use crate::project::{Project, mocks_of};

const MAX_CALLS: usize = 10_000;

/// With what the user should know of the difference between it and its source.
struct Converted {
    scenario: Scenario,
    notes: Vec<String>,
}

pub fn names_file(out: &Path) -> bool {
    out.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
}

/// The scenario that makes these calls again, and what the user should know of it.
pub fn of_calls(name: &str, made: Vec<Call>) -> (Scenario, Vec<String>) {
    let mut calls = calls::Calls::default();
    calls.calls = made;
    let Converted { scenario, notes } = replay::scenario(name, calls, false);
    (scenario, notes)
}

pub fn run(source: &Path, out: &Path, is_exact: bool, project: Option<&Project>) -> ExitResult {
    let text = recordings::read_text(source)?;
    mcpassay_config::reject_dense(source, &text)?;
    let name = source.file_stem().unwrap_or_default().to_string_lossy();
    let replay = |calls: calls::Calls| {
        if calls.calls.iter().filter(|call| !call.is_housekeeping()).count() > MAX_CALLS {
            let problem =
                format!("it has more than the limit of {}", text::count(MAX_CALLS, "request"));
            return Err(
                FileError::new(source, problem).help("split the file, and convert each part")
            );
        }
        Ok(replay::scenario(&name, calls, is_exact))
    };
    let Converted { mut scenario, notes } = if is_recording(&text) {
        replay(calls::of_recording(&recordings::parse(source, &text)?))?
    } else if pairs::are_pairs(source, &text) {
        replay(pairs::read(source, &text)?)?
    } else {
        tester::convert(source, &text)?
    };
    if scenario.steps.is_empty() {
        let error = FileError::new(source, "there is no answered request here to make a step of");
        return Err(error
            .help("a handshake alone gives none: use a tool, a resource or a prompt")
            .into());
    }
    let origin = source.file_name().unwrap_or_default().to_string_lossy();
    scenario.comments.splice(..0, [format!("Converted from {origin} by `mcpassay generate`.")]);
    scenario.comments.extend(notes.iter().map(|note| format!("Note: {note}.")));

    let path =
        if names_file(out) { out.to_owned() } else { out.join(output::file_stem(&name) + ".yaml") };
    let text = scenario
        .checked_text(&path, project.map(Project::scope).unwrap_or_default(), mocks_of(project))
        .map_err(|error| {
            CommandError::usage(format!(
                "nothing was written, since `test` would reject it: {error}"
            ))
        })?;
    if !output::write_new(&path, &text)? {
        return Err(FileError::new(&path, "this file exists already, and is left as it is")
            .help("remove it, or name another with --out")
            .into());
    }
    notes.iter().for_each(|note| console::warn(&text::one_line(note)));
    console::print(&format!("{}\n", text::path(&path)))?;
    let steps = scenario.setup.len() + scenario.steps.len() + scenario.cleanup.len();
    console::tell(&format!(
        "Wrote a scenario of {}. `mcpassay test` runs it.\n",
        text::count(steps, "step")
    ));
    Ok(exit::PASSED)
}
