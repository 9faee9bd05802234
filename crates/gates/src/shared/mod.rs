//! Probes and checks that more than one gate uses. Nothing here imports a gate.

pub mod auth;
pub mod host_limits;
pub mod http;

/// A well-formed date that no revision has.
pub const UNKNOWN_VERSION: &str = "2099-01-01";
