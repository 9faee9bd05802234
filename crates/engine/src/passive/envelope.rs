//! The JSON-RPC envelope of each message.

use mcpassay_wire::{Pairing, Purpose};

use super::answers::ANSWERED;
use super::node::Node;
use super::{Seen, Watcher};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    VERSION_FIELD: "rpc-version-field", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "Every message has `\"jsonrpc\": \"2.0\"`.",
        why: "The official SDKs reject a message without it, so the request behind it times out.",
        repair: "Put `\"jsonrpc\": \"2.0\"`, as a string, in every response, request and notification.",
    }
    ID_ECHOED: "rpc-response-id-echoed", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#result-responses",
        expects: "A response carries the id of its request, with the same value and type.",
        why: "The id is all that ties a response to its request. A client that cannot match it waits until it times out.",
        repair: "Copy the request's id as it is, without turning it into a string or a floating-point number.",
    }
    RESULT_XOR_ERROR: "rpc-result-xor-error", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#responses",
        expects: "A response has either `result` or `error`, never both and never neither.",
        why: "Clients tell success from failure by which member is present, and strict ones reject anything else.",
        repair: "Leave the other member out altogether, even when it would be null.",
    }
    RESULT_IS_OBJECT: "rpc-result-is-object", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#result-responses",
        expects: "The `result` member is a JSON object.",
        why: "Clients read `_meta` from every result, and reject one that is null, an array or a scalar.",
        repair: "Wrap the value in the object that the method defines, or send `{}` if there is nothing to say.",
    }
    ERROR_SHAPE: "rpc-error-has-code-and-message", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#error-responses",
        expects: "An error is an object with a `code` and a string `message`.",
        why: "A client rejects any other error as malformed, and the user never learns what went wrong.",
        repair: "Send `{\"code\": -32603, \"message\": \"...\"}`, with any details under `data`.",
    }
    ERROR_CODE: "rpc-error-code-integer", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#error-responses",
        expects: "An error's `code` is an integer.",
        why: "A client rejects the error as malformed, and the user never learns what went wrong.",
        repair: "Use an integer code, and put a symbolic name under `data`.",
    }
    ERROR_CONCISE: "rpc-error-message-concise", Note, ALL, ANY => {
        source: "2026-07-28/schema#error",
        expects: "An error's `message` is one short sentence.",
        why: "Hosts show the message to people and models, for whom a stack trace or a validator's dump is noise.",
        repair: "Keep the message to a sentence, and put the details under `data` or in your log.",
    }
    NOTIFICATION_NO_ID: "rpc-notification-no-id", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#notifications",
        expects: "A notification has no `id` member.",
        why: "With an id, even a null one, a client takes it for a request or rejects it.",
        repair: "Leave `id` out of notifications altogether.",
    }
    NOTIFICATION_UNANSWERED: "rpc-notification-not-answered", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#notifications",
        expects: "The server sends no response to a notification.",
        why: "The client has no request to match it to, and some hosts end the connection over it.",
        repair: "When a message has no `id`, send nothing back, not even an error for an unknown method.",
    }
    NO_BATCHES: "rpc-batch-not-sent", Error, revision::AFTER_BATCHES, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "The server sends single messages, never an array of them.",
        why: "Batches were removed in 2025-06-18, and current clients cannot parse them.",
        repair: "Send each message by itself.",
    }
}

pub struct Envelope;

impl Watcher for Envelope {
    fn message(&mut self, seen: &Seen) {
        let (message, recorder) = (seen.message, seen.recorder);
        // The body of an HTTP rejection is often a web framework's own, and only the status counts.
        let is_rejection =
            message.channel.response().is_some_and(|response| !response.is_success());
        if is_rejection && message.json().get("jsonrpc").is_none() {
            return;
        }
        seen.root(&VERSION_FIELD).object().required("jsonrpc").one_of(&["2.0"]);
        let is_asked_for = seen.request().is_some_and(|request| request.json.is_array());
        recorder.check(&NO_BATCHES, message.batch_index.is_none() || is_asked_for, || {
            FindingDraft::server("the server sent an array of messages").at(message, "")
        });
        match message.method() {
            Some(method) if method.starts_with("notifications/") => {
                recorder.check(&NOTIFICATION_NO_ID, message.json().get("id").is_none(), || {
                    FindingDraft::server(format!("{} has an id", text::shorten(method, 80)))
                        .at(message, "/id")
                });
            }
            Some(_) => {}
            None => {
                check_address(seen);
                check_outcome(seen, &seen.root(&RESULT_XOR_ERROR));
            }
        }
    }
}

fn check_address(seen: &Seen) {
    let (message, recorder) = (seen.message, seen.recorder);
    let id = message.json().get("id");
    let described =
        id.map_or_else(|| "no id".to_owned(), |id| format!("the id {}", text::show(id)));
    let is_rejection = message.channel.response().is_some_and(|response| !response.is_success());
    let answered_notification =
        |method: &str| FindingDraft::server(format!("{method} got a response, with {described}"));
    match &message.pairing {
        Pairing::Answers(sent) if sent.id().is_some() => recorder.pass(&ID_ECHOED),
        // Over Streamable HTTP the status is wrong too, and that is the finding.
        Pairing::Answers(_) if recorder.wants(&super::http::acknowledgements::NOTIFICATION_202) => {
        }
        Pairing::Repeats(_) if super::http::explains_repeat(recorder, message) => {}
        Pairing::Answers(sent) if sent.method().starts_with("notifications/") && !is_rejection => {
            recorder.fail(
                &NOTIFICATION_UNANSWERED,
                answered_notification(sent.method()).at(message, "/id"),
            );
        }
        Pairing::Misaddressed(sent)
            if sent.purpose == Purpose::Probe && sent.id().is_some_and(is_fragile) => {}
        Pairing::Misaddressed(sent) => {
            let ours = sent.id().map(text::show).unwrap_or_default();
            recorder.fail(
                &ID_ECHOED,
                FindingDraft::server(format!(
                    "the request with id {ours} was answered with {described}"
                ))
                .at(message, "/id"),
            );
        }
        Pairing::Repeats(sent) => {
            let draft =
                FindingDraft::server(format!("{} was answered more than once", sent.method()))
                    .cause("repeated");
            recorder.fail(
                &ANSWERED,
                draft
                    .evidence([sent.evidence()])
                    .at(message, "/id")
                    .help("Send one response for each request, also on the error path."),
            );
        }
        Pairing::Follows(sent) if sent.purpose == Purpose::Ordinary => {
            recorder.fail(
                &NOTIFICATION_UNANSWERED,
                answered_notification(sent.method()).evidence([sent.evidence()]).at(message, "/id"),
            );
        }
        Pairing::None if !is_rejection => {
            let draft = FindingDraft::server(format!(
                "a response with {described} answers no request that was sent"
            ));
            recorder.fail(&ID_ECHOED, draft.at(message, "/id"));
        }
        // Whoever sent a probe checks its echo.
        _ => {}
    }
}

/// Whether an id could be changed by a double or a wrong decoding, for which there are rules apart.
fn is_fragile(id: &Value) -> bool {
    id.as_u64().is_some_and(|id| id > 1 << 53) || id.as_str().is_some_and(|id| !id.is_ascii())
}

fn check_outcome(seen: &Seen, root: &Node) {
    let (result, error) = (root.optional("result"), root.optional("error"));
    let has_one = seen.recorder.check(
        &RESULT_XOR_ERROR,
        result.value().is_some() != error.value().is_some(),
        || match result.value() {
            Some(value) => FindingDraft::server("a response has both result and error")
                .at(seen.message, if value.is_null() { "/result" } else { "/error" }),
            None => FindingDraft::server("a response has neither result nor error")
                .cause("neither")
                .at(seen.message, ""),
        },
    );
    if !has_one {
        return;
    }
    let subject =
        seen.request().map_or_else(|| "server".to_owned(), |request| request.method().to_owned());
    result.under(&RESULT_IS_OBJECT).about(subject).object();
    let error = error.under(&ERROR_SHAPE).object();
    error.required("code").under(&ERROR_CODE).integer();
    let words = error.required("message").string().under(&ERROR_CONCISE);
    let (lines, length) =
        words.as_str().map_or((0, 0), |words| (words.trim().lines().count(), words.len()));
    words.check(lines <= 2 && length <= 500, |_| {
        format!("is {} long, in {}", text::size(length), text::count(lines, "line"))
    });
}
