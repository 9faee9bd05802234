//! Streamable HTTP for load: one socket, requests built beforehand, and replies scanned in place.
//!
//! Only a plain success is settled here. Anything else goes to the general client's own machinery,
//! and comes back as an [`Exchange`].

mod alarm;
mod call;
mod connection;
mod prepared;
mod scan;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use mcpassay_model::{RunError, Transport, text};
use url::Position;

use self::alarm::Alarm;
use self::call::Call;
use self::connection::{Connection, ConnectionError};
pub use self::prepared::{FIRST_ID, IDS, Prepared};
use super::{Headers, HttpLink, RequestHead};
use crate::client::Link;
use crate::oauth::AUTHORIZATION;
use crate::{Client, Exchange, Failure, lock};

/// How often the token and the URL are looked up again.
const PREAMBLE_LIFE: Duration = Duration::from_secs(1);
/// After this long, a server may be closing an idle connection just as we write to it.
const LONG_IDLE: Duration = Duration::from_millis(900);
/// How long a stream may stay open after its reply, before its connection is given up.
const LINGER: Duration = Duration::from_millis(100);
/// After this many such streams in a row, the next are not waited for.
const PATIENT_LINGERS: u8 = 3;
/// A buffer that one large reply has grown is not kept.
const MAX_KEPT_BYTES: usize = 256 << 10;

/// One connection of a client, which carries one request at a time.
pub struct Line {
    client: Client,
    connection: Option<Connection>,
    alarm: Alarm,
    /// The request line, and the headers that belong to the session rather than to a request.
    preamble: Vec<u8>,
    head: Option<RequestHead>,
    preamble_until: Instant,
    request: Vec<u8>,
    response_head: Vec<u8>,
    body: Vec<u8>,
    lingers: u8,
}

pub struct Called {
    /// When the first event of a stream arrived, or the head of any other response.
    pub first_event: Option<Instant>,
    /// None for a success that was not asked for.
    pub exchange: Option<Box<Exchange>>,
}

impl Line {
    /// None unless the client speaks Streamable HTTP. Nothing is sent yet.
    pub fn new(client: &Client) -> Option<Self> {
        (client.transport() == Transport::Http).then(|| Self {
            client: client.clone(),
            connection: None,
            alarm: Alarm::new(),
            preamble: Vec::new(),
            head: None,
            preamble_until: Instant::now(),
            request: Vec::new(),
            response_head: Vec::new(),
            body: Vec::new(),
            lingers: 0,
        })
    }

    /// Gets ready for a [`call`](Self::call). If that took a new connection, tells how long it took to make.
    pub async fn prepare(&mut self, now: Instant) -> Result<Option<Duration>, Failure> {
        if now >= self.preamble_until || self.head.is_none() {
            Box::pin(self.write_preamble()).await;
            self.preamble_until = now + PREAMBLE_LIFE;
        }
        if let Some(connection) = &mut self.connection
            && connection.is_quiet().await
        {
            return Ok(None);
        }
        Box::pin(self.connect()).await.map(Some)
    }

    /// Sends the request under this id, and returns as soon as its reply is there.
    pub async fn call(
        &mut self,
        prepared: &Prepared,
        id: u64,
        began: Instant,
        wants_exchange: bool,
    ) -> Called {
        self.request.clear();
        self.request.extend_from_slice(&self.preamble);
        prepared.write(id, &mut self.request);
        self.alarm.set(began + self.client.0.options.timeout);
        let was_idle = self.connection.as_ref().is_some_and(|it| began > it.used_at + LONG_IDLE);
        let mut head = self.post().await;
        if was_idle && matches!(head, Err(ConnectionError::Closed | ConnectionError::Io(_))) {
            head = match Box::pin(self.connect()).await {
                Ok(_) => self.post().await,
                Err(_) => head,
            };
        }
        let mut call = Call::new(self, prepared, id, began, wants_exchange);
        let ending = match head {
            Ok(head) => call.read(head).await,
            Err(trouble) => Err(trouble),
        };
        let first_event = call.first_event;
        if call.is_plain_success {
            return Called { first_event, exchange: None };
        }
        Called { first_event, exchange: Some(Box::new(Box::pin(call.conclude(ending)).await)) }
    }

    /// Reads what is left of the last response, so that the connection can carry another.
    pub async fn tidy(&mut self) {
        if self.body.capacity() > MAX_KEPT_BYTES {
            self.body = Vec::new();
        }
        let Some(connection) = &mut self.connection else { return };
        if !connection.is_at_end() && connection.is_reusable {
            let wait_limit = if self.lingers < PATIENT_LINGERS { LINGER } else { Duration::ZERO };
            self.alarm.set(connection.used_at + wait_limit);
            while let Ok(Some(_)) = connection.piece(&mut self.alarm).await {}
            self.lingers = if connection.is_at_end() { 0 } else { self.lingers.saturating_add(1) };
        }
        if !connection.is_at_end() || !connection.is_reusable {
            self.connection = None;
        }
    }

    async fn post(&mut self) -> Result<connection::Head, ConnectionError> {
        self.response_head.clear();
        let connection = self.connection.as_mut().ok_or(ConnectionError::Closed)?;
        connection.send(&self.request, &mut self.alarm).await?;
        connection.head(&mut self.response_head, &mut self.alarm).await
    }

    async fn connect(&mut self) -> Result<Duration, Failure> {
        self.connection = None;
        let (link, began) = (link(&self.client).ok_or(Failure::Closed)?, Instant::now());
        let (url, timeout) = (lock(&link.url).clone(), self.client.0.options.timeout);
        let proxy = link.connector.proxy_for(&url);
        let late = |_| RunError::new(format!("no connection within {}", text::duration(timeout)));
        let socket = tokio::time::timeout(timeout, link.connector.connect(&url, proxy.as_ref()));
        let socket = socket.await.map_err(late).flatten();
        let socket = socket.map_err(|run_error| Failure::Unreachable(Arc::new(run_error)))?;
        self.connection = Some(Connection::new(socket));
        Ok(began.elapsed())
    }

    async fn write_preamble(&mut self) {
        let Some(link) = link(&self.client) else { return };
        let url = lock(&link.url).clone();
        let mut headers = Headers(self.client.message(serde_json::Value::Null).headers);
        headers.0.retain(|(name, _)| prepared::belongs_to_session(name));
        if let Some(credentials) = link.connector.access.credentials.get()
            && headers.bytes(AUTHORIZATION).is_some_and(|header| credentials.owns(header))
        {
            let fresh =
                if credentials.is_for(&url) { credentials.fresh_header().await } else { None };
            headers.0.retain(|(name, _)| name != AUTHORIZATION);
            headers.0.extend(fresh.map(|value| (AUTHORIZATION.to_owned(), value.into())));
        }
        // An https request travels in a tunnel, and the proxy's credentials must not go down it.
        let proxy = link.connector.proxy_for(&url).filter(|_| url.scheme() == "http");
        let start = if proxy.is_some() { Position::BeforeScheme } else { Position::BeforePath };
        self.preamble = format!("POST {} HTTP/1.1\r\n", &url[start..Position::AfterQuery]).into();
        let mut add = |name, value| prepared::write_header(name, value, &mut self.preamble);
        if headers.bytes("host").is_none() {
            add("host", url[Position::BeforeHost..Position::AfterPort].as_bytes());
        }
        if let Some(credentials) = proxy.as_ref().and_then(|proxy| proxy.basic_auth()) {
            add("proxy-authorization", credentials.as_bytes());
        }
        headers.0.iter().for_each(|(name, value)| add(name, value));
        self.head = Some(RequestHead { verb: Method::POST, url, headers });
    }
}

fn link(client: &Client) -> Option<&HttpLink> {
    match &client.0.link {
        Link::Http(link) => Some(link),
        Link::Stdio(_) => None,
    }
}
