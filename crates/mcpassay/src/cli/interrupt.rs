//! Ctrl-C, and the other ways in which we are asked to stop.

use std::future::Future;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// A launcher such as npm's passes on the Ctrl-C that the terminal has sent us too. That is no second press.
const ECHO: Duration = Duration::from_millis(300);
static FIRST_HEARD: OnceLock<Instant> = OnceLock::new();

/// Runs `work` to its end, or gives None as soon as we are interrupted.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    let interrupted = async {
        if let Some(first) = FIRST_HEARD.get() {
            sleep_until(*first + ECHO).await;
        }
        interruption().await;
        FIRST_HEARD.get_or_init(Instant::now);
    };
    tokio::select! {
        // First, so that the handlers are in place before any child is started.
        biased;
        () = interrupted => None,
        outcome = work => Some(outcome),
    }
}

/// CI systems cancel a job with SIGTERM, and a closed terminal sends SIGHUP.
#[cfg(unix)]
async fn interruption() {
    use tokio::signal::unix::{SignalKind, signal};
    let received = async |kind| match signal(kind) {
        Ok(mut signals) => drop(signals.recv().await),
        Err(_) => std::future::pending().await,
    };
    tokio::select! {
        () = received(SignalKind::interrupt()) => {}
        () = received(SignalKind::terminate()) => {}
        () = received(SignalKind::hangup()), if !*IGNORES_HANGUP => {}
    }
}

/// Whether we were started so as to outlive our terminal, as by `nohup`. A handler would undo that.
#[cfg(unix)]
static IGNORES_HANGUP: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    match status.lines().find_map(|line| line.strip_prefix("SigIgn:")) {
        // A mask in hexadecimal, whose lowest bit is SIGHUP's.
        Some(mask) => u128::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask & 1 == 1),
        // A child inherits what is ignored, and only then survives this.
        None => {
            let child = std::process::Command::new("/bin/sh").args(["-c", "kill -HUP $$"]).output();
            child.is_ok_and(|child| child.status.success())
        }
    }
});

#[cfg(not(unix))]
async fn interruption() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
