//! `record`: a proxy between a real host and a server.

use std::io::{IsTerminal, Write};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use mcpassay_engine::{Run, shell_word};
use mcpassay_model::{Redactor, RunError, text};
use mcpassay_report::render;
use mcpassay_scenario::recording::{self, Observation, Writer};
use mcpassay_wire::{Event, Exit, Observer, Target};
use tokio::net::TcpListener;

use super::recordings;
use crate::cli::args::{ReportArgs, RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::interrupt::unless_interrupted;
use crate::cli::setup::{self, Setup, Stopwatch};
use crate::cli::{CommandError, ExitResult, exit};
use crate::commands::report;
use crate::project::Project;

#[derive(Args)]
pub struct RecordArgs {
    /// The file to write, or to add to if it is a recording [default: mcp-recordings/TIME.jsonl]
    #[arg(long, value_name = "FILE", help_heading = "Recording")]
    save: Option<PathBuf>,

    /// Replace the file that is there, whatever it holds
    #[arg(long, requires = "save", help_heading = "Recording")]
    force: bool,

    /// For a server with a URL: the port of 127.0.0.1 at which the host finds it [default: a free one]
    #[arg(long, help_heading = "Recording")]
    port: Option<u16>,

    /// Record nothing, and check this earlier recording
    #[arg(long, value_name = "FILE", conflicts_with_all = ["save", "port", "url", "command", "server", "from"], help_heading = "Recording")]
    recording: Option<PathBuf>,

    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub async fn run(args: &RecordArgs, console: Console) -> ExitResult {
    let project = setup::project(&args.target)?;
    report::check_outputs(&args.report)?;
    if let Some(path) = &args.recording {
        return check(path, args, project.as_ref(), console);
    }
    if args.target.revision.is_some() {
        return Err(CommandError::usage(
            "record takes no --revision: the host and the server choose it",
        ));
    }
    let mut setup = Setup::new(
        "check",
        &[],
        project.as_ref(),
        &args.target,
        &ToolArgs::default(),
        &args.rules,
    )?;
    let listener = match (&setup.target, args.port) {
        (Target::Stdio(_), None) => None,
        (Target::Stdio(_), Some(_)) => {
            return Err(CommandError::usage(
                "--port needs a URL. For a stdio server, the host starts `mcpassay record -- COMMAND` itself",
            ));
        }
        (Target::Http { .. }, port) => Some(listen(port.unwrap_or(0)).await?),
    };
    let path = args.save.clone().unwrap_or_else(|| recordings::fresh_path(project.as_ref()));
    let redactor = setup.redactor.clone();
    let target = redactor.mask(&setup::describe(&setup.target, &redactor)).into_owned();
    let writer = Writer::new(recordings::open(&path, args.force)?, &target, redactor.clone());
    let writer = Arc::new(writer.map_err(|error| {
        CommandError::local(format!("cannot write {}: {error}", path.display()))
    })?);
    let witness = Arc::new(Observation::default());
    setup.observers = vec![writer.clone(), witness.clone(), Arc::new(ServerLog)];
    // The host logs in for itself.
    (setup.oauth, setup.shows_progress, setup.ends_on_signal) = (None, false, true);

    let file = text::path(&path);
    console::tell(&format!("mcpassay: recording to {file}\n"));
    if !setup.plan.mocks.is_empty() && setup.target.launch().is_some() {
        console::tell(&format!(
            "mcpassay: the server is given the project's mocks: {}\n",
            setup.plan.mocks.names().join(", ")
        ));
    }
    let is_stdio = listener.is_none();
    if is_stdio && std::io::stdin().is_terminal() {
        console::warn(
            "this waits for a host on its stdin, so it belongs in a host's config as the server's command",
        );
    }
    let relay = async |run: &Run| {
        let ended = unless_interrupted(relay(run, listener, &redactor)).await.unwrap_or(Ok(None));
        witness.testify(run, ended.clone().err());
        ended.ok().flatten()
    };
    let (early_exit, record) = setup.run(console, relay).await?;
    let early_exit = early_exit.flatten().filter(|exit| !exit.is_success());

    if is_stdio {
        // Standard output is the host's.
        console::tell(&render(&record, args.report.format, console.stderr_style()));
        for (format, path) in &args.report.outputs {
            mcpassay_config::write_atomically(
                path,
                render(&record, *format, console.file_style()).as_bytes(),
            )
            .map_err(CommandError::local)?;
        }
    } else {
        report::publish(&record, &args.report, console)?;
    }
    early_exit.iter().for_each(|exit| console::warn(&format!("the server {exit}")));
    let (messages, trouble) = writer.outcome();
    console::tell(&format!("Recorded {} in {file}\n", text::count(messages, "message")));
    if let Some(trouble) = trouble {
        return Err(CommandError::local(format!("the recording is not whole: {trouble}")));
    }
    Ok(if early_exit.is_some() { record.exit_code().max(exit::FAILED) } else { record.exit_code() })
}

async fn listen(port: u16) -> Result<TcpListener, CommandError> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.map_err(|error| {
        CommandError::local(format!("cannot listen on 127.0.0.1:{port}: {}", error.kind()))
    })
}

/// Gives the exit of a stdio server that left before the host did.
async fn relay(
    run: &Run,
    listener: Option<TcpListener>,
    redactor: &Redactor,
) -> Result<Option<Exit>, RunError> {
    let server = run.server();
    match (server.target(), listener) {
        (Target::Stdio(launch), _) => return server.relay_stdio(launch).await,
        (Target::Http { endpoint, .. }, Some(listener)) => {
            server.start().await?;
            let address =
                listener.local_addr().map_err(|error| RunError::new(error.to_string()))?;
            let path = Some(endpoint.url.path()).filter(|path| redactor.find(path).is_empty());
            console::print(&format!("http://{address}{}\n", path.unwrap_or("/")))
                .map_err(|problem| RunError::new(problem.message))?;
            console::tell("Give the host that URL. Ctrl-C ends the recording.\n");
            server.relay_http(listener).await;
        }
        (Target::Http { .. }, None) => {}
    }
    Ok(None)
}

/// Passes the server's stderr on, as the host would have got it.
struct ServerLog;

impl Observer for ServerLog {
    fn observe(&self, _: u32, _: Duration, event: &Event) {
        if let Event::Stderr(chunk) = event {
            let _ = std::io::stderr().write_all(chunk);
        }
    }
}

fn check(
    path: &Path,
    args: &RecordArgs,
    project: Option<&Project>,
    console: Console,
) -> ExitResult {
    let recording = recordings::read_recording(path)?;
    // The file stands where a command would. Nothing is started.
    let target =
        TargetArgs { command: vec![path.to_string_lossy().into_owned()], ..args.target.clone() };
    let setup = Setup::new("check", &[], project, &target, &ToolArgs::default(), &args.rules)?;
    let stopwatch = Stopwatch::start();
    let mut record = recording::check(&recording, &setup.plan, setup.limits);
    stopwatch.stamp(&mut record);
    for finding in &mut record.findings {
        finding.reproduce = format!(
            "mcpassay record --recording {} --only {}",
            shell_word(&path.to_string_lossy()),
            finding.rule
        );
    }
    setup.redactor.mask_record(&mut record);
    report::publish(&record, &args.report, console)
}
