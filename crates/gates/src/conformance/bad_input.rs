//! Input that is no request of the server's: an unknown notification, broken JSON, malformed requests.

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::envelope::NOTIFICATION_UNANSWERED;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::{Prober, Reaction};
use mcpassay_wire::{Client, Event, Exchange, Failure, Outgoing, Pairing, code};

const UNKNOWN_NOTIFICATION: &str = "notifications/mcpassay/no-such-notification";

rules! {
    gate: CONFORMANCE;
    PARSE_ERROR: "rpc-parse-error", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#error-codes",
        expects: "A message that is not JSON gets error -32700.",
        why: "Without it, whoever sent a damaged message waits for a timeout and looks for the bug in the wrong place.",
        repair: "Catch the parser's exception, and answer with error -32700 and no id.",
    }
    INVALID_REQUEST: "rpc-invalid-request", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#error-codes",
        expects: "JSON that is not a JSON-RPC 2.0 request gets error -32600.",
        why: "That code tells a client's author that the envelope is wrong, rather than the method or the server.",
        repair: "Before dispatching, check that `jsonrpc` is \"2.0\" and `method` is a string, and answer -32600 otherwise.",
    }
    SURVIVES: "rpc-survives-bad-input", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        covers: [],
        expects: "After a message that it cannot use, the server still answers the next request.",
        why: "One damaged or unfamiliar message takes away every tool until the user restarts the host.",
        repair: "Catch errors for each message inside the read loop, report them, and read on.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    let rules = [&NOTIFICATION_UNANSWERED, &PARSE_ERROR, &INVALID_REQUEST, &SURVIVES];
    let Some(client) = prober.scratch(&rules).await else { return };
    if prober.control(&client, &rules).await.is_some()
        && unknown_notification(prober, &client).await.is_some()
        && malformed(prober, &client).await.is_some()
    {
        prober.recorder.pass(&SURVIVES);
    }
}

/// None, here and below, once the connection is lost.
async fn unknown_notification(prober: &Prober<'_>, client: &Client) -> Option<()> {
    let mut tap = client.tap();
    let notification = client.notification(UNKNOWN_NOTIFICATION, json!({}));
    let exchange = send(prober, client, "an unknown notification", notification).await?;
    let events = tap.so_far();
    // The passive rules check a response in the body of the notification's own POST.
    let response = events.iter().find_map(|event| match event {
        Event::Received(message) if matches!(message.pairing, Pairing::Follows(_)) => Some(message),
        _ => None,
    });
    match response {
        Some(response) => {
            let draft = FindingDraft::server("an unknown notification got a response");
            let draft = draft.evidence([exchange.sent.evidence()]).at(response, "/error");
            prober.recorder.fail(&NOTIFICATION_UNANSWERED, draft);
        }
        None => prober.recorder.pass(&NOTIFICATION_UNANSWERED),
    }
    Some(())
}

async fn malformed(prober: &Prober<'_>, client: &Client) -> Option<()> {
    let request = || prober.heartbeat(client);
    let no_method = request().edit(|json| {
        json.as_object_mut().and_then(|members| members.shift_remove("method"));
    });
    let old_version = request().edit(|json| json["jsonrpc"] = "1.0".into());
    let truncated = request().bytes(r#"{"jsonrpc":"2.0","id":"mcpassay-cut","method":"#);
    for (what, outgoing, rule, code) in [
        ("a request with no method", no_method, &INVALID_REQUEST, code::INVALID_REQUEST),
        (
            "a request with \"jsonrpc\": \"1.0\"",
            old_version,
            &INVALID_REQUEST,
            code::INVALID_REQUEST,
        ),
        ("truncated JSON", truncated, &PARSE_ERROR, code::PARSE_ERROR),
    ] {
        if prober.wants(&[rule, &SURVIVES]) {
            check_code(
                &prober.recorder,
                rule,
                code,
                what,
                &send(prober, client, what, outgoing).await?,
            );
        }
    }

    // No revision says what the answer to these is.
    if prober.wants(&[&SURVIVES]) {
        let null_params = request().edit(|json| json["params"] = Value::Null);
        send(prober, client, "a request with null params", null_params).await?;
        if !prober.revision.has(revision::BATCHES) {
            let batch = request().edit(|json| *json = json!([json.take()]));
            send(prober, client, "a batch", batch).await?;
        }
    }
    Some(())
}

/// Sends it, and reports a server that serves nothing afterwards.
async fn send(
    prober: &Prober<'_>,
    client: &Client,
    what: &str,
    outgoing: Outgoing,
) -> Option<Exchange> {
    let Reaction { exchange, follow_up } = prober.send_optional(client, outgoing).await;
    if is_denied(&follow_up) {
        let reason = "a gateway denied the requests that follow a malformed one";
        prober.recorder.not_tested_all(RULES, reason);
        return None;
    }
    let Some(failure) = follow_up.failure() else { return Some(exchange) };
    // A server may hang up on a client that breaks the protocol, though few users thank it for that.
    let has_hung_up = match failure {
        Failure::Exited(exit) => exit.is_success(),
        _ => follow_up.status() == Some(404),
    };
    // No revision says what becomes of a batch where there are none.
    let is_excused = has_hung_up && exchange.sent.method() != UNKNOWN_NOTIFICATION
        || exchange.sent.json.is_array();
    let message =
        format!("after {what}, the next request failed: the server {}", follow_up.outcome());
    let draft =
        FindingDraft::server(message).evidence([exchange.sent.evidence()]).exchange(&follow_up, "");
    prober.recorder.fail(&SURVIVES, draft.at_most_if(is_excused, Severity::Warning));
    None
}

fn check_code(
    recorder: &CheckRecorder,
    rule: &'static Rule,
    code: i64,
    what: &str,
    exchange: &Exchange,
) {
    if is_denied(exchange) {
        return recorder.not_tested(rule, "the probe was denied by a gateway");
    }
    recorder.check(rule, exchange.error_code() == Some(code), || {
        let outcome = match exchange.failure() {
            Some(Failure::TimedOut { .. }) => "said nothing".to_owned(),
            _ => exchange.outcome(),
        };
        // The official SDKs say nothing on stdio, and over HTTP use any of the codes for bad input.
        let is_like_sdks = match exchange.status() {
            Some(500..) => false,
            Some(400) => exchange.error_code().is_none_or(|code| {
                [code::PARSE_ERROR, code::INVALID_REQUEST, code::INVALID_PARAMS].contains(&code)
            }),
            _ => exchange.reply.is_err(),
        };
        let pointer = if exchange.result().is_some() { "/result" } else { "/error/code" };
        FindingDraft::server(format!("sent {what}, the server {outcome}"))
            .exchange(exchange, pointer)
            .at_most_if(is_like_sdks, Severity::Note)
    });
}
