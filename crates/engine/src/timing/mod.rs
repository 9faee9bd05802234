//! Timings, and telling a slowdown from noise.

pub mod measurement;
pub mod samples;
pub mod tracker;

/// The name under which opening a connection is timed.
pub const HANDSHAKE: &str = "handshake";
