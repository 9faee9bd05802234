//! Streamable HTTP, in both eras.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::stream;
use serde_json::Value;
use tokio::task::AbortHandle;

use super::events::EventStream;
use super::headers;
use super::http::{Request, header};
use super::response::{EVENTS, JSON, Response, refusal, respond, set_header, streamed};
use super::session::Session;
use crate::dispatch::{Received, has_modern_meta, parse, receive, refuse};
use crate::error::Outcome;
use crate::faults::has;
use crate::outlet::{Frame, Frames, Outlet, Role};
use crate::peer::Peer;
use crate::server::{Server, lock, random_id};
use crate::{Replies, Revision};

const SESSION_HEADER: &str = "mcp-session-id";
const VERSION_HEADER: &str = "mcp-protocol-version";

pub struct Streamable {
    server: &'static Server,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
}

/// Lives as long as the client waits for an answer.
struct Waiting {
    work: Option<AbortHandle>,
    leaving_cancels: bool,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let Some(work) = self.work.take().filter(|work| !work.is_finished()) else { return };
        if has("field-dies-on-disconnect") {
            crate::process::crash();
        }
        if self.leaving_cancels {
            work.abort();
        }
    }
}

impl Streamable {
    pub fn new(server: &'static Server) -> Self {
        Self { server, sessions: Mutex::default() }
    }

    pub async fn serve(&self, request: &Request) -> Response {
        let has_legacy = self.server.legacy().next().is_some();
        let served = match request.method().as_str() {
            "POST" => self.post(request).await,
            "GET" if has_legacy => {
                self.session(request).map(|session| match header(request, "last-event-id") {
                    Some(last) => session.resume(last),
                    None if has("http-get-sse-or-405") => {
                        refusal("get", 200, "The order server is running.")
                    }
                    None => session.listen(),
                })
            }
            "DELETE" if has_legacy => self.session(request).map(|session| {
                if !has("http-session-ended-404") {
                    lock(&self.sessions).retain(|_, other| !Arc::ptr_eq(other, &session));
                    session.end();
                }
                respond("delete", 204, &[], "")
            }),
            _ => Ok(respond(
                "method",
                405,
                &[("allow", if has_legacy { "GET, POST, DELETE" } else { "POST" })],
                "",
            )),
        };
        served.unwrap_or_else(|refused| *refused)
    }

    fn session(&self, request: &Request) -> Result<Arc<Session>, Box<Response>> {
        let id = header(request, SESSION_HEADER)
            .ok_or_else(|| refusal("no-session", 400, "Mcp-Session-Id is missing."))?;
        let session = lock(&self.sessions).get(id).cloned();
        let session =
            session.ok_or_else(|| refusal("unknown-session", 404, "There is no such session."))?;
        let is_fine = match header(request, VERSION_HEADER) {
            Some(version) => self.is_legacy_version(version) || has("http-version-header-bad-400"),
            None => !has("http-version-header-default"),
        };
        is_fine
            .then_some(session)
            .ok_or_else(|| refusal("version", 400, "MCP-Protocol-Version is not supported.").into())
    }

    fn is_legacy_version(&self, version: &str) -> bool {
        self.server.legacy().any(|revision| revision.as_str() == version)
    }

    fn is_modern(&self, request: &Request, message: &Value) -> bool {
        let names_modern = header(request, VERSION_HEADER) == Some(Revision::Jul2026.as_str());
        let opens_legacy =
            message["method"] == "initialize" || header(request, SESSION_HEADER).is_some();
        let is_modern_only = self.server.legacy().next().is_none();
        self.server.serves_modern()
            && (is_modern_only || has_modern_meta(message) || (names_modern && !opens_legacy))
    }

    async fn post(&self, request: &Request) -> Result<Response, Box<Response>> {
        let media_type = header(request, "content-type")
            .and_then(|value| value.split(';').next())
            .unwrap_or_default();
        if !media_type.trim().eq_ignore_ascii_case(JSON) {
            return Ok(refusal("media-type", 415, "The body must be application/json."));
        }
        let input = parse(request.body());
        let message = input.as_ref().unwrap_or(&Value::Null);
        if has("http-endpoint-accepts-post") && message["method"] == "resources/templates/list" {
            return Ok(refusal("method", 405, "Method not allowed."));
        }
        let is_stray = input.is_err() && header(request, SESSION_HEADER).is_none();
        if is_stray || self.is_modern(request, message) {
            return Ok(self.post_modern(request, input).await);
        }
        if message["method"] != "initialize" || header(request, SESSION_HEADER).is_some() {
            return Ok(self.post_legacy(&*self.session(request)?, input).await);
        }
        let session = Session::new(self.server);
        let mut response = self.post_legacy(&session, input).await;
        if session.peer.state().revision.is_some() {
            let id = match () {
                () if has("http-session-id-visible-ascii") => format!("session {}", random_id()),
                () if has("http-session-id-unguessable") => self.server.serial().to_string(),
                () => random_id(),
            };
            set_header(&mut response, SESSION_HEADER, &id);
            let mut sessions = lock(&self.sessions);
            if has("field-second-session-breaks-first") {
                sessions.clear();
            }
            sessions.insert(id, session);
        }
        Ok(response)
    }

    async fn post_modern(&self, request: &Request, input: Outcome) -> Response {
        if has("http-modern-last-event-id-ignored") && header(request, "last-event-id").is_some() {
            return refusal("unknown-event", 400, "Streams cannot be resumed.");
        }
        let (outlet, frames) = Outlet::new();
        let peer = Peer::new(self.server, Outlet::new().0);
        let message = input.as_ref().unwrap_or(&Value::Null);
        let is_request = message["method"].is_string()
            && message["method"] != "initialize"
            && !message["id"].is_null();
        let checked = if is_request {
            headers::validate(self.server, request.headers(), message)
        } else {
            Ok(())
        };
        let received = match checked {
            Ok(()) => receive(&peer, &outlet, input, true),
            Err(error) => refuse(&peer, &outlet, message, &error),
        };
        drop(outlet);
        let Received::Request(work) = received else { return acknowledge(&received) };
        let waiting = Waiting { work, leaving_cancels: !has("http-disconnect-cancels") };
        let streams = self.server.options.replies == Replies::Sse;
        let mut response = match single_reply(frames, streams).await {
            Ok(response) => response,
            Err((first, rest)) => {
                let stream = EventStream::new(None);
                let body = stream.connect(0, waiting);
                tokio::spawn(stream.carry(first, rest));
                streamed("stream", EVENTS, body)
            }
        };
        if has("http-modern-session-id-ignored") {
            set_header(
                &mut response,
                SESSION_HEADER,
                header(request, SESSION_HEADER).unwrap_or_default(),
            );
        }
        response
    }

    async fn post_legacy(&self, session: &Session, input: Outcome) -> Response {
        let message = input.as_ref().unwrap_or(&Value::Null);
        let (is_batch, is_call) = (message.is_array(), message["method"] == "tools/call");
        let is_echo = is_call && message["params"]["name"] == "echo";
        let is_poll = message["method"] == "tasks/get" && !has("task-get-no-sse");
        let streams = is_batch || (self.server.options.replies == Replies::Sse && !is_poll);
        let (outlet, frames) = Outlet::new();
        let received = receive(&session.peer, &outlet, input, false);
        drop(outlet);
        let Received::Request(work) = received else { return acknowledge(&received) };
        let is_under_way = work.is_some();
        let waiting = Waiting { work, leaving_cancels: has("http-disconnect-not-cancel") };
        // No legacy error needs a status, so the stream can start before the handler has anything to say.
        let reply = if streams && is_under_way {
            Err((None, frames))
        } else {
            single_reply(frames, streams).await
        };
        let (first, rest) = match reply {
            Ok(response) => return response,
            Err(frames) => frames,
        };
        let stream = session.open_stream();
        let body = stream.connect(0, waiting);
        if session.primes() && !has("http-stream-priming-event") {
            stream.prime();
        }
        if is_echo && has("http-stream-not-closed-early") {
            stream.event(b"\n");
            stream.disconnect();
        }
        if session.primes()
            && is_call
            && (has("closes-stream-early") || has("http-stream-retry-before-close"))
        {
            stream.disconnect();
        }
        tokio::spawn(stream.carry(first, rest));
        streamed("stream", EVENTS, body)
    }
}

fn acknowledge(received: &Received) -> Response {
    match received {
        Received::MalformedNotification => {
            refusal("malformed", 400, "The notification is malformed.")
        }
        Received::Response => respond("response", 202, &[], ""),
        _ => respond("notification", 202, &[], ""),
    }
}

/// Waits for the first frame that matters. Gives the JSON response if that will do, else the frames to stream.
async fn single_reply(
    mut frames: Frames,
    streams: bool,
) -> Result<Response, (Option<Frame>, Frames)> {
    loop {
        return match frames.recv().await {
            Some(Frame::Message(_, Role::Aside)) if !streams => continue,
            Some(Frame::Message(reply, Role::Reply(status))) if !streams || status != 200 => {
                Ok(respond("json", status, &[("content-type", JSON)], reply))
            }
            Some(Frame::Endless(piece)) if !streams => {
                Ok(streamed("json", JSON, stream::iter((0..).map(move |n| piece(n).into()))))
            }
            Some(Frame::Hang) => std::future::pending().await,
            first => Err((first, frames)),
        };
    }
}
