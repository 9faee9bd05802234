//! Whether the thresholds held, the server lived, and the metrics are the server's rather than ours.

use std::time::Duration;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_model::load::{ThresholdVerdict, figure, milliseconds, percent};
use mcpassay_wire::Failure;

use super::Threshold;
use super::metrics::Metrics;
use super::rate::MAX_UNSENT_PERCENT;
use super::results::LoadResults;
use super::shared_state::SharedLoadState;
use super::threshold::Metric;
use crate::load::LoadGate;

const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);
/// A lost request at the very end is only an error.
const LONG_SILENCE: Duration = Duration::from_secs(1);
const TOO_BUSY: f64 = 0.9;
const TOO_LATE_MS: f64 = 5.0;

rules! {
    gate: LOAD;
    THRESHOLDS_HOLD: "load-thresholds-hold", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#responses",
        expects: "Under load, each threshold holds. Unless one says otherwise, at most 1% of requests fail.",
        why: "A server that is quick and correct for one client can be slow or broken for many.",
        repair: "Find what gives way first under this load: the slowest operation, a pool that runs dry, or a limit on the rate.",
    }
    SURVIVES: "load-server-survives", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#responses",
        expects: "The server still runs and answers when the load ends.",
        why: "Few requests fail in a server that has stopped, since few are sent, yet every client has lost it.",
        repair: "Look in the server's log for what ended or blocked it: memory, open files, a deadlock, or an uncaught error.",
    }
    GENERATOR_KEEPS_UP: "load-generator-keeps-up", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "mcpassay sends every request when it is due, and has time to spare.",
        why: "Otherwise the metrics show the limit of the load generator, and the server may be able to do more.",
        repair: "Give mcpassay cores that the server does not use, lower the load, or spread it over machines with `--export k6`.",
    }
}

pub fn check_thresholds(
    cx: &GateContext,
    shared_state: &SharedLoadState,
    metrics: &Metrics,
) -> Vec<ThresholdVerdict> {
    let check = |threshold: &Threshold| {
        let verdict = threshold.check(metrics);
        cx.recorder.check(&THRESHOLDS_HOLD, verdict.holds, || {
            broken(cx, shared_state, threshold, &verdict, metrics)
        });
        verdict
    };
    let verdicts: Vec<_> =
        cx.run.plan.gate::<LoadGate>().all_thresholds().iter().map(check).collect();
    let first_step = metrics.details.capacity.as_ref().filter(|found| found.rate.is_none());
    if let Some(why) = first_step.and_then(|found| found.steps.last()?.broken.as_ref())
        && verdicts.iter().all(|verdict| verdict.holds)
    {
        let draft =
            FindingDraft::server(format!("not even the lowest rate held: {why}")).cause("capacity");
        cx.recorder.fail(&THRESHOLDS_HOLD, draft.evidence([overview(metrics)]));
    }
    verdicts
}

fn broken<'a>(
    cx: &GateContext,
    shared_state: &SharedLoadState,
    threshold: &Threshold,
    verdict: &ThresholdVerdict,
    metrics: &Metrics,
) -> FindingDraft<'a> {
    let operation = threshold.operation.as_deref();
    let subject = operation.map_or_else(|| "server".to_owned(), |name| named("operation", name));
    let rows =
        operation.and_then(|name| metrics.row_of(name)).map(|row| shared_state.rows_under(row));
    let groups = metrics.tally.groups.iter();
    let worst = groups
        .filter(|((row, ..), _)| rows.as_ref().is_none_or(|rows| rows.contains(row)))
        .max_by_key(|(_, group)| group.count)
        .filter(|_| threshold.is_on_errors() || verdict.measured.is_none());
    let found = match &verdict.measured {
        Some(measured) => format!("{} does not hold: it was {measured}", threshold.text),
        None => format!("{} does not hold: no request of that kind was answered", threshold.text),
    };
    let Some(((row, kind, _), group)) = worst else {
        let draft =
            FindingDraft::new(subject, found).cause(&threshold.text).evidence([overview(metrics)]);
        return match threshold.metric == Metric::Rps && metrics.details.rate.is_none() {
            true => draft
                .help("Raise --connections if the server has room, or else find what limits it."),
            false => draft,
        };
    };
    let count = text::count(group.count as usize, &format!("{kind} error"));
    let message = format!("{found}, with {count} in which {}", group.message);
    let draft =
        FindingDraft::new(subject, message).cause(&threshold.text).evidence(group.evidence.clone());
    match shared_state.unlisted(cx, *row) {
        Some(help) => draft.help(help),
        None if metrics.tally.rows[*row].errors == metrics.tally.rows[*row].requests => draft
            .help("Every such request failed, so the cause may not be load. Try one alone first."),
        None => draft,
    }
}

pub fn overview(metrics: &Metrics) -> Evidence {
    let (details, latency) = (&metrics.details, &metrics.details.latency_ms);
    let [p50, p95, p99, max] =
        [latency.p50, latency.p95, latency.p99, latency.max].map(milliseconds);
    Evidence::observed(format!(
        "{} in {}, {} a second: p50 {p50}, p95 {p95}, p99 {p99}, max {max}",
        text::count(details.requests as usize, "request"),
        text::duration(metrics.window),
        figure(details.rps),
    ))
}

/// Whether the server is still there, after the latest round.
pub async fn check_survival(results: &LoadResults<'_>) -> bool {
    let (cx, shared_state) = (results.cx, &results.shared_state);
    let Some(round) = results.latest.as_ref().or(results.best.as_ref()) else { return false };
    let Metrics { tally, window, .. } = Metrics::of(round);
    let mut ending = shared_state.shared.iter().find_map(mcpassay_wire::Client::failure);
    let mut heartbeat = None;
    if tally.last_loss.is_some() && ending.is_none() {
        cx.run.step("asking whether the server is still there");
        let wait_limit = cx.run.server.options().timeout.min(HEARTBEAT_TIMEOUT);
        let exchange = shared_state
            .control
            .exchange(shared_state.control.heartbeat().timeout(wait_limit))
            .await;
        if exchange.reply.is_err() && exchange.response.is_none() {
            ending = cx.run.server.crash().await.map(Failure::Exited);
            heartbeat = Some(exchange);
        }
    }
    let when = tally.last_answer.map(|at| format!(" after {} of load", text::duration(at)));
    let has_gone_silent = tally.last_answer.is_some_and(|last| {
        tally.last_loss > Some(last) && window.saturating_sub(last) >= LONG_SILENCE.min(window / 2)
    });
    let when = when.unwrap_or_default();
    let draft = match (ending, heartbeat) {
        (Some(failure), _) => {
            let stderr =
                if let Failure::Exited(exit) = &failure { exit.stderr.clone() } else { None };
            let seen = Evidence::observed(format!("the server {failure}"));
            FindingDraft::server(format!("the server {failure}{when}"))
                .evidence(stderr.into_iter().chain([seen]))
        }
        (None, Some(exchange)) => {
            let (method, outcome) = (exchange.sent.method(), exchange.outcome());
            FindingDraft::server(format!(
                "the server stopped answering{when}; sent {method}, it {outcome}"
            ))
            .evidence(exchange.evidence(""))
        }
        (None, None) if has_gone_silent => {
            let lost = tally.groups.into_iter().filter(|((_, kind, _), _)| kind.is_loss());
            FindingDraft::server(format!(
                "the server answered none of the workload's requests{when}"
            ))
            .evidence(lost.take(1).flat_map(|(_, group)| group.evidence))
        }
        (None, None) => {
            cx.recorder.pass(&SURVIVES);
            return true;
        }
    };
    cx.recorder.fail(&SURVIVES, draft);
    false
}

/// How we ourselves held the load back, if we did.
pub fn own_limit(metrics: &Metrics) -> Option<String> {
    let (tally, details) = (&metrics.tally, &metrics.details);
    let lag = tally.lag.percentile(99.0);
    if tally.busy > TOO_BUSY {
        Some(format!(
            "a thread of mcpassay was busy {:.0}% of the time",
            tally.busy.min(1.0) * 100.0
        ))
    } else if lag > TOO_LATE_MS && lag > details.latency_ms.p99 / 4.0 {
        let lag = milliseconds(lag);
        Some(format!("1% of requests left {lag} late or more, though a connection was free"))
    } else {
        None
    }
}

pub fn check_generator(cx: &GateContext, metrics: &Metrics, is_server_behind: bool) {
    let (unsent, due) = (metrics.details.unsent, metrics.details.unsent + metrics.tally.turns);
    let is_short = percent(unsent, due) > MAX_UNSENT_PERCENT
        && !is_server_behind
        && !cx.recorder.has_failed(SURVIVES.id);
    let shortfall = format!(
        "{} of {} could not be sent",
        text::thousands(unsent as usize),
        text::count(due as usize, "request")
    );
    let draft = match own_limit(metrics) {
        Some(limit) if is_short => FindingDraft::server(format!("the generator was the limit: {limit}, and {shortfall}")),
        Some(limit) => FindingDraft::server(format!("the generator was the limit: {limit}")),
        None if is_short => FindingDraft::server(format!(
            "the generator could not keep up the rate: {shortfall}, because its limit of {} was reached",
            text::count(metrics.details.connections, "connection")
        ))
        .cause("connections")
        .help("Raise --connections. If the latency then rises in step, the server cannot take this rate."),
        None => return cx.recorder.pass(&GENERATOR_KEEPS_UP),
    };
    let draft = FindingDraft { subject: "load generator".to_owned(), ..draft };
    cx.recorder.fail(&GENERATOR_KEEPS_UP, draft.evidence([overview(metrics)]));
}
