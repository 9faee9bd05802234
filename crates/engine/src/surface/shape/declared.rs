//! Which fields of a shape an `outputSchema` declares.

use super::split;
use crate::prelude::*;

/// For one step of a path. It also ends a circle of references.
const MAX_SUBSCHEMAS: usize = 200;

/// Whether the schema gives a type or a value to the field at this path.
pub fn is_declared(schema: &Value, path: &str) -> bool {
    let is_typed = |it: &&Value| ["type", "enum", "const"].iter().any(|key| !it[key].is_null());
    subschemas(schema, path).iter().any(is_typed)
}

fn subschemas<'s>(root: &'s Value, path: &str) -> Vec<&'s Value> {
    let mut found = match split(path) {
        Some((parent, step)) => {
            subschemas(root, parent).into_iter().filter_map(|it| child(it, step)).collect()
        }
        None => Vec::from_iter((path == "$").then_some(root)),
    };
    for at in 0..MAX_SUBSCHEMAS {
        let Some(&schema) = found.get(at) else { break };
        let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
        let branches = ["allOf", "anyOf", "oneOf"].map(|key| schema[key].as_array());
        let room = MAX_SUBSCHEMAS.saturating_sub(found.len());
        found.extend(target.into_iter().chain(branches.into_iter().flatten().flatten()).take(room));
    }
    found
}

fn child<'s>(schema: &'s Value, step: &str) -> Option<&'s Value> {
    let name = match step {
        "[*]" => return schema.get("items"),
        ".*" => return schema.get("additionalProperties"),
        _ => match step.strip_prefix('.') {
            Some(name) => name.to_owned(),
            None => serde_json::from_str::<[String; 1]>(step).ok()?.concat(),
        },
    };
    schema["properties"].get(name)
}
