//! What a monitor's history says, as `monitor status --format json` prints it. Times are RFC 3339, in UTC.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::latency::Percentiles;
use crate::rule::keywords;

pub const STATUS_FORMAT: u32 = 1;

keywords! {
    /// What an incident is about.
    Kind {
        Down = "down",
        Call = "call",
        Scenario = "scenario",
        Drift = "drift",
        Latency = "latency",
    }
}

keywords! {
    State {
        Up = "up",
        /// It answers, but a call or a scenario failed, or an incident is open.
        Degraded = "degraded",
        Down = "down",
        /// Its next probe is long overdue.
        Unknown = "unknown",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub format: u32,
    /// The period that the metrics cover. It starts no earlier than its first probe.
    pub from: String,
    pub to: String,
    /// When each period of the trends starts. They are of equal length.
    pub periods: Vec<String>,
    pub servers: Vec<ServerStatus>,
    /// Those of the period, the newest first.
    pub deploys: Vec<Deploy>,
    /// Those that are open or that touch the period: the open ones first, then the newest.
    pub incidents: Vec<Incident>,
    /// Alerts that a webhook has yet to take.
    pub undelivered: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerStatus {
    pub name: String,
    pub state: State,
    pub last_probe_at: String,
    /// What went wrong in the last probe.
    pub problem: Option<String>,
    pub probes: usize,
    /// The probes in which it could be connected to and listed.
    pub probes_up: usize,
    /// The share of the period in which it is known to have been up. None if there was no probe.
    pub uptime_percent: Option<f64>,
    /// The share of the period that lies in a gap.
    pub unknown_percent: f64,
    /// The oldest first.
    pub gaps: Vec<Gap>,
    /// One for each of [`Status::periods`].
    pub uptime_trend: Vec<Option<f64>>,
    pub operations: Vec<OperationStatus>,
}

/// A time with no stored probe, because no monitor ran or its history could not be written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OperationStatus {
    /// `handshake`, `listing`, or `tool NAME`.
    pub name: String,
    pub samples: usize,
    pub latency_ms: Percentiles,
    pub baseline_p95_ms: Option<f64>,
    /// One for each of [`Status::periods`].
    pub p95_trend_ms: Vec<Option<f64>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deploy {
    pub at: String,
    pub text: String,
    /// None if it concerns every server.
    pub server: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub id: i64,
    pub server: String,
    pub kind: Kind,
    /// The call, scenario or operation; for drift, the class of the worst change; empty for `down`.
    pub subject: String,
    pub message: String,
    /// The first bad probe.
    pub since: String,
    pub alerted_at: String,
    /// None while it is open.
    pub resolved_at: Option<String>,
    /// The last one before the alert.
    pub deploy: Option<Deploy>,
}

impl Incident {
    /// What is wrong, to follow the server's name.
    pub fn headline(&self) -> String {
        let subject = &self.subject;
        match self.kind {
            Kind::Down => "is down".to_owned(),
            Kind::Call => format!("fails a call of {subject}"),
            Kind::Scenario => format!("fails the scenario \"{subject}\""),
            Kind::Drift => format!("has {subject} drift in its surface"),
            Kind::Latency => format!("is slow in {subject}"),
        }
    }
}
