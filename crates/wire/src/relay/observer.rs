//! Somebody else's connection, turned into the events that one of ours would give.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use mcpassay_model::{Era, Limits, Revision, Transport};
use serde_json::Value;

use crate::event::is_response;
use crate::http::{
    EVENT_STREAM, JSON, METHOD_HEADER, Method, NAME_HEADER, RequestHead, VERSION_HEADER,
    header_value, name_of,
};
use crate::pending::Slot;
use crate::router::Router;
use crate::{
    Channel, Event, Exchange, Failure, Opening, Purpose, Sent, Transcript, json, lock, meta,
};

/// Past this many unanswered requests, the oldest is forgotten.
const MAX_OPEN: usize = 1024;
/// These rightly stay unanswered for as long as the host likes.
const OPEN_ENDED: [&str; 2] = ["subscriptions/listen", "tasks/result"];

pub struct RelayObserver {
    pub(super) router: Arc<Router>,
    pub(super) transport: Transport,
    timeout: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Vec<Arc<Slot>>,
    revision: Option<Revision>,
    /// When the server last put a question, which a person may take any time to answer.
    last_question: Option<Duration>,
    is_closed: bool,
}

impl RelayObserver {
    /// A request that is still unanswered at the end is a problem only if it is older than `timeout`.
    pub fn new(
        transcript: &Transcript,
        transport: Transport,
        limits: Limits,
        timeout: Duration,
    ) -> Arc<Self> {
        // A host may idle for a day while its server logs.
        let limits = Limits { notifications: usize::MAX - 1, ..limits };
        let router = Arc::new(Router::new(transcript.next_connection(), limits));
        router.recorder.record(Event::Connected(transport));
        let observed = Arc::new(Self { router, transport, timeout, state: Mutex::default() });
        let weak = Arc::downgrade(&observed);
        let _ = observed.router.responder.set(Box::new(move |message| {
            if let Some(observed) = weak.upgrade().filter(|_| message.json().get("id").is_some()) {
                lock(&observed.state).last_question = Some(message.at);
            }
        }));
        observed
    }

    /// One whole message of the host's, as a recording has it.
    pub fn replay_host(&self, raw: Bytes) {
        self.host_sent(raw, None);
    }

    /// One whole message of the server's, or a line that is none.
    pub fn replay_server(&self, raw: Bytes) {
        self.router.receive_bytes(raw, &Channel::Stdout);
        self.sweep();
    }

    pub(super) fn host_sent(&self, raw: Bytes, http: Option<RequestHead>) -> Arc<Slot> {
        let json =
            json::parse(&raw, &self.router.limits).map(|parsed| parsed.value).unwrap_or_default();
        let agreed = lock(&self.state).revision;
        let params = &json["params"];
        let revision = match json["method"].as_str() {
            Some("initialize") => {
                Some(known(&params["protocolVersion"]).unwrap_or(Revision::NEWEST_LEGACY))
            }
            _ => known(&params["_meta"][meta::VERSION]).or(agreed),
        };
        let at = self.router.recorder.now();
        let mut sent = Sent { at, raw, json, http, revision, purpose: Purpose::Ordinary };
        sent.purpose = self.purpose(&sent);
        if sent.method() == "notifications/cancelled" {
            self.give_up(|request| request.id() == sent.params().get("requestId"));
        }
        let slot = self.router.open(sent, self.timeout);
        // A batch counts as malformed here, since it has no method.
        if slot.sent.http.is_none() && slot.sent.id().is_none() && !slot.sent.is_malformed() {
            self.router.settle(&slot, Err(Failure::NoReply(None)));
        }
        let mut state = lock(&self.state);
        state.open.push(slot.clone());
        let oldest = (state.open.len() > MAX_OPEN).then(|| state.open.remove(0));
        drop(state);
        oldest.iter().for_each(|oldest| self.router.abandon(oldest));
        self.sweep();
        slot
    }

    /// The server answers only for what the host asked correctly, in a revision that it speaks.
    fn purpose(&self, sent: &Sent) -> Purpose {
        let is_modern = sent.revision.is_some_and(|revision| revision.era() == Era::Modern);
        let is_message = sent.json["jsonrpc"] == "2.0"
            && (is_response(&sent.json) || !sent.method().is_empty())
            && sent.json.get("params").is_none_or(Value::is_object)
            && sent.id().is_none_or(|id| id.is_string() || id.is_i64() || id.is_u64());
        let is_correct = match &sent.http {
            Some(head) if head.verb == Method::GET => !is_modern && accepts(head, EVENT_STREAM),
            Some(head) if self.transport == Transport::Http => {
                is_message && is_correct_post(head, sent, is_modern)
            }
            _ => is_message,
        };
        match sent.method() {
            "initialize" | "server/discover" => Purpose::Detection,
            _ if sent.revision.is_none() => Purpose::Detection,
            _ if is_correct => Purpose::Ordinary,
            _ => Purpose::Probe,
        }
    }

    /// Forgets what has been answered, and opens the connection if an answer does that.
    pub(super) fn sweep(&self) {
        let mut state = lock(&self.state);
        let settled: Vec<_> =
            state.open.extract_if(.., |slot| lock(&slot.state).is_settled).collect();
        let is_open = state.revision.is_some();
        drop(state);
        for exchange in settled.iter().filter_map(|slot| lock(&slot.state).outcome.take()) {
            let opening = match exchange.sent.method() {
                "initialize" | "server/discover" => Opening::of(&exchange),
                _ if is_open => None,
                _ => undiscovered(&exchange),
            };
            if let Some(opening) = opening {
                lock(&self.state).revision = opening.revision;
                self.router.recorder.record(Event::Opened(Arc::new(opening)));
            }
        }
    }

    /// The host no longer waits for these, so no answer is owed.
    pub(super) fn give_up(&self, matches: impl Fn(&Sent) -> bool) {
        let open = lock(&self.state).open.clone();
        open.iter().filter(|slot| matches(&slot.sent)).for_each(|slot| self.router.abandon(slot));
    }

    pub(super) fn is_awaiting(&self) -> bool {
        let is_due = |sent: &Sent| sent.id().is_some() && !OPEN_ENDED.contains(&sent.method());
        lock(&self.state).open.iter().any(|slot| is_due(&slot.sent))
    }

    /// Ends the connection. `failure` is what the requests that are still open die of.
    pub fn close(&self, failure: Failure) {
        let mut state = lock(&self.state);
        if std::mem::replace(&mut state.is_closed, true) {
            return;
        }
        let (open, last_question) = (std::mem::take(&mut state.open), state.last_question);
        drop(state);
        for slot in open.iter().filter(|_| matches!(failure, Failure::Closed)) {
            let quiet = lock(&slot.state).last_progress.unwrap_or(slot.began).elapsed();
            let is_excused = OPEN_ENDED.contains(&slot.sent.method())
                || last_question.is_some_and(|at| at >= slot.sent.at);
            if quiet >= self.timeout && !is_excused {
                self.router
                    .expire(slot, Failure::TimedOut { waited: quiet, despite_progress: false });
            }
        }
        self.router.fail(failure);
        self.router.recorder.record(Event::Closed);
    }
}

impl Drop for RelayObserver {
    fn drop(&mut self) {
        self.close(Failure::Closed);
    }
}

fn known(version: &Value) -> Option<Revision> {
    version.as_str()?.parse().ok()
}

/// A modern host need not ask for discovery. Its first result shows that the server speaks its revision.
fn undiscovered(exchange: &Exchange) -> Option<Opening> {
    let revision = exchange.sent.revision.filter(|revision| revision.era() == Era::Modern)?;
    let server_info = exchange.result()?["_meta"][meta::SERVER_INFO].clone();
    Some(Opening { revision: Some(revision), server_info, ..Opening::default() })
}

fn accepts(head: &RequestHead, media_type: &str) -> bool {
    head.headers.get("accept").is_some_and(|accept| accept.contains(media_type))
}

fn is_correct_post(head: &RequestHead, sent: &Sent, is_modern: bool) -> bool {
    let header = |name| head.headers.get(name).map(String::from);
    let version = sent.revision.map(|revision| revision.as_str().to_owned());
    let mirrors_body = || {
        header(VERSION_HEADER) == version
            && header(METHOD_HEADER).as_deref() == Some(sent.method())
            && header(NAME_HEADER) == name_of(sent.method(), sent.params()).and_then(header_value)
    };
    head.verb == Method::POST
        && accepts(head, JSON)
        && accepts(head, EVENT_STREAM)
        && header("content-type").is_some_and(|kind| kind.starts_with(JSON))
        && if is_modern {
            mirrors_body()
        } else {
            header(VERSION_HEADER).is_none_or(|named| Some(named) == version)
        }
}
