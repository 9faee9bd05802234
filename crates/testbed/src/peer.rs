//! One client: a stdio connection, an HTTP session, or a lone modern POST.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;

use crate::Revision;
use crate::outlet::Outlet;
use crate::server::{Server, lock};

pub struct Peer {
    pub server: &'static Server,
    /// Where messages go that belong to no request.
    pub push: Outlet,
    closing: watch::Sender<bool>,
    state: Mutex<PeerState>,
}

#[derive(Default)]
pub struct PeerState {
    /// What `initialize` settled on.
    pub revision: Option<Revision>,
    pub capabilities: Value,
    pub log_floor: Option<usize>,
    pub subscribed: HashSet<String>,
    /// The client's open requests, by the JSON text of their ids.
    pub running: HashMap<String, AbortHandle>,
    /// Our open requests, likewise.
    pub awaited: HashMap<String, oneshot::Sender<Value>>,
    /// What faults remember and a correct server has no use for.
    pub memory: HashMap<&'static str, Value>,
    /// Set by faults after which nothing is answered.
    pub wedged: bool,
}

impl Peer {
    pub fn new(server: &'static Server, push: Outlet) -> Arc<Self> {
        Arc::new(Self { server, push, closing: watch::Sender::new(false), state: Mutex::default() })
    }

    pub fn state(&self) -> MutexGuard<'_, PeerState> {
        lock(&self.state)
    }

    /// Counts from 0 how often a fault has asked under this key.
    pub fn count(&self, key: &'static str) -> u64 {
        let mut state = self.state();
        let count = state.memory.get(key).and_then(Value::as_u64).unwrap_or(0);
        state.memory.insert(key, (count + 1).into());
        count
    }

    /// Releases whatever waits for the client.
    pub fn close(&self) {
        self.closing.send_replace(true);
    }

    pub async fn closed(&self) {
        let _ = self.closing.subscribe().wait_for(|closing| *closing).await;
    }
}
