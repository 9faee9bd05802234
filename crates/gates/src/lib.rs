//! The gates, their rules, and the run that takes a server through them.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

#[macro_use]
mod declare;

mod accepted;
pub mod audit;
mod call_outcome;
pub mod canary;
pub mod catalogue;
mod conformance;
pub mod diff;
mod ending;
pub mod eval;
mod explorer;
mod fault;
mod fixtures;
mod fuzz;
mod habits;
mod host;
pub mod latency;
mod ledger;
mod lint;
pub mod load;
pub mod mock;
pub mod monitor;
mod passive;
mod plan;
mod planner;
mod record;
pub mod recording;
mod reproduce;
mod run;
mod sandbox;
pub mod scenarios;
pub mod security;
mod sheet;
mod smoke;
mod survey;
mod visit;
mod volatile;

pub use accepted::Accepted;
pub use explorer::{Explorer, FindingFeed};
pub use fixtures::{Fixtures, Role, Token, ToolCall};
pub use fuzz::Budget;
pub use lint::{LintSettings, Manifest, Package, Registry, lint_saved};
pub use passive::shapes::notifications::LOG_LEVELS;
pub use plan::{Examples, Globs, Plan, RevisionChoice, Selection};
pub use planner::{CallPolicy, DenyList, is_read_only};
pub use reproduce::{Invocation, shell_word};
pub use run::{Progress, Run};

/// What nearly every file of rules needs.
mod prelude {
    pub use mcpassay_model::revision::{self, ALL, LEGACY, MODERN};
    pub use mcpassay_model::{Evidence, Rule, Severity, text};
    pub use serde_json::{Value, json};

    pub use crate::declare::{ANY, HTTP, SSE, STDIO, WEB};
    pub use crate::fault::Fault;
    pub use crate::sheet::Sheet;
}
