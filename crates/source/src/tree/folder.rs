//! Walking a folder. Ignore files are read here like any other file, so that a link or a pipe of that
//! name is never opened.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Content, File, MAX_FILE_BYTES, MAX_FILES, Reading, Tree, role};
use crate::git::Repository;
use crate::testing::CI_FOLDERS;

const MAX_DEPTH: usize = 100;
const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;
const INSTALLED: [&str; 2] = ["node_modules", "site-packages"];
const NEVER_READ: &[&str] = &[
    ".git",
    ".hg",
    ".svn",
    "node_modules",
    "site-packages",
    "__pycache__",
    ".venv",
    ".tox",
    ".yarn",
];
/// A folder with one of these is a virtual environment or a tool's cache.
const CACHE_MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];
/// What a package may inherit from its monorepo, by the start of the name.
const INHERITED: &[&str] = &[
    "readme",
    "licen",
    "copying",
    "changelog",
    "package",
    "npm-shrinkwrap",
    "pnpm-",
    "yarn.lock",
    "bun.lock",
    "uv.lock",
    "poetry.lock",
    "pyproject.toml",
    "cargo.",
    "go.",
    "dockerfile",
    ".gitlab-ci",
    ".travis",
    "azure-pipelines",
    "jenkinsfile",
    "bitbucket-pipelines",
];

struct Walk {
    tree: Tree,
    reading: Reading,
    ignores: Vec<Gitignore>,
    entries: usize,
}

pub(super) fn read(path: &Path, reading: Reading) -> Result<Tree, String> {
    let unreadable = |error| format!("it cannot be read: {error}");
    let folder = path.canonicalize().map_err(unreadable)?;
    fs::read_dir(&folder).map_err(unreadable)?;
    let is_installed = folder.iter().any(|step| INSTALLED.iter().any(|name| step == *name));
    let mut above = if is_installed { Vec::new() } else { monorepo(&folder) };
    let mut ignores: Vec<_> =
        above.iter().rev().filter_map(|folder| ignore_rules(folder)).collect();
    // A folder that the repository around it ignores is no part of that repository.
    if ignores.iter().any(|rules| rules.matched_path_or_any_parents(&folder, true).is_ignore()) {
        (above, ignores) = Default::default();
    }
    let top = above.last().unwrap_or(&folder);
    let tree = Tree {
        repository: Repository::read(top),
        folder: Some(folder.clone()),
        is_published: is_installed,
        ..Tree::default()
    };

    let mut walk = Walk { tree, reading, ignores, entries: 0 };
    walk.folder(&folder, "", 0, false)?;
    for (steps, folder) in above.iter().enumerate() {
        walk.inherit(folder, &"../".repeat(steps + 1));
    }
    Ok(walk.tree)
}

/// The folders above this one, up to the top of its repository or workspace, if it is in one.
fn monorepo(folder: &Path) -> Vec<PathBuf> {
    let is_workspace = |folder: &Path| {
        let says = |name, word: &str| {
            read_plain(&folder.join(name), MAX_IGNORE_FILE_BYTES)
                .is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains(word))
        };
        says("package.json", "\"workspaces\"")
            || says("pnpm-workspace.yaml", "packages")
            || says("Cargo.toml", "[workspace")
            || says("pyproject.toml", "[tool.uv.workspace]")
            || says("go.work", "use")
    };
    let top = folder.ancestors().position(|it| it.join(".git").symlink_metadata().is_ok());
    let steps = top.or_else(|| folder.ancestors().take(4).position(is_workspace)).unwrap_or(0);
    folder.ancestors().skip(1).take(steps).map(Path::to_owned).collect()
}

/// The bytes of a regular file that is no link and no larger than `limit`.
pub(crate) fn read_plain(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let metadata = path.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= limit)?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    fs::File::open(path).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn ignore_rules(folder: &Path) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for name in [".gitignore", ".ignore"] {
        let bytes = read_plain(&folder.join(name), MAX_IGNORE_FILE_BYTES);
        if let Some(Content::Text(text)) = bytes.map(Content::of) {
            // Git passes over a line that is no pattern, too.
            text.lines().for_each(|line| drop(builder.add_line(None, line)));
        }
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}

impl Walk {
    /// Of a folder that `is_left_out`, only what Git tracks is read.
    fn folder(
        &mut self,
        folder: &Path,
        prefix: &str,
        depth: usize,
        is_left_out: bool,
    ) -> Result<(), String> {
        let Some(entries) = fs::read_dir(folder).ok().filter(|_| depth <= MAX_DEPTH) else {
            self.tree.skipped.push(prefix.to_owned());
            return Ok(());
        };
        let entries: Vec<_> = entries.flatten().take(MAX_FILES * 5).collect();
        let has = |names: &[&str]| {
            entries.iter().any(|entry| names.iter().any(|name| entry.file_name() == *name))
        };
        let is_cache = depth > 0 && has(&CACHE_MARKS);
        if is_cache && !self.is_tracked(folder) {
            self.tree.skipped.push(prefix.to_owned());
            return Ok(());
        }
        self.entries += entries.len();
        if self.entries > MAX_FILES * 5 {
            return Err("it holds over a million entries; name the server's own folder".to_owned());
        }
        let outer = self.ignores.len();
        if has(&[".gitignore", ".ignore"]) {
            self.ignores.extend(ignore_rules(folder));
        }
        for entry in entries {
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            let Ok(kind) = entry.file_type() else { continue };
            let is_left_out = is_left_out || is_cache || self.is_ignored(&path, kind.is_dir());
            if NEVER_READ.contains(&name.as_str()) || is_left_out && !self.is_tracked(&path) {
                continue;
            }
            let relative = format!("{prefix}{name}");
            if kind.is_dir() {
                self.folder(&path, &(relative + "/"), depth + 1, is_left_out)?;
            } else if let Some(bytes) = read_plain(&path, MAX_FILE_BYTES) {
                self.tree.add(File::of(relative, bytes, self.reading))?;
            } else if kind.is_file() && entry.metadata().is_ok_and(|it| it.len() > MAX_FILE_BYTES) {
                self.tree.add(File::too_large(relative))?;
            } else {
                self.tree.skipped.push(relative);
            }
        }
        self.ignores.truncate(outer);
        Ok(())
    }

    /// A file that was committed before it was ignored is still in the repository.
    fn is_tracked(&self, path: &Path) -> bool {
        self.tree.repository.as_ref().is_some_and(|it| it.tracks(path))
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.ignores.iter().rev().map(|rules| rules.matched(path, is_folder));
        !self.reading.ignored
            && !self.tree.is_published
            && verdicts.find(|verdict| !verdict.is_none()).is_some_and(|it| it.is_ignore())
    }

    fn inherit(&mut self, folder: &Path, prefix: &str) {
        for inner in [""].iter().chain(CI_FOLDERS) {
            let place = folder.join(inner);
            if place.canonicalize().ok().as_ref() != Some(&place) {
                continue;
            }
            let mut entries: Vec<_> = fs::read_dir(place).into_iter().flatten().flatten().collect();
            entries.sort_by_key(fs::DirEntry::file_name);
            for entry in entries {
                let name = entry.file_name().to_string_lossy().into_owned();
                let is_wanted = !inner.is_empty()
                    || INHERITED.iter().any(|start| name.to_lowercase().starts_with(start));
                let bytes = is_wanted.then(|| read_plain(&entry.path(), MAX_FILE_BYTES)).flatten();
                self.tree.above.extend(bytes.map(|bytes| {
                    let file = File::of(format!("{prefix}{inner}{name}"), bytes, self.reading);
                    File { role: role::of(&file), ..file }
                }));
            }
        }
    }
}
