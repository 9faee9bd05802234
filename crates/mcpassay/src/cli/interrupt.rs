//! Ctrl-C, and the other ways in which we are asked to stop.

use std::future::Future;

/// Runs `work` to its end, or gives None as soon as we are interrupted.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        // First, so that the handlers are in place before any child is started.
        biased;
        () = interruption() => None,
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
        () = received(SignalKind::hangup()) => {}
    }
}

#[cfg(not(unix))]
async fn interruption() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
