//! Reading a zip or a gzipped tar into memory. Nothing is unpacked to disk.

use std::collections::HashSet;
use std::fs;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use mcpassay_model::text::{quote, size, thousands};

use super::{File, MAX_FILE_BYTES, MAX_FILES, Reading, Tree};

const MAX_UNPACKED: u64 = 1 << 30;
/// Past [`ALWAYS_FINE`], real packages unpack to far less than this many times their size.
const GREATEST_RATIO: u64 = 100;
const ALWAYS_FINE: u64 = 32 << 20;

struct Unpacking {
    tree: Tree,
    reading: Reading,
    limit: u64,
    unpacked: u64,
    entries: usize,
    paths: HashSet<String>,
}

pub(super) fn read(path: &Path, packed: u64, reading: Reading) -> Result<Tree, String> {
    let mut file = fs::File::open(path).map_err(|error| format!("it cannot be read: {error}"))?;
    let mut magic = [0; 2];
    let _ = file.read_exact(&mut magic).and(file.rewind());
    let limit = packed.saturating_mul(GREATEST_RATIO).clamp(ALWAYS_FINE, MAX_UNPACKED);
    let (tree, paths) = (Tree::default(), HashSet::new());
    let mut unpacking = Unpacking { tree, reading, limit, unpacked: 0, entries: 0, paths };
    match &magic {
        b"PK" => unpacking.zip(BufReader::new(file))?,
        b"\x1f\x8b" => unpacking.tar(MultiGzDecoder::new(BufReader::new(file)))?,
        _ => return Err("it is not a folder, an .mcpb bundle, a wheel or an npm tarball".into()),
    }
    let mut tree = unpacking.tree;
    let wrapper = strip_wrapper(&mut tree.files);
    tree.is_published = wrapper.as_deref() == Some("package/")
        || tree.files.iter().any(|file| file.path == "manifest.json");
    Ok(tree)
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("the archive is damaged: {error}")
}

/// Takes off the one folder that a tarball keeps everything in, and gives its name.
fn strip_wrapper(files: &mut [File]) -> Option<String> {
    let wrapper = format!("{}/", files.first()?.path.split_once('/')?.0);
    let wraps_all = files.iter().all(|file| file.path.starts_with(&wrapper));
    if !wraps_all || wrapper.ends_with(".dist-info/") {
        return None;
    }
    files.iter_mut().for_each(|file| file.path.replace_range(..wrapper.len(), ""));
    Some(wrapper)
}

impl Unpacking {
    fn zip(&mut self, reader: impl Read + Seek) -> Result<(), String> {
        let mut archive = zip::ZipArchive::new(reader).map_err(damaged)?;
        if archive.has_duplicate_names() {
            return Err("the archive holds two entries of one name".to_owned());
        }
        for index in 0..archive.len() {
            let name = archive.name_for_index(index).transpose().map_err(damaged)?;
            let name = name.unwrap_or_default().into_owned();
            let entry = archive.by_index(index).map_err(damaged)?;
            let path = self.admit(&name, entry.size())?;
            if entry.is_symlink() {
                self.tree.skipped.push(path);
            } else if !entry.is_dir() {
                self.keep(path, entry.size(), entry)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, reader: impl Read) -> Result<(), String> {
        // Long names and other headers are read before we see them, so the stream has a limit too.
        let mut archive = tar::Archive::new(reader.take(self.limit + ALWAYS_FINE));
        for entry in archive.entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let path = self.admit(&String::from_utf8_lossy(&entry.path_bytes()), entry.size())?;
            let kind = entry.header().entry_type();
            if kind.is_file() {
                self.keep(path, entry.size(), entry)?;
            } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
                self.tree.skipped.push(path);
            }
        }
        Ok(())
    }

    /// The entry's path within the archive, if it has one and there is room for it.
    fn admit(&mut self, name: &str, declared: u64) -> Result<String, String> {
        let steps: Vec<_> = name.split(['/', '\\']).filter(|it| !matches!(*it, "" | ".")).collect();
        if name.starts_with(['/', '\\']) || steps.contains(&"..") || name.get(1..2) == Some(":") {
            return Err(format!("the archive has a path that escapes it: {}", quote(name)));
        }
        self.entries += 1;
        self.unpacked = self.unpacked.saturating_add(declared);
        if self.entries > MAX_FILES {
            return Err(format!(
                "the archive has more than the limit of {} entries",
                thousands(MAX_FILES)
            ));
        }
        if self.unpacked > self.limit {
            let limit = size(self.limit as usize);
            return Err(format!(
                "the archive looks like a bomb: it unpacks to more than the limit of {limit} for its size"
            ));
        }
        Ok(steps.join("/"))
    }

    fn keep(&mut self, path: String, declared: u64, entry: impl Read) -> Result<(), String> {
        if declared > MAX_FILE_BYTES {
            return self.tree.add(File::too_large(path));
        }
        // Of a bundled library, only the name and the version matter.
        let is_library = path.contains("node_modules/") && !path.ends_with("/package.json");
        if is_library && !self.reading.hashes || path.starts_with("__MACOSX/") {
            return Ok(());
        }
        let mut bytes = Vec::new();
        entry.take(declared + 1).read_to_end(&mut bytes).map_err(damaged)?;
        if bytes.len() as u64 != declared {
            return Err(damaged(format!("{} is not of the size that it declares", quote(&path))));
        }
        // The later of two entries is the one that an installer keeps.
        if !self.paths.insert(path.clone()) {
            self.tree.files.retain(|file| file.path != path);
        }
        self.tree.add(File::of(path, bytes, self.reading))
    }
}
