//! The flags and subcommands of `monitor`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};

use super::servers::Targets;
use super::webhook::Form;
use super::{listen, settings, values};
use crate::cli::args::{DataFormat, ToolArgs, duration};
use crate::commands::latency::calls::CallFlags;

#[derive(Args)]
pub struct MonitorArgs {
    #[command(subcommand)]
    pub command: Option<HistoryCommand>,

    /// The history [default: .mcpassay/monitor.db, beside the project file or else here]
    #[arg(long, value_name = "FILE", global = true, help_heading = "History")]
    pub db: Option<PathBuf>,

    #[command(flatten)]
    pub probe: ProbeArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Monitor")]
pub struct ProbeArgs {
    /// The time between two probes of a server [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub interval: Option<Duration>,

    /// Stop after this many probes of each server, and exit 1 if one is unwell
    #[arg(long, value_name = "N", value_parser = values::count::<1>)]
    pub count: Option<usize>,

    /// The same as --count 1, for cron
    #[arg(long, conflicts_with = "count")]
    pub once: bool,

    /// Run the scenarios of this file or folder in each probe; repeatable
    #[arg(long, value_name = "PATH")]
    pub scenario: Vec<PathBuf>,

    /// Serve /metrics and /healthz on this port of loopback, or at this address
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = listen::address, num_args = 0..=1, default_missing_value = "9464")]
    pub listen: Option<SocketAddr>,

    /// Forget probes and resolved incidents after this long [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = settings::age, help_heading = "History")]
    pub retention: Option<Duration>,

    /// Post alerts to this URL; repeatable
    #[arg(long, value_name = "URL", help_heading = "Alerts")]
    pub webhook: Vec<String>,

    /// What --webhook takes [default: json, or slack for a URL of Slack's]
    #[arg(long, value_name = "FORMAT", value_enum, requires = "webhook", help_heading = "Alerts")]
    pub webhook_format: Option<Form>,

    /// Alert after this many bad probes in a row [default: 3]
    #[arg(long, value_name = "N", value_parser = values::count::<1>, help_heading = "Alerts")]
    pub alert_after: Option<usize>,

    /// Announce recovery after this many good probes in a row [default: 2]
    #[arg(long, value_name = "N", value_parser = values::count::<1>, help_heading = "Alerts")]
    pub recover_after: Option<usize>,

    /// Alert on a p95 above this
    #[arg(long, value_name = "DURATION", value_parser = values::span, help_heading = "Alerts")]
    pub max_p95: Option<Duration>,

    /// Alert on a p95 above this many times the rolling baseline [default: 2.5]
    #[arg(long, value_name = "RATIO", value_parser = values::ratio, help_heading = "Alerts")]
    pub max_ratio: Option<f64>,

    /// Ignore differences from the baseline under this [default: 20ms]
    #[arg(long, value_name = "DURATION", value_parser = values::span, help_heading = "Alerts")]
    pub floor: Option<Duration>,

    /// How alerts are printed; json gives one object on each line
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    pub format: DataFormat,

    #[command(flatten)]
    pub calls: CallFlags,

    #[command(flatten)]
    pub tools: ToolArgs,

    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Subcommand)]
pub enum HistoryCommand {
    /// Note a deploy, which later alerts will name
    #[command(
        after_help = "Example:\n  mcpassay monitor mark \"v2.1.0 ($(git rev-parse --short HEAD))\""
    )]
    Mark {
        /// What was deployed
        text: String,
        #[command(flatten)]
        scope: Scope,
    },

    /// Print uptime, latency trends, incidents and deploys
    #[command(after_help = "Example:\n  mcpassay monitor status --since 7d --format json")]
    Status {
        /// How far back to look
        #[arg(long, value_name = "DURATION", value_parser = settings::age, default_value = "24h")]
        since: Duration,
        #[arg(long, value_enum, default_value_t)]
        format: DataFormat,
        #[command(flatten)]
        scope: Scope,
    },

    /// Take the present surface and speed for normal, after a change that was meant
    #[command(after_help = "Example:\n  mcpassay monitor accept --server production")]
    Accept {
        #[command(flatten)]
        scope: Scope,
    },
}

#[derive(Args)]
pub struct Scope {
    /// Only this server, by its name in the history [default: all]
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,

    /// The project file [default: mcpassay.yaml, here or in a folder above]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}
