//! The `limits` section of the project file, whose keys are those of `--limit`.

use mcpassay_config::parser;
use mcpassay_model::Limits;
use serde_json::{Value, json};

parser!(pub(super) LimitsSection -> Limits, schema(), |node, vars| {
    let (section, mut limits) = (node.fields(&Limits::NAMES)?, Limits::default());
    for name in Limits::NAMES {
        if let Some(value) = section.get(name) {
            limits.set(name, &vars.text(&value)?).map_err(|problem| value.error_showing(problem))?;
        }
    }
    Ok(limits)
});

fn schema() -> Value {
    let limit = |name| (name, json!({"type": ["integer", "string"], "minimum": 1}));
    json!({"type": "object", "properties": Value::from_iter(Limits::NAMES.map(limit))})
}
