//! The `details` of the canary gate.

use serde::{Deserialize, Serialize};

use crate::diff::Change;
use crate::latency::millis;
use crate::{GateId, RunRecord, ServerSummary};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CanaryDetails {
    /// The record's own `server` is NEW.
    pub old: ServerSummary,
    pub min_similarity: f64,
    pub max_slowdown_ms: f64,
    /// From OLD's surface to NEW's, the worst first.
    pub surface: Vec<Change>,
    pub inputs: Vec<Compared>,
}

/// What the two servers made of one request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    pub name: String,
    /// Whether nothing about it is an error.
    pub agrees: bool,
    /// From 0 to 1. None if either gave no result, or if all of it was noise.
    pub similarity: Option<f64>,
    /// The medians, if both gave results.
    pub old_ms: Option<f64>,
    pub new_ms: Option<f64>,
    /// The first few, and how many there are.
    pub differences: Vec<Difference>,
    pub difference_count: usize,
    /// The first few places that were left out as noise.
    pub masked: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// A JSONPath, `word N` in plain text, or `outcome`.
    pub path: String,
    /// Shortened. None where that side has nothing.
    pub old: Option<String>,
    pub new: Option<String>,
}

impl CanaryDetails {
    pub fn of(record: &RunRecord) -> Option<Self> {
        Self::deserialize(&record.gate(GateId::CANARY)?.details).ok()
    }
}

impl Compared {
    pub const COLUMNS: [&str; 5] = ["Input", "Similarity", "OLD", "NEW", "Verdict"];

    /// Whether the two gave neither results to compare nor different outcomes.
    pub fn is_void(&self) -> bool {
        self.new_ms.is_none() && self.differences.is_empty()
    }

    /// Its cells under [`Self::COLUMNS`].
    pub fn cells(&self) -> Vec<String> {
        let figures =
            [self.similarity.map(share), self.old_ms.map(millis), self.new_ms.map(millis)];
        let verdict = match self.agrees {
            true if self.is_void() => "not compared",
            true => "pass",
            false => "fail",
        };
        let figures = figures.map(|figure| figure.unwrap_or_else(|| "n/a".to_owned()));
        [self.name.clone()].into_iter().chain(figures).chain([verdict.to_owned()]).collect()
    }
}

/// Rounded down, so that a share under a floor never reads as the floor.
pub fn share(share: f64) -> String {
    format!("{:.2}", (share * 100.0 + 1e-9).floor() / 100.0)
}
