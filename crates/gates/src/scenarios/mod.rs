//! Scenarios: the steps that authors write down, the engine that runs them, and their gate.

mod acceptance;
mod answers;
pub mod compare;
mod context;
mod coverage;
mod finding;
mod gate;
mod inbox;
mod interruption;
mod link;
mod matchers;
mod matching;
mod outcome;
mod parallel;
mod place;
mod request;
mod runner;
mod save;
mod selector;
mod signature;
mod snapshot;
mod step;
mod template;
pub mod view;

use std::sync::Arc;

use mcpassay_model::Rule;

pub use self::answers::Answers;
pub use self::context::ScenarioContext;
pub(crate) use self::gate::run;
pub use self::interruption::Interruption;
pub use self::matchers::{Check, Comparison, Kind, Matcher, Mismatch, MismatchKind, mismatches};
pub use self::matching::as_number;
pub use self::outcome::{Outcome, Phase, StepOutcome};
pub use self::place::{Place, SourceFile};
pub use self::runner::{Continuation, ScenarioRunner};
pub use self::save::Save;
pub use self::selector::{Selector, Spot};
pub use self::snapshot::{Snapshot, Snapshots, Store};
pub use self::step::{Action, MockOrder, Request, Retry, Scenario, Step};
pub use self::template::{Saved, Template};

pub(crate) static RULES: &[&[&Rule]] = &[finding::RULES, coverage::RULES];

#[derive(Clone, Default)]
pub struct Settings {
    /// Those of one file are next to each other.
    pub scenarios: Arc<[Scenario]>,
    /// How many files run at once. Zero counts as one.
    pub jobs: usize,
    pub snapshots: Snapshots,
    /// A percentage.
    pub min_coverage: Option<f64>,
    pub interruption: Interruption,
}
