//! Valid messages with every optional member of every revision. A revision ignores those that it lacks.

use mcpassay_model::{Revision, Revisions};
use mcpassay_wire::meta;

use crate::prelude::*;

pub struct Seed {
    pub method: &'static str,
    /// The definition in the protocol's schema, of a result or of a whole notification.
    pub definition: &'static str,
    /// `{"result": ...}` or `{"params": ...}`.
    pub body: Value,
}

fn merged(mut base: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        base[key] = value.clone();
    }
    base
}

fn icons() -> Value {
    json!([{"src": "https://tides.invalid/a.png", "mimeType": "image/png", "sizes": ["48x48"], "theme": "dark"}])
}

fn annotated(holder: Value) -> Value {
    let annotations =
        json!({"audience": ["user"], "priority": 0.5, "lastModified": "2026-01-12T15:00:58Z"});
    merged(holder, json!({"annotations": annotations, "_meta": {}}))
}

fn described(entry: Value) -> Value {
    merged(
        entry,
        json!({"name": "tide", "title": "Tide", "description": "The tide.", "icons": icons(), "_meta": {}}),
    )
}

fn resource() -> Value {
    annotated(described(json!({"uri": "tide://brest", "mimeType": "text/plain", "size": 12})))
}

fn contents(member: &str) -> Value {
    json!({"uri": "tide://brest", "mimeType": "text/plain", member: "dGlkZQ==", "_meta": {}})
}

fn implementation() -> Value {
    described(json!({"version": "1.0.0", "websiteUrl": "https://tides.invalid/"}))
}

fn capabilities() -> Value {
    json!({
        "logging": {}, "completions": {}, "experimental": {"a": {"b": 1}}, "extensions": {"org.example/a": {}},
        "tools": {"listChanged": true}, "prompts": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": true},
        "tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}},
    })
}

fn tool() -> Value {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object", "properties": {"port": {}}, "required": ["port"],
    });
    let annotations = json!({
        "title": "Tide", "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false,
    });
    described(json!({
        "inputSchema": schema, "outputSchema": schema, "annotations": annotations, "execution": {"taskSupport": "optional"},
    }))
}

fn blocks() -> Vec<(Revisions, Value)> {
    let media = |kind: &str| json!({"type": kind, "data": "dGlkZQ==", "mimeType": format!("{kind}/x-tide")});
    vec![
        (ALL, annotated(json!({"type": "text", "text": "High."}))),
        (ALL, annotated(media("image"))),
        (revision::AUDIO, annotated(media("audio"))),
        (ALL, annotated(json!({"type": "resource", "resource": contents("text")}))),
        (ALL, json!({"type": "resource", "resource": contents("blob")})),
        (revision::RESOURCE_LINKS, merged(resource(), json!({"type": "resource_link"}))),
    ]
}

#[rustfmt::skip]
fn results() -> Vec<(Revisions, &'static str, &'static str, Value)> {
    let cached = |result| merged(result, json!({"ttlMs": 1000, "cacheScope": "public"}));
    let page = |member: &str, entry| cached(json!({member: [entry], "nextCursor": "2"}));
    let template = annotated(described(json!({"uriTemplate": "tide://{port}", "mimeType": "text/plain"})));
    let prompt = described(json!({"arguments": [{"name": "port", "title": "Port", "description": "Where.", "required": true}]}));
    let server_info = json!({meta::SERVER_INFO: implementation()});
    let mut results = vec![
        (LEGACY, "initialize", "InitializeResult", json!({"protocolVersion": "2025-11-25", "capabilities": capabilities(), "serverInfo": implementation(), "instructions": "Ask."})),
        (LEGACY, "ping", "EmptyResult", json!({})),
        (MODERN, "server/discover", "DiscoverResult", cached(json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities(), "instructions": "Ask.", "_meta": server_info}))),
        (ALL, "tools/list", "ListToolsResult", page("tools", tool())),
        (ALL, "resources/list", "ListResourcesResult", page("resources", resource())),
        (ALL, "resources/templates/list", "ListResourceTemplatesResult", page("resourceTemplates", template)),
        (ALL, "prompts/list", "ListPromptsResult", page("prompts", prompt)),
        (ALL, "resources/read", "ReadResourceResult", cached(json!({"contents": [contents("text"), contents("blob")]}))),
        (ALL, "resources/read", "ReadResourceResult", cached(json!({"contents": [{"uri": "tide://brest", "text": "High.", "blob": "dGlkZQ=="}]}))),
        (ALL, "tools/call", "CallToolResult", json!({"content": [], "structuredContent": {"height": 5.8}, "isError": true, "_meta": server_info})),
        (ALL, "completion/complete", "CompleteResult", json!({"completion": {"values": ["Brest"], "total": 1, "hasMore": false}})),
    ];
    for (revisions, block) in blocks() {
        results.push((revisions, "tools/call", "CallToolResult", json!({"content": [block]})));
        results.push((revisions, "prompts/get", "GetPromptResult", json!({"description": "Tides.", "messages": [{"role": "user", "content": block}]})));
    }
    results
}

#[rustfmt::skip]
fn notifications() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("notifications/message", "LoggingMessageNotification", json!({"level": "info", "logger": "tides", "data": "High."})),
        ("notifications/progress", "ProgressNotification", json!({"progressToken": 1, "progress": 0.5, "total": 2, "message": "Half."})),
        ("notifications/cancelled", "CancelledNotification", json!({"requestId": 1, "reason": "Late."})),
        ("notifications/resources/updated", "ResourceUpdatedNotification", json!({"uri": "tide://brest"})),
        ("notifications/tools/list_changed", "ToolListChangedNotification", json!({})),
        ("notifications/prompts/list_changed", "PromptListChangedNotification", json!({})),
        ("notifications/resources/list_changed", "ResourceListChangedNotification", json!({})),
    ]
}

pub fn all(revision: Revision) -> Vec<Seed> {
    let results = results().into_iter().filter(|(revisions, ..)| revision.has(*revisions));
    let results = results.map(|(_, method, definition, result)| {
        let server_info = json!({meta::SERVER_INFO: implementation()});
        let result = merged(json!({"resultType": "complete", "_meta": server_info}), result);
        Seed { method, definition, body: json!({"result": result}) }
    });
    let notifications = notifications().into_iter().map(|(method, definition, params)| {
        let params = merged(params, json!({"_meta": {meta::SUBSCRIPTION_ID: 7}}));
        Seed { method, definition, body: json!({"params": params}) }
    });
    results.chain(notifications).collect()
}
