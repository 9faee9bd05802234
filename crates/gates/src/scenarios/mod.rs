//! Scenarios: the steps that authors write down, the engine that runs them, and their gate.

mod answers;
pub mod compare;
mod inbox;
mod interruption;
mod judging;
mod link;
mod matchers;
mod outcome;
mod place;
mod request;
mod save;
mod selector;
mod session;
mod snapshot;
mod step;
mod template;
pub mod view;

use std::sync::Arc;

pub use self::answers::Answers;
pub use self::interruption::Interruption;
pub use self::judging::as_number;
pub use self::matchers::{Check, Comparison, Kind, Matcher, Mismatch, Nature, mismatches};
pub use self::outcome::{Outcome, Phase, StepOutcome};
pub use self::place::{Place, SourceFile};
pub use self::save::Save;
pub use self::selector::{Selector, Spot};
pub use self::session::{Session, Stage};
pub use self::snapshot::{Snapshot, Snapshots, Store};
pub use self::step::{Action, MockOrder, Request, Retry, Scenario, Step};
pub use self::template::{Saved, Template};
use crate::prelude::*;
use crate::visit::Visit;

pub(crate) static RULES: &[&[&Rule]] = &[];

#[derive(Clone, Default)]
pub struct Settings {
    pub scenarios: Arc<[Scenario]>,
    pub interruption: Interruption,
}

pub(crate) async fn run(visit: &Visit<'_>) {
    let stage = Stage::of(visit);
    let Ok(client) = stage.open(visit.revision).await else { return };
    for scenario in visit.run.plan.scenarios.scenarios.iter() {
        Session::new(&stage, client.clone()).run(scenario).await;
    }
}
