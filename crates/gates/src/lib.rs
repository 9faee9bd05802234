//! The gates, their rules, and the run that takes a server through them.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

#[macro_use]
mod declare;

mod accepted;
pub mod audit;
mod behavior;
mod call_outcome;
pub mod canary;
pub mod catalogue;
mod conformance;
mod context;
pub mod diff;
mod draft;
mod ending;
pub mod eval;
mod explorer;
mod fixtures;
mod fuzz;
mod host;
pub mod latency;
mod lint;
mod listing;
pub mod load;
pub mod mock;
pub mod monitor;
mod passive;
mod plan;
mod planner;
mod record;
mod recorder;
pub mod recording;
mod reproduce;
mod run;
pub mod scenarios;
mod scratch_dir;
pub mod security;
mod smoke;
mod store;
mod volatile;

pub use self::accepted::Accepted;
pub use self::explorer::{Explorer, FindingFeed};
pub use self::fixtures::{Fixtures, Role, Token, ToolCall};
pub use self::fuzz::Budget;
pub use self::lint::{LintGate, Manifest, Package, Registry, lint_saved};
pub use self::passive::shapes::notifications::LOG_LEVELS;
pub use self::plan::{Examples, Globs, Plan, RevisionChoice, Selection};
pub use self::planner::{CallPlanner, DenyList, is_read_only};
pub use self::reproduce::{Invocation, shell_word};
pub use self::run::{Progress, Run};

/// What nearly every file of rules needs.
mod prelude {
    pub use mcpassay_model::revision::{self, ALL, LEGACY, MODERN};
    pub use mcpassay_model::{Evidence, Rule, Severity, text};
    pub use serde_json::{Value, json};

    pub use crate::declare::{ANY, HTTP, SSE, STDIO, WEB};
    pub use crate::draft::FindingDraft;
    pub use crate::recorder::CheckRecorder;
}
