//! One relayed HTTP request, heard from its head to the end of its response.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use mcpassay_model::{Transport, revision};
use url::Position;

use super::RelayObserver;
use super::http::{Key, Relay};
use crate::http::{
    Connector, Headers, Lease, Method, RequestHead, Response, SESSION_HEADER, SseEvent, SseParser,
};
use crate::pending::Slot;
use crate::{Channel, Event, Failure, LimitExceeded, Stray, lock};

pub(super) struct Call {
    relay: Arc<Relay>,
    connection: Arc<RelayObserver>,
    slot: Arc<Slot>,
    response: Option<Arc<Response>>,
    /// None once nothing more is heard.
    reading: Option<Reading>,
    stray: Option<Arc<Stray>>,
    /// The host may pick this stream up again, and get its reply there.
    is_resumable: bool,
}

enum Reading {
    Whole(Vec<u8>),
    Stream(SseParser),
}

impl Call {
    pub fn new(
        relay: &Arc<Relay>,
        connection: Arc<RelayObserver>,
        head: &RequestHead,
        body: &Bytes,
    ) -> Self {
        if head.verb == Method::DELETE {
            connection.give_up(|_| true);
        }
        let slot = connection.host_sent(body.clone(), Some(head.clone()));
        let reading = Some(Reading::Whole(Vec::new()));
        Self {
            relay: relay.clone(),
            connection,
            slot,
            response: None,
            reading,
            stray: None,
            is_resumable: false,
        }
    }

    pub fn hear_head(&mut self, parts: &http::response::Parts) {
        let (recorder, sent) = (&self.connection.router.recorder, &self.slot.sent);
        let response = Arc::new(Response {
            at: recorder.now(),
            request: sent.clone(),
            status: parts.status.as_u16(),
            headers: Headers::from(&parts.headers),
        });
        recorder.record(Event::Response(response.clone()));
        lock(&self.slot.state).response = Some(response.clone());
        let session = |headers: &Headers| headers.bytes(SESSION_HEADER).map(<[u8]>::to_vec);
        if sent.method() == "initialize"
            && response.is_success()
            && self.connection.transport == Transport::Http
        {
            self.relay.remember(
                Key::Session(session(&response.headers).unwrap_or_default()),
                &self.connection,
            );
        }
        // The host follows a redirect, and starts afresh when its session has expired.
        let has_expired = response.status == 404
            && sent.http.as_ref().is_some_and(|head| session(&head.headers).is_some());
        let is_encoded =
            response.headers.get("content-encoding").is_some_and(|coding| coding != "identity");
        if parts.status.is_redirection() || has_expired || is_encoded {
            self.stop_hearing();
        } else if response.is_event_stream() {
            self.reading = Some(Reading::Stream(SseParser::default()));
        }
        self.response = Some(response);
    }

    fn hear(&mut self, chunk: &[u8]) {
        let limits = self.connection.router.limits;
        let mut events = Vec::new();
        let heard = match &mut self.reading {
            None => Ok(()),
            Some(Reading::Stream(parser)) => {
                parser.push(chunk, &limits, &mut |event| events.push(event))
            }
            Some(Reading::Whole(whole)) => {
                whole.extend_from_slice(chunk);
                match whole.len() > limits.message_size {
                    true => Err(LimitExceeded::oversize("a body", &limits, whole)),
                    false => Ok(()),
                }
            }
        };
        events.into_iter().for_each(|event| self.hear_event(event));
        if let Err(exceeded) = heard {
            self.connection.router.recorder.record(Event::OverLimit(exceeded));
            self.stop_hearing();
        }
    }

    fn hear_event(&mut self, event: SseEvent) {
        let Some(response) = self.response.clone() else { return };
        let event = Arc::new(event);
        self.connection.router.recorder.record(Event::StreamEvent(response.clone(), event.clone()));
        self.is_resumable |= event.id.is_some()
            && self.slot.sent.revision.is_some_and(|revision| revision.has(revision::SESSIONS));
        if self.is_lifeline() && event.name.as_deref() == Some("endpoint") {
            let named = String::from_utf8_lossy(&event.data);
            if let Some(url) =
                self.slot.sent.http.as_ref().and_then(|head| head.url.join(named.trim()).ok())
            {
                self.relay.remember(
                    Key::Mailbox(url[Position::BeforePath..].to_owned()),
                    &self.connection,
                );
            }
        } else if event.is_message() || event.looks_like_message() {
            self.hear_message(event.data.clone(), response);
        }
    }

    fn hear_message(&mut self, raw: Bytes, response: Arc<Response>) {
        if !raw.trim_ascii().is_empty() {
            let stray = self.connection.router.receive_bytes(raw, &Channel::Http(response));
            self.stray = stray.or(self.stray.take());
            self.connection.sweep();
        }
    }

    /// The server has ended the response, or with a `failure`, broken it off.
    pub fn end(&mut self, failure: Option<Failure>) {
        let Some(reading) = self.reading.take() else { return };
        let router = self.connection.router.clone();
        if let Some(response) = self.response.clone() {
            match reading {
                Reading::Whole(whole) if failure.is_none() => {
                    self.hear_message(whole.into(), response.clone())
                }
                Reading::Whole(_) => {}
                Reading::Stream(parser) => {
                    parser.finish().into_iter().for_each(|event| self.hear_event(event))
                }
            }
            router.recorder.record(Event::StreamEnded(response));
        }
        let is_accepted = self.response.as_ref().is_some_and(|response| response.is_success());
        let comes_elsewhere =
            self.is_resumable || self.connection.transport == Transport::Sse && is_accepted;
        if !(comes_elsewhere && self.slot.sent.id().is_some()) {
            router.expire(&self.slot, failure.unwrap_or(Failure::NoReply(self.stray.take())));
            self.connection.sweep();
        }
        if is_accepted
            && self.slot.sent.http.as_ref().is_some_and(|head| head.verb == Method::DELETE)
        {
            self.relay.forget(&self.connection);
        }
    }

    fn stop_hearing(&mut self) {
        self.reading = None;
        self.connection.router.abandon(&self.slot);
    }

    /// Whether this is the stream of HTTP+SSE, with which the connection lives and dies.
    fn is_lifeline(&self) -> bool {
        self.connection.transport == Transport::Sse
            && self.slot.sent.http.as_ref().is_some_and(RequestHead::opens_stream)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        // The host has hung up.
        if self.reading.is_some() && !self.is_resumable {
            self.stop_hearing();
        }
        if self.is_lifeline() {
            self.relay.forget(&self.connection);
        }
    }
}

/// A response's body on its way to the host. Each piece is passed on as it comes.
pub(super) struct Relayed {
    body: Incoming,
    call: Option<Call>,
    lease: Option<Lease>,
    connector: Arc<Connector>,
}

impl Relayed {
    pub fn new(
        body: Incoming,
        call: Option<Call>,
        lease: Lease,
        connector: Arc<Connector>,
    ) -> Self {
        let mut relayed = Self { body, call, lease: Some(lease), connector };
        // An empty body is never polled.
        if relayed.body.is_end_stream() {
            relayed.end();
        }
        relayed
    }

    fn end(&mut self) {
        self.call.iter_mut().for_each(|call| call.end(None));
        self.lease.take().into_iter().for_each(|lease| self.connector.give_back(lease));
    }
}

impl Body for Relayed {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        match (&frame, &mut self.call) {
            (Some(Ok(frame)), Some(call)) => {
                frame.data_ref().into_iter().for_each(|chunk| call.hear(chunk))
            }
            (Some(Err(_)), Some(call)) => {
                call.end(Some(Failure::Broken("broke off its response".to_owned())))
            }
            _ => {}
        }
        if frame.is_none() || self.body.is_end_stream() {
            self.end();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
