//! `monitor`, and the commands that read and annotate its history.

mod alert;
mod args;
pub mod history;
pub mod listen;
mod metrics;
pub mod probe;
mod schedule;
mod servers;
pub mod settings;
mod watch;
pub mod webhook;

use std::path::Path;

use clap::Subcommand;
use mcpassay_config::suggest;
use mcpassay_model::text;
use mcpassay_report::terminal;

use self::args::{HistoryCommand, MonitorArgs};
use self::history::{History, Query};
use self::servers::MonitoredServers;
use self::settings::{Settings, history_path};
use crate::cli::args::{DataFormat, TargetArgs};
use crate::cli::console::{self, Console};
use crate::cli::{CommandError, ExitResult, exit, setup, values};

const MAX_MARK_LENGTH: usize = 500;

#[derive(Subcommand)]
pub enum Command {
    /// Probe servers for as long as they run, keep a history, and alert when one breaks
    #[command(
        override_usage = "mcpassay monitor [OPTIONS] [URL]... [-- <COMMAND>...]\n       mcpassay monitor <mark|status|accept> [OPTIONS]",
        after_help = "Examples:\n  mcpassay monitor https://example.com/mcp --call list_orders --webhook \"$HOOK\"\n  mcpassay monitor --listen 9464\n  mcpassay monitor mark v2.1.0\n  mcpassay monitor status"
    )]
    Monitor(Box<MonitorArgs>),
}

pub async fn run(Command::Monitor(args): Command, console: Console) -> ExitResult {
    let common = &args.probe.targets.common;
    let Some(command) = &args.command else {
        let project = setup::project(common)?;
        let db = history_path(args.db.as_deref(), project.as_ref());
        let settings = Settings::new(&args.probe, db, project.as_ref())?;
        let monitored = MonitoredServers::new(&args.probe, project, settings.interval)?;
        return schedule::run(settings, monitored, console).await;
    };
    let (HistoryCommand::Mark { scope, .. }
    | HistoryCommand::Status { scope, .. }
    | HistoryCommand::Accept { scope }) = command;
    let config = scope.config.clone().or(common.config.clone());
    let project = setup::project(&TargetArgs { config, ..TargetArgs::default() })?;
    let path = history_path(args.db.as_deref(), project.as_ref());
    let server = scope.server.as_deref().or(common.server.as_deref());
    match command {
        HistoryCommand::Mark { text, .. } => {
            let unprobed = project.as_ref().map(|it| it.server_names()).unwrap_or_default();
            mark(&path, text, server, &unprobed)?;
        }
        HistoryCommand::Status { since, format, .. } => {
            History::check(&path)?;
            let history = History::read(&path)?;
            check_name(server, &history.server_names()?, &[])?;
            let query =
                Query { since: *since, server: server.map(str::to_owned), ..Query::default() };
            let status = history.status(&query)?;
            match format {
                DataFormat::Json => console::print_json(&status)?,
                DataFormat::Human => {
                    console::print(&terminal::monitor::status(&status, console.stdout_style()))?;
                }
            }
        }
        HistoryCommand::Accept { .. } => accept(&path, server)?,
    }
    Ok(exit::PASSED)
}

/// `unprobed` are servers that a monitor may yet put into the history.
fn mark(
    path: &Path,
    words: &str,
    server: Option<&str>,
    unprobed: &[&str],
) -> Result<(), CommandError> {
    if words.trim().is_empty() || words.chars().count() > MAX_MARK_LENGTH {
        return Err(CommandError::usage(format!(
            "a mark is a text of 1 to {MAX_MARK_LENGTH} characters"
        )));
    }
    let is_new = !path.exists();
    let mut history = History::open(path)?;
    check_name(server, &history.server_names()?, unprobed)?;
    let mut redactor = mcpassay_model::Redactor::default();
    for (name, value) in std::env::vars_os() {
        redactor.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    history
        .mark(&redactor.mask(words.trim()), server, history::now())
        .map_err(CommandError::local)?;
    let place = format!("{}{}", if is_new { "a new history, " } else { "" }, path.display());
    console::print(&format!("Noted the deploy in {}\n", text::one_line(&place)))
}

fn accept(path: &Path, server: Option<&str>) -> Result<(), CommandError> {
    History::check(path)?;
    let mut history = History::open(path)?;
    let mut names = history.server_names()?;
    check_name(server, &names, &[])?;
    names.retain(|name| server.is_none_or(|server| server == name));
    names.iter().try_for_each(|name| history.accept(name)).map_err(CommandError::local)?;
    let servers = text::count(names.len(), "server");
    console::print(&format!("Accepted the present surface and speed of {servers}\n"))
}

fn check_name(
    name: Option<&str>,
    probed: &[String],
    unprobed: &[&str],
) -> Result<(), CommandError> {
    let known: Vec<_> = probed.iter().map(String::as_str).chain(unprobed.iter().copied()).collect();
    let Some(name) = name.filter(|name| !known.contains(name)) else { return Ok(()) };
    let advice =
        if known.is_empty() { "it has none yet".to_owned() } else { suggest(name, &known) };
    Err(CommandError::usage(format!(
        "the history has no server named {}; {advice}",
        text::quote(name)
    )))
}

fn digest(text: &str) -> String {
    text::digest(text, 16)
}
