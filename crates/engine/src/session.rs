//! The main connection to a server in one revision: opened again when it breaks, and checked when it ends.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::Revision;
use mcpassay_wire::{Client, Closing, Exchange, Failure, Rejection, Sent};

use crate::draft::subject_of;
use crate::passive::excess::NO_CRASH;
use crate::prelude::*;
use crate::{Run, ending};

/// After this many crashes, or this many timeouts, the rest is left untested.
const MAX_RESTARTS: u32 = 8;
const MAX_TIMEOUTS: u32 = 3;
/// How long a server gets for a request that it is free to ignore, or to show that it is alive.
pub(crate) const SHORT_WAIT: Duration = Duration::from_secs(2);

pub struct Session<'a> {
    run: &'a Run,
    revision: Revision,
    recorder: CheckRecorder,
    client: RefCell<Client>,
    is_broken: Cell<bool>,
    restarts: Cell<u32>,
    timeouts: Cell<u32>,
    /// The last ordinary request, if it was answered.
    last_answered: RefCell<Option<Arc<Sent>>>,
    /// Off once probes begin, since each reports an exit that it causes.
    is_watching_idle: Cell<bool>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(run: &'a Run, client: Client, recorder: CheckRecorder) -> Self {
        Self {
            run,
            revision: client.revision(),
            recorder,
            client: RefCell::new(client),
            is_broken: Cell::new(false),
            restarts: Cell::new(0),
            timeouts: Cell::new(0),
            last_answered: RefCell::default(),
            is_watching_idle: Cell::new(run.plan.inspects()),
        }
    }

    /// A further connection in the same revision, which for stdio is a further process.
    pub async fn open(&self) -> Result<Client, Rejection> {
        self.run.server.open(self.revision).await
    }

    /// A connection to a fresh process, if the server is ours to restart, for a gate that crashes it on purpose.
    pub async fn restart(&self, timeout: Duration) -> Result<Client, Rejection> {
        self.run.server.stop().await;
        self.run.server.open_with(self.revision, |_| (), |first| first.timeout(timeout)).await
    }

    /// The main connection, opened again if it broke. None once the server has failed too often.
    pub async fn client(&self) -> Option<Client> {
        let client = self.client.borrow().clone();
        if self.timeouts.get() >= MAX_TIMEOUTS || self.restarts.get() > MAX_RESTARTS {
            return None;
        }
        if client.failure().is_none() && !self.is_broken.get() {
            return Some(client);
        }
        self.check_idle_exit(&client);
        self.restarts.set(self.restarts.get() + 1);
        client.close(Closing::Brief).await;
        match self.open().await {
            Ok(client) => {
                self.is_broken.set(false);
                self.client.replace(client.clone());
                Some(client)
            }
            Err(mut rejection) => {
                rejection
                    .run_error
                    .message
                    .insert_str(0, "the server could not be reached again: ");
                self.run.store.stop_with(rejection.run_error);
                self.restarts.set(u32::MAX);
                None
            }
        }
    }

    /// Reports a server that has died since its last answer, which no request would be blamed for.
    pub async fn confirm_alive(&self) {
        let client = self.client.borrow().clone();
        if client.failure().is_none() && self.last_answered.borrow().is_some() {
            client.send(client.heartbeat()).within(SHORT_WAIT / 4).await;
        }
        self.check_idle_exit(&client);
        self.is_watching_idle.set(false);
    }

    fn check_idle_exit(&self, client: &Client) {
        let Some(Failure::Exited(exit)) = client.failure() else { return };
        if let Some(last) = self.last_answered.take().filter(|_| self.is_watching_idle.get()) {
            let message = format!("the server {exit} after it answered {}", last.method());
            let draft = FindingDraft::new(subject_of(&last), message).evidence([last.evidence()]);
            let ending = Evidence::observed(format!("answered, and then the server {exit}"));
            self.recorder.fail(&NO_CRASH, draft.evidence([ending]).evidence(exit.stderr.clone()));
        }
    }

    /// Works out whether a failed exchange has left the main connection usable.
    pub async fn note_failure(&self, exchange: &Exchange) {
        let client = self.client.borrow().clone();
        self.last_answered.replace(exchange.reply.is_ok().then(|| exchange.sent.clone()));
        match exchange.failure() {
            Some(Failure::TimedOut { .. }) => {
                self.timeouts.set(self.timeouts.get() + 1);
                self.is_broken.set(
                    client.exchange(client.heartbeat().timeout(SHORT_WAIT)).await.reply.is_err(),
                );
            }
            Some(Failure::Broken(_) | Failure::Unreachable(_)) => {
                self.run.server.crash().await;
                self.is_broken.set(true);
            }
            // The session may have expired.
            Some(Failure::NoReply(_)) if exchange.status() == Some(404) => self.is_broken.set(true),
            _ => {}
        }
    }

    /// Closes the main connection without checking how that goes.
    pub async fn close(&self) {
        let client = self.client.borrow().clone();
        client.close(Closing::Brief).await;
    }

    /// Closes the main connection, and checks how a stdio server takes it.
    pub async fn close_and_check(&self) {
        let client = self.client.borrow().clone();
        let is_healthy =
            client.failure().is_none() && !self.is_broken.get() && self.timeouts.get() == 0;
        let is_checked = is_healthy && ending::RULES.iter().any(|rule| self.recorder.counts(rule));
        self.run.step(&format!("{} closing", self.revision));
        let ending = client.close(if is_checked { Closing::Patient } else { Closing::Brief }).await;
        ending::check(&self.recorder, ending.filter(|_| is_checked));
    }
}
