//! Streamable HTTP, its mirrored headers, HTTP+SSE, and transport faults reported from the field.

use serde_json::{Value, json};

use super::{ECHO, Fault, TEMPLATES, fault, stray_progress};
use crate::Need::{Elicitation, Fixture, Listening, Progress, Roots, Token};
use crate::Revision::{Jun2025, Nov2024};
use crate::faults::Effect::Drop;
use crate::{TOKEN, Transport};

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    let session = |name| fault(name).legacy().http();
    let stream = |name| fault(name).legacy().streaming();
    let modern = |name| fault(name).http();
    let old_sse = |name| Fault { transport: Transport::Sse, ..fault(name).at(Nov2024) };
    // On a tool that is never called, so that no call fails for it.
    let annotated = |name, property: Value| fault(name).on("tool create_note").set("/inputSchema/properties/extra", property);
    let mirrored = |kind: &str, header: &str| json!({"type": kind, "description": "Picks the notebook to write in.", "x-mcp-header": header});
    vec![
        session("http-endpoint-accepts-post"),
        fault("http-origin-validated").at(Jun2025).http(),
        modern("http-origin-rejected"),
        modern("http-local-bind-loopback"),
        modern("http-authentication-present").needs(Token).given("--bearer", TOKEN),
        session("http-notification-202").on("http notification").status(200),
        session("http-response-202").needs(Elicitation).on("http response").status(200),
        session("http-refused-input-error-status").on("http malformed").status(200).header("content-type", "application/json")
            .rewrite(|_| r#"{"jsonrpc":"2.0","error":{"code":-32600,"message":"The notification is malformed."}}"#.into()),
        modern("http-request-content-type").on("http json").header("content-type", "text/plain"),
        modern("http-json-single-object").on(TEMPLATES).rewrite(|reply| format!("{reply}\n{reply}").into()),
        stream("http-stream-has-response").on(TEMPLATES).does(Drop),
        fault("http-stream-not-closed-early").at(Jun2025).streaming(),
        fault("http-stream-ends-after-response").streaming(),
        stream("http-stream-messages-related").needs(Progress).on(TEMPLATES).before(stray_progress),
        fault("http-stream-notifications-scoped").streaming().on(TEMPLATES).before(super::tools_changed),
        fault("http-stream-no-buffering-header").streaming().on("http stream").header("x-accel-buffering", ""),
        stream("http-stream-priming-event"),
        stream("http-stream-retry-before-close"),
        stream("http-disconnect-not-cancel").needs(Fixture("slow")),
        fault("http-disconnect-cancels").streaming().needs(Fixture("slow")).needs(Fixture("testbed://slow-calls")),
        session("http-get-sse-or-405"),
        session("http-get-no-responses").needs(Listening),
        stream("http-get-messages-unrelated").needs(Listening).needs(Progress),
        stream("http-no-broadcast").needs(Listening).needs(Progress),
        stream("http-event-id-unique"),
        stream("http-replay-same-stream"),
        session("http-session-id-visible-ascii"),
        session("http-session-id-unguessable"),
        session("http-session-missing-400").on("http no-session").status(500),
        session("http-session-ended-404"),
        session("http-version-header-bad-400"),
        session("http-version-header-default").given("--revisions", "2025-03-26"),
        modern("http-unsupported-version-400").on("error unsupported-version").status(200),
        modern("http-unknown-method-404").on("error unknown-method").status(200),
        modern("http-modern-get-delete-405").on("http method").status(400),
        modern("http-modern-session-id-ignored"),
        modern("http-modern-last-event-id-ignored"),

        modern("header-version-required"),
        modern("header-version-matches-body"),
        modern("header-method-required"),
        modern("header-method-matches-body"),
        modern("header-name-required"),
        modern("header-name-matches-body"),
        modern("header-name-base64-decoded"),
        modern("header-names-case-insensitive"),
        modern("header-values-case-sensitive"),
        modern("header-invalid-characters"),
        modern("header-param-matches-body"),
        modern("header-param-required"),
        modern("header-param-not-expected"),
        modern("header-param-base64-decoded"),
        modern("header-param-invalid-characters"),
        modern("header-param-integer-numeric"),
        annotated("header-annotation-token", mirrored("string", "Note Book")),
        annotated("header-annotation-unique", mirrored("string", "Book")).set("/inputSchema/properties/text/x-mcp-header", "BOOK"),
        annotated("header-annotation-type", mirrored("number", "Book")),
        annotated("header-annotation-reachable", json!({"type": "array", "description": "The notebooks to write in.", "items": mirrored("string", "Book")})),
        fault("header-annotation-not-sensitive").on("tool create_note")
            .set("/inputSchema/properties/password", json!({"type": "string", "description": "The password of the notebook.", "x-mcp-header": "Password"})),

        old_sse("sse-two-endpoints"),
        old_sse("sse-endpoint-event"),
        old_sse("sse-message-events"),
        fault("sse-event-terminated").streaming(),
        fault("message-under-other-name").streaming(),
        fault("event-data-not-json").streaming(),
        modern("http-survives-bad-requests"),
        modern("http-redirect-safe").given("--fault", "redirect-slash").on("http redirect").header("location", "http://elsewhere.invalid/mcp/"),

        fault("field-drops-requests-at-eof"),
        fault("field-bad-line-ends-session"),
        fault("field-garbles-utf8"),
        fault("field-rounds-ids").on("reply").edit(round_id),
        fault("field-rounds-integers"),
        fault("field-id-zero-is-notification"),
        fault("field-coerces-string-ids").on("reply").edit(coerce_id),
        fault("field-blocks-on-roots").legacy().needs(Roots),
        fault("field-slow-tool-blocks-others").needs(Fixture("slow")),
        fault("field-error-breaks-output-schema").on(super::ADD).set("/result/isError", true).edit(|reply| super::restructure(reply, json!({"error": "The ledger is locked."}))),
        fault("field-unbounded-result").on(ECHO).set("/result/content/0/text", "Another row of the order table. ".repeat(10_000)),
        session("field-unknown-session-400").on("http unknown-session").status(400),
        session("field-notification-null-reply").on("http notification").status(200).header("content-type", "application/json")
            .rewrite(|_| r#"{"jsonrpc":"2.0","id":null,"result":{}}"#.into()),
        session("field-second-session-breaks-first"),
        session("field-replies-cross-sessions"),
        stream("field-dies-on-disconnect").needs(Fixture("slow")),
        modern("field-host-not-checked"),
        session("field-cors-hides-session"),
        modern("field-cors-omits-headers").on("http preflight").header("access-control-allow-headers", "Authorization, Content-Type"),
    ]
}

/// As a server does that reads every number as a double.
fn round_id(reply: &mut Value) {
    if let Some(id) = reply["id"].as_f64() {
        reply["id"] = serde_json::Number::from_i128(id as i128).map_or(json!(id), Value::Number);
    }
}

/// As a server does that keeps its requests in a table of integers.
fn coerce_id(reply: &mut Value) {
    if let Some(id) = reply["id"].as_str() {
        reply["id"] = json!(id.parse::<i64>().unwrap_or(0));
    }
}
