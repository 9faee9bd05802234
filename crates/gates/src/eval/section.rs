//! The `eval` section of the project file.

use std::path::PathBuf;
use std::time::Duration;

use mcpassay_config::parsers::{FilePath, Seconds, Share};
use mcpassay_config::schema::{amount, choice};
use mcpassay_config::values::whole_number;
use mcpassay_config::{Parser, parser, suggest};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Profile;

/// How evals are run. Each key but paths is the default of a flag.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EvalSettings {
    /// Eval files and folders. The default is mcp-evals.
    #[serde(with = "Vec::<FilePath>")]
    pub paths: Vec<PathBuf>,
    /// The models to test: names from models, or provider:model.
    pub models: Vec<String>,
    /// The model that judges and suggests. The default is the first.
    pub judge: Option<String>,
    /// The host to approximate.
    #[serde(with = "Host")]
    pub host: Option<&'static Profile>,
    /// Servers to connect beside the one under test.
    pub attach: Vec<String>,
    /// How often to run each case on each model.
    #[serde(with = "Count")]
    pub trials: Option<usize>,
    /// How many trials may run at once.
    #[serde(with = "Jobs")]
    pub jobs: Option<usize>,
    /// The share of a case's trials that must pass, from 0 to 1.
    #[serde(with = "Share")]
    pub min_pass_rate: Option<f64>,
    /// Replies of the model to one turn of the user's.
    #[serde(with = "Count")]
    pub max_turns: Option<usize>,
    /// Tokens in one trial.
    #[serde(with = "Tokens")]
    pub max_trial_tokens: Option<u64>,
    /// The length of one trial's conversation, such as 5m.
    #[serde(with = "Seconds")]
    pub max_trial_time: Option<Duration>,
    /// Replies to use in place of live models, unless a flag asks for those.
    #[serde(with = "FilePath")]
    pub replay: Option<PathBuf>,
}

parser!(Host -> &'static Profile, choice(Profile::names()), flag = host);
parser!(Count -> usize, amount(), flag = count);
parser!(Jobs -> usize, amount(), flag = jobs);

pub fn host(name: &str) -> Result<&'static Profile, String> {
    Profile::named(name)
        .ok_or_else(|| format!("no such host profile; {}", suggest(name, &Profile::names())))
}

pub fn count(text: &str) -> Result<usize, String> {
    whole_number(text, 1, 1000)
}

pub fn jobs(text: &str) -> Result<usize, String> {
    whole_number(text, 1, 64)
}

parser!(pub Tokens -> u64, amount(), flag = tokens);

pub fn tokens(text: &str) -> Result<u64, String> {
    whole_number(text, 1, 1_000_000_000)
}
