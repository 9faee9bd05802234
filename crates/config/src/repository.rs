//! Naming a file as code scanning and annotations want it named.

use std::path::Path;

/// The path from the root of the repository that we are in, or else from the current folder.
/// None for a file that lies outside it, or does not exist.
pub fn repository_path(file: &Path) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let file = file.canonicalize().ok()?;
    let inside = file.strip_prefix(root.canonicalize().ok()?).ok()?;
    Some(inside.to_string_lossy().replace('\\', "/"))
}
