//! The `fuzz` section of the project file.

use std::time::Duration;

use mcpassay_config::parsers::Timeout;
use mcpassay_config::{Parser, parser};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Budget;

/// The fuzz gate's budget.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FuzzSection {
    /// Stop after this many cases.
    #[serde(with = "Cases")]
    cases: Option<usize>,
    /// Stop after this long, such as 30s.
    #[serde(with = "Timeout")]
    duration: Option<Duration>,
}

impl From<FuzzSection> for Budget {
    fn from(FuzzSection { cases, duration }: FuzzSection) -> Self {
        Self { cases, duration }
    }
}

parser!(Cases -> usize, json!({"type": ["integer", "string"], "minimum": 1}), |node, vars| {
    let cases = vars.text(node)?.parse().ok().filter(|cases| *cases > 0);
    cases.ok_or_else(|| node.expected("a whole number above zero"))
});
