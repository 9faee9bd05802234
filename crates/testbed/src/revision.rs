//! The dated revisions of the protocol.

use std::fmt;
use std::str::FromStr;

/// A revision of MCP, ordered by date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    Nov2024,
    Mar2025,
    Jun2025,
    Nov2025,
    Jul2026,
}

impl Revision {
    pub const ALL: [Self; 5] =
        [Self::Nov2024, Self::Mar2025, Self::Jun2025, Self::Nov2025, Self::Jul2026];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Nov2024 => "2024-11-05",
            Self::Mar2025 => "2025-03-26",
            Self::Jun2025 => "2025-06-18",
            Self::Nov2025 => "2025-11-25",
            Self::Jul2026 => "2026-07-28",
        }
    }

    /// Whether requests stand alone, with no handshake.
    pub fn is_modern(self) -> bool {
        self >= Self::Jul2026
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(date: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|revision| revision.as_str() == date);
        known.ok_or_else(|| format!("the revisions are {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}
