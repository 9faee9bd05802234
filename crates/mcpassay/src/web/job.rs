//! Work that talks to a server. The engine is single-threaded, so each job gets a thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use mcpassay_engine::Run;
use mcpassay_model::{RunError, RunRecord};
use mcpassay_wire::lock;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::WebApp;
use super::actions::JobCommand;
use super::tab::Tab;
use crate::cli::CommandError;
use crate::cli::console::Console;
use crate::cli::setup::Setup;

const MAX_WAITING_ORDERS: usize = 64;
const CLOSING: Duration = Duration::from_secs(2);

/// A tab has one job of each kind at a time.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Explore,
    Chat,
    Run,
}

/// A job as the site sees it.
pub struct Handle {
    pub tab: String,
    pub kind: Kind,
    /// The server, if it takes a fixed port and so cannot run twice at once.
    pub holds: Option<String>,
    orders: mpsc::Sender<JobCommand>,
    /// It is closed once the job has ended.
    stop: watch::Sender<bool>,
}

/// A job as its own thread sees it.
pub struct Job {
    pub app: Arc<WebApp>,
    pub tab: Arc<Tab>,
    pub number: u64,
    stop: watch::Receiver<bool>,
}

pub type JobCommands = mpsc::Receiver<JobCommand>;

#[derive(Default)]
pub struct Jobs {
    handles: Mutex<Vec<Handle>>,
    /// Held from stopping a job to starting its successor.
    turn: tokio::sync::Mutex<()>,
}

impl Jobs {
    /// Ends those that stand in its way first. `work` gives what went wrong, if anything did.
    pub async fn start(
        app: &Arc<WebApp>,
        tab: &Arc<Tab>,
        kind: Kind,
        holds: Option<String>,
        work: impl AsyncFnOnce(&Job, JobCommands) -> Result<Option<RunError>, CommandError>
        + Send
        + 'static,
    ) -> Result<u64, CommandError> {
        let _turn = app.jobs.turn.lock().await;
        let is_in_the_way = |other: &Handle| {
            other.tab == tab.id && other.kind == kind || holds.is_some() && other.holds == holds
        };
        app.jobs.stop(is_in_the_way).await;
        app.tab(&tab.id).ok_or_else(|| CommandError::local("the tab has been closed"))?;

        let (stop, stopped) = watch::channel(false);
        let (orders, ordered) = mpsc::channel(MAX_WAITING_ORDERS);
        let number = tab.next_number();
        let job = Job { app: app.clone(), tab: tab.clone(), number, stop: stopped };
        let thread = std::thread::Builder::new().stack_size(crate::STACK_SIZE);
        thread.spawn(move || job.live(kind, ordered, work)).map_err(CommandError::local)?;
        lock(&app.jobs.handles).push(Handle { tab: tab.id.clone(), kind, holds, orders, stop });
        Ok(number)
    }

    pub fn order(&self, tab: &Tab, kind: Kind, order: JobCommand) -> Result<(), CommandError> {
        let handles = lock(&self.handles);
        let handle = handles.iter().rfind(|handle| handle.tab == tab.id && handle.kind == kind);
        match handle.map(|handle| handle.orders.try_send(order)) {
            Some(Ok(())) => Ok(()),
            Some(Err(mpsc::error::TrySendError::Full(_))) => {
                Err(CommandError::local("too much is waiting"))
            }
            _ => Err(CommandError::local("the connection has ended; connect again")),
        }
    }

    /// Asks these to stop, and does not wait.
    pub fn signal(&self, is_meant: impl Fn(&Handle) -> bool) -> Vec<watch::Sender<bool>> {
        let mut handles = lock(&self.handles);
        handles.retain(|handle| !handle.stop.is_closed());
        let meant = handles.iter().filter(|handle| is_meant(handle)).map(|handle| &handle.stop);
        meant.inspect(|stop| stop.send_modify(|is_raised| *is_raised = true)).cloned().collect()
    }

    pub async fn stop(&self, is_meant: impl Fn(&Handle) -> bool) {
        for stop in self.signal(is_meant) {
            stop.closed().await;
        }
    }
}

impl Job {
    fn live(
        self,
        kind: Kind,
        orders: JobCommands,
        work: impl AsyncFnOnce(&Job, JobCommands) -> Result<Option<RunError>, CommandError>,
    ) {
        let kind = ["explore", "chat", "run"][kind as usize];
        self.tell("started", json!({"kind": kind}));
        let ended = catch_unwind(AssertUnwindSafe(|| crate::block_on(work(&self, orders))));
        let ended = ended.unwrap_or_else(|_| {
            Err(CommandError::local("mcpassay has a bug; its terminal says more"))
        });
        let run_error = ended.unwrap_or_else(|problem| Some(problem.into()));
        self.tell("ended", json!({"kind": kind, "problem": run_error}));
    }

    pub fn tell(&self, kind: &str, mut event: Value) {
        event["job"] = self.number.into();
        self.tab.tell(kind, event);
    }

    /// Does `work` on a run, which being stopped interrupts as Ctrl-C would.
    pub async fn drive(
        &self,
        mut setup: Setup,
        work: impl AsyncFnOnce(&Run),
    ) -> Result<RunRecord, CommandError> {
        (setup.stop, setup.shows_progress) = (Some(self.stop.clone()), false);
        Ok(setup.run(Console { verbose: false }, work).await?.1)
    }

    /// The same for work that watches [`stopped`](Self::stopped), and gets a moment to close in good order.
    pub async fn drive_until_told(
        &self,
        mut setup: Setup,
        work: impl AsyncFnOnce(&Run),
    ) -> Result<RunRecord, CommandError> {
        (setup.ends_on_signal, setup.shows_progress) = (true, false);
        let bounded = async |run: &Run| {
            tokio::select! {
                () = work(run) => {}
                () = self.stopped().then(|()| tokio::time::sleep(CLOSING)) => {}
            }
        };
        Ok(setup.run(Console { verbose: false }, bounded).await?.1)
    }

    pub async fn stopped(&self) {
        drop(self.stop.clone().wait_for(|is_raised| *is_raised).await);
    }
}
