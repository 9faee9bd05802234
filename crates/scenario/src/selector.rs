//! RFC 9535 paths, and the spots in a value that they lead to.

use std::borrow::Cow;
use std::collections::HashSet;

use mcpassay_model::text;
use serde_json::Value;
use serde_json_path::{JsonPath, PathElement};

use super::template::{Saved, Template};

/// The parser takes time that doubles with each level of brackets.
const MAX_BRACKET_DEPTH: usize = 8;
const MAX_PATH_LENGTH: usize = 2000;
const KEYS_LISTED: usize = 12;
/// Each match has its own copy of the keys above it, and the server chooses how long those are.
const MAX_PATH_BYTES: usize = 32 << 20;

/// A place in a value, as a path for people and as a JSON pointer.
#[derive(Clone, Debug, PartialEq)]
pub struct ValuePath {
    pub path: String,
    pub pointer: String,
}

impl ValuePath {
    pub fn root() -> Self {
        Self { path: "$".to_owned(), pointer: String::new() }
    }

    pub fn member(&self, key: &str) -> Self {
        let is_word = key.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && key.chars().all(|c| c.is_alphanumeric() || c == '_');
        let step = if is_word { format!(".{key}") } else { format!("['{}']", escape(key)) };
        let pointer = mcpassay_wire::json::pointer(&self.pointer, key);
        Self { path: format!("{}{step}", self.path), pointer }
    }

    pub fn item(&self, index: usize) -> Self {
        Self {
            path: format!("{}[{index}]", self.path),
            pointer: format!("{}/{index}", self.pointer),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Selector {
    text: Template,
    /// With a stand-in for each saved value, if it has any.
    parsed: JsonPath,
    is_singular: bool,
}

impl Selector {
    /// `text` may have placeholders for saved values.
    pub fn new(text: &str) -> Result<Self, String> {
        let text = Template::new(text);
        let sample = text.text_with("0");
        let parsed = parse(&sample).or_else(|problem| match text.fixed() {
            Some(_) => Err(problem),
            None => parse(&text.text_with("a")),
        })?;
        let bare: String = outside_quotes(&sample).collect();
        let is_singular = !bare.contains(['*', '?', ':', ',']) && !bare.contains("..");
        Ok(Self { text, parsed, is_singular })
    }

    /// Whether its form lets it match one value at most. That never depends on the reply.
    pub fn is_singular(&self) -> bool {
        self.is_singular
    }

    /// The name that follows `$`, unless a wildcard, a filter or the end does.
    pub fn first_member(&self) -> Option<String> {
        let text = self.written();
        let rest = text.strip_prefix('$')?.trim_start();
        let name = match rest.strip_prefix('[').map(str::trim_start) {
            Some(quoted) => quoted.strip_prefix(['\'', '"'])?.split(['\'', '"']).next()?,
            None => rest.strip_prefix('.')?.split(['.', '[', ' ']).next()?,
        };
        (!name.is_empty() && name != "*").then(|| name.to_owned())
    }

    pub fn written(&self) -> String {
        Template::written(self.text.unfilled())
    }

    /// The whole path, when `$` stands for the value at `from`.
    pub fn below(&self, from: &ValuePath) -> ValuePath {
        ValuePath {
            path: self.written().replacen('$', &from.path, 1),
            pointer: from.pointer.clone(),
        }
    }

    pub fn select<'v>(
        &self,
        value: &'v Value,
        from: &ValuePath,
        saved: &Saved,
    ) -> Result<Vec<(ValuePath, &'v Value)>, String> {
        let parsed = match self.text.fixed() {
            Some(_) => Cow::Borrowed(&self.parsed),
            None => Cow::Owned(
                parse(&self.filled(saved)?)
                    .map_err(|why| format!("the path is not valid: {why}"))?,
            ),
        };
        let found = parsed.query_located(value);
        let steps = found.iter().flat_map(|found| found.location().iter());
        let bytes = steps.map(|step| match step {
            PathElement::Name(key) => key.len() + 1,
            PathElement::Index(_) => 1,
        });
        if bytes.sum::<usize>() > MAX_PATH_BYTES {
            return Err("the path matches too much of this reply; narrow it".to_owned());
        }
        let found = found.into_iter().map(|found| {
            let spot = found.location().iter().fold(from.clone(), |spot, step| match step {
                PathElement::Name(key) => spot.member(key),
                PathElement::Index(index) => spot.item(*index),
            });
            (spot, found.node())
        });
        let mut found: Vec<_> = found.collect();
        if found.len() > 1 && self.written().contains("..") {
            drop_repeats(&mut found);
        }
        Ok(found)
    }

    fn filled(&self, saved: &Saved) -> Result<String, String> {
        self.text
            .text(saved, escape_saved)
            .map_err(|unsaved| format!("{} was never saved", unsaved.0))
    }

    /// For a path that matches nothing: what there is where it went astray.
    pub fn nearest(&self, value: &Value, from: &ValuePath, saved: &Saved) -> Option<String> {
        let text = self.filled(saved).ok()?;
        text.rmatch_indices(['.', '[']).find_map(|(cut, _)| {
            let prefix = Self::new(&text[..cut]).ok()?;
            let (spot, found) = prefix.select(value, from, saved).ok()?.into_iter().next()?;
            let wanted = text[cut + 1..].split(['.', '[']).next().unwrap_or_default();
            Some(describe(&spot, found, wanted))
        })
    }
}

/// A view shows some values under two names, and a search through it is to find each once.
fn drop_repeats(found: &mut Vec<(ValuePath, &Value)>) {
    let pointers: HashSet<_> = found.iter().map(|(spot, _)| spot.pointer.clone()).collect();
    let has_notifications = pointers.iter().any(|it| it.starts_with("/notifications/"));
    found.retain(|(ValuePath { pointer, .. }, _)| {
        match pointer.split_once("/result/structuredContent") {
            Some((view, rest)) => !pointers.contains(&format!("{view}/json{rest}")),
            None => {
                let is_excerpt = pointer.starts_with("/progress/") || pointer.starts_with("/logs/");
                !(has_notifications && is_excerpt)
            }
        }
    });
}

fn describe(spot: &ValuePath, found: &Value, wanted: &str) -> String {
    let path = &spot.path;
    match found {
        Value::Object(members) if !members.is_empty() => {
            let keys = || members.keys().map(String::as_str);
            let listed: Vec<_> =
                keys().take(KEYS_LISTED).map(|key| text::shorten(key, 40)).collect();
            let more = if members.len() > KEYS_LISTED { ", and more" } else { "" };
            let near = text::nearest(wanted, keys().take(1000)).filter(|_| path != "$");
            let near = near.map(|near| format!("; did you mean {}?", text::quote(near)));
            format!("{path} has {}{more}{}", listed.join(", "), near.unwrap_or_default())
        }
        Value::Object(_) => format!("{path} is an empty object"),
        Value::Array(items) => format!("{path} has {}", text::count(items.len(), "item")),
        scalar => format!("{path} is {}", text::show(scalar)),
    }
}

fn parse(text: &str) -> Result<JsonPath, String> {
    let depths = outside_quotes(text).scan(0usize, |depth, c| {
        *depth = (*depth + usize::from("[(".contains(c))).saturating_sub("])".contains(c).into());
        Some(*depth)
    });
    if text.len() > MAX_PATH_LENGTH || depths.max().unwrap_or_default() > MAX_BRACKET_DEPTH {
        return Err(format!(
            "a path may have {MAX_PATH_LENGTH} bytes and {MAX_BRACKET_DEPTH} levels of brackets"
        ));
    }
    JsonPath::parse(text).map_err(|error| {
        let rest = text.get(error.position()..).unwrap_or_default();
        match rest {
            "" => "it ends too soon".to_owned(),
            _ => format!("it cannot be read from {} on", text::quote(rest)),
        }
    })
}

fn outside_quotes(text: &str) -> impl Iterator<Item = char> {
    let (mut quote, mut is_escaped) = (None, false);
    text.chars().filter(move |&c| {
        let is_outside = quote.is_none();
        match quote {
            Some(_) if is_escaped => is_escaped = false,
            Some(_) if c == '\\' => is_escaped = true,
            Some(open) if open == c => quote = None,
            None if c == '\'' || c == '"' => quote = Some(c),
            _ => {}
        }
        is_outside
    })
}

fn escape(key: &str) -> String {
    escape_where(key, |c| c.is_control() || "'\\".contains(c))
}

/// Inside either kind of quotes this stays the same text. Outside them it can only be a name or a number.
fn escape_saved(text: &str) -> String {
    escape_where(text, |c| c.is_ascii() && !c.is_ascii_alphanumeric() && !"_-.".contains(c))
}

fn escape_where(text: &str, is_special: fn(char) -> bool) -> String {
    let spell = |c| if is_special(c) { format!("\\u{:04X}", c as u32) } else { c.to_string() };
    text.chars().map(spell).collect()
}
