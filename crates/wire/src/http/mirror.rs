//! The headers in which a modern request repeats parts of its body.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

pub const VERSION_HEADER: &str = "mcp-protocol-version";
pub const SESSION_HEADER: &str = "mcp-session-id";
pub const METHOD_HEADER: &str = "mcp-method";
pub const NAME_HEADER: &str = "mcp-name";
pub const ANNOTATION: &str = "x-mcp-header";

/// An argument that a tool wants repeated in a header.
#[derive(Clone, Debug, PartialEq)]
pub struct MirroredParameter {
    pub header: String,
    /// Where the argument is, as a JSON pointer into the arguments.
    pub pointer: String,
}

/// The annotations that can be honoured. The passive rules report the others.
pub fn mirrored_parameters(input_schema: &Value) -> Vec<MirroredParameter> {
    let mut found = Vec::new();
    let mut unvisited = vec![(String::new(), input_schema)];
    while let Some((base, schema)) = unvisited.pop() {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let pointer = || crate::json::pointer(&base, name);
            let header = property[ANNOTATION]
                .as_str()
                .filter(|name| http::HeaderName::try_from(*name).is_ok());
            found.extend(header.map(|name| MirroredParameter {
                header: format!("mcp-param-{name}"),
                pointer: pointer(),
            }));
            if property.get("properties").is_some() {
                unvisited.push((pointer(), property));
            }
        }
    }
    found
}

/// The value of `Mcp-Name`, for the methods that have one.
pub(crate) fn name_of<'a>(method: &str, params: &'a Value) -> Option<&'a Value> {
    params.get(match method {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return None,
    })
}

/// A scalar as a header value, wrapped in base64 if it could not travel as it is.
pub fn header_value(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => text,
        Value::Bool(_) | Value::Number(_) => return Some(value.to_string()),
        _ => return None,
    };
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    Some(if is_plain {
        text.clone()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn wraps_only_what_cannot_travel_plainly() {
        let value = |json| header_value(&json);
        assert_eq!(value(json!("two words")).unwrap(), "two words");
        assert_eq!(value(json!(7)).unwrap(), "7");
        assert_eq!(value(json!("a\r\nb: c")).unwrap(), "=?base64?YQ0KYjogYw==?=");
        assert_eq!(value(json!(" a")).unwrap(), "=?base64?IGE=?=");
        assert_eq!(value(json!(null)), None);
    }
}
