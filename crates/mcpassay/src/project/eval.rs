//! The project file's keys for evals.

use serde_json::{Value, json};

use super::entry;
use super::schema::{fields, mapping, text};
use super::sections::{Loading, Section};
use super::servers::literal;
use crate::files::{FileError, Node};

pub(super) const SECTIONS: &[Section] = &[Section { key: "models", read: models, schema }];

#[derive(Clone, Debug, Default)]
pub struct EvalSection {}

fn models(_: &mut Loading, node: &Node) -> Result<(), FileError> {
    for (_, model) in node.entries()? {
        let fields = model.fields(&["provider", "base_url", "model"])?;
        fields.require("provider")?.text()?;
        fields.require("model")?.text()?;
        literal(fields.get("base_url"), entry::url)?;
    }
    Ok(())
}

fn schema() -> Value {
    let mut model = fields(
        "A language model.",
        json!({
            "provider": text("The API that it speaks."),
            "base_url": text("Where that API is."),
            "model": text("The provider's name for the model."),
        }),
    );
    model["required"] = json!(["provider", "model"]);
    mapping("Language models, by name.", model)
}
