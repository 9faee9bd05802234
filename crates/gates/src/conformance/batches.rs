//! JSON-RPC batches, in the one revision that has them.

use std::time::Duration;

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::Transport;
use mcpassay_wire::Event;

/// How long after the batch's first response the others may come.
const STRAGGLERS: Duration = Duration::from_secs(2);

rules! {
    gate: CONFORMANCE;
    ACCEPTED: "rpc-batch-accepted", Error, revision::BATCHES, &[Transport::Stdio, Transport::Http] => {
        source: "2025-03-26/basic/index#batching",
        expects: "Every request in an array of requests is answered.",
        why: "A 2025-03-26 client may batch at any time, and all that is in the batch then fails.",
        repair: "Handle an array by serving each message in it, or stop agreeing to 2025-03-26.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    let Some(client) = prober.scratch(&[&ACCEPTED]).await else { return };
    if prober.control(&client, &[&ACCEPTED]).await.is_none() {
        return;
    }
    let requests = [prober.heartbeat(&client).json, prober.heartbeat(&client).json];
    let mut awaited: Vec<_> = requests.iter().map(|request| &request["id"]).collect();
    let mut tap = client.tap();
    let batch = prober.ask(&client, client.message(json!(requests))).await;
    if is_denied(&batch) {
        return prober.recorder.not_tested(&ACCEPTED, "the probe was denied by a gateway");
    }
    let is_taken_up = batch.message().is_some_and(|reply| awaited.contains(&&reply.json()["id"]));
    if is_taken_up {
        let all_answered = tap.find(STRAGGLERS, |event| {
            let Event::Received(reply) = event else { return None };
            awaited.retain(|id| reply.method().is_some() || reply.json()["id"] != **id);
            awaited.is_empty().then_some(())
        });
        all_answered.await;
    }
    prober.recorder.check(&ACCEPTED, awaited.is_empty(), || {
        let what = if is_taken_up { "answered only one".to_owned() } else { batch.outcome() };
        FindingDraft::server(format!("sent a batch of two requests, the server {what}"))
            .exchange(&batch, "/error")
    });
}
