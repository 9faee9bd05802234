//! The `canary` section of the project file.

use std::path::PathBuf;
use std::time::Duration;

use mcpassay_config::Parser;
use mcpassay_config::parsers::{FilePath, Share, TimeSpan};
use mcpassay_engine::chosen_call::{CallEntry, ChosenCall};
use schemars::JsonSchema;
use serde::Deserialize;

/// What `canary` sends to both servers, and how far they may differ.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CanarySection {
    /// Calls to make on both.
    #[serde(with = "Vec::<CallEntry>")]
    pub calls: Vec<ChosenCall>,
    /// Files or folders of scenarios to run on both.
    #[serde(with = "Vec::<FilePath>")]
    pub scenarios: Vec<PathBuf>,
    /// Files of `mcpassay record`, whose requests go to both.
    #[serde(with = "Vec::<FilePath>")]
    pub recordings: Vec<PathBuf>,
    /// The share of an answer that must agree. The default is 0.85.
    #[serde(with = "Share")]
    pub min_similarity: Option<f64>,
    /// How much later NEW may answer. The default is 500ms.
    #[serde(with = "TimeSpan")]
    pub max_slowdown: Option<Duration>,
}

impl CanarySection {
    pub fn names_inputs(&self) -> bool {
        !(self.calls.is_empty() && self.scenarios.is_empty() && self.recordings.is_empty())
    }
}
