//! Setting aside the findings that the user has accepted.

use std::collections::{HashMap, HashSet};

use mcpassay_model::Finding;
use mcpassay_model::accepted::{Acceptance, Entry};

#[derive(Clone, Debug, Default)]
pub struct Accepted {
    pub file: String,
    pub entries: Vec<Entry>,
    /// In UTC, as `2027-01-31`.
    pub today: String,
}

impl Accepted {
    /// Takes the accepted ones out of `findings`.
    pub(crate) fn sift(&self, findings: &mut Vec<Finding>) -> Acceptance {
        let found: HashMap<_, _> =
            findings.iter().map(|it| (it.fingerprint.as_str(), it)).collect();
        let mut acceptance = Acceptance { file: self.file.clone(), ..Acceptance::default() };
        for entry in &self.entries {
            let list = match found.get(entry.fingerprint.as_str()) {
                Some(_) if entry.has_expired_by(&self.today) => &mut acceptance.expired,
                Some(finding) if entry.covers(finding) => &mut acceptance.matched,

                _ => continue,
            };
            list.push(entry.clone());
        }
        let matched: HashSet<_> = acceptance.matched.iter().map(|it| &it.fingerprint).collect();
        findings.retain(|finding| !matched.contains(&finding.fingerprint));
        acceptance
    }
}
