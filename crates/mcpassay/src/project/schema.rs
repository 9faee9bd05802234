//! The JSON Schema of the project file, for editors.

use serde_json::{Value, json};

use super::Project;
pub(crate) use crate::files::schema::*;

pub fn json_schema() -> Value {
    let head = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "mcpassay project file",
    });
    with(head, of::<Project>())
}
