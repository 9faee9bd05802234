//! The files of a folder or an archive, held in memory within stated limits.

mod archive;
mod file;
mod folder;
mod role;

use std::path::{Path, PathBuf};

use mcpassay_model::text::{size, thousands};
use sha2::{Digest, Sha256};

pub use self::file::{Content, File, Place};
pub(crate) use self::folder::read_plain;
pub use self::role::Role;
use crate::git::Repository;

pub const MAX_FILES: usize = 200_000;
/// A larger file is listed, but not read.
pub const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_TEXT: usize = 512 << 20;

#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// Keep each file's SHA-256, for comparing two trees.
    pub hashes: bool,
    /// Read ignored files too, as the output of a build is.
    pub ignored: bool,
}

#[derive(Default)]
pub struct Tree {
    /// The folder that was read. None for an archive.
    pub folder: Option<PathBuf>,
    /// Sorted by path.
    pub files: Vec<File>,
    /// What a monorepo keeps above the folder for all its packages, nearest first. Paths begin `../`.
    pub above: Vec<File>,
    /// Links and special files, which are never followed or opened, and what could not be read.
    pub skipped: Vec<String>,
    /// Whether this is a package as it is installed, which leaves out much of its source.
    pub is_published: bool,
    pub repository: Option<Repository>,
    text_bytes: usize,
}

impl Tree {
    /// The error says what is wrong with `path`, without naming it.
    pub fn read(path: &Path, reading: Reading) -> Result<Self, String> {
        let metadata = std::fs::metadata(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => "there is no such folder or file".to_owned(),
            _ => format!("it cannot be read: {error}"),
        })?;
        let mut tree = match metadata {
            _ if metadata.is_dir() => folder::read(path, reading)?,
            _ if metadata.is_file() => archive::read(path, metadata.len(), reading)?,
            _ => return Err("it is a pipe or a device, not a folder or an archive".to_owned()),
        };
        tree.files.sort_by(|a, b| a.path.cmp(&b.path));
        tree.skipped.sort();
        role::assign(&mut tree.files);
        let has = |role| tree.files.iter().any(|file| file.role == role);
        let is_only_built = has(Role::Built) && !has(Role::Code) && !has(Role::Test);
        tree.is_published |= tree.files.iter().any(File::is_python_metadata)
            || tree.get("Cargo.toml.orig").is_some()
            || is_only_built && tree.repository.is_none();
        Ok(tree)
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        let index = self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?;
        self.files.get(index)
    }

    /// The files in `home` and then in each folder above it. `home` is empty or ends in `/`.
    pub fn upwards<'a>(&'a self, home: &str) -> impl Iterator<Item = &'a File> + use<'a> {
        let mut files: Vec<_> =
            self.files.iter().filter(|file| home.starts_with(file.folder())).collect();
        files.sort_by_key(|file| std::cmp::Reverse(file.folder().len()));
        let is_direct = |file: &&File| file.folder().trim_start_matches("../").is_empty();
        files.into_iter().chain(self.above.iter().filter(is_direct))
    }

    pub fn within<'a>(&'a self, home: &'a str) -> impl Iterator<Item = &'a File> {
        self.files.iter().filter(move |file| file.path.starts_with(home))
    }

    /// The code that runs in production: the source, or the build where there is no source.
    pub fn runtime_code<'a>(&'a self, home: &'a str) -> Vec<&'a File> {
        let of = |role| self.within(home).filter(move |file| file.role == role);
        let has_source = of(Role::Code).next().is_some();
        let built = of(Role::Built).filter(|_| self.is_published || !has_source);
        of(Role::Code).chain(built).collect()
    }

    fn add(&mut self, file: File) -> Result<(), String> {
        self.text_bytes += file.text().len();
        self.files.push(file);
        let limit = match () {
            _ if self.files.len() > MAX_FILES => format!("{} files", thousands(MAX_FILES)),
            _ if self.text_bytes > MAX_TEXT => format!("{} of text", size(MAX_TEXT)),
            _ => return Ok(()),
        };
        Err(format!("it holds more than the limit of {limit}; name the server's own folder"))
    }
}

impl File {
    fn of(path: String, bytes: Vec<u8>, reading: Reading) -> Self {
        let hash = reading.hashes.then(|| Sha256::digest(&bytes).into());
        Self { path, content: Content::of(bytes), hash, role: Role::Other }
    }

    fn too_large(path: String) -> Self {
        Self { path, content: Content::TooLarge, hash: None, role: Role::Other }
    }
}
