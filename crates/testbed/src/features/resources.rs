//! Resources and their template.

use serde_json::{Value, json};

use crate::Revision;
use crate::call::Call;
use crate::error::{Outcome, RpcError};
use crate::faults::edited;

pub const README_URI: &str = "testbed://readme";
pub const COUNTER_URI: &str = "testbed://counter";
pub const ORDER_TEMPLATE: &str = "testbed://orders/{id}";
pub const ORDER: &str = r#"{"id":412,"item":"teapot","status":"shipped"}"#;
/// A PNG of one pixel.
pub const LOGO: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const README: &str = "The shop sells tea and teapots, from Tromsø to 東京.";

pub fn embedded_readme() -> Value {
    json!({"type": "resource", "resource": {"uri": README_URI, "mimeType": "text/plain", "text": README}})
}

pub fn listed(call: &Call) -> Vec<Value> {
    let usual = [
        ("readme", "About the shop", "text/plain", "A short introduction to what the shop sells."),
        ("logo", "Shop logo", "image/png", "The shop's logo, as a small picture."),
        ("counter", "Season counter", "text/plain", "How many times the season has changed."),
    ];
    let seasonal = ("seasonal", "Seasonal offer", "text/plain", "The offer of the current sale.");
    let define = |(name, title, mime_type, description)| {
        let uri = format!("testbed://{name}");
        let mut resource =
            json!({"uri": uri, "name": name, "description": description, "mimeType": mime_type});
        if call.revision >= Revision::Jun2025 {
            resource["title"] = json!(title);
            resource["annotations"] =
                json!({"audience": ["user", "assistant"], "lastModified": "2026-01-09T08:00:00Z"});
        }
        if call.revision >= Revision::Nov2025 {
            resource["icons"] = json!([{"src": format!("data:image/png;base64,{LOGO}"), "mimeType": "image/png", "sizes": ["1x1"]}]);
        }
        edited(&format!("resource {uri}"), resource)
    };
    usual.into_iter().chain(call.server.is_changed().then_some(seasonal)).map(define).collect()
}

pub fn templates() -> Vec<Value> {
    let template = json!({
        "uriTemplate": ORDER_TEMPLATE,
        "name": "order",
        "description": "The item and status of the order with this number.",
        "mimeType": "application/json",
    });
    vec![edited("template", template)]
}

pub fn read(call: &Call) -> Outcome {
    let uri = call.params["uri"].as_str().unwrap_or_default();
    let content = |mime_type: &str, member: &str, data: &str| {
        Ok(json!({"contents": [{"uri": uri, "mimeType": mime_type, member: data}]}))
    };
    match uri {
        README_URI => content("text/plain", "text", README),
        "testbed://logo" => content("image/png", "blob", LOGO),
        COUNTER_URI => content("text/plain", "text", &call.server.shared().changes.to_string()),
        "testbed://seasonal" if call.server.is_changed() => {
            content("text/plain", "text", "Teapots are half price.")
        }
        "testbed://orders/412" => content("application/json", "text", ORDER),
        "testbed://slow-calls" => {
            let shared = call.server.shared();
            let counts = json!({"running": shared.slow_running, "finished": shared.slow_finished});
            content("application/json", "text", &counts.to_string())
        }
        "testbed://broken" => Err(RpcError::internal("broken-resource")),
        // A listed resource stays readable when a fault has changed its URI.
        _ if listed(call).iter().any(|resource| resource["uri"] == uri) => {
            content("text/plain", "text", README)
        }
        _ if !has_scheme(uri) => Err(RpcError::invalid("invalid-uri", "The uri is not a URI.")),
        _ => {
            let code = if call.revision.is_modern() { -32602 } else { -32002 };
            Err(RpcError::new("unknown-resource", code, "Resource not found.")
                .with(json!({"uri": uri})))
        }
    }
}

fn has_scheme(uri: &str) -> bool {
    let scheme = uri.split_once(':').map_or("", |(scheme, _)| scheme);
    scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.chars().all(|next| next.is_ascii_alphanumeric() || "+-.".contains(next))
}
