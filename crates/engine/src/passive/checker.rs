//! Feeding the transcript to the passive rules, each event under the revision that it belongs to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_model::revision::MODERN;
use mcpassay_model::{Redactor, Revision};
use mcpassay_schema::Bounds;
use mcpassay_wire::{Event, Observer, Purpose, Received, lock, meta};

use super::{Memory, Scope, Seen, Watcher, watchers};
use crate::recorder::CheckRecorder;
use crate::store::FindingStore;

/// Events wait for their connection's revision to be known, up to this many or this much.
const MAX_WAITING: usize = 1000;
const MAX_WAITING_BYTES: usize = 8 << 20;

pub struct PassiveChecker {
    store: Arc<FindingStore>,
    bounds: Bounds,
    redactor: Arc<Redactor>,
    memory: Memory,
    connections: Mutex<HashMap<u32, Connection>>,
}

struct Connection {
    scope: Scope,
    watchers: Vec<Box<dyn Watcher>>,
    /// None once the connection has opened, or has been waited for too long.
    waiting: Option<(Vec<Event>, usize)>,
}

impl PassiveChecker {
    pub fn new(store: Arc<FindingStore>, bounds: Bounds, redactor: Arc<Redactor>) -> Self {
        Self { store, bounds, redactor, memory: Memory::default(), connections: Mutex::default() }
    }

    /// Checks all that is still held back, as if every connection had closed.
    pub fn flush(&self) {
        for (_, mut connection) in lock(&self.connections).drain() {
            connection.observe(&Event::Closed);
        }
    }
}

impl Observer for PassiveChecker {
    fn observe(&self, number: u32, at: Duration, event: &Event) {
        let mut connections = lock(&self.connections);
        match (event, connections.get_mut(&number)) {
            (Event::Connected(transport), _) => {
                let recorder = CheckRecorder {
                    store: self.store.clone(),
                    revision: None,
                    transport: Some(*transport),
                };
                let scope = Scope {
                    recorder,
                    opening: Arc::default(),
                    bounds: self.bounds,
                    redactor: self.redactor.clone(),
                };
                connections.insert(
                    number,
                    Connection {
                        scope,
                        watchers: watchers(&self.memory),
                        waiting: Some(Default::default()),
                    },
                );
            }
            (_, Some(connection)) => connection.observe(event),
            // The process of an HTTP server belongs to no connection.
            (Event::Exited(exit), None) => *lock(&self.memory.last_exit) = Some((at, exit.clone())),
            (_, None) => {}
        }
        if let Event::Closed = event {
            connections.remove(&number);
        }
    }
}

impl Connection {
    fn observe(&mut self, event: &Event) {
        if let Event::Opened(opening) = event {
            self.scope.recorder.revision = opening.revision;
            self.scope.opening = opening.clone();
        }
        let Some((waiting, bytes)) = &mut self.waiting else { return self.check(event) };
        waiting.push(event.clone());
        *bytes += match event {
            Event::Received(message) => message.raw.len() + message.parsed.weight,
            Event::Stray(stray) => stray.raw.len(),
            Event::StreamEvent(_, event) => event.data.len(),
            Event::Stderr(chunk) => chunk.len(),
            _ => 0,
        };
        if matches!(event, Event::Opened(_) | Event::Closed)
            || waiting.len() > MAX_WAITING
            || *bytes > MAX_WAITING_BYTES
        {
            let (waiting, _) = self.waiting.take().unwrap_or_default();
            waiting.iter().for_each(|event| self.check(event));
        }
    }

    fn check(&mut self, event: &Event) {
        self.watchers.iter_mut().for_each(|watcher| watcher.event(&self.scope, event));
        if let Event::Received(message) = event
            && let Some(revision) = self.revision_of(message)
        {
            let recorder =
                CheckRecorder { revision: Some(revision), ..self.scope.recorder.clone() };
            let seen = Seen { message, revision, recorder: &recorder, scope: &self.scope };
            self.watchers.iter_mut().for_each(|watcher| watcher.message(&seen));
        }
    }

    /// A server is never checked by a revision that it does not claim, so its rejection of one has none.
    fn revision_of(&self, message: &Received) -> Option<Revision> {
        let agreed = self.scope.recorder.revision;
        match message.request() {
            Some(request) if request.purpose == Purpose::Detection => {
                let opener = self.scope.opening.exchange.as_ref().map(|exchange| &exchange.sent);
                agreed.filter(|_| opener.is_some_and(|opener| Arc::ptr_eq(opener, request)))
            }
            // A server of both eras may take a request that names no version for a legacy one.
            Some(request)
                if request.revision.is_some_and(|revision| revision.has(MODERN))
                    && request.id().is_some()
                    && request.params()["_meta"].get(meta::VERSION).is_none() =>
            {
                None
            }
            Some(request) => agreed.or(request.revision.filter(|revision| revision.has(MODERN))),
            None => agreed,
        }
    }
}
