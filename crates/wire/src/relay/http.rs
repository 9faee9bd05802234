//! Relaying HTTP from a port on loopback to the server, and telling its clients apart.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST, LOCATION};
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use mcpassay_model::{Limits, Transport};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use url::{Position, Url};

use super::RelayObserver;
use super::call::{Call, Relayed};
use crate::http::{Connector, EVENT_STREAM, Headers, RequestHead, SESSION_HEADER, is_loopback};
use crate::{Endpoint, Server, Transcript, lock, meta};

/// Past this many sessions, the oldest is no longer told from a stranger.
const MAX_SESSIONS: usize = 1024;
/// These describe one hop, and not the message.
const HOP_HEADERS: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

type Reply = http::Response<Either<Relayed, Full<Bytes>>>;

/// What the requests of one connection have in common.
#[derive(Clone, PartialEq)]
pub(super) enum Key {
    /// Empty for a legacy server that keeps no sessions.
    Session(Vec<u8>),
    Modern(String),
    /// Where the messages of HTTP+SSE are posted.
    Mailbox(String),
}

pub(super) struct Relay {
    endpoint: Endpoint,
    pub connector: Arc<Connector>,
    transcript: Transcript,
    limits: Limits,
    timeout: Duration,
    /// That of the latest connection.
    transport: Mutex<Transport>,
    connections: Mutex<VecDeque<(Key, Arc<RelayObserver>)>>,
}

impl Server {
    /// Serves until it is dropped. The server must have been [started](Self::start).
    pub async fn relay_http(&self, listener: TcpListener) {
        let Some(endpoint) = self.target.endpoint() else { return };
        let relay = Arc::new(Relay {
            endpoint: endpoint.clone(),
            connector: self.connector.clone(),
            transcript: self.transcript.clone(),
            limits: self.options.limits,
            timeout: self.options.timeout,
            transport: Mutex::new(self.transport()),
            connections: Mutex::default(),
        });
        let mut tasks = JoinSet::new();
        // The tasks let go of their connections only later, when the run has been checked.
        let _closing = Closing(relay.clone(), self);
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let relay = relay.clone();
            // Each of the host's sockets has its own to the server.
            let owner = Arc::new(Mutex::new(endpoint.url.clone()));
            let service = service_fn(move |request| relay.clone().answer(owner.clone(), request));
            let mut builder = http1::Builder::new();
            tasks.spawn(
                builder.auto_date_header(false).serve_connection(TokioIo::new(stream), service),
            );
            while tasks.try_join_next().is_some() {}
        }
    }
}

struct Closing<'a>(Arc<Relay>, &'a Server);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        *lock(&self.1.transport) = *lock(&self.0.transport);
        let connections = std::mem::take(&mut *lock(&self.0.connections));
        connections.iter().for_each(|(_, connection)| connection.close(crate::Failure::Closed));
    }
}

impl Relay {
    async fn answer(
        self: Arc<Self>,
        owner: Arc<Mutex<Url>>,
        request: Request<Incoming>,
    ) -> Result<Reply, Infallible> {
        let (parts, body) = request.into_parts();
        // The server sees its own name in Host, so the guard against DNS rebinding falls to us.
        let host = parts
            .headers
            .get(HOST)
            .and_then(|host| Url::parse(&format!("http://{}", host.to_str().ok()?)).ok());
        if !host.is_some_and(|host| is_loopback(&host)) {
            return Ok(rejection(StatusCode::FORBIDDEN, "the Host header must name loopback"));
        }
        let Ok(body) = Limited::new(body, self.limits.message_size).collect().await else {
            return Ok(rejection(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the request is past --limit message_size",
            ));
        };
        let (head, body) = (self.head(&parts), body.to_bytes());
        let mut call = self
            .connection(&head, &body)
            .map(|connection| Call::new(&self, connection, &head, &body));
        let (response, lease) = match self.connector.send(&owner, &head, &body, false, false).await
        {
            Ok(answered) => answered,
            Err(failure) => {
                let rejection =
                    rejection(StatusCode::BAD_GATEWAY, &format!("the server {failure}"));
                call.iter_mut().for_each(|call| call.end(Some(failure.clone())));
                return Ok(rejection);
            }
        };
        let (mut parts, body) = response.into_parts();
        let is_stream = parts
            .headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(EVENT_STREAM.as_bytes()));
        if call.is_none() && head.opens_stream() && is_stream && parts.status.is_success() {
            call = Some(Call::new(&self, self.open(Transport::Sse), &head, &Bytes::new()));
        }
        call.iter_mut().for_each(|call| call.hear_head(&parts));
        HOP_HEADERS.iter().for_each(|name| drop(parts.headers.remove(*name)));
        if let Some(location) = self.relative_location(&parts.headers) {
            parts.headers.insert(LOCATION, location);
        }
        Ok(Reply::from_parts(
            parts,
            Either::Left(Relayed::new(body, call, lease, self.connector.clone())),
        ))
    }

    /// The request as the server gets it. `/` stands for the server's endpoint, whatever its path.
    fn head(&self, parts: &http::request::Parts) -> RequestHead {
        let mut url = self.endpoint.url.clone();
        if parts.uri.path() != "/" {
            url.set_path(parts.uri.path());
        }
        if parts.uri.query().is_some() || !self.is_endpoint(&url) {
            url.set_query(parts.uri.query());
        }
        let mut headers = Headers::from(&parts.headers);
        // A compressed reply could not be heard.
        headers.0.retain(|(name, _)| {
            !HOP_HEADERS.contains(&name.as_str())
                && !["host", "accept-encoding", "expect"].contains(&name.as_str())
        });
        for (name, value) in &self.endpoint.headers {
            headers.0.retain(|(each, _)| !each.eq_ignore_ascii_case(name));
            headers.0.push((name.to_ascii_lowercase(), value.clone().into()));
        }
        RequestHead { verb: parts.method.clone(), url, headers }
    }

    fn is_endpoint(&self, url: &Url) -> bool {
        url.path().trim_end_matches('/') == self.endpoint.url.path().trim_end_matches('/')
    }

    /// A redirect to the server's own origin would lead the host round us.
    fn relative_location(&self, headers: &http::HeaderMap) -> Option<HeaderValue> {
        let location = Url::parse(headers.get(LOCATION)?.to_str().ok()?).ok()?;
        let is_own =
            location.origin() == self.endpoint.url.origin() && !location.path().starts_with("//");
        HeaderValue::try_from(&location[Position::BeforePath..]).ok().filter(|_| is_own)
    }

    /// None for what is not MCP, such as OAuth, and for a GET that may yet prove to be HTTP+SSE.
    fn connection(&self, head: &RequestHead, body: &[u8]) -> Option<Arc<RelayObserver>> {
        if let Some(connection) =
            self.find(&Key::Mailbox(head.url[Position::BeforePath..].to_owned()))
        {
            return Some(connection);
        }
        if !self.is_endpoint(&head.url)
            || ![Method::POST, Method::GET, Method::DELETE].contains(&head.verb)
        {
            return None;
        }
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let key = match json["params"]["_meta"][meta::VERSION].as_str() {
            // It gets its key from the response.
            _ if json["method"] == "initialize" => return Some(self.open(Transport::Http)),
            Some(version) => Key::Modern(version.to_owned()),
            None => Key::Session(head.headers.bytes(SESSION_HEADER).unwrap_or_default().to_vec()),
        };
        self.find(&key).or_else(|| {
            let is_heard = head.verb == Method::POST || key != Key::Session(Vec::new());
            let connection = is_heard.then(|| self.open(Transport::Http))?;
            self.remember(key, &connection);
            Some(connection)
        })
    }

    fn open(&self, transport: Transport) -> Arc<RelayObserver> {
        *lock(&self.transport) = transport;
        RelayObserver::new(&self.transcript, transport, self.limits, self.timeout)
    }

    fn find(&self, key: &Key) -> Option<Arc<RelayObserver>> {
        lock(&self.connections)
            .iter()
            .find(|(each, _)| each == key)
            .map(|(_, connection)| connection.clone())
    }

    pub fn remember(&self, key: Key, connection: &Arc<RelayObserver>) {
        let mut connections = lock(&self.connections);
        connections.retain(|(each, _)| *each != key);
        if connections.len() == MAX_SESSIONS {
            connections.pop_front();
        }
        connections.push_back((key, connection.clone()));
    }

    pub fn forget(&self, connection: &Arc<RelayObserver>) {
        lock(&self.connections).retain(|(_, each)| !Arc::ptr_eq(each, connection));
    }
}

fn rejection(status: StatusCode, why: &str) -> Reply {
    let mut reply = Reply::new(Either::Right(format!("mcpassay record: {why}\n").into()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}
