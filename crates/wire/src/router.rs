//! Pairing what arrives with what we sent, whatever the transport.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use mcpassay_model::{Limits, text};
use serde_json::Value;
use tokio::time::Instant;

use crate::event::{is_message, is_response};
use crate::http::RequestHead;
use crate::json::{self, Cut, Parsed};
use crate::pending::Slot;
use crate::transcript::Recorder;
use crate::{
    Channel, Event, Exchange, Failure, Framing, LimitExceeded, Pairing, Received, Sent, Stray,
    code, lock,
};

/// How long the true reply has to turn up, once something like it has come.
const FIRST_DOUBT: Duration = Duration::from_secs(1);
/// The same, once the server is known to garble or misaddress its replies.
const LATER_DOUBT: Duration = Duration::from_millis(50);
const REMEMBERED_REQUESTS: usize = 256;
const MAX_REMEMBERED_LENGTH: usize = 16 << 10;

/// Something that is not a proper reply, but may be the only one that we get.
pub(crate) enum MalformedReply {
    WrongId(Received),
    /// A reply glued to other text. If the true one follows, this was only a log line.
    Buried(Received),
    Garbled(Arc<Stray>),
}

type Responder = Box<dyn Fn(&Received) + Send + Sync>;

pub(crate) struct Router {
    pub recorder: Recorder,
    pub limits: Limits,
    /// Answers the server's own requests.
    pub responder: OnceLock<Responder>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Vec<Arc<Slot>>,
    /// Each with a hash of its reply, if it had one.
    closed: VecDeque<(Arc<Sent>, Option<u64>)>,
    /// The last thing sent that should get no response.
    last_unanswerable: Option<Arc<Sent>>,
    unasked: usize,
    trusts_suspects: bool,
    failure: Option<Failure>,
}

impl Router {
    pub fn new(recorder: Recorder, limits: Limits) -> Self {
        Self { recorder, limits, responder: OnceLock::new(), state: Mutex::default() }
    }

    /// Why the connection is of no more use, if it is not.
    pub fn failure(&self) -> Option<Failure> {
        lock(&self.state).failure.clone()
    }

    /// Opens a slot for something about to be sent. It is settled at once if the connection is lost.
    pub fn open(&self, sent: Sent, timeout: Duration) -> Arc<Slot> {
        let stderr = self.recorder.stderr.begin(&sent);
        let slot = Arc::new(Slot::new(Arc::new(sent), timeout, stderr));
        self.recorder.record(Event::Sent(slot.sent.clone()));
        {
            let mut state = lock(&self.state);
            state.open.push(slot.clone());
            if (slot.sent.id().is_none() || slot.sent.is_malformed())
                && !slot.sent.raw.is_empty()
                && !is_response(&slot.sent.json)
            {
                state.last_unanswerable = Some(slot.sent.clone());
            }
        }
        if let Some(failure) = self.failure() {
            self.settle(&slot, Err(failure));
        }
        slot
    }

    pub fn settle(&self, slot: &Arc<Slot>, reply: Result<Arc<Received>, Failure>) {
        if !self.retire(slot, reply.as_ref().ok().map(|reply| hash(&reply.raw))) {
            return;
        }
        let response = lock(&slot.state).response.clone();
        let arrived = reply.as_ref().map_or_else(|_| self.recorder.now(), |reply| reply.at);
        let exchange = Exchange {
            sent: slot.sent.clone(),
            response,
            reply,
            elapsed: arrived.saturating_sub(slot.sent.at),
            stderr: slot.stderr.clone(),
        };
        self.recorder.record(Event::Finished(exchange.clone()));
        lock(&slot.state).outcome = Some(exchange);
        slot.changed.notify_one();
    }

    /// The wait is over: takes the suspect if there is one, and fails otherwise.
    pub fn expire(&self, slot: &Arc<Slot>, failure: Failure) {
        let suspect = lock(&slot.state).suspect.take();
        lock(&self.state).trusts_suspects |= suspect.is_some();
        match suspect.map(|(_, suspect)| suspect) {
            Some(MalformedReply::WrongId(message)) => {
                self.answer(slot, message, Pairing::Misaddressed)
            }
            Some(MalformedReply::Buried(message)) => self.answer(slot, message, Pairing::Answers),
            Some(MalformedReply::Garbled(stray)) => {
                self.settle(slot, Err(Failure::NoReply(Some(stray))))
            }
            None => {
                stop_reading(slot);
                self.settle(slot, Err(failure));
            }
        }
    }

    pub fn abandon(&self, slot: &Arc<Slot>) {
        if self.retire(slot, None) {
            stop_reading(slot);
        }
    }

    /// Fails all that is open, and all that is sent from now on.
    pub fn fail(&self, failure: Failure) {
        let open = {
            let mut state = lock(&self.state);
            if state.failure.is_some() {
                return;
            }
            state.failure = Some(failure.clone());
            state.open.clone()
        };
        if let Failure::OverLimit(exceeded) = &failure {
            self.recorder.record(Event::OverLimit(exceeded.clone()));
        }
        open.iter().for_each(|slot| self.expire(slot, failure.clone()));
    }

    /// Takes a whole HTTP body or an event's data. Gives it back if it is not a message.
    pub fn receive_bytes(&self, raw: Bytes, channel: &Channel) -> Option<Arc<Stray>> {
        // An error status often comes with JSON of the web framework's own, which has an `error` too.
        let is_rejection = channel.response().is_some_and(|response| !response.is_success());
        let is_reply = |value: &Value| {
            if is_rejection {
                value["error"].get("code").is_some() && is_message(value)
            } else {
                is_message(value)
            }
        };
        match json::parse(&raw, &self.limits) {
            Ok(parsed) if parsed.value.get("jsonrpc").is_some() || is_reply(&parsed.value) => {
                self.receive(raw, parsed, channel, None);
                None
            }
            other => Some(self.receive_stray(raw, other.err(), channel)),
        }
    }

    pub fn receive(
        &self,
        raw: Bytes,
        mut parsed: Parsed,
        channel: &Channel,
        framing: Option<Framing>,
    ) {
        let batch = parsed.value.as_array_mut().map(std::mem::take);
        let first = Received { framing, ..self.arrival(raw, parsed, channel) };
        let Some(batch) = batch else { return self.route(first) };
        for (index, value) in batch.into_iter().enumerate() {
            let parsed = Parsed { value, cut: first.parsed.cut, ..Parsed::default() };
            self.route(Received {
                batch_index: Some(index),
                ..self.arrival(first.raw.clone(), parsed, channel)
            });
        }
    }

    pub fn receive_stray(
        &self,
        raw: Bytes,
        syntax: Option<json::SyntaxError>,
        channel: &Channel,
    ) -> Arc<Stray> {
        let stray =
            Arc::new(Stray { at: self.recorder.now(), raw, channel: channel.clone(), syntax });
        if self.failure().is_some() {
            return stray;
        }
        self.recorder.record(Event::Stray(stray.clone()));
        let is_reply = ["result", "error"]
            .iter()
            .any(|key| memchr::memmem::find(&stray.raw, key.as_bytes()).is_some());
        if stray.is_garbled_message()
            && is_reply
            && let Some(slot) = self.likeliest(channel)
        {
            self.suspect(&slot, MalformedReply::Garbled(stray.clone()));
        }
        self.count_unasked(|| stray.evidence());
        stray
    }

    /// Takes a message that was found at the end of a line of other text.
    pub fn receive_buried(&self, raw: Bytes, parsed: Parsed) {
        let message = self.arrival(raw, parsed, &Channel::Stdout);
        if is_response(message.json())
            && let Some(slot) = self.find_open(|sent| sent.id() == message.json().get("id"))
        {
            self.suspect(&slot, MalformedReply::Buried(message));
        }
    }

    fn arrival(&self, raw: Bytes, parsed: Parsed, channel: &Channel) -> Received {
        let at = self.recorder.now();
        Received {
            at,
            raw,
            parsed,
            channel: channel.clone(),
            framing: None,
            batch_index: None,
            pairing: Pairing::None,
        }
    }

    fn route(&self, message: Received) {
        if self.failure().is_some() {
            return;
        }
        if message.parsed.cut == Some(Cut::TooDeep) {
            let what_happened =
                format!("sent JSON nested more than {} levels deep", self.limits.depth);
            let exceeded = LimitExceeded {
                evidence: vec![message.evidence("")],
                ..LimitExceeded::new("depth", what_happened)
            };
            self.recorder.record(Event::OverLimit(exceeded));
        }
        if message.method().is_none() {
            return self.route_response(message);
        }
        let json = message.json();
        if self.find_open(|sent| sent.json == *json).is_some() {
            // Our own request, printed back.
            self.receive_stray(message.raw, None, &message.channel);
            return;
        }
        if message.method() == Some("notifications/progress") {
            let token = json["params"].get("progressToken");
            if let Some(slot) =
                self.find_open(|sent| token.is_some() && sent.progress_token() == token)
            {
                lock(&slot.state).last_progress = Some(Instant::now());
            }
        }
        let message = self.publish(message);
        if let Some(respond) = self.responder.get() {
            respond(&message);
        }
    }

    fn route_response(&self, mut message: Received) {
        let id = message.json().get("id").filter(|id| !id.is_null()).cloned();
        let own_request = own_request(&message.channel).cloned();
        let carrier = own_request
            .as_ref()
            .and_then(|request| self.find_open(|sent| std::ptr::eq(sent, &**request)));
        let exact = |sent: &Sent| id.as_ref().is_some_and(|id| sent.has_id(id));
        if let Some(slot) =
            carrier.clone().filter(|slot| exact(&slot.sent)).or_else(|| self.find_open(exact))
        {
            return self.answer(&slot, message, Pairing::Answers);
        }

        let near = |sent: &Sent| {
            sent.id().zip(id.as_ref()).is_some_and(|(ours, theirs)| is_respelling(ours, theirs))
        };
        if let Some(slot) = carrier
            .or_else(|| self.find_open(|sent| near(sent) || id.is_none() && sent.is_malformed()))
        {
            // An HTTP rejection may come before the body was read, and so before its id was known.
            let is_unread =
                message.channel.response().is_some_and(|response| !response.is_success())
                    && message.json()["error"]["code"] != code::METHOD_NOT_FOUND;
            let is_lawful =
                is_unread || slot.sent.id().is_none() || id.is_none() && slot.sent.is_malformed();
            return self.answer(
                &slot,
                message,
                if is_lawful { Pairing::Answers } else { Pairing::Misaddressed },
            );
        }

        let is_for = |(sent, reply): &&(Arc<Sent>, Option<u64>)| {
            exact(sent) || reply.is_none() && near(sent)
        };
        let earlier = lock(&self.state).closed.iter().rev().find(is_for).cloned();
        let is_accounted_for = earlier
            .as_ref()
            .is_some_and(|(_, reply)| reply.is_none_or(|reply| reply == hash(&message.raw)));
        if let Some((sent, reply)) = earlier {
            message.pairing =
                if reply.is_some() { Pairing::Repeats(sent) } else { Pairing::Late(sent) };
        }
        if id.is_none()
            && own_request.is_none()
            && let Some(sent) = lock(&self.state).last_unanswerable.clone()
        {
            message.pairing = Pairing::Follows(sent);
        }
        match self.likeliest(&message.channel).filter(|_| !is_accounted_for) {
            Some(slot) => self.suspect(&slot, MalformedReply::WrongId(message)),
            None => drop(self.publish(message)),
        }
    }

    fn answer(&self, slot: &Arc<Slot>, mut message: Received, pairing: fn(Arc<Sent>) -> Pairing) {
        self.clear_suspect(slot);
        lock(&self.state).unasked = 0;
        message.pairing = pairing(slot.sent.clone());
        let message = Arc::new(message);
        self.recorder.record(Event::Received(message.clone()));
        self.settle(slot, Ok(message));
    }

    fn suspect(&self, slot: &Arc<Slot>, suspect: MalformedReply) {
        let doubt = if lock(&self.state).trusts_suspects { LATER_DOUBT } else { FIRST_DOUBT };
        self.clear_suspect(slot);
        lock(&slot.state).suspect = Some((Instant::now() + doubt, suspect));
        slot.changed.notify_one();
    }

    fn clear_suspect(&self, slot: &Slot) {
        let suspect = lock(&slot.state).suspect.take();
        if let Some((_, MalformedReply::WrongId(message))) = suspect {
            self.publish(message);
        }
    }

    /// Records a message that settles nothing.
    fn publish(&self, message: Received) -> Arc<Received> {
        let message = Arc::new(message);
        self.recorder.record(Event::Received(message.clone()));
        self.count_unasked(|| message.evidence(""));
        message
    }

    fn count_unasked(&self, latest: impl FnOnce() -> mcpassay_model::Evidence) {
        let unasked = {
            let mut state = lock(&self.state);
            state.unasked += 1;
            state.unasked
        };
        if unasked == self.limits.notifications.saturating_add(1) {
            let what_happened = format!(
                "sent more than {} in a row that nobody asked for",
                text::count(self.limits.notifications, "message")
            );
            self.fail(Failure::OverLimit(LimitExceeded {
                evidence: vec![latest()],
                ..LimitExceeded::new("notifications", what_happened)
            }));
        }
    }

    fn find_open(&self, matches: impl Fn(&Sent) -> bool) -> Option<Arc<Slot>> {
        lock(&self.state).open.iter().find(|slot| matches(&slot.sent)).cloned()
    }

    /// The request that an unattributable reply on this channel is most likely meant for.
    fn likeliest(&self, channel: &Channel) -> Option<Arc<Slot>> {
        match own_request(channel) {
            Some(request) => self.find_open(|sent| std::ptr::eq(sent, &**request)),
            None => self
                .find_open(|sent| sent.id().is_some() && sent.method() != "subscriptions/listen"),
        }
    }

    /// Takes a slot off the open list. False if it was off already.
    fn retire(&self, slot: &Arc<Slot>, reply: Option<u64>) -> bool {
        if std::mem::replace(&mut lock(&slot.state).is_settled, true) {
            return false;
        }
        slot.stderr.end_call();
        {
            let mut state = lock(&self.state);
            state.open.retain(|open| !Arc::ptr_eq(open, slot));
            let is_batch = slot.sent.json.is_array();
            if slot.sent.id().is_some() || is_batch {
                if state.closed.len() == REMEMBERED_REQUESTS {
                    state.closed.pop_front();
                }
                // The first response settles a batch, and the others are no repeats of it.
                state.closed.push_back((keepsake(&slot.sent), reply.filter(|_| !is_batch)));
            }
        }
        self.clear_suspect(slot);
        true
    }
}

/// The one request that a channel belongs to. Stdout and an open GET stream belong to none.
fn own_request(channel: &Channel) -> Option<&Arc<Sent>> {
    let response = channel.response()?;
    let is_shared = response.is_success()
        && response.request.http.as_ref().is_some_and(RequestHead::opens_stream);
    (!is_shared).then_some(&response.request)
}

/// A request can be as large as the cursor or state that it echoes, so only the start of such a one is kept.
fn keepsake(sent: &Arc<Sent>) -> Arc<Sent> {
    if sent.raw.len() <= MAX_REMEMBERED_LENGTH {
        return sent.clone();
    }
    let json = serde_json::json!({"id": sent.id(), "method": sent.method()});
    let raw = Bytes::copy_from_slice(&sent.raw[..MAX_REMEMBERED_LENGTH]);
    Arc::new(Sent { raw, json, http: None, ..**sent })
}

fn stop_reading(slot: &Slot) {
    if let Some(reader) = lock(&slot.state).reader.take() {
        reader.abort();
    }
}

/// Whether their id is ours after a trip through a string or a floating-point number.
fn is_respelling(ours: &Value, theirs: &Value) -> bool {
    let number = |id: &Value| id.as_f64().or_else(|| id.as_str()?.parse().ok());
    number(ours).is_some() && number(ours) == number(theirs)
}

/// Enough of a reply to tell a copy of it from another reply.
fn hash(raw: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (raw.len(), &raw[..raw.len().min(1024)]).hash(&mut hasher);
    hasher.finish()
}
