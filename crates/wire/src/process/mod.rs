//! Running someone else's program, and leaving nothing of it behind.

mod open_files;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod platform;
mod program;

use std::fmt;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use mcpassay_model::text::ELLIPSIS;
use mcpassay_model::{Evidence, Origin, RunError};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

pub use self::open_files::allow_open_files;
pub(crate) use self::platform::PipeGauge;
pub use self::platform::ProcessTree;
use crate::transcript::Recorder;
use crate::{Event, Launch, lock};

const TERMINATE_GRACE: Duration = Duration::from_secs(2);
/// Children often exit just after their parent, when their own stdin closes.
const CHILD_GRACE: Duration = Duration::from_secs(2);
/// When a run is interrupted, this is all the time that a server gets.
const HASTY_GRACE: Duration = Duration::from_millis(300);
const STDERR_LAG: Duration = Duration::from_millis(200);
const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 20;

#[derive(Clone, Debug)]
pub struct Exit {
    status: ExitStatus,
    /// The last lines of its stderr.
    pub stderr: Option<Evidence>,
    /// The variables of ours that it did not get.
    withheld: Arc<[String]>,
}

impl Exit {
    /// Advice for a server that may have exited for want of a key that we kept from it.
    pub fn withheld_help(&self) -> Option<String> {
        let is_mentioned = |name: &String| self.stderr.iter().any(|it| it.text.contains(name));
        let mut names = self.withheld.to_vec();
        if names.iter().any(is_mentioned) {
            names.retain(is_mentioned);
        }
        crate::target::withheld_help(&names)
    }

    pub fn is_success(&self) -> bool {
        self.status.success()
    }
}

/// Completes a sentence that begins "the server".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status.code() {
            Some(code) => write!(f, "exited with code {code}"),
            None => write!(f, "was killed by {}", platform::signal_name(self.status)),
        }
    }
}

/// How a process ended once we were done with it.
#[derive(Clone, Debug)]
pub struct Ending {
    /// None if it was still running after the grace period.
    pub exit: Option<Exit>,
    pub waited: Duration,
    pub ignored_terminate: bool,
    /// The command lines of children that outlived its own exit.
    pub orphans: Vec<String>,
}

pub(crate) enum Stdout {
    Messages,
    Log,
}

#[derive(Clone)]
pub(crate) struct ExitWatch(watch::Receiver<Option<Exit>>);

impl ExitWatch {
    pub async fn wait(&self) -> Option<Exit> {
        self.0.clone().wait_for(Option::is_some).await.ok()?.clone()
    }
}

pub(crate) struct Process {
    process_tree: ProcessTree,
    exit: ExitWatch,
    tail: Arc<Mutex<Vec<u8>>>,
    has_ended: AtomicBool,
}

impl Process {
    pub fn start(
        launch: &Launch,
        stdout: Stdout,
        recorder: &Recorder,
    ) -> Result<(Self, ChildStdin, Option<ChildStdout>), RunError> {
        let mut command = program::command(launch)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, process_tree) =
            ProcessTree::spawn(&mut command).map_err(|error| program::explain(launch, &error))?;
        let stdin =
            child.stdin.take().ok_or_else(|| RunError::new("could not open the server's stdin"))?;

        let tail = Arc::new(Mutex::new(Vec::new()));
        let mut logs = Vec::new();
        logs.extend(
            child
                .stderr
                .take()
                .map(|pipe| tokio::spawn(drain(pipe, tail.clone(), recorder.clone()))),
        );
        if let Stdout::Log = stdout {
            logs.extend(
                child
                    .stdout
                    .take()
                    .map(|pipe| tokio::spawn(drain(pipe, tail.clone(), recorder.clone()))),
            );
        }
        let stdout = child.stdout.take();

        let (announce, exit) = watch::channel(None);
        let (recorder, last_words) = (recorder.clone(), tail.clone());
        let withheld = launch.withheld().into();
        tokio::spawn(async move {
            let Ok(status) = child.wait().await else { return };
            for log in logs {
                let _ = timeout(STDERR_LAG, log).await;
            }
            let exit = Exit { status, stderr: tail_evidence(&lock(&last_words)), withheld };
            recorder.record(Event::Exited(exit.clone()));
            announce.send_replace(Some(exit));
        });
        Ok((
            Self { process_tree, exit: ExitWatch(exit), tail, has_ended: AtomicBool::new(false) },
            stdin,
            stdout,
        ))
    }

    pub fn exit_watch(&self) -> ExitWatch {
        self.exit.clone()
    }

    pub fn exit(&self) -> Option<Exit> {
        self.exit.0.borrow().clone()
    }

    pub fn stderr(&self) -> Option<Evidence> {
        tail_evidence(&lock(&self.tail))
    }

    /// The ids of the process and its descendants, where the platform tells.
    pub fn ids(&self) -> Vec<u32> {
        self.process_tree.members().into_iter().map(|(id, _)| id).collect()
    }

    /// Waits up to `grace` for it to exit, then asks, then kills. `before_force` runs before any signal.
    pub async fn end(&self, grace: Duration, before_force: impl FnOnce()) -> Ending {
        let began = Instant::now();
        let exit = timeout(grace, self.exit.wait()).await.ok().flatten();
        let mut ending =
            Ending { waited: began.elapsed(), ignored_terminate: false, orphans: Vec::new(), exit };
        if ending.exit.is_none() || !self.is_gone_within(CHILD_GRACE.min(grace)).await {
            if ending.exit.is_some() {
                ending.orphans =
                    self.process_tree.members().into_iter().map(|(_, command)| command).collect();
            }
            before_force();
            self.process_tree.terminate();
            ending.ignored_terminate = timeout(TERMINATE_GRACE, self.exit.wait()).await.is_err();
            if ending.ignored_terminate || !self.is_gone_within(TERMINATE_GRACE).await {
                self.process_tree.kill();
                self.is_gone_within(TERMINATE_GRACE).await;
            }
        }
        self.has_ended.store(true, Ordering::Relaxed);
        ending
    }

    async fn is_gone_within(&self, wait_limit: Duration) -> bool {
        let began = Instant::now();
        while !self.process_tree.members().is_empty() {
            if began.elapsed() >= wait_limit {
                return false;
            }
            sleep(began.elapsed().clamp(Duration::from_millis(2), Duration::from_millis(100)))
                .await;
        }
        true
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.has_ended.load(Ordering::Relaxed) {
            return;
        }
        for signal in [ProcessTree::terminate, ProcessTree::kill] {
            signal(&self.process_tree);
            let began = Instant::now();
            while began.elapsed() < HASTY_GRACE {
                if self.process_tree.members().is_empty() {
                    return;
                }
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

async fn drain(mut pipe: impl AsyncRead + Unpin, tail: Arc<Mutex<Vec<u8>>>, recorder: Recorder) {
    let mut chunk = vec![0; 64 << 10];
    while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
        {
            let mut tail = lock(&tail);
            tail.extend_from_slice(&chunk[read.saturating_sub(TAIL_BYTES)..read]);
            let excess = tail.len().saturating_sub(TAIL_BYTES);
            tail.drain(..excess);
        }
        recorder.record(Event::Stderr(Bytes::copy_from_slice(&chunk[..read])));
        tokio::task::yield_now().await;
    }
}

fn tail_evidence(tail: &[u8]) -> Option<Evidence> {
    let text = String::from_utf8_lossy(tail);
    let lines: Vec<_> = text.trim_end().lines().collect();
    let first = lines.len().saturating_sub(TAIL_LINES);
    let lead_in = match first {
        0 if tail.len() == TAIL_BYTES => ELLIPSIS.to_string(),
        0 => String::new(),
        _ => format!("{ELLIPSIS}\n"),
    };
    let text =
        lead_in + lines[first..].join("\n").trim_start_matches(['\n', char::REPLACEMENT_CHARACTER]);
    (!lines.is_empty()).then_some(Evidence {
        origin: Origin::Stderr,
        at_ms: None,
        text,
        mark: None,
    })
}
