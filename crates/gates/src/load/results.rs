//! The rounds of a run, and the report that they come to however the run ends.

use std::sync::Arc;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::load::{Capacity, LoadDetails, figure, milliseconds, percent};
use mcpassay_model::{GateId, RunError};

use super::metrics::Metrics;
use super::profile::Profile;
use super::round::Round;
use super::shared_state::SharedLoadState;
use super::usage::Meter;
use super::{capacity, rate, verdicts};

pub struct LoadResults<'a> {
    pub cx: &'a GateContext<'a>,
    pub shared_state: Arc<SharedLoadState>,
    /// The one under way, or the last.
    pub latest: Option<Round>,
    /// The one that the report is about, if that is not the latest.
    pub best: Option<Round>,
    pub capacity: Option<Capacity>,
    meter: Option<Meter>,
}

impl<'a> LoadResults<'a> {
    pub fn open(cx: &'a GateContext<'a>, shared_state: Arc<SharedLoadState>) -> Self {
        let mut processes = cx.run.server.process_ids();
        processes.extend(shared_state.shared.iter().flat_map(mcpassay_wire::Client::process_ids));
        let meter = Meter::start(processes);
        Self { cx, shared_state, latest: None, best: None, capacity: None, meter }
    }

    pub async fn play(&mut self, profile: Profile, label: &str) -> Metrics {
        let round = self.latest.insert(Round::new(self.cx, self.shared_state.clone(), profile));
        if let Err(error) = round.play(self.cx, label).await {
            let message = format!("could not start a thread to make the load: {error}");
            self.cx.run.store.stop_with(RunError::new(message).help("Lower --threads."));
        }
        Metrics::of(round)
    }

    pub fn reported(&self) -> Option<&Round> {
        self.best.as_ref().or(self.latest.as_ref())
    }
}

impl Drop for LoadResults<'_> {
    fn drop(&mut self) {
        self.latest.iter_mut().for_each(Round::halt);
        let Some(mut round) = self.best.take().or(self.latest.take()) else { return };
        let (cx, mut metrics) = (self.cx, Metrics::of(&round));
        metrics.details.series = round.close_series();
        super::usage::check(cx, self.meter.take(), &round, &mut metrics.details);
        metrics.details.capacity = self.capacity.take();
        if metrics.total.under_load() > 0 {
            metrics.details.thresholds =
                verdicts::check_thresholds(cx, &self.shared_state, &metrics);
            verdicts::check_generator(cx, &metrics, rate::check(cx, &metrics));
        } else if round.end() == round.field.profile.end {
            let run_error = RunError::new("no request began after the warm-up");
            cx.run.store.stop_with(run_error.help("Raise --duration, or the load."));
        } else if !cx.run.plan.interruption.is_raised() {
            let run_error = RunError::new("the load ended before any request was measured");
            cx.run.store.stop_with(run_error.help("See whether the server exited in the warm-up."));
        }
        let details = metrics.details;
        cx.run.store.describe(GateId::LOAD, summary(&details), json!(details));
    }
}

fn summary(details: &LoadDetails) -> String {
    if let Some(found) = &details.capacity {
        return capacity::summary(found);
    }
    let errors = match details.errors {
        0 => "no errors".to_owned(),
        errors => format!("{}% errors", figure(percent(errors, details.requests))),
    };
    let unsent = match details.unsent {
        0 => String::new(),
        unsent => format!(", {} not sent", text::thousands(unsent as usize)),
    };
    format!(
        "{}{unsent}, {} a second, p95 {}, {errors}",
        text::count(details.requests as usize, "request"),
        figure(details.rps),
        milliseconds(details.latency_ms.p95),
    )
}
