//! Matching a scenario's failures with accepted findings, so that accepting one covers no other.

use std::collections::BTreeSet;
use std::path::Path;

use mcpassay_engine::draft::named;
use mcpassay_engine::{Accepted, Plan};
use mcpassay_model::{Redactor, fingerprint};
use mcpassay_scenario::matchers::Mismatch;
use mcpassay_scenario::outcome::{Phase, StepOutcome};
use mcpassay_scenario::step::Scenario;

use super::finding::{PASSES, message};

/// Failures of one step that make one finding.
pub struct Group<'o> {
    pub cause: String,
    pub failures: Vec<&'o Mismatch>,
    pub is_accepted: bool,
}

/// The failures of one scenario, against the file of accepted findings.
pub struct Acceptance<'a> {
    scenario: &'a Scenario,
    accepted: Option<&'a Accepted>,
    /// Whether this run is made to accept whatever it finds.
    accepts_all: bool,
    redactor: &'a Redactor,
}

impl<'a> Acceptance<'a> {
    pub fn new(plan: &'a Plan, scenario: &'a Scenario) -> Self {
        let (accepted, accepts_all) = (plan.accepted.as_ref(), plan.lists_all_findings);
        Self { scenario, accepted, accepts_all, redactor: &plan.redactor }
    }

    pub fn fingerprint(&self, cause: &str) -> String {
        fingerprint(PASSES.id, &named("scenario", &self.scenario.name), cause)
    }

    /// Whether every failure of the step at `index` is accepted.
    pub fn covers(&self, steps: &[StepOutcome], index: usize) -> bool {
        self.groups(steps, index).iter().all(|group| group.is_accepted)
    }

    /// Each accepted failure stands alone, so that fixing one leaves the others accepted. The rest
    /// are one finding.
    pub fn groups<'o>(&self, steps: &'o [StepOutcome], index: usize) -> Vec<Group<'o>> {
        let step = &steps[index];
        if step.failures.is_empty() {
            return Vec::new();
        }
        let is_alike = |it: &&StepOutcome| it.phase == step.phase && it.label == step.label;
        let nth = steps[..index].iter().filter(is_alike).count();
        let start = format!("{}\0{:?}\0{}\0{nth}", self.origin(), step.phase, step.label);
        let group = |signatures: &BTreeSet<&str>| {
            let failures = step.failures.iter().zip(&step.signatures);
            let failures = failures.filter(|(_, it)| signatures.contains(it.as_str()));
            let cause = signatures.iter().fold(start.clone(), |cause, it| cause + "\0" + it);
            self.group(cause, failures.map(|(failure, _)| failure).collect())
        };
        let all: BTreeSet<_> = step.signatures.iter().map(String::as_str).collect();
        let (alone, rest): (BTreeSet<_>, _) =
            all.iter().copied().partition(|it| group(&[*it].into()).is_accepted);
        if !rest.is_empty() {
            let whole = Some(group(&all)).filter(|it| it.is_accepted);
            if let Some(whole) = whole.or_else(|| self.by_position(steps, index)) {
                return vec![whole];
            }
        }
        let rest = (!rest.is_empty()).then(|| group(&rest));
        rest.into_iter().chain(alone.into_iter().map(|it| group(&[it].into()))).collect()
    }

    /// Not the line, which moves with every edit above it, nor the folder that we are run in.
    fn origin(&self) -> String {
        let file = &self.scenario.place.file;
        let file_name = Path::new(&file.shown).file_name().unwrap_or_default().to_string_lossy();
        format!("{}\0{}", file.in_repository.as_deref().unwrap_or(&file_name), self.scenario.name)
    }

    fn group<'o>(&self, cause: String, failures: Vec<&'o Mismatch>) -> Group<'o> {
        let is_accepted = self.accepts_all
            || self.accepted.is_some_and(|accepted| accepted.holds(&self.fingerprint(&cause)));
        Group { cause, failures, is_accepted }
    }

    /// The first release identified a failure by its step's position alone. Such an entry covers the
    /// failure that its message describes.
    fn by_position<'o>(&self, steps: &'o [StepOutcome], index: usize) -> Option<Group<'o>> {
        let (step, failures) = (&steps[index], Vec::from_iter(&steps[index].failures));
        // Nothing ran then between the first failure and the cleanup.
        let after_failure = steps[..index].iter().skip_while(|it| it.failures.is_empty()).skip(1);
        let is_extra =
            |it: &&StepOutcome| it.phase != Phase::Cleanup && step.phase == Phase::Cleanup;
        let cause =
            format!("{}\0{}", self.origin(), index - after_failure.filter(is_extra).count());
        let found = || self.redactor.mask(&message(step, &failures)).into_owned();
        let is_same = self.accepted?.describes(&self.fingerprint(&cause), found);
        is_same.then(|| self.group(cause, failures))
    }
}
