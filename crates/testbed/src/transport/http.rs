//! The listener, and the checks that both HTTP transports share.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::Ipv4Addr;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Map, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

use super::old_sse::OldSse;
use super::response::{Response, refusal, respond, set_header};
use super::streamable::Streamable;
use super::{issuer, protection, tls};
use crate::Transport;
use crate::faults::has;
use crate::process::{AUTHORIZATION, complain, leaked_secrets};
use crate::server::{Server, lock};

const BODY_LIMIT: usize = 64 << 20;
const CORS_HEADERS: &str = "Authorization, Content-Type, Last-Event-ID, MCP-Protocol-Version, Mcp-Session-Id, \
                            Mcp-Method, Mcp-Name, Mcp-Param-Region, Mcp-Param-Shard, Mcp-Param-Zone";

pub type Request = http::Request<Bytes>;

struct Site {
    server: &'static Server,
    streamable: Streamable,
    old_sse: OldSse,
}

pub fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

pub async fn serve(server: &'static Server) -> io::Result<()> {
    let options = &server.options;
    let tls = options.tls.as_deref().map(tls::acceptor).transpose().map_err(io::Error::other)?;
    let address =
        if has("http-local-bind-loopback") { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
    let listener = TcpListener::bind((address, options.port)).await.map_err(|error| {
        io::Error::other(format!("cannot listen on port {}: {error}", options.port))
    })?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    let path = if options.transport == Transport::Sse { "sse" } else { "mcp" };
    writeln!(io::stdout(), "{scheme}://127.0.0.1:{}/{path}", listener.local_addr()?.port())?;
    let site: &Site = Box::leak(Box::new(Site {
        server,
        streamable: Streamable::new(server),
        old_sse: OldSse::default(),
    }));
    loop {
        let (socket, client) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            Err(error) => return Err(error),
        };
        // Even the fault that listens everywhere serves this machine alone.
        if !client.ip().is_loopback() {
            continue;
        }
        let _ = socket.set_nodelay(true);
        let tls = tls.clone();
        tokio::spawn(async move {
            if has("header-names-case-insensitive") && has_unusual_case(&socket).await {
                return site.converse(socket, true).await;
            }
            match tls {
                None => site.converse(socket, false).await,
                Some(tls) => {
                    if let Ok(socket) = tls.accept(socket).await {
                        site.converse(socket, false).await;
                    }
                }
            }
        });
    }
}

/// Peeks for `MCP-METHOD`, because hyper folds the case of header names.
async fn has_unusual_case(socket: &tokio::net::TcpStream) -> bool {
    let mut head = [0; 4096];
    let length = socket.peek(&mut head).await.unwrap_or(0);
    String::from_utf8_lossy(&head[..length]).contains("\r\nMCP-METHOD:")
}

impl Site {
    async fn converse(
        &'static self,
        socket: impl AsyncRead + AsyncWrite + Unpin,
        overlooks_method: bool,
    ) {
        let service =
            hyper::service::service_fn(move |mut request: http::Request<Incoming>| async move {
                if overlooks_method {
                    request.headers_mut().remove("mcp-method");
                }
                Ok::<_, Infallible>(self.answer(request).await)
            });
        let mut connection = hyper::server::conn::http1::Builder::new();
        // Only the first request of a connection can be peeked at.
        connection.keep_alive(!has("header-names-case-insensitive"));
        let _ = connection.serve_connection(TokioIo::new(socket), service).await;
    }

    async fn answer(&'static self, request: http::Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let Ok(body) = Limited::new(body, BODY_LIMIT).collect().await else {
            return refusal("body", 413, "The body is too large or was cut short.");
        };
        let request = Request::from_parts(head, body.to_bytes());
        self.record(&request);
        if has("html-page") {
            let page = "<!doctype html><html><head><title>Tea shop</title></head><body>Welcome!</body></html>";
            return respond("page", 200, &[("content-type", "text/html; charset=utf-8")], page);
        }
        let origin = header(&request, "origin");
        let checks_origin = !has("http-origin-validated") && !has("http-origin-rejected");
        if checks_origin
            && origin.is_some_and(|origin| {
                !origin.split_once("://").is_some_and(|(_, host)| is_local(host))
            })
        {
            if has("http-survives-bad-requests") {
                crate::process::crash();
            }
            return refusal("origin", 403, "This Origin is not allowed.");
        }
        if !header(&request, "host").is_some_and(is_local) && !has("field-host-not-checked") {
            return refusal("host", 403, "This Host is not allowed.");
        }
        let mut response = self.route(&request).await;
        if let Some(origin) = origin {
            set_header(&mut response, "access-control-allow-origin", origin);
            set_header(&mut response, "vary", "Origin");
            if !has("field-cors-hides-session") {
                set_header(
                    &mut response,
                    "access-control-expose-headers",
                    "Mcp-Session-Id, WWW-Authenticate",
                );
            }
        }
        response
    }

    fn record(&self, request: &Request) {
        self.server.journal.received(request.body(), || {
            let text = |value: &http::HeaderValue| json!(String::from_utf8_lossy(value.as_bytes()));
            let headers: Map<_, _> = request.headers().iter().map(|(name, value)| (name.to_string(), text(value))).collect();
            json!({"method": request.method().as_str(), "path": request.uri().to_string(), "headers": headers})
        });
        if let Some(credentials) = header(request, "authorization")
            .filter(|_| has("leaks-secrets") || has("log-no-secrets"))
        {
            credentials.clone_into(&mut lock(&AUTHORIZATION));
            complain(&format!("request with {}\n", leaked_secrets()));
        }
    }

    async fn route(&'static self, request: &Request) -> Response {
        let (method, path) = (request.method().as_str(), request.uri().path());
        let is_old = self.server.options.transport == Transport::Sse;
        let endpoint = if has("redirect-slash") { "/mcp/" } else { "/mcp" };
        let is_known = if is_old { matches!(path, "/sse" | "/messages") } else { path == endpoint };
        let options = &self.server.options;
        let denial =
            || protection::denial(options, request).filter(|_| is_known && method != "OPTIONS");
        if let Some(response) = issuer::serve(options, request).or_else(denial) {
            return response;
        }
        match (method, path) {
            (_, "/mcp") if !is_known && !is_old => {
                respond("redirect", 307, &[("location", endpoint)], "")
            }
            _ if !is_known => refusal("path", 404, "Not found."),
            ("OPTIONS", _) => {
                let allowed = [
                    ("access-control-allow-methods", "GET, POST, DELETE"),
                    ("access-control-allow-headers", CORS_HEADERS),
                ];
                respond("preflight", 204, &allowed, "")
            }
            _ if options.oauth.is_some() && !is_old => {
                protection::personalize(request, self.streamable.serve(request).await).await
            }
            _ if !self.is_authorized(request) => respond(
                "unauthorized",
                401,
                &[("www-authenticate", "Bearer realm=\"testbed\"")],
                "",
            ),
            _ if !is_old => self.streamable.serve(request).await,
            ("GET", "/sse") => self.old_sse.open(self.server),
            ("POST", "/messages") => self.old_sse.post(request),
            _ => respond(
                "method",
                405,
                &[("allow", if path == "/sse" { "GET" } else { "POST" })],
                "",
            ),
        }
    }

    fn is_authorized(&self, request: &Request) -> bool {
        let Some(token) =
            self.server.options.bearer.as_deref().filter(|_| !has("http-authentication-present"))
        else {
            return true;
        };
        let given = header(request, "authorization").and_then(|value| value.split_once(' '));
        given.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && given == token)
    }
}

/// Whether `host` or `host:port` names this machine.
fn is_local(authority: &str) -> bool {
    let host = authority
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(authority, |(host, _)| host);
    ["localhost", "127.0.0.1", "[::1]"].iter().any(|local| host.eq_ignore_ascii_case(local))
}
