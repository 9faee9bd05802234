//! New files for the user to keep. None replaces another.

use std::path::{Path, PathBuf};

pub use mcpassay_config::write_new;
use mcpassay_model::text;

use crate::project::Project;

const MAX_STEM_LENGTH: usize = 60;

/// A path within the project's folder, as short as the current folder allows.
pub fn in_project(project: Option<&Project>, name: impl AsRef<Path>) -> PathBuf {
    let path = project.map(Project::folder).unwrap_or_default().join(name);
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).map_or_else(|_| path.clone(), Path::to_owned)
}

/// Letters, digits, `_` and `-`, whatever the name holds.
pub fn file_stem(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    let stem = words.collect::<Vec<_>>().join("-");
    match stem.len() {
        1..=MAX_STEM_LENGTH => stem,
        0 => mark(name),
        _ => format!("{}-{}", &stem[..MAX_STEM_LENGTH], mark(name)),
    }
}

/// Tells apart names that give the same stem.
pub fn mark(name: &str) -> String {
    text::digest(name, 4)
}

/// A broken link counts.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
