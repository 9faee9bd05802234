//! A value in a file that remembers its place and its spelling.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use mcpassay_model::text::{ELLIPSIS, quote, shorten};
use serde_json::{Number, Value};

use super::error::position;
use super::source::{NO_BREAK_SPACE, Source};
use super::{FileError, suggest};

pub(super) enum Content {
    /// An unquoted scalar, whose type depends on its spelling and on who asks.
    Plain(String),
    Quoted(String),
    List(Vec<Node>),
    Mapping(Vec<(Node, Node)>),
}

/// Cheap to clone. A null counts as an empty list or mapping, as when all entries are commented out.
#[derive(Clone)]
pub struct Node {
    source: Arc<Source>,
    span: Range<usize>,
    /// What errors call it: its key, as a rule.
    name: Arc<str>,
    content: Arc<Content>,
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:?}", self.kind(), self.position())
    }
}

impl Node {
    pub(super) fn new(source: &Arc<Source>, span: Range<usize>, content: Content) -> Self {
        Self { source: source.clone(), span, name: "the file".into(), content: content.into() }
    }

    fn named(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// Line and column, counted from 1.
    pub fn position(&self) -> (usize, usize) {
        position(&self.source.text, self.span.start)
    }

    /// The text of the whole file, and the bytes of it that this starts with.
    pub fn span(&self) -> (&str, Range<usize>) {
        (&self.source.text, self.span.clone())
    }

    /// An error here that keeps the value hidden.
    pub fn error(&self, message: impl Into<String>) -> FileError {
        self.source.error(self.span.start..self.span.start, self.with_cause(message.into()))
    }

    /// An error here that shows the value, for one that cannot be a secret.
    pub fn error_showing(&self, message: impl Into<String>) -> FileError {
        self.source.error(self.span.clone(), self.with_cause(message.into()))
    }

    /// Names a cause that the reader cannot see in the value.
    fn with_cause(&self, message: String) -> String {
        let has_space = self.scalar().is_some_and(|text| text.contains(NO_BREAK_SPACE));
        if has_space { message + "; it has a no-break space (U+00A0)" } else { message }
    }

    /// Says that this word is no `what`, and suggests the nearest choice.
    pub fn unknown(&self, what: &str, choices: &[&str]) -> FileError {
        let word = self.word();
        let message = format!("unknown {what} {}", quote(&word));
        let is_cut = word.ends_with(ELLIPSIS);
        let error = if is_cut { self.error(message) } else { self.error_showing(message) };
        let pasted = self.source.paste_advice(self.span.start).map(str::to_owned);
        error.help(pasted.unwrap_or_else(|| suggest(&word, choices)))
    }

    /// A key, cut where a slip such as `TOKEN=abc` or `token:abc` has joined a value to it.
    pub(super) fn word(&self) -> String {
        let text = self.scalar().unwrap_or_default();
        let cut = text.chars().position(|c| "=: ".contains(c)).map_or(80, |at| at.min(80) + 1);
        shorten(text, cut).into_owned()
    }

    pub fn expected(&self, what: &str) -> FileError {
        self.error(format!("{} must be {what}, not {}", self.name, self.kind()))
    }

    fn kind(&self) -> &'static str {
        match &*self.content {
            _ if self.is_null() => "empty",
            Content::Plain(_) | Content::Quoted(_) => "a single value",
            Content::List(_) => "a list",
            Content::Mapping(_) => "a mapping",
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// Whether nothing at all is written, not even `null`.
    pub fn is_blank(&self) -> bool {
        self.plain() == Some("")
    }

    /// Whether it is unquoted and ends at a `#` that was likely meant as part of it, as in `order #5`.
    pub fn is_cut_by_comment(&self) -> bool {
        let rest = self.source.text.get(self.span.end..).unwrap_or_default();
        let comment = rest.trim_start_matches([' ', '\t']).strip_prefix('#');
        self.plain().is_some()
            && comment.is_some_and(|text| text.starts_with(|c: char| c.is_ascii_digit()))
    }

    pub fn is_list(&self) -> bool {
        matches!(*self.content, Content::List(_))
    }

    pub fn is_mapping(&self) -> bool {
        matches!(*self.content, Content::Mapping(_))
    }

    pub(super) fn plain(&self) -> Option<&str> {
        match &*self.content {
            Content::Plain(text) => Some(text),
            _ => None,
        }
    }

    /// A scalar of any type, spelled as the user wrote it.
    pub fn scalar(&self) -> Option<&str> {
        match &*self.content {
            Content::Plain(text) | Content::Quoted(text) => Some(text),
            _ => None,
        }
    }

    /// Like [`Self::scalar`], but a list or mapping is an error.
    pub fn text(&self) -> Result<&str, FileError> {
        self.scalar().ok_or_else(|| {
            self.expected("a single value").help("if it is meant as text, put it in double quotes")
        })
    }

    pub fn items(&self) -> Result<Vec<Node>, FileError> {
        match &*self.content {
            Content::List(items) => {
                let name = format!("each entry of {}", self.name);
                Ok(items.iter().map(|item| item.named(&name)).collect())
            }
            _ if self.is_null() => Ok(Vec::new()),
            _ => Err(self.expected("a list").help("a list is written [\"first\", \"second\"]")),
        }
    }

    /// Keys and values, in the file's order.
    pub fn entries(&self) -> Result<Vec<(Node, Node)>, FileError> {
        match &*self.content {
            Content::Mapping(entries) => Ok(entries
                .iter()
                .map(|(key, value)| (key.named("a key"), value.named(&key.word())))
                .collect()),
            _ if self.is_null() => Ok(Vec::new()),
            _ => Err(self.expected("a mapping").help("a mapping is written {\"key\": \"value\"}")),
        }
    }

    /// The value of a key, if this is a mapping that has it and it is not null.
    pub fn get(&self, key: &str) -> Option<Node> {
        let Content::Mapping(entries) = &*self.content else { return None };
        let (_, value) = entries.iter().rfind(|(name, _)| name.scalar() == Some(key))?;
        (!value.is_null()).then(|| value.named(key))
    }

    /// A mapping that may have only these keys.
    pub fn fields(&self, keys: &[&str]) -> Result<Fields, FileError> {
        for (key, _) in self.entries()? {
            if !keys.contains(&key.text()?) {
                return Err(key.unknown("key", keys));
            }
        }
        Ok(Fields(self.clone()))
    }

    /// The top of one of our own files. A newer `format` is named first, as it explains new keys.
    pub fn document(&self, newest_format: u64, keys: &[&str]) -> Result<Fields, FileError> {
        if let Some(node) = self.get("format") {
            let Ok(format @ 1..) = node.text()?.parse::<u64>() else {
                let error = node.error_showing("format must be a whole number from 1");
                return Err(error.help(format!("write `format: {newest_format}`")));
            };
            if format > newest_format {
                let message =
                    format!("this file has format {format}; the newest we read is {newest_format}");
                return Err(node.error_showing(message).help("upgrade mcpassay"));
            }
        }
        self.fields(keys)
    }

    /// As JSON, with `${` taken as it stands.
    pub fn literal(&self) -> Result<Value, FileError> {
        let member = |(key, value): &(Node, Node)| Ok((key.text()?.to_owned(), value.literal()?));
        match &*self.content {
            Content::List(_) => self.items()?.iter().map(Self::literal).collect(),
            Content::Mapping(_) => self.entries()?.iter().map(member).collect(),
            _ => self.typed(),
        }
    }

    /// A scalar as JSON. Only JSON's own spellings are numbers, so `007` and `1_000` stay strings.
    pub(super) fn typed(&self) -> Result<Value, FileError> {
        let Some(text) = self.plain() else { return Ok(self.text()?.into()) };
        let ambiguous = |problem: &str| {
            let help = "put it in quotes for a string, or write a plain decimal number";
            Err(self.error(format!("{} {problem}", self.name)).help(help))
        };
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let starts_as_number = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let is_padded = matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let is_other_base = |prefix, radix| {
            unsigned.strip_prefix(prefix).is_some_and(|n| u64::from_str_radix(n, radix).is_ok())
        };
        match text {
            _ if self.is_null() => Ok(Value::Null),
            "true" | "True" | "TRUE" => Ok(true.into()),
            "false" | "False" | "FALSE" => Ok(false.into()),
            _ if matches!(unsigned.to_lowercase().as_str(), ".inf" | ".nan") => {
                ambiguous("is a number that JSON cannot hold")
            }
            _ if is_other_base("0x", 16) || is_other_base("0o", 8) => {
                ambiguous("could be a number or a string")
            }
            _ if !starts_as_number || is_padded || text.parse::<f64>().is_err() => Ok(text.into()),
            _ if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() => {
                ambiguous("could be a number or a string")
            }
            _ => match number(text) {
                Some(number) => Ok(number.into()),
                None => ambiguous("is a number that does not fit in 64 bits"),
            },
        }
    }
}

fn number(text: &str) -> Option<Number> {
    if text.contains(['.', 'e', 'E']) {
        Number::from_f64(text.parse().ok()?)
    } else {
        Number::from_i128(text.parse().ok()?)
    }
}

/// A mapping whose keys have been checked.
#[derive(Clone, Debug)]
pub struct Fields(Node);

impl Fields {
    /// None if the key is absent or has no value.
    pub fn get(&self, key: &str) -> Option<Node> {
        self.0.get(key)
    }

    pub fn require(&self, key: &str) -> Result<Node, FileError> {
        self.get(key).ok_or_else(|| self.0.error(format!("{} has no {key}", self.0.name)))
    }

    pub fn items(&self, key: &str) -> Result<Vec<Node>, FileError> {
        self.get(key).map_or(Ok(Vec::new()), |list| list.items())
    }

    pub fn entries(&self, key: &str) -> Result<Vec<(Node, Node)>, FileError> {
        self.get(key).map_or(Ok(Vec::new()), |mapping| mapping.entries())
    }
}
