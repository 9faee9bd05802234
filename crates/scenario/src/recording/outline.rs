//! What a scenario can expect of a result next time: its structure, and not the values of one day.

use mcpassay_engine::volatile;
use serde_json::{Map, Value, json};

pub use crate::view::of_result as view;

const MAX_EXPECTATIONS: usize = 16;
const MAX_DEPTH: usize = 3;
const MAX_MEMBERS: usize = 40;
const MAX_VALUE_LENGTH: usize = 2000;

/// Whether a member is named as an id or a time, or holds one.
pub fn looks_volatile(key: &str, value: &Value) -> bool {
    volatile::is_volatile_name(key) || volatile::stable_parts(&value.to_string()).len() > 1
}

/// None for a key that is better left out of a path.
pub fn member_path(base: &str, key: &str) -> Option<String> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    match key {
        _ if key.is_empty() || key.len() > 60 => None,
        _ if key.chars().all(is_word) && !key.starts_with(|c: char| c.is_ascii_digit()) => {
            Some(format!("{base}.{key}"))
        }
        _ => key
            .chars()
            .all(|c| c.is_alphanumeric() || "_-@./ ".contains(c))
            .then(|| format!("{base}['{key}']")),
    }
}

/// Whether its keys are data, and will change: there are many, or they are codes or variables in capitals.
fn is_table(members: &Map<String, Value>) -> bool {
    let in_capitals =
        members.keys().filter(|key| key.len() > 2 && !key.contains(char::is_lowercase));
    members.len() > MAX_MEMBERS || in_capitals.count() * 2 > members.len()
}

/// Paths and their matchers, as a step's `expect` has them.
#[derive(Clone, Debug, Default)]
pub struct Outline(pub Map<String, Value>);

impl Outline {
    /// `schema` is a tool's `outputSchema`, or null. What it does not require is not expected.
    pub fn of(method: &str, result: &Value, schema: &Value) -> Self {
        let mut outline = Self::default();
        let view = view(result);
        let (list, first_members): (_, &[_]) = match method {
            "tools/call" => ("content", &["type", "mimeType"]),
            "resources/read" => ("contents", &["mimeType"]),
            "prompts/get" => ("messages", &["role"]),
            _ => {
                outline.describe("$.result", result, &Value::Null, MAX_DEPTH - 1);
                return outline;
            }
        };
        if result[list].get(0).is_some() {
            outline.expect(format!("$.result.{list}"), json!({"length": {"gte": 1}}));
        } else if result[list].is_array() {
            outline.expect(format!("$.result.{list}"), json!({"type": "array"}));
        }
        for key in first_members {
            if let Some(word) = result[list][0][key].as_str().filter(|word| word.len() < 100) {
                outline.expect(format!("$.result.{list}[0].{key}"), word.into());
            }
        }
        if result[list][0]["blob"].is_string() {
            outline.expect(format!("$.result.{list}[0].blob"), json!({"type": "string"}));
        }
        // An empty list also looks like JSON when Python prints it, and a full one does not.
        let is_doubtful = view["text"] == "[]" && result.get("structuredContent").is_none();
        if (view["json"].is_object() || view["json"].is_array()) && !is_doubtful {
            outline.describe("$.json", &view["json"], schema, 0);
        } else if view["text"] != "" {
            outline.expect("$.text".to_owned(), json!({"length": {"gte": 1}}));
        }
        outline
    }

    fn expect(&mut self, path: String, matcher: Value) {
        if self.0.len() < MAX_EXPECTATIONS {
            self.0.insert(path, matcher);
        }
    }

    fn describe(&mut self, path: &str, value: &Value, schema: &Value, depth: usize) {
        let kind = match value {
            Value::Null => return,
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        let before = self.0.len();
        let members = value.as_object().filter(|members| depth < MAX_DEPTH && !is_table(members));
        for (key, member) in members.into_iter().flatten() {
            let is_required =
                schema["required"].as_array().is_some_and(|all| all.iter().any(|each| each == key));
            let is_optional = schema["properties"].get(key).is_some() && !is_required;
            let is_data =
                key.bytes().filter(u8::is_ascii_digit).count() > 2 || key.contains(['/', ' ', '.']);
            // These come and go with the revision.
            let is_of_protocol = path == "$.result"
                && ["_meta", "resultType", "ttlMs", "cacheScope", "nextCursor"]
                    .contains(&key.as_str());
            if let Some(path) =
                member_path(path, key).filter(|_| !is_optional && !is_data && !is_of_protocol)
            {
                self.describe(&path, member, &schema["properties"][key], depth + 1);
            }
        }
        let is_union =
            schema["type"].is_array() || schema.get("anyOf").or(schema.get("oneOf")).is_some();
        if self.0.len() == before {
            self.expect(
                path.to_owned(),
                if is_union { json!({"exists": true}) } else { json!({"type": kind}) },
            );
        }
    }

    /// Keeps only what another result has too.
    pub fn narrow(&mut self, other: &Self) {
        self.0.retain(|path, matcher| other.0.get(path) == Some(matcher));
    }

    /// Also expects the values that `is_kept` accepts, by the name of their member, in place of their types.
    pub fn with_values(mut self, result: &Value, is_kept: impl Fn(&str, &Value) -> bool) -> Self {
        let view = view(result);
        for (path, matcher) in self.0.iter_mut().filter(|(path, _)| path.starts_with("$.json")) {
            let value = serde_json_path::JsonPath::parse(path)
                .ok()
                .and_then(|path| path.query(&view).first());
            let key = path.rsplit(['.', '\'']).find(|part| *part != "]").unwrap_or_default();
            match value
                .filter(|value| value.to_string().len() <= MAX_VALUE_LENGTH && is_kept(key, value))
            {
                Some(value) if value.is_object() || value.is_array() => {
                    *matcher = json!({"equals": value})
                }
                Some(value) => *matcher = value.clone(),
                None => {}
            }
        }
        self
    }

    /// Expects the text as it is, but for its times and ids.
    pub fn with_text(mut self, text: &str) -> Self {
        if self.0.contains_key("$.text") && text.len() <= MAX_VALUE_LENGTH {
            let stable: Vec<_> =
                volatile::stable_parts(text).into_iter().map(regex::escape).collect();
            self.0["$.text"] = if stable.len() == 1 {
                text.into()
            } else {
                json!({"matches": format!("^{}$", stable.join(".+"))})
            };
        }
        self
    }
}
