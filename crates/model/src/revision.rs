//! Protocol revisions, and the one table of what differs between them.

use std::fmt;
use std::str::FromStr;

use Revision::{V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub enum Revision {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// A session opened by `initialize`.
    Legacy,
    /// No handshake: every request stands alone.
    Modern,
}

impl Revision {
    /// Oldest first.
    pub const KNOWN: [Self; 5] = [V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28];
    pub const NEWEST_LEGACY: Self = V2025_11_25;
    pub const NEWEST: Self = V2026_07_28;

    pub const fn as_str(self) -> &'static str {
        match self {
            V2024_11_05 => "2024-11-05",
            V2025_03_26 => "2025-03-26",
            V2025_06_18 => "2025-06-18",
            V2025_11_25 => "2025-11-25",
            V2026_07_28 => "2026-07-28",
        }
    }

    pub fn era(self) -> Era {
        if self.has(MODERN) { Era::Modern } else { Era::Legacy }
    }

    /// Whether this revision is among those that have a feature, such as [`BATCHES`].
    pub fn has(self, feature: Revisions) -> bool {
        feature.first <= self && self <= feature.last
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::KNOWN.into_iter().find(|known| known.as_str() == text).ok_or_else(|| {
            let known = Self::KNOWN.map(Self::as_str).join(", ");
            format!("unknown revision {}; the known ones are {known}", crate::text::quote(text))
        })
    }
}

impl From<Revision> for &str {
    fn from(revision: Revision) -> Self {
        revision.as_str()
    }
}

impl TryFrom<String> for Revision {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// An unbroken run of revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revisions {
    first: Revision,
    last: Revision,
}

impl Revisions {
    pub const fn between(first: Revision, last: Revision) -> Self {
        Self { first, last }
    }

    pub const fn since(first: Revision) -> Self {
        Self::between(first, Revision::NEWEST)
    }

    pub const fn until(last: Revision) -> Self {
        Self::between(V2024_11_05, last)
    }

    pub const fn only(revision: Revision) -> Self {
        Self::between(revision, revision)
    }

    /// The part of this run that lies in the legacy era.
    pub const fn while_legacy(self) -> Self {
        Self::between(self.first, Revision::NEWEST_LEGACY)
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Revision> + Clone {
        Revision::KNOWN.into_iter().filter(move |revision| revision.has(self))
    }
}

pub const ALL: Revisions = Revisions::since(V2024_11_05);
pub const LEGACY: Revisions = Revisions::until(Revision::NEWEST_LEGACY);
pub const MODERN: Revisions = Revisions::since(V2026_07_28);

pub const UTF8_REQUIRED: Revisions = Revisions::since(V2025_03_26);
pub const BATCHES: Revisions = Revisions::only(V2025_03_26);
pub const AFTER_BATCHES: Revisions = Revisions::since(V2025_06_18);
pub const STREAMABLE_HTTP: Revisions = Revisions::since(V2025_03_26);
pub const SESSIONS: Revisions = STREAMABLE_HTTP.while_legacy();
pub const VERSION_HEADER: Revisions = Revisions::since(V2025_06_18);
/// A server may close a response stream early and have the client resume it.
pub const STREAM_POLLING: Revisions = Revisions::only(V2025_11_25);
/// A response stream should stay open until its response.
pub const UNBROKEN_STREAMS: Revisions = Revisions::between(V2025_03_26, V2025_06_18);
/// A foreign `Origin` must get 403, where any rejection did before.
pub const ORIGIN_403: Revisions = Revisions::since(V2025_11_25);
/// Keeping to the negotiated version and capabilities is a MUST, where it was a SHOULD.
pub const STRICT_NEGOTIATION: Revisions = Revisions::since(V2025_06_18).while_legacy();
pub const LAX_NEGOTIATION: Revisions = Revisions::until(V2025_03_26);
pub const AUDIO: Revisions = Revisions::since(V2025_03_26);
pub const TOOL_ANNOTATIONS: Revisions = Revisions::since(V2025_03_26);
pub const PROGRESS_MESSAGE: Revisions = Revisions::since(V2025_03_26);
pub const COMPLETIONS_CAPABILITY: Revisions = Revisions::since(V2025_03_26);
pub const TITLES: Revisions = Revisions::since(V2025_06_18);
pub const META_KEY_RULES: Revisions = Revisions::since(V2025_06_18);
/// `_meta` prefixes are in reverse DNS order, so their second label tells whose they are.
pub const REVERSE_DNS_KEYS: Revisions = Revisions::since(V2025_11_25);
pub const RESOURCE_LINKS: Revisions = Revisions::since(V2025_06_18);
pub const STRUCTURED_OUTPUT: Revisions = Revisions::since(V2025_06_18);
/// Structured output must be an object, where later any JSON value will do.
pub const OBJECT_OUTPUT: Revisions = STRUCTURED_OUTPUT.while_legacy();
pub const ELICITATION: Revisions = Revisions::since(V2025_06_18);
pub const URL_ELICITATION: Revisions = Revisions::since(V2025_11_25);
/// A URL elicitation has an id, a completion notice and error -32042.
pub const ELICITATION_IDS: Revisions = URL_ELICITATION.while_legacy();
pub const MULTIPLE_CHOICE: Revisions = Revisions::since(V2025_11_25);
/// A server is expected to give up on its own requests in time.
pub const SERVER_TIMEOUTS: Revisions = Revisions::since(V2025_03_26).while_legacy();
pub const ICONS: Revisions = Revisions::since(V2025_11_25);
pub const TOOL_NAME_RULES: Revisions = Revisions::since(V2025_11_25);
/// Bad tool arguments belong in a result with `isError`, where earlier either kind of error would do.
pub const ARGUMENT_ERRORS_IN_RESULTS: Revisions = Revisions::since(V2025_11_25);
pub const SAMPLING_TOOLS: Revisions = Revisions::since(V2025_11_25);
/// A schema that declares no dialect is JSON Schema 2020-12.
pub const DEFAULT_DIALECT: Revisions = Revisions::since(V2025_11_25);
/// In the core protocol at first, and then as an extension of another design.
pub const TASKS: Revisions = Revisions::since(V2025_11_25);
pub const AUTHORIZATION: Revisions = Revisions::since(V2025_03_26);
pub const RESOURCE_METADATA: Revisions = Revisions::since(V2025_06_18);
pub const SCOPE_CHALLENGES: Revisions = Revisions::since(V2025_11_25);
/// Client ID metadata documents, and the check that PKCE is advertised.
pub const CLIENT_DOCUMENTS: Revisions = Revisions::since(V2025_11_25);
pub const CORE_TASKS: Revisions = Revisions::only(V2025_11_25);
