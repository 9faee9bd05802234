//! JSON and TOML, for other programs' files. Their lines are never shown, since they hold keys.

use std::path::Path;
use std::sync::Arc;

use jsonc_parser::ast::{ObjectPropName, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use mcpassay_model::text::thousands;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::node::Content;
use super::source::Source;
use super::{FileError, Node};

/// Each takes a hundred bytes or more once it is parsed.
const MAX_VALUES: usize = 2_000_000;

/// Rejects JSON that would take far more memory than its size suggests. Each of several lines of
/// JSON counts by itself.
pub fn reject_dense(path: &Path, text: &str) -> Result<(), FileError> {
    let (mut values, mut depth, mut in_string) = (0, 0usize, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if in_string => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'\n' if depth == 0 => (values, in_string) = (0, false),
            _ if in_string => {}
            b'[' | b'{' => (values, depth) = (values + 1, depth + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if values > MAX_VALUES {
            let limit = thousands(MAX_VALUES);
            return Err(FileError::new(
                path,
                format!("it has more than the limit of {limit} values"),
            ));
        }
    }
    Ok(())
}

/// JSON with comments and trailing commas. An empty text gives a null.
pub fn parse_json(path: &Path, text: &str) -> Result<Node, FileError> {
    reject_dense(path, text)?;
    let source = Source::new(path, text, false);
    // With JSON5's escapes, `C:\srv` would silently lose its backslash.
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let parsed = parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
        let at = error.range().start;
        let problem = error.kind().to_string().to_lowercase();
        let help = problem.contains("escape").then_some("double each backslash in a Windows path");
        source.syntax_error(at, format!("invalid JSON: {problem}"), help)
    })?;
    Ok(match &parsed.value {
        Some(value) => from_json(&source, value),
        None => Node::new(&source, 0..0, Content::Plain(String::new())),
    })
}

fn from_json(source: &Arc<Source>, value: &Value) -> Node {
    let key = |name: &ObjectPropName| {
        Node::new(source, name.start()..name.end(), Content::Quoted(name.as_str().to_owned()))
    };
    let content = match value {
        Value::StringLit(string) => Content::Quoted(string.value.to_string()),
        Value::NumberLit(number) => Content::Plain(number.value.to_owned()),
        Value::BooleanLit(boolean) => Content::Plain(boolean.value.to_string()),
        Value::NullKeyword(_) => Content::Plain("null".to_owned()),
        Value::Array(array) => {
            Content::List(array.elements.iter().map(|item| from_json(source, item)).collect())
        }
        Value::Object(object) => {
            let entries = object.properties.iter();
            Content::Mapping(
                entries.map(|entry| (key(&entry.name), from_json(source, &entry.value))).collect(),
            )
        }
    };
    Node::new(source, value.start()..value.end(), content)
}

pub fn parse_toml(path: &Path, text: &str) -> Result<Node, FileError> {
    reject_dense(path, text)?;
    let source = Source::new(path, text, false);
    let table = DeTable::parse(text).map_err(|error| {
        let at = error.span().unwrap_or_default().start;
        source.syntax_error(at, format!("invalid TOML: {}", error.message()), None)
    })?;
    Ok(Node::new(&source, 0..0, from_table(&source, table.get_ref())))
}

fn from_table(source: &Arc<Source>, table: &DeTable) -> Content {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    let entries = entries.into_iter().map(|(key, value)| {
        let key = Node::new(source, key.span(), Content::Quoted(key.get_ref().to_string()));
        (key, from_toml(source, value))
    });
    Content::Mapping(entries.collect())
}

fn from_toml(source: &Arc<Source>, value: &Spanned<DeValue>) -> Node {
    let content = match value.get_ref() {
        DeValue::String(string) => Content::Quoted(string.to_string()),
        DeValue::Integer(integer) => Content::Plain(integer.to_string()),
        DeValue::Float(float) => Content::Plain(float.as_str().to_owned()),
        DeValue::Boolean(boolean) => Content::Plain(boolean.to_string()),
        DeValue::Datetime(datetime) => Content::Quoted(datetime.to_string()),
        DeValue::Array(items) => {
            Content::List(items.iter().map(|item| from_toml(source, item)).collect())
        }
        DeValue::Table(table) => from_table(source, table),
    };
    Node::new(source, value.span(), content)
}
