//! Setting aside the findings that the user has accepted.

use std::collections::{HashMap, HashSet};

use mcpassay_model::accepted::{Acceptance, Entry};
use mcpassay_model::{Check, CheckOutcome, Finding};

#[derive(Clone, Debug, Default)]
pub struct Accepted {
    pub file: String,
    pub entries: Vec<Entry>,
    /// In UTC, as `2027-01-31`.
    pub today: String,
}

impl Accepted {
    /// Takes the accepted ones out of `findings`. Only a run that `is_whole` can call an entry stale.
    pub(crate) fn sift(
        &self,
        findings: &mut Vec<Finding>,
        checks: &[Check],
        is_whole: bool,
    ) -> Acceptance {
        let judged = checks.iter().filter(|check| is_whole && check.outcome >= CheckOutcome::Pass);
        let judged: HashSet<_> = judged.map(|check| check.rule.as_str()).collect();
        let found: HashMap<_, _> =
            findings.iter().map(|it| (it.fingerprint.as_str(), it)).collect();
        let mut acceptance = Acceptance { file: self.file.clone(), ..Acceptance::default() };
        for entry in &self.entries {
            let list = match found.get(entry.fingerprint.as_str()) {
                Some(_) if entry.has_expired_by(&self.today) => &mut acceptance.expired,
                Some(finding) if entry.covers(finding) => &mut acceptance.matched,
                None if judged.contains(entry.rule.as_str()) => &mut acceptance.stale,
                _ => continue,
            };
            list.push(entry.clone());
        }
        let matched: HashSet<_> = acceptance.matched.iter().map(|it| &it.fingerprint).collect();
        findings.retain(|finding| !matched.contains(&finding.fingerprint));
        acceptance
    }
}
