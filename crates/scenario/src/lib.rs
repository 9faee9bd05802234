//! Scenarios: the steps that authors write down, and running them on a server.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

mod answers;
pub mod compare;
pub mod context;
mod inbox;
mod link;
pub mod matchers;
mod matching;
pub mod outcome;
mod parallel;
mod place;
pub mod read;
pub mod recording;
mod request;
pub mod runner;
mod save;
mod selector;
mod signature;
mod snapshot;
pub mod step;
mod template;
pub mod view;
pub mod write;

pub use self::answers::Answers;
pub use self::context::ScenarioContext;
pub use self::matchers::{Check, Comparison, Kind, Matcher, Mismatch, MismatchKind, mismatches};
pub use self::matching::as_number;
pub use self::outcome::{Outcome, Phase, StepOutcome};
pub use self::place::{Place, SourceFile};
pub use self::runner::{Continuation, ScenarioRunner};
pub use self::save::Save;
pub use self::selector::{Selector, ValuePath};
pub use self::snapshot::{Snapshot, Snapshots, Store};
pub use self::step::{Action, MockOrder, Request, Retry, Scenario, Step};
pub use self::template::{Saved, Template};
