//! One HTTP request from start to end: redirects, the body in either form, and resumption.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use mcpassay_model::{Transport, revision};
use serde_json::Value;
use url::Url;

use super::connector::broken;
use super::sse::SseParser;
use super::{Connector, EVENT_STREAM, Headers, RequestHead, Response, SseEvent};
use crate::pending::Slot;
use crate::router::Router;
use crate::{Channel, Event, Failure, LimitExceeded, Purpose, Sent, Stray, lock};

const REDIRECTS: usize = 5;
/// Many streams may linger at once, so each is read only this far past its reply.
const MAX_AFTER_REPLY: usize = 1 << 20;
/// Used when the server gave no `retry`, and as a floor from the second resumption on.
const RETRY: Duration = Duration::from_millis(100);

pub(super) struct Transfer {
    pub slot: Arc<Slot>,
    pub router: Arc<Router>,
    pub connector: Arc<Connector>,
    pub url: Arc<Mutex<Url>>,
    pub transport: Transport,
    pub upper_case: bool,
}

/// What the streams of one request have left behind.
#[derive(Default)]
pub(super) struct StreamState {
    last_event_id: Option<String>,
    retry: Option<Duration>,
    stray: Option<Arc<Stray>>,
}

impl StreamState {
    pub fn note(&mut self, event: &SseEvent) {
        self.last_event_id =
            event.id.clone().or(self.last_event_id.take()).filter(|id| !id.is_empty());
        self.retry = event.retry.or(self.retry);
    }
}

impl Transfer {
    pub async fn run(self) {
        let mut trail = StreamState::default();
        let outcome = self.fetch(self.slot.sent.clone(), &mut trail).await;
        self.conclude(outcome, trail).await;
    }

    /// Once the first response is over: resumes it if need be, and gives up on a reply that has not come.
    pub async fn conclude(
        &self,
        mut outcome: Result<Arc<Response>, Failure>,
        mut trail: StreamState,
    ) {
        let mut shortest_pause = Duration::ZERO;
        let mut last_news = (trail.last_event_id.clone(), Instant::now());
        while let Some(resumption) = self.resumption(&outcome, &trail) {
            tokio::time::sleep(trail.retry.unwrap_or(RETRY).max(shortest_pause)).await;
            shortest_pause = RETRY;
            let sent = Arc::new(Sent { at: self.router.recorder.now(), ..resumption });
            self.router.recorder.record(Event::Sent(sent.clone()));
            outcome = self.fetch(sent, &mut trail).await;
            if !outcome
                .as_ref()
                .is_ok_and(|response| response.is_success() && response.is_event_stream())
            {
                break;
            }
            // A stream that keeps ending with nothing new has lost its reply.
            if trail.last_event_id != last_news.0 {
                last_news = (trail.last_event_id.clone(), Instant::now());
            } else if last_news.1.elapsed() > self.slot.timeout / 2 {
                break;
            }
        }

        let sent = &self.slot.sent;
        let is_lifeline = self.transport == Transport::Sse
            && sent.http.as_ref().is_some_and(RequestHead::opens_stream);
        match outcome {
            Err(failure @ Failure::OverLimit(_)) => self.router.fail(failure),
            Err(failure) if is_lifeline => self.router.fail(failure),
            Err(failure) => self.router.expire(&self.slot, failure),
            // Over HTTP+SSE the reply comes on the stream.
            Ok(response)
                if self.transport == Transport::Sse
                    && response.is_success()
                    && sent.id().is_some() => {}
            Ok(_) => {
                self.router.expire(&self.slot, Failure::NoReply(trail.stray));
                if is_lifeline {
                    self.router.fail(Failure::Broken("closed its event stream".to_owned()));
                }
            }
        }
    }

    /// The GET that picks up a stream which ended before its reply.
    fn resumption(
        &self,
        outcome: &Result<Arc<Response>, Failure>,
        trail: &StreamState,
    ) -> Option<Sent> {
        let sent = &self.slot.sent;
        let state = lock(&self.slot.state);
        let is_wanted = matches!(outcome, Ok(_) | Err(Failure::Broken(_)))
            && self.transport == Transport::Http
            && sent.id().is_some()
            && sent.revision.is_some_and(|revision| revision.has(revision::SESSIONS))
            && !state.is_settled
            && state.suspect.is_none();
        let (id, head) =
            trail.last_event_id.as_ref().filter(|_| is_wanted).zip(sent.http.as_ref())?;
        let mut headers = head.headers.0.clone();
        headers.retain(|(name, _)| name != "content-type" && name != "accept");
        // The session may have begun with this very response.
        let issued = state
            .response
            .as_ref()
            .and_then(|response| response.headers.bytes(super::SESSION_HEADER));
        if let Some(session) = issued.filter(|_| head.headers.get(super::SESSION_HEADER).is_none())
        {
            headers.push((super::SESSION_HEADER.to_owned(), session.to_vec()));
        }
        headers.extend([
            ("accept".to_owned(), EVENT_STREAM.into()),
            ("last-event-id".to_owned(), id.clone().into()),
        ]);
        let head = RequestHead {
            verb: Method::GET,
            url: lock(&self.url).clone(),
            headers: Headers(headers),
        };
        Some(Sent {
            at: sent.at,
            raw: Bytes::new(),
            json: Value::Null,
            http: Some(head),
            revision: sent.revision,
            purpose: sent.purpose,
        })
    }

    async fn fetch(
        &self,
        sent: Arc<Sent>,
        trail: &mut StreamState,
    ) -> Result<Arc<Response>, Failure> {
        let mut head = sent.http.clone().ok_or(Failure::NoReply(None))?;
        let mut redirects = 0..REDIRECTS;
        loop {
            let (response, lease) = self.send(&head, &sent).await?;
            let (parts, body) = response.into_parts();
            let response = Arc::new(Response {
                at: self.router.recorder.now(),
                request: sent.clone(),
                status: parts.status.as_u16(),
                headers: Headers::from(&parts.headers),
            });
            self.connector.access.note(&response);
            self.router.recorder.record(Event::Response(response.clone()));
            if let Some(location) =
                redirect(&head, &response).filter(|_| redirects.next().is_some())
            {
                *lock(&self.url) = location.clone();
                head.url = location;
                continue;
            }
            lock(&self.slot.state).response.get_or_insert(response.clone());
            self.slot.changed.notify_one();
            let read = if response.is_event_stream() {
                self.read_stream(body, &response, trail).await
            } else {
                self.read_whole(body, &response, trail).await
            };
            if !matches!(read, Err(Failure::OverLimit(_) | Failure::Closed)) {
                self.router.recorder.record(Event::StreamEnded(response.clone()));
            }
            read?;
            self.connector.give_back(lease);
            return Ok(response);
        }
    }

    async fn read_stream(
        &self,
        mut body: Incoming,
        response: &Arc<Response>,
        trail: &mut StreamState,
    ) -> Result<(), Failure> {
        let sent = &response.request;
        if sent.purpose == Purpose::Ordinary && !sent.raw.is_empty() && sent.id().is_none() {
            // A stream in answer to a notification may never end, and there is nothing to wait for.
            self.router.settle(&self.slot, Err(Failure::NoReply(None)));
        }
        let (mut parser, mut after_reply) = (SseParser::default(), 0);
        while let Some(chunk) = self.next_chunk(&mut body).await? {
            after_reply += if lock(&self.slot.state).is_settled { chunk.len() } else { 0 };
            if after_reply > MAX_AFTER_REPLY {
                return Err(Failure::Closed);
            }
            let mut deliver = |event| self.deliver(event, response, trail);
            parser.push(&chunk, &self.router.limits, &mut deliver).map_err(Failure::OverLimit)?;
        }
        parser.finish().into_iter().for_each(|event| self.deliver(event, response, trail));
        Ok(())
    }

    async fn read_whole(
        &self,
        mut body: Incoming,
        response: &Arc<Response>,
        trail: &mut StreamState,
    ) -> Result<(), Failure> {
        let limits = &self.router.limits;
        let mut whole = Vec::new();
        while let Some(chunk) = self.next_chunk(&mut body).await? {
            whole.extend_from_slice(&chunk);
            if whole.len() > limits.message_size {
                return Err(Failure::OverLimit(LimitExceeded::oversize("a body", limits, &whole)));
            }
        }
        self.deliver_whole(whole, response, trail)
    }

    pub fn deliver_whole(
        &self,
        whole: Vec<u8>,
        response: &Arc<Response>,
        trail: &mut StreamState,
    ) -> Result<(), Failure> {
        let (start, limits) = (whole.trim_ascii_start(), &self.router.limits);
        if [&b"event:"[..], b"data:", b"id:"].iter().any(|field| start.starts_with(field)) {
            // A stream under the wrong content type.
            let mut parser = SseParser::default();
            parser
                .push(&whole, limits, &mut |event| self.deliver(event, response, trail))
                .map_err(Failure::OverLimit)?;
            parser.finish().into_iter().for_each(|event| self.deliver(event, response, trail));
        } else if !start.is_empty() {
            trail.stray = self.router.receive_bytes(whole.into(), &Channel::Http(response.clone()));
        }
        Ok(())
    }

    async fn next_chunk(&self, body: &mut Incoming) -> Result<Option<Bytes>, Failure> {
        if let Some(failure) = self.router.failure() {
            return Err(failure);
        }
        let frame = body.frame().await.transpose().map_err(|error| broken(&error))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub fn deliver(&self, event: SseEvent, response: &Arc<Response>, trail: &mut StreamState) {
        trail.note(&event);
        let event = Arc::new(event);
        self.router.recorder.record(Event::StreamEvent(response.clone(), event.clone()));
        // A message under another event name is a problem, but the run can go on with it.
        let is_message = event.is_message() || event.looks_like_message();
        if is_message && !event.data.trim_ascii().is_empty() {
            let stray =
                self.router.receive_bytes(event.data.clone(), &Channel::Http(response.clone()));
            trail.stray = stray.or(trail.stray.take());
        }
    }
}

/// Only a redirect that keeps the method and stays on the origin is followed, since credentials go along.
fn redirect(head: &RequestHead, response: &Response) -> Option<Url> {
    let keeps_method = matches!(response.status, 307 | 308)
        || head.opens_stream() && matches!(response.status, 301 | 302);
    let location = head.url.join(&response.headers.get("location")?).ok()?;
    (keeps_method && location.origin() == head.url.origin()).then_some(location)
}
