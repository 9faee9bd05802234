//! What the audit gate puts in its `details`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::rule::keywords;
use crate::{GateId, Origin, RunRecord};

/// A failure in an item up to this one means "do not deploy".
pub const LAST_BLOCKING_ITEM: u8 = 5;

keywords! {
    /// Ordered so that the greater of two answers stands for both.
    Answer {
        Pass = "pass",
        NotTested = "not-tested",
        Manual = "manual",
        Fail = "fail",
    }
}

keywords! {
    Verdict {
        /// Items 1 to 5 all pass.
        NoBlockers = "no-blockers",
        /// None of them fails, but one is manual or not tested.
        Undecided = "undecided",
        DoNotDeploy = "do-not-deploy",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditDetails {
    pub verdict: Verdict,
    /// The folder or archive that was read, as the user named it.
    pub source: Option<String>,
    /// The commit that the folder has checked out.
    pub commit: Option<String>,
    pub files: usize,
    pub items: Vec<Item>,
    pub trust: Trust,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub number: u8,
    pub name: String,
    pub outcome: Answer,
    /// If given, the item passes on this person's word, not by measurement.
    pub attested: Option<SignOff>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignOff {
    pub name: String,
    pub date: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub rule: String,
    pub outcome: Answer,
    /// What was found; if manual, with the question to answer; if not tested, with what would enable it.
    pub message: String,
    pub evidence: Vec<Proof>,
}

/// A line of a file, or a piece of an exchange.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub origin: Origin,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub text: String,
}

/// A self-assessment against the bundle controls of the trust framework.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    /// From 0 to 4: the highest level of which every control passes, with those of all below it.
    pub level: u8,
    pub min_level: Option<u8>,
    /// The ids of the controls that stand before the next level.
    pub blockers: Vec<String>,
    pub controls: Vec<Control>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Control {
    pub id: String,
    pub name: String,
    pub level: u8,
    pub outcome: Answer,
    pub reason: String,
}

impl AuditDetails {
    /// None if the gate did not get as far as checking.
    pub fn of(record: &RunRecord) -> Option<Self> {
        Self::deserialize(&record.gate(GateId::AUDIT)?.details).ok()
    }

    /// The verdict as a sentence, with the items that it rests on.
    pub fn conclusion(&self) -> String {
        let numbers = |wanted: fn(Answer) -> bool| {
            let items = self
                .items
                .iter()
                .filter(|it| it.number <= LAST_BLOCKING_ITEM && wanted(it.outcome));
            let numbers: Vec<_> = items.map(|item| item.number.to_string()).collect();
            format!("item{} {}", if numbers.len() == 1 { "" } else { "s" }, numbers.join(", "))
        };
        match self.verdict {
            Verdict::DoNotDeploy => {
                format!("Do not deploy: {} failed.", numbers(|it| it == Answer::Fail))
            }
            Verdict::Undecided => {
                format!(
                    "No blocker was found, but {} must still be answered.",
                    numbers(|it| it != Answer::Pass)
                )
            }
            Verdict::NoBlockers => "Nothing blocks deployment: items 1 to 5 pass.".to_owned(),
        }
    }
}

impl Item {
    /// The outcome as reports show it.
    pub fn word(&self) -> &'static str {
        if self.attested.is_some() { "attested" } else { self.outcome.word() }
    }
}

impl Answer {
    pub fn word(self) -> &'static str {
        if self == Self::NotTested { "not tested" } else { self.as_str() }
    }
}

impl Proof {
    /// `src/a.js:12`, or else who said it.
    pub fn label(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (Some(file), None) => file.clone(),
            (None, _) => self.origin.to_string(),
        }
    }
}
