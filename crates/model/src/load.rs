//! The `details` of the load gate.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::rule::keywords;
use crate::{GateId, RunRecord, text};

/// After a search for capacity, these are the metrics of the best step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadDetails {
    /// Those that were answered or failed, after the warm-up.
    pub requests: u64,
    pub errors: u64,
    /// Those that were due at a fixed rate, but still waited for a connection at the end.
    pub unsent: u64,
    pub warm_up_requests: u64,
    pub rps: f64,
    pub latency_ms: Latency,
    /// Making a connection, with TLS and a proxy's tunnel.
    pub connect_ms: Option<Latency>,
    /// From sending to the first event of a stream, or to the head of a JSON response.
    pub first_event_ms: Option<Latency>,
    /// The highest that was asked for. None if the connections set the pace.
    pub rate: Option<f64>,
    /// The most that could be in use at once.
    pub connections: usize,
    pub duration_s: f64,
    pub errors_by_kind: BTreeMap<ErrorKind, u64>,
    /// The most frequent first.
    pub error_groups: Vec<ErrorGroup>,
    pub operations: Vec<OperationFigures>,
    pub thresholds: Vec<ThresholdVerdict>,
    pub histogram: Vec<Bucket>,
    pub series: Vec<Second>,
    /// How many replies the passive rules checked.
    pub judged_replies: u64,
    pub sessions: Option<Sessions>,
    /// Only for a server that we started.
    pub server: Option<ServerUsage>,
    pub capacity: Option<Capacity>,
}

/// All are zero if the count is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Latency {
    pub count: u64,
    pub min: f64,
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

keywords! {
    ErrorKind {
        Tool = "tool",
        Protocol = "protocol",
        Http = "http",
        RateLimited = "rate-limited",
        Timeout = "timeout",
        Connection = "connection",
        /// A scenario's step got a reply, but not the one that it expects.
        Expectation = "expectation",
    }
}

impl ErrorKind {
    /// Whether the server gave no answer at all.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::Timeout | Self::Connection)
    }
}

/// Errors of one operation with the same kind, and the same status or code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorGroup {
    pub kind: ErrorKind,
    pub operation: String,
    pub count: u64,
    /// What happened to the first of them.
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OperationFigures {
    pub name: String,
    /// A method, or `scenario` for whole runs of one, whose requests are counted under its steps.
    pub kind: String,
    pub requests: u64,
    pub errors: u64,
    pub rps: f64,
    pub latency_ms: Latency,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThresholdVerdict {
    pub threshold: String,
    /// With its unit. None if there was nothing to measure.
    pub measured: Option<String>,
    pub holds: bool,
}

/// The latencies above the bucket before, and up to this one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub up_to_ms: f64,
    pub count: u64,
}

/// The requests that ended in one second. The last has those that ended later too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Second {
    /// From 1.
    pub second: u64,
    pub requests: u64,
    pub errors: u64,
    pub p50_ms: Option<f64>,
    pub p95_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub max_ms: Option<f64>,
    /// Of one core.
    pub server_cpu_percent: Option<f64>,
    pub server_memory_mib: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sessions {
    pub opened: u64,
    pub closed: u64,
    pub abandoned: u64,
    pub open_ms: Latency,
}

/// Of the server's whole process tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerUsage {
    pub processes: usize,
    /// The mean, of one core.
    pub cpu_percent: f64,
    pub memory_start_mib: f64,
    pub memory_peak_mib: f64,
    pub memory_end_mib: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capacity {
    /// The highest rate that held. None if none did.
    pub rate: Option<f64>,
    /// The highest rate before latency began to climb. None if it never did.
    pub knee: Option<f64>,
    /// None if the server was never overloaded after a rate had held.
    pub recovered: Option<bool>,
    /// From the end of the overload to the start of the first step that held again.
    pub recovery_s: Option<f64>,
    /// In the order in which they ran.
    pub steps: Vec<CapacityStep>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CapacityStep {
    pub rate: f64,
    pub requests: u64,
    pub errors: u64,
    pub rps: f64,
    pub latency_ms: Latency,
    pub recovery: bool,
    /// Why the rate did not hold. None if it did.
    pub broken: Option<String>,
}

impl LoadDetails {
    /// None if no load was sent.
    pub fn of(record: &RunRecord) -> Option<Self> {
        Self::deserialize(&record.gate(GateId::LOAD)?.details)
            .ok()
            .filter(|details| !details.operations.is_empty())
    }
}

/// About three digits: `0.042`, `12.5`, `1,200`.
pub fn figure(number: f64) -> String {
    let digits = match number {
        100.0.. => return text::thousands(number.round() as usize),
        10.0.. => format!("{number:.1}"),
        1.0.. => format!("{number:.2}"),
        _ => format!("{number:.3}"),
    };
    digits.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// `0.042 ms`, `12.5 ms`, `1.2 s`.
pub fn milliseconds(ms: f64) -> String {
    if ms < 1000.0 { format!("{} ms", figure(ms)) } else { format!("{} s", figure(ms / 1000.0)) }
}

pub fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 * 100.0 / whole as f64 }
}
