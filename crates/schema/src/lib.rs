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
pub mod walk;
mod work;

pub use self::compile::{Bounds, Undeclared, inspect};
pub use self::fuzz::{Case, Cases, Shrinker};
pub use self::generate::{Example, example, example_for_tool};
pub use self::harmless::Harmless;
pub use self::json::equal_json;
pub use self::number::compare as compare_numbers;
pub use self::problem::{Defect, Problem};
pub use self::validate::{Validator, Verdict};
pub use self::walk::walk;
