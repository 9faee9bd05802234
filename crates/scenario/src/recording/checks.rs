//! The passive rules on a conversation that was not ours: as it happens, or from its recording.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_engine::passive::{PassiveChecker, error_codes, progress};
use mcpassay_engine::store::FindingStore;
use mcpassay_engine::{Plan, Run, record};
use mcpassay_model::{Limits, RunError, RunRecord, ServerSummary, Transport, text};
use mcpassay_schema::Bounds;
use mcpassay_wire::relay::RelayObserver;
use mcpassay_wire::{Event, Observer, Transcript, lock};

use super::{Content, Party, Recording};

/// A replay has neither the pace nor the headers that these are about.
static NOT_REPLAYED: [&mcpassay_model::Rule; 2] = [&progress::RATE_LIMITED, &error_codes::MEANING];

/// Notes who the server is and what it spoke, which a run of our own learns by asking.
#[derive(Default)]
pub struct Observation(Mutex<ServerSummary>);

impl Observer for Observation {
    fn observe(&self, _: u32, _: Duration, event: &Event) {
        let server = &mut *lock(&self.0);
        if let Event::Opened(opening) = event {
            let field = |key| {
                opening.server_info[key]
                    .as_str()
                    .map(|value| text::shorten(value, 200).into_owned())
            };
            server.name = field("name").or(server.name.take());
            server.version = field("version").or(server.version.take());
            let revision = opening.revision.filter(|revision| !server.revisions.contains(revision));
            server.revisions.extend(revision);
        }
    }
}

impl Observation {
    /// Tells the run, once the conversation is over. `run_error` is what kept it from happening.
    pub fn testify(&self, run: &Run, run_error: Option<RunError>) {
        run_error.into_iter().for_each(|run_error| run.store.stop_with(run_error));
        self.enter(&run.store);
    }

    fn enter(&self, store: &FindingStore) {
        let server = lock(&self.0).clone();
        if server.revisions.is_empty() {
            let help =
                "Nothing is checked until a host has connected and the server has answered it.";
            store.stop_with(RunError::new("no conversation was opened").help(help));
        }
        store.entries().server = server;
    }
}

/// The record is not yet masked.
pub fn check(recording: &Recording, plan: &Plan, limits: Limits) -> RunRecord {
    let store = Arc::new(FindingStore::new(plan));
    store.suspend(&NOT_REPLAYED);
    let bounds = Bounds { max_subschemas: limits.schema_size };
    let checker = Arc::new(PassiveChecker::new(store.clone(), bounds, plan.redactor.clone()));
    let witness = Arc::new(Observation::default());
    let transcript = Transcript::new(vec![checker.clone(), witness.clone()]);
    let mut connections = HashMap::new();
    for line in &recording.lines {
        // Messages are replayed as if on one pipe, where a rejection by HTTP would make no sense.
        let is_of_http = line.transport != Transport::Stdio
            && (matches!(line.content, Content::Text(_))
                || line.status.is_some_and(|status| status >= 300));
        let raw = match &line.content {
            _ if is_of_http => continue,
            Content::Message(message) => message.to_string(),
            Content::Text(text) => text.clone(),
        };
        let connection = connections.entry(&line.connection).or_insert_with(|| {
            RelayObserver::new(&transcript, Transport::Stdio, limits, Duration::MAX)
        });
        match line.from {
            Party::Client => connection.replay_host(raw.into()),
            Party::Server => connection.replay_server(raw.into()),
        }
    }
    drop(connections);
    checker.flush();
    witness.enter(&store);
    store.entries().server.transport = recording.lines.first().map(|line| line.transport);
    store.entries().server.target.clone_from(&recording.target);
    record::assemble(&store, plan, "\0", false)
}
