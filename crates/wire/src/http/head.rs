//! The heads of HTTP requests and responses, kept as they were on the wire.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use mcpassay_model::{Evidence, MASK, Origin};
use url::Url;

use crate::Sent;

pub const EVENT_STREAM: &str = "text/event-stream";
pub const JSON: &str = "application/json";

/// Names are in lower case.
#[derive(Clone, Debug, Default)]
pub struct Headers(pub Vec<(String, Vec<u8>)>);

impl From<&http::HeaderMap> for Headers {
    fn from(map: &http::HeaderMap) -> Self {
        Self(map.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into())).collect())
    }
}

impl Headers {
    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        self.bytes(name).map(String::from_utf8_lossy)
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| &value[..])
    }

    /// Appends a line for each header, and gives the place of the marked one.
    fn render(&self, text: &mut String, marked: Option<&str>) -> Option<Range<usize>> {
        let mut mark = None;
        for (name, value) in &self.0 {
            let value = String::from_utf8_lossy(value);
            text.push('\n');
            let start = text.len();
            *text += &match name.as_str() {
                "cookie" | "set-cookie" => format!("{name}: {MASK}"),
                "authorization" | "proxy-authorization" => {
                    let scheme = value.split_once(' ').map(|(scheme, _)| format!("{scheme} "));
                    format!("{name}: {}{MASK}", scheme.unwrap_or_default())
                }
                _ => format!("{name}: {value}"),
            };
            if marked.is_some_and(|marked| marked.eq_ignore_ascii_case(name)) {
                mark = Some(start..text.len());
            }
        }
        mark
    }
}

#[derive(Clone, Debug)]
pub struct RequestHead {
    pub verb: Method,
    pub url: Url,
    pub headers: Headers,
}

impl RequestHead {
    /// Whether this asks for a stream of the server's messages, rather than delivering one of ours.
    pub fn opens_stream(&self) -> bool {
        self.verb == Method::GET
    }

    pub fn render(&self, marked_header: Option<&str>) -> (String, Option<Range<usize>>) {
        let mut text = format!("{} {}", self.verb, self.url);
        let mark = self.headers.render(&mut text, marked_header);
        (text, mark)
    }
}

#[derive(Debug)]
pub struct Response {
    pub at: Duration,
    pub request: Arc<Sent>,
    pub status: u16,
    pub headers: Headers,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// `404 Not Found`.
    pub fn status_line(&self) -> String {
        let reason =
            StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        format!("{} {}", self.status, reason.unwrap_or_default()).trim_end().to_owned()
    }

    /// The content type in lower case and without parameters; empty if there is none.
    pub fn media_type(&self) -> String {
        let value = self.headers.get("content-type").unwrap_or_default();
        value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub fn is_event_stream(&self) -> bool {
        self.media_type() == EVENT_STREAM
    }

    /// With a header marked, or else the status.
    pub fn evidence(&self, marked_header: Option<&str>) -> Evidence {
        let mut text = format!("HTTP {}", self.status_line());
        let status = "HTTP ".len()..text.len();
        let mark = self.headers.render(&mut text, marked_header).unwrap_or(status);
        Evidence::excerpt(Origin::Received, text.as_bytes(), Some(mark)).at(self.at)
    }
}
