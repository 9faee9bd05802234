//! HTTP/1.1 connections: direct or through a proxy, plain or TLS, and kept for reuse.

use std::error::Error;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderValue, Request, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use mcpassay_model::RunError;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use url::{Host, Position, Url};

use super::{RequestHead, Trust, capitals, tls};
use crate::oauth::Access;
use crate::{Failure, lock};

/// Well under the five seconds after which Node and uvicorn close an idle connection.
const MAX_IDLE: Duration = Duration::from_secs(1);

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// A connection that is carrying a response. Give it back once the body has been read.
pub struct Lease {
    sender: SendRequest<Full<Bytes>>,
    origin: url::Origin,
    owner: Weak<Mutex<Url>>,
}

pub struct Connector {
    trust: Trust,
    /// Loading the system's roots is slow, so it waits for the first https URL.
    tls: OnceLock<Result<Arc<rustls::ClientConfig>, rustls::Error>>,
    proxies: Matcher,
    idle: Mutex<Vec<(Instant, Lease)>>,
    pub(crate) access: Access,
}

impl Connector {
    pub fn new(trust: Trust) -> Self {
        Self {
            trust,
            tls: OnceLock::new(),
            proxies: Matcher::from_env(),
            idle: Mutex::default(),
            access: Access::default(),
        }
    }

    /// `is_repeatable` allows a second try if a reused connection turns out to have been closed.
    /// `owner` stands for a client. Clients share no connection, or state that is tied to one would not show.
    pub async fn send(
        &self,
        owner: &Arc<Mutex<Url>>,
        head: &RequestHead,
        body: &Bytes,
        upper_case: bool,
        is_repeatable: bool,
    ) -> Result<(http::Response<Incoming>, Lease), Failure> {
        let proxy = self.proxy_for(&head.url);
        let request = || build(head, body, proxy.as_ref()).map_err(unbuildable);
        if !upper_case
            && let Some(mut lease) = self.take_idle(owner, &head.url)
            && lease.sender.ready().await.is_ok()
        {
            match lease.sender.try_send_request(request()?).await {
                Ok(response) => return Ok((response, lease)),
                Err(error) if error.message().is_some() || is_repeatable => {}
                Err(error) => return Err(broken(error.error())),
            }
        }
        let socket = self.connect(&head.url, proxy.as_ref()).await.map_err(unreachable)?;
        let mut sender = handshake(socket).await.map_err(|error| broken(&error))?;
        let mut request = request()?;
        if upper_case {
            *request.extensions_mut() =
                capitals::spelling_of(request.headers()).await.unwrap_or_default();
        }
        let response =
            self.making_room(sender.send_request(request)).await.map_err(|error| broken(&error))?;
        Ok((response, Lease { sender, origin: head.url.origin(), owner: Arc::downgrade(owner) }))
    }

    /// On a connection of its own, and to these addresses if any are given: a second lookup of a
    /// name that has been checked might find others.
    pub(crate) async fn send_once(
        &self,
        head: &RequestHead,
        body: &Bytes,
        addresses: &[SocketAddr],
    ) -> Result<http::Response<Incoming>, Failure> {
        let (url, proxy) = (&head.url, self.proxy_for(&head.url));
        let socket = if proxy.is_some() || addresses.is_empty() {
            self.connect(url, proxy.as_ref()).await
        } else {
            self.secure(url, Box::new(dial_at(url, addresses).await.map_err(unreachable)?)).await
        };
        let socket = socket.map_err(unreachable)?;
        let mut sender = handshake(socket).await.map_err(|error| broken(&error))?;
        let request = build(head, body, proxy.as_ref()).map_err(unbuildable)?;
        sender.send_request(request).await.map_err(|error| broken(&error))
    }

    pub(crate) fn is_proxied(&self, url: &Url) -> bool {
        self.proxy_for(url).is_some()
    }

    pub fn give_back(&self, lease: Lease) {
        lock(&self.idle).push((Instant::now(), lease));
    }

    pub fn close_idle(&self) {
        lock(&self.idle).clear();
    }

    /// A server with one thread reaches a new connection only once our idle ones have closed.
    async fn making_room<T>(&self, response: impl Future<Output = T>) -> T {
        let mut response = std::pin::pin!(response);
        loop {
            match tokio::time::timeout(Duration::from_millis(50), &mut response).await {
                Ok(response) => return response,
                Err(_) => self.close_idle(),
            }
        }
    }

    fn take_idle(&self, owner: &Arc<Mutex<Url>>, url: &Url) -> Option<Lease> {
        let mut idle = lock(&self.idle);
        idle.retain(|(since, lease)| {
            since.elapsed() < MAX_IDLE
                && !lease.sender.is_closed()
                && lease.owner.strong_count() > 0
        });
        let index = idle.iter().rposition(|(_, lease)| {
            lease.owner.as_ptr() == Arc::as_ptr(owner) && lease.origin == url.origin()
        })?;
        Some(idle.swap_remove(index).1)
    }

    pub(super) fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        self.proxies
            .intercept(&url.origin().ascii_serialization().parse().ok()?)
            .filter(|_| !is_loopback(url))
    }

    pub(super) async fn connect(
        &self,
        url: &Url,
        proxy: Option<&Intercept>,
    ) -> Result<Box<dyn Socket>, RunError> {
        let socket = match proxy {
            None => Box::new(dial(url).await?),
            Some(proxy) => self.through_proxy(url, proxy).await.map_err(|run_error| {
                RunError::new(format!("the proxy failed: {}", run_error.message))
                    .help("The proxy comes from HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. List the host in NO_PROXY to go direct.")
            })?,
        };
        self.secure(url, socket).await
    }

    async fn through_proxy(
        &self,
        url: &Url,
        proxy: &Intercept,
    ) -> Result<Box<dyn Socket>, RunError> {
        let address = Url::parse(&proxy.uri().to_string())
            .ok()
            .filter(|address| address.scheme().starts_with("http"));
        let address = address
            .ok_or_else(|| RunError::new("only http:// and https:// proxies are supported"))?;
        let socket = self.secure(&address, Box::new(dial(&address).await?)).await?;
        if url.scheme() == "http" {
            return Ok(socket);
        }
        let tunnel = async {
            let mut request = Request::connect(authority(url))
                .header(header::HOST, authority(url))
                .body(Full::default())?;
            request
                .headers_mut()
                .extend(proxy.basic_auth().map(|auth| (header::PROXY_AUTHORIZATION, auth.clone())));
            let response = handshake(socket).await?.send_request(request).await?;
            if !response.status().is_success() {
                return Err(format!("it answered {}", response.status()).into());
            }
            Ok::<_, Box<dyn Error + Send + Sync>>(hyper::upgrade::on(response).await?)
        };
        let tunnel = tunnel
            .await
            .map_err(|error| RunError::new(format!("no tunnel to {}: {error}", authority(url))))?;
        Ok(Box::new(TokioIo::new(tunnel)))
    }

    async fn secure(
        &self,
        url: &Url,
        socket: Box<dyn Socket>,
    ) -> Result<Box<dyn Socket>, RunError> {
        if url.scheme() != "https" {
            return Ok(socket);
        }
        let config = self.tls.get_or_init(|| self.trust.config()).clone().map_err(|error| {
            RunError::new(format!("could not set up TLS: {error}"))
                .help("Install the system's CA certificates, or pass --ca-cert FILE.")
        })?;
        let name = ServerName::try_from(host(url))
            .map_err(|error| RunError::new(format!("{}: {error}", host(url))))?;
        let secured = tokio_rustls::TlsConnector::from(config).connect(name, socket).await;
        Ok(Box::new(secured.map_err(|error| tls::explain(&authority(url), &error))?))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => {
            address.to_canonical().is_loopback() || address.is_unspecified()
        }
        None => false,
    }
}

fn host(url: &Url) -> String {
    url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned()
}

pub(crate) fn authority(url: &Url) -> String {
    format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    )
}

pub(crate) async fn dial(url: &Url) -> Result<TcpStream, RunError> {
    dial_at(url, &resolve(url).await?).await
}

pub(crate) async fn resolve(url: &Url) -> Result<Vec<SocketAddr>, RunError> {
    let name =
        if url.domain().is_some() && is_loopback(url) { "localhost".to_owned() } else { host(url) };
    let found =
        tokio::net::lookup_host((name, url.port_or_known_default().unwrap_or_default())).await;
    found.map(Iterator::collect).map_err(|error| {
        RunError::new(format!("could not resolve the host name {} ({error})", host(url)))
            .help("Check the spelling of the URL, and your network.")
    })
}

async fn dial_at(url: &Url, addresses: &[SocketAddr]) -> Result<TcpStream, RunError> {
    let socket = TcpStream::connect(addresses).await.map_err(|error| match error.kind() {
        ErrorKind::ConnectionRefused => {
            RunError::new(format!("connection refused: nothing is listening on {}", authority(url)))
                .help("Start the server first, and check the port.")
        }
        _ => RunError::new(format!("could not connect to {}: {error}", authority(url))),
    })?;
    let _ = socket.set_nodelay(true);
    Ok(socket)
}

async fn handshake(socket: Box<dyn Socket>) -> hyper::Result<SendRequest<Full<Bytes>>> {
    let (sender, connection) = Builder::new().handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

fn build(
    head: &RequestHead,
    body: &Bytes,
    proxy: Option<&Intercept>,
) -> Result<Request<Full<Bytes>>, http::Error> {
    // An https request travels in a tunnel, and the proxy's credentials must not go down it.
    let proxy = proxy.filter(|_| head.url.scheme() == "http");
    let start = if proxy.is_some() { Position::BeforeScheme } else { Position::BeforePath };
    let mut request =
        Request::builder().method(head.verb.clone()).uri(&head.url[start..Position::AfterQuery]);
    if head.headers.get("host").is_none() {
        request =
            request.header(header::HOST, &head.url[Position::BeforeHost..Position::AfterPort]);
    }
    for (name, value) in &head.headers.0 {
        request = request.header(name, HeaderValue::from_bytes(value)?);
    }
    if let Some(credentials) = proxy.and_then(Intercept::basic_auth) {
        request = request.header(header::PROXY_AUTHORIZATION, credentials);
    }
    request.body(Full::new(body.clone()))
}

fn unbuildable(error: http::Error) -> Failure {
    unreachable(RunError::new(format!("could not build the HTTP request: {error}")))
}

fn unreachable(run_error: RunError) -> Failure {
    Failure::Unreachable(Arc::new(run_error))
}

pub(super) fn broken(error: &hyper::Error) -> Failure {
    let cause = std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).last();
    Failure::Broken(if error.is_parse() {
        "answered with something that is not HTTP/1.1".to_owned()
    } else if error.is_incomplete_message() {
        "closed the connection without answering".to_owned()
    } else {
        format!("broke the connection ({})", cause.unwrap_or(error))
    })
}
