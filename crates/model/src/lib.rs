//! The data that every part of mcpassay shares. Nothing here does I/O.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

pub mod accepted;
pub mod audit;
pub mod canary;
pub mod diff;
pub mod eval;
mod evidence;
mod finding;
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

pub use evidence::{Evidence, Origin};
pub use finding::{Finding, Location, fingerprint};
pub use limits::Limits;
pub use record::{
    Check, CheckOutcome, FailOn, GateOutcome, GateRecord, Obstacle, Outcome, RECORD_FORMAT,
    RunRecord, ServerSummary, ToolOutcome, ToolRecord, Untested,
};
pub use redact::{MASK, Redactor};
pub use revision::{Era, Revision, Revisions};
pub use rule::{Gate, Rule, RuleDescription, Severity, Transport};
pub use surface::{SURFACE_FORMAT, Surface};
