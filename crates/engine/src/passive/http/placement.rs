//! Whether each message travels on the stream where it belongs, and on no other.

use std::collections::VecDeque;
use std::sync::Arc;

use mcpassay_model::Transport;
use mcpassay_wire::http::Response;
use mcpassay_wire::{Event, Received, meta};

use super::{Carrier, carrier, is_within_revision, title};
use crate::passive::{Scope, Watcher};
use crate::prelude::*;

const PROGRESS: &str = "notifications/progress";
/// How many tokens and messages are kept to compare later ones with, and how large those may be.
const RECENT: usize = 64;
const MAX_KEPT_BYTES: usize = 16 << 10;

rules! {
    gate: CONFORMANCE;
    RELATED: "http-stream-messages-related", Warning, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#sending-messages-to-the-server",
        expects: "A request's event stream carries the progress of that request alone.",
        why: "The stream ends with its own request, so the other request's progress is cut off or shown in the wrong place.",
        repair: "Send progress through the context of the request that it is about, not through the latest stream.",
    }
    SCOPED: "http-stream-notifications-scoped", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#receiving-messages",
        expects: "The notifications on a request's event stream are about that request.",
        why: "Each stream may belong to another user, and a client expects news of changes only where it subscribed.",
        repair: "Send progress on the stream of its own request, and changes on `subscriptions/listen` streams.",
    }
    GET_NO_RESPONSES: "http-get-no-responses", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#listening-for-messages-from-the-server",
        expects: "No response is sent on the GET stream, unless it resumes the request's own.",
        why: "A client need not open that stream at all, and looks for the response in the answer to its POST.",
        repair: "Write each response to the POST that brought its request.",
    }
    GET_UNRELATED: "http-get-messages-unrelated", Warning, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#listening-for-messages-from-the-server",
        expects: "The progress of a request is not sent on the GET stream.",
        why: "A client without that stream misses it, and one with it may get progress after the result.",
        repair: "Send it through the request's context: `extra.sendNotification` in TypeScript, `ctx.report_progress` in Python.",
    }
    NO_BROADCAST: "http-no-broadcast", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#multiple-connections",
        expects: "A message is sent on one of the client's streams, not on several.",
        why: "The client acts on every copy, so progress stutters and the user is asked the same thing twice.",
        repair: "Pick one stream for each message: that of the request which caused it, or else the GET stream.",
    }
}

#[derive(Default)]
pub struct Placement {
    /// The progress tokens of our latest requests, other than tasks.
    tokens: VecDeque<Value>,
    /// The latest messages that can have no lawful twin.
    unique: VecDeque<Arc<Received>>,
    /// Progress on the GET stream. It is held back, since it may prove to be a copy.
    misplaced: Option<Arc<Received>>,
    has_broadcast: bool,
}

impl Watcher for Placement {
    fn event(&mut self, scope: &Scope, event: &Event) {
        let recorder = &scope.recorder;
        match event {
            _ if recorder.transport != Some(Transport::Http) => {}
            Event::Sent(sent) if sent.params().get("task").is_none() => {
                sent.progress_token().into_iter().for_each(|it| keep(&mut self.tokens, it.clone()))
            }
            Event::Response(response)
                if response.is_event_stream() && carrier(response) == Carrier::Standing =>
            {
                [&GET_NO_RESPONSES, &GET_UNRELATED, &NO_BROADCAST]
                    .into_iter()
                    .for_each(|rule| recorder.pass(rule));
            }
            Event::Received(message) => {
                if let Some(response) = message.channel.response()
                    && response.is_event_stream()
                    && is_within_revision(scope, &response.request)
                {
                    self.check(recorder, message, response);
                }
            }
            Event::Closed if !(self.has_broadcast && recorder.wants(&NO_BROADCAST)) => {
                if let Some(message) = self.misplaced.take() {
                    let draft =
                        FindingDraft::server("the progress of a request came on the GET stream");
                    recorder.fail(
                        &GET_UNRELATED,
                        on_its_stream(draft, &message, "/params/progressToken"),
                    );
                }
            }
            _ => {}
        }
    }
}

impl Placement {
    fn check(&mut self, recorder: &CheckRecorder, message: &Arc<Received>, response: &Response) {
        match (carrier(response), message.method()) {
            (Carrier::Resumed, _) => return,
            (Carrier::Post, _) => check_relation(recorder, message, response),
            (Carrier::Standing, None) => {
                let draft = FindingDraft::server("a response came on the GET stream");
                recorder.fail(&GET_NO_RESPONSES, on_its_stream(draft, message, "/id"));
            }
            (Carrier::Standing, Some(PROGRESS)) if self.tokens.contains(token(message)) => {
                self.misplaced.get_or_insert(message.clone());
            }
            (Carrier::Standing, Some(_)) => {}
        }
        // Logs and news of changes may rightly repeat word for word.
        let is_unique =
            message.method().is_some_and(|it| it == PROGRESS || message.json().get("id").is_some());
        if is_unique && message.raw.len() <= MAX_KEPT_BYTES && recorder.wants(&NO_BROADCAST) {
            self.check_copies(recorder, message, response);
        }
    }

    fn check_copies(
        &mut self,
        recorder: &CheckRecorder,
        message: &Arc<Received>,
        response: &Response,
    ) {
        let is_copy = |earlier: &&Arc<Received>| {
            earlier.raw == message.raw
                && earlier.channel.response().is_some_and(|it| carrier(it) != carrier(response))
        };
        if let Some(earlier) = self.unique.iter().find(is_copy) {
            self.has_broadcast = true;
            let method = text::shorten(message.method().unwrap_or_default(), 80);
            let draft = FindingDraft::server(format!(
                "the same {method} came on both a request's stream and the GET stream"
            ));
            recorder
                .fail(&NO_BROADCAST, on_its_stream(on_its_stream(draft, earlier, ""), message, ""));
        }
        keep(&mut self.unique, message.clone());
    }
}

fn check_relation(recorder: &CheckRecorder, message: &Received, response: &Response) {
    let request = &response.request;
    // These streams rightly speak of other things, and have rules of their own.
    if request.method().starts_with("tasks/")
        || matches!(request.method(), "" | "subscriptions/listen")
    {
        return;
    }
    let is_modern = recorder.revision.is_some_and(|revision| revision.has(MODERN));
    let rule = if is_modern { &SCOPED } else { &RELATED };
    let is_of_task =
        message.json()["params"]["_meta"].get("io.modelcontextprotocol/related-task").is_some();
    let (what, pointer) = match message.method().unwrap_or_default() {
        PROGRESS if request.progress_token() != Some(token(message)) && !is_of_task => {
            ("progress with a token that is not its own", "/params/progressToken")
        }
        method if is_modern && is_change(method) => (method, "/method"),
        _ => return recorder.pass(rule),
    };
    let complaint =
        format!("the stream for {} carried {}", title(request), text::shorten(what, 80));
    recorder.fail(
        rule,
        on_its_stream(FindingDraft::server(complaint).cause(pointer), message, pointer),
    );
}

fn is_change(method: &str) -> bool {
    method.ends_with("/list_changed") || method == "notifications/resources/updated"
}

fn token(progress: &Received) -> &Value {
    &progress.json()["params"][meta::PROGRESS_TOKEN]
}

/// Shows a message after the request that opened its stream.
fn on_its_stream<'a>(
    draft: FindingDraft<'a>,
    message: &'a Received,
    pointer: &'a str,
) -> FindingDraft<'a> {
    draft.proof(move || {
        let opener = message.channel.response().map(|response| response.request.evidence());
        opener.into_iter().chain([message.evidence(pointer)]).collect()
    })
}

fn keep<T>(recent: &mut VecDeque<T>, newest: T) {
    if recent.len() == RECENT {
        recent.pop_front();
    }
    recent.push_back(newest);
}
