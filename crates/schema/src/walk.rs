//! Visiting the subschemas of a document as it is written, in any dialect.

use serde_json::Value;

use crate::json::push_step;

/// Calls `visit` with the pointer and value of the schema and of every subschema, parents first.
/// References are not followed, and data such as `default` and `enum` is not entered.
pub fn walk(schema: &Value, visit: &mut dyn FnMut(&str, &Value)) {
    descend(schema, &mut String::new(), visit);
}

fn descend(schema: &Value, pointer: &mut String, visit: &mut dyn FnMut(&str, &Value)) {
    if schema.is_object() || schema.is_boolean() {
        visit(pointer, schema);
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let length = pointer.len();
        push_step(pointer, keyword);
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas"
                | "dependencies",
                Value::Object(members),
            ) => {
                members.iter().for_each(|(name, member)| descend_into(name, member, pointer, visit))
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(items)) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(at, item)| descend_into(&at.to_string(), item, pointer, visit));
            }
            (
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                | "not"
                | "if"
                | "then"
                | "else"
                | "contentSchema",
                _,
            ) => descend(value, pointer, visit),
            _ => {}
        }
        pointer.truncate(length);
    }
}

fn descend_into(
    step: &str,
    schema: &Value,
    pointer: &mut String,
    visit: &mut dyn FnMut(&str, &Value),
) {
    let length = pointer.len();
    push_step(pointer, step);
    descend(schema, pointer, visit);
    pointer.truncate(length);
}
