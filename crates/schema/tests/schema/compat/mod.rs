//! Comparing two schemas.

mod changes;
mod hostile;
mod meaning;
mod random;
mod spellings;

use mcpassay_schema::Bounds;
use mcpassay_schema::compat::{Differ, Difference, Flow, Impact};
use serde_json::{Value, json};

fn compare(old: &Value, new: &Value, flow: Flow) -> Vec<Difference> {
    Differ::new(Bounds::default()).compare(old, new, flow)
}

fn is_compatible(differences: &[Difference]) -> bool {
    differences.iter().all(|it| !matches!(it.impact, Impact::Breaking | Impact::Undecided))
}

/// A tool's schema with this one as its property `x`. Definitions and the dialect move to the top.
fn around(property: &Value) -> Value {
    let (mut property, mut schema) = (property.clone(), json!({"type": "object"}));
    for key in ["$defs", "definitions", "$schema"] {
        if let Some(moved) = property.as_object_mut().and_then(|it| it.remove(key)) {
            schema[key] = moved;
        }
    }
    schema["properties"] = json!({"x": property});
    schema
}

/// The judge is another library's validator.
fn check(schema: &Value) -> jsonschema::Validator {
    jsonschema::options().should_validate_formats(false).build(schema).expect("a sound schema")
}

#[track_caller]
fn assert_examples_hold(old: &Value, new: &Value, flow: Flow, differences: &[Difference]) {
    let (sender, receiver) = if flow == Flow::Input { (old, new) } else { (new, old) };
    for example in differences.iter().filter_map(|it| it.example.as_ref()) {
        let holds = check(sender).is_valid(example) && !check(receiver).is_valid(example);
        assert!(holds, "{example} proves nothing\n{old}\n{new}\n{flow:?}");
    }
}

/// Two schemas on each line, then what the rest of the line says of them.
fn rows(table: &str) -> impl Iterator<Item = (Value, Value, &str)> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let mut values = serde_json::Deserializer::from_str(line).into_iter::<Value>();
        let mut next = || around(&values.next().expect(line).expect(line));
        (next(), next(), line[values.byte_offset()..].trim())
    })
}
