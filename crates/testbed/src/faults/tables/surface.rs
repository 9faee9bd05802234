//! Schemas, content, tools, resources, prompts, completion, pagination and caching.

use serde_json::{Value, json};

use super::{ADD, ECHO, Fault, MEDIA, TEMPLATES, fault, lawful, restructure};
use crate::Need::{Fixture, Listening};
use crate::faults::Effect::{Crash, Drop, Hang};
use crate::features::tools::failure;
use crate::outlet::notification;

const README: &str = "resource testbed://readme";

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    let undeclared = |name, capability| fault(name).on("capabilities").remove(capability);
    let unserved = |name, method| fault(name).on(method).fails(-32601, "Method not found.");
    let unsent = |name, method| fault(name).needs(Fixture("change")).needs(Listening).on(method).does(Drop);
    let recoded = |name, error, code: i64| fault(name).on(error).set("/error/code", code);
    let tea = || json!({"contents": [{"uri": "testbed://readme", "text": "Tea."}]});
    let no_values = || json!({"completion": {"values": []}});
    vec![
        fault("schema-valid-for-dialect").on("tool create_note").set("/inputSchema/properties/text/type", "text"),
        fault("schema-dialect-2020-12").on("tool echo").set("/inputSchema/$schema", "http://json-schema.org/draft-07/schema#"),
        fault("schema-default-dialect-applied").given("--fault", "tuple-argument"),

        fault("content-media-base64").on(MEDIA).set("/result/content/1/data", "data:image/png;base64,iVBORw0KGgo="),
        fault("content-media-mime-type").on(MEDIA).set("/result/content/1/mimeType", "png"),
        fault("content-embedded-resource").on(MEDIA).remove("/result/content/2/resource/text"),
        fault("content-embedded-resource-mime").on("prompts/get explain_readme").remove("/result/messages/0/content/resource/mimeType"),
        fault("content-annotations-range").on(MEDIA).set("/result/content/0/annotations/priority", 5),
        fault("content-last-modified-format").on(README).set("/annotations/lastModified", "last Tuesday"),
        fault("content-icon-source").on(README).set("/icons/0/src", "file:///icons/readme.png"),
        fault("content-icon-sizes").on(README).set("/icons/0/sizes", json!(["large"])),

        undeclared("tools-capability-declared", "/tools"),
        unserved("tools-list-served", "tools/list"),
        unserved("tools-list-served-legacy", "tools/list").legacy(),
        fault("tools-list-connection-independent"),
        fault("tools-list-order-stable"),
        fault("tools-input-schema-object").on("tool delete_all").set("/inputSchema", json!({"type": "string"})),
        fault("tools-output-schema-object").legacy().on("tool create_note").set("/outputSchema", json!({"type": "string"})),
        fault("tools-name-length").on("tool create_note").set("/name", "create_note".repeat(12)),
        fault("tools-name-characters").on("tool create_note").set("/name", "create note!"),
        fault("tools-name-unique").on("tool change").set("/name", "create_note"),
        fault("tools-name-case-sensitive"),
        fault("tools-result-has-content").on(ECHO).remove("/result/content"),
        fault("tools-structured-is-object").legacy().on(ECHO).edit(|reply| restructure(reply, json!([1, 2]))),
        fault("tools-structured-present").on(ADD).remove("/result/structuredContent"),
        fault("tools-structured-conforms").on(ADD).edit(|reply| restructure(reply, json!({"sum": "three"}))),
        fault("tools-structured-text-copy").on(ADD).set("/result/content", json!([])),
        undeclared("tools-embedded-needs-resources", "/resources").on("resources/list").fails(-32601, "Method not found.").on(TEMPLATES).fails(-32601, "Method not found."),
        fault("tools-unknown-is-protocol-error").on("error unknown-tool").succeeds(failure("Unknown tool.")),
        fault("tools-malformed-is-protocol-error").on("error malformed-call").succeeds(failure("Unknown tool.")),
        fault("tools-failure-in-result").needs(Fixture("fail")).on("tools/call fail").fails(-32603, "The label printer is out of paper."),
        fault("tool-failure-as-error").on("tools/call report").fails(1404, "The ledger was not found."),
        fault("hangs-on-unknown-tool").on("error unknown-tool").does(Hang),
        fault("dies-on-unknown-resource").on("error unknown-resource").does(Crash),
        fault("tools-input-validated"),
        fault("tools-invalid-input-in-result"),
        unsent("tools-list-changed-sent", "notifications/tools/list_changed"),

        undeclared("resources-capability-declared", "/resources").on(MEDIA).set("/result/content", json!([])),
        unserved("resources-list-served", "resources/list"),
        unserved("resources-list-served-legacy", "resources/list").legacy(),
        fault("resources-list-connection-independent"),
        fault("resources-uri-syntax").on(README).set("/uri", "testbed://read me/<1>"),
        fault("resources-template-syntax").on("template").set("/uriTemplate", "testbed://orders/{id"),
        fault("resources-contents-shape").on("resources/read testbed://readme").remove("/result/contents/0/text"),
        fault("resources-blob-base64").on("resources/read testbed://logo").set("/result/contents/0/blob", "not base64!"),
        recoded("resources-not-found-legacy-code", "error unknown-resource", -32603).legacy(),
        recoded("resources-not-found-code", "error unknown-resource", -32603),
        fault("resources-not-found-not-empty").on("error unknown-resource").succeeds(json!({"contents": []})),
        recoded("resources-internal-error-code", "error broken-resource", -32602).needs(Fixture("testbed://broken")),
        fault("resources-uri-validated").on("error invalid-uri").succeeds(tea()),
        lawful("catch-all-template").on("template").set("/uriTemplate", "{+uri}").on("error unknown-resource").succeeds(tea()).on("error invalid-uri").succeeds(tea()),
        unsent("resources-list-changed-sent", "notifications/resources/list_changed"),
        unserved("resources-subscribe-served", "resources/subscribe").legacy(),
        unsent("resources-updated-sent", "notifications/resources/updated"),
        fault("resources-updated-only-subscribed").legacy().on(TEMPLATES).before(|_| notification("notifications/resources/updated", json!({"uri": "testbed://stock"}))),

        undeclared("prompts-capability-declared", "/prompts"),
        unserved("prompts-list-served", "prompts/list"),
        unserved("prompts-list-served-legacy", "prompts/list").legacy(),
        fault("prompts-list-connection-independent"),
        fault("prompts-name-unique").on("prompt explain_readme").set("/name", "greet"),
        fault("prompts-message-shape").on("prompts/get greet").set("/result/messages/0/role", "system"),
        recoded("prompts-unknown-name-code", "error unknown-prompt", -32603),
        recoded("prompts-missing-argument-code", "error prompt-argument-missing", -32603),
        fault("prompts-arguments-validated").on("error prompt-argument-type").succeeds(json!({"messages": [{"role": "user", "content": {"type": "text", "text": "Review order [object Object]."}}]})),
        recoded("prompts-internal-error-code", "error broken-prompt", -32602).needs(Fixture("broken")),
        unsent("prompts-list-changed-sent", "notifications/prompts/list_changed"),

        undeclared("completion-capability-declared", "/completions").on("completion/complete").set("/result/completion", json!({"values": ["412"]})),
        recoded("completion-unsupported-code", "error no-completion", -32603).given("--tools", "3"),
        fault("completion-max-100").on("completion/complete").set("/result/completion", json!({"values": (400..501).map(|id| id.to_string()).collect::<Value>()})),
        recoded("completion-unknown-prompt-code", "error completion-prompt", -32603),
        recoded("completion-missing-argument-code", "error completion-argument", -32603),
        fault("completion-input-validated").on("error completion-ref").succeeds(no_values()),
        recoded("completion-internal-error-code", "error broken-completion", -32602).needs(Fixture("broken")),

        recoded("page-invalid-cursor-code", "error invalid-cursor", -32603),
        fault("ignores-cursors").on("error invalid-cursor").succeeds(json!({"tools": [], "resources": [], "resourceTemplates": [], "prompts": []})),
        fault("page-cursor-stable"),
        fault("page-cursor-is-string").on(TEMPLATES).set("/result/nextCursor", 2),

        fault("cache-hints-present").on(TEMPLATES).remove("/result/ttlMs").remove("/result/cacheScope"),
        fault("cache-ttl-non-negative").on(TEMPLATES).set("/result/ttlMs", -1),
        fault("cache-scope-value").on(TEMPLATES).set("/result/cacheScope", "shared"),
        fault("cache-scope-same-across-pages").on("tools/list").edit(make_last_page_private),
    ]
}

fn make_last_page_private(reply: &mut Value) {
    if reply["result"]["nextCursor"].is_null() {
        reply["result"]["cacheScope"] = json!("private");
    }
}
