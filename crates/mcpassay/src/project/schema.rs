//! The JSON Schema of the project file, for editors.

pub(crate) use mcpassay_config::schema::*;
use serde_json::{Value, json};

use super::Project;

pub fn json_schema() -> Value {
    let head = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "mcpassay project file",
    });
    let mut schema = with(head, of::<Project>());
    for section in mcpassay_gates::sections() {
        schema["properties"][section.key] = (section.schema)();
    }
    schema
}
