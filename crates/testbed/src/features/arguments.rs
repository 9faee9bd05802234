//! Checks arguments against the few JSON Schema keywords that our tools use.

use serde_json::Value;

use crate::faults::has;

/// The value as an integer; JSON Schema counts `7.0` as one.
pub fn whole(value: &Value) -> Option<i128> {
    let exact = value.as_number().and_then(serde_json::Number::as_i128);
    exact.or_else(|| {
        value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i128)
    })
}

/// Says what is wrong with a value, if anything.
pub fn check(schema: &Value, value: &Value, place: &str) -> Result<(), String> {
    let kind = schema["type"].as_str().unwrap_or_default();
    let fits = match kind {
        "string" => value.is_string(),
        "integer" => whole(value).is_some(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    };
    if !fits {
        return Err(format!("{place} must be of type {kind}."));
    }
    let (minimum, maximum) = (whole(&schema["minimum"]), whole(&schema["maximum"]));
    if let (Some(number), Some(minimum), Some(maximum)) = (whole(value), minimum, maximum)
        && !(minimum..=maximum).contains(&number)
    {
        return Err(format!("{place} must be between {minimum} and {maximum}."));
    }
    if let (Some(text), Some(limit)) = (value.as_str(), schema["maxLength"].as_u64())
        && text.chars().count() as u64 > limit
    {
        return Err(format!("{place} must have at most {limit} characters."));
    }
    if let (Some(items), Some(schemas)) = (value.as_array(), schema["prefixItems"].as_array())
        && !has("schema-default-dialect-applied")
    {
        items.iter().zip(schemas).try_for_each(|(item, schema)| check(schema, item, place))?;
    }
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        value.get(name).ok_or_else(|| format!("The argument {name} is required."))?;
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        match schema["properties"].get(name) {
            Some(property) => check(property, member, &format!("The argument {name}"))?,
            None if schema["additionalProperties"] == false => {
                return Err(
                    "An argument is not in the tool's input schema; leave it out.".to_owned()
                );
            }
            None => {}
        }
    }
    Ok(())
}
