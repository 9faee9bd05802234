//! JSON-RPC, error codes, `_meta`, stdio framing, the lifecycle, discovery and statelessness.

use serde_json::{Value, json};

use super::{ECHO, Fault, MEDIA, TEMPLATES, fault, request, tools_changed};
use crate::Need::{Elicitation, Fixture, Roots, Undeclared};
use crate::Revision::{Jun2025, Mar2025};

const TRACE: &str = "Error: no templates\n    at list (/app/server.js:88:11)\n    at handle (/app/rpc.js:41:17)\n    at run (/app/rpc.js:12:3)";
const SERVER_INFO: &str = "/result/_meta/io.modelcontextprotocol~1serverInfo";

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    let no_templates = |name| fault(name).on(TEMPLATES).fails(-32601, "Method not found.");
    let unknown_tool_code = |name, code: i64| fault(name).on("error unknown-tool").set("/error/code", code);
    vec![
        fault("rpc-version-field").on(TEMPLATES).set("/jsonrpc", "1.0"),
        fault("rpc-utf8").on(TEMPLATES).rewrite(latin1),
        fault("rpc-matches-schema").on("resource testbed://counter").remove("/name"),
        fault("rpc-request-answered").on(TEMPLATES).after(Value::clone),
        fault("rpc-response-id-echoed").on(TEMPLATES).edit(|reply| reply["id"] = json!(reply["id"].to_string())),
        fault("rpc-result-xor-error").on(TEMPLATES).set("/error", json!({"code": -32603, "message": "Something failed."})),
        fault("rpc-result-is-object").on(TEMPLATES).set("/result", json!([])),
        no_templates("rpc-error-has-code-and-message").remove("/error/message"),
        no_templates("rpc-error-code-integer").set("/error/code", "-32601"),
        no_templates("rpc-error-message-concise").set("/error/message", TRACE),
        fault("rpc-notification-no-id").legacy().on(TEMPLATES).before(|_| request(Value::Null, "notifications/tools/list_changed")),
        fault("rpc-notification-not-answered"),
        fault("rpc-server-request-id-type").legacy().on(TEMPLATES).before(|_| request(Value::Null, "ping")),
        fault("rpc-server-request-id-unique").legacy().on("tools/list").before(|_| request(json!("keep-alive"), "ping")),
        fault("rpc-unknown-method-errors").on("error unknown-method").succeeds(json!({})),
        fault("rpc-unknown-method-code").on("error unknown-method").set("/error/code", -32603),
        fault("rpc-parse-error").on("error parse").set("/error/code", -32603),
        fault("rpc-invalid-request").on("error invalid-request").set("/error/code", -32603),
        fault("rpc-batch-accepted").at(Mar2025),
        fault("rpc-batch-not-sent").on(TEMPLATES).rewrite(|reply| format!("[{reply}]").into()),
        fault("rpc-result-type-present").on(TEMPLATES).remove("/result/resultType"),
        fault("rpc-result-type-known").on(TEMPLATES).set("/result/resultType", "success"),

        unknown_tool_code("err-reserved-code-undefined", -32050),
        unknown_tool_code("err-reserved-code-meaning", -32020),
        unknown_tool_code("err-retired-codes", -32002),
        unknown_tool_code("err-legacy-range-avoided", -32001),
        unknown_tool_code("err-custom-code-range", -32200),

        fault("meta-key-prefix-syntax").on(TEMPLATES).set("/result/_meta/com.9shop_~1trace", 1),
        fault("meta-key-name-syntax").on(TEMPLATES).set("/result/_meta/com.example~1-trace id", 1),
        fault("meta-key-reverse-dns").on(TEMPLATES).set("/result/_meta/shop.example.com~1trace", 1),
        fault("meta-reserved-prefix").on(TEMPLATES).set("/result/_meta/io.modelcontextprotocol~1shopTrace", 1),
        fault("meta-trace-context-format").on(TEMPLATES).set("/result/_meta/traceparent", "trace-17"),
        fault("meta-server-info").on(TEMPLATES).remove(SERVER_INFO),
        fault("meta-required-fields-enforced"),
        fault("meta-required-fields-http-400").http().on("error missing-meta").status(200),
        fault("meta-client-info-optional"),
        fault("meta-client-info-no-effect"),
        fault("meta-missing-capability-error").needs(Undeclared).on("error missing-capability").set("/error/data/requiredCapabilities", json!(["elicitation"])),
        fault("meta-missing-capability-http-400").http().needs(Undeclared).on("error missing-capability").status(200),

        fault("life-initialize-result").legacy().on("initialize").remove("/result/serverInfo/version"),
        fault("life-version-echoed").legacy().given("--revisions", "2025-06-18"),
        fault("life-version-counteroffer").legacy(),
        fault("life-version-counteroffer-latest").legacy().given("--revisions", "2025-06-18"),
        fault("life-no-early-requests").legacy().needs(Roots).on("initialize").after(|_| request(json!("early"), "roots/list")),
        fault("life-version-respected").at(Jun2025).on(ECHO).before(|_| crate::outlet::notification("notifications/elicitation/complete", json!({"elicitationId": "e1"}))),
        fault("life-version-respected-early").at(Mar2025).on(MEDIA).set("/result/content/-", json!({"type": "resource_link", "uri": "testbed://readme", "name": "readme"})),
        fault("life-capabilities-respected").legacy().on("capabilities").remove("/tools/listChanged").on(TEMPLATES).before(tools_changed),
        fault("life-capabilities-respected-early").at(Mar2025).on("capabilities").remove("/tools/listChanged").on(TEMPLATES).before(tools_changed),
        fault("life-ping-answered").legacy().on("ping").set("/result/status", "pong"),
        fault("life-server-request-timeout").legacy().needs(Elicitation).needs(Fixture("ask_user")).given("--fault", "short-timeouts"),

        fault("discover-implemented").on("server/discover").remove("/result/supportedVersions"),
        fault("discover-server-info").on("server/discover").remove(SERVER_INFO),
        fault("discover-versions-truthful").on("versions").set("/-", "2025-11-25"),
        fault("discover-unsupported-version").on("error unsupported-version").set("/error/code", -32602).remove("/error/data"),
        fault("discover-extension-id-syntax").on("capabilities").set("/extensions/loyalty", json!({})),
        fault("discover-extension-fallback").needs(Undeclared),
        fault("discover-initialize-error-names-versions").on("error initialize").fails(-32601, "Method not found."),
        fault("discover-undeclared-method-code").given("--tools", "3").on("error undeclared-method").set("/error/code", -32603),
        fault("discover-removed-methods").on("error removed-method").succeeds(json!({})),
        fault("discover-deprecated-features").given("--tools", "3").on("capabilities").set("/logging", json!({})),

        fault("stateless-no-prior-request"),
        fault("stateless-version-not-remembered"),
        fault("stateless-capabilities-not-remembered").needs(Elicitation).needs(Undeclared),
        fault("stateless-interleaving"),
        fault("stateless-any-connection"),
        fault("stateless-no-server-requests").on(TEMPLATES).before(|_| request(json!(crate::server::random_id()), "ping")),

        fault("stdio-stdout-only-messages"),
        fault("stdio-one-line-per-message").on(TEMPLATES).rewrite(pretty),
        fault("stdio-exit-on-eof"),
        fault("stdio-silent-after-cancel").needs(Fixture("slow")),
    ]
}

/// Puts one byte of Latin-1 into a description.
fn latin1(reply: &str) -> Vec<u8> {
    let (head, tail) = reply.split_once("status").unwrap_or((reply, ""));
    [head.as_bytes(), b"\xe9tat", tail.as_bytes()].concat()
}

fn pretty(reply: &str) -> Vec<u8> {
    serde_json::from_str::<Value>(reply)
        .and_then(|reply| serde_json::to_vec_pretty(&reply))
        .unwrap_or_default()
}
