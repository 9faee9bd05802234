//! The `format` keyword. The checks are the jsonschema crate's, and each is built when first needed.

use std::sync::OnceLock;

use serde_json::{Value, json};

const KNOWN: [&str; 18] = [
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "idn-email",
    "ipv4",
    "ipv6",
    "iri",
    "iri-reference",
    "json-pointer",
    "regex",
    "relative-json-pointer",
    "time",
    "uri",
    "uri-reference",
    "uri-template",
    "uuid",
];

pub(crate) fn is_known(format: &str) -> bool {
    KNOWN.contains(&format)
}

/// Whether `value` has the format. One that JSON Schema does not define admits everything.
pub(crate) fn admits(format: &str, value: &Value) -> bool {
    static CHECKS: [OnceLock<Option<jsonschema::Validator>>; KNOWN.len()] =
        [const { OnceLock::new() }; KNOWN.len()];
    let Some(position) = KNOWN.iter().position(|known| *known == format) else { return true };
    let build = || {
        jsonschema::draft202012::options()
            .should_validate_formats(true)
            .build(&json!({"format": format}))
            .ok()
    };
    CHECKS[position].get_or_init(build).as_ref().is_none_or(|check| check.is_valid(value))
}
