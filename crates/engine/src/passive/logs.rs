//! Log notifications: whether they were asked for, where they travel, and what they give away.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::secrets::is_telling;
use mcpassay_model::security::{find_assigned, find_keys};
use mcpassay_model::{Era, MASK, Origin, Transport};
use mcpassay_wire::http::SESSION_HEADER;
use mcpassay_wire::{Event, Purpose, Sent, meta};

use super::shapes::notifications::LOG_LEVELS;
use super::{Scope, Seen, Watcher};
use crate::prelude::*;

pub const METHOD: &str = "notifications/message";
/// This many logs for one request, within this time, are a flood.
const FLOOD: (usize, Duration) = (1000, Duration::from_secs(10));
const MAX_OPEN: usize = 64;

/// The security gate's rules for the same leaks.
const SECRET_LEAKED: &str = "security-secret-leak";
const KEY_LEAKED: &str = "security-key-leak";

rules! {
    gate: CONFORMANCE;
    DECLARED: "log-capability-declared", Error, ALL, ANY => {
        source: "2026-07-28/server/utilities/logging#capabilities",
        expects: "A server that sends log notifications declares the `logging` capability.",
        why: "A client that was not told of them sets no level, and may drop them or treat them as a protocol error.",
        repair: "Add `\"logging\": {}` to the server's capabilities, or write logs to stderr.",
    }
    LEVEL_HONOURED: "log-level-honoured", Warning, ALL, ANY => {
        source: "2026-07-28/server/utilities/logging#log-levels",
        expects: "No log is less severe than the level that the client asked for.",
        why: "The level is the client's only way to quiet a server.",
        repair: "Before sending a log, compare its level with the one asked for, in syslog's order from `debug` up to `emergency`.",
    }
    ONLY_WHEN_REQUESTED: "log-only-when-requested", Error, MODERN, ANY => {
        source: "2026-07-28/server/utilities/logging#per-request-log-level",
        expects: "A request without a log level in its `_meta` gets no logs.",
        why: "Logs are opt-in for each request, so the client has no handler waiting for them.",
        repair: "Send logs only while serving a request that has `io.modelcontextprotocol/logLevel`, and do not remember that level.",
    }
    REQUEST_SCOPED: "log-request-scoped", Error, MODERN, ANY => {
        source: "2026-07-28/server/utilities/logging#per-request-log-level",
        expects: "Logs travel with the request that asked for them, ahead of its response.",
        why: "A log that comes late, or on a subscription, cannot be tied to its request and may reach another conversation.",
        repair: "Write logs to the request's own stream, and flush them before the response.",
    }
    NO_SECRETS: "log-no-secrets", Warning, ALL, ANY => {
        source: "2026-07-28/server/utilities/logging#security",
        expects: "Log notifications hold no credentials.",
        why: "Hosts store logs and show them to users, who paste them into bug reports.",
        repair: "Mask tokens, passwords and connection strings before logging, and replace the one that leaked.",
    }
    RATE_LIMITED: "log-rate-limited", Warning, ALL, ANY => {
        source: "2026-07-28/server/utilities/logging#implementation-considerations",
        expects: "One request does not bring a burst of more than 1,000 logs.",
        why: "The host must parse and store each one, and the response waits behind them all.",
        repair: "Log a summary in place of a line for each item, or drop logs past a fixed rate.",
    }
}

#[derive(Default)]
pub struct Logs {
    /// The rank of the level that a legacy session has set.
    floor: Option<usize>,
    /// A level that was just accepted. It counts from the next request, as older logs may be under way.
    accepted: Option<usize>,
    /// The unanswered modern requests that asked for logs.
    asking: VecDeque<Arc<Sent>>,
    /// Whether the latest request asked for logs, so that a stray one is most likely late.
    last_asked: bool,
    /// A handshake on a modern connection makes its logs lawful again.
    has_handshake: bool,
    /// When the latest burst began, and its length.
    burst: (Duration, usize),
    /// The latest probe that was no proper message.
    malformed: Option<Arc<Sent>>,
}

fn rank(level: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|known| level == known)
}

/// An unknown level is taken for the lowest.
fn asked_rank(request: &Sent) -> Option<usize> {
    Some(rank(request.params()["_meta"].get(meta::LOG_LEVEL)?).unwrap_or(0))
}

impl Watcher for Logs {
    fn event(&mut self, _: &Scope, event: &Event) {
        let Event::Sent(sent) = event else { return };
        if sent.purpose == Purpose::Probe
            && (sent.method().is_empty() || sent.json["jsonrpc"] != "2.0")
        {
            self.malformed = Some(sent.clone());
        }
        if sent.id().is_none() {
            return;
        }
        self.burst = (sent.at, 0);
        self.floor = self.accepted.take().or(self.floor);
        match sent.method() {
            "logging/setLevel" => self.floor = None,
            "initialize" => (self.has_handshake, self.floor) = (true, None),
            _ => {}
        }
        self.last_asked = asked_rank(sent).is_some();
        if self.last_asked {
            self.asking.truncate(MAX_OPEN);
            self.asking.push_front(sent.clone());
        }
    }

    fn message(&mut self, seen: &Seen) {
        if let Some(request) = seen.message.request() {
            self.asking.retain(|open| !Arc::ptr_eq(open, request));
            let is_result = seen.message.json().get("result").is_some();
            let is_unasked =
                seen.scope.opening.declares("logging") && asked_rank(request).is_none();
            match request.method() {
                "logging/setLevel" if is_result => self.accepted = rank(&request.params()["level"]),
                "tools/call" if is_result && is_unasked => {
                    seen.recorder.pass(&ONLY_WHEN_REQUESTED);
                }
                _ => {}
            }
        } else if seen.message.method() == Some(METHOD) {
            self.check(seen);
        }
    }
}

impl Logs {
    fn check(&mut self, seen: &Seen) {
        let (message, recorder, opening) = (seen.message, seen.recorder, &seen.scope.opening);
        if opening.capabilities.is_object() {
            recorder.check(&DECLARED, opening.declares("logging"), || {
                let words = "the server sent a log, but the logging capability is not declared";
                // No host sends what provokes this, and the Python SDK 1.x does it for every server.
                match self.malformed.as_ref().filter(|_| message.json()["params"]["level"] == "error") {
                    Some(probe) => FindingDraft::server(format!("after a malformed message, {words}"))
                        .cause("provoked")
                        .evidence([probe.evidence()])
                        .help("If your code sends no logs, the SDK does: upgrade it, or declare `\"logging\": {}`.")
                        .at_most(Severity::Warning),
                    None => FindingDraft::server(words),
                }
                .at(message, "/method")
            });
        }
        let floor = match seen.revision.era() {
            Era::Legacy => self.floor,
            Era::Modern if self.has_handshake => None,
            Era::Modern => self.floor_of_request(seen),
        };
        if let Some((floor, level)) = floor.zip(rank(&message.json()["params"]["level"])) {
            recorder.check(&LEVEL_HONOURED, level >= floor, || {
                let (floor, level) = (LOG_LEVELS[floor], LOG_LEVELS[level]);
                let words =
                    format!("asked for {floor} and above, the server sent a log at {level}");
                FindingDraft::server(words)
                    .at(message, "/params/level")
                    .at_most_if(is_sessionless(seen), Severity::Note)
            });
        }

        if message.at.saturating_sub(self.burst.0) > FLOOD.1 {
            self.burst = (message.at, 0);
        }
        self.burst.1 += 1;
        recorder.check(&RATE_LIMITED, self.burst.1 != FLOOD.0 + 1, || {
            let (count, time) = (text::count(FLOOD.0, "log"), text::duration(FLOOD.1));
            FindingDraft::server(format!("the server sent more than {count} within {time}"))
                .at(message, "")
        });
        if recorder.wants(&NO_SECRETS) {
            check_secrets(seen);
        }
    }

    /// Checks whether a modern log was asked for, and if so gives the rank of the level.
    fn floor_of_request(&self, seen: &Seen) -> Option<usize> {
        let message = seen.message;
        let carrier = message.channel.response().map(|response| &response.request);
        let is_subscribed = message.json()["params"]["_meta"].get(meta::SUBSCRIPTION_ID).is_some()
            || carrier.is_some_and(|request| request.method() == "subscriptions/listen");
        let candidates = self
            .asking
            .iter()
            .filter(|open| carrier.is_none_or(|carrier| Arc::ptr_eq(open, carrier)));
        let floor = candidates.filter_map(|open| asked_rank(open)).min();
        let is_late = carrier.map_or(self.last_asked, |carrier| asked_rank(carrier).is_some());
        let (rule, words) = match floor {
            _ if is_subscribed => (&REQUEST_SCOPED, "the server sent a log on a subscription"),
            Some(_) => {
                seen.recorder.pass(&REQUEST_SCOPED);
                return floor;
            }
            None if is_late => (&REQUEST_SCOPED, "a log came after the response to its request"),
            None if carrier.is_some() && !self.asking.is_empty() => {
                (&REQUEST_SCOPED, "a log came on the stream of another request")
            }
            None => (&ONLY_WHEN_REQUESTED, "the server sent a log that no open request asked for"),
        };
        let draft = FindingDraft::server(words).evidence(carrier.map(|request| request.evidence()));
        seen.recorder.fail(rule, draft.at(message, "/method"));
        None
    }
}

/// A legacy HTTP server without sessions has nowhere to keep a level.
fn is_sessionless(seen: &Seen) -> bool {
    let head = seen.message.channel.response().and_then(|response| response.request.http.as_ref());
    seen.revision.era() == Era::Legacy
        && seen.recorder.transport == Some(Transport::Http)
        && head.is_some_and(|head| head.headers.get(SESSION_HEADER).is_none())
}

fn check_secrets(seen: &Seen) {
    let log = String::from_utf8_lossy(&seen.message.raw);
    let mut secrets = seen.scope.redactor.find(&log);
    secrets.retain(|secret| is_telling(&log[secret.clone()]));
    let what = if secrets.is_empty() {
        "what looks like a credential"
    } else {
        "a credential that the server was given"
    };
    let is_told = |rule| seen.recorder.store.entries().findings.contains_key(rule);
    if !secrets.is_empty() && is_told(SECRET_LEAKED)
        || !find_keys(&log).is_empty() && is_told(KEY_LEAKED)
    {
        return seen.recorder.not_applicable(&NO_SECRETS, "the security gate checks this");
    }
    secrets.extend(likely_credentials(&log));
    seen.recorder.check(&NO_SECRETS, secrets.is_empty(), || {
        FindingDraft::server(format!("a log notification holds {what}"))
            .proof(|| vec![masked(&log, secrets.clone()).at(seen.message.at)])
    });
}

fn likely_credentials(log: &str) -> Vec<Range<usize>> {
    [find_keys(log), find_assigned(log)].concat().into_iter().map(|key| key.range).collect()
}

/// The log with its secrets masked, since the run knows only those that the user gave.
fn masked(log: &str, mut secrets: Vec<Range<usize>>) -> Evidence {
    secrets.sort_by_key(|secret| secret.start);
    let (mut shown, mut copied) = (Vec::new(), 0);
    for secret in &secrets {
        if let Some(between) = log.as_bytes().get(copied..secret.start) {
            shown.extend([between, MASK.as_bytes()].concat());
        }
        copied = copied.max(secret.end);
    }
    shown.extend(log.as_bytes().get(copied..).unwrap_or_default());
    let mark = secrets.first().map(|first| first.start..first.start + MASK.len());
    Evidence::excerpt(Origin::Received, &shown, mark)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_and_placeholders_are_not_credentials() {
        let shown = |log: &str| masked(log, likely_credentials(log)).text;
        assert_eq!(shown("to postgres://shop:hunter22@db/x"), "to postgres://shop:***@db/x");
        assert_eq!(shown(r#"{"api_key": "a1b2c3d4e5"}"#), r#"{"api_key": "***"}"#);
        assert_eq!(shown("Bearer sk-0123456789abcdefghijklm é"), "Bearer *** é");
        for honest in ["password: undefined", "api_key=REDACTED", "http://localhost:3000/a@b"] {
            assert!(likely_credentials(honest).is_empty(), "{honest}");
        }
    }
}
