//! JSON with placeholders for the values that earlier steps save.
//!
//! Every other variable is filled in when the file is read.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mcpassay_config::placeholder::{CLOSE, DEFAULT, OPEN};
use mcpassay_model::text::spelling;
use serde_json::{Map, Value};

/// The values that steps have saved, by name.
pub type Saved = BTreeMap<String, Value>;

/// The name of a value that no step has saved.
#[derive(Clone, Debug)]
pub struct Unsaved(pub String);

#[derive(Clone, Debug, Default)]
pub struct Template {
    value: Value,
    has_holes: bool,
}

impl Template {
    pub fn new(value: impl Into<Value>) -> Self {
        let value = value.into();
        Self { has_holes: has_holes(&value), value }
    }

    /// The value, if it is known before anything is saved.
    pub fn fixed(&self) -> Option<&Value> {
        (!self.has_holes).then_some(&self.value)
    }

    /// One member, if that is a string which is known before anything is saved.
    pub fn fixed_member(&self, key: &str) -> Option<&str> {
        self.value[key].as_str().filter(|text| !text.contains(OPEN))
    }

    pub fn fill(&self, saved: &Saved) -> Result<Cow<'_, Value>, Unsaved> {
        match self.fixed() {
            Some(value) => Ok(Cow::Borrowed(value)),
            None => fill(&self.value, saved).map(Cow::Owned),
        }
    }

    /// As text, with each saved value put through `escape`.
    pub fn text(&self, saved: &Saved, escape: fn(&str) -> String) -> Result<String, Unsaved> {
        splice(&spelling(&self.value), |placeholder| {
            Ok(escape(&spelling(&look_up(placeholder, saved)?)))
        })
    }

    /// As text, with `stand_in` for each placeholder.
    pub fn text_with(&self, stand_in: &str) -> String {
        splice(&spelling(&self.value), |_| Ok(stand_in.to_owned())).unwrap_or_default()
    }

    /// As the user wrote it, with `${name}` for each placeholder.
    pub fn written(value: &Value) -> String {
        let name = |placeholder: &str| {
            Ok(format!("${{{}}}", placeholder.split(DEFAULT).next().unwrap_or(placeholder)))
        };
        splice(&spelling(value), name).unwrap_or_default()
    }

    /// With its placeholders still in it.
    pub fn unfilled(&self) -> &Value {
        &self.value
    }
}

fn has_holes(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(OPEN),
        Value::Array(items) => items.iter().any(has_holes),
        Value::Object(members) => {
            members.iter().any(|(key, member)| key.contains(OPEN) || has_holes(member))
        }
        _ => false,
    }
}

fn fill(value: &Value, saved: &Saved) -> Result<Value, Unsaved> {
    let text =
        |text| splice(text, |placeholder| Ok(spelling(&look_up(placeholder, saved)?).into_owned()));
    match value {
        Value::String(string) => match next_hole(string) {
            Some(("", placeholder, "")) => look_up(placeholder, saved),
            _ => text(string).map(Value::from),
        },
        Value::Array(items) => items.iter().map(|item| fill(item, saved)).collect(),
        Value::Object(members) => {
            let filled = members.iter().map(|(key, member)| Ok((text(key)?, fill(member, saved)?)));
            filled.collect::<Result<Map<_, _>, _>>().map(Value::from)
        }
        scalar => Ok(scalar.clone()),
    }
}

fn look_up(placeholder: &str, saved: &Saved) -> Result<Value, Unsaved> {
    let (name, default) = placeholder.split_once(DEFAULT).unwrap_or((placeholder, ""));
    match (saved.get(name), serde_json::from_str(default)) {
        (Some(value), _) => Ok(value.clone()),
        (None, Ok(default)) => fill(&default, saved),
        (None, Err(_)) => Err(Unsaved(name.to_owned())),
    }
}

/// What is put in is never read again, so a server's text cannot make a placeholder.
fn splice(
    mut rest: &str,
    replacement: impl Fn(&str) -> Result<String, Unsaved>,
) -> Result<String, Unsaved> {
    let mut spliced = String::new();
    while let Some((before, placeholder, after)) = next_hole(rest) {
        spliced += before;
        spliced += &replacement(placeholder)?;
        rest = after;
    }
    Ok(spliced + rest)
}

/// The text before, inside and after the first placeholder, whose default may hold other placeholders.
fn next_hole(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once(OPEN)?;
    let mut ends = rest.match_indices(CLOSE).map(|(at, _)| at).enumerate();
    let (_, end) = ends.find(|(closed, at)| rest[..*at].matches(OPEN).count() == *closed)?;
    Some((before, &rest[..end], &rest[end + CLOSE.len()..]))
}
