//! Where in the user's file a step or an expectation stands.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use mcpassay_model::Location;

#[derive(Debug, Default)]
pub struct SourceFile {
    /// As the user would type it in the current folder.
    pub shown: String,
    /// From the root of the repository, if it lies in one.
    pub in_repository: Option<String>,
    pub text: String,
}

/// Lines are counted only when one is asked for, since most places are never shown.
#[derive(Clone, Default)]
pub struct Place {
    pub file: Arc<SourceFile>,
    pub span: Range<usize>,
}

impl Place {
    /// The line that it starts on, and the part of that line which it covers.
    pub fn line(&self) -> (&str, Range<usize>) {
        let text = &self.file.text;
        let at = text.floor_char_boundary(self.span.start);
        let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let end = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
        let covered = text.floor_char_boundary(self.span.end).clamp(at, end);
        (&text[start..end], at - start..covered - start)
    }

    /// Line and column, counted from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.file.text.as_bytes()[..self.span.start.min(self.file.text.len())];
        let (line, covered) = self.line();
        (memchr::memchr_iter(b'\n', before).count() + 1, line[..covered.start].chars().count() + 1)
    }

    pub fn location(&self) -> Location {
        let (line, column) = self.position();
        let file = self.file.in_repository.as_ref().unwrap_or(&self.file.shown).clone();
        Location { file, line: Some(line), column: Some(column) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.file.shown)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
