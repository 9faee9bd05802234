//! How the event stream that answers a request begins, and how it is broken off.

use std::collections::VecDeque;
use std::sync::Arc;

use mcpassay_wire::http::{Response, SseEvent, is_loopback};
use mcpassay_wire::{Event, Exchange, Purpose};

use super::{heads, is_correct, title};
use crate::passive::{Scope, Watcher};
use crate::prelude::*;

const MAX_OPEN: usize = 64;
const BUFFERING: &str = "x-accel-buffering";

rules! {
    gate: CONFORMANCE;
    NOT_CLOSED_EARLY: "http-stream-not-closed-early", Warning, revision::UNBROKEN_STREAMS, HTTP => {
        source: "2025-06-18/basic/transports#sending-messages-to-the-server",
        expects: "A request's event stream stays open until its response has been sent.",
        why: "Clients of these revisions need not resume a stream, and one that does not never gets the response.",
        repair: "Close streams early only for clients that negotiated 2025-11-25.",
    }
    RETRY_BEFORE_CLOSE: "http-stream-retry-before-close", Warning, revision::STREAM_POLLING, HTTP => {
        source: "2025-11-25/basic/transports#sending-messages-to-the-server",
        expects: "A stream that is closed before its response has had a `retry` field.",
        why: "Without it each client guesses when to come back, and either hammers the server or keeps the user waiting.",
        repair: "Put a line such as `retry: 1000` in the stream's first event.",
    }
    PRIMED: "http-stream-priming-event", Note, revision::STREAM_POLLING, HTTP => {
        source: "2025-11-25/basic/transports#sending-messages-to-the-server",
        expects: "A request's event stream opens with an event that has an id and no data.",
        why: "Until it has an id a client cannot resume, so a connection that drops early loses the response.",
        repair: "If calls run long enough for that to matter, give the transport an event store. The official SDKs then send this event.",
    }
    NO_BUFFERING: "http-stream-no-buffering-header", Warning, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#receiving-messages",
        expects: "An event stream has the header `X-Accel-Buffering: no`.",
        why: "Proxies such as nginx otherwise hold events back, so progress and notifications come late or not at all.",
        repair: "Set `X-Accel-Buffering: no` wherever you set `Content-Type: text/event-stream`.",
    }
}

/// The streams whose response is still to come.
#[derive(Default)]
pub struct Streams(VecDeque<Stream>);

struct Stream {
    response: Arc<Response>,
    has_begun: bool,
    has_retry: bool,
    has_ended: bool,
}

impl Watcher for Streams {
    fn event(&mut self, scope: &Scope, event: &Event) {
        let recorder = &scope.recorder;
        match event {
            Event::Response(response)
                if response.is_success()
                    && response.is_event_stream()
                    && response.request.id().is_some()
                    && recorder.revision.is_some()
                    && is_correct(scope, &response.request) =>
            {
                check_buffering(recorder, response);
                if self.0.len() == MAX_OPEN {
                    self.0.pop_front();
                }
                let response = response.clone();
                let stream =
                    Stream { response, has_begun: false, has_retry: false, has_ended: false };
                self.0.push_back(stream);
            }
            Event::StreamEvent(response, event) => {
                if let Some(stream) = self.find(response) {
                    stream.has_retry |= event.retry.is_some();
                    if !std::mem::replace(&mut stream.has_begun, true) {
                        check_priming(recorder, response, event);
                    }
                }
            }
            Event::StreamEnded(response) => {
                self.find(response).into_iter().for_each(|stream| stream.has_ended = true)
            }
            Event::Finished(exchange) => {
                let is_its =
                    |stream: &Stream| Arc::ptr_eq(&stream.response.request, &exchange.sent);
                let stream = self.0.iter().position(is_its).and_then(|index| self.0.remove(index));
                // A response that never came is the graver problem, and has its own rule.
                if let Some(stream) = stream.filter(|_| exchange.reply.is_ok()) {
                    check_break(recorder, &stream, exchange);
                }
            }
            _ => {}
        }
    }
}

impl Streams {
    fn find(&mut self, response: &Arc<Response>) -> Option<&mut Stream> {
        self.0.iter_mut().find(|stream| Arc::ptr_eq(&stream.response, response))
    }
}

fn check_buffering(recorder: &CheckRecorder, response: &Response) {
    let is_off = response.headers.get(BUFFERING).is_some_and(|it| it.eq_ignore_ascii_case("no"));
    // A proxy that obeys the header also removes it.
    let may_be_proxied = response.request.http.as_ref().is_some_and(|it| !is_loopback(&it.url));
    recorder.check(&NO_BUFFERING, is_off, || {
        let request = title(&response.request);
        FindingDraft::server(format!("the event stream for {request} lacks X-Accel-Buffering: no"))
            .at_most_if(may_be_proxied, Severity::Note)
            .proof(|| heads(response, Some("content-type")))
    });
}

fn check_priming(recorder: &CheckRecorder, response: &Response, first: &SseEvent) {
    // No revision has been agreed yet when the stream for `initialize` opens.
    if response.request.purpose == Purpose::Ordinary {
        recorder.check(&PRIMED, first.id.is_some() && first.data.is_empty(), || {
            let request = title(&response.request);
            FindingDraft::server(format!(
                "the stream for {request} does not open with an empty event and an id"
            ))
            .proof(|| vec![response.request.evidence(), first.evidence()])
        });
    }
}

fn check_break(recorder: &CheckRecorder, stream: &Stream, exchange: &Exchange) {
    let draft = |rest: &str| {
        let request = title(&exchange.sent);
        FindingDraft::server(format!(
            "the stream for {request} was closed before its response{rest}"
        ))
        .proof(|| heads(&stream.response, None))
        .evidence([Evidence::observed("the stream ended, and the response came on another")])
    };
    recorder.check(&NOT_CLOSED_EARLY, !stream.has_ended, || draft(""));
    recorder.check(&RETRY_BEFORE_CLOSE, !stream.has_ended || stream.has_retry, || {
        draft(", with no retry field")
    });
}
