//! What the scenarios gate puts in its `details`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::rule::keywords;
use crate::{GateId, Revision, RunRecord};

/// The rule that a failed step breaks.
pub const RULE: &str = "scenario-passes";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// In the order of their files, and once for each revision that they were run in.
    pub scenarios: Vec<ScenarioResult>,
    /// None if the server's lists could not be read whole.
    pub coverage: Option<Coverage>,
}

keywords! {
    ScenarioOutcome {
        Pass = "pass",
        Fail = "fail",
        Skipped = "skipped",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioResult {
    pub name: String,
    pub file: String,
    pub line: usize,
    pub revision: Revision,
    pub outcome: ScenarioOutcome,
    /// Its first failure, or why it was skipped.
    pub reason: Option<String>,
    /// How many steps were run.
    pub steps: usize,
    pub duration_ms: u64,
    /// The fingerprints of its findings.
    pub findings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// Of all three kinds together, rounded down to one decimal.
    pub percent: f64,
    pub tools: Share,
    /// With resource templates.
    pub resources: Share,
    pub prompts: Share,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    pub covered: usize,
    pub total: usize,
    /// The names or URIs that no scenario uses.
    pub uncovered: Vec<String>,
}

impl Coverage {
    /// Each kind that the server has any of, with its noun.
    pub fn shares(&self) -> impl Iterator<Item = (&'static str, &Share)> {
        let all = [("tool", &self.tools), ("resource", &self.resources), ("prompt", &self.prompts)];
        all.into_iter().filter(|(_, share)| share.total > 0)
    }
}

impl Details {
    /// None if the gate did not get as far as any scenario.
    pub fn of(record: &RunRecord) -> Option<Self> {
        Self::deserialize(&record.gate(GateId::SCENARIOS)?.details)
            .ok()
            .filter(|details| !details.scenarios.is_empty())
    }
}
