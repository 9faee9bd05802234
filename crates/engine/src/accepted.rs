//! Setting aside the findings that the user has accepted.

use std::collections::{HashMap, HashSet};

use mcpassay_model::accepted::{Acceptance, Entry};
use mcpassay_model::{Finding, text};

use crate::volatile;

#[derive(Clone, Debug, Default)]
pub struct Accepted {
    pub file: String,
    pub entries: Vec<Entry>,
    /// By fingerprint, what each finding said when it was accepted. Empty if the entry does not say.
    pub messages: HashMap<String, String>,
    /// In UTC, as `2027-01-31`.
    pub today: String,
}

impl Accepted {
    /// Whether an entry has this fingerprint, and has not expired.
    pub fn holds(&self, fingerprint: &str) -> bool {
        self.messages.contains_key(fingerprint)
            && self
                .entries
                .iter()
                .any(|it| it.fingerprint == fingerprint && !it.has_expired_by(&self.today))
    }

    /// Whether an entry has this fingerprint, and no message that tells of another failure.
    pub fn describes(&self, fingerprint: &str, found: impl FnOnce() -> String) -> bool {
        self.messages
            .get(fingerprint)
            .is_some_and(|it| it.is_empty() || Self::is_same_failure(it, &found()))
    }

    /// Whether two messages of a scenario agree, but for their places and volatile values. `stored`
    /// may be cut short.
    pub fn is_same_failure(stored: &str, found: &str) -> bool {
        let [stored, found] = [stored, found].map(|it| it.split_once(": ").map_or(it, |it| it.1));
        let stable = |message: &str| {
            let is_volatile = |(path, _)| volatile::is_volatile_name(path);
            let message = match message.split_once(", got ") {
                Some((start, _)) if start.split_once(": expected ").is_some_and(is_volatile) => {
                    start
                }
                _ => message,
            };
            // The number of attempts depends on the server's speed.
            let retried = message.split_once(" after ").zip(message.split_once(" attempts: "));
            volatile::mask(
                &retried.map_or(message.to_owned(), |(step, rest)| [step.0, rest.1].join(": ")),
            )
        };
        match stored.strip_suffix(text::ELLIPSIS) {
            Some(start) => {
                let whole_words = start.rsplit_once([' ', ',']).map_or(start, |(words, _)| words);
                stable(found).starts_with(&stable(whole_words))
            }
            None => stable(stored) == stable(found),
        }
    }

    /// Takes the accepted ones out of `findings`.
    pub fn sift(&self, findings: &mut Vec<Finding>) -> Acceptance {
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
