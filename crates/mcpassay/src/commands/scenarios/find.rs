//! Finding scenario files, and reading them all before anything is sent.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mcpassay_config::{FileError, Node, Variables, parse_json, read_text, read_yaml};
use mcpassay_gates::scenarios::section::ScenariosSection;
use mcpassay_model::text::{nearest, thousands};
use mcpassay_scenario::read::document::{Suite, is_list_of_fixtures};
use mcpassay_scenario::read::reader::shown;
use mcpassay_scenario::read::{golden, snapshots};

use crate::cli::args::TargetArgs;
use crate::cli::{CommandError, console};
use crate::project::{Project, mocks_of};

pub const USUAL_FOLDER: &str = "mcp-tests";
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_ENTRIES: usize = 100_000;
const FOREIGN_FOLDERS: [&str; 4] = ["node_modules", "site-packages", "__pycache__", "venv"];

/// The project's `scenarios.paths`, or else the usual folder if that exists.
pub fn usual_paths(project: Option<&Project>) -> Vec<PathBuf> {
    match project {
        Some(project) if !project.section::<ScenariosSection>().paths.is_empty() => {
            project.section::<ScenariosSection>().paths.clone()
        }
        _ => {
            let folder = project.map(Project::folder).unwrap_or_default().join(USUAL_FOLDER);
            Vec::from_iter(folder.symlink_metadata().is_ok().then_some(folder))
        }
    }
}

/// Reads the scenarios and golden fixtures at these paths. `vars` is the project's scope, as a rule.
pub fn load(
    paths: &[PathBuf],
    vars: &Variables,
    project: Option<&Project>,
) -> Result<Suite, FileError> {
    let mut suite = Suite::default();
    for file in files_under(paths, &["yaml", "yml", "json"])? {
        let is_named = paths.contains(&file);
        if !has_extension(&file, &["json"]) {
            suite.read(&read_yaml(&file)?, vars.clone(), mocks_of(project))?;
        } else if !file.to_string_lossy().ends_with(snapshots::SUFFIX) {
            let root = parse_json(&file, &read_text(&file, MAX_FILE_BYTES)?)?;
            if is_data(&root) && !is_named {
                console::warn(&format!(
                    "{} is neither a scenario nor a golden fixture, and is not run",
                    shown(&file)
                ));
                continue;
            }
            golden::reject_duplicates(&root)?;
            suite.read(&root, vars.clone(), mocks_of(project))?;
        }
    }
    suite.variables.sort();
    suite.variables.dedup();
    Ok(suite)
}

/// Whether JSON has no sign of being meant as a test.
fn is_data(root: &Node) -> bool {
    let has_test_key = ["steps", "scenarios", "input"].iter().any(|key| root.get(key).is_some());
    !has_test_key && !root.is_null() && !golden::is_fixture(root) && !is_list_of_fixtures(root)
}

pub(super) fn may_hold_tests(file: &Path) -> bool {
    let parsed = || parse_json(file, &read_text(file, MAX_FILE_BYTES)?);
    !has_extension(file, &["json"]) || !parsed().is_ok_and(|root| is_data(&root))
}

/// Each file that is named, and those with these extensions in each folder that is, by name and once.
pub fn files_under(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>, FileError> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    let mut waiting: Vec<_> = paths.iter().rev().cloned().collect();
    while let Some(path) = waiting.pop() {
        if !seen.insert(path.canonicalize().map_err(|_| missing(&path))?) {
            continue;
        }
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let unreadable = |error: std::io::Error| {
            FileError::new(&path, format!("cannot read the folder: {}", error.kind()))
        };
        let mut entries = Vec::new();
        for entry in path.read_dir().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (name, inner) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            let is_wanted = match inner.is_dir() {
                true => !FOREIGN_FOLDERS.contains(&name.as_str()),
                false => {
                    has_extension(&inner, extensions)
                        && inner.file_stem().is_some_and(|stem| stem != "mcpassay")
                }
            };
            entries.extend((is_wanted && !name.starts_with('.')).then_some(inner));
        }
        entries.sort_by(|left, right| right.cmp(left));
        waiting.extend(entries);
        if seen.len() + waiting.len() > MAX_ENTRIES {
            let message =
                format!("there are more than {} files and folders here", thousands(MAX_ENTRIES));
            return Err(FileError::new(&path, message).help("name a smaller folder"));
        }
    }
    Ok(files)
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|it| extensions.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

fn missing(path: &Path) -> FileError {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES);
    let names: Vec<_> =
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let help = match nearest(&name, names.iter().map(String::as_str).filter(|other| *other != name)) {
        Some(near) => format!("did you mean {}?", path.with_file_name(near).display()),
        None => "name a file or a folder; a server's URL starts with http://, and its command follows --".to_owned(),
    };
    FileError::new(path, "there is no such file or folder").help(help)
}

/// Of a command's positional words, one may be the server's URL. Gives the others.
///
/// For arguments that flatten [`TargetArgs`] and make its `url` take every word: see `TestArgs`.
pub fn split_positionals(
    words: &[String],
    target: &mut TargetArgs,
) -> Result<Vec<PathBuf>, CommandError> {
    let words = target.url.take().into_iter().chain(words.iter().cloned());
    let (mut urls, paths): (Vec<_>, Vec<_>) = words.partition(|word| word.contains("://"));
    target.url = urls.pop();
    if !urls.is_empty() {
        return Err(CommandError::usage("give only one URL"));
    }
    Ok(paths.into_iter().map(PathBuf::from).collect())
}
