//! The HTTP response to a notification, or to our answer to the server.

use mcpassay_wire::{Event, Exchange, Failure, Purpose};

use super::replies::{ACCEPTS_POST, turned_away};
use super::title;
use crate::listing::is_denied;
use crate::passive::{Scope, Watcher};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    NOTIFICATION_202: "http-notification-202", Error, revision::STREAMABLE_HTTP, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#sending-messages",
        expects: "A notification that is accepted gets status 202 and no body.",
        why: "After any other success a client looks for a message in the body, and some hosts abandon the connection there.",
        repair: "When a posted message has no `id`, send 202 and end the response without writing anything.",
    }
    RESPONSE_202: "http-response-202", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#sending-messages-to-the-server",
        expects: "A client's response that is accepted gets status 202 and no body.",
        why: "After any other success a client looks for a message in the body, and fails in the middle of a tool call.",
        repair: "When a posted message has `result` or `error`, send 202 and end the response without writing anything.",
    }
    REJECTION_STATUS: "http-refused-input-error-status", Error, revision::STREAMABLE_HTTP, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#sending-messages",
        expects: "A notification or response that is rejected gets an HTTP error status.",
        why: "The status is all that a client reads here, so it believes that its message took effect.",
        repair: "Send the error with status 400, or ignore the message and send a bare 202.",
    }
}

pub struct Acknowledgements;

impl Watcher for Acknowledgements {
    fn event(&mut self, scope: &Scope, event: &Event) {
        let Event::Finished(exchange) = event else { return };
        let sent = &exchange.sent;
        if sent.id().is_some() || scope.recorder.revision.is_none() {
            return;
        }
        if sent.method().starts_with("notifications/") {
            check(&scope.recorder, &NOTIFICATION_202, &title(sent), exchange);
        } else if sent.purpose == Purpose::Ordinary && sent.json.get("id").is_some() {
            check(&scope.recorder, &RESPONSE_202, "the answer to the server's request", exchange);
        }
    }
}

fn check(recorder: &CheckRecorder, rule: &'static Rule, what: &str, exchange: &Exchange) {
    let Some(response) = exchange.response.as_ref().filter(|_| !is_denied(exchange)) else {
        return;
    };
    let proof = || exchange.http_evidence(None);
    let got = |rest: &str| {
        FindingDraft::server(format!("{what} got HTTP {}{rest}", response.status_line()))
            .proof(proof)
    };
    let has_body = matches!(exchange.reply, Ok(_) | Err(Failure::NoReply(Some(_))));
    // No server can have a reason to turn this one down.
    let is_due = exchange.sent.purpose == Purpose::Ordinary
        && exchange.sent.method() == "notifications/initialized";
    match response.status {
        404 | 405 if is_due => recorder.fail(&ACCEPTS_POST, turned_away(response).proof(proof)),
        400.. if is_due => {
            let draft = got(", so a client's handshake fails").cause("refused");
            recorder.fail(rule, draft.at_most(Severity::Warning));
        }
        400.. => recorder.pass(&REJECTION_STATUS),
        300.. => {}
        _ if exchange.error().is_some() => {
            recorder.fail(&REJECTION_STATUS, got(", with an error in the body"))
        }
        202 if has_body => recorder.fail(rule, got(" with a body")),
        202 => {
            recorder.pass(rule);
            if exchange.sent.purpose == Purpose::Probe {
                recorder.pass(&REJECTION_STATUS);
            }
        }
        _ if has_body => recorder.fail(rule, got(" with a body, in place of a bare 202")),
        _ => recorder.fail(rule, got(" in place of 202")),
    }
}
