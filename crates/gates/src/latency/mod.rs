//! The latency gate: how long the handshake, the listing and chosen calls take, and whether that has grown.

mod sampler;
pub mod section;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mcpassay_config::SectionSpec;
use mcpassay_engine::chosen_call::ChosenCall;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::timing::HANDSHAKE;
use mcpassay_engine::timing::measurement::{Measurement, Tolerance};
use mcpassay_engine::timing::samples::Samples;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, profiles};
use mcpassay_model::latency::{Comparison, LatencyDetails, Operation, Ratio, Verdict, millis};
use mcpassay_model::{GateId, Transport};
use mcpassay_wire::List;
use rules::{CONCLUSIVE, NO_REGRESSION, WORKS};

use self::sampler::{Action, Subject};

pub const LISTING: &str = "tools/list";
/// A server that starts so slowly that fewer fit in a quarter of the duration gets half.
const MIN_HANDSHAKES: usize = 8;

mod rules {
    use mcpassay_engine::prelude::*;

    rules! {
        gate: LATENCY;
        WORKS: "latency-call-works", Error, ALL, ANY => {
            source: "2026-07-28/server/tools#error-handling",
            expects: "Each operation that is timed succeeds every time.",
            why: "An error is usually quicker than the work, so a broken call would pass for a fast one.",
            repair: "Fix the server, or give the call arguments that work however often it is made.",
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

static RULES: &[&[&Rule]] = &[rules::RULES];

pub struct LatencyGate {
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

impl Default for LatencyGate {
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

pub static SPEC: GateSpec = GateSpec {
    purpose: "Compares with the project's baseline",
    profiles: &[profiles::RELEASE],
    set_up_help: Some(
        "save a baseline with `mcpassay latency --save FILE`, and name it under latency.baseline in mcpassay.yaml",
    ),
    section: Some(SectionSpec::of::<section::LatencySection>("latency")),
    ..GateSpec::new::<LatencyGate>(GateId::LATENCY, Phase::Exercise, RULES)
};

impl Gate for LatencyGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(run(cx))
    }
}

async fn run(cx: &GateContext<'_>) {
    if !cx.is_first {
        let reason = "only the newest revision is timed; choose another with --revision";
        return cx.recorder.not_applicable_all(rules::RULES, reason);
    }
    let settings = cx.run.plan.gate::<LatencyGate>();
    let (began, mut subjects) = (Instant::now(), subjects(cx));
    let (handshake, requests) = subjects.split_at_mut(1);
    // Some servers bear only one process or session, so handshakes are timed with no other open.
    cx.session.close().await;
    sampler::sample(cx, handshake, began + settings.budget / 4).await;
    if handshake[0].measurement.samples.len() < MIN_HANDSHAKES {
        sampler::sample(cx, handshake, began + settings.budget / 2).await;
    }
    sampler::sample(cx, requests, began + settings.budget).await;
    cx.session.close().await;
    sampler::sample(cx, handshake, began + settings.budget).await;

    // A baseline without a denied call would let every later run pass without timing it.
    let calls = subjects.iter().filter(|it| matches!(it.action, Action::Call(_))).count();
    let is_whole = calls == settings.calls.len()
        && subjects.iter().all(|it| !it.has_failed && !it.measurement.samples.is_empty());
    subjects.retain(|subject| !subject.has_failed && !subject.measurement.samples.is_empty());
    let operations: Vec<_> = subjects.iter().map(|subject| check(cx, subject)).collect();
    let samples = operations.iter().map(|operation| operation.samples).sum();
    let summary = format!(
        "{}, {}",
        text::count(operations.len(), "operation"),
        text::count(samples, "sample")
    );
    let Tolerance { max_ratio, floor_ms } = settings.tolerance;
    let details = LatencyDetails { max_ratio, floor_ms, operations };
    cx.run.store.describe(GateId::LATENCY, summary, json!(details));
    if is_whole {
        let operations = subjects.into_iter().map(|it| (it.name, it.measurement.samples)).collect();
        let _ = settings.measured.set(Measured { pace: sampler::pace(cx), operations });
    }
}

/// The handshake comes first.
fn subjects<'a>(cx: &GateContext<'a>) -> Vec<Subject<'a>> {
    let (plan, settings) = (&cx.run.plan, cx.run.plan.gate::<LatencyGate>());
    let baseline = |name: &str| settings.baseline.as_ref()?.get(name).cloned();
    let subject = |name: &str, action, needs_p95| {
        let measurement = Measurement::new(baseline(name), settings.tolerance, needs_p95);
        Subject::new(name.to_owned(), action, measurement)
    };
    // On stdio each handshake starts a process, and the hundreds that a p95 takes would not fit the budget.
    let starts_process = cx.run.server.transport() == Transport::Stdio;
    let mut subjects = vec![subject(HANDSHAKE, Action::Handshake, !starts_process)];
    if cx.opening.declares(List::Tools.capability())
        || !cx.listings.entries(List::Tools).is_empty()
        || baseline(LISTING).is_some()
    {
        subjects.push(subject(LISTING, Action::Listing, true));
    }
    for (name, call) in &settings.calls {
        match plan.calls.skip_reason_if_named(&call.tool) {
            Some(skip_reason) => {
                cx.run.store.untested(
                    GateId::LATENCY,
                    name.clone(),
                    skip_reason.reason,
                    None,
                    skip_reason.help,
                );
            }
            None => subjects.push(subject(name, Action::Call(call), true)),
        }
    }
    subjects
}

fn check(cx: &GateContext, subject: &Subject) -> Operation {
    let (recorder, samples) = (&cx.recorder, &subject.measurement.samples);
    let operation = Operation {
        name: subject.name.clone(),
        samples: samples.len(),
        latency_ms: samples.percentiles(),
        comparison: subject.measurement.comparison(),
    };
    recorder.pass(&WORKS);
    let Some(comparison) = &operation.comparison else {
        let reason = "there is no baseline to compare with; pass one with --against FILE";
        recorder.not_applicable(&NO_REGRESSION, reason);
        recorder.check(&CONCLUSIVE, subject.measurement.is_bounded(), || {
            let count = text::count(samples.len(), "sample");
            let message = format!("inconclusive: {count} cannot bound the percentiles");
            FindingDraft::new(&subject.name, message).help("Raise --duration, or time fewer calls.")
        });
        return operation;
    };
    let draft = || explain(&operation, comparison, cx.run.plan.gate::<LatencyGate>().tolerance);
    if recorder.check(&CONCLUSIVE, comparison.verdict != Verdict::Inconclusive, draft) {
        recorder.check(&NO_REGRESSION, comparison.verdict == Verdict::Pass, draft);
    } else {
        recorder.not_tested(&NO_REGRESSION, "the samples were inconclusive; raise --duration");
    }
    operation
}

fn explain(
    operation: &Operation,
    comparison: &Comparison,
    tolerance: Tolerance,
) -> FindingDraft<'static> {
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
    FindingDraft::new(&operation.name, message).evidence(both.map(|(label, now, before, ratio)| {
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
