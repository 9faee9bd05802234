//! JSON Schemas of our files, for editors.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// The schema of a derived struct or a parser, with no references in it.
pub fn of<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(match_reader));
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.into()
}

/// The reader rejects unknown keys, and takes a null for an empty list or mapping.
fn match_reader(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.shift_remove("default");
    if keywords.contains_key("properties") {
        keywords.insert("additionalProperties".to_owned(), false.into());
    }
    if let Some(kind) = keywords.get_mut("type").filter(|it| **it == "object" || **it == "array") {
        *kind = json!([kind, "null"]);
    }
}

/// The schema, with these keywords added.
pub fn with(mut schema: Value, keywords: Value) -> Value {
    if let (Value::Object(schema), Value::Object(keywords)) = (&mut schema, keywords) {
        schema.extend(keywords);
    }
    schema
}

/// The schema of a mapping that also takes the keys of another.
pub fn merged(mut first: Value, mut second: Value) -> Value {
    first["properties"] = with(first["properties"].take(), second["properties"].take());
    first
}

pub fn string() -> Value {
    json!({"type": "string"})
}

/// A number, or a text such as a duration or a variable.
pub fn amount() -> Value {
    json!({"type": ["number", "string"], "minimum": 0})
}

/// One of these, or a variable.
pub fn choice(choices: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    let variable = json!({"type": "string", "pattern": "\\$\\{"});
    json!({"anyOf": [{"enum": Value::from_iter(choices)}, variable]})
}

pub fn fields(description: &str, properties: Value) -> Value {
    with(mapping(description, json!(false)), json!({"properties": properties}))
}

pub fn mapping(description: &str, values: Value) -> Value {
    json!({"description": description, "type": ["object", "null"], "additionalProperties": values})
}

pub fn list(description: &str, items: Value) -> Value {
    json!({"description": description, "type": ["array", "null"], "items": items})
}

pub fn text(description: &str) -> Value {
    json!({"description": description, "type": "string"})
}

pub fn one_of<const N: usize>(description: &str, choices: [impl Into<Value>; N]) -> Value {
    with(json!({"description": description}), choice(choices))
}
