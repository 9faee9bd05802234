//! The single events of a stream: their ending, name, data and id.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use mcpassay_model::Transport;
use mcpassay_wire::Event;
use mcpassay_wire::http::{Response, SESSION_HEADER, SseEvent};

use super::{Carrier, carrier, is_correct, is_within_revision, title};
use crate::passive::{Scope, Watcher};
use crate::prelude::*;

const MAX_IDS: usize = 50_000;

rules! {
    gate: CONFORMANCE;
    TERMINATED: "sse-event-terminated", Error, ALL, WEB => {
        source: "https://html.spec.whatwg.org/multipage/server-sent-events.html#event-stream-interpretation",
        covers: [],
        expects: "Each event ends with a blank line.",
        why: "A client throws away an event that the stream ends in the middle of, and with it the response.",
        repair: "End every event with two newlines: `data: {...}\\n\\n`.",
    }
    OLD_MESSAGE_EVENTS: "sse-message-events", Error, LEGACY, SSE => {
        source: "2024-11-05/basic/transports#http-with-sse",
        expects: "Messages travel in events named `message`, and those events hold nothing else.",
        why: "Clients parse every such event as JSON-RPC, and never look at the others.",
        repair: "Send each message as `event: message` with its JSON as the data. Keep the stream alive with comment lines, such as `: ping`.",
    }
    MESSAGE_EVENTS: "http-stream-message-events", Error, ALL, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#receiving-messages",
        covers: [],
        expects: "Messages travel in events that are unnamed or named `message`, and those events hold nothing else.",
        why: "Clients parse every such event as JSON-RPC, and never look at the others.",
        repair: "Leave out the `event:` line and send one JSON-RPC message as the data. Keep the stream alive with comment lines, such as `: ping`.",
    }
    ID_UNIQUE: "http-event-id-unique", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#resumability-and-redelivery",
        expects: "No event id is used twice in a session, on any of its streams.",
        why: "A client resumes by naming an id, and gets the wrong messages if that id means two places.",
        repair: "Put the stream's own id into each event id, or send no ids if streams cannot be resumed.",
    }
}

#[derive(Default)]
pub struct Events {
    hasher: RandomState,
    ids: HashSet<u64>,
}

impl Watcher for Events {
    fn event(&mut self, scope: &Scope, event: &Event) {
        let recorder = &scope.recorder;
        let is_old = recorder.transport == Some(Transport::Sse);
        let rule = if is_old { &OLD_MESSAGE_EVENTS } else { &MESSAGE_EVENTS };
        // The one stream of HTTP+SSE is opened before anything is known of the server.
        let is_checked = |response: &Response| {
            response.is_success()
                && response.is_event_stream()
                && recorder.revision.is_some()
                && (is_old || is_correct(scope, &response.request))
        };
        match event {
            Event::StreamEvent(response, event) => {
                if is_checked(response) {
                    check_framing(recorder, rule, response, event);
                }
                if is_within_revision(scope, &response.request) {
                    self.check_id(recorder, response, event);
                }
            }
            Event::Stray(stray)
                if !stray.is_garbled_message()
                    && stray.channel.response().is_some_and(|response| is_checked(response)) =>
            {
                let data = String::from_utf8_lossy(&stray.raw[..stray.raw.len().min(1000)]);
                let draft = FindingDraft::server(format!(
                    "the data of a message event is not a JSON-RPC message: {}",
                    text::quote(&data)
                ));
                recorder.fail(rule, draft.cause("data").proof(|| vec![stray.evidence()]));
            }
            _ => {}
        }
    }
}

fn check_framing(
    recorder: &CheckRecorder,
    rule: &'static Rule,
    response: &Response,
    event: &SseEvent,
) {
    let proof = || vec![response.request.evidence(), event.evidence()];
    if event.is_message() {
        if event.data.trim_ascii().is_empty() {
            return;
        }
        recorder.pass(rule);
        recorder.check(&TERMINATED, !event.is_unfinished, || {
            let request = title(&response.request);
            FindingDraft::server(format!(
                "the stream for {request} ended before the blank line that completes its last event"
            ))
            .proof(proof)
        });
    } else if event.looks_like_message() {
        let name = text::quote(event.name.as_deref().unwrap_or_default());
        let draft = FindingDraft::server(format!("a message was sent in an event named {name}"));
        recorder.fail(rule, draft.cause("name").proof(proof));
    }
}

impl Events {
    fn check_id(&mut self, recorder: &CheckRecorder, response: &Response, event: &SseEvent) {
        let Some(id) = event.id.as_deref().filter(|id| !id.is_empty()) else { return };
        if carrier(response) == Carrier::Resumed || self.ids.len() >= MAX_IDS {
            return;
        }
        let named = response.request.http.as_ref().and_then(|it| it.headers.bytes(SESSION_HEADER));
        let session = response.headers.bytes(SESSION_HEADER).or(named);
        let is_new = self.ids.insert(self.hasher.hash_one((session, id)));
        recorder.check(&ID_UNIQUE, is_new, || {
            FindingDraft::server(format!("the event id {} was used a second time", text::quote(id)))
                .proof(|| vec![response.request.evidence(), event.evidence()])
                // Without a session, a server cannot tell that two requests come from one client.
                .at_most_if(session.is_none(), Severity::Warning)
        });
    }
}
