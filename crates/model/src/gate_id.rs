//! The name of a gate.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 16;

/// Any short lower-case word, so that a new gate needs no change here, and a record from a later
/// release can be read. The constants are the gates that a report or the engine treats specially.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct GateId([u8; MAX_LENGTH]);

impl GateId {
    pub const SMOKE: Self = Self::new("smoke");
    pub const CONFORMANCE: Self = Self::new("conformance");
    pub const LINT: Self = Self::new("lint");
    pub const SECURITY: Self = Self::new("security");
    pub const FUZZ: Self = Self::new("fuzz");
    pub const SCENARIOS: Self = Self::new("scenarios");
    pub const LOAD: Self = Self::new("load");
    pub const DIFF: Self = Self::new("diff");
    pub const LATENCY: Self = Self::new("latency");
    pub const CANARY: Self = Self::new("canary");
    pub const EVAL: Self = Self::new("eval");
    pub const AUDIT: Self = Self::new("audit");

    /// The order in which reports show gates. Any other gate follows these.
    const REPORT_ORDER: &'static [Self] = &[
        Self::SMOKE,
        Self::CONFORMANCE,
        Self::LINT,
        Self::SECURITY,
        Self::FUZZ,
        Self::SCENARIOS,
        Self::LOAD,
        Self::DIFF,
        Self::LATENCY,
        Self::CANARY,
        Self::EVAL,
        Self::AUDIT,
    ];

    pub const fn new(name: &str) -> Self {
        let mut bytes = [0; MAX_LENGTH];
        bytes.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        Self(bytes)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

impl Ord for GateId {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |id: &Self| {
            (Self::REPORT_ORDER.iter().position(|it| it == id).unwrap_or(usize::MAX), id.0)
        };
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for GateId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for GateId {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_word = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        match is_word && (1..=MAX_LENGTH).contains(&name.len()) {
            true => Ok(Self::new(name)),
            false => Err("expected the name of a gate".to_owned()),
        }
    }
}

impl TryFrom<String> for GateId {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<GateId> for String {
    fn from(id: GateId) -> Self {
        id.as_str().to_owned()
    }
}

impl fmt::Display for GateId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for GateId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
