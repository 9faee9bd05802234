//! The changes between two surfaces, which are also the `details` of the diff gate.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rule::keywords;
use crate::{GateId, RunRecord};

keywords! {
    /// Ordered from harmless to worst.
    Class {
        Compatible = "compatible",
        Risky = "risky",
        Breaking = "breaking",
    }
}

keywords! {
    Kind {
        Removed = "removed",
        Renamed = "renamed",
        /// Arguments that were taken no longer are.
        Input = "input",
        /// An `outputSchema` promises less than it did.
        Output = "output",
        /// A real result has lost a field, or changed its type.
        Shape = "shape",
        Safety = "safety",
        Protocol = "protocol",
        Wording = "wording",
        /// The same request is still valid, but may do something else.
        Behaviour = "behaviour",
        Undecided = "undecided",
        Added = "added",
        /// An input that takes more, an output that promises more, a tool that is safer.
        Improved = "improved",
        Cosmetic = "cosmetic",
    }
}

keywords! {
    /// Ordered by size.
    Bump {
        None = "none",
        Patch = "patch",
        Minor = "minor",
        Major = "major",
    }
}

impl Kind {
    pub fn class(self) -> Class {
        match self {
            Self::Added | Self::Improved | Self::Cosmetic => Class::Compatible,
            Self::Wording | Self::Behaviour | Self::Undecided => Class::Risky,
            _ => Class::Breaking,
        }
    }

    fn bump(self) -> Bump {
        match self {
            Self::Wording | Self::Cosmetic => Bump::Patch,
            _ if self.class() == Class::Breaking => Bump::Major,
            _ => Bump::Minor,
        }
    }
}

impl Bump {
    pub fn due(changes: &[Change]) -> Self {
        changes.iter().map(|change| change.kind.bump()).max().unwrap_or(Self::None)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub class: Class,
    pub kind: Kind,
    /// `server`, `tool get_order`, `resource file:///a`, by its old name.
    pub subject: String,
    /// The part of the subject, such as `input/filter/status` or `annotations`. Empty for all of it.
    pub path: String,
    pub message: String,
    /// Arguments that were valid and no longer are, or a result that was ruled out and no longer is.
    pub example: Option<Value>,
    /// The old and the new text of a description.
    pub before: Option<String>,
    pub after: Option<String>,
    /// Tells apart several changes at one path, and is the same in every run.
    #[serde(skip)]
    pub cause: String,
}

impl Change {
    pub fn new(kind: Kind, subject: &str, path: &str, message: impl Into<String>) -> Self {
        Self {
            class: kind.class(),
            kind,
            subject: subject.to_owned(),
            path: path.to_owned(),
            message: message.into(),
            example: None,
            before: None,
            after: None,
            cause: String::new(),
        }
    }
}

/// What the results of one tool look like, without their values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    /// Those of the calls. They are compared, and never sent again.
    pub arguments: Vec<Value>,
    /// The types of the content blocks, and `structuredContent` if there was any.
    pub content: BTreeSet<String>,
    /// By JSONPath into the result's JSON, the types that were seen, such as `absent | string`.
    pub fields: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffDetails {
    /// The file that holds the old surface.
    pub old: String,
    pub old_version: Option<String>,
    pub new_version: Option<String>,
    pub bump: Bump,
    /// The old version with that bump, if it is a SemVer version and a bump is due.
    pub next_version: Option<String>,
    pub breaking: usize,
    pub risky: usize,
    pub compatible: usize,
    /// The worst first. A very long list is cut, but the counts are whole.
    pub changes: Vec<Change>,
}

impl DiffDetails {
    /// None if the gate did not get as far as comparing.
    pub fn of(record: &RunRecord) -> Option<Self> {
        Self::deserialize(&record.gate(GateId::DIFF)?.details).ok()
    }

    pub fn count(&self, class: Class) -> usize {
        match class {
            Class::Breaking => self.breaking,
            Class::Risky => self.risky,
            Class::Compatible => self.compatible,
        }
    }

    /// `major (1.4.2 to 2.0.0)`.
    pub fn advice(&self) -> String {
        match self.old_version.as_ref().zip(self.next_version.as_ref()) {
            Some((old, next)) => format!("{} ({old} to {next})", self.bump),
            None => self.bump.to_string(),
        }
    }
}
