//! The `details` of the security gate, and the detectors that it shares with other gates.

mod keys;
mod traces;

use serde::{Deserialize, Serialize};

pub(crate) use self::keys::key_prefixes;
pub use self::keys::{Key, find_assigned, find_keys};
pub use self::traces::find_frames;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecurityDetails {
    /// Requests that were sent for the probes of arguments, the valid ones included.
    pub probes: usize,
    /// The arguments of tools and templates that they were sent in.
    pub arguments: usize,
    /// Definitions that were read for hidden orders, the server's own instructions among them.
    pub definitions: usize,
}
