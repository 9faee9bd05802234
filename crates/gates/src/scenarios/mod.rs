//! Scenarios: the steps that authors write down, the engine that runs them, and their gate.

mod acceptance;
mod answers;
pub mod compare;
mod coverage;
mod finding;
mod gate;
mod inbox;
mod interruption;
mod judging;
mod link;
mod matchers;
mod outcome;
mod parallel;
mod place;
mod request;
mod save;
mod selector;
mod session;
mod signature;
mod snapshot;
mod stage;
mod step;
mod template;
pub mod view;

use std::sync::Arc;

use mcpassay_model::Rule;

pub use self::answers::Answers;
pub(crate) use self::gate::run;
pub use self::interruption::Interruption;
pub use self::judging::as_number;
pub use self::matchers::{Check, Comparison, Kind, Matcher, Mismatch, Nature, mismatches};
pub use self::outcome::{Outcome, Phase, StepOutcome};
pub use self::place::{Place, SourceFile};
pub use self::save::Save;
pub use self::selector::{Selector, Spot};
pub use self::session::{Continuation, Session};
pub use self::snapshot::{Snapshot, Snapshots, Store};
pub use self::stage::Stage;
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
