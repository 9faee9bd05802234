//! The `eval` section of the project file.

use std::path::PathBuf;
use std::time::Duration;

use mcpassay_agent::Model;
use mcpassay_gates::eval::Profile;
use schemars::JsonSchema;
use serde::Deserialize;

use super::models::{ModelEntry, Tokens};
use crate::commands::eval::options::Options;
use crate::files::parsers::{FilePath, Seconds, Share};
use crate::files::schema::{amount, choice};
use crate::files::values::whole_number;
use crate::files::{FileError, Parser, Variables, parser, suggest};

/// How evals are run. Each key but paths is the default of a flag.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EvalSettings {
    /// Eval files and folders. The default is mcp-evals.
    #[serde(with = "Vec::<FilePath>")]
    paths: Vec<PathBuf>,
    /// The models to test: names from models, or provider:model.
    models: Vec<String>,
    /// The model that judges and suggests. The default is the first.
    judge: Option<String>,
    /// The host to approximate.
    #[serde(with = "Host")]
    host: Option<&'static Profile>,
    /// Servers to connect beside the one under test.
    attach: Vec<String>,
    /// How often to run each case on each model.
    #[serde(with = "Count")]
    trials: Option<usize>,
    /// How many trials may run at once.
    #[serde(with = "Jobs")]
    jobs: Option<usize>,
    /// The share of a case's trials that must pass, from 0 to 1.
    #[serde(with = "Share")]
    min_pass_rate: Option<f64>,
    /// Replies of the model to one turn of the user's.
    #[serde(with = "Count")]
    max_turns: Option<usize>,
    /// Tokens in one trial.
    #[serde(with = "Tokens")]
    max_trial_tokens: Option<u64>,
    /// The length of one trial's conversation, such as 5m.
    #[serde(with = "Seconds")]
    max_trial_time: Option<Duration>,
    /// Replies to use in place of live models, unless a flag asks for those.
    #[serde(with = "FilePath")]
    replay: Option<PathBuf>,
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

/// The `eval` and `models` sections, as the command takes them.
#[derive(Clone, Debug, Default)]
pub struct EvalSection {
    pub models: Vec<(String, ModelEntry)>,
    pub paths: Vec<PathBuf>,
    pub options: Options,
}

impl EvalSection {
    /// The model of that name as the file describes it, if there is one.
    pub fn model(&self, name: &str, vars: &mut Variables) -> Option<Result<Model, FileError>> {
        let (_, entry) = self.models.iter().find(|(each, _)| each == name)?;
        Some(entry.resolve(name, vars))
    }
}

impl From<EvalSettings> for EvalSection {
    fn from(settings: EvalSettings) -> Self {
        let options = Options {
            models: settings.models,
            judge: settings.judge,
            host: settings.host,
            attach: settings.attach,
            trials: settings.trials,
            jobs: settings.jobs,
            min_pass_rate: settings.min_pass_rate,
            max_turns: settings.max_turns,
            max_trial_tokens: settings.max_trial_tokens,
            max_trial_time: settings.max_trial_time,
            replay: settings.replay,
            ..Options::default()
        };
        Self { models: Vec::new(), paths: settings.paths, options }
    }
}
