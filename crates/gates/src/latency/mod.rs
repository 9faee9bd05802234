//! The latency gate: how long the handshake, the listing and chosen calls take, and whether that has grown.

mod call;
mod sampler;
mod samples;
mod tracker;
mod trial;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mcpassay_model::latency::{Comparison, LatencyDetails, Operation, Ratio, Verdict, millis};
use mcpassay_model::{Gate, Transport};
use mcpassay_wire::List;

pub use self::call::ChosenCall;
pub(crate) use self::call::setback;
use self::sampler::{Action, Subject};
pub use self::samples::{Interval, Samples, in_ms};
pub use self::tracker::{Patience, Tracker, Turn};
pub use self::trial::{Tolerance, Trial};
use crate::prelude::*;
use crate::visit::Visit;

pub const HANDSHAKE: &str = "handshake";
pub const LISTING: &str = "tools/list";
/// A server that starts so slowly that fewer fit in a quarter of the duration gets half.
const FEWEST_HANDSHAKES: usize = 8;

mod rules {
    use crate::prelude::*;

    rules! {
        gate: Latency;
        WORKS: "latency-call-works", Error, ALL, ANY => {
            source: "2026-07-28/server/tools#error-handling",
            expects: "Each operation that is timed succeeds every time.",
            why: "An error is usually quicker than the work, so a broken call would pass for a fast one.",
            repair: "Mend the server, or give the call arguments that work however often it is made.",
        }
        NO_REGRESSION: "latency-no-regression", Error, ALL, ANY => {
            source: "https://sre.google/sre-book/service-level-objectives/",
            expects: "The p50 and the p95 of each operation stay under 1.5 times those of the baseline.",
            why: "An agent makes its calls one after another, so its user waits for the sum of every slowdown.",
            repair: "Find what made it slower. If the cost is intended, store a new baseline with --save FILE --force.",
        }
        CONCLUSIVE: "latency-inconclusive", Warning, ALL, ANY => {
            source: "https://sre.google/sre-book/service-level-objectives/",
            expects: "There are enough samples to say on which side of the limit each percentile lies.",
            why: "Until the confidence interval decides, a pass could hide a regression and a failure could be chance.",
            repair: "Raise --duration, here and for the baseline, time fewer calls, or use a quieter machine.",
        }
    }
}
use rules::{CONCLUSIVE, NO_REGRESSION, WORKS};

pub(crate) static RULES: &[&[&Rule]] = &[rules::RULES];

pub struct Settings {
    /// Each with the name under which it is reported and stored.
    pub calls: Vec<(String, ChosenCall)>,
    /// By the name of the operation. None to only measure.
    pub baseline: Option<BTreeMap<String, Samples>>,
    pub tolerance: Tolerance,
    pub budget: Duration,
    /// The least time from the start of one sample to the next. The default depends on where the server is.
    pub pace: Option<Duration>,
    pub warm_up: usize,
    pub most_samples: Option<usize>,
    /// Set by a run in which every operation could be timed.
    pub measured: Arc<OnceLock<Measured>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            calls: Vec::new(),
            baseline: None,
            tolerance: Tolerance::default(),
            budget: Duration::from_secs(30),
            pace: None,
            warm_up: 10,
            most_samples: None,
            measured: Arc::default(),
        }
    }
}

/// The makings of a baseline.
pub struct Measured {
    pub pace: Duration,
    pub operations: Vec<(String, Samples)>,
}

pub(crate) async fn run(visit: &Visit<'_>) {
    if !visit.is_first {
        let reason = "only the newest revision is timed; choose another with --revision";
        return visit.sheet.rule_out_all(rules::RULES, reason);
    }
    let settings = &visit.run.plan.latency;
    let (began, mut subjects) = (Instant::now(), subjects(visit));
    let (handshake, requests) = subjects.split_at_mut(1);
    // Some servers bear only one process or session, so handshakes are timed with no other open.
    visit.leave().await;
    sampler::sample(visit, handshake, began + settings.budget / 4).await;
    if handshake[0].trial.samples.len() < FEWEST_HANDSHAKES {
        sampler::sample(visit, handshake, began + settings.budget / 2).await;
    }
    sampler::sample(visit, requests, began + settings.budget).await;
    visit.leave().await;
    sampler::sample(visit, handshake, began + settings.budget).await;

    // A baseline without a denied call would let every later run pass without timing it.
    let calls = subjects.iter().filter(|it| matches!(it.action, Action::Call(_))).count();
    let is_whole = calls == settings.calls.len()
        && subjects.iter().all(|it| !it.has_failed && !it.trial.samples.is_empty());
    subjects.retain(|subject| !subject.has_failed && !subject.trial.samples.is_empty());
    let operations: Vec<_> = subjects.iter().map(|subject| judge(visit, subject)).collect();
    let samples = operations.iter().map(|operation| operation.samples).sum();
    let summary = format!(
        "{}, {}",
        text::count(operations.len(), "operation"),
        text::count(samples, "sample")
    );
    let Tolerance { max_ratio, floor_ms } = settings.tolerance;
    let details = LatencyDetails { max_ratio, floor_ms, operations };
    visit.run.ledger.describe(Gate::Latency, summary, json!(details));
    if is_whole {
        let operations = subjects.into_iter().map(|it| (it.name, it.trial.samples)).collect();
        let _ = settings.measured.set(Measured { pace: sampler::pace(visit), operations });
    }
}

/// The handshake comes first.
fn subjects<'a>(visit: &Visit<'a>) -> Vec<Subject<'a>> {
    let (plan, settings) = (&visit.run.plan, &visit.run.plan.latency);
    let baseline = |name: &str| settings.baseline.as_ref()?.get(name).cloned();
    let subject = |name: &str, action, needs_p95| {
        let trial = Trial::new(baseline(name), settings.tolerance, needs_p95);
        Subject::new(name.to_owned(), action, trial)
    };
    // On stdio each handshake starts a process, and the hundreds that a p95 takes would not fit the budget.
    let starts_process = visit.run.server.transport() == Transport::Stdio;
    let mut subjects = vec![subject(HANDSHAKE, Action::Handshake, !starts_process)];
    if visit.opening.declares(List::Tools.capability())
        || !visit.offer.entries(List::Tools).is_empty()
        || baseline(LISTING).is_some()
    {
        subjects.push(subject(LISTING, Action::Listing, true));
    }
    for (name, call) in &settings.calls {
        match plan.calls.ban_on_request(&call.tool) {
            Some(ban) => {
                visit.run.ledger.untested(Gate::Latency, name.clone(), ban.reason, None, ban.help);
            }
            None => subjects.push(subject(name, Action::Call(call), true)),
        }
    }
    subjects
}

fn judge(visit: &Visit, subject: &Subject) -> Operation {
    let (sheet, samples) = (&visit.sheet, &subject.trial.samples);
    let operation = Operation {
        name: subject.name.clone(),
        samples: samples.len(),
        latency_ms: samples.percentiles(),
        comparison: subject.trial.comparison(),
    };
    sheet.pass(&WORKS);
    let Some(comparison) = &operation.comparison else {
        let reason = "there is no baseline to compare with; pass one with --against FILE";
        sheet.not_applicable(&NO_REGRESSION, reason);
        sheet.check(&CONCLUSIVE, subject.trial.is_bounded(), || {
            let count = text::count(samples.len(), "sample");
            let message = format!("inconclusive: {count} cannot bound the percentiles");
            Fault::new(&subject.name, message).help("Raise --duration, or time fewer calls.")
        });
        return operation;
    };
    let fault = || explain(&operation, comparison, visit.run.plan.latency.tolerance);
    if sheet.check(&CONCLUSIVE, comparison.verdict != Verdict::Inconclusive, fault) {
        sheet.check(&NO_REGRESSION, comparison.verdict == Verdict::Pass, fault);
    } else {
        sheet.not_tested(&NO_REGRESSION, "the samples were inconclusive; raise --duration");
    }
    operation
}

fn explain(operation: &Operation, comparison: &Comparison, tolerance: Tolerance) -> Fault<'static> {
    let (now, before) = (operation.latency_ms, comparison.baseline_ms);
    let both = [
        ("p50", now.p50, before.p50, comparison.p50),
        ("p95", now.p95, before.p95, comparison.p95),
    ];
    let (label, now_ms, before_ms, ratio) =
        both[usize::from(comparison.p50.verdict != comparison.verdict)];
    let change = format!(
        "{label} is {}, {:.2} times the baseline's {}",
        millis(now_ms),
        ratio.ratio,
        millis(before_ms)
    );
    let limit = millis(tolerance.limit(before_ms));
    let message = match comparison.verdict {
        Verdict::Inconclusive => format!(
            "inconclusive: {change}, but {} against {} cannot show whether it is under the limit of {limit}",
            text::count(operation.samples, "sample"),
            text::thousands(comparison.baseline_samples)
        ),
        _ => format!("{change}; the limit is {limit}"),
    };
    let counts = (operation.samples, comparison.baseline_samples);
    Fault::new(&operation.name, message).evidence(both.map(|(label, now, before, ratio)| {
        Evidence::observed(format!(
            "{label}: {} over {} samples, baseline {} over {}; ratio {}",
            millis(now),
            counts.0,
            millis(before),
            counts.1,
            interval(ratio)
        ))
    }))
}

fn interval(ratio: Ratio) -> String {
    let ends = match (ratio.low, ratio.high) {
        (Some(low), Some(high)) => format!("{low:.2} to {high:.2} with 95% confidence"),
        (Some(low), None) => format!("at least {low:.2}"),
        (None, Some(high)) => format!("at most {high:.2}"),
        (None, None) => "too few samples for an interval".to_owned(),
    };
    format!("{:.2} ({ends})", ratio.ratio)
}
