//! What a server sends of its own accord: whether its revision and the declared capabilities allow it.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use mcpassay_model::Revisions;

use super::shapes::content::VERSION_KEPT_EARLY;
use super::{Seen, Watcher};
use crate::prelude::*;

/// Later ids are still compared with these, but not remembered.
const MAX_IDS: usize = 10_000;

/// The methods that some legacy revision lacks.
const NEWER_METHODS: [(&str, Revisions); 9] = [
    ("elicitation/create", revision::ELICITATION),
    ("notifications/elicitation/complete", revision::URL_ELICITATION),
    ("notifications/tasks/status", revision::CORE_TASKS),
    ("tasks/get", revision::CORE_TASKS),
    ("tasks/result", revision::CORE_TASKS),
    ("tasks/list", revision::CORE_TASKS),
    ("tasks/cancel", revision::CORE_TASKS),
    ("notifications/tasks", MODERN),
    ("notifications/subscriptions/acknowledged", MODERN),
];

/// Each with the capability that the client must have declared.
const CLIENT_FEATURES: [(&str, &str); 3] = [
    ("sampling/createMessage", "sampling"),
    ("roots/list", "roots"),
    ("elicitation/create", "elicitation"),
];

/// Each with the capability, and the flag in it, that the server must have declared.
const SERVER_FEATURES: [(&str, &str, &str); 4] = [
    ("notifications/tools/list_changed", "tools", "listChanged"),
    ("notifications/prompts/list_changed", "prompts", "listChanged"),
    ("notifications/resources/list_changed", "resources", "listChanged"),
    ("notifications/resources/updated", "resources", "subscribe"),
];

rules! {
    gate: CONFORMANCE;
    ID_TYPE: "rpc-server-request-id-type", Error, LEGACY, ANY => {
        source: "2025-11-25/basic/index#requests",
        expects: "Each request of the server's has a string or an integer as its id.",
        why: "A client rejects the request or takes it for a notification, and the server waits in vain.",
        repair: "Number your requests from a counter.",
    }
    ID_UNIQUE: "rpc-server-request-id-unique", Error, LEGACY, ANY => {
        source: "2025-11-25/basic/index#requests",
        expects: "The server uses each of its request ids only once in a session.",
        why: "An answer or a cancellation meant for one request is applied to another.",
        repair: "Take ids from a counter that lives as long as the session.",
    }
    NO_REQUESTS: "stateless-no-server-requests", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/index",
        expects: "The server sends no requests of its own.",
        why: "A 2026-07-28 client never answers them, so whatever waits for the answer hangs.",
        repair: "Ask for input by returning an `input_required` result, and send no pings.",
    }
    VERSION_KEPT: "life-version-respected", Error, revision::STRICT_NEGOTIATION, ANY => {
        source: "2025-11-25/basic/lifecycle#operation",
        expects: "The server uses only the methods and kinds of result of the negotiated revision.",
        why: "A client of that revision does not know the others, and drops or misreads the message.",
        repair: "Store the negotiated version with the session, and check it before using a newer feature.",
    }
    CAPABILITIES_KEPT: "life-capabilities-respected", Error, revision::STRICT_NEGOTIATION, ANY => {
        source: "2025-11-25/basic/lifecycle#operation",
        expects: "The server sends only the requests and change notifications that the handshake provided for.",
        why: "A client has no handler for the others, so a request fails and a change goes unnoticed.",
        repair: "Check the client's capabilities before asking it for anything, and declare `listChanged` or `subscribe` if you notify.",
    }
    CAPABILITIES_KEPT_EARLY: "life-capabilities-respected-early", Warning, revision::LAX_NEGOTIATION, ANY => {
        source: "2025-03-26/basic/lifecycle#operation",
        covers: ["life-capabilities-respected-early", "roots-capability-checked"],
        expects: "The server sends only the requests and change notifications that the handshake provided for.",
        why: "A client has no handler for the others, so a request fails and a change goes unnoticed.",
        repair: "Check the client's capabilities before asking it for anything, and declare `listChanged` or `subscribe` if you notify.",
    }
    DEPRECATED: "discover-deprecated-features", Note, MODERN, ANY => {
        source: "2026-07-28/deprecated#deprecated",
        expects: "The server does without logging, sampling and roots, which are deprecated.",
        why: "They still work, but a later revision may remove them, and new clients may never have them.",
        repair: "Log to stderr or OpenTelemetry, call a model's API yourself, and take folders as arguments or settings.",
    }
}

#[derive(Default)]
pub struct ServerRequests {
    hasher: RandomState,
    ids: HashSet<u64>,
}

impl Watcher for ServerRequests {
    fn message(&mut self, seen: &Seen) {
        let method = seen.message.method().unwrap_or_default();
        let has_id = seen.message.json().get("id").is_some();
        let is_request = !method.is_empty() && has_id && !method.starts_with("notifications/");
        if seen.revision.has(MODERN) {
            seen.recorder
                .check(&NO_REQUESTS, !is_request, || sent(seen, method, "as a request of its own"));
            return check_deprecated(seen);
        }
        if is_request || CLIENT_FEATURES.iter().any(|(request, _)| *request == method) {
            self.check_id(seen);
        }
        if check_version(seen, method) {
            check_capabilities(seen, method);
        }
    }
}

impl ServerRequests {
    fn check_id(&mut self, seen: &Seen) {
        let id = seen.root(&ID_TYPE).required("id").id();
        let response = seen.message.channel.response();
        let head = response.and_then(|response| response.request.http.as_ref());
        let is_replayed = head.is_some_and(|head| head.headers.get("last-event-id").is_some());
        let Some(hash) = id.value().filter(|_| !is_replayed).map(|id| self.hasher.hash_one(id))
        else {
            return;
        };
        id.under(&ID_UNIQUE).check(!self.ids.contains(&hash), |id| {
            format!("is {}, as in an earlier request of the server's", text::show(id))
        });
        if self.ids.len() < MAX_IDS {
            self.ids.insert(hash);
        }
    }
}

fn sent<'a>(seen: &Seen<'a>, method: &str, complaint: &str) -> FindingDraft<'a> {
    let method = text::shorten(method, 80);
    FindingDraft::server(format!("the server sent {method} {complaint}"))
        .cause(method)
        .at(seen.message, "/method")
}

fn check_version(seen: &Seen, method: &str) -> bool {
    let is_strict = seen.revision.has(revision::STRICT_NEGOTIATION);
    let rule = if is_strict { &VERSION_KEPT } else { &VERSION_KEPT_EARLY };
    let root = seen.root(rule);
    let lacks = |value: &Value| {
        format!("is {}, which revision {} does not have", text::show(value), seen.revision)
    };
    // An extra `resultType` is harmless, unless the result means nothing without it.
    let result_type = root.optional("result").optional("resultType");
    result_type.check(result_type.as_str() != Some("input_required"), lacks);
    if method == "elicitation/create" && !seen.revision.has(revision::URL_ELICITATION) {
        let mode = root.with(revision::ELICITATION).optional("params").optional("mode");
        mode.check(mode.as_str() != Some("url"), lacks);
    }
    let is_newer = NEWER_METHODS
        .iter()
        .any(|(newer, feature)| *newer == method && !seen.revision.has(*feature));
    seen.recorder.check(rule, !is_newer, || {
        sent(seen, method, &format!("in revision {}, which does not have it", seen.revision))
    })
}

fn check_capabilities(seen: &Seen, method: &str) {
    let Some(handshake) = &seen.scope.opening.exchange else { return };
    let is_strict = seen.revision.has(revision::STRICT_NEGOTIATION);
    let rule = if is_strict { &CAPABILITIES_KEPT } else { &CAPABILITIES_KEPT_EARLY };
    let (ours, theirs) =
        (&handshake.sent.params()["capabilities"], &seen.scope.opening.capabilities);
    let asked =
        CLIENT_FEATURES.iter().find(|(each, key)| *each == method && ours.get(key).is_none());
    let told = SERVER_FEATURES
        .iter()
        .find(|(each, key, flag)| *each == method && theirs[key][flag] != true);
    let complaint = match (asked, told) {
        (Some((_, key)), _) => format!("to a client that did not declare {key}"),
        (_, Some((_, key, flag))) => format!("without having declared {key}.{flag}"),
        _ => return seen.recorder.pass(rule),
    };
    let pointer = if asked.is_some() { "" } else { "/result/capabilities" };
    seen.recorder.fail(rule, sent(seen, method, &complaint).exchange(handshake, pointer));
}

fn check_deprecated(seen: &Seen) {
    let result = seen.root(&DEPRECATED).optional("result");
    let report = |feature: &str, pointer: String| {
        let draft = FindingDraft::server(format!("the server uses {feature}, which is deprecated"));
        seen.recorder.fail(&DEPRECATED, draft.cause(feature).at(seen.message, pointer));
    };
    if seen.request().is_some_and(|request| request.method() == "server/discover") {
        match result.optional("capabilities").optional("logging").value() {
            Some(_) => report("logging", "/result/capabilities/logging".to_owned()),
            None => seen.recorder.pass(&DEPRECATED),
        }
    }
    let requests = result.optional("inputRequests").value().and_then(Value::as_object);
    for (key, request) in requests.into_iter().flatten() {
        let feature = CLIENT_FEATURES.iter().find(|(method, _)| request["method"] == *method);
        if let Some((_, feature @ ("sampling" | "roots"))) = feature {
            report(feature, mcpassay_wire::json::pointer("/result/inputRequests", key) + "/method");
        }
    }
}
