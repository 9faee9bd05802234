//! Tests of the crate through its public interface.

mod compat;
mod examples;
mod fuzzing;
mod inspection;
mod labels;
mod validation;

use mcpassay_schema::{Bounds, Harmless, Undeclared, Validator, Verdict};
use serde_json::Value;

fn harmless() -> Harmless {
    Harmless {
        url: "http://mcpassay.invalid/".to_owned(),
        folder: "/tmp/ours".into(),
        given_paths: Vec::new(),
    }
}

fn check(schema: &Value, value: &Value) -> Verdict {
    Validator::new(schema, Undeclared::Draft2020, Bounds::default())
        .expect("a sound schema")
        .check(value)
}
