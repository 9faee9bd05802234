//! The HTTP requests of OAuth: guarded, and bounded in size and time.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use mcpassay_model::{Evidence, Origin, RunError, text};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::guard::{self, Zone};
use super::{AUTHORIZATION, Challenge};
use crate::http::{Connector, EVENT_STREAM, Headers, JSON, Method, Reply, RequestHead, resolve};
use crate::{Endpoint, Server, json};

const MAX_BODY_BYTES: usize = 1 << 20;
const REDIRECTS: usize = 3;

/// Speaks to whatever one MCP server names.
pub struct Agent {
    endpoint: Endpoint,
    connector: Connector,
    pub(super) timeout: Duration,
    zone: OnceCell<Zone>,
}

#[derive(Debug)]
pub struct Fetched {
    pub url: Url,
    pub status: u16,
    /// Null if the body is not JSON.
    pub json: Value,
    verb: Method,
    pub location: Option<String>,
    raw: Bytes,
}

/// A URL that did not give what was wanted.
#[derive(Debug)]
pub struct Miss {
    pub url: String,
    pub kind: MissKind,
    /// Follows the URL in a sentence.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MissKind {
    /// We would not go there.
    Forbidden,
    /// Nothing is known of what is there.
    Unreachable,
    /// It answered, with this status.
    Answered(u16),
}

impl Miss {
    pub(super) fn new(url: impl AsRef<str>, kind: MissKind, reason: impl Into<String>) -> Self {
        Self { url: text::shorten(url.as_ref(), 200).into_owned(), kind, reason: reason.into() }
    }

    fn forbidden(url: &Url, why: &str) -> Self {
        Self::new(url, MissKind::Forbidden, format!("was not used, because it {why}"))
    }
}

impl std::fmt::Display for Miss {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", text::one_line(&self.url), self.reason)
    }
}

impl From<Miss> for RunError {
    fn from(miss: Miss) -> Self {
        Self::new(miss.to_string())
    }
}

impl Fetched {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The request line and the body, with the value at `pointer` marked.
    pub fn evidence(&self, pointer: &str) -> [Evidence; 2] {
        let line = format!("{} {}", self.verb, self.url);
        let mark = json::locate(&self.raw, pointer).filter(|_| !pointer.is_empty());
        [
            Evidence::excerpt(Origin::Sent, line.as_bytes(), None),
            Evidence::excerpt(Origin::Received, &self.raw, mark),
        ]
    }
}

impl Server {
    /// None for a stdio server.
    pub fn oauth_agent(&self) -> Option<Agent> {
        Some(Agent {
            endpoint: self.target.endpoint()?.clone(),
            connector: Connector::new(self.options.trust.clone()),
            timeout: self.options.timeout,
            zone: OnceCell::new(),
        })
    }
}

impl Agent {
    /// The MCP endpoint.
    pub fn target(&self) -> &Url {
        &self.endpoint.url
    }

    /// How the MCP endpoint meets a request with no token. None if that is not with a 401.
    pub async fn challenge(&self) -> Result<Option<Challenge>, Miss> {
        let listing = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
        // HTTP+SSE has nothing but a GET at its URL.
        for (verb, body) in [(Method::POST, listing.into()), (Method::GET, Bytes::new())] {
            let accepted = format!("{JSON}, {EVENT_STREAM}");
            let given = self.endpoint.headers.iter().map(|(name, value)| (&**name, &**value));
            let headers = [("content-type", JSON), ("accept", &*accepted)]
                .into_iter()
                .chain(given.filter(|(name, _)| !name.eq_ignore_ascii_case(AUTHORIZATION)));
            let head = RequestHead::new(verb, self.target(), headers);
            let response = self.in_time(&head.url, self.send(&head, &body, &[])).await?;
            match response.status().as_u16() {
                401 => {
                    let headers = Headers::from(response.headers());
                    return Ok(Some(Challenge::of(&headers).unwrap_or_default()));
                }
                404 | 405 => {}
                _ => break,
            }
        }
        Ok(None)
    }

    /// Each redirect is checked as the first URL was.
    pub async fn get(&self, url: &Url) -> Result<Fetched, Miss> {
        let mut fetched = self.get_once(url).await?;
        for _ in 0..REDIRECTS {
            let location = fetched.location.as_ref().filter(|_| fetched.status / 100 == 3);
            let Some(next) = location.and_then(|to| fetched.url.join(to).ok()) else { break };
            fetched = self.get_once(&next).await?;
        }
        Ok(fetched)
    }

    pub async fn get_once(&self, url: &Url) -> Result<Fetched, Miss> {
        self.fetch(RequestHead::new(Method::GET, url, [("accept", JSON)]), Bytes::new()).await
    }

    /// No redirect is followed, since the body holds secrets.
    pub async fn post(
        &self,
        url: &Url,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<Fetched, Miss> {
        let headers = [("accept", JSON)].into_iter().chain(headers.iter().copied());
        self.fetch(RequestHead::new(Method::POST, url, headers), body.into()).await
    }

    /// The addresses of a URL that may be visited. None are given if the choice is not ours to check.
    pub(super) async fn admit(&self, url: &Url) -> Result<Vec<SocketAddr>, Miss> {
        guard::check_form(url).map_err(|why| Miss::forbidden(url, why))?;
        if url.origin() == self.target().origin() {
            return Ok(Vec::new());
        }
        let addresses = match resolve(url).await {
            Ok(addresses) => addresses,
            // Behind a proxy, outside names often resolve only there.
            Err(_) if self.connector.is_proxied(url) => Vec::new(),
            Err(run_error) => return Err(unreachable(url, &run_error.message)),
        };
        let zone = self.zone.get_or_init(async || {
            let own = resolve(self.target()).await.unwrap_or_default();
            own.iter().map(|address| Zone::of(address.ip())).min().unwrap_or(Zone::Public)
        });
        guard::check_addresses(*zone.await, addresses.iter().map(SocketAddr::ip))
            .map_err(|why| Miss::forbidden(url, why))?;
        Ok(addresses)
    }

    async fn fetch(&self, head: RequestHead, body: Bytes) -> Result<Fetched, Miss> {
        let url = &head.url;
        let work = async {
            // The user named this origin, whatever its scheme, and a GET carries no secret.
            let is_named = head.verb == Method::GET && url.origin() == self.target().origin();
            let addresses = if is_named { Vec::new() } else { self.admit(url).await? };
            let response = self.send(&head, &body, &addresses).await?;
            let status = response.status().as_u16();
            let reply = Reply::read(response, MAX_BODY_BYTES).await.map_err(|_| {
                let size = text::size(MAX_BODY_BYTES);
                let reason = format!("sent a body that is cut short or larger than {size}");
                Miss::new(url, MissKind::Answered(status), reason)
            })?;
            Ok(Fetched {
                url: url.clone(),
                status,
                json: reply.json(),
                verb: head.verb.clone(),
                location: reply.headers.get("location").map(String::from),
                raw: reply.body,
            })
        };
        self.in_time(url, work).await
    }

    async fn send(
        &self,
        head: &RequestHead,
        body: &Bytes,
        addresses: &[SocketAddr],
    ) -> Result<http::Response<hyper::body::Incoming>, Miss> {
        let sent = self.connector.send_once(head, body, addresses).await;
        sent.map_err(|failure| Miss::new(&head.url, MissKind::Unreachable, failure.to_string()))
    }

    pub(super) async fn in_time<T>(
        &self,
        url: &Url,
        work: impl Future<Output = Result<T, Miss>>,
    ) -> Result<T, Miss> {
        tokio::time::timeout(self.timeout, work).await.unwrap_or_else(|_| {
            Err(unreachable(url, &format!("no answer within {}", text::duration(self.timeout))))
        })
    }
}

fn unreachable(url: &Url, cause: &str) -> Miss {
    Miss::new(url, MissKind::Unreachable, format!("could not be reached: {cause}"))
}
