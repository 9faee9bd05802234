//! Reading text as editors and shells save it.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use mcpassay_model::encoding::{decode, tidy};
use mcpassay_model::text::thousands;

use super::{FileError, outputs};

/// Reads UTF-8, or UTF-16 with a byte order mark. Every line ending becomes `\n`.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, FileError> {
    outputs::protect(path)?;
    let unreadable = |cause| FileError::io(path, "read the file", &cause);
    let too_large = || {
        let limit = thousands(usize::try_from(max_bytes).unwrap_or(usize::MAX));
        FileError::new(path, format!("the file is larger than the limit of {limit} bytes"))
    };
    // Looked at before it is opened, since opening a pipe can block for ever.
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if metadata.is_dir() {
        return Err(FileError::new(path, "this is a folder, not a file"));
    }
    if !metadata.is_file() {
        let error = FileError::new(path, "this is a pipe or a device, not a file");
        return Err(error.help("save its content to a file, and name that"));
    }
    if metadata.len() > max_bytes {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(unreadable)?;
    file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > max_bytes {
        return Err(too_large());
    }
    decode(bytes).map(tidy).map_err(|readable| {
        let readable = tidy(readable);
        FileError::at(path, &readable, readable.len(), "this is not UTF-8 or UTF-16 text")
            .help("save the file as UTF-8; UTF-16 needs a byte order mark")
    })
}
