//! Writing to a path that the user gave, which may be a file, a link or a stream.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{FileError, outputs};
use crate::atomic_file::AtomicFile;

pub(super) const MAX_LINKS: usize = 40;
/// With less free space than this, a database cannot be opened.
const MIN_FREE_BYTES: usize = 256 << 10;

enum Destination {
    Stdout,
    Stderr,
    /// A device, a pipe or an open descriptor, which must not be replaced.
    Stream,
    /// The file at the end of any symbolic links. It need not exist.
    File(PathBuf),
}

/// Finds out before a run whether its result could be stored. Creates missing folders.
pub fn check_writable(path: &Path) -> Result<(), FileError> {
    outputs::reserve(path)?;
    check_destination(path)
}

pub(super) fn check_destination(path: &Path) -> Result<(), FileError> {
    let checked = destination(path).and_then(|destination| match destination {
        Destination::File(file) => draft(&file).map(drop),
        _ => Ok(()),
    });
    checked.map_err(|cause| FileError::io(path, "write the file", &cause))
}

pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    outputs::check_allowed(path)?;
    let send = |stream: &mut dyn Write| stream.write_all(bytes).and_then(|()| stream.flush());
    let written = destination(path).and_then(|destination| match destination {
        Destination::Stdout => send(&mut io::stdout()),
        Destination::Stderr => send(&mut io::stderr()),
        Destination::Stream => send(&mut OpenOptions::new().append(true).open(path)?),
        Destination::File(file) => draft(&file)?.replace(bytes),
    });
    written.map_err(|cause| FileError::io(path, "write the file", &cause))?;
    outputs::note_written(path);
    Ok(())
}

/// Whole or not at all. False if something is there already, which is left as it is.
pub fn write_new(path: &Path, text: &str) -> Result<bool, FileError> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    match draft(path).and_then(|draft| draft.create_new(text.as_bytes())) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(cause) => Err(FileError::io(path, "write the file", &cause)),
    }
}

/// Whether the disk that would hold `path` has no space left for us.
pub fn is_disk_full(path: &Path) -> bool {
    draft(path).and_then(|mut draft| draft.reserve(MIN_FREE_BYTES)).is_err_and(|cause| {
        matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    })
}

/// False for standard output, a device or a pipe.
pub(super) fn names_file(path: &Path) -> bool {
    matches!(destination(path), Ok(Destination::File(_)))
}

fn destination(path: &Path) -> io::Result<Destination> {
    let metadata = fs::metadata(path).ok();
    let names_folder = path.file_name().is_none() || path.to_string_lossy().ends_with('/');
    if names_folder || metadata.as_ref().is_some_and(fs::Metadata::is_dir) {
        return Err(io::Error::other("the path names a folder"));
    }
    let is_special = metadata.is_some_and(|metadata| !metadata.is_file());
    let mut file = path.to_owned();
    for _ in 0..MAX_LINKS {
        // A redirected descriptor links to a regular file, which the shell still holds open.
        match file.to_str() {
            Some("-" | "/dev/stdout" | "/dev/fd/1") => return Ok(Destination::Stdout),
            Some("/dev/stderr" | "/dev/fd/2") => return Ok(Destination::Stderr),
            _ if is_special || file.starts_with("/dev/fd") || file.starts_with("/proc") => {
                return fs::metadata(path).map(|_| Destination::Stream);
            }
            _ => {}
        }
        match fs::read_link(&file) {
            Ok(target) => file = folder_of(&file).join(target),
            Err(_) => return Ok(Destination::File(file)),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// An empty file beside `file`, with the permissions that `file` has or would get.
fn draft(file: &Path) -> io::Result<AtomicFile> {
    let folder = folder_of(file);
    if folder.ancestors().any(Path::is_file) {
        return Err(io::Error::other("a file is in the place of one of its folders"));
    }
    fs::create_dir_all(folder)?;
    let permissions = match fs::metadata(file) {
        Ok(metadata) => Some(metadata.permissions()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        Err(cause) => return Err(cause),
    };
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::other("it is read-only"));
    }
    AtomicFile::new(file, permissions)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
