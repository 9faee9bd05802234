//! What `--update` and `--force` permit, which is the same for every file that a command stores.

use std::path::Path;

use super::{FileError, check_writable};

#[derive(Clone, Copy)]
pub struct OverwritePolicy {
    /// To change a file of the same kind.
    pub update: bool,
    /// To replace whatever is there.
    pub force: bool,
}

impl OverwritePolicy {
    /// Checks that `path` may be written, and gives what `--update` would change.
    pub fn earlier<T>(
        self,
        path: &Path,
        read: impl FnOnce(&Path) -> Result<T, FileError>,
    ) -> Result<Option<T>, FileError> {
        // The shell makes an empty file for a redirection, and so does `mktemp`.
        let is_taken = path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        let earlier = match (is_taken && !self.force, self.update) {
            (false, _) => None,
            (true, true) => Some(read(path).map_err(|error| {
                error.help("--update changes only a file of this kind that this version can read; --force replaces anything")
            })?),
            (true, false) => {
                let error = FileError::new(path, "the file exists already");
                return Err(error.help("pass --update to bring it up to date, or --force to replace it"));
            }
        };
        check_writable(path)?;
        Ok(earlier)
    }
}
