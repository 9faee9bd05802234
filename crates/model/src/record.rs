//! The run record: all that a run found. Every report is made from this and nothing else.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::rule::keywords;
use crate::{Evidence, Finding, GateId, Revision, RuleDescription, Severity, Transport};

pub const RECORD_FORMAT: u32 = 1;

keywords! {
    Outcome {
        Pass = "pass",
        Fail = "fail",
        /// Could not test.
        Error = "error",
    }
}

keywords! {
    GateOutcome {
        Pass = "pass",
        Fail = "fail",
        /// Could not test.
        Error = "error",
        Skipped = "skipped",
    }
}

keywords! {
    /// Ordered so that the greater of two outcomes stands for both.
    CheckOutcome {
        NotApplicable = "not-applicable",
        NotTested = "not-tested",
        Pass = "pass",
        Fail = "fail",
    }
}

keywords! {
    ToolOutcome {
        /// A valid call gave a result that is a success.
        Worked = "worked",
        /// It turned down every set of arguments that was tried, or lacks a key or a service.
        Rejected = "rejected",
        /// It crashed, hung or threw on valid input.
        Failed = "failed",
        NotCalled = "not-called",
    }
}

keywords! {
    /// The mildest severity that fails a run.
    #[derive(Default)]
    FailOn {
        #[default]
        Error = "error",
        Warning = "warning",
        Note = "note",
        Never = "never",
    }
}

impl FailOn {
    pub fn is_reached_by(self, severity: Severity) -> bool {
        match self {
            Self::Error => severity >= Severity::Error,
            Self::Warning => severity >= Severity::Warning,
            Self::Note => true,
            Self::Never => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub format: u32,
    pub outcome: Outcome,
    /// The version of mcpassay that made the record.
    #[serde(default)]
    pub mcpassay: String,
    /// RFC 3339, in UTC.
    #[serde(default)]
    pub started_at: String,
    #[serde(default)]
    pub duration_ms: u64,
    #[serde(default)]
    pub seed: u64,
    #[serde(default)]
    pub fail_on: FailOn,
    /// The user stopped the run, so the record is partial.
    #[serde(default)]
    pub interrupted: bool,
    /// The gates ran to their end, but no tool worked. `error` says what would help.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    /// Why the server could not be tested, or not to the end.
    #[serde(default)]
    pub error: Option<RunError>,
    pub server: ServerSummary,
    /// Every listed tool, in the server's order.
    #[serde(default)]
    pub tools: Vec<ToolRecord>,
    pub gates: Vec<GateRecord>,
    pub checks: Vec<Check>,
    /// Most severe first.
    pub findings: Vec<Finding>,
    /// Tools, resources and the like that were left alone. Rules that did not run are in `checks`.
    #[serde(default)]
    pub not_tested: Vec<Untested>,
    /// The rules that have findings, so that a saved record explains itself.
    #[serde(default)]
    pub rules: Vec<RuleDescription>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<crate::accepted::Acceptance>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerSummary {
    pub name: Option<String>,
    pub version: Option<String>,
    pub transport: Option<Transport>,
    /// The revisions that were tested, newest first.
    pub revisions: Vec<Revision>,
    /// The URL or command line.
    #[serde(default)]
    pub target: String,
    /// The file that stands for the server where a report needs one: its script or its config.
    #[serde(default)]
    pub file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolRecord {
    pub name: String,
    pub outcome: ToolOutcome,
    /// Whether it was called in a sandbox.
    #[serde(default)]
    pub sandboxed: bool,
    /// Why it did not work.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateRecord {
    pub name: GateId,
    pub outcome: GateOutcome,
    pub reason: Option<String>,
    /// The gate's metrics as one line for people, such as `5 tools, 2 prompts, started in 80 ms`.
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub duration_ms: u64,
    pub details: Map<String, Value>,
}

impl GateRecord {
    /// The summary of a gate that is in a record only because its passive rules found something.
    /// Stored records are told apart by these exact words.
    pub const UNPLANNED: &str = "judged only by what the other gates saw";

    /// Whether it passed without testing what it is mainly for. `reason` says what that is.
    pub fn is_partial(&self) -> bool {
        self.outcome == GateOutcome::Pass && self.reason.is_some()
    }
}

/// What became of one rule in one revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub rule: String,
    #[serde(default = "conformance")]
    pub gate: GateId,
    /// None if the server failed before a revision was agreed, or if no server was involved.
    pub revision: Option<Revision>,
    /// `fail` means that the rule has a finding, of any severity.
    pub outcome: CheckOutcome,
    /// For `not-tested`, why not and how to turn it on; for `not-applicable`, what the server lacks.
    pub reason: Option<String>,
}

fn conformance() -> GateId {
    GateId::CONFORMANCE
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Untested {
    pub gate: GateId,
    pub subject: String,
    /// The same words for every subject with the same cause, so that reports can group them.
    pub reason: String,
    /// What is particular to this subject, such as the words of a rejection.
    pub detail: Option<String>,
    /// How to have it tested.
    pub help: String,
}

/// Why a server could not be tested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunError {
    pub message: String,
    pub help: Option<String>,
    pub evidence: Vec<Evidence>,
}

impl RunError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, evidence: Vec::new() }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn evidence(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(evidence);
        self
    }
}

impl RunRecord {
    pub fn gate(&self, name: GateId) -> Option<&GateRecord> {
        self.gates.iter().find(|gate| gate.name == name)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn tools_worked(&self) -> usize {
        self.tools.iter().filter(|tool| tool.outcome == ToolOutcome::Worked).count()
    }

    pub fn exit_code(&self) -> u8 {
        match self.outcome {
            _ if self.interrupted => 130,
            Outcome::Pass => 0,
            Outcome::Fail => 1,
            Outcome::Error => 3,
        }
    }
}
