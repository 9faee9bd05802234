//! The JSON Schema of the project file, for editors.

use mcpassay_model::{Limits, Revision};
use serde_json::{Map, Value, json};

use super::FORMAT;
use super::sections::{self, SEVERITIES};
use super::servers::{NEEDS, TRANSPORTS};

pub fn json_schema() -> Value {
    let format = json!({"description": "The version of this file's format.", "const": FORMAT});
    let sections = sections::all().map(|section| (section.key, (section.schema)()));
    let properties: Value = [("format", format)]
        .into_iter()
        .chain(sections)
        .chain([(super::profiles::KEY, super::profiles::schema())])
        .collect();
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "mcpassay project file",
        "type": ["object", "null"],
        "properties": properties,
        "additionalProperties": false,
    })
}

pub(super) fn vars() -> Value {
    mapping("Values for ${name}. They beat environment variables.", json!(true))
}

pub(super) fn servers() -> Value {
    let mut server = fields(
        "A command to start, a URL to reach, or both.",
        json!({
            "command": text("The program to start. No shell is used."),
            "args": list("The program's arguments, exactly as written.", scalar()),
            "env": mapping("Added to the environment that the program inherits.", scalar()),
            "cwd": text("The folder to start in. The default is this file's."),
            "url": text("The MCP endpoint, starting with http:// or https://."),
            "headers": mapping("Sent with every HTTP request.", scalar()),
            "transport": one_of("Detected if left out.", TRANSPORTS.map(|(word, _)| word)),
            "revision": one_of("Detected if left out.", Revision::KNOWN.map(Revision::as_str)),
            "timeout": text("For start-up and each request, such as 30s or 2m."),
            "ca_cert": text("A PEM file of certificates to trust."),
            "insecure": one_of("Skip the check of the server's certificate.", [true, false]),
            "oauth": super::oauth::schema(),
        }),
    );
    server["anyOf"] = json!([{"required": ["command"]}, {"required": ["url"]}]);
    server["dependencies"] = NEEDS.into_iter().map(|(key, needed)| (key, [needed])).collect();
    mapping("The servers to test, by name. The first is the default.", server)
}

pub(super) fn tools() -> Value {
    let pattern = json!({"type": "string"});
    let calls =
        list("One mapping of arguments for each call.", json!({"type": ["object", "string"]}));
    fields(
        "Which tools may be called, and with what.",
        json!({
            "allow": list("Tools that may be called though not marked read-only.", pattern.clone()),
            "deny": list("Tools that are never called. This beats allow.", pattern),
            "examples": mapping("Known good arguments, by tool name.", calls),
        }),
    )
}

pub(super) fn prompts() -> Value {
    let calls = list("One mapping of arguments for each use.", mapping("Arguments.", scalar()));
    let examples = mapping("Known good arguments, by prompt name.", calls);
    fields("How to get prompts.", json!({"examples": examples}))
}

pub(super) fn resources() -> Value {
    let examples = list("URIs that can be read.", json!({"type": "string"}));
    fields("Which resources to read.", json!({"examples": examples}))
}

pub(super) fn rules() -> Value {
    let severity = one_of("A severity, or off.", SEVERITIES.map(|(word, _)| word));
    mapping("Severities, by rule id or pattern.", severity)
}

pub(super) fn limits() -> Value {
    let amount = json!({"type": ["integer", "string"], "minimum": 1});
    let limits: Map<_, _> =
        Limits::NAMES.iter().map(|&name| (name.into(), amount.clone())).collect();
    fields("How much a server may send: counts, or sizes such as 128MiB.", limits.into())
}

pub(crate) fn fields(description: &str, properties: Value) -> Value {
    let mut schema = mapping(description, json!(false));
    schema["properties"] = properties;
    schema
}

pub(crate) fn mapping(description: &str, values: Value) -> Value {
    json!({"description": description, "type": ["object", "null"], "additionalProperties": values})
}

pub(crate) fn list(description: &str, items: Value) -> Value {
    json!({"description": description, "type": ["array", "null"], "items": items})
}

pub(crate) fn text(description: &str) -> Value {
    json!({"description": description, "type": "string"})
}

pub(crate) fn scalar() -> Value {
    json!({"type": ["string", "number", "boolean", "null"]})
}

pub(crate) fn one_of<const N: usize>(description: &str, choices: [impl Into<Value>; N]) -> Value {
    let variable = json!({"type": "string", "pattern": "\\$\\{"});
    json!({"description": description, "anyOf": [{"enum": Value::from(choices)}, variable]})
}

/// A number, or a text such as a duration or a variable.
pub(super) fn amount(description: &str) -> Value {
    json!({"description": description, "type": ["number", "string"], "minimum": 0})
}
