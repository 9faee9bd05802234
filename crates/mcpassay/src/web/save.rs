//! Saving what was tried as a test. These are the only files that the page writes.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use mcpassay_config::{parse_yaml, yaml_writer};
use mcpassay_model::eval::{CallOutcome, Entry};
use mcpassay_model::text;
use mcpassay_wire::lock;
use serde_json::{Map, Value, json};

use super::tab::Tab;
use crate::cli::CommandError;
use crate::commands::authoring::convert::{self, Call};
use crate::commands::authoring::{generate, output};
use crate::commands::eval::{self, cases};
use crate::project::{Project, mocks_of};

const MAX_CALLS: usize = 500;
const MAX_BYTES: usize = 64 << 20;
const MAX_NAMESAKES: usize = 10_000;

/// What was tried on the present server, masked.
#[derive(Default)]
pub struct SavedCalls {
    /// What has a command reach the same server.
    pub flags: Vec<String>,
    /// The latest answered requests, each with the page's number for it and its size.
    calls: VecDeque<(u64, Call, usize)>,
}

/// A chat with one model, masked.
#[derive(Default)]
pub struct ChatTranscript {
    /// What has a command use the same model and server.
    pub flags: Vec<String>,
    pub entries: Vec<Entry>,
}

impl SavedCalls {
    pub fn add(&mut self, id: u64, call: Call, size: usize) {
        self.calls.push_back((id, call, size));
        while self.calls.len() > MAX_CALLS
            || self.calls.iter().map(|it| it.2).sum::<usize>() > MAX_BYTES
        {
            self.calls.pop_front();
        }
    }
}

pub fn scenario(
    tab: &Tab,
    name: &str,
    ids: &[u64],
    project: Option<&Project>,
) -> Result<Value, CommandError> {
    let made = lock(&tab.made);
    let calls = ids.iter().map(|id| Some(made.calls.iter().find(|it| it.0 == *id)?.1.clone()));
    let calls = calls.collect::<Option<Vec<_>>>().ok_or_else(|| {
        CommandError::usage(
            "some of these calls are too long ago to be saved; leave out the oldest",
        )
    })?;
    let (mut scenario, notes) = convert::of_calls(name, calls);
    if scenario.steps.is_empty() {
        return Err(CommandError::usage("there is no answered call to save"));
    }
    scenario.comments.insert(0, "Saved from `mcpassay ui`.".to_owned());
    scenario
        .comments
        .extend((!made.flags.is_empty()).then(|| format!("Its server: {}", made.flags.join(" "))));
    scenario.comments.extend(notes.iter().map(|note| format!("Note: {note}.")));
    let path = write(&generate::usual_folder(project), name, project, |path, name| {
        scenario.head.insert("name".to_owned(), yaml_writer::escape_variables(name).into());
        Ok(scenario.checked_text(
            path,
            project.map(Project::scope).unwrap_or_default(),
            mocks_of(project),
        )?)
    })?;
    Ok(saved("test", &path, &made.flags, &notes))
}

pub fn case(tab: &Tab, model: &str, project: Option<&Project>) -> Result<Value, CommandError> {
    let (chats, nothing) = (lock(&tab.chats), ChatTranscript::default());
    let ChatTranscript { flags, entries } = chats.get(model).unwrap_or(&nothing);
    let turns = turns(entries);
    let Some(first) = turns.first() else {
        return Err(CommandError::usage("there is no chat to save"));
    };
    let name = first["prompt"].as_str().unwrap_or_default().to_owned();
    let body = if turns.len() == 1 { first.clone() } else { json!({"turns": turns}) };
    let mut paths = project.into_iter().flat_map(|project| &project.eval.paths);
    let folder = paths.find(|path| !path.is_file() && !convert::names_file(path)).cloned();
    let folder = output::in_project(project, folder.unwrap_or_else(|| eval::USUAL_FOLDER.into()));
    let path = write(&folder, &name, project, |path, name| {
        let mut case = Map::from_iter([("name".to_owned(), name.into())]);
        case.extend(body.as_object().cloned().unwrap_or_default());
        let file = yaml_writer::literal(&json!({"format": cases::FORMAT, "cases": [case]}));
        let origin =
            format!("Saved from `mcpassay ui`. It expects the calls that the model {model} made.");
        let text = yaml_writer::comment(0, &origin) + &yaml_writer::document(&file);
        let vars = project.map(Project::scope).unwrap_or_default();
        cases::Suite::default().read(&parse_yaml(path, &text)?, vars, project)?;
        Ok(text)
    })?;
    Ok(saved("eval", &path, flags, &[]))
}

/// Each of the user's turns that got an answer, expecting the calls that worked in it.
fn turns(entries: &[Entry]) -> Vec<Value> {
    let starts_turn = |entry: &Entry| matches!(entry, Entry::User { .. });
    let turn = |entries: &[Entry]| {
        // One that was stopped, or that the provider rejected, shows nothing of the model.
        let [Entry::User { text }, _, ..] = entries else { return None };
        let calls = entries.windows(2).filter_map(|pair| match pair {
            [Entry::Call(call), Entry::Result(result)] if result.outcome == CallOutcome::Ok => {
                Some(expectation(&call.tool, &call.arguments))
            }
            _ => None,
        });
        let calls: Vec<_> = calls.collect();
        let tried = entries.iter().filter(|entry| matches!(entry, Entry::Call(_))).count();
        let expect =
            if calls.is_empty() { json!({"max_calls": tried}) } else { json!({"calls": calls}) };
        Some(json!({"prompt": text, "expect": expect}))
    };
    entries.chunk_by(|_, next| !starts_turn(next)).filter_map(turn).collect()
}

fn expectation(tool: &str, arguments: &Value) -> Value {
    // A key with a dollar would be a path, and a bare mapping could be taken for matchers.
    let members = arguments.as_object().into_iter().flatten();
    let members = members.filter(|(key, value)| {
        !key.starts_with('$') && !value.to_string().contains(mcpassay_model::MASK)
    });
    let with: Map<_, _> = members
        .map(|(key, value)| {
            (key.clone(), if value.is_object() { json!({"equals": value}) } else { value.clone() })
        })
        .collect();
    if with.is_empty() { json!({"tool": tool}) } else { json!({"tool": tool, "with": with}) }
}

/// Writes a new file in `folder`. If the name is taken, the file's and the test's get a number.
fn write(
    folder: &Path,
    name: &str,
    project: Option<&Project>,
    mut text_for: impl FnMut(&Path, &str) -> Result<String, CommandError>,
) -> Result<PathBuf, CommandError> {
    let real = |path: &Path| {
        let path = std::path::absolute(Path::new(".").join(path)).ok()?;
        let existing = path.ancestors().find(|it| output::exists(it))?;
        let is_plain = path.strip_prefix(existing).ok()?.iter().all(|step| step != "..");
        existing.canonicalize().ok().filter(|_| is_plain)
    };
    let root = real(&project.map(Project::folder).unwrap_or_default());
    if !real(folder).zip(root).is_some_and(|(folder, root)| folder.starts_with(root)) {
        return Err(CommandError::usage(format!(
            "{} lies outside the project, and the page writes only inside it",
            folder.display()
        )));
    }
    let name = text::one_line(&text::shorten(name.trim(), 80)).into_owned();
    let stem = output::file_stem(&name).to_lowercase();
    for number in 1..=MAX_NAMESAKES {
        let (stem, name) = match number {
            1 => (stem.clone(), name.clone()),
            _ => (format!("{stem}-{number}"), format!("{name} ({number})")),
        };
        let path = folder.join(stem + ".yaml");
        if !output::exists(&path) && output::write_new(&path, &text_for(&path, &name)?)? {
            return Ok(path);
        }
    }
    Err(CommandError::usage("too many files have this name already"))
}

fn saved(command: &str, path: &Path, flags: &[String], notes: &[String]) -> Value {
    let path = path.to_string_lossy();
    let command = format!("mcpassay {command} {}", mcpassay_engine::shell_word(&path));
    let command = [&[command], flags].concat().join(" ");
    json!({"path": path, "command": command, "notes": notes})
}
