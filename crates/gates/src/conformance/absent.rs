//! Asking a modern server for what it does not have.

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::error_codes::{self, UNKNOWN_PREFIX};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Client, Exchange, List, code};

use super::liveness::UNKNOWN_METHOD_NAME;

rules! {
    gate: CONFORMANCE;
    UNDECLARED: "discover-undeclared-method-code", Warning, MODERN, ANY => {
        source: "2026-07-28/schema#methodnotfounderror",
        expects: "The list method of a capability that was not declared gets error -32601.",
        why: "A client that skips discovery relies on that code to tell a missing feature from a failure.",
        repair: "Answer with error -32601, or declare the capability.",
    }
    REMOVED: "discover-removed-methods", Warning, MODERN, ANY => {
        source: "2026-07-28/changelog#major-changes",
        expects: "`ping`, `logging/setLevel` and `resources/subscribe` and `unsubscribe` get error -32601 in a 2026-07-28 request.",
        why: "A half-migrated client takes the answer for success, and waits for logs or updates that never come.",
        repair: "Serve these methods only in sessions that began with `initialize`.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    unknown_names(prober).await;
    let Some(client) = prober.scratch(&[&UNDECLARED, &REMOVED]).await else { return };
    // A server that mishandles every unknown method has one problem, which has its own rule.
    if ask(prober, &client, UNKNOWN_METHOD_NAME, Value::Null).await.error_code()
        != Some(code::METHOD_NOT_FOUND)
    {
        let reason = "the server does not answer even an unknown method with -32601";
        return prober.recorder.not_tested_all(RULES, reason);
    }
    if prober.wants(&[&UNDECLARED]) {
        undeclared(prober, &client).await;
    }
    if prober.wants(&[&REMOVED]) {
        removed(prober, &client).await;
    }
}

async fn ask(prober: &Prober<'_>, client: &Client, method: &str, params: Value) -> Exchange {
    prober.ask(client, client.request(method, params)).await
}

/// Draws errors from the server, for the passive rules on their codes.
async fn unknown_names(prober: &Prober<'_>) {
    let tool = format!("{UNKNOWN_PREFIX}tool");
    let may_call = prober.run.plan.calls.skip_reason_if_named(&tool).is_none();
    for (list, method, params) in [
        (List::Tools, "tools/call", json!({"name": tool, "arguments": {}})),
        (List::Prompts, "prompts/get", json!({"name": format!("{UNKNOWN_PREFIX}prompt")})),
        (
            List::Resources,
            "resources/read",
            json!({"uri": format!("{UNKNOWN_PREFIX}scheme://resource")}),
        ),
    ] {
        if prober.opening.declares(list.capability())
            && (list != List::Tools || may_call)
            && let Some(client) = prober.main(error_codes::RULES).await
        {
            ask(prober, &client, method, params).await;
        }
    }
}

async fn undeclared(prober: &Prober<'_>, client: &Client) {
    prober.recorder.not_applicable(&UNDECLARED, "the server has tools, resources and prompts");
    // An undeclared list that has entries is reported as a missing capability.
    let is_absent = |list: &List| {
        prober.opening.capabilities.is_object()
            && !prober.opening.declares(list.capability())
            && prober.listings.entries(*list).is_empty()
    };
    for list in [List::Tools, List::Resources, List::Prompts].into_iter().filter(is_absent) {
        let exchange = ask(prober, client, list.method(), Value::Null).await;
        let situation = format!("{} is not declared", list.capability());
        // An empty list does a client no harm.
        let severity = if exchange.result().is_some() { Severity::Note } else { Severity::Warning };
        if !check(&prober.recorder, &UNDECLARED, &situation, &exchange, severity) {
            return;
        }
    }
}

async fn removed(prober: &Prober<'_>, client: &Client) {
    let resource = json!({"uri": format!("{UNKNOWN_PREFIX}scheme://resource")});
    for (method, params) in [
        ("ping", Value::Null),
        ("logging/setLevel", json!({"level": "info"})),
        ("resources/subscribe", resource.clone()),
        ("resources/unsubscribe", resource),
    ] {
        let exchange = ask(prober, client, method, params).await;
        // The Rust SDK wants a name header for the last two, which is a rejection all the same.
        if exchange.status() == Some(400) && exchange.error_code() == Some(code::HEADER_MISMATCH) {
            continue;
        }
        let situation = format!("revision {} has no such method", prober.revision);
        if !check(&prober.recorder, &REMOVED, &situation, &exchange, Severity::Warning) {
            return;
        }
    }
}

fn check(
    recorder: &CheckRecorder,
    rule: &'static Rule,
    situation: &str,
    exchange: &Exchange,
    severity: Severity,
) -> bool {
    if is_denied(exchange) {
        recorder.not_tested(rule, "the probe was denied by a gateway");
        return false;
    }
    recorder.check(rule, exchange.error_code() == Some(code::METHOD_NOT_FOUND), || {
        let pointer = if exchange.result().is_some() { "/result" } else { "/error/code" };
        FindingDraft::new(
            exchange.sent.method(),
            format!("{situation}, but the server {}", exchange.outcome()),
        )
        .exchange(exchange, pointer)
        .at_most(severity)
    })
}
