//! What came of running steps.

use std::time::Duration;

use mcpassay_wire::{Exchange, List};

use super::matchers::Mismatch;
use super::place::Place;
use super::step::Step;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Setup,
    Steps,
    Cleanup,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// Those that were reached, in the file's order. A `parallel` block follows its own steps.
    pub steps: Vec<StepOutcome>,
    /// Why none was run.
    pub skipped: Option<String>,
    pub is_interrupted: bool,
    /// The first step that a failure kept from running.
    pub unreached: Option<Place>,
    pub elapsed: Duration,
}

#[derive(Debug)]
pub struct StepOutcome {
    pub label: String,
    pub place: Place,
    pub phase: Phase,
    /// Empty if it passed.
    pub failures: Vec<Mismatch>,
    /// For each failure, what tells it from others and is the same in every run.
    pub signatures: Vec<String>,
    /// Why it was not run.
    pub skipped: Option<String>,
    /// The last, if the step failed or the stage keeps them all.
    pub exchange: Option<Exchange>,
    /// The tool, resource or prompt that it was sent for.
    pub used: Option<(List, String)>,
    pub attempts: usize,
    /// Of the last attempt, until its reply.
    pub elapsed: Duration,
    target: Option<List>,
}

impl Outcome {
    /// Whether it ran to its end, and nothing failed.
    pub fn has_passed(&self) -> bool {
        self.skipped.is_none() && !self.is_interrupted && self.failures().next().is_none()
    }

    pub fn failures(&self) -> impl Iterator<Item = (&StepOutcome, &Mismatch)> {
        self.steps.iter().flat_map(|step| step.failures.iter().map(move |failure| (step, failure)))
    }

    /// The first failure in one line, with its place and its step.
    pub fn first_failure(&self) -> Option<String> {
        let (step, failure) = self.failures().next()?;
        Some(format!("{}: {}: {failure}", failure.place, step.label))
    }
}

impl StepOutcome {
    pub(super) fn new(step: &Step, phase: Phase) -> Self {
        Self {
            label: step.label(),
            place: step.place.clone(),
            phase,
            failures: Vec::new(),
            signatures: Vec::new(),
            skipped: step.skip.clone(),
            exchange: None,
            used: None,
            attempts: 0,
            elapsed: Duration::ZERO,
            target: step.request().and_then(|request| Some(request.target()?.0)),
        }
    }

    pub(super) fn take(&mut self, exchange: Option<Exchange>, is_kept: bool) {
        self.used = self.target.zip(exchange.as_ref()).and_then(|(list, exchange)| {
            Some((list, exchange.sent.params()[list.key()].as_str()?.to_owned()))
        });
        self.exchange = exchange.filter(|_| is_kept);
    }
}
