//! What is wrong with a file, where, and how to mend it.

use std::fmt;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use mcpassay_model::MASK;
use mcpassay_model::text::{ELLIPSIS, nearest, one_line, quote, shorten};

use super::is_variable_name;

/// Characters of a line that are shown on each side of the caret.
const CONTEXT: usize = 70;
const MOST_LISTED: usize = 20;

#[derive(Clone, Debug)]
pub struct FileError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    path: PathBuf,
    message: String,
    position: Option<(usize, usize)>,
    /// The line, split at the caret.
    excerpt: Option<(String, String)>,
    help: Option<String>,
}

impl FileError {
    pub fn new(path: &Path, message: impl Into<String>) -> Self {
        let (path, message) = (path.to_owned(), message.into());
        Self(Box::new(Details { path, message, position: None, excerpt: None, help: None }))
    }

    /// An error at a byte offset of the file's text.
    pub fn at(path: &Path, text: &str, offset: usize, message: impl Into<String>) -> Self {
        let mut error = Self::new(path, message);
        error.0.position = Some(position(text, offset));
        error
    }

    pub(super) fn io(path: &Path, action: &str, cause: &io::Error) -> Self {
        let cause = cause.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default().to_lowercase();
        Self::new(path, format!("cannot {action}: {cause}"))
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Adds the YAML line on which `shown` starts. Any value may be a secret, above all beside a
    /// mistyped key, so only keys, punctuation, variable names and `shown` itself stay readable.
    pub(super) fn with_line(mut self, text: &str, shown: Range<usize>) -> Self {
        let caret = text.floor_char_boundary(shown.start);
        let start = text[..caret].rfind('\n').map_or(0, |newline| newline + 1);
        let end = text[caret..].find('\n').map_or(text.len(), |newline| caret + newline);
        if text[start..end].trim().is_empty() {
            return self;
        }
        let shown_end = text.floor_char_boundary(shown.end).clamp(caret, end);
        let before = mask_values(&text[start..caret]);
        let after = text[caret..shown_end].to_owned() + &mask_values(&text[shown_end..end]);
        let before = match before.char_indices().nth_back(CONTEXT) {
            Some((cut, _)) => format!("{ELLIPSIS}{}", &before[cut..]),
            None => before,
        };
        self.0.excerpt = Some((before, shorten(after.trim_end(), CONTEXT).into_owned()));
        self
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { path, message, position, excerpt, help } = &*self.0;
        write!(f, "{}", one_line(&path.to_string_lossy()))?;
        if let Some((line, column)) = position {
            write!(f, ":{line}:{column}")?;
        }
        write!(f, ": {}", one_line(message))?;
        if let (Some((line, _)), Some((before, after))) = (position, excerpt) {
            let (line, before) = (line.to_string(), one_line(before));
            let gutter = " ".repeat(line.len());
            let indent = " ".repeat(unicode_width::UnicodeWidthStr::width(&*before));
            write!(f, "\n  {line} | {before}{}\n  {gutter} | {indent}^", one_line(after))?;
        }
        match help {
            Some(help) => write!(f, "\nhelp: {}", one_line(help)),
            None => Ok(()),
        }
    }
}

impl std::error::Error for FileError {}

/// The line and column of a byte offset, both counted from 1.
pub(super) fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() + 1, line.chars().count() + 1)
}

fn mask_values(line: &str) -> String {
    let is_break = |c: char| c.is_whitespace() || "{}[],\"'".contains(c);
    let mut masked = String::new();
    let mut open_quote = None;
    for piece in line.split_inclusive(is_break) {
        let word = piece.trim_end_matches(is_break);
        // The keys of a scenario's expectations are paths.
        let key = word.strip_suffix(':').map(|key| key.strip_prefix('$').unwrap_or(key));
        let is_key = open_quote.is_none() && key.is_some_and(is_variable_name);
        let is_variable = masked.ends_with("${") && is_variable_name(word);
        let is_readable = is_key || is_variable || !word.contains(char::is_alphanumeric);
        masked.push_str(if is_readable { word } else { MASK });
        masked.push_str(&piece[word.len()..]);
        open_quote = match (open_quote, &piece[word.len()..]) {
            (None, quote @ ("\"" | "'")) => Some(quote),
            (Some(open), quote) if open == quote && !word.ends_with('\\') => None,
            (unchanged, _) => unchanged,
        };
    }
    masked
}

/// `did you mean "x"?`, or else the choices.
pub(crate) fn suggest(word: &str, choices: &[&str]) -> String {
    match nearest(word, choices.iter().copied()) {
        Some(near) => format!("did you mean {}?", quote(near)),
        None if choices.len() > MOST_LISTED => {
            format!("choose from {}, {ELLIPSIS}", choices[..MOST_LISTED].join(", "))
        }
        None => format!("choose from {}", choices.join(", ")),
    }
}
