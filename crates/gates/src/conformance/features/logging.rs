//! Asking for logs, so that the passive rules have some to judge, and asking wrongly.

use std::time::Duration;

use mcpassay_model::Era;
use mcpassay_wire::{Client, Event, Pending, code, meta};

use super::asker::Asker;
use crate::passive::logs;
use crate::passive::shapes::notifications::LOG_SHAPE;
use crate::prelude::*;

const SET_LEVEL: &str = "logging/setLevel";
const INVENTED: &str = "mcpassay-no-such-level";
/// How many read-only tools are called again in search of one that logs.
const MOST_TOOLS: usize = 5;
const ACKNOWLEDGMENT_WAIT: Duration = Duration::from_secs(1);

rules! {
    gate: Conformance;
    SET_LEVEL_SERVED: "log-set-level-served", Warning, LEGACY, ANY => {
        source: "2025-11-25/server/utilities/logging#setting-log-level",
        expects: "A server that declares `logging` accepts `logging/setLevel`.",
        why: "Some hosts set a level as soon as they connect, and take a failure for a broken server.",
        repair: "Remember the level and answer with `{}`, or stop declaring the capability.",
    }
    INVALID_LEVEL: "log-invalid-level-code", Warning, ALL, ANY => {
        source: "2026-07-28/server/utilities/logging#error-handling",
        expects: "A log level that does not exist gives error -32602.",
        why: "Otherwise a client that misspells a level gets no logs, or all of them, and no hint why.",
        repair: "Accept only the eight levels of syslog, and answer any other with error -32602.",
    }
}

pub async fn run(asker: &Asker<'_>) {
    let passive = [logs::RULES, &[&LOG_SHAPE]].concat();
    let is_declared = asker.opening.declares("logging");
    if is_declared {
        let reason = "the server sent no log while it was asked for them; give a read-only tool that logs its arguments under tools.examples";
        asker.sheet.leave_all(&passive, reason);
    } else {
        asker.sheet.rule_out_all(&[RULES, &passive].concat(), "the server does not offer logging");
    }
    // A server that floods us with logs has sent enough of them.
    let wants_logs = asker.wants(&passive) && !asker.sheet.has_failed(logs::RATE_LIMITED.id);
    match asker.revision.era() {
        Era::Legacy if is_declared => by_session(asker, wants_logs).await,
        Era::Legacy => {}
        Era::Modern => by_request(asker, is_declared, wants_logs).await,
    }
}

async fn by_session(asker: &Asker<'_>, wants_logs: bool) {
    if !wants_logs && !asker.needs(RULES) {
        return;
    }
    let Some(client) = asker.client().await else { return };
    let set = |level: &str| asker.ask(&client, client.request(SET_LEVEL, json!({"level": level})));
    let debug = set("debug").await;
    if crate::survey::is_denied(&debug) {
        return asker
            .sheet
            .leave_all(RULES, "logging/setLevel was denied; pass credentials that allow it");
    }
    let is_served = asker.sheet.check(&SET_LEVEL_SERVED, debug.result().is_some(), || {
        let message =
            format!("the logging capability is declared, but the server {}", debug.outcome());
        Fault::new(SET_LEVEL, message).exchange(&debug, "/error")
    });
    if !is_served {
        return asker.sheet.not_tested(&INVALID_LEVEL, "no level can be set; mend that first");
    }
    if wants_logs
        && let Some(params) = find_logger(asker, &client, None).await
        && set("emergency").await.result().is_some()
    {
        asker.call("tools/call", params).await;
    }
    invalid_level(asker, SET_LEVEL, json!({"level": INVENTED})).await;
}

async fn by_request(asker: &Asker<'_>, is_declared: bool, wants_logs: bool) {
    let mut carrier = None;
    if wants_logs && let Some(client) = asker.client().await {
        let listening = if is_declared { listen(asker, &client).await } else { None };
        carrier = find_logger(asker, &client, Some("debug")).await;
        if let Some(params) = &carrier {
            asker.call("tools/call", at_level(params.clone(), "emergency")).await;
        }
        if let Some(cancellation) = listening.and_then(|open| client.cancellation(open.sent())) {
            client.send(cancellation.probe());
        }
    }
    if is_declared {
        // A server may read the level only where it has something to log.
        match carrier.or_else(|| calls(asker).next()) {
            Some(params) => invalid_level(asker, "tools/call", at_level(params, INVENTED)).await,
            None => invalid_level(asker, "server/discover", at_level(json!({}), INVENTED)).await,
        }
    }
}

fn at_level(mut params: Value, level: &str) -> Value {
    params["_meta"][meta::LOG_LEVEL] = level.into();
    params
}

fn calls(asker: &Asker) -> impl Iterator<Item = Value> + use<> {
    let calls = asker.repeatable_calls().into_iter().take(MOST_TOOLS);
    calls.map(|(name, arguments)| json!({"name": name, "arguments": arguments}))
}

/// Calls tools until one logs, and gives the parameters of that call.
async fn find_logger(asker: &Asker<'_>, client: &Client, level: Option<&str>) -> Option<Value> {
    let mut tap = client.tap();
    for params in calls(asker) {
        let asking = level.map_or_else(|| params.clone(), |level| at_level(params.clone(), level));
        asker.call("tools/call", asking).await?.result()?;
        let is_log = |event: &Event| matches!(event, Event::Received(message) if message.method() == Some(logs::METHOD));
        if tap.so_far().iter().any(is_log) {
            return Some(params);
        }
    }
    None
}

/// Opens a subscription, which logs could wrongly take for their way to the client.
async fn listen(asker: &Asker<'_>, client: &Client) -> Option<Pending> {
    let can_change = |kind: &&str| asker.opening.capabilities[*kind]["listChanged"] == true;
    let kind = ["tools", "prompts", "resources"].into_iter().find(can_change)?;
    if !asker.wants(&[&logs::REQUEST_SCOPED]) {
        return None;
    }
    let mut tap = client.tap();
    let filter = json!({"notifications": {format!("{kind}ListChanged"): true}});
    let pending = client.send(client.request("subscriptions/listen", filter).probe());
    let is_news = |event: &Event| matches!(event, Event::Received(_)).then_some(());
    tap.find(ACKNOWLEDGMENT_WAIT, is_news).await;
    Some(pending)
}

async fn invalid_level(asker: &Asker<'_>, method: &str, params: Value) {
    let deed = "given an invented log level";
    if let Some(attempt) = asker.attempt_work(&[&INVALID_LEVEL], deed, method, params).await {
        asker.sheet.check(&INVALID_LEVEL, attempt.code() == Some(code::INVALID_PARAMS), || {
            attempt.fault_of("server").milder_if(attempt.is_sdk_validator(), Severity::Note)
        });
    }
}
