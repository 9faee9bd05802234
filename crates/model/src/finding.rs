//! One thing that is wrong with a server, with its proof and its repair.

use serde::{Deserialize, Serialize};

use crate::{Evidence, GateId, Revision, Severity, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub gate: GateId,
    pub severity: Severity,
    /// What it is about: `server`, `tool get_order`, `resource file:///a`, `tools/list`.
    pub subject: String,
    pub message: String,
    pub help: String,
    pub reference: String,
    /// The same for the same cause in every run.
    pub fingerprint: String,
    /// A shell command that shows it again.
    pub reproduce: String,
    /// The revisions in which it was seen, newest first.
    #[serde(default)]
    pub revisions: Vec<Revision>,
    /// How many times it was seen. The evidence is from the first.
    #[serde(default = "once")]
    pub occurrences: u64,
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    /// The place in the user's own files that it is about, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    /// From the root of the repository, or else from the current folder, with `/` between steps.
    pub file: String,
    /// Counted from 1, as the column is.
    pub line: Option<usize>,
    pub column: Option<usize>,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.file)?;
        self.line.iter().chain(&self.column).try_for_each(|number| write!(f, ":{number}"))
    }
}

fn once() -> u64 {
    1
}

/// `cause` tells apart several findings of one rule on one subject, and holds nothing that varies
/// between runs.
pub fn fingerprint(rule: &str, subject: &str, cause: &str) -> String {
    text::digest(&[rule, subject, cause].join("\0"), 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_are_the_same_in_every_release() {
        assert_eq!(fingerprint("rule", "tool a", "/total"), "31d23854c989319f");
    }
}
