//! Giving the cells of a CSV row the types of a tool's schema.

use mcpassay_engine::prelude::*;

/// Integers up to this are exact as floating-point numbers.
const MAX_EXACT: f64 = 9e15;

/// An empty cell that cannot be a string is left out.
pub fn typed(arguments: Value, schema: &Value) -> Result<Value, String> {
    retyped(arguments, "", schema, schema).map(Option::unwrap_or_default)
}

fn retyped(
    value: Value,
    name: &str,
    schema: &Value,
    root: &Value,
) -> Result<Option<Value>, String> {
    let schema = followed(schema, root);
    let branches = ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let choices: Vec<_> =
        [schema].into_iter().chain(branches.map(|it| followed(it, root))).collect();
    match value {
        Value::Object(members) => {
            let properties =
                || choices.iter().filter_map(|it| it["properties"].as_object()).flatten();
            let mut object = serde_json::Map::new();
            for (key, member) in members {
                // The heading of a column is often capitalised.
                let exact = properties().find(|(name, _)| **name == key);
                let property = exact
                    .or_else(|| properties().find(|(name, _)| name.eq_ignore_ascii_case(&key)));
                let (key, property) = property.unwrap_or((&key, &Value::Null));
                object.extend(retyped(member, key, property, root)?.map(|it| (key.clone(), it)));
            }
            Ok(Some(object.into()))
        }
        Value::Array(items) => {
            let items = items.into_iter().map(|item| retyped(item, name, &schema["items"], root));
            items.filter_map(Result::transpose).collect::<Result<_, _>>().map(Some)
        }
        Value::String(cell) => {
            let types = choices.iter().flat_map(|choice| match &choice["type"] {
                Value::Array(types) => &types[..],
                single => std::slice::from_ref(single),
            });
            let types: Vec<_> = types.filter_map(Value::as_str).collect();
            if types.is_empty() || types.contains(&"string") {
                return Ok(Some(cell.into()));
            } else if cell.trim().is_empty() {
                return Ok(None);
            }
            let parsed = parsed(&cell, &types).ok_or_else(|| {
                format!("{name} is {}, but its type is {}", text::quote(&cell), types.join(" or "))
            });
            parsed.map(Some)
        }
        other => Ok(Some(other)),
    }
}

fn followed<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
    pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(schema)
}

fn parsed(cell: &str, types: &[&str]) -> Option<Value> {
    // Spreadsheets write TRUE and FALSE, and may write 12 as 12.0.
    let value = serde_json::from_str(cell).or_else(|_| serde_json::from_str(&cell.to_lowercase()));
    let value: Value = value.ok()?;
    let kind = match &value {
        Value::Number(number) if !types.contains(&"number") && number.is_f64() => {
            let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < MAX_EXACT);
            return whole.filter(|_| types.contains(&"integer")).map(|it| json!(it as i64));
        }
        Value::Number(_) if types.contains(&"number") => "number",
        Value::Number(_) => "integer",
        Value::Bool(_) => "boolean",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        Value::String(_) => "string",
        Value::Null => "null",
    };
    types.contains(&kind).then_some(value)
}
