//! The `scenarios` section of the project file.

use std::path::PathBuf;

use mcpassay_config::parsers::FilePath;
use mcpassay_config::schema::{amount, with};
use mcpassay_config::values::whole_number;
use mcpassay_config::{Parser, parser};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const MAX_JOBS: usize = 256;

/// Where the scenarios are, and how they run.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScenariosSection {
    /// Files and folders. The default is mcp-tests.
    #[serde(with = "Vec::<FilePath>")]
    pub paths: Vec<PathBuf>,
    /// How many files run at once.
    #[serde(with = "Jobs")]
    pub jobs: Option<usize>,
    /// The least percentage of tools, resources and prompts that scenarios must use.
    #[serde(with = "Percentage")]
    pub min_coverage: Option<f64>,
}

parser!(
    Jobs -> usize,
    json!({"type": ["integer", "string"], "minimum": 1, "maximum": MAX_JOBS}),
    flag = jobs
);
parser!(Percentage -> f64, with(amount(), json!({"maximum": 100})), flag = percentage);

pub fn jobs(text: &str) -> Result<usize, String> {
    whole_number(text, 1, MAX_JOBS)
}

/// `0.8` is rejected, since as a percentage it would let nearly anything pass.
pub fn percentage(text: &str) -> Result<f64, String> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(share) if share > 0.0 && share < 1.0 && !text.ends_with('%') => {
            Err(format!("this is a percentage; write {:.0}, or {text}%", share * 100.0))
        }
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent),
        _ => Err("expected a percentage from 0 to 100".to_owned()),
    }
}
