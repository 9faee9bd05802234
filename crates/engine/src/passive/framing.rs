//! Bytes on the wire: nothing but messages, one to a line, in UTF-8.

use mcpassay_model::Origin;
use mcpassay_wire as wire;
use mcpassay_wire::{Channel, Event, Purpose, Received, Stray};

use super::{Scope, Watcher};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    STDOUT_PURE: "stdio-stdout-only-messages", Error, ALL, STDIO => {
        source: "2026-07-28/basic/transports/stdio",
        expects: "Nothing but MCP messages is written to stdout.",
        why: "A client parses every line of stdout as a message. A banner or a log line gives an error, and some hosts then disconnect.",
        repair: "Write logs and banners to stderr: `console.error` in Node, `print(..., file=sys.stderr)` in Python. Check what your libraries print too.",
    }
    ONE_PER_LINE: "stdio-one-line-per-message", Error, ALL, STDIO => {
        source: "2026-07-28/basic/transports/stdio",
        expects: "Each message is one line, ended by a newline.",
        why: "Clients cut stdout at newlines, so they see fragments, two messages at once, or nothing at all.",
        repair: "Serialize without indentation, write one `\\n` after each message, and flush.",
    }
    IS_JSON: "rpc-valid-json", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        covers: [],
        expects: "Every message is valid JSON.",
        why: "A client drops what it cannot parse, and the request behind it times out.",
        repair: "Build messages with a JSON library. In Python pass `allow_nan=False`, since NaN and Infinity are not JSON.",
    }
    UTF8: "rpc-utf8", Error, ALL, ANY => {
        source: "2026-07-28/basic/transports/index#messages",
        expects: "Messages are valid Unicode, encoded as UTF-8.",
        why: "Strict clients drop the whole message, and lenient ones show mangled text.",
        repair: "Write UTF-8 whatever the locale, and cut strings only between whole characters.",
    }
}

#[derive(Default)]
pub struct Framing {
    has_had_noise: bool,
}

impl Watcher for Framing {
    fn event(&mut self, scope: &Scope, event: &Event) {
        match event {
            Event::Received(message) => check_message(&scope.recorder, message),
            Event::Stray(stray) => self.check_stray(&scope.recorder, stray),
            _ => {}
        }
    }
}

impl Framing {
    fn check_stray(&mut self, recorder: &CheckRecorder, stray: &Stray) {
        if super::http::replies::owns_garbled(recorder, stray) {
            return;
        }
        let is_expected = stray.channel.response().is_none_or(|response| {
            response.is_success() && response.request.purpose != Purpose::Detection
        });
        if let Some(error) =
            stray.syntax.as_ref().filter(|_| is_expected && stray.is_garbled_message())
        {
            let draft = FindingDraft::server(format!(
                "a message is not valid JSON: {} at byte {}",
                error.problem,
                error.offset + 1
            ));
            return recorder.fail(&IS_JSON, draft.proof(|| vec![stray.evidence()]));
        }
        let Channel::Stdout = stray.channel else { return };
        let line = String::from_utf8_lossy(&stray.raw[..stray.raw.len().min(1000)]);
        let draft = if line.trim().is_empty() {
            if self.has_had_noise {
                return;
            }
            FindingDraft::server("stdout has an empty line, which is not a message")
                .at_most(Severity::Warning)
        } else if line.to_ascii_lowercase().starts_with("content-length:") {
            FindingDraft::server(
                "stdout has Content-Length headers, as in the Language Server Protocol",
            )
            .help("MCP has no such headers. Write each message as one line.")
        } else if line.starts_with('\u{feff}') {
            FindingDraft::server("stdout has a byte order mark")
                .help("Write UTF-8 without a byte order mark.")
        } else {
            FindingDraft::server(format!(
                "stdout has a line that is not a JSON-RPC message: {}",
                text::quote(line.trim())
            ))
        };
        self.has_had_noise = true;
        recorder.fail(&STDOUT_PURE, draft.proof(|| vec![stray.evidence()]));
    }
}

fn check_message(recorder: &CheckRecorder, message: &Received) {
    recorder.pass(&STDOUT_PURE);
    recorder.pass(&IS_JSON);
    recorder.check(&ONE_PER_LINE, message.framing.is_none(), || {
        let complaint = match message.framing {
            Some(wire::Framing::SharedLine) => {
                "a message shares its line with another, or with other text"
            }
            Some(wire::Framing::NoNewline) => "a message is not followed by a newline",
            _ => "a message is spread over several lines",
        };
        FindingDraft::server(complaint).at(message, "")
    });

    let marked = |range| {
        move || vec![Evidence::excerpt(Origin::Received, &message.raw, Some(range)).at(message.at)]
    };
    match (message.parsed.invalid_utf8, message.parsed.lone_surrogate) {
        (Some(at), _) => {
            let byte = message.raw.get(at).copied().unwrap_or_default();
            let draft = FindingDraft::server(format!(
                "byte {} of a message is 0x{byte:02X}, which is not UTF-8",
                at + 1
            ));
            let is_implied =
                recorder.revision.is_some_and(|revision| !revision.has(revision::UTF8_REQUIRED));
            recorder.fail(
                &UTF8,
                draft.proof(marked(at..at + 1)).at_most_if(is_implied, Severity::Warning),
            );
        }
        (None, Some(at)) => {
            let draft = FindingDraft::server(
                "a string holds half of a surrogate pair, as when an emoji is cut in two",
            );
            recorder.fail(
                &UTF8,
                draft.cause("surrogate").proof(marked(at..at + 6)).at_most(Severity::Warning),
            );
        }
        (None, None) => recorder.pass(&UTF8),
    }
}
