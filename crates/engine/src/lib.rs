//! The engine that takes a server through a list of gates. It knows no gate by itself.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

pub mod declare;

mod accepted;
pub mod baseline;
pub mod call_outcome;
pub mod catalogue;
pub mod chosen_call;
pub mod context;
pub mod draft;
pub mod ending;
mod explorer;
pub mod fixtures;
mod gate;
pub mod host;
pub mod interruption;
pub mod listing;
pub mod passive;
mod plan;
pub mod planner;
pub mod prober;
pub mod record;
pub mod recorder;
mod reproduce;
mod run;
pub mod scratch_dir;
pub mod session;
pub mod store;
pub mod surface;
pub mod timing;
pub mod uri_template;
pub mod volatile;
pub mod words;

pub use self::accepted::Accepted;
pub use self::explorer::{Explorer, FindingFeed};
pub use self::fixtures::{Fixtures, Role, Token, ToolCall};
pub use self::gate::{CommandHelp, Gate, GateFuture, GateSpec, Phase, profiles};
pub use self::passive::shapes::notifications::LOG_LEVELS;
pub use self::plan::{Examples, Globs, Plan, RevisionChoice, Selection};
pub use self::planner::{CallPlanner, DenyList, is_read_only};
pub use self::reproduce::{Invocation, shell_word};
pub use self::run::{Progress, Run};

/// What nearly every file of rules needs.
pub mod prelude {
    pub use mcpassay_model::revision::{self, ALL, LEGACY, MODERN};
    pub use mcpassay_model::{Evidence, Rule, Severity, text};
    pub use serde_json::{Value, json};

    pub use crate::declare::{ANY, HTTP, SSE, STDIO, WEB};
    pub use crate::draft::FindingDraft;
    pub use crate::recorder::CheckRecorder;
    pub use crate::rules;
}
