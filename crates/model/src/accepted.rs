//! Findings that the user has chosen to live with.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{CheckOutcome, Finding, GateId, GateRecord, RunRecord, Severity};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub fingerprint: String,
    pub rule: String,
    pub subject: String,
    /// The name that the server gave itself. A run on another says nothing about this entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The entry does not cover the same finding at a higher severity.
    pub severity: Severity,
    pub reason: Option<String>,
    /// The last day on which it holds, in UTC, as `2027-01-31`.
    pub expires: Option<String>,
}

impl Entry {
    pub fn covers(&self, finding: &Finding) -> bool {
        self.fingerprint == finding.fingerprint && finding.severity <= self.severity
    }

    pub fn has_expired_by(&self, today: &str) -> bool {
        self.expires.as_deref().is_some_and(|last| last < today)
    }
}

/// The entries that this run would have found if they were still there.
pub fn stale<'a>(
    entries: impl IntoIterator<Item = &'a Entry>,
    record: &RunRecord,
) -> Vec<&'a Entry> {
    let ran =
        |gate| record.gates.iter().any(|it| it.name == gate && it.summary != GateRecord::UNPLANNED);
    // Only the smoke gate uses everything, and lists what it has left alone.
    let is_whole = ran(GateId::SMOKE) && !record.interrupted && record.error.is_none();
    let judged = record.checks.iter().filter(|it| it.outcome >= CheckOutcome::Pass && ran(it.gate));
    let judged: HashSet<_> = judged.map(|check| &check.rule).collect();
    let untested: HashSet<_> = record.not_tested.iter().map(|it| &it.subject).collect();
    let set_aside = record.accepted.iter().flat_map(|it| &it.matched).map(|it| &it.fingerprint);
    let found: HashSet<_> =
        record.findings.iter().map(|it| &it.fingerprint).chain(set_aside).collect();
    let is_stale = |entry: &&Entry| {
        is_whole
            && (entry.server.is_none() || entry.server == record.server.name)
            && judged.contains(&entry.rule)
            && !untested.contains(&entry.subject)
            && !found.contains(&entry.fingerprint)
    };
    entries.into_iter().filter(is_stale).collect()
}

/// What a run made of the file of accepted findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub file: String,
    /// Those that were found again, and so left out of the run's findings.
    pub matched: Vec<Entry>,
    /// Those that were found again after their last day, and so count.
    pub expired: Vec<Entry>,
    /// Those whose rule was checked without finding them.
    pub stale: Vec<Entry>,
}
