//! The flags of `load`, and the values that they share with the project file.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use mcpassay_engine::shell_word;
use mcpassay_gates::load::section::{
    MAX_CONNECTIONS, MAX_PROCESSES, MAX_SESSION, churn, pause, rate, think_time, whole,
};
use mcpassay_gates::load::{Churn, Threshold};
use mcpassay_model::text;

use crate::cli::args::{GateArgs, duration};

const MAX_THREADS: usize = 256;

#[derive(Args)]
pub struct LoadArgs {
    #[command(flatten)]
    pub options: LoadOptions,

    /// Print the workload and thresholds as a script for this tool, and send no load
    #[arg(
        long,
        value_enum,
        value_name = "TOOL",
        conflicts_with_all = ["find_capacity", "format", "outputs"],
        help_heading = "Load"
    )]
    pub export: Option<Runner>,

    #[command(flatten)]
    pub gate: GateArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Runner {
    K6,
}

/// Each beats the project file.
#[derive(Args, Default)]
#[command(next_help_heading = "Load")]
pub struct LoadOptions {
    /// Call this tool, even if it is not marked read-only [default: the project's load.mix, or every callable tool and the listing]
    #[arg(long, value_name = "TOOL", group = "workload")]
    pub call: Option<String>,

    /// Its arguments, as a JSON object that is sent exactly as given [default: its tools.examples, or {}]
    #[arg(long, value_name = "JSON", requires = "call")]
    pub args: Option<String>,

    /// Have each virtual user run this scenario, again and again
    #[arg(long, value_name = "PATH", group = "workload")]
    pub scenario: Option<PathBuf>,

    /// Take arguments, or a scenario's variables, from the rows of this CSV or JSON Lines file in turn
    #[arg(long, value_name = "FILE", requires = "workload")]
    pub rows: Option<PathBuf>,

    /// Keep this many requests under way; with --rate, at most this many [default: 10, or 256 with --rate]
    #[arg(long, short, value_name = "N", value_parser = |text: &str| whole(text, 1, MAX_CONNECTIONS))]
    pub connections: Option<usize>,

    /// Send this many a second, however slow the server is; with --find-capacity, the highest to try
    #[arg(long, value_name = "N", value_parser = rate)]
    pub rate: Option<f64>,

    /// Measure for this long; with --find-capacity, at each rate [default: 10s, or 3s at each rate]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub duration: Option<Duration>,

    /// First send load for this long without measuring it [default: none]
    #[arg(long, value_name = "DURATION", value_parser = pause)]
    pub warm_up: Option<Duration>,

    /// Pause after each operation, such as 1s, or 500ms..2s for a random pause
    #[arg(long, value_name = "DURATION", value_parser = think_time, conflicts_with_all = ["rate", "find_capacity"])]
    pub think_time: Option<(Duration, Duration)>,

    /// Fail unless this holds, such as 'p95<200ms', 'errors<1%', 'rps>500' or 'TOOL:p99<1s'; repeatable [default: 'errors<=1%']
    #[arg(long = "threshold", value_name = "BOUND")]
    pub thresholds: Vec<Threshold>,

    /// Search for the highest rate that holds the thresholds
    #[arg(long)]
    pub find_capacity: bool,

    /// Keep opening new sessions, and close the old ones, abandon them, or do both in turn
    #[arg(long, value_name = "close|abandon|both", value_parser = churn)]
    pub churn: Option<Churn>,

    /// Under churn, the operations in each session [default: 1]
    #[arg(long, value_name = "N", value_parser = |text: &str| whole(text, 1, MAX_SESSION))]
    pub session_length: Option<usize>,

    /// Share the load between this many processes of a stdio server [default: 1]
    #[arg(long, value_name = "N", value_parser = |text: &str| whole(text, 1, MAX_PROCESSES))]
    pub processes: Option<usize>,

    /// Make the load on this many threads [default: one for each core, and for each 8 connections]
    #[arg(long, value_name = "N", value_parser = |text: &str| whole(text, 1, MAX_THREADS))]
    pub threads: Option<usize>,
}

impl LoadOptions {
    /// As they would be typed again.
    pub fn flags(&self) -> Vec<String> {
        let time = |time: Duration| format!("{}s", time.as_secs_f64());
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let number = |number: Option<usize>| number.map(|number| number.to_string());
        let churn = Churn::WORDS.iter().find(|(_, churn)| Some(*churn) == self.churn);
        let single = [
            ("call", self.call.clone()),
            (
                "args",
                self.args
                    .as_ref()
                    .map(|it| text::printable_json(&it.replace(['\n', '\r'], " ")).into()),
            ),
            ("scenario", path(&self.scenario)),
            ("rows", path(&self.rows)),
            ("connections", number(self.connections)),
            ("rate", self.rate.map(|rate| rate.to_string())),
            ("duration", self.duration.map(time)),
            ("warm-up", self.warm_up.map(time)),
            (
                "think-time",
                self.think_time.map(|(least, most)| format!("{}..{}", time(least), time(most))),
            ),
            ("churn", churn.map(|(word, _)| (*word).to_owned())),
            ("session-length", number(self.session_length)),
            ("processes", number(self.processes)),
            ("threads", number(self.threads)),
        ];
        let thresholds = self.thresholds.iter().map(|it| ("threshold", Some(it.text.clone())));
        let valued = single.into_iter().chain(thresholds);
        let flags =
            valued.filter_map(|(flag, value)| Some(format!("--{flag} {}", shell_word(&value?))));
        flags.chain(self.find_capacity.then(|| "--find-capacity".to_owned())).collect()
    }
}
