//! What can be wrong with a value or a schema, and the words for it.

use std::io;

use serde_json::Value;

/// How many problems or defects are reported for one document.
pub(crate) const MAX_PROBLEMS: usize = 10;
const SHOWN_CHARACTERS: usize = 60;

/// One thing that is wrong with a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The offending place as a JSON pointer. For a missing member, the object that lacks it.
    pub pointer: String,
    pub keyword: String,
    /// A whole sentence, without a final stop, that names the place.
    pub message: String,
}

impl Problem {
    /// `root` is what to call the place if it is the whole document.
    pub(crate) fn new(pointer: String, root: &str, keyword: &str, complaint: &str) -> Self {
        let place = if pointer.is_empty() { root.to_owned() } else { cut(&pointer, 200) };
        Self { message: format!("{place} {complaint}"), pointer, keyword: keyword.to_owned() }
    }
}

/// One thing that is wrong with a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Defect {
    /// It breaks its dialect's meta-schema.
    Invalid(Problem),
    /// A local `$ref` leads nowhere.
    BrokenRef(Problem),
    /// A `$ref` leads to another document, which is never fetched.
    ExternalRef(Problem),
    /// A cycle of references consumes no input.
    EndlessRef(Problem),
    /// It is past the [`Bounds`](crate::Bounds).
    TooLarge(Problem),
    /// A pattern is not an ECMA-262 regular expression.
    BadPattern(Problem),
    /// `$schema` names a dialect that we lack.
    UnknownDialect(Problem),
}

impl Defect {
    pub fn problem(&self) -> &Problem {
        match self {
            Self::Invalid(problem)
            | Self::BrokenRef(problem)
            | Self::ExternalRef(problem)
            | Self::EndlessRef(problem)
            | Self::TooLarge(problem)
            | Self::BadPattern(problem)
            | Self::UnknownDialect(problem) => problem,
        }
    }
}

pub(crate) fn cut(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub(crate) fn quote(text: &str) -> String {
    Value::String(cut(text, SHOWN_CHARACTERS)).to_string()
}

/// The start of a value as JSON, without writing out the rest of it.
pub(crate) fn show(value: &Value) -> String {
    if let Value::String(text) = value {
        return quote(text);
    }
    let mut buffer = io::Cursor::new([0; 4 * SHOWN_CHARACTERS + 8]);
    // A full buffer is the only way to fail, and it then holds more than is shown.
    let _ = serde_json::to_writer(&mut buffer, value);
    cut(&String::from_utf8_lossy(&buffer.get_ref()[..buffer.position() as usize]), SHOWN_CHARACTERS)
}

/// A value with its type, such as `a string ("12")`.
pub(crate) fn describe(value: &Value) -> String {
    let kind = match value {
        Value::Null => return "null".to_owned(),
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    };
    format!("{kind} ({})", show(value))
}

/// `a, b or c`, with a long list cut short.
pub(crate) fn alternatives(words: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 6;
    let total = words.len();
    let mut words: Vec<String> = words.take(SHOWN).collect();
    let last = if total > SHOWN { Some(format!("{} more", total - SHOWN)) } else { words.pop() };
    match last {
        None => "nothing".to_owned(),
        Some(last) if words.is_empty() => last,
        Some(last) => format!("{} or {last}", words.join(", ")),
    }
}
