//! Internal to mcpassay, with no stable API: the MCP client.

mod target;

pub use target::{Endpoint, Launch, Target};
