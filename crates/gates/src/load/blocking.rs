//! Whether a slow tool holds up requests that have nothing to do with it.

use std::cmp::Reverse;
use std::time::Duration;

use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_wire::{Exchange, lock};

use super::Request;
use super::request_error::RequestError;
use super::results::LoadResults;
use super::round::Round;

/// A tool is tried if even its quickest call took this long.
const SLOW: Duration = Duration::from_millis(40);
const MAX_TRIED: usize = 5;
/// A busy machine can hold up a request, so it has to happen each time.
const TRIES: usize = 3;
/// The one that waited must have taken longer than this many on an idle server.
const IDLE_HEARTBEATS: usize = 4;
/// Of what was left of the slow call.
const HELD_UP: f64 = 0.8;

rules! {
    gate: LOAD;
    NO_BLOCKING: "load-no-blocking", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "While a slow tool of the workload runs, an unrelated request is answered at once.",
        why: "Every client waits for every other's slow call, so latency grows with the number of users.",
        repair: "Move the tool's blocking work off the event loop, to a thread or a process, or use an asynchronous call for it.",
    }
}

/// Calls each slow tool alone, once the load is over, with a heartbeat sent in the middle.
pub async fn probe(results: &LoadResults<'_>) {
    let (recorder, shared_state) = (&results.cx.recorder, &results.shared_state);
    let Some(round) = results.reported().filter(|_| recorder.wants(&NO_BLOCKING)) else { return };
    let rows = round.tally().rows;
    let calls =
        shared_state.jobs.iter().filter(|job| rows[job.row].errors < rows[job.row].requests);
    let calls = calls.filter_map(|job| {
        let request = job.operation.requests().first().filter(|first| first.tool().is_some())?;
        Some((rows[job.row].times.shortest(), job.row, request))
    });
    let mut slow: Vec<_> = calls.filter(|(shortest, ..)| *shortest >= SLOW).collect();
    slow.sort_by_key(|(shortest, ..)| Reverse(*shortest));
    if slow.is_empty() {
        let reason =
            format!("no tool of the workload always took {} or more", text::duration(SLOW));
        return recorder.not_applicable(&NO_BLOCKING, &reason);
    }
    for (shortest, row, request) in slow.into_iter().take(MAX_TRIED) {
        let tool = request.tool().unwrap_or_default();
        results.cx.run.step(&format!("seeing whether {tool} blocks other requests"));
        for tries in 1..=TRIES {
            let (call, other) = overlap(results, round, row, request, shortest).await;
            let left = (call.sent.at + call.elapsed).saturating_sub(other.sent.at);
            if call.reply.is_err() || other.reply.is_err() {
                recorder.not_tested(
                    &NO_BLOCKING,
                    "after the load, the slow tool or a heartbeat got no reply",
                );
                break;
            } else if left < SLOW / 2 {
                recorder.not_applicable(&NO_BLOCKING, "the tools were slow only under load");
                break;
            } else if other.elapsed < left.mul_f64(HELD_UP) {
                recorder.pass(&NO_BLOCKING);
                break;
            } else if !is_quick_alone(results, &other).await {
                recorder
                    .not_tested(&NO_BLOCKING, "the server is slow to answer even when it is idle");
                break;
            } else if tries == TRIES {
                let [whole, waited] = [call.elapsed, other.elapsed].map(text::duration);
                let message = format!(
                    "the tool blocks other requests: during a call of {whole}, {} waited {waited}",
                    other.sent.method()
                );
                let evidence = [call.sent.evidence()].into_iter().chain(other.evidence(""));
                recorder.fail(
                    &NO_BLOCKING,
                    FindingDraft::new(named("tool", tool), message).evidence(evidence),
                );
            }
        }
    }
}

async fn overlap(
    results: &LoadResults<'_>,
    round: &Round,
    row: usize,
    request: &Request,
    shortest: Duration,
) -> (Exchange, Exchange) {
    let shared_state = &results.shared_state;
    let call = async {
        let call = shared_state.send(&shared_state.control, request).await;
        // It is counted with the load, so that our count stays the server's.
        let (field, request_error) = (&round.field, RequestError::of(&call));
        lock(&field.tallies[0]).count_afterwards(row, field.last_second(), request_error.as_ref());
        call
    };
    let other = async {
        tokio::time::sleep((shortest / 4).min(SLOW)).await;
        shared_state.control.exchange(shared_state.control.heartbeat()).await
    };
    tokio::join!(call, other)
}

/// A distant or starved server is slow to answer whether or not a tool is running.
async fn is_quick_alone(results: &LoadResults<'_>, held_up: &Exchange) -> bool {
    let control = &results.shared_state.control;
    let mut spent = Duration::ZERO;
    for _ in 0..IDLE_HEARTBEATS {
        spent += control.exchange(control.heartbeat()).await.elapsed;
    }
    spent < held_up.elapsed
}
