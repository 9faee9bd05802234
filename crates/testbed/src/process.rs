//! The start and end of the process.

use std::io::{self, Read, Write};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::faults::{self, has};
use crate::journal::Journal;
use crate::server::Server;
use crate::{Options, Transport, transport};

/// How long a process lives that a fault keeps from exiting, should nobody kill it.
const OVERSTAY: Duration = Duration::from_secs(120);
const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"server.py\", line 3, in <module>\n    \
                         from orders import store\nModuleNotFoundError: No module named 'orders'\n";

/// Serves until the client leaves (stdio) or the process is killed (HTTP). Call it once in a process.
pub fn run(mut options: Options) -> io::Result<ExitCode> {
    if let Some(fault) = &options.child_of {
        return be_child(fault);
    }
    if options.list_faults {
        faults::faults()
            .filter(|fault| !options.unaided || fault.is_unaided())
            .try_for_each(|fault| writeln!(io::stdout(), "{}", fault.args().join(" ")))?;
        return Ok(ExitCode::SUCCESS);
    }
    faults::activate(&options.faults).map_err(io::Error::other)?;
    options.revisions.sort_by(|a, b| b.cmp(a));
    options.revisions.dedup();
    let is_legacy_only = options.transport == Transport::Sse || faults::need_legacy_only();
    options.revisions.retain(|revision| !(is_legacy_only && revision.is_modern()));
    if options.revisions.is_empty() {
        return Err(io::Error::other(
            "this transport or fault needs a revision older than 2026-07-28",
        ));
    }
    let journal = Journal::open(options.log.as_deref())?;
    journal.write(|| json!({"pid": std::process::id()}));
    if has("exit-at-start") {
        complain(TRACEBACK);
        return Ok(ExitCode::from(7));
    }
    stray_at_start(&journal)?;
    let server: &'static Server = Box::leak(Box::new(Server::new(options, journal)));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(server))?;
    if has("stays-after-eof") || has("ignores-sigterm") || has("stdio-exit-on-eof") {
        std::thread::sleep(OVERSTAY);
    }
    if has("smoke-clean-exit") {
        crash();
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve(server: &'static Server) -> io::Result<()> {
    // Tokio never takes a handler away again, so this outlasts the runtime.
    #[cfg(unix)]
    if has("ignores-sigterm") || has("smoke-stops-on-sigterm") {
        drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?);
    }
    match server.options.transport {
        Transport::Stdio => transport::stdio::serve(server).await,
        Transport::Http | Transport::Sse => transport::http::serve(server).await,
    }
}

fn stray_at_start(journal: &Journal) -> io::Result<()> {
    if has("slow-start") {
        std::thread::sleep(Duration::from_secs(2));
    }
    if has("smoke-starts-promptly") {
        std::thread::sleep(Duration::from_secs(11));
    }
    if has("leaks-secrets") {
        complain(&format!("starting with {}\n", leaked_secrets()));
    }
    if has("stderr-flood") {
        let lines = "debug: polling the order queue, nothing to do\n".repeat(1000);
        std::thread::spawn(move || while io::stderr().write_all(lines.as_bytes()).is_ok() {});
    }
    for fault in ["leaves-child", "leaves-detached-child"].into_iter().filter(|fault| has(fault)) {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["--child-of", fault])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn()?;
        if let Some(mut ready) = child.stdout.take() {
            ready.read_exact(&mut [0])?;
        }
        journal.write(|| json!({"child": child.id()}));
    }
    Ok(())
}

fn be_child(fault: &str) -> io::Result<ExitCode> {
    if fault == "leaves-detached-child" {
        #[cfg(unix)]
        nix::unistd::setsid()?;
    }
    io::stdout().write_all(b"\n")?;
    std::thread::sleep(OVERSTAY);
    Ok(ExitCode::SUCCESS)
}

pub fn complain(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn crash() -> ! {
    complain(
        "TypeError: Cannot read properties of undefined (reading 'id')\n    at handle (server.js:41:17)\n",
    );
    std::process::exit(1)
}

/// The `Authorization` header last seen, kept only for the faults that give it away.
pub static AUTHORIZATION: std::sync::Mutex<String> = std::sync::Mutex::new(String::new());

/// The credentials that the server was given, each plain, in base64 and percent-encoded.
pub fn leaked_secrets() -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let secrets = [
        std::env::var("TESTBED_API_KEY").unwrap_or_default(),
        crate::server::lock(&AUTHORIZATION).clone(),
    ];
    let spell = |secret: &String| {
        format!(
            "{secret} {} {}",
            BASE64_STANDARD.encode(secret),
            utf8_percent_encode(secret, RESERVED)
        )
    };
    secrets.iter().filter(|secret| !secret.is_empty()).map(spell).collect::<Vec<_>>().join(" ")
}
