//! Asking for logs, so that the passive rules have some to check, and asking wrongly.

use std::time::Duration;

use mcpassay_engine::passive::logs;
use mcpassay_engine::passive::shapes::notifications::LOG_SHAPE;
use mcpassay_engine::prelude::*;
use mcpassay_model::Era;
use mcpassay_wire::{Client, Event, Pending, code, meta};

use super::feature_prober::FeatureProber;

const SET_LEVEL: &str = "logging/setLevel";
const UNKNOWN_NAME: &str = "mcpassay-no-such-level";
/// How many read-only tools are called again in search of one that logs.
const MAX_TOOLS: usize = 5;
const ACKNOWLEDGMENT_WAIT: Duration = Duration::from_secs(1);

rules! {
    gate: CONFORMANCE;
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

pub async fn run(feature_prober: &FeatureProber<'_>) {
    let passive = [logs::RULES, &[&LOG_SHAPE]].concat();
    let is_declared = feature_prober.opening.declares("logging");
    if is_declared {
        let reason = "the server sent no log while it was asked for them; give a read-only tool that logs its arguments under tools.examples";
        feature_prober.recorder.not_tested_all(&passive, reason);
    } else {
        feature_prober
            .recorder
            .not_applicable_all(&[RULES, &passive].concat(), "the server does not offer logging");
    }
    // A server that floods us with logs has sent enough of them.
    let wants_logs = feature_prober.wants(&passive)
        && !feature_prober.recorder.has_failed(logs::RATE_LIMITED.id);
    match feature_prober.revision.era() {
        Era::Legacy if is_declared => by_session(feature_prober, wants_logs).await,
        Era::Legacy => {}
        Era::Modern => by_request(feature_prober, is_declared, wants_logs).await,
    }
}

async fn by_session(feature_prober: &FeatureProber<'_>, wants_logs: bool) {
    if !wants_logs && !feature_prober.needs(RULES) {
        return;
    }
    let Some(client) = feature_prober.session.client().await else { return };
    let set = |level: &str| {
        feature_prober.ask(&client, client.request(SET_LEVEL, json!({"level": level})))
    };
    let debug = set("debug").await;
    if mcpassay_engine::listing::is_denied(&debug) {
        return feature_prober
            .recorder
            .not_tested_all(RULES, "logging/setLevel was denied; pass credentials that allow it");
    }
    let is_served =
        feature_prober.recorder.check(&SET_LEVEL_SERVED, debug.result().is_some(), || {
            let message =
                format!("the logging capability is declared, but the server {}", debug.outcome());
            FindingDraft::new(SET_LEVEL, message).exchange(&debug, "/error")
        });
    if !is_served {
        return feature_prober
            .recorder
            .not_tested(&INVALID_LEVEL, "no level can be set; fix that first");
    }
    if wants_logs
        && let Some(params) = find_logger(feature_prober, &client, None).await
        && set("emergency").await.result().is_some()
    {
        feature_prober.call("tools/call", params).await;
    }
    invalid_level(feature_prober, SET_LEVEL, json!({"level": UNKNOWN_NAME})).await;
}

async fn by_request(feature_prober: &FeatureProber<'_>, is_declared: bool, wants_logs: bool) {
    let mut carrier = None;
    if wants_logs && let Some(client) = feature_prober.session.client().await {
        let listening = if is_declared { listen(feature_prober, &client).await } else { None };
        carrier = find_logger(feature_prober, &client, Some("debug")).await;
        if let Some(params) = &carrier {
            feature_prober.call("tools/call", at_level(params.clone(), "emergency")).await;
        }
        if let Some(cancellation) = listening.and_then(|open| client.cancellation(open.sent())) {
            client.send(cancellation.probe());
        }
    }
    if is_declared {
        // A server may read the level only where it has something to log.
        match carrier.or_else(|| calls(feature_prober).next()) {
            Some(params) => {
                invalid_level(feature_prober, "tools/call", at_level(params, UNKNOWN_NAME)).await
            }
            None => {
                invalid_level(feature_prober, "server/discover", at_level(json!({}), UNKNOWN_NAME))
                    .await
            }
        }
    }
}

fn at_level(mut params: Value, level: &str) -> Value {
    params["_meta"][meta::LOG_LEVEL] = level.into();
    params
}

fn calls(feature_prober: &FeatureProber) -> impl Iterator<Item = Value> + use<> {
    let calls = feature_prober.repeatable_calls().into_iter().take(MAX_TOOLS);
    calls.map(|(name, arguments)| json!({"name": name, "arguments": arguments}))
}

/// Calls tools until one logs, and gives the parameters of that call.
async fn find_logger(
    feature_prober: &FeatureProber<'_>,
    client: &Client,
    level: Option<&str>,
) -> Option<Value> {
    let mut tap = client.tap();
    for params in calls(feature_prober) {
        let asking = level.map_or_else(|| params.clone(), |level| at_level(params.clone(), level));
        feature_prober.call("tools/call", asking).await?.result()?;
        let is_log = |event: &Event| matches!(event, Event::Received(message) if message.method() == Some(logs::METHOD));
        if tap.so_far().iter().any(is_log) {
            return Some(params);
        }
    }
    None
}

/// Opens a subscription, which logs could wrongly take for their way to the client.
async fn listen(feature_prober: &FeatureProber<'_>, client: &Client) -> Option<Pending> {
    let can_change =
        |kind: &&str| feature_prober.opening.capabilities[*kind]["listChanged"] == true;
    let kind = ["tools", "prompts", "resources"].into_iter().find(can_change)?;
    if !feature_prober.wants(&[&logs::REQUEST_SCOPED]) {
        return None;
    }
    let mut tap = client.tap();
    let filter = json!({"notifications": {format!("{kind}ListChanged"): true}});
    let pending = client.send(client.request("subscriptions/listen", filter).probe());
    let is_news = |event: &Event| matches!(event, Event::Received(_)).then_some(());
    tap.find(ACKNOWLEDGMENT_WAIT, is_news).await;
    Some(pending)
}

async fn invalid_level(feature_prober: &FeatureProber<'_>, method: &str, params: Value) {
    let action_text = "given an unknown log level";
    if let Some(attempt) =
        feature_prober.attempt_work(&[&INVALID_LEVEL], action_text, method, params).await
    {
        feature_prober.recorder.check(
            &INVALID_LEVEL,
            attempt.code() == Some(code::INVALID_PARAMS),
            || attempt.draft_for("server").at_most_if(attempt.is_sdk_validator(), Severity::Note),
        );
    }
}
