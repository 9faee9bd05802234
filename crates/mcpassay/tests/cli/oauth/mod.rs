//! Logging in, and what every command does with the token.

pub mod browser;
mod provider;
mod testbed;

use std::path::PathBuf;

use crate::support::TestDir;

const FOLDER: &str = ".local/state/mcpassay/oauth";

fn stored_logins(dir: &TestDir) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir.path(FOLDER)).into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
}
