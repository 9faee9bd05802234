//! What a rule says about itself. `rules`, `explain`, SARIF and the docs all read this.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{GateId, Revision, Revisions};

/// Declares an enum whose variants are spelled the same in files, flags and reports.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];
            pub const WORDS: &'static [&'static str] = &[$($word),+];

            pub const fn as_str(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|each| each.as_str() == text);
                found.ok_or_else(|| format!("expected one of {}", Self::WORDS.join(", ")))
            }
        }
    };
}
pub(crate) use keywords;

keywords! {
    /// Ordered from least to most severe.
    Severity {
        Note = "note",
        Warning = "warning",
        Error = "error",
    }
}

keywords! {
    Transport {
        Stdio = "stdio",
        /// Streamable HTTP.
        Http = "http",
        /// The HTTP+SSE transport of 2024-11-05.
        Sse = "sse",
    }
}

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub gate: GateId,
    /// The worst that it reports. One finding may be milder, where the evidence is ambiguous.
    pub severity: Severity,
    pub revisions: Revisions,
    pub transports: &'static [Transport],
    /// The ids of the protocol requirements that it covers.
    pub requirements: &'static [&'static str],
    /// For a security flaw, its numbers in the Common Weakness Enumeration.
    pub cwe: &'static [u16],
    /// Its places in the OWASP MCP Top 10 of 2025.
    pub owasp: &'static [u8],
    /// What a correct server does, in one sentence.
    pub summary: &'static str,
    pub why: &'static str,
    pub repair: &'static str,
    /// A full URL, or a page of the MCP specification such as `2026-07-28/server/tools#tool`.
    pub source: &'static str,
}

impl Rule {
    pub fn applies(&self, revision: Revision, transport: Transport) -> bool {
        revision.has(self.revisions) && self.transports.contains(&transport)
    }

    /// The gate that reports it in a run of these gates. A conformance rule about a security flaw
    /// falls to the security gate when that runs without the conformance gate.
    pub fn gate_among(&self, gates: &[GateId]) -> GateId {
        let is_shared = self.gate == GateId::CONFORMANCE && !self.cwe.is_empty();
        if is_shared && gates.contains(&GateId::SECURITY) && !gates.contains(&GateId::CONFORMANCE) {
            GateId::SECURITY
        } else {
            self.gate
        }
    }

    pub fn reference(&self) -> String {
        if self.source.starts_with("https://") {
            self.source.to_owned()
        } else {
            let page = self.source.replace("/index", "");
            format!("https://modelcontextprotocol.io/specification/{page}")
        }
    }

    pub fn describe(&self) -> RuleDescription {
        RuleDescription {
            id: self.id.to_owned(),
            gate: self.gate,
            severity: self.severity,
            revisions: self.revisions.iter().collect(),
            transports: self.transports.to_vec(),
            requirements: self.requirements.iter().map(|&id| id.to_owned()).collect(),
            cwe: self.cwe.iter().map(|number| format!("CWE-{number}")).collect(),
            owasp: self.owasp.iter().map(|place| format!("MCP{place:02}:2025")).collect(),
            summary: self.summary.to_owned(),
            why: self.why.to_owned(),
            help: self.repair.to_owned(),
            reference: self.reference(),
        }
    }
}

/// A rule as it is printed and stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleDescription {
    pub id: String,
    pub gate: GateId,
    pub severity: Severity,
    pub revisions: Vec<Revision>,
    pub transports: Vec<Transport>,
    pub requirements: Vec<String>,
    /// Such as `CWE-78`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cwe: Vec<String>,
    /// Such as `MCP05:2025`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owasp: Vec<String>,
    pub summary: String,
    pub why: String,
    pub help: String,
    pub reference: String,
}
