//! The data that every part of mcpassay shares. Nothing here does I/O.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

pub mod accepted;
pub mod audit;
pub mod canary;
pub mod diff;
pub mod encoding;
pub mod eval;
mod evidence;
mod finding;
mod gate_id;
pub mod hosts;
pub mod latency;
mod limits;
pub mod lint;
pub mod load;
pub mod monitor;
mod record;
mod redact;
pub mod revision;
mod rule;
pub mod scenarios;
pub mod secrets;
pub mod security;
mod surface;
pub mod text;

pub use self::evidence::{Evidence, Origin};
pub use self::finding::{Finding, Location, fingerprint};
pub use self::gate_id::GateId;
pub use self::limits::Limits;
pub use self::record::{
    Check, CheckOutcome, FailOn, GateOutcome, GateRecord, Outcome, RECORD_FORMAT, RunError,
    RunRecord, ServerSummary, ToolOutcome, ToolRecord, Untested,
};
pub use self::redact::{MASK, Redactor};
pub use self::revision::{Era, Revision, Revisions};
pub use self::rule::{Rule, RuleDescription, Severity, Transport};
pub use self::surface::{SURFACE_FORMAT, Surface};
