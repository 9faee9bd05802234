//! The headers that mirror the body of a modern request.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use serde_json::Value;

use crate::Revision;
use crate::call::VERSION_KEY;
use crate::error::RpcError;
use crate::faults::has;
use crate::features::tools;
use crate::server::Server;

/// The faults that each switch off one check of a header.
struct Lapses {
    missing: &'static str,
    differing: &'static str,
    undecoded: &'static str,
    invalid: &'static str,
}

const VERSION: Lapses = Lapses {
    missing: "header-version-required",
    differing: "header-version-matches-body",
    undecoded: "",
    invalid: "",
};
const METHOD: Lapses = Lapses {
    missing: "header-method-required",
    differing: "header-method-matches-body",
    undecoded: "",
    invalid: "",
};
const NAME: Lapses = Lapses {
    missing: "header-name-required",
    differing: "header-name-matches-body",
    undecoded: "header-name-base64-decoded",
    invalid: "header-invalid-characters",
};
const PARAM: Lapses = Lapses {
    missing: "header-param-required",
    differing: "header-param-matches-body",
    undecoded: "header-param-base64-decoded",
    invalid: "header-param-invalid-characters",
};

pub fn validate(server: &Server, headers: &HeaderMap, request: &Value) -> Result<(), RpcError> {
    let params = &request["params"];
    // A body without a version is refused later, for its own fault.
    if let version @ Value::String(_) = &params["_meta"][VERSION_KEY] {
        compare(headers, "MCP-Protocol-Version", version, &VERSION)?;
    }
    compare(headers, "Mcp-Method", &request["method"], &METHOD)?;
    let name = match request["method"].as_str().unwrap_or_default() {
        "tools/call" | "prompts/get" => &params["name"],
        "resources/read" => &params["uri"],
        "tasks/get" | "tasks/update" | "tasks/cancel" => &params["taskId"],
        _ => &Value::Null,
    };
    let Some(text) = name.as_str() else { return Ok(()) };
    compare(headers, "Mcp-Name", name, &NAME)?;
    let tool = (request["method"] == "tools/call")
        .then(|| tools::find(server, Revision::Jul2026, text))
        .flatten();
    let Some((_, tool)) = tool else { return Ok(()) };
    for (argument, property) in tool["inputSchema"]["properties"].as_object().into_iter().flatten()
    {
        let value = &params["arguments"][argument];
        // Arrays, objects and fractions have no form as a header, and the tool refuses them anyway.
        let is_mirrored = !(value.is_array()
            || value.is_object()
            || value.as_f64().is_some_and(|n| n.fract() != 0.0));
        if let (Some(suffix), true) = (property["x-mcp-header"].as_str(), is_mirrored) {
            compare(headers, &format!("Mcp-Param-{suffix}"), value, &PARAM)?;
        }
    }
    Ok(())
}

fn compare(headers: &HeaderMap, name: &str, body: &Value, lapses: &Lapses) -> Result<(), RpcError> {
    let refuse_unless = |is_fine: bool, problem: &str| {
        is_fine
            .then_some(())
            .ok_or_else(|| RpcError::new("header", -32020, format!("The header {name} {problem}.")))
    };
    let Some(header) = headers.get(name) else {
        return refuse_unless(
            (body.is_null() && !has("header-param-not-expected")) || has(lapses.missing),
            "is missing",
        );
    };
    let may_be_wrapped = !lapses.undecoded.is_empty() && !has(lapses.undecoded);
    let Some(text) = header
        .to_str()
        .ok()
        .and_then(|text| if may_be_wrapped { unwrap(text) } else { Some(text.into()) })
    else {
        return refuse_unless(has(lapses.invalid), "has invalid characters");
    };
    let matches = match body {
        Value::String(body) if has("header-values-case-sensitive") => {
            body.eq_ignore_ascii_case(&text)
        }
        Value::String(body) => *body == text,
        Value::Number(body) if has("header-param-integer-numeric") => body.to_string() == text,
        Value::Number(body) => text.parse().ok() == body.as_f64(),
        Value::Bool(body) => text.parse() == Ok(*body),
        _ => false,
    };
    let is_single = headers.get_all(name).iter().all(|other| other == header);
    refuse_unless((matches && is_single) || has(lapses.differing), "differs from the body")
}

fn unwrap(text: &str) -> Option<String> {
    match text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}
