//! The `details` of the lint gate.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::rule::keywords;
use crate::{GateId, RunRecord};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LintDetails {
    /// From 0 to 100. None if nothing could be measured.
    pub score: Option<u8>,
    pub axes: Vec<Axis>,
    /// Every lost point, the largest loss first.
    pub deductions: Vec<Deduction>,
    pub hosts: Vec<HostVerdict>,
    /// An estimate for all the tool definitions.
    pub tokens: usize,
    /// The part of that in names, descriptions and input schemas, which every host passes on.
    pub core_tokens: usize,
    /// The heaviest first.
    pub tool_tokens: Vec<ToolTokens>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub name: String,
    pub weight: u8,
    /// None if it could not be measured, and so is left out of the score.
    pub score: Option<u8>,
    /// What was not measured, and why.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deduction {
    /// The rule whose findings cost the points.
    pub rule: String,
    pub axis: String,
    pub points: f64,
    /// How many tools or files break the rule.
    pub subjects: usize,
    pub help: String,
    /// The user turned the rule off, so its findings are not in the record.
    pub skipped: bool,
}

keywords! {
    /// Ordered from best to worst.
    HostOutcome {
        Works = "works",
        Degraded = "degraded",
        Refused = "refused",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostVerdict {
    pub name: String,
    pub outcome: HostOutcome,
    /// The first few, worst first.
    pub causes: Vec<HostCause>,
    pub cause_count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCause {
    pub outcome: HostOutcome,
    pub subject: String,
    pub message: String,
    pub as_of: String,
    pub source: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolTokens {
    pub tool: String,
    pub tokens: usize,
}

impl LintDetails {
    /// None if the gate did not get as far as checking.
    pub fn of(record: &RunRecord) -> Option<Self> {
        Self::deserialize(&record.gate(GateId::LINT)?.details)
            .ok()
            .filter(|details| !details.axes.is_empty())
    }
}
