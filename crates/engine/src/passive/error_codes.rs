//! Which error codes a modern server may use, and for what.

use mcpassay_wire::http::{METHOD_HEADER, NAME_HEADER, VERSION_HEADER};
use mcpassay_wire::{Purpose, Sent, code, meta};

use super::{Seen, Watcher};
use crate::declare::HTTP;
use crate::prelude::*;

/// How the names of tools, prompts and resources that we invent begin.
pub const UNKNOWN_PREFIX: &str = "mcpassay-no-such-";

rules! {
    gate: CONFORMANCE;
    UNDEFINED: "err-reserved-code-undefined", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#error-codes",
        expects: "No error has a code from -32023 to -32099, which MCP keeps for later use.",
        why: "A later revision will give the code a meaning, and clients will act on it.",
        repair: "Use a standard code such as -32602 or -32603, or one of your own outside -32768 to -32000.",
    }
    MEANING: "err-reserved-code-meaning", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#error-codes",
        expects: "-32020 means a header mismatch, -32021 a missing client capability, -32022 an unsupported version, and nothing else.",
        why: "Clients react to these codes by changing headers, capabilities or version and trying again, which cannot help.",
        repair: "Use -32602 for a bad name or argument, and -32603 for a failure of your own.",
    }
    RETIRED: "err-retired-codes", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#error-codes",
        expects: "The codes -32002 and -32042 of earlier revisions are not used.",
        why: "They are withdrawn, so a current client need not know what they meant.",
        repair: "Answer -32602 for a missing resource, and ask for a URL visit with an `input_required` result.",
    }
    OLD_RANGE: "err-legacy-range-avoided", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/index#error-codes",
        expects: "No error has a code from -32000 to -32019.",
        why: "SDKs use these for failures of their own, such as a timeout or a closed connection, and clients confuse the two.",
        repair: "Use a standard code such as -32602 or -32603, or one of your own outside -32768 to -32000.",
    }
    CUSTOM_RANGE: "err-custom-code-range", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/index#error-codes",
        expects: "A code of the server's own lies outside -32768 to -32000.",
        why: "JSON-RPC keeps that range for itself, so clients take the error for a failure of the protocol.",
        repair: "Move the code out of that range; any positive number will do.",
    }
    CAPABILITY_STATUS: "meta-missing-capability-http-400", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/index#meta",
        expects: "Error -32021 is sent with HTTP status 400.",
        why: "Gateways and metrics read only the status, and count the rejected request as served.",
        repair: "Check the client's capabilities before starting the response, and send the error with status 400.",
    }
}

pub struct ErrorCodes;

impl Watcher for ErrorCodes {
    fn message(&mut self, seen: &Seen) {
        let (recorder, message) = (seen.recorder, seen.message);
        let Some((code, request)) = message.json()["error"]["code"].as_i64().zip(seen.request())
        else {
            return;
        };
        // A server of both eras may answer as a legacy one to what names no version.
        if request.params()["_meta"].get(meta::VERSION).is_none() {
            return;
        }
        let draft = |complaint: &str| {
            FindingDraft::server(format!(
                "{} got error {code}, {complaint}",
                text::shorten(request.method(), 80)
            ))
            .cause(code.to_string())
            .at(message, "/error/code")
        };
        let is_retired = matches!(code, -32002 | -32042);
        recorder.check(&RETIRED, !is_retired, || draft("which this revision has withdrawn"));
        recorder.check(&UNDEFINED, is_retired || !(-32099..=-32023).contains(&code), || {
            draft("which MCP reserves and has not defined")
        });
        let response = message.channel.response();
        // The official SDKs say -32000 when a probe closes the connection, or an HTTP request is turned away.
        let is_provoked =
            code == -32000 && request.purpose == Purpose::Probe && !is_unknown(request);
        let is_transports =
            code == -32000 && response.is_some_and(|response| !response.is_success());
        recorder.check(
            &OLD_RANGE,
            is_retired || is_provoked || !(-32019..=-32000).contains(&code),
            || {
                draft("from the range that is left to older software")
                    .at_most_if(is_transports, Severity::Note)
            },
        );
        let is_standard = matches!(code, -32700 | -32603..=-32600);
        recorder.check(&CUSTOM_RANGE, is_standard || !(-32768..=-32100).contains(&code), || {
            draft("which JSON-RPC reserves and has not defined")
        });
        let misuse = misuse(seen, code, request);
        recorder.check(&MEANING, misuse.is_none(), || draft(misuse.unwrap_or_default()));

        // Once a stream has begun, its status can no longer change.
        let response = response.filter(|response| !response.is_event_stream());
        if let Some(response) =
            response.filter(|_| code == code::MISSING_CAPABILITY && misuse.is_none())
        {
            recorder.check(&CAPABILITY_STATUS, response.status == 400, || {
                draft(&format!("with HTTP {}", response.status)).evidence([response.evidence(None)])
            });
        }
    }
}

fn name_in(request: &Sent) -> Option<&str> {
    request.params()["name"].as_str().or(request.params()["uri"].as_str())
}

fn is_unknown(request: &Sent) -> bool {
    name_in(request).is_some_and(|name| name.starts_with(UNKNOWN_PREFIX))
}

/// Why the request cannot have had the problem that the code stands for.
fn misuse(seen: &Seen, code: i64, request: &Sent) -> Option<&'static str> {
    let params = request.params();
    let (name, is_unknown) = (name_in(request), is_unknown(request));
    let has_right_version = params["_meta"][meta::VERSION] == seen.revision.as_str();
    let has_right_headers = request.http.as_ref().is_none_or(|head| {
        let header = |name| head.headers.get(name);
        request.purpose == Purpose::Ordinary
            || is_unknown
                && name.is_some_and(str::is_ascii)
                && header(VERSION_HEADER).as_deref() == params["_meta"][meta::VERSION].as_str()
                && header(METHOD_HEADER).as_deref() == Some(request.method())
                && header(NAME_HEADER).as_deref() == name
    });
    match code {
        code::HEADER_MISMATCH if request.http.is_none() => {
            Some("a header mismatch, but stdio has no headers")
        }
        code::HEADER_MISMATCH if has_right_headers => {
            Some("a header mismatch, but its headers agree with its body")
        }
        code::UNSUPPORTED_VERSION if has_right_version && has_right_headers => {
            Some("an unsupported version, but the server serves other requests in that version")
        }
        code::MISSING_CAPABILITY
            if is_unknown && params["_meta"].get(meta::CLIENT_CAPABILITIES).is_some() =>
        {
            Some("a missing client capability, for a name that does not exist")
        }
        _ => None,
    }
}
