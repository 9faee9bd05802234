//! Whether a fixed rate was reached, and if it was not, whether the server is the cause.

use std::time::Duration;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::RunError;
use mcpassay_model::load::{figure, milliseconds, percent};

use super::metrics::Metrics;
use super::tally::Times;
use super::threshold::Metric;
use super::verdicts::{SURVIVES, overview, own_limit};
use crate::load::LoadGate;

/// These requests of an operation meet an idle server.
const FIRST_REQUESTS: usize = 3;
pub const MAX_UNSENT_PERCENT: f64 = 1.0;
/// With every request sent, this many may still wait inside the server at the end.
const MAX_BACKLOG_PERCENT: f64 = 5.0;
const MAX_BACKLOG: u64 = 10;
/// Requests wait in a queue if nine in ten take this many times as long as the first, and this much longer.
const QUEUEING_FACTOR: f64 = 2.0;
const QUEUEING_MARGIN_MS: f64 = 5.0;
/// With this many times the connections that the rate needs, their number is not the limit.
const AMPLE_CONNECTIONS: f64 = 10.0;
/// On a busy machine, our own timers are at least this late.
const STARVED_LAG_MS: f64 = 5.0;
/// A busy machine is no excuse for serving less than this share of the rate.
const MIN_STARVED_SHARE: f64 = 0.25;
/// Below this share of the rate, a run is no test of that rate.
const MIN_TESTED_SHARE: f64 = 0.5;

rules! {
    gate: LOAD;
    SUSTAINED: "load-rate-sustained", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#responses",
        expects: "At a fixed rate, the server answers requests as fast as they arrive.",
        why: "Otherwise requests pile up, and each client waits longer than the one before until they time out.",
        repair: "Find what makes requests wait: a blocking handler, a small pool, or a full CPU. `--find-capacity` finds the rate that holds.",
    }
}

/// How long an operation kept a connection, without the time that it waited for one.
#[derive(Clone, Default)]
pub struct ServiceTimes {
    /// The earliest, each with when it was due.
    first: Vec<(Duration, Duration)>,
    /// Those that began in the second half of the load.
    later: Times,
}

impl ServiceTimes {
    pub fn record(&mut self, due: Duration, took: Duration, is_later: bool) {
        self.keep_if_first((due, took));
        if is_later {
            self.later.record(took);
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.first.iter().for_each(|request| self.keep_if_first(*request));
        self.later.add(&other.later);
    }

    fn keep_if_first(&mut self, request: (Duration, Duration)) {
        let at = self.first.partition_point(|earlier| *earlier < request);
        if at < FIRST_REQUESTS {
            self.first.insert(at, request);
            self.first.truncate(FIRST_REQUESTS);
        }
    }

    fn idle_ms(&self) -> Option<f64> {
        let sum: Duration = self.first.iter().map(|(_, took)| *took).sum();
        Some(sum.checked_div(self.first.len() as u32)?.as_secs_f64() * 1000.0)
    }

    /// More connections would only make such a queue longer.
    fn queueing(&self) -> Option<String> {
        let (idle, loaded) = (self.idle_ms()?, self.later.percentile(10.0));
        (loaded > idle * QUEUEING_FACTOR && loaded > idle + QUEUEING_MARGIN_MS).then(|| {
            let (idle, loaded) = (milliseconds(idle), milliseconds(loaded));
            format!("replies took {idle} at first, and then {loaded} or more")
        })
    }
}

/// Whether the rate was held back on the server's side, so that more connections would not help.
pub fn check(cx: &GateContext, metrics: &Metrics) -> bool {
    let (details, tally, recorder) = (&metrics.details, &metrics.tally, &cx.recorder);
    let settings = cx.run.plan.gate::<LoadGate>();
    let Some(rate) = details.rate.filter(|_| !settings.finds_capacity) else {
        recorder.not_applicable(&SUSTAINED, "only --rate asks for a fixed rate");
        return false;
    };
    let (due, behind) = (tally.turns + details.unsent, details.unsent + tally.late_turns);
    let has_unsent = percent(details.unsent, due) > MAX_UNSENT_PERCENT;
    let has_backlog = behind > MAX_BACKLOG && percent(behind, due) > MAX_BACKLOG_PERCENT;
    let queueing = tally.service.iter().find_map(ServiceTimes::queueing);
    // Slow replies that do not wait for each other also arrive after the end.
    if !(has_unsent || has_backlog && queueing.is_some()) {
        recorder.pass(&SUSTAINED);
        return false;
    }
    let idle_ms = tally.service.iter().filter_map(ServiceTimes::idle_ms).reduce(f64::max);
    let pause_ms = settings.think_time.map_or(0.0, |(_, most)| most.as_secs_f64() * 1000.0);
    let needed = idle_ms.map(|ms| rate * (ms + pause_ms) / 1000.0);
    let ample = needed.filter(|it| it.max(1.0) * AMPLE_CONNECTIONS <= details.connections as f64);
    let cause = queueing.or(ample.map(|needed| {
        let (all, needed) = (text::count(details.connections, "connection"), needed.ceil());
        format!("it kept all {all} waiting, where {needed} would do at its first speed")
    }));
    let (asked, served) = (due as f64 / metrics.window.as_secs_f64(), metrics.rate_of(tally.turns));
    let allows_unsent = settings
        .thresholds
        .iter()
        .any(|it| matches!(it.metric, Metric::Unsent | Metric::UnsentShare));
    // A pass would be taken for a pass at the rate that was asked for.
    let leave_untested = |reason: &str, help: &str| {
        recorder.not_tested(&SUSTAINED, reason);
        if served < asked * MIN_TESTED_SHARE && !allows_unsent {
            let (served, asked) = (figure(served), figure(asked));
            let message =
                format!("the load reached {served} a second of the {asked} that were due");
            cx.run.store.stop_with(RunError::new(message).help(help));
        }
    };
    let Some(cause) = cause.filter(|_| own_limit(metrics).is_none()) else {
        leave_untested(
            "the load generator did not reach the rate",
            "Raise --connections, or lower --rate.",
        );
        return false;
    };
    // If we wait for a CPU as long as the server takes for a request, so may the server.
    let is_starved = cx.run.server.is_local()
        && tally.lag.percentile(90.0) > STARVED_LAG_MS.max(1000.0 / served)
        && served > asked * MIN_STARVED_SHARE;
    if allows_unsent && has_unsent {
        recorder.not_applicable(&SUSTAINED, "a threshold on unsent requests takes its place");
    } else if is_starved {
        let reason = "the rate was not reached, but this machine was too busy to tell why";
        leave_untested(reason, "Run it again when this machine is idle, or lower --rate.");
    } else if !recorder.has_failed(SURVIVES.id) {
        let message = format!(
            "the server served {} a second of the {} that were due: {cause}",
            figure(served),
            figure(asked),
        );
        let left = Evidence::observed(format!(
            "at the end, {} had not been sent, and {} waited for a reply",
            text::count(details.unsent as usize, "request"),
            text::thousands(tally.late_turns as usize),
        ));
        recorder
            .fail(&SUSTAINED, FindingDraft::server(message).evidence([overview(metrics), left]));
    }
    true
}
