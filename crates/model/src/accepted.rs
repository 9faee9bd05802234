//! Findings that the user has chosen to live with.

use serde::{Deserialize, Serialize};

use crate::{Finding, Severity};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub fingerprint: String,
    pub rule: String,
    pub subject: String,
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

/// What a run made of the file of accepted findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub file: String,
    /// Those that were found again, and so left out of the run's findings.
    pub matched: Vec<Entry>,
    /// Those that were found again after their last day, and so count.
    pub expired: Vec<Entry>,
    /// Those whose rule was judged without finding them.
    pub stale: Vec<Entry>,
}
