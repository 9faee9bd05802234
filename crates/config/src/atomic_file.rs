//! Writing a file so that a reader sees all of the old content or all of the new.

use std::fs::{File, Permissions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A temporary file beside its destination. It is removed unless it is moved into place.
pub struct AtomicFile {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl AtomicFile {
    /// With no `permissions`, it gets those of any new file.
    pub fn new(path: &Path, permissions: Option<Permissions>) -> io::Result<Self> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let temporary = tempfile::Builder::new()
            .prefix(".mcpassay-")
            .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            temporary.as_file().set_permissions(permissions)?;
        }
        Ok(Self { temporary, path: path.to_owned() })
    }

    /// Takes disk space now, so that a full disk shows before the content exists.
    pub fn reserve(&mut self, bytes: usize) -> io::Result<()> {
        self.fill(&vec![b' '; bytes])
    }

    pub fn replace(mut self, bytes: &[u8]) -> io::Result<()> {
        self.fill(bytes)?;
        self.temporary.persist(&self.path).map(drop).map_err(|failed| failed.error)
    }

    /// Fails with [`io::ErrorKind::AlreadyExists`] if the destination exists.
    pub fn create_new(mut self, bytes: &[u8]) -> io::Result<()> {
        self.fill(bytes)?;
        self.temporary.persist_noclobber(&self.path).map(drop).map_err(|failed| failed.error)
    }

    fn fill(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = self.temporary.as_file_mut();
        file.rewind()?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()
    }
}
