//! The monitor's settings: its flags, laid over the project's keys, laid over the defaults.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcpassay_engine::timing::measurement::Tolerance;
use mcpassay_engine::timing::samples::in_ms;
use mcpassay_engine::timing::tracker::SlowThreshold;

use super::args::ProbeArgs;
use super::webhook::Webhook;
use crate::cli::CommandError;
use crate::cli::args::DataFormat;
use crate::cli::values::web_url;
use crate::project::Project;

const DAY: u64 = 24 * 60 * 60;
const GREATEST_AGE: Duration = Duration::from_secs(3660 * DAY);

pub struct Settings {
    pub db: PathBuf,
    pub interval: Duration,
    pub retention: Duration,
    /// None to go on for ever.
    pub count: Option<usize>,
    pub wait_limit: SlowThreshold,
    pub webhooks: Vec<Webhook>,
    pub listen: Option<SocketAddr>,
    pub format: DataFormat,
}

/// Where the history is.
pub fn history_path(flag: Option<&Path>, project: Option<&Project>) -> PathBuf {
    let named = flag.map(Path::to_owned).or_else(|| project?.monitor.db.clone());
    let folder = project.map(Project::folder).unwrap_or_default();
    named.unwrap_or_else(|| folder.join(".mcpassay").join("monitor.db"))
}

/// A duration that may be years. It needs its unit, since 30 seconds of history is seldom what is meant.
pub fn age(text: &str) -> Result<Duration, String> {
    let age =
        humantime::parse_duration(text).ok().filter(|it| !it.is_zero() && *it <= GREATEST_AGE);
    age.ok_or_else(|| "expected a duration such as 12h or 30d, of at most ten years".to_owned())
}

impl Settings {
    pub fn new(
        args: &ProbeArgs,
        db: PathBuf,
        project: Option<&Project>,
    ) -> Result<Self, CommandError> {
        let section = project.map(|project| project.monitor.clone()).unwrap_or_default();
        let mut webhooks = match project.filter(|_| args.webhook.is_empty()) {
            Some(project) => section.webhooks(project.scope())?,
            None => Vec::new(),
        };
        for text in &args.webhook {
            let url = web_url(text)
                .ok_or_else(|| CommandError::usage("--webhook takes an http:// or https:// URL"))?;
            webhooks.push(Webhook { url, form: args.webhook_format, headers: Vec::new() });
        }
        if (1..webhooks.len()).any(|at| webhooks[..at].iter().any(|it| it.url == webhooks[at].url))
        {
            return Err(CommandError::usage(
                "two webhooks have the same URL, which would get each alert twice",
            ));
        }
        Ok(Self {
            db,
            interval: args.interval.or(section.interval).unwrap_or(Duration::from_secs(60)),
            retention: args
                .retention
                .or(section.retention)
                .unwrap_or(Duration::from_secs(30 * DAY)),
            count: args.count.or(args.once.then_some(1)),
            wait_limit: SlowThreshold {
                tolerance: Tolerance {
                    max_ratio: args.max_ratio.or(section.max_ratio).unwrap_or(2.5),
                    floor_ms: args.floor.or(section.floor).map_or(20.0, in_ms),
                },
                max_p95_ms: args.max_p95.or(section.max_p95).map(in_ms),
                alert_after: args.alert_after.or(section.alert_after).unwrap_or(3),
                recover_after: args.recover_after.or(section.recover_after).unwrap_or(2),
            },
            webhooks,
            listen: args.listen.or(section.listen),
            format: args.format,
        })
    }
}
