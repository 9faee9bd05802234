//! The `details` of the security gate, and the detectors that it shares with other gates.

mod keys;
mod traces;

pub use keys::{Key, find_assigned, find_keys};
use serde::{Deserialize, Serialize};
pub use traces::find_frames;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecurityDetails {
    /// Requests that carried a probe in an argument.
    pub probes: usize,
    /// The arguments of tools, templates and prompts that they were sent in.
    pub arguments: usize,
    /// Definitions and messages that were read for hidden orders and leaks.
    pub texts: usize,
}
