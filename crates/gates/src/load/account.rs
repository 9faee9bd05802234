//! The rounds of a run, and the report that they come to however the run ends.

use std::sync::Arc;

use mcpassay_model::load::{Capacity, LoadDetails, figure, milliseconds, percent};
use mcpassay_model::{Gate, Obstacle};

use super::figures::Figures;
use super::fleet::Fleet;
use super::profile::Profile;
use super::round::Round;
use super::usage::Meter;
use super::{capacity, rate, verdicts};
use crate::prelude::*;
use crate::visit::Visit;

pub struct Account<'a> {
    pub visit: &'a Visit<'a>,
    pub fleet: Arc<Fleet>,
    /// The one under way, or the last.
    pub latest: Option<Round>,
    /// The one that the report is about, if that is not the latest.
    pub best: Option<Round>,
    pub capacity: Option<Capacity>,
    meter: Option<Meter>,
}

impl<'a> Account<'a> {
    pub fn open(visit: &'a Visit<'a>, fleet: Arc<Fleet>) -> Self {
        let mut processes = visit.run.server.process_ids();
        processes.extend(fleet.shared.iter().flat_map(mcpassay_wire::Client::process_ids));
        let meter = Meter::start(processes);
        Self { visit, fleet, latest: None, best: None, capacity: None, meter }
    }

    pub async fn play(&mut self, profile: Profile, label: &str) -> Figures {
        let round = self.latest.insert(Round::new(self.visit, self.fleet.clone(), profile));
        if let Err(error) = round.play(self.visit, label).await {
            let message = format!("could not start a thread to make the load: {error}");
            self.visit.run.ledger.obstruct(Obstacle::new(message).help("Lower --threads."));
        }
        Figures::of(round)
    }

    pub fn reported(&self) -> Option<&Round> {
        self.best.as_ref().or(self.latest.as_ref())
    }
}

impl Drop for Account<'_> {
    fn drop(&mut self) {
        self.latest.iter_mut().for_each(Round::halt);
        let Some(mut round) = self.best.take().or(self.latest.take()) else { return };
        let (visit, mut figures) = (self.visit, Figures::of(&round));
        figures.details.series = round.close_series();
        super::usage::judge(visit, self.meter.take(), &round, &mut figures.details);
        figures.details.capacity = self.capacity.take();
        if figures.total.under_load() > 0 {
            figures.details.thresholds = verdicts::judge_thresholds(visit, &self.fleet, &figures);
            verdicts::judge_generator(visit, &figures, rate::judge(visit, &figures));
        } else if round.end() == round.field.profile.end {
            let obstacle = Obstacle::new("no request began after the warm-up");
            visit.run.ledger.obstruct(obstacle.help("Raise --duration, or the load."));
        } else if !visit.run.plan.scenarios.interruption.is_raised() {
            let obstacle = Obstacle::new("the load ended before any request was measured");
            visit
                .run
                .ledger
                .obstruct(obstacle.help("See whether the server exited in the warm-up."));
        }
        let details = figures.details;
        visit.run.ledger.describe(Gate::Load, summary(&details), json!(details));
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
