//! Searching for the highest rate that holds, and seeing whether the server gets over a higher one.

use std::time::{Duration, Instant};

use mcpassay_engine::prelude::*;
use mcpassay_model::load::{Capacity, CapacityStep, figure, milliseconds, percent};

use super::metrics::{Metrics, rounded};
use super::profile::Profile;
use super::results::LoadResults;
use super::threshold::Metric;
use super::verdicts;
use crate::load::LoadGate;

const FIRST_RATE: f64 = 20.0;
const MIN_RATE: f64 = 1.0;
const GROWTH: f64 = 3.0;
/// The search ends when a rate that fails is this close to one that holds.
const CLOSE_ENOUGH: f64 = 1.1;
const RECOVERY_TRIES: usize = 3;
/// The share of a step's requests that may pile up, beyond those that are under way at any rate.
const BACKLOG_PERCENT: f64 = 3.0;
/// Latency has climbed once it is this many times what it was, and this much more.
const KNEE: (f64, f64) = (2.0, 5.0);
const UNRECOVERED: (f64, f64) = (3.0, 50.0);

rules! {
    gate: LOAD;
    RECOVERS: "load-server-recovers", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#responses",
        expects: "After an overload, the server again holds a rate that it held before.",
        why: "Otherwise one burst of traffic becomes an outage that lasts until someone restarts the server.",
        repair: "Bound every queue and reject what does not fit, drop work whose client has left, and release what a failed request held.",
    }
}

struct Search<'s, 'a> {
    results: &'s mut LoadResults<'a>,
    warm_up: Duration,
    /// The lowest mean latency of any step, in milliseconds.
    unloaded_ms: f64,
}

pub async fn search(results: &mut LoadResults<'_>) {
    let (cx, settings) = (results.cx, results.cx.run.plan.gate::<LoadGate>());
    let ceiling = settings.rate.unwrap_or(f64::MAX);
    results.capacity = Some(Capacity::default());
    let mut search = Search { results, warm_up: settings.warm_up, unloaded_ms: f64::MAX };
    let (mut good, mut bad) = (None::<CapacityStep>, None::<f64>);
    let mut rate = FIRST_RATE.min(ceiling);
    cx.recorder.not_applicable(&RECOVERS, "the server was not overloaded after a rate had held");
    while cx.run.store.entries().run_error.is_none() {
        let (step, own_limit) = search.step(rate, None).await;
        if step.broken.is_none() {
            search.results.best = search.results.latest.take();
            search.found().rate = Some(rate);
            good = Some(step);
        } else {
            if let Some(limit) = own_limit {
                let message =
                    format!("at {} a second the generator was the limit: {limit}", figure(rate));
                let draft = FindingDraft::new("load generator", message).evidence([seen(&step)]);
                cx.recorder.fail(&verdicts::GENERATOR_KEEPS_UP, draft);
            }
            bad = Some(rate);
            if let Some(good) = &good
                && !search.recover(good, rate).await
            {
                break;
            }
        }
        rate = match (good.as_ref().map(|step| step.rate), bad) {
            (Some(good), None) if good < ceiling => (good * GROWTH).min(ceiling),
            (None, Some(bad)) if bad > MIN_RATE => (bad / GROWTH).floor().max(MIN_RATE),
            (Some(good), Some(bad)) if bad > good * CLOSE_ENOUGH && bad - good >= 2.0 => {
                (good * bad).sqrt().round().clamp(good + 1.0, bad - 1.0)
            }
            _ => break,
        };
    }
}

impl Search<'_, '_> {
    fn found(&mut self) -> &mut Capacity {
        self.results.capacity.get_or_insert_default()
    }

    /// Plays one rate, to compare with an `earlier` step if this is a recovery. Also gives how we
    /// ourselves were the limit, if we were.
    async fn step(
        &mut self,
        rate: f64,
        earlier: Option<&CapacityStep>,
    ) -> (CapacityStep, Option<String>) {
        let settings = self.results.cx.run.plan.gate::<LoadGate>();
        let profile =
            Profile::steady(rate, std::mem::take(&mut self.warm_up), settings.step_duration());
        let label = format!(
            "{} {} a second: ",
            if earlier.is_some() { "back at" } else { "trying" },
            figure(rate)
        );
        let metrics = self.results.play(profile, &label).await;
        let (details, p95) = (&metrics.details, metrics.details.latency_ms.p95);
        self.unloaded_ms = self.unloaded_ms.min(details.latency_ms.mean);
        let is_slower =
            earlier.filter(|earlier| has_climbed(earlier.latency_ms.p95, p95, UNRECOVERED));
        let slower = is_slower.map(|earlier| {
            format!(
                "p95 was {}, against {} before",
                milliseconds(p95),
                milliseconds(earlier.latency_ms.p95)
            )
        });
        let step = CapacityStep {
            rate,
            requests: details.requests,
            errors: details.errors,
            rps: details.rps,
            latency_ms: details.latency_ms,
            recovery: earlier.is_some(),
            broken: self.why_broken(rate, &metrics).or(slower),
        };
        let found = self.found();
        found.steps.push(step.clone());
        found.knee = knee(&found.steps);
        let is_capped = rate * self.unloaded_ms / 1000.0 >= details.connections as f64;
        let cap = is_capped.then(|| {
            format!(
                "it takes more than {}; raise --connections",
                text::count(details.connections, "connection")
            )
        });
        (step, cap.or(verdicts::own_limit(&metrics)).filter(|_| details.errors == 0))
    }

    fn why_broken(&self, rate: f64, metrics: &Metrics) -> Option<String> {
        // A floor under the rate is for the best step to meet, and an operation may miss a short step.
        let mut thresholds = self.results.cx.run.plan.gate::<LoadGate>().all_thresholds();
        thresholds.retain(|threshold| threshold.metric != Metric::Rps);
        let mut verdicts = thresholds.iter().map(|threshold| threshold.check(metrics));
        let broken = verdicts.find_map(|verdict| {
            let measured = verdict.measured.filter(|_| !verdict.holds)?;
            Some(format!("{} did not hold: it was {measured}", verdict.threshold))
        });
        let (tally, unsent) = (&metrics.tally, metrics.details.unsent);
        let under_way = (rate * self.unloaded_ms / 1000.0).ceil() as u64;
        let backlog = (unsent + tally.late_turns).saturating_sub(under_way);
        let is_behind = metrics.total.times.is_empty()
            || percent(backlog, tally.turns + unsent) > BACKLOG_PERCENT;
        broken.or(is_behind
            .then(|| format!("only {} a second were served", figure(metrics.rate_of(tally.turns)))))
    }

    /// Goes back to well under a rate that held, until that holds again.
    async fn recover(&mut self, good: &CapacityStep, overload: f64) -> bool {
        let (cx, ended) = (self.results.cx, Instant::now());
        // The first overload is the worst, so the later ones need no step of their own.
        if self.found().recovered.is_some() {
            return true;
        }
        let mut last = None;
        for _ in 0..RECOVERY_TRIES {
            let waited = ended.elapsed();
            let (step, _) = self.step((good.rate / 2.0).ceil(), Some(good)).await;
            if step.broken.is_none() {
                let found = self.found();
                (found.recovered, found.recovery_s) =
                    (Some(true), Some(rounded(waited.as_secs_f64())));
                cx.recorder.pass(&RECOVERS);
                return true;
            }
            last = Some(step);
        }
        self.found().recovered = Some(false);
        let message = format!(
            "{} after an overload of {} a second, the server could not take half of the {} that it had held",
            text::duration(ended.elapsed()),
            figure(overload),
            figure(good.rate),
        );
        let evidence: Vec<_> = [good].into_iter().chain(&last).map(seen).collect();
        cx.recorder.fail(&RECOVERS, FindingDraft::server(message).evidence(evidence));
        false
    }
}

fn has_climbed(before: f64, now: f64, (factor, margin): (f64, f64)) -> bool {
    now > before * factor && now > before + margin
}

/// The highest rate that held with a median near the best, if a higher rate did worse.
fn knee(steps: &[CapacityStep]) -> Option<f64> {
    let tried = || steps.iter().filter(|step| !step.recovery);
    let held = || tried().filter(|step| step.broken.is_none());
    let best = held().map(|step| step.latency_ms.p50).reduce(f64::min)?;
    let flat = held().filter(|step| !has_climbed(best, step.latency_ms.p50, KNEE));
    flat.map(|step| step.rate).reduce(f64::max).filter(|knee| tried().any(|step| step.rate > *knee))
}

fn seen(step: &CapacityStep) -> Evidence {
    let p95 = milliseconds(step.latency_ms.p95);
    let outcome = step.broken.clone().unwrap_or_else(|| format!("it held, with p95 {p95}"));
    Evidence::observed(format!("at {} a second, {outcome}", figure(step.rate)))
}

pub fn summary(found: &Capacity) -> String {
    let Some(rate) = found.rate.map(figure) else { return "no rate held".to_owned() };
    let is_bounded = found.steps.iter().any(|step| step.broken.is_some());
    let mut phrases =
        vec![format!("holds {}{rate} a second", if is_bounded { "" } else { "at least " })];
    phrases.extend(found.knee.map(|knee| format!("knee at {}", figure(knee))));
    phrases.extend(
        found.recovered.map(|it| if it { "recovers" } else { "does not recover" }.to_owned()),
    );
    phrases.join(", ")
}
