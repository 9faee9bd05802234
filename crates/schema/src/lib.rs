//! Internal to mcpassay, with no stable API: bounded JSON Schema validation and value generation.
//!
//! A hostile server writes both the schemas and the values, and no validator or regular expression library lets its
//! caller cap the work done. So a schema is compiled into our own graph, and all that runs on it counts its steps.
//! Nothing is ever fetched or read from disk.

pub mod compat;
mod compile;
mod formats;
mod fuzz;
mod generate;
mod graph;
mod harmless;
mod json;
mod number;
mod pattern;
mod problem;
mod validate;
mod walk;
mod work;

pub use compile::{Bounds, Undeclared, inspect};
pub use fuzz::{Case, Cases, Shrinker};
pub use generate::{Example, example, example_for_tool};
pub use harmless::Harmless;
pub use json::equal_json;
pub use number::compare as compare_numbers;
pub use problem::{Defect, Problem};
pub use validate::{Validator, Verdict};
pub use walk::walk;
