//! The HTTP response that carries the answer to a request.

use mcpassay_wire::http::{JSON, Response, SESSION_HEADER};
use mcpassay_wire::{Event, Exchange, Failure, Purpose, Stray};

use super::endpoint::TWO_ENDPOINTS;
use super::{described_type, heads, is_correct, title};
use crate::draft::subject_of;
use crate::passive::{Scope, Watcher};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    ACCEPTS_POST: "http-endpoint-accepts-post", Error, revision::STREAMABLE_HTTP, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http",
        expects: "Every message can be posted to the one MCP endpoint.",
        why: "A client knows a single URL. It takes a bare 404 or 405 for a lost session or for an older transport.",
        repair: "Send every POST on this path to the MCP handler, and keep sessions where every instance can find them.",
    }
    CONTENT_TYPE: "http-request-content-type", Error, revision::STREAMABLE_HTTP, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#sending-messages",
        expects: "A request's answer comes in the POST's own response, as `application/json` or `text/event-stream`.",
        why: "Clients choose their parser by the content type, and give up on any other, or wait for ever after a 202.",
        repair: "Answer with status 200 and the content type that fits the body. Keep 202 for notifications and responses.",
    }
    SINGLE_OBJECT: "http-json-single-object", Error, revision::AFTER_BATCHES, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#sending-messages",
        expects: "An `application/json` body holds the response, as valid JSON, and nothing else.",
        why: "Clients parse the whole body as one value, so anything more or less loses the answer.",
        repair: "Write one object with a JSON library, without NaN or Infinity. To send notifications first, use an event stream.",
    }
    HAS_RESPONSE: "http-stream-has-response", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#sending-messages-to-the-server",
        expects: "The event stream that answers a request delivers its response, if need be after being resumed.",
        why: "The response has no other way to the client, which waits until it times out.",
        repair: "Write the response as a `data:` line and a blank line before ending the stream, also when the handler fails.",
    }
}

pub struct Replies;

impl Watcher for Replies {
    fn event(&mut self, scope: &Scope, event: &Event) {
        let recorder = &scope.recorder;
        match event {
            _ if recorder.revision.is_none() => {}
            Event::Finished(exchange)
                if exchange.sent.id().is_some() && is_correct(scope, &exchange.sent) =>
            {
                check(recorder, exchange)
            }
            Event::Stray(stray) if owns_garbled(recorder, stray) => {
                let request = stray.channel.response().map(|response| response.request.evidence());
                let draft = not_one_object(Some(stray)).evidence(request);
                recorder.fail(&SINGLE_OBJECT, draft.proof(|| vec![stray.evidence()]));
            }
            Event::StreamEvent(response, event)
                if response.is_success()
                    && response.media_type() == JSON
                    && is_correct(scope, &response.request) =>
            {
                let draft = FindingDraft::server("an event stream is labelled as application/json")
                    .cause("label")
                    .proof(|| heads(response, Some("content-type")));
                recorder.fail(&CONTENT_TYPE, draft.proof(|| vec![event.evidence()]));
            }
            _ => {}
        }
    }
}

/// Whether this is a JSON body that does not parse, and is reported here.
pub fn owns_garbled(recorder: &CheckRecorder, stray: &Stray) -> bool {
    let is_answer = |response: &Response| {
        response.is_success()
            && response.media_type() == JSON
            && response.request.id().is_some()
            && response.request.purpose != Purpose::Detection
    };
    stray.is_garbled_message()
        && recorder.wants(&SINGLE_OBJECT)
        && stray.channel.response().is_some_and(|response| is_answer(response))
}

fn check(recorder: &CheckRecorder, exchange: &Exchange) {
    if let Some((rule, draft)) = blame_for_silence(recorder, exchange) {
        return recorder.fail(rule, draft.proof(|| exchange.http_evidence(None)));
    }
    let Some(response) = exchange.response.as_ref().filter(|response| response.is_success()) else {
        return;
    };
    recorder.pass(&ACCEPTS_POST);
    if exchange.reply.is_err() {
        return;
    }
    match mislabelled(response) {
        Some(draft) => {
            let header = Some("content-type").filter(|_| response.status != 202);
            recorder.fail(&CONTENT_TYPE, draft.proof(move || exchange.http_evidence(header)));
        }
        None => {
            recorder.pass(&CONTENT_TYPE);
            recorder.pass(if response.is_event_stream() { &HAS_RESPONSE } else { &SINGLE_OBJECT });
        }
    }
}

/// The rule that accounts for a finished response with no reply in it, if that rule is being checked.
pub(super) fn blame_for_silence<'a>(
    recorder: &CheckRecorder,
    exchange: &Exchange,
) -> Option<(&'static Rule, FindingDraft<'a>)> {
    let (Some(Failure::NoReply(body)), Some(response)) = (exchange.failure(), &exchange.response)
    else {
        return None;
    };
    let method = title(&exchange.sent);
    let (rule, draft) = match response.status {
        404 | 405 => {
            let rule = if recorder.wants(&TWO_ENDPOINTS) { &TWO_ENDPOINTS } else { &ACCEPTS_POST };
            (rule, turned_away(response))
        }
        _ if !response.is_success() => return None,
        _ if body.as_ref().is_some_and(|body| body.is_garbled_message()) => return None,
        _ => match mislabelled(response) {
            Some(draft) => (&CONTENT_TYPE, draft),
            None if response.is_event_stream() => {
                let message = format!("the event stream for {method} ended without a response");
                (&HAS_RESPONSE, FindingDraft::new(subject_of(&exchange.sent), message))
            }
            None => (&SINGLE_OBJECT, not_one_object(body.as_deref())),
        },
    };
    recorder.wants(rule).then_some((rule, draft))
}

/// For a POST that got 404 or 405.
pub(super) fn turned_away<'a>(response: &Response) -> FindingDraft<'a> {
    let sent = &response.request;
    // A server may end a session whenever it likes.
    let may_have_expired = response.status == 404
        && sent.http.as_ref().is_some_and(|head| head.headers.bytes(SESSION_HEADER).is_some());
    let message = format!(
        "posting {} got HTTP {}{}",
        title(sent),
        response.status_line(),
        if may_have_expired { ", in a session that had only just begun" } else { "" }
    );
    FindingDraft::server(message).at_most_if(may_have_expired, Severity::Warning)
}

fn mislabelled<'a>(response: &Response) -> Option<FindingDraft<'a>> {
    let (cause, what) = match response.status {
        202 | 204 => ("status", format!("HTTP {}", response.status_line())),
        _ if response.is_event_stream() || response.media_type() == JSON => return None,
        _ => ("type", described_type(response)),
    };
    let message = format!("the request {} was answered with {what}", title(&response.request));
    Some(FindingDraft::server(message).cause(cause))
}

fn not_one_object<'a>(body: Option<&Stray>) -> FindingDraft<'a> {
    let problem = match body.map(|body| &body.syntax) {
        Some(Some(error)) => {
            format!("is not one JSON value: {} at byte {}", error.problem, error.offset + 1)
        }
        Some(None) => "is not a JSON-RPC message".to_owned(),
        None => "holds no response".to_owned(),
    };
    FindingDraft::server(format!("the application/json body that answers a request {problem}"))
}
