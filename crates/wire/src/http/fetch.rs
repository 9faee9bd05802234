//! One HTTP request to something other than the server under test, bounded in size and time.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use mcpassay_model::text;
use serde_json::Value;
use url::Url;

use super::{Connector, Headers, Method, RequestHead, authority};
use crate::Failure;

/// A whole response, of any status.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    pub body: Bytes,
}

/// Why no whole response came. Its text is a clause that names only the host, since the rest of
/// a URL may be a secret.
#[derive(Clone, Debug, PartialEq)]
pub struct FetchError {
    pub kind: FetchErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FetchErrorKind {
    /// Nothing was sent.
    Unreachable,
    /// The request may have arrived, but the response did not, or not whole.
    Broken,
    TimedOut,
    TooLarge,
}

impl fmt::Display for FetchError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl RequestHead {
    /// With our `User-Agent`, unless the headers have one.
    pub fn new<'h>(
        verb: Method,
        url: &Url,
        headers: impl IntoIterator<Item = (&'h str, &'h str)>,
    ) -> Self {
        let named = |(name, value): (&str, &str)| (name.to_lowercase(), value.into());
        let mut headers = Headers(headers.into_iter().map(named).collect());
        if headers.get("user-agent").is_none() {
            let own = ("user-agent", concat!("mcpassay/", env!("CARGO_PKG_VERSION")));
            headers.0.insert(0, named(own));
        }
        Self { verb, url: url.clone(), headers }
    }
}

impl Connector {
    /// On a connection of its own. No redirect is followed, since the request may hold secrets.
    pub async fn fetch(
        &self,
        head: &RequestHead,
        body: impl Into<Bytes>,
        timeout: Duration,
        largest_body: usize,
    ) -> Result<Reply, FetchError> {
        let (body, host) = (body.into(), authority(&head.url));
        let error = |kind, what_happened: String| FetchError {
            kind,
            message: format!("{host} {what_happened}"),
        };
        let work = async {
            let response = self.send_once(head, &body, &[]).await.map_err(|failure| {
                let kind = match failure {
                    Failure::Unreachable(_) => FetchErrorKind::Unreachable,
                    _ => FetchErrorKind::Broken,
                };
                error(kind, failure.to_string())
            })?;
            Reply::read(response, largest_body).await.map_err(|kind| match kind {
                FetchErrorKind::TooLarge => {
                    error(kind, format!("sent a body of more than {}", text::size(largest_body)))
                }
                _ => error(kind, "sent a body that is cut short".to_owned()),
            })
        };
        tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| {
            let what_happened = format!("did not answer within {}", text::duration(timeout));
            Err(error(FetchErrorKind::TimedOut, what_happened))
        })
    }
}

impl Reply {
    pub(crate) async fn read(
        response: http::Response<Incoming>,
        largest_body: usize,
    ) -> Result<Self, FetchErrorKind> {
        let (parts, body) = response.into_parts();
        let body = Limited::new(body, largest_body).collect().await.map_err(|error| {
            let is_too_large = error.is::<LengthLimitError>();
            if is_too_large { FetchErrorKind::TooLarge } else { FetchErrorKind::Broken }
        })?;
        let headers = Headers::from(&parts.headers);
        Ok(Self { status: parts.status.as_u16(), headers, body: body.to_bytes() })
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        let body = self.body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&self.body);
        serde_json::from_slice(body).unwrap_or_default()
    }
}
