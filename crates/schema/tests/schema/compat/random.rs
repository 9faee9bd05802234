//! Random schemas, edits of them, and values, all from so few parts that they often meet.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const NAMES: [&str; 4] = ["a", "b", "c", "ab"];
const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "null", "array", "object"];
const PATTERNS: [&str; 6] = ["^a", "^a.*", "^a*", "b$", "^[ab]*$", "^.$"];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn number(rng: &mut Rng) -> Value {
    if rng.u8(..4) == 0 { json!(f64::from(rng.i8(-8..16)) / 4.0) } else { json!(rng.i8(-2..7)) }
}

pub fn value(rng: &mut Rng, depth: usize) -> Value {
    let name = pick(rng, &TYPES[..if depth == 0 { 5 } else { 7 }]);
    fitting(rng, &json!({"type": name}), &Value::Null, depth)
}

/// A value that has a fair chance to fit.
pub fn fitting(rng: &mut Rng, schema: &Value, root: &Value, depth: usize) -> Value {
    for key in ["enum", "anyOf", "oneOf", "allOf"] {
        if let Some(choices) = schema[key].as_array().filter(|it| !it.is_empty() && rng.u8(..4) > 0)
        {
            let choice = pick(rng, choices);
            return if key == "enum" { choice } else { fitting(rng, &choice, root, depth) };
        }
    }
    if let Some(target) = schema["$ref"].as_str().filter(|_| depth > 0) {
        return fitting(rng, root.pointer(&target[1..]).expect("a target"), root, depth - 1);
    }
    let name = schema["type"].as_array().map_or(schema["type"].clone(), |names| pick(rng, names));
    let part = |rng: &mut Rng, own: Option<&Value>, rest: &str| {
        fitting(rng, own.unwrap_or(&schema[rest]), root, depth.saturating_sub(1))
    };
    match name.as_str() {
        Some("string") => json!(pick(rng, &["", "a", "b", "c", "ab", "ba", "aab", "cccc"])),
        Some("integer") => json!(rng.i8(-3..8)),
        Some("number") => number(rng),
        Some("boolean") => json!(rng.bool()),
        Some("null") => Value::Null,
        Some("array") => (0..rng.usize(..4))
            .map(|at| part(rng, schema["prefixItems"].get(at), "items"))
            .collect(),
        Some(_) => {
            let mut members = Map::new();
            for name in NAMES.into_iter().chain(["z"]) {
                let own = schema["properties"].get(name);
                if rng.u8(..8) < if own.is_some() { 6 } else { 1 } {
                    members.insert(name.to_owned(), part(rng, own, "additionalProperties"));
                }
            }
            members.into()
        }
        None => value(rng, depth.min(1)),
    }
}

/// A tool's schema, with a definition that may refer to itself.
pub fn document(rng: &mut Rng) -> Value {
    let definition =
        json!({"type": "object", "properties": {"a": schema(rng, 1), "b": schema(rng, 0)}});
    json!({"type": "object", "required": ["a"], "properties": {"a": schema(rng, 2)}, "$defs": {"d": definition}})
}

fn schema(rng: &mut Rng, depth: usize) -> Value {
    let mut schema = match rng.u8(..16) {
        0 => return json!(rng.u8(..4) > 0),
        1 => json!({"$ref": "#/$defs/d"}),
        2 | 3 => json!({"enum": Vec::from_iter((0..rng.usize(1..4)).map(|_| value(rng, 0)))}),
        4..=6 if depth > 0 => {
            json!({pick(rng, &["anyOf", "anyOf", "oneOf", "allOf"]): several(rng, depth)})
        }
        7..=10 if depth > 0 => json!({"type": "object", "properties": properties(rng, depth)}),
        _ => json!({"type": pick(rng, &TYPES)}),
    };
    for _ in 0..rng.usize(..3) {
        constrain(rng, &mut schema, depth);
    }
    schema
}

fn several(rng: &mut Rng, depth: usize) -> Value {
    (0..rng.usize(1..4)).map(|_| schema(rng, depth.saturating_sub(1))).collect()
}

fn properties(rng: &mut Rng, depth: usize) -> Value {
    (0..rng.usize(1..4))
        .map(|_| (pick(rng, &NAMES), schema(rng, depth.saturating_sub(1))))
        .collect()
}

/// Sets a keyword, mostly one that suits the type.
fn constrain(rng: &mut Rng, target: &mut Value, depth: usize) {
    let keywords = match target["type"].as_str().filter(|_| rng.u8(..6) > 0) {
        Some("string") => "minLength maxLength pattern",
        Some("integer" | "number") => {
            "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"
        }
        Some("array") => {
            "items items prefixItems minItems maxItems uniqueItems contains unevaluatedItems"
        }
        Some("object") => {
            "required required properties additionalProperties additionalProperties patternProperties \
             propertyNames minProperties maxProperties dependentRequired dependentSchemas unevaluatedProperties"
        }
        _ => "type type not if anyOf oneOf required",
    };
    let (keyword, below) =
        (pick(rng, &Vec::from_iter(keywords.split(' '))), depth.saturating_sub(1));
    target[keyword] = match keyword {
        "type" => json!([pick(rng, &TYPES[..3]), pick(rng, &TYPES[3..])]),
        "pattern" => json!(pick(rng, &PATTERNS)),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => number(rng),
        "multipleOf" => pick(rng, &[json!(0.5), json!(1), json!(2), json!(3), json!(4)]),
        "uniqueItems" => json!(rng.bool()),
        "required" => json!([pick(rng, &NAMES)]),
        "dependentRequired" => json!({pick(rng, &NAMES): [pick(rng, &NAMES)]}),
        "propertyNames" if rng.bool() => json!({"enum": [pick(rng, &NAMES), "z"]}),
        "propertyNames" => json!({"pattern": pick(rng, &PATTERNS)}),
        _ if keyword.starts_with('m') => json!(rng.u8(..4)),
        "additionalProperties" | "unevaluatedProperties" | "unevaluatedItems" if rng.bool() => {
            json!(false)
        }
        _ if depth == 0 && rng.bool() => return,
        "properties" => properties(rng, depth),
        "prefixItems" | "anyOf" | "oneOf" => several(rng, depth),
        "patternProperties" => json!({pick(rng, &PATTERNS): schema(rng, below)}),
        "dependentSchemas" => json!({pick(rng, &NAMES): schema(rng, below)}),
        _ => schema(rng, below),
    };
    if keyword == "if" {
        target[pick(rng, &["then", "else"])] = schema(rng, below);
    }
}

/// Any subschema but the root and the definition, which must stay an object for its cycles to end.
fn somewhere<'d>(rng: &mut Rng, document: &'d mut Value) -> &'d mut Value {
    let mut pointers = Vec::new();
    mcpassay_schema::walk(document, &mut |pointer, _| pointers.push(pointer.to_owned()));
    let is_used = document["properties"].to_string().contains("$ref");
    pointers.retain(|it| it.starts_with("/properties") || is_used && it.starts_with("/$defs/d/"));
    document.pointer_mut(&pick(rng, &pointers)).expect("a subschema")
}

pub fn edit(rng: &mut Rng, document: &mut Value) {
    let target = somewhere(rng, document);
    let keys = Vec::from_iter(target.as_object().into_iter().flat_map(Map::keys).cloned());
    if keys.is_empty() || rng.u8(..10) == 0 {
        return *target = schema(rng, 1);
    }
    let key = pick(rng, &keys);
    match (rng.u8(..6), key.as_str(), &mut target[&key]) {
        (0..3, "anyOf" | "oneOf" | "allOf", Value::Array(branches)) => {
            branches.push(schema(rng, 1))
        }
        (0..3, "enum", Value::Array(values)) => values.push(value(rng, 0)),
        (0..3, "properties", members) => members[pick(rng, &NAMES)] = schema(rng, 1),
        (3, ..) => drop(target.as_object_mut().expect("keys").remove(&key)),
        (4, ..) => *target = json!({"anyOf": [target.take(), schema(rng, 1)]}),
        _ => constrain(rng, target, 1),
    }
}

/// Writes one subschema in another way.
pub fn respell(rng: &mut Rng, document: &mut Value, serial: usize) {
    let target = somewhere(rng, document);
    let own = target.take();
    let name = format!("moved{serial}");
    let way = rng.u8(..5);
    *target = match way {
        0 => json!({"$ref": format!("#/$defs/{name}")}),
        1 => json!({pick(rng, &["allOf", "anyOf", "oneOf"]): [own], "title": "T"}),
        2 => json!({"anyOf": [{"not": {}}, own]}),
        _ => reordered(own.clone()),
    };
    if way == 0 {
        document["$defs"][name] = own;
    }
}

fn reordered(mut schema: Value) -> Value {
    for key in ["enum", "type", "anyOf", "oneOf", "allOf"] {
        schema.get_mut(key).and_then(Value::as_array_mut).into_iter().for_each(|it| it.reverse());
    }
    schema
}
