//! The sessions of legacy Streamable HTTP, and their streams.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};

use super::events::EventStream;
use super::response::{EVENTS, Response, refusal, streamed};
use crate::Revision;
use crate::faults::has;
use crate::outlet::Outlet;
use crate::peer::Peer;
use crate::server::{Server, lock};

/// How many of a session's latest streams can be resumed.
const RESUMABLE: usize = 256;

pub struct Session {
    pub peer: Arc<Peer>,
    streams: Mutex<VecDeque<Arc<EventStream>>>,
    /// The streams opened by GET.
    standing: Arc<Mutex<Vec<Arc<EventStream>>>>,
}

impl Session {
    pub fn new(server: &'static Server) -> Arc<Self> {
        let (push, mut pushed) = Outlet::new();
        let standing = Arc::<Mutex<Vec<Arc<EventStream>>>>::default();
        let session = Self {
            peer: Peer::new(server, push),
            streams: Mutex::default(),
            standing: standing.clone(),
        };
        tokio::spawn(async move {
            while let Some(frame) = pushed.recv().await {
                let standing = lock(&standing);
                if let Some(stream) =
                    standing.iter().rfind(|stream| stream.is_connected()).or(standing.last())
                {
                    stream.put(frame);
                }
            }
        });
        Arc::new(session)
    }

    pub fn primes(&self) -> bool {
        self.peer.state().revision == Some(Revision::Nov2025)
    }

    pub fn open_stream(&self) -> Arc<EventStream> {
        let stream = EventStream::new(Some(self.peer.server.serial()));
        let mut streams = lock(&self.streams);
        if streams.len() == RESUMABLE {
            streams.pop_front();
        }
        streams.push_back(stream.clone());
        stream
    }

    pub fn listen(&self) -> Response {
        let stream = self.open_stream();
        let body = stream.connect(0, ());
        if self.primes() {
            stream.prime();
        }
        lock(&self.standing).push(stream);
        streamed("get", EVENTS, body)
    }

    pub fn resume(&self, last_event_id: &str) -> Response {
        let known: Vec<_> =
            lock(&self.streams).iter().chain(lock(&self.standing).iter()).cloned().collect();
        let found = last_event_id.split_once('-').and_then(|(number, seen)| {
            let number = number.parse().ok()?;
            Some((
                known.iter().position(|stream| stream.number == Some(number))?,
                seen.parse().ok()?,
            ))
        });
        let Some((index, seen)) = found else {
            return refusal("unknown-event", 400, "No stream has this Last-Event-ID.");
        };
        let strays = known.iter().skip(index + 1).filter(|_| has("http-replay-same-stream"));
        let strays: Vec<_> = strays.flat_map(|other| other.sent()).collect();
        streamed("resume", EVENTS, stream::iter(strays).chain(known[index].connect(seen, ())))
    }

    pub fn end(&self) {
        self.peer.close();
        let running = std::mem::take(&mut self.peer.state().running);
        if has("field-dies-on-disconnect") && !running.is_empty() {
            crate::process::crash();
        }
        running.values().for_each(tokio::task::AbortHandle::abort);
        lock(&self.standing).drain(..).for_each(|stream| stream.finish());
    }
}
