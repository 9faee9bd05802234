//! The flags of `eval`, which the project file's `eval` section gives defaults to.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use mcpassay_config::values::duration;
use mcpassay_engine::shell_word;
use mcpassay_gates::eval::Profile;
use mcpassay_gates::eval::section::{count, host, jobs, tokens};
use url::Url;

use crate::cli::values::{share, web_url};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Evals")]
pub struct Options {
    /// A model of the project file, or PROVIDER:MODEL with anthropic, openai, gemini or openai-compatible; repeatable [default: the project's first]
    #[arg(long = "model", value_name = "MODEL")]
    pub models: Vec<String>,

    /// Where the API of PROVIDER:MODEL is, such as http://127.0.0.1:11434/v1. Of several providers, it is for openai-compatible, or else the first
    #[arg(long, value_name = "URL", value_parser = base_url)]
    pub base_url: Option<Url>,

    /// The model that judges rubrics and suggests descriptions [default: the first --model]
    #[arg(long, value_name = "MODEL")]
    pub judge: Option<String>,

    /// Present the tools roughly as this host does: plain, claude-desktop, claude-code, cursor or vscode [default: plain]
    #[arg(long, value_name = "NAME", value_parser = host)]
    pub host: Option<&'static Profile>,

    /// Also give the agent this server of the project file, or of --from; repeatable
    #[arg(long, value_name = "NAME")]
    pub attach: Vec<String>,

    /// Run only the cases whose names match; repeatable
    #[arg(long = "case", value_name = "GLOB")]
    pub cases: Vec<String>,

    /// Run each case this many times on each model, each from a fresh connection [default: 1]
    #[arg(long, value_name = "N", value_parser = count)]
    pub trials: Option<usize>,

    /// How many trials may run at once [default: 4]
    #[arg(short, long, value_name = "N", value_parser = jobs)]
    pub jobs: Option<usize>,

    /// The share of each case's trials that must pass, such as 0.8 or 80% [default: all]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub min_pass_rate: Option<f64>,

    /// Fail on a significant drop in pass rate from this earlier run record
    #[arg(long = "against", value_name = "RUN.json")]
    pub baseline: Option<PathBuf>,

    /// Stop a trial after this many replies of the model to one turn of the user's [default: 10]
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_turns: Option<usize>,

    /// Stop a trial once it has used this many tokens [default: 500000]
    #[arg(long, value_name = "N", value_parser = tokens)]
    pub max_trial_tokens: Option<u64>,

    /// Stop a trial's conversation after this long [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub max_trial_time: Option<Duration>,

    /// Have a model reword the tools that cases failed on, and run the cases again with those words
    #[arg(long, conflicts_with = "replay")]
    pub suggest: bool,

    /// Store the models' replies in this file, masked
    #[arg(long, value_name = "FILE", conflicts_with = "replay")]
    pub save_replies: Option<PathBuf>,

    /// Let --save-replies overwrite its file
    #[arg(long, requires = "save_replies")]
    pub force: bool,

    /// Use stored replies in place of the models, with no key and no cost
    #[arg(long, value_name = "FILE")]
    pub replay: Option<PathBuf>,
}

impl Options {
    /// These, with the project's for what they leave out.
    pub fn over(&self, project: &Self) -> Self {
        let wants_live = !self.models.is_empty() || self.suggest || self.save_replies.is_some();
        let replay = self.replay.clone().or(project.replay.clone().filter(|_| !wants_live));
        // A recording knows its own models and host.
        let live = if replay.is_some() { &Self::default() } else { project };
        let either = |own: &Vec<String>, other: &Vec<String>| {
            if own.is_empty() { other.clone() } else { own.clone() }
        };
        Self {
            models: either(&self.models, &live.models),
            attach: either(&self.attach, &project.attach),
            judge: self.judge.clone().or(live.judge.clone()),
            host: self.host.or(live.host),
            trials: self.trials.or(live.trials),
            jobs: self.jobs.or(project.jobs),
            min_pass_rate: self.min_pass_rate.or(project.min_pass_rate),
            max_turns: self.max_turns.or(project.max_turns),
            max_trial_tokens: self.max_trial_tokens.or(project.max_trial_tokens),
            max_trial_time: self.max_trial_time.or(project.max_trial_time),
            replay,
            ..self.clone()
        }
    }

    /// Those that bear on what a run finds, as they would be typed.
    pub fn flags(&self) -> Vec<String> {
        fn one(value: Option<impl ToString>) -> Vec<String> {
            Vec::from_iter(value.map(|value| value.to_string()))
        }
        let path = |path: &Option<PathBuf>| one(path.as_ref().map(|path| path.display()));
        let flags = [
            ("model", self.models.clone()),
            ("base-url", one(self.base_url.as_ref())),
            ("judge", one(self.judge.as_ref())),
            ("host", one(self.host.map(|host| host.name))),
            ("attach", self.attach.clone()),
            ("trials", one(self.trials)),
            ("jobs", one(self.jobs)),
            ("min-pass-rate", one(self.min_pass_rate)),
            ("against", path(&self.baseline)),
            ("max-turns", one(self.max_turns)),
            ("max-trial-tokens", one(self.max_trial_tokens)),
            ("max-trial-time", one(self.max_trial_time.map(|time| time.as_secs_f64()))),
            ("replay", path(&self.replay)),
        ];
        let typed = |(flag, values): (&'static str, Vec<String>)| {
            values.into_iter().map(move |value| format!("--{flag} {}", shell_word(&value)))
        };
        flags.into_iter().flat_map(typed).collect()
    }
}

pub fn base_url(text: &str) -> Result<Url, String> {
    web_url(text.trim())
        .ok_or_else(|| "expected a URL that starts with http:// or https://".to_owned())
}
