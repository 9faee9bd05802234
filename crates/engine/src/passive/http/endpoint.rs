//! How a client finds its way in: redirects, the session id, the GET stream and the `endpoint` event.

use std::sync::Arc;

use mcpassay_model::Transport;
use mcpassay_wire::http::{Method, Response, SESSION_HEADER, SseEvent};
use mcpassay_wire::{Event, Exchange, Purpose};
use url::Url;

use super::replies::turned_away;
use super::{Carrier, carrier, described_type, heads, title};
use crate::passive::{Scope, Watcher};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    SAFE_REDIRECT: "http-redirect-safe", Error, ALL, WEB => {
        source: "https://www.rfc-editor.org/rfc/rfc9110#name-redirection-3xx",
        covers: [],
        expects: "A redirect from the endpoint keeps to TLS and to the same origin.",
        why: "A client that follows it sends messages in the clear or drops its credentials, and one that does not cannot connect.",
        repair: "Serve the path with and without a trailing slash. Behind a proxy, trust `X-Forwarded-Proto` or send a relative `Location`.",
    }
    SESSION_ASCII: "http-session-id-visible-ascii", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#session-management",
        expects: "A session id is made of visible ASCII characters, without spaces.",
        why: "HTTP libraries and proxies reject or alter other bytes, and the session is lost on the next request.",
        repair: "Use a random UUID, or encode the id as hexadecimal or base64url.",
    }
    GET_SSE_OR_405: "http-get-sse-or-405", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/transports#listening-for-messages-from-the-server",
        expects: "A GET on the endpoint opens an event stream, or gets status 405.",
        why: "Clients send this GET right after the handshake. They accept 405 quietly, and report or retry anything else.",
        repair: "If the server never speaks first, answer GET with 405. Put health checks and pages on another path.",
    }
    TWO_ENDPOINTS: "sse-two-endpoints", Error, LEGACY, SSE => {
        source: "2024-11-05/basic/transports#http-with-sse",
        expects: "The URL that the `endpoint` event announces accepts the client's POSTs.",
        why: "It is the client's only way to speak, so the connection opens and then nothing works.",
        repair: "Announce the path that takes messages, with any prefix under which the application is mounted.",
    }
    ENDPOINT_EVENT: "sse-endpoint-event", Error, LEGACY, SSE => {
        source: "2024-11-05/basic/transports#http-with-sse",
        expects: "The stream of HTTP+SSE begins with an `endpoint` event.",
        why: "A client can send nothing until it has that event, and may tell the transport by the first event alone.",
        repair: "Write `event: endpoint` and `data: /messages?session=...` before anything else.",
    }
}

#[derive(Default)]
pub struct Endpoint {
    /// A GET that crosses the end of its session may rightly be rejected.
    is_leaving: bool,
    has_endpoint: bool,
    /// The first event of HTTP+SSE, if that was not `endpoint`.
    forerunner: Option<Arc<SseEvent>>,
}

impl Watcher for Endpoint {
    fn event(&mut self, scope: &Scope, event: &Event) {
        let recorder = &scope.recorder;
        match event {
            Event::Opened(opening) => {
                opening.exchange.iter().for_each(|it| session_id(recorder, it))
            }
            Event::Sent(sent) => {
                self.is_leaving |= sent.http.as_ref().is_some_and(|it| it.verb == Method::DELETE)
            }
            Event::Response(response) if response.request.purpose != Purpose::Probe => {
                self.response(recorder, response)
            }
            Event::StreamEvent(response, event)
                if recorder.transport == Some(Transport::Sse)
                    && !self.has_endpoint
                    && carrier(response) == Carrier::Standing =>
            {
                self.early_event(recorder, event)
            }
            Event::Closed => {
                if let Some(event) = self.forerunner.take() {
                    let draft =
                        FindingDraft::server("the stream has events, but no endpoint event");
                    recorder.fail(&ENDPOINT_EVENT, draft.evidence([event.evidence()]));
                }
            }
            _ => {}
        }
    }
}

impl Endpoint {
    fn response(&self, recorder: &CheckRecorder, response: &Response) {
        let sent = &response.request;
        match (response.status, carrier(response)) {
            (300..=399, _) => redirect(recorder, response),
            (401..=403 | 429, _) => {}
            (404 | 405, Carrier::Post) if sent.method() == "initialize" => {
                recorder.fail(&TWO_ENDPOINTS, turned_away(response).proof(|| full_heads(response)))
            }
            (200..=299, Carrier::Post) => recorder.pass(&TWO_ENDPOINTS),
            (status, Carrier::Standing)
                if sent.purpose == Purpose::Ordinary && !self.is_leaving =>
            {
                let is_stream = response.is_success() && response.is_event_stream();
                recorder.check(&GET_SSE_OR_405, is_stream || status == 405, || {
                    let (status, kind) = (response.status_line(), described_type(response));
                    FindingDraft::server(format!(
                        "a GET for an event stream got HTTP {status}, with {kind}"
                    ))
                    .proof(|| heads(response, None))
                });
            }
            _ => {}
        }
    }

    fn early_event(&mut self, recorder: &CheckRecorder, event: &Arc<SseEvent>) {
        if event.name.as_deref() != Some("endpoint") {
            if !event.data.is_empty() {
                self.forerunner.get_or_insert(event.clone());
            }
            return;
        }
        self.has_endpoint = true;
        let Some(first) = self.forerunner.take() else { return recorder.pass(&ENDPOINT_EVENT) };
        let draft = FindingDraft::server("another event comes before the endpoint event")
            .evidence([first.evidence(), event.evidence()]);
        recorder.fail(&ENDPOINT_EVENT, draft.at_most(Severity::Warning));
    }
}

fn full_heads(response: &Response) -> Vec<Evidence> {
    vec![response.request.full_evidence(None), response.evidence(Some("location"))]
}

fn session_id(recorder: &CheckRecorder, opener: &Exchange) {
    let issued = opener.response.as_ref().and_then(|it| it.headers.bytes(SESSION_HEADER));
    let Some(id) = issued else { return };
    let problem = match id.iter().find(|byte| !byte.is_ascii_graphic()) {
        Some(byte) => format!("has the byte 0x{byte:02X}"),
        None if id.is_empty() => "is empty".to_owned(),
        None => return recorder.pass(&SESSION_ASCII),
    };
    let draft = FindingDraft::server(format!("the session id {problem}"));
    recorder.fail(&SESSION_ASCII, draft.proof(|| opener.http_evidence(Some(SESSION_HEADER))));
}

fn redirect(recorder: &CheckRecorder, response: &Response) {
    let (Some(head), Some(location)) = (&response.request.http, response.headers.get("location"))
    else {
        return;
    };
    let Ok(target) = head.url.join(&location) else { return };
    let Some((what_happened, severity)) = hazard(&head.url, &target) else {
        return recorder.pass(&SAFE_REDIRECT);
    };
    let (what, origin) = (title(&response.request), target.origin().ascii_serialization());
    let message =
        format!("{what} was redirected to {}, which {what_happened}", text::quote(&origin));
    recorder.fail(
        &SAFE_REDIRECT,
        FindingDraft::server(message).at_most(severity).proof(|| full_heads(response)),
    );
}

fn hazard(from: &Url, to: &Url) -> Option<(&'static str, Severity)> {
    match (from.scheme(), to.scheme()) {
        ("https", "http") => Some(("drops TLS", Severity::Error)),
        ("http", "https") if from.host() == to.host() => None,
        _ => (from.origin() != to.origin()).then_some(("is another origin", Severity::Warning)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_downgrade_or_another_origin_is_a_hazard() {
        let severity = |from: &str, to: &str| {
            hazard(&from.parse().unwrap(), &to.parse().unwrap()).map(|(_, severity)| severity)
        };
        assert_eq!(severity("https://a.invalid/m", "http://a.invalid/m/"), Some(Severity::Error));
        assert_eq!(severity("https://a.invalid/m", "https://b.invalid/m"), Some(Severity::Warning));
        assert_eq!(severity("https://a.invalid/m", "https://a.invalid/m/"), None);
        assert_eq!(severity("http://a.invalid/m", "https://a.invalid/m"), None);
    }
}
