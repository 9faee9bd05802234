//! The two HTTP transports: Streamable HTTP, and the older HTTP+SSE.

mod bearer;
mod capitals;
mod connector;
mod fetch;
mod head;
pub mod lean;
mod mirror;
mod sse;
mod tls;
mod transfer;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

pub use http::Method;
use mcpassay_model::Transport;
use tokio::task::AbortHandle;
use url::Url;

pub use self::connector::{Connector, Lease, is_loopback};
pub(crate) use self::connector::{authority, dial, resolve};
pub use self::fetch::{FetchError, FetchErrorKind, Reply};
pub use self::head::{EVENT_STREAM, Headers, JSON, RequestHead, Response};
pub(crate) use self::mirror::name_of;
pub use self::mirror::{
    ANNOTATION, METHOD_HEADER, MirroredParameter, NAME_HEADER, SESSION_HEADER, VERSION_HEADER,
    header_value, mirrored_parameters,
};
pub use self::sse::{SseEvent, SseParser};
pub use self::tls::Trust;
use self::transfer::Transfer;
use crate::lock;
use crate::pending::Slot;
use crate::router::Router;

/// Streams that stay open after their reply are still read, up to this many.
const LINGERING_STREAMS: usize = 16;

pub(crate) struct HttpLink {
    pub transport: Transport,
    /// Where messages are posted. A redirect or an `endpoint` event moves it.
    pub url: Arc<Mutex<Url>>,
    connector: Arc<Connector>,
    transfers: Mutex<VecDeque<(Arc<Slot>, AbortHandle)>>,
}

impl HttpLink {
    pub fn new(transport: Transport, url: Url, connector: Arc<Connector>) -> Self {
        Self { transport, url: Arc::new(Mutex::new(url)), connector, transfers: Mutex::default() }
    }

    pub fn send(&self, slot: &Arc<Slot>, router: &Arc<Router>, upper_case: bool) {
        let transfer = Transfer {
            slot: slot.clone(),
            router: router.clone(),
            connector: self.connector.clone(),
            url: self.url.clone(),
            transport: self.transport,
            upper_case,
        };
        let task = tokio::spawn(transfer.run()).abort_handle();
        lock(&slot.state).reader = Some(task.clone());

        let mut transfers = lock(&self.transfers);
        let mut lingering = transfers
            .iter()
            .filter(|(slot, task)| !task.is_finished() && lock(&slot.state).is_settled)
            .count();
        transfers.retain(|(slot, task)| {
            let is_surplus = lingering > LINGERING_STREAMS
                && !task.is_finished()
                && lock(&slot.state).is_settled;
            if is_surplus {
                lingering -= 1;
                task.abort();
            }
            !is_surplus && !task.is_finished()
        });
        transfers.push_back((slot.clone(), task));
    }

    /// The value of `Authorization`, if we are logged in.
    pub fn authorization(&self) -> Option<String> {
        self.connector.access.credentials.get()?.header()
    }

    pub fn transfers_under_way(&self) -> usize {
        lock(&self.transfers).iter().filter(|(_, task)| !task.is_finished()).count()
    }
}

impl Drop for HttpLink {
    fn drop(&mut self) {
        lock(&self.transfers).iter().for_each(|(_, task)| task.abort());
    }
}
