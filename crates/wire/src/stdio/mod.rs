//! The stdio transport: a child process, with one message to a line.

pub mod lines;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use mcpassay_model::RunError;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::lines::{Frame, Lines};
use crate::process::{ExitWatch, PipeGauge, Process, Stdout};
use crate::router::Router;
use crate::{Channel, Ending, Failure, Launch, lock};

/// How long a whole message may sit without its newline before we take it anyway.
const FIRST_NEWLINE_WAIT: Duration = Duration::from_secs(1);
const LATER_NEWLINE_WAIT: Duration = Duration::from_millis(20);
/// How long the end of stdout and the end of the process may lie apart.
pub(crate) const EXIT_LAG: Duration = Duration::from_secs(2);
/// A server that does not read its stdin gets no more than this queued for it.
const MAX_QUEUE: usize = 16 << 20;

pub(crate) struct StdioLink {
    process: Process,
    stdin: Mutex<Option<(mpsc::UnboundedSender<Bytes>, PipeGauge)>>,
    queued: Arc<AtomicUsize>,
    reader: Mutex<Option<JoinHandle<()>>>,
}

impl StdioLink {
    pub fn start(launch: &Launch, router: &Arc<Router>) -> Result<Self, RunError> {
        let (process, stdin, stdout) = Process::start(launch, Stdout::Messages, &router.recorder)?;
        let (sender, lines) = mpsc::unbounded_channel();
        let gauge = PipeGauge::new(&stdin);
        let queued = Arc::new(AtomicUsize::new(0));
        tokio::spawn(write(stdin, lines, queued.clone()));
        let reader =
            stdout.map(|stdout| tokio::spawn(read(stdout, process.exit_watch(), router.clone())));
        Ok(Self {
            process,
            stdin: Mutex::new(Some((sender, gauge))),
            queued,
            reader: Mutex::new(reader),
        })
    }

    pub fn send(&self, line: Bytes) {
        if self.queued.load(Ordering::Relaxed) < MAX_QUEUE
            && let Some((sender, _)) = &*lock(&self.stdin)
        {
            self.queued.fetch_add(line.len(), Ordering::Relaxed);
            let _ = sender.send(line);
        }
    }

    /// Whether the server has taken all that we sent out of the pipe, and so has finished starting.
    pub fn has_read_everything(&self) -> bool {
        self.queued.load(Ordering::Relaxed) == 0
            && lock(&self.stdin).as_ref().is_none_or(|(_, gauge)| gauge.is_empty())
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Closes stdin once all that is queued has been written.
    pub fn close_stdin(&self) {
        // Looked up while their parents are alive, after which some could not be traced.
        self.process.ids();
        lock(&self.stdin).take();
    }

    /// Closes stdin, gives the server `grace` to exit by itself, and then stops it.
    pub async fn close(&self, grace: Duration, router: &Router) -> Ending {
        self.close_stdin();
        let silence = || router.fail(Failure::Closed);
        let ending = self.process.end(grace, silence).await;
        let reader = lock(&self.reader).take();
        if let Some(mut reader) = reader {
            let _ = timeout(EXIT_LAG, &mut reader).await;
            reader.abort();
        }
        ending
    }
}

async fn write(
    mut stdin: ChildStdin,
    mut lines: mpsc::UnboundedReceiver<Bytes>,
    queued: Arc<AtomicUsize>,
) {
    while let Some(line) = lines.recv().await {
        // One write, because some servers take each read for one message. A failure shows as an exit.
        if stdin.write_all(&[&line[..], b"\n"].concat()).await.is_err() {
            return;
        }
        queued.fetch_sub(line.len(), Ordering::Relaxed);
    }
}

async fn read(stdout: ChildStdout, exit: ExitWatch, router: Arc<Router>) {
    // A wrapper may exit cleanly and leave its child to serve. After a crash, a child may hold stdout open.
    let crashed = async {
        match exit.wait().await {
            Some(exit) if !exit.is_success() => tokio::time::sleep(EXIT_LAG).await,
            _ => std::future::pending().await,
        }
    };
    tokio::select! {
        () = read_to_end(stdout, &router) => {}
        () = crashed => {}
    }
    if router.failure().is_none() {
        let exit = timeout(EXIT_LAG, exit.wait()).await.ok().flatten();
        router.fail(
            exit.map_or_else(|| Failure::Broken("closed its stdout".into()), Failure::Exited),
        );
    }
}

pub(crate) fn deliver(frame: Frame, router: &Router) {
    match frame {
        Frame::Message(raw, parsed, framing) => {
            router.receive(raw, parsed, &Channel::Stdout, framing)
        }
        Frame::Buried(raw, parsed) => router.receive_buried(raw, parsed),
        Frame::Stray(raw, syntax) => drop(router.receive_stray(raw, syntax, &Channel::Stdout)),
    }
}

async fn read_to_end(mut stdout: ChildStdout, router: &Router) {
    let mut emit = |frame| deliver(frame, router);
    let mut lines = Lines::new(router.limits);
    let mut chunk = vec![0; 64 << 10];
    let mut newline_wait = FIRST_NEWLINE_WAIT;
    loop {
        let read = tokio::select! {
            biased;
            read = stdout.read(&mut chunk) => read.unwrap_or(0),
            () = tokio::time::sleep(newline_wait), if lines.is_waiting() => {
                if lines.flush(false, &mut emit) {
                    newline_wait = LATER_NEWLINE_WAIT;
                }
                continue;
            }
        };
        if router.failure().is_some() {
            return;
        }
        if read == 0 {
            lines.flush(true, &mut emit);
            return;
        }
        if let Err(exceeded) = lines.push(&chunk[..read], &mut emit) {
            return router.fail(Failure::OverLimit(exceeded));
        }
        // A flood must not keep timers and signals waiting.
        tokio::task::yield_now().await;
    }
}
