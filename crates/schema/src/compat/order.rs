//! Editing a schema in place, without changing what it admits.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::walk::walk;

type Edit<'e> = &'e mut dyn FnMut(&mut Map<String, Value>);

/// Sorts `required`, `type` and `enum`. Python's sets and Go's maps come out in another order at each start.
pub fn sort_sets(schema: &mut Value) {
    edit_subschemas(schema, &mut |subschema| {
        // Labels that stand beside an `enum` go by its order.
        let is_label = |key: &String| key != "enum" && key.to_lowercase().contains("enum");
        let sets = ["required", "type", "enum"];
        for key in &sets[..if subschema.keys().any(is_label) { 2 } else { 3 }] {
            if let Some(Value::Array(members)) = subschema.get_mut(*key) {
                members.iter_mut().for_each(Value::sort_all_objects);
                members.sort_by_cached_key(Value::to_string);
                let number = |member: &Value| member.as_f64().unwrap_or(f64::INFINITY);
                members.sort_by(|a, b| number(a).total_cmp(&number(b)));
            }
        }
    });
}

/// Calls `edit` with each subschema that is an object, parents last.
pub fn edit_subschemas(schema: &mut Value, edit: Edit) {
    // By address, since whole pointers would take quadratic memory.
    let mut subschemas = HashSet::new();
    walk(schema, &mut |_, subschema| subschemas.extend([std::ptr::from_ref(subschema)]));
    edit_among(schema, &subschemas, edit);
}

fn edit_among(value: &mut Value, subschemas: &HashSet<*const Value>, edit: Edit) {
    let is_subschema = subschemas.contains(&std::ptr::from_ref(value));
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| edit_among(item, subschemas, edit)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| edit_among(member, subschemas, edit));
            if is_subschema {
                edit(members);
            }
        }
        _ => {}
    }
}
