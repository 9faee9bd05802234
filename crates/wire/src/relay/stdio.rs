//! Relaying between our own stdin and stdout, and a server that we start.

use std::time::Duration;

use mcpassay_model::{Limits, RunError, Transport};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use super::RelayObserver;
use crate::process::{Process, Stdout};
use crate::stdio::lines::{Frame, Lines};
use crate::stdio::{EXIT_LAG, deliver};
use crate::{Event, Exit, Failure, Launch, LimitExceeded, Server};

/// How long a server that owes nothing may outlive the host.
const EXIT_GRACE: Duration = Duration::from_secs(5);

impl Server {
    /// Runs until the server ends, or the host leaves. Gives the exit of a server that left first.
    pub async fn relay_stdio(&self, launch: &Launch) -> Result<Option<Exit>, RunError> {
        let (limits, wait_limit) = (self.options.limits, self.options.timeout);
        let connection = RelayObserver::new(&self.transcript, Transport::Stdio, limits, wait_limit);
        let router = &connection.router;
        let (process, stdin, stdout) = Process::start(launch, Stdout::Messages, &router.recorder)?;
        let stdout = stdout.ok_or_else(|| RunError::new("could not open the server's stdout"))?;
        let exit = process.exit_watch();

        let has_host_left = std::cell::Cell::new(false);
        let upward = async {
            let hear = |frame| match frame {
                Frame::Message(raw, ..) | Frame::Stray(raw, _) => {
                    drop(connection.host_sent(raw, None))
                }
                Frame::Buried(..) => {}
            };
            if pump(tokio::io::stdin(), stdin, limits, true, hear, drop).await == End::Sink {
                // The server has closed its stdin, and may still have something to say.
                std::future::pending().await
            }
            has_host_left.set(true);
            let left = Instant::now();
            while left.elapsed() < if connection.is_awaiting() { wait_limit } else { EXIT_GRACE } {
                sleep(Duration::from_millis(100)).await;
            }
        };
        let downward = async {
            let hear = |frame| {
                deliver(frame, router);
                connection.sweep();
            };
            let breached = |exceeded| {
                connection.give_up(|_| true);
                router.recorder.record(Event::OverLimit(exceeded));
            };
            let end = pump(stdout, tokio::io::stdout(), limits, false, hear, breached).await;
            has_host_left.set(has_host_left.get() || end == End::Sink);
        };
        // After a crash, a child of the server's may hold its stdout open.
        let crashed = async {
            match exit.wait().await {
                Some(exit) if !exit.is_success() => sleep(EXIT_LAG).await,
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            () = upward => {}
            () = downward => {}
            () = crashed => {}
        }
        let exit = timeout(EXIT_LAG, exit.wait()).await.ok().flatten();
        let early = exit.filter(|exit| !has_host_left.get() || !exit.is_success());
        connection.close(early.clone().map_or(Failure::Closed, Failure::Exited));
        process.end(Duration::ZERO, || ()).await;
        Ok(early)
    }
}

/// Which side of a pump closed.
#[derive(PartialEq)]
enum End {
    Source,
    Sink,
}

/// Each piece is heard before it is passed on, so that whatever the other side saw is on record.
/// `is_strict` takes each line by itself, as a server does: its complaint may come before the next.
async fn pump(
    mut source: impl AsyncRead + Unpin,
    mut sink: impl AsyncWrite + Unpin,
    limits: Limits,
    is_strict: bool,
    mut hear: impl FnMut(Frame),
    breached: impl Fn(LimitExceeded),
) -> End {
    let mut lines = Lines::new(limits);
    let mut chunk = vec![0; 64 << 10];
    // A line past the limit is passed on, but not heard.
    let mut is_skipping = false;
    while let Ok(read @ 1..) = source.read(&mut chunk).await {
        for piece in chunk[..read].split_inclusive(|byte| *byte == b'\n') {
            if !is_skipping && let Err(exceeded) = lines.push(piece, &mut hear) {
                (lines, is_skipping) = (Lines::new(limits), true);
                breached(exceeded);
            }
            if is_strict && piece.ends_with(b"\n") {
                lines.flush(false, &mut hear);
            }
            is_skipping &= !piece.ends_with(b"\n");
        }
        if sink.write_all(&chunk[..read]).await.is_err() || sink.flush().await.is_err() {
            return End::Sink;
        }
    }
    lines.flush(true, &mut hear);
    End::Source
}
