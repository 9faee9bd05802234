//! Reading text as editors and shells save it.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use mcpassay_model::text::thousands;

use super::FileError;

/// Reads UTF-8 or UTF-16, with or without a byte order mark. Every line ending becomes `\n`.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, FileError> {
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
            .help("save the file as UTF-8")
    })
}

/// On failure, gives the text before the first fault.
fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let zeros =
        |first| bytes.iter().take(1024).skip(first).step_by(2).filter(|byte| **byte == 0).count();
    let is_mostly_zero = |first| zeros(first) * 4 > bytes.len().min(1024);
    let text = if bytes.starts_with(&[0xFF, 0xFE]) || is_mostly_zero(1) {
        decode_utf16(&bytes, u16::from_le_bytes)
    } else if bytes.starts_with(&[0xFE, 0xFF]) || is_mostly_zero(0) {
        decode_utf16(&bytes, u16::from_be_bytes)
    } else {
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            String::from_utf8_lossy(valid).into_owned()
        })
    }?;
    match text.split_once('\0') {
        Some((before, _)) => Err(before.to_owned()),
        None => Ok(text),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let Ok(c) = decoded else { return Err(text) };
        text.push(c);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text) }
}

fn tidy(text: String) -> String {
    // Ctrl-Z is the end mark that `copy` and other old Windows tools append.
    let text = text.trim_start_matches('\u{FEFF}').trim_end_matches('\u{1A}');
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}
