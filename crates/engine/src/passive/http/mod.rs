//! What ordinary traffic shows of the two HTTP transports.

pub mod acknowledgements;
pub mod endpoint;
pub mod events;
pub mod placement;
pub mod replies;
pub mod streams;

use std::sync::Arc;

use mcpassay_wire::http::{RequestHead, Response};
use mcpassay_wire::{Exchange, Purpose, Received, Sent};

use super::Scope;
use crate::prelude::*;

pub const LAST_EVENT_ID: &str = "last-event-id";

/// Whether a rule of the transport gives the reason why this request has no reply.
pub fn explains_silence(recorder: &CheckRecorder, exchange: &Exchange) -> bool {
    replies::blame_for_silence(recorder, exchange).is_some()
}

/// Whether a second copy of a response is a lawful replay, or is reported for the stream that it took.
pub fn explains_repeat(recorder: &CheckRecorder, message: &Received) -> bool {
    message.channel.response().is_some_and(|response| match carrier(response) {
        Carrier::Post => false,
        Carrier::Standing => recorder.wants(&placement::GET_NO_RESPONSES),
        Carrier::Resumed => true,
    })
}

/// What a response's body is for.
#[derive(Clone, Copy, PartialEq)]
enum Carrier {
    Post,
    /// The GET on which a server speaks unprompted.
    Standing,
    Resumed,
}

fn carrier(response: &Response) -> Carrier {
    match response.request.http.as_ref().filter(|head| head.opens_stream()) {
        None => Carrier::Post,
        Some(head) if head.headers.bytes(LAST_EVENT_ID).is_some() => Carrier::Resumed,
        Some(_) => Carrier::Standing,
    }
}

/// Whether this was correct and the server took it up: an ordinary message, or the accepted opener.
fn is_correct(scope: &Scope, sent: &Arc<Sent>) -> bool {
    let opener = scope.opening.exchange.as_ref();
    sent.purpose == Purpose::Ordinary || opener.is_some_and(|open| Arc::ptr_eq(&open.sent, sent))
}

/// The same, or a probe within a revision that the server speaks.
fn is_within_revision(scope: &Scope, sent: &Arc<Sent>) -> bool {
    scope.recorder.revision.is_some() && (sent.purpose == Purpose::Probe || is_correct(scope, sent))
}

/// The method, or the HTTP verb of a request that has none.
fn title(sent: &Sent) -> String {
    match (sent.method(), &sent.http) {
        ("", Some(RequestHead { verb, .. })) => verb.to_string(),
        (method, _) => text::shorten(method, 80).into_owned(),
    }
}

/// The request and the head of its response, with a header marked or else the status.
fn heads(response: &Response, header: Option<&str>) -> Vec<Evidence> {
    vec![response.request.evidence(), response.evidence(header)]
}

fn described_type(response: &Response) -> String {
    match response.media_type() {
        media_type if media_type.is_empty() => "no content type".to_owned(),
        media_type => format!("the content type {}", text::quote(&media_type)),
    }
}
