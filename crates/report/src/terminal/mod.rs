//! Text for a person at a terminal: the report of a run, and the pieces that other commands print.
//!
//! Each piece is empty or ends in a newline.

mod areas;
pub mod audit;
pub mod canary;
pub mod diff;
pub mod eval;
mod evidence;
mod findings;
pub mod latency;
mod lint;
pub mod load;
pub mod monitor;
mod page;
mod rules;
pub mod run;
pub mod scenarios;
mod surface;
mod tool_result;
mod untested;

use mcpassay_model::{Evidence, FailOn, Finding, RunError};

use self::page::Page;
pub use self::rules::{explanation, rules};
pub(crate) use self::run::run;
pub use self::surface::surface;
pub use self::tool_result::tool_result;
use crate::Style;

/// Why a server could not be tested.
pub fn run_error(run_error: &RunError, style: Style) -> String {
    Page::write(style, |page| findings::run_error(page, "could not test", run_error))
}

/// Most severe first. Notes and repeats are folded unless the style is verbose.
pub fn findings(findings: &[Finding], style: Style) -> String {
    Page::write(style, |page| findings::all(page, findings, FailOn::default()))
}

/// One finding in full, to be quoted in another format.
pub(crate) fn quoted_finding(finding: &Finding) -> String {
    Page::write(Style::QUOTED, |page| findings::one(page, finding))
}

pub(crate) fn quoted_evidence(evidence: &[Evidence]) -> String {
    Page::write(Style::QUOTED, |page| evidence::all(page, "", evidence, page::ERROR))
}
