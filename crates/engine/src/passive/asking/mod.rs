//! What a server asks of its client: as requests of its own, or in an `input_required` result.

pub mod elicitation;
pub mod forms;
pub mod rounds;
pub mod sampling;

use mcpassay_wire::{Event, code, meta};

use self::elicitation::Elicitations;
use super::node::Node;
use super::recent::Recent;
use super::{Scope, Seen, Watcher};
use crate::host::{ELICIT, SAMPLE};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    TOKEN_VALID: "progress-server-token-valid", Error, LEGACY, ANY => {
        source: "2025-11-25/basic/utilities/progress#progress-flow",
        expects: "A `progressToken` in the server's own request is a string or an integer that no other open request of its has.",
        why: "Clients reject a request with any other token, and reports on a shared token cannot be told apart.",
        repair: "Use the request's id as its token, or leave the token out.",
    }
    CANCELS_OWN: "cancel-server-own-requests", Error, LEGACY, ANY => {
        source: "2025-11-25/basic/utilities/cancellation#behavior-requirements",
        expects: "The server's `notifications/cancelled` names a request that the server itself sent.",
        why: "Each direction has its own ids, so the client cancels the wrong work or none, and goes on waiting.",
        repair: "To give up on a client's request, answer it with an error. Cancel only your own, by their `requestId`.",
    }
}

#[derive(Default)]
pub struct Asking {
    /// The server's requests, each with the hash of its progress token while it is open.
    requests: Recent<Option<u64>>,
    elicitations: Elicitations,
}

impl Watcher for Asking {
    fn event(&mut self, scope: &Scope, event: &Event) {
        match event {
            Event::Sent(sent) if sent.method().is_empty() => self.close(&sent.json["id"]),
            Event::Closed if scope.recorder.revision.is_some() => scope.recorder.pass(&CANCELS_OWN),
            _ => {}
        }
    }

    fn message(&mut self, seen: &Seen) {
        let json = seen.message.json();
        match (seen.message.method(), json.get("id")) {
            (None, _) if seen.revision.has(MODERN) => rounds::check(seen, &mut self.elicitations),
            (None, _) if json["error"]["code"] == code::URL_ELICITATION_REQUIRED => {
                self.elicitations.required(seen)
            }
            _ if seen.revision.has(MODERN) => {}
            (Some("notifications/elicitation/complete"), _) => self.elicitations.completed(seen),
            (Some("notifications/cancelled"), _) => {
                let id = &json["params"]["requestId"];
                seen.recorder.check(&CANCELS_OWN, self.requests.may_have_held(id), || {
                    let id = text::show(id);
                    FindingDraft::server(format!(
                        "the server cancelled {id}, a request it never sent"
                    ))
                    .at(seen.message, "/params/requestId")
                });
                self.close(id);
            }
            (Some(method), Some(id)) => self.request(seen, method, id),
            _ => {}
        }
    }
}

impl Asking {
    fn close(&mut self, id: &Value) {
        if let Some(token) = self.requests.get_mut(id) {
            *token = None;
        }
    }

    fn request(&mut self, seen: &Seen, method: &str, id: &Value) {
        let request = seen.root(&TOKEN_VALID).about(text::shorten(method, 80));
        seen.recorder.pass(&TOKEN_VALID);
        let token =
            request.optional("params").optional("_meta").optional(meta::PROGRESS_TOKEN).id();
        let hash = token.value().map(|token| self.requests.hash(token));
        self.close(id);
        token.check(hash.is_none() || self.requests.values().all(|open| *open != hash), |token| {
            format!("is {}, which another open request has too", text::show(token))
        });
        self.requests.insert(id, hash);

        let Some(opening) = &seen.scope.opening.exchange else { return };
        let declared = &opening.sent.params()["capabilities"];
        check_question(&request, declared, &mut self.elicitations);
    }
}

/// Checks a `{method, params}` in either era. `declared` holds the client's capabilities.
fn check_question(question: &Node, declared: &Value, elicitations: &mut Elicitations) {
    if question.seen.message.parsed.cut.is_some() {
        return;
    }
    match question.optional("method").as_str() {
        Some(ELICIT) => elicitations.request(&question.about(ELICIT), &declared["elicitation"]),
        Some(SAMPLE) => sampling::request(&question.about(SAMPLE), &declared["sampling"]),
        _ => {}
    }
}
