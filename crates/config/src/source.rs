//! The text that a tree of nodes came from.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::FileError;

pub(super) const NO_BREAK_SPACE: char = '\u{A0}';

pub(super) struct Source {
    pub path: PathBuf,
    pub text: String,
    shows_lines: bool,
}

impl Source {
    pub fn new(path: &Path, text: &str, shows_lines: bool) -> Arc<Self> {
        Arc::new(Self { path: path.to_owned(), text: text.to_owned(), shows_lines })
    }

    /// An error at the start of `shown`, which is the only value left readable in the line.
    pub fn error(&self, shown: Range<usize>, message: impl Into<String>) -> FileError {
        let error = FileError::at(&self.path, &self.text, shown.start, message);
        if self.shows_lines { error.with_line(&self.text, shown) } else { error }
    }

    pub fn syntax_error(&self, at: usize, message: String, help: Option<&str>) -> FileError {
        let error = self.error(at..at, message);
        match self.paste_advice(at).or(help) {
            Some(help) => error.help(help),
            None => error,
        }
    }

    /// Names what copying from a web page or a chat has left at or just before a problem.
    pub fn paste_advice(&self, at: usize) -> Option<&'static str> {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(at));
        let mut nearby = before.rsplit('\n').take(2).chain(after.lines().take(1));
        if self.text.trim_start().starts_with("```") || after.starts_with("```") {
            Some("remove the ``` lines of the Markdown code block")
        } else if after.starts_with(['“', '”', '‘', '’']) {
            Some("replace the curly quotes with straight ones")
        } else if nearby.any(|line| line.contains(NO_BREAK_SPACE)) {
            Some("replace the no-break space (U+00A0) on this line or the one above with a space")
        } else {
            None
        }
    }
}
