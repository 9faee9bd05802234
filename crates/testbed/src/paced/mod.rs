//! A server with known delays, for load. It does as little as it can for each call.
//!
//! The tool `work` takes `--delay`, `quick` takes no time, and `write` is not marked read-only.
//! `GET /tally` gives its own counts, which on stdio go to the `--tally` file at the end.

mod http;
mod service;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use tokio::io::{AsyncBufReadExt, BufReader};

use self::service::{Answer, Service};

#[derive(Parser)]
#[command(name = "mcpassay-testbed paced")]
struct Options {
    /// Serve Streamable HTTP on this port and print the URL, rather than stdio; 0 picks a free one
    #[arg(long)]
    port: Option<u16>,
    /// Reply with event streams rather than JSON
    #[arg(long)]
    sse: bool,
    /// Speak 2025-11-25 with sessions, rather than 2026-07-28
    #[arg(long)]
    legacy: bool,
    /// Close the connection after each response
    #[arg(long)]
    no_keep_alive: bool,
    /// The delays of `work`, used in turn, such as `10ms` or `10ms*95,100ms*5`
    #[arg(long, value_parser = delays, default_value = "0ms")]
    delay: Delays,
    /// Let only this many calls of `work` run at once
    #[arg(long, default_value_t = 1_000_000)]
    workers: usize,
    /// Spend the delay on the only thread, so that nothing else is served
    #[arg(long)]
    blocking: bool,
    /// Keep this many bytes for each call
    #[arg(long, default_value_t)]
    leak: usize,
    #[arg(long, value_enum)]
    fault: Option<Fault>,
    /// The fault begins after this many calls
    #[arg(long, default_value_t)]
    after: u64,
    /// And then touches one call in this many
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    every: u64,
    /// Append the counts to this file when stdin ends
    #[arg(long)]
    tally: Option<PathBuf>,
    #[arg(long, default_value_t = 1)]
    threads: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Fault {
    /// Exit with code 7
    Die,
    /// Serve nothing for one second, once
    Stall,
    /// Never answer a call
    Hang,
    /// Close the connection
    Drop,
    RateLimit,
    ServerError,
    ToolError,
    RpcError,
    WrongId,
    /// Give a result without `content`
    NoContent,
    /// Forget every session
    Forget,
    /// Fail every call, for good, once more than twice `--workers` have been under way
    Collapse,
}

#[derive(Clone)]
struct Delays(Vec<Duration>);

fn delays(text: &str) -> Result<Delays, String> {
    let mut delays = Vec::new();
    for part in text.split(',') {
        let (delay, times) = part.split_once('*').unwrap_or((part, "1"));
        let delay = humantime::parse_duration(delay).map_err(|error| error.to_string())?;
        delays
            .extend(std::iter::repeat_n(delay, times.parse().map_err(|_| "expected DELAY*TIMES")?));
    }
    Ok(Delays(delays))
}

/// `args` start with this server's name.
pub fn main(args: &[String]) -> std::io::Result<ExitCode> {
    let options = Options::parse_from(args);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    if options.threads > 1 {
        builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(options.threads);
    }
    let runtime = builder.enable_all().max_blocking_threads(8192).build()?;
    let service = Arc::new(Service::new(options));
    match service.options.port {
        Some(port) => runtime.block_on(http::serve(service, port))?,
        None => runtime.block_on(serve_stdio(service))?,
    }
    runtime.shutdown_background();
    Ok(ExitCode::SUCCESS)
}

async fn serve_stdio(service: Arc<Service>) -> std::io::Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let service = service.clone();
        tokio::spawn(async move {
            if let Answer::Message(message) =
                service.answer(&serde_json::from_str(&line).unwrap_or_default()).await
            {
                let _ = std::io::stdout().write_all((message + "\n").as_bytes());
            }
        });
    }
    let Some(path) = &service.options.tally else { return Ok(()) };
    let mut file = std::fs::OpenOptions::new().create(true).append(true).open(path)?;
    file.write_all(format!("{}\n", service.tally()).as_bytes())
}
