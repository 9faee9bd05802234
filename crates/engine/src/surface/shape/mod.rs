//! The shape of real results: which fields they have, and of what types.

mod compare;
mod declared;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use mcpassay_model::Limits;
use mcpassay_model::diff::Shape;
use mcpassay_wire::json::{self, Parsed};

pub use self::compare::compare;
pub use self::declared::is_declared;
use crate::prelude::*;

const MAX_FIELDS: usize = 2000;
const MAX_DEPTH: usize = 16;
/// An object with more keys than this is a table of data, not a record.
const MAX_KEYS: usize = 200;
const ABSENT: &str = "absent";
const STRUCTURED: &str = "structuredContent";
/// Stands in `fields` when some were left out.
const CUT: &str = "…";

/// The JSON in a `tools/call` result: its `structuredContent`, else each text that is an object or an array.
pub fn documents(result: &Value) -> Vec<Cow<'_, Value>> {
    match result.get(STRUCTURED).filter(|it| !it.is_null()) {
        Some(structured) => vec![Cow::Borrowed(structured)],
        None => parsed_texts(result).map_while(|it| Some(Cow::Owned(it?.value))).collect(),
    }
}

/// Whether the JSON in a result's texts takes too much memory to be among its [`documents`].
pub fn is_too_large(result: &Value) -> bool {
    result[STRUCTURED].is_null() && parsed_texts(result).any(|parsed| parsed.is_none())
}

/// None once they are past the memory for one message.
fn parsed_texts(result: &Value) -> impl Iterator<Item = Option<Parsed>> {
    let (limits, mut weight) = (Limits::default(), 0);
    let texts = blocks(result).filter_map(|block| block["text"].as_str());
    let texts = texts.filter(|text| text.trim_start().starts_with(['{', '[']));
    texts.filter_map(move |text| json::parse(text.as_bytes(), &limits).ok()).map(move |parsed| {
        weight += parsed.weight;
        (parsed.cut.is_none() && weight <= limits.parsed_size()).then_some(parsed)
    })
}

fn blocks(result: &Value) -> impl Iterator<Item = &Value> {
    result["content"].as_array().into_iter().flatten()
}

/// One shape for all these results of one tool.
pub fn infer(results: &[&Value]) -> Shape {
    let mut shape = Shape::default();
    for result in results {
        let types = blocks(result).filter_map(|block| block["type"].as_str()).take(MAX_KEYS);
        shape.content.extend(types.map(|name| text::shorten(name, 40).into_owned()));
        shape.content.extend((!result[STRUCTURED].is_null()).then(|| STRUCTURED.to_owned()));
    }
    let documents: Vec<_> = results.iter().flat_map(|result| documents(result)).collect();
    Shape { fields: fields_of(&Vec::from_iter(documents.iter().map(AsRef::as_ref))), ..shape }
}

/// By path, the types of all that is in these values.
pub fn fields_of(documents: &[&Value]) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    describe(&mut fields, "$".to_owned(), documents, false, 0);
    fields
}

fn describe(
    fields: &mut BTreeMap<String, String>,
    path: String,
    values: &[&Value],
    may_be_absent: bool,
    depth: usize,
) {
    if values.is_empty() || depth > MAX_DEPTH {
        return;
    }
    if fields.len() >= MAX_FIELDS {
        fields.insert(CUT.to_owned(), "more fields than are recorded".to_owned());
        return;
    }
    let types = values.iter().map(|value| type_of(value)).chain(may_be_absent.then_some(ABSENT));
    fields.insert(path.clone(), Vec::from_iter(types.collect::<BTreeSet<_>>()).join(" | "));

    let items: Vec<_> = values.iter().filter_map(|value| value.as_array()).flatten().collect();
    describe(fields, format!("{path}[*]"), &items, false, depth + 1);
    let objects: Vec<_> = values.iter().filter_map(|value| value.as_object()).collect();
    let is_table = objects.iter().any(|object| object.len() > MAX_KEYS);
    let (mut members, mut data) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (name, member) in objects.iter().copied().flatten() {
        match is_table || is_data(name) {
            true => data.push(member),
            false => members.entry(name).or_default().push(member),
        }
    }
    describe(fields, format!("{path}.*"), &data, false, depth + 1);
    for (name, values) in members {
        describe(fields, below(&path, name), &values, values.len() < objects.len(), depth + 1);
    }
}

/// A whole number is not told from a fraction, since a price of 10.5 may be 10 tomorrow.
fn type_of(value: &Value) -> &'static str {
    text::kind(value).rsplit(' ').next().unwrap_or_default()
}

/// Whether a key is an id, a date, an address or a path, rather than the name of a field.
fn is_data(key: &str) -> bool {
    let digits = key.chars().filter(char::is_ascii_digit).count();
    let is_serial = key
        .rsplit_once(['-', '_', ':', '#'])
        .is_some_and(|(_, end)| end.len() > 1 && end.bytes().all(|byte| byte.is_ascii_digit()));
    let is_hash = key.len() >= 8 && digits > 0 && key.chars().all(|c| c.is_ascii_hexdigit());
    key.len() > 80
        || digits >= 4
        || digits > 0 && !key.contains(char::is_alphabetic)
        || is_serial
        || is_hash
        || key.contains(['/', '\\'])
        || key.rfind('@').is_some_and(|at| at > 0)
}

/// The JSONPath of a member.
pub fn below(path: &str, name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain { format!("{path}.{name}") } else { format!("{path}[{}]", Value::from(name)) }
}

/// The path of the object or array that holds a field, and the last step.
fn split(path: &str) -> Option<(&str, &str)> {
    let start = match path.strip_suffix("\"]") {
        Some(opened) => opened.rfind("[\""),
        None => path.rfind(['.', '[']),
    };
    start.map(|start| path.split_at(start))
}
