//! Ending, dropping and resuming the event stream of a request.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::fixtures::Role;
use mcpassay_engine::passive::http::LAST_EVENT_ID;
use mcpassay_engine::prelude::*;
use mcpassay_wire::http::{Method, Response};
use mcpassay_wire::{Client, Event, Exchange, Pending, Received, Sent};

use super::probe::{HttpProbe, WAIT_LIMIT};

/// For the rest of a slow call that was resumed.
const MAX_CALL: Duration = Duration::from_secs(5);
const NO_IDS: &str = "the server's answers have no event ids, so they cannot be resumed";

rules! {
    gate: CONFORMANCE;
    ENDS: "http-stream-ends-after-response", Warning, revision::STREAMABLE_HTTP, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#receiving-messages",
        expects: "A request's event stream ends once its response has been sent.",
        why: "Every request otherwise ties up a connection, and a client that reads to the end never gets there.",
        repair: "End the HTTP response right after writing the event that holds the result or error.",
    }
    REPLAYS_OWN: "http-replay-same-stream", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#resumability-and-redelivery",
        expects: "A resumed stream replays only its own messages.",
        why: "The client gets other requests' messages a second time, and acts on them again.",
        repair: "Store each event with the id of its stream, and replay only the stream that `Last-Event-ID` belongs to.",
    }
    DROP_IS_NOT_CANCEL: "http-disconnect-not-cancel", Warning, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#sending-messages-to-the-server",
        expects: "A call goes on when its connection drops, and its response can be fetched by resuming.",
        why: "Proxies cut long connections, and the client comes back expecting the result of work that was thrown away.",
        repair: "In these revisions, stop a call only on `notifications/cancelled` or when its session ends.",
    }
}

pub async fn ending(http_probe: &HttpProbe<'_>) {
    let Some(control) =
        http_probe.control(&[&ENDS]).await.filter(|_| http_probe.recorder.wants(&ENDS))
    else {
        return;
    };
    let Some(client) = http_probe.session.client().await else { return };
    // Many servers stream nothing but tool calls.
    let request = match http_probe.harmless_call().filter(|_| stream_of(control).is_none()) {
        Some(params) => client.request("tools/call", params),
        None => http_probe.plain(&client),
    };
    let mut tap = client.tap();
    let answer = http_probe.ask(&client, request).await;
    let Some(stream) = stream_of(&answer) else {
        return http_probe
            .recorder
            .not_applicable_all(&[&ENDS], "the server did not answer with an event stream");
    };
    let ended = tap.find(WAIT_LIMIT, |event| is_end_of(event, &stream.request).then_some(())).await;
    http_probe.recorder.check(&ENDS, ended.is_some(), || {
        let waited = text::duration(WAIT_LIMIT);
        FindingDraft::server(format!(
            "the stream for {} was still open {waited} after its response",
            answer.sent.method()
        ))
        .evidence(answer.http_evidence(Some("content-type")))
    });
}

pub async fn replay(http_probe: &HttpProbe<'_>, client: &Client) {
    if !http_probe.wants(&[&REPLAYS_OWN]) {
        return;
    }
    let mut tap = client.tap();
    let first = http_probe.ask(client, http_probe.plain(client)).await;
    let Some(id) = tap.so_far().iter().find_map(|event| event_id(event, &first.sent)) else {
        return http_probe.recorder.not_applicable_all(&[&REPLAYS_OWN], NO_IDS);
    };
    let second = http_probe.ask(client, http_probe.plain(client)).await;
    let resumed = resume(client, &id);
    // A replay is written at once, so it is here by the time that a later request has been answered.
    http_probe.ask(client, http_probe.plain(client)).await;
    if !resumed
        .response(WAIT_LIMIT / 8)
        .await
        .is_some_and(|it| it.is_success() && it.is_event_stream())
    {
        return http_probe
            .recorder
            .not_applicable_all(&[&REPLAYS_OWN], "the server did not resume a finished stream");
    }
    http_probe.ask(client, http_probe.plain(client)).await;
    match tap.so_far().iter().find_map(|event| answer_on(event, resumed.sent(), &second.sent)) {
        Some(stranger) => {
            let draft = FindingDraft::server(
                "resuming one request's stream replayed the response to another",
            )
            .evidence([first.sent.evidence(), second.sent.evidence()])
            .evidence([
                resumed.sent().full_evidence(Some(LAST_EVENT_ID)),
                stranger.evidence("/id"),
            ]);
            http_probe.recorder.fail(&REPLAYS_OWN, draft);
        }
        None => http_probe.recorder.pass(&REPLAYS_OWN),
    }
}

pub async fn drop_and_resume(http_probe: &HttpProbe<'_>, client: &Client) {
    let rules = &[&DROP_IS_NOT_CANCEL];
    let Some(slow) =
        http_probe.fixtures(Role::Slow, rules).pop().filter(|_| http_probe.wants(rules))
    else {
        return;
    };
    let mut tap = client.tap();
    let params = json!({"name": slow.tool, "arguments": slow.arguments});
    let call = client.send(client.request("tools/call", params).probe());
    let sent = call.sent().clone();
    let id = tokio::select! {
        biased;
        id = tap.find(MAX_CALL, |event| event_id(event, &sent)) => id,
        _ = call.settled() => None,
    };
    let Some(id) = id else { return http_probe.recorder.not_applicable_all(rules, NO_IDS) };
    if call.outcome().is_some() {
        return http_probe
            .recorder
            .not_tested_all(rules, "the slow call had ended before its stream could be dropped");
    }
    drop(call);
    // This gives the server time to notice.
    http_probe.ask(client, http_probe.plain(client)).await;

    let resumed = resume(client, &id);
    let mut is_polling = false;
    let end = tap.find(MAX_CALL, |event| {
        is_polling |= matches!(event, Event::StreamEvent(stream, event)
            if Arc::ptr_eq(&stream.request, resumed.sent()) && event.retry.is_some());
        let answer = answer_on(event, resumed.sent(), &sent);
        (answer.is_some() || is_end_of(event, resumed.sent())).then_some(answer)
    });
    let end = end.await;
    let is_resumed = resumed.response(Duration::ZERO).await.is_some_and(|it| it.is_event_stream());
    match end {
        Some(Some(answer)) if answer.json().get("result").is_some() => {
            http_probe.recorder.pass(&DROP_IS_NOT_CANCEL)
        }
        Some(None) if is_resumed && !is_polling => {
            let draft = FindingDraft::server(
                "after a call's connection was dropped, its resumed stream ended with no response",
            )
            .evidence([
                sent.evidence(),
                Evidence::observed("closed the connection, without cancelling"),
            ])
            .evidence([resumed.sent().full_evidence(Some(LAST_EVENT_ID))]);
            http_probe.recorder.fail(&DROP_IS_NOT_CANCEL, draft);
        }
        _ => http_probe.recorder.not_tested_all(
            rules,
            "resuming the dropped stream did not show what became of the call",
        ),
    }
}

fn resume(client: &Client, event_id: &str) -> Pending {
    client.send(client.bodiless(Method::GET).header(LAST_EVENT_ID, event_id).probe())
}

/// The stream of the POST itself, if the reply came on that.
fn stream_of(exchange: &Exchange) -> Option<&Arc<Response>> {
    let response = exchange.message()?.channel.response()?;
    (response.is_event_stream() && Arc::ptr_eq(&response.request, &exchange.sent))
        .then_some(response)
}

fn is_end_of(event: &Event, request: &Arc<Sent>) -> bool {
    matches!(event, Event::StreamEnded(response) if Arc::ptr_eq(&response.request, request))
}

fn event_id(event: &Event, request: &Arc<Sent>) -> Option<String> {
    let Event::StreamEvent(response, event) = event else { return None };
    event.id.clone().filter(|id| !id.is_empty() && Arc::ptr_eq(&response.request, request))
}

/// The response to `request`, if it came on the stream that `opener` opened.
fn answer_on(event: &Event, opener: &Arc<Sent>, request: &Sent) -> Option<Arc<Received>> {
    let Event::Received(message) = event else { return None };
    let is_it = Arc::ptr_eq(&message.channel.response()?.request, opener)
        && message.method().is_none()
        && message.json().get("id") == request.id();
    is_it.then(|| message.clone())
}
