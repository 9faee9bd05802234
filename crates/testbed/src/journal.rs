//! The file of `--log`: one JSON line for each thing that a test may want to look up.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

pub struct Journal(Option<File>);

impl Journal {
    pub fn open(path: Option<&Path>) -> io::Result<Self> {
        let open = |path: &Path| {
            let file = OpenOptions::new().create(true).append(true).open(path);
            file.map_err(|error| {
                io::Error::other(format!("cannot open {}: {error}", path.display()))
            })
        };
        Ok(Self(path.map(open).transpose()?))
    }

    /// Appends in one write, because several processes may share the file.
    pub fn write(&self, entry: impl FnOnce() -> Value) {
        if let Some(mut file) = self.0.as_ref() {
            let _ = file.write_all(format!("{}\n", entry()).as_bytes());
        }
    }

    /// Records input as `message`, or as `text` if it is not JSON, after the members of `context`.
    pub fn received(&self, bytes: &[u8], context: impl FnOnce() -> Value) {
        self.write(|| {
            let mut entry = context();
            match serde_json::from_slice(bytes) {
                Ok(message) => entry["message"] = message,
                Err(_) => entry["text"] = json!(String::from_utf8_lossy(bytes)),
            }
            entry
        });
    }
}
