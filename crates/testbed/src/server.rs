//! What all clients of one process share.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde_json::{Value, json};

use crate::call::Call;
use crate::error::RpcError;
use crate::faults::edited;
use crate::features::task::Task;
use crate::journal::Journal;
use crate::outlet::Outlet;
use crate::peer::Peer;
use crate::{Options, Revision};

pub struct Server {
    pub options: Options,
    pub journal: Journal,
    shared: Mutex<Shared>,
}

#[derive(Default)]
pub struct Shared {
    /// Calls of the tool `change`; while this is odd, each list has an extra entry.
    pub changes: u64,
    pub slow_running: u64,
    pub slow_finished: u64,
    pub sessions: Vec<Weak<Peer>>,
    /// The open `subscriptions/listen` requests.
    pub listeners: Vec<Weak<Call>>,
    pub tasks: Vec<Arc<Task>>,
    pub redeemed_states: HashSet<String>,
    pub outlets_by_id: HashMap<String, Outlet>,
    serial: u64,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Server {
    pub fn new(options: Options, journal: Journal) -> Self {
        Self { options, journal, shared: Mutex::default() }
    }

    pub fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.shared)
    }

    /// Counts from 1.
    pub fn serial(&self) -> u64 {
        let mut shared = self.shared();
        shared.serial += 1;
        shared.serial
    }

    pub fn is_changed(&self) -> bool {
        self.shared().changes % 2 == 1
    }

    /// Whether it serves the usual surface, rather than generated or canned tools alone.
    pub fn is_full(&self) -> bool {
        self.options.tools.is_none() && self.options.canned.is_none()
    }

    pub fn serves_modern(&self) -> bool {
        self.options.revisions.iter().any(|revision| revision.is_modern())
    }

    /// The revisions with a handshake, newest first.
    pub fn legacy(&self) -> impl Iterator<Item = Revision> {
        self.options.revisions.iter().copied().filter(|revision| !revision.is_modern())
    }

    pub fn versions(&self) -> Value {
        edited(
            "versions",
            self.options.revisions.iter().map(|revision| revision.as_str()).collect(),
        )
    }

    pub fn unsupported_version(&self, kind: &'static str, requested: &Value) -> RpcError {
        let served: Vec<_> =
            self.options.revisions.iter().map(|revision| revision.as_str()).collect();
        RpcError::new(kind, -32022, format!("Unsupported protocol version; use {}.", served.join(" or ")))
            .with(json!({"supported": self.versions(), "requested": requested.as_str().unwrap_or_default()}))
    }

    pub fn info(&self) -> Value {
        edited("server", json!({"name": "testbed", "title": "Testbed orders", "version": "1.0.0"}))
    }
}
