//! What is wrong with a file, where, and how to fix it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use mcpassay_model::MASK;
use mcpassay_model::secrets::{Strength, strength};
use mcpassay_model::text::{ELLIPSIS, nearest, one_line, quote, shorten};

use super::is_variable_name;

/// Characters of a line that are shown on each side of the caret.
const CONTEXT: usize = 70;
const MAX_LISTED: usize = 20;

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
        let (before, after) = masked_line(&text[start..end], caret - start..shown_end - start);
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

/// The line before `shown` and from it on, with its other values masked.
fn masked_line(line: &str, shown: Range<usize>) -> (String, String) {
    let mut values = values(line);
    // These name what a step does, and hold no secret.
    values.retain(|value| {
        !["call: ", "tool: ", "prompt: "].iter().any(|key| line[..value.start].ends_with(key))
    });
    let masked = |part: Range<usize>| {
        let (mut masked, mut done) = (String::new(), part.start);
        for value in values.iter().filter(|it| it.start < part.end && part.start < it.end) {
            masked = masked + &line[done..value.start.max(done)] + MASK;
            done = value.end.min(part.end);
        }
        masked + &line[done..part.end]
    };
    (masked(0..shown.start), line[shown.clone()].to_owned() + &masked(shown.end..line.len()))
}

/// The words of a line that are not keys, punctuation or the names of variables.
fn values(line: &str) -> Vec<Range<usize>> {
    let is_break = |c: char| c.is_whitespace() || "{}[],\"'".contains(c);
    // The keys of a scenario's expectations are paths.
    let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "$._-/*".contains(c));
    let (mut values, mut start) = (Vec::new(), 0);
    let (mut open_quote, mut expects_key, mut is_in_flow) = (None, true, false);
    for piece in line.split_inclusive(is_break) {
        let word = piece.trim_end_matches(is_break);
        let (end, after) = (start + word.len(), &piece[word.len()..]);
        let is_quoted_key =
            open_quote == Some(after) && line[start + piece.len()..].starts_with(':');
        let key = match word.split_once(':') {
            _ if !expects_key => None,
            Some((key, _)) if open_quote.is_none() && (word.ends_with(':') || start == 0) => {
                Some(key)
            }
            // A plain word that is not indented can only be a key that lacks its colon.
            _ if start == 0 && strength(word) == Strength::Word => Some(word),
            _ => (is_quoted_key || word.starts_with("$.")).then_some(word),
        };
        let is_variable = line[..start].ends_with("${") && is_variable_name(word);
        let readable = key.filter(|key| is_key(key)).map_or(0, |key| word.len().min(key.len() + 1));
        if !is_variable
            && word[word.floor_char_boundary(readable)..].contains(char::is_alphanumeric)
        {
            values.push(start + word.floor_char_boundary(readable)..end);
        }
        if open_quote.is_none() {
            // A second colon on a line is a part of the value, unless brackets hold several keys.
            let opens = matches!(after, "{" | "[") && word.is_empty();
            is_in_flow = (is_in_flow || opens || line.trim_end().ends_with(',')) && word != "#";
            let is_between = is_in_flow && (opens || after == ",");
            expects_key = is_between || expects_key && !word.contains([':', '#']);
        }
        open_quote = match (open_quote, after) {
            (None, quote @ ("\"" | "'")) => Some(quote),
            (Some(open), quote) if open == quote && !word.ends_with('\\') => None,
            (unchanged, _) => unchanged,
        };
        start += piece.len();
    }
    values
}

/// `did you mean "x"?`, or else the choices.
pub fn suggest(word: &str, choices: &[&str]) -> String {
    match nearest(word, choices.iter().copied()) {
        Some(near) => format!("did you mean {}?", quote(near)),
        None if choices.len() > MAX_LISTED => {
            format!("choose from {}, {ELLIPSIS}", choices[..MAX_LISTED].join(", "))
        }
        None => format!("choose from {}", choices.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_stay_readable_wherever_the_caret_is() {
        for (line, masked) in [
            ("steps:", "steps:"),
            ("steps", "steps"),
            ("  - call: get", "  - call: get"),
            ("  password: abc: def", "  password: *** ***"),
            (r#"  "env": {"KEY": "a: b", B: c}"#, r#"  "env": {"KEY": "*** ***", B: ***}"#),
            ("    hunter", "    ***"),
        ] {
            for caret in 0..=line.find(':').unwrap_or(0) {
                let (before, after) = masked_line(line, caret..caret);
                assert_eq!(before + &after, masked);
            }
        }
    }
}
