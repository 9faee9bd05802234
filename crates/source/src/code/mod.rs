//! Searching code by pattern. A hit is a sign, not a proof, and each search says how sure it is.

pub mod indicators;
pub mod secrets;
pub mod settings;
