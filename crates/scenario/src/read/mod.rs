//! Reading scenario files, golden fixtures and stored snapshots.

mod answers;
pub mod document;
pub mod expectations;
pub mod golden;
pub mod reader;
pub mod schema;
pub mod snapshots;
mod steps;
