//! Behaviours with no requirement of their own: trouble at start and end, and lawful oddities.

use serde_json::{Value, json};

use super::{ADD, ECHO, Fault, TEMPLATES, fault, lawful, restructure};
use crate::Need::Progress;
use crate::faults::Effect::{Crash, Hang};
use crate::process::leaked_secrets;

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    vec![
        fault("exit-at-start"),
        fault("slow-start"),
        fault("smoke-starts-promptly"),
        fault("smoke-offers-something").given("--tools", "1").on("tools/list").set("/result/tools", json!([])),
        fault("tools-structured-formats").on("tool add").set("/outputSchema/properties/at", json!({"type": "string", "format": "date-time"})).on(ADD).edit(|reply| restructure(reply, json!({"sum": 2, "at": "yesterday"}))),
        fault("tools-structured-on-error").given("--fault", "add-fails").on(ADD).set("/result/structuredContent", json!({"error": "overflow"})),
        lawful("add-fails").on(ADD).set("/result/isError", true),
        fault("ignores-discover").legacy_only().on("error unknown-method").does(Hang),
        fault("ignores-all-before-initialize").legacy_only(),
        fault("dies-on-discover").legacy_only().on("error unknown-method discover").does(Crash),
        fault("wedged-by-discover").legacy_only(),
        fault("no-discovery").on("server/discover").fails(-32601, "Method not found."),
        fault("ignores-ping").legacy().on("ping").does(Hang),
        fault("crash-on-bad-json").on("error parse").does(Crash),
        fault("drops-overtaken-requests").legacy(),
        fault("serves-any-version"),
        fault("stays-after-eof"),
        fault("ignores-sigterm"),
        fault("smoke-stops-on-sigterm").given("--fault", "stays-after-eof"),
        fault("smoke-clean-exit"),
        fault("crash-after-reply").given("--tools", "1"),
        fault("asks-for-undeclared-roots").legacy(),
        fault("elicits-undeclared").legacy(),
        fault("error-without-id").on("error unknown-method").set("/id", Value::Null).http(),
        fault("leaves-child"),
        fault("leaves-detached-child"),
        fault("crash-on-call").on(ECHO).does(Crash),
        fault("hang-on-call").on(ECHO).does(Hang),
        fault("internal-error-on-call").on(ECHO).fails(-32603, "Internal error."),
        fault("unreadable-resource").on("resources/read testbed://readme").fails(-32603, "The file cannot be opened."),
        fault("unusable-prompt").on("prompts/get greet").fails(-32603, "The template cannot be rendered."),
        fault("html-page").http(),
        fault("banner-without-newline"),
        fault("no-final-newline"),
        fault("two-per-line").legacy().on(TEMPLATES).rewrite(|reply| format!("{}{reply}", super::tools_changed(&Value::Null)).into()),
        fault("nan-in-result").on(ADD).edit(|reply| restructure(reply, json!({"sum": "NaN"}))).rewrite(|reply| reply.replace(r#""sum":"NaN""#, r#""sum":NaN"#).into()),
        fault("lone-surrogate").on(ECHO).set("/result/content/0/text", "cut SURROGATE").rewrite(|reply| reply.replace("SURROGATE", r"\ud83d").into()),
        fault("leaks-secrets").on(ECHO).edit(|reply| reply["result"]["content"] = json!(format!("called with {}", leaked_secrets()))),

        lawful("redirect-slash").http(),
        lawful("empty-cursor"),
        lawful("big-integers").on("tool add").edit(declare_big_integers).on(ADD).edit(|reply| if reply["result"]["isError"] != true { restructure(reply, json!({"sum": i64::MAX, "limit": u64::MAX})) }),
        lawful("progress-for-3s").needs(Progress),
        lawful("closes-stream-early").legacy().streaming(),
        lawful("odd-sse").legacy().streaming(),
        // Settings in which the twins of some faults can show that they are correct.
        lawful("short-timeouts"),
        lawful("one-time-state"),
        lawful("ends-subscriptions"),
        lawful("tuple-argument").on("tool echo").set("/inputSchema/properties/span", json!({
            "type": "array", "description": "The first and last position of interest.",
            "prefixItems": [{"type": "integer"}, {"type": "integer"}],
        })),
    ]
}

/// Bounds that the result meets only if neither side is rounded.
fn declare_big_integers(tool: &mut Value) {
    if let Some(properties) = tool.pointer_mut("/outputSchema/properties") {
        properties["sum"]["maximum"] = json!(i64::MAX);
        properties["limit"] = json!({"type": "integer", "const": u64::MAX, "description": "The largest possible sum."});
    }
}
