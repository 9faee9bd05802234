//! What only a slow call shows: whether others are served meanwhile, and whether it can be cancelled.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::draft::named;
use mcpassay_engine::fixtures::{Role, ToolCall};
use mcpassay_engine::passive::progress;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::Transport;
use mcpassay_wire::{Client, Event, Exchange, Pending, Received, Tap};

use super::cancellation;

/// How long a call that reports no progress is given to get under way.
const HEAD_START: Duration = Duration::from_millis(80);
/// With less of a call left than this, its end races with whatever we send.
const MARGIN: Duration = Duration::from_millis(150);
const TOO_QUICK: &str =
    "the call was over too soon; name one that takes a second or so under fixtures.slow";

rules! {
    gate: CONFORMANCE;
    DOES_NOT_BLOCK: "rpc-slow-call-does-not-block", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        covers: [],
        expects: "Other requests are answered while a slow call runs.",
        why: "One slow call stalls every other, a cancellation is read too late, and a host whose pings go unanswered drops the server.",
        repair: "Handle each request in a task of its own, and move blocking work off the event loop to a thread or a process.",
    }
    HONOURED: "cancel-honoured", Warning, ALL, ANY => {
        source: "2026-07-28/basic/patterns/cancellation#behavior-requirements",
        covers: ["cancel-no-response", "cancel-work-stops", "stdio-silent-after-cancel"],
        expects: "Once a request is cancelled, its work stops and nothing more is sent for it.",
        why: "The user pressed stop, yet the work goes on, with its cost and its side effects.",
        repair: "Pass the request's cancellation signal to the work, check it between steps, and send no response once it is set.",
    }
}

/// A call that is under way.
struct Running {
    pending: Pending,
    tap: Tap,
}

impl Running {
    async fn start(client: &Client, call: &ToolCall) -> Self {
        let mut tap = client.tap();
        let pending = client.send(client.request("tools/call", call.params()).probe());
        tap.find(HEAD_START, |event| report_on(&pending, event)).await;
        Self { pending, tap }
    }
}

fn report_on(call: &Pending, event: &Event) -> Option<Arc<Received>> {
    let Event::Received(message) = event else { return None };
    let token = message.json()["params"].get("progressToken");
    (token.is_some() && token == call.sent().progress_token()).then(|| message.clone())
}

pub async fn run(prober: &Prober<'_>) {
    let (recorder, mut rules) = (&prober.recorder, vec![&DOES_NOT_BLOCK]);
    if cancellation::is_by_notification(prober, &[&HONOURED]) {
        rules.push(&HONOURED);
    }
    let named = prober.tool_fixtures(Role::Slow, &rules).first().copied().cloned();
    let is_named = named.is_some();
    let Some(call) = named.or_else(|| prober.baseline.behavior.slow.clone()) else { return };
    let traffic = progress::RULES.iter().copied().filter(|_| is_named);
    let wanted: Vec<_> = rules.iter().copied().chain(traffic).collect();
    let Some(client) = prober.main(&wanted).await else { return };

    let (slow, other) = overlap(prober, &client, &call).await;
    if !is_success(&slow) {
        let reason = format!("the slow call did not succeed: the server {}", slow.outcome());
        return rules.iter().for_each(|rule| recorder.not_tested_since(rule, &reason));
    }
    let mut verdict = is_held_up(&slow, &other);
    // A busy machine can hold up one request, so it has to happen twice.
    if verdict == Some(true) && recorder.wants(&DOES_NOT_BLOCK) {
        let (slow, other) = overlap(prober, &client, &call).await;
        verdict = is_held_up(&slow, &other);
    }
    let Some(is_blocking) = verdict else {
        return rules.iter().for_each(|rule| recorder.not_tested_since(rule, TOO_QUICK));
    };
    recorder.check(&DOES_NOT_BLOCK, !is_blocking, || {
        let (whole, waited) = (text::duration(slow.elapsed), text::duration(other.elapsed));
        let said = format!("during a call of {whole}, {} waited {waited}", other.sent.method());
        // A stdio server has one client, and may well serve it in order.
        let is_private = recorder.transport == Some(Transport::Stdio) && !is_named;
        FindingDraft::new(subject(&call), said)
            .evidence([slow.sent.evidence()])
            .exchange(&other, "")
            .at_most_if(is_private, Severity::Note)
    });

    if !rules.iter().any(|rule| rule.id == HONOURED.id && recorder.wants(rule)) {
        return;
    }
    if is_blocking {
        recorder.not_tested_since(&HONOURED, "the server reads nothing while the slow call runs");
    } else if client.transport() == Transport::Http && client.session().is_none() {
        let reason = "without sessions a server cannot tell whose request is cancelled";
        recorder.not_tested_since(&HONOURED, reason);
    } else {
        cancel(prober, &client, &call, slow.elapsed, is_named).await;
    }
}

/// The slow call, and a quick request that was sent while it ran.
async fn overlap(prober: &Prober<'_>, client: &Client, call: &ToolCall) -> (Exchange, Exchange) {
    let running = Running::start(client, call).await;
    let other = client.send(prober.heartbeat(client));
    let slow = running.pending.settled().await;
    prober.session.note_failure(&slow).await;
    (slow, other.give_up_after(Duration::from_secs(2)).await)
}

/// None if the two did not overlap for long enough to tell.
fn is_held_up(slow: &Exchange, other: &Exchange) -> Option<bool> {
    let left = (slow.sent.at + slow.elapsed).saturating_sub(other.sent.at);
    (left >= MARGIN && other.reply.is_ok()).then(|| other.elapsed > left.mul_f64(0.8))
}

/// `usual` is how long the call takes when it is left alone.
async fn cancel(
    prober: &Prober<'_>,
    client: &Client,
    call: &ToolCall,
    usual: Duration,
    is_named: bool,
) {
    let recorder = &prober.recorder;
    let Running { pending, mut tap } = Running::start(client, call).await;
    let Some(notice) = client.cancellation(pending.sent()) else { return };
    let notice = client.exchange(notice.probe()).await;
    // By the time that this is answered, the server has read the cancellation.
    let fence = prober.ask(client, prober.heartbeat(client)).await;
    if fence.reply.is_err() {
        let said = format!("after the call was cancelled, the server {}", fence.outcome());
        let evidence = [pending.sent().evidence(), notice.sent.evidence()];
        let draft = FindingDraft::new(subject(call), said).evidence(evidence).exchange(&fence, "");
        return recorder.fail(&HONOURED, draft);
    }
    let (read_at, due_at) = (fence.sent.at + fence.elapsed, pending.sent().at + usual);
    let is_rejected = notice.response.as_ref().is_some_and(|response| !response.is_success());
    if is_rejected {
        return recorder.not_tested_since(&HONOURED, "the server rejected the cancellation");
    }
    if read_at + MARGIN > due_at {
        return recorder.not_tested_since(&HONOURED, TOO_QUICK);
    }
    let ending = pending.within(due_at - read_at + usual / 4 + MARGIN).await;
    let response = ending.as_ref().and_then(Exchange::message);
    if response.is_some_and(|response| response.at < notice.sent.at) {
        return recorder.not_tested_since(&HONOURED, TOO_QUICK);
    }
    // The step that was under way may still be reported.
    let events = tap.so_far();
    let reports = events.iter().filter_map(|event| report_on(&pending, event));
    let late: Vec<_> = reports.filter(|report| report.at > read_at + HEAD_START).collect();
    let went_on = late.last().filter(|_| late.len() > 1);
    let reported = format!("sent {}", text::count(late.len(), "more progress report"));
    let (action_text, proof) = match (went_on, response) {
        (None, None) => return recorder.pass(&HONOURED),
        (Some(report), None) => (reported, report),
        (Some(_), Some(response)) => (format!("{reported} and a response"), response),
        (None, Some(response)) => ("still sent a response".to_owned(), response),
    };
    // The Python SDK stops the work, and answers with an error.
    let has_stopped = went_on.is_none() && proof.json().get("error").is_some();
    let draft = FindingDraft::new(
        subject(call),
        format!("after the call was cancelled, the server {action_text}"),
    )
    .evidence([pending.sent().evidence(), notice.sent.evidence(), proof.evidence("")]);
    // A server may finish work that cannot be cancelled, and only the user knows whether this can.
    let may_be_atomic = went_on.is_none() && !is_named;
    recorder.fail(&HONOURED, draft.at_most_if(has_stopped || may_be_atomic, Severity::Note));
}

fn subject(call: &ToolCall) -> String {
    named("tool", &call.tool)
}
