//! The `details` of the latency gate.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::rule::keywords;
use crate::{GateId, RunRecord};

keywords! {
    /// Ordered so that the greater of two verdicts stands for both.
    Verdict {
        Pass = "pass",
        Inconclusive = "inconclusive",
        Slower = "slower",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LatencyDetails {
    pub max_ratio: f64,
    pub floor_ms: f64,
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    /// `handshake`, `tools/list`, or `tool NAME`.
    pub name: String,
    pub samples: usize,
    pub latency_ms: Percentiles,
    /// None if there was no baseline.
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub verdict: Verdict,
    pub baseline_samples: usize,
    pub baseline_ms: Percentiles,
    pub p50: Ratio,
    pub p95: Ratio,
}

/// One percentile over that of the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    pub verdict: Verdict,
    pub ratio: f64,
    /// The ends of the 95% confidence interval. None where there are too few samples to bound it.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl LatencyDetails {
    pub fn of(record: &RunRecord) -> Option<Self> {
        let gate = record.gate(GateId::LATENCY)?;
        serde_json::from_value(gate.details.clone().into()).ok()
    }
}

impl Operation {
    pub const COLUMNS: [&str; 8] =
        ["Operation", "Samples", "p50", "p95", "p99", "p50 ratio", "p95 ratio", "Verdict"];

    /// Its cells under [`Self::COLUMNS`]. Those of the comparison are left out if there is none.
    pub fn cells(&self) -> Vec<String> {
        let Percentiles { p50, p95, p99 } = self.latency_ms;
        let mut cells = vec![self.name.clone(), self.samples.to_string()];
        cells.extend([p50, p95, p99].map(millis));
        if let Some(comparison) = &self.comparison {
            cells.extend([comparison.p50, comparison.p95].map(|it| format!("{:.2}", it.ratio)));
            cells.push(comparison.verdict.to_string());
        }
        cells
    }
}

/// `0.42 ms`, `12.3 ms`, `1200 ms`.
pub fn millis(ms: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|step| ms.abs() < **step).count();
    format!("{ms:.decimals$} ms")
}
