//! Which requests a mock answers, and how.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Value, json};

use super::Received;

#[derive(Clone, Debug)]
pub struct Route {
    pub selector: Selector,
    /// Given in turn. The last repeats.
    pub replies: Vec<Reply>,
}

impl Route {
    pub(super) fn reply(&self, served: usize) -> Reply {
        let reply = self.replies.get(served).or(self.replies.last()).cloned();
        reply.unwrap_or(Reply { delay: Duration::ZERO, answer: Answer::empty(StatusCode::OK) })
    }
}

/// What a request must have. The default matches every request.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    /// In capitals.
    pub method: Option<String>,
    pub path: Option<PathPattern>,
    pub query: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    /// The body must be JSON that has at least these members.
    pub json: Option<Value>,
    pub body_contains: Option<String>,
}

impl Selector {
    pub(super) fn matches(&self, request: &Received, body: &[u8]) -> bool {
        let has_json =
            |wanted| serde_json::from_slice(body).is_ok_and(|body| includes(&body, wanted));
        let has_text = |text: &String| memchr::memmem::find(body, text.as_bytes()).is_some();
        self.method.as_ref().is_none_or(|method| *method == request.method)
            && self.path.as_ref().is_none_or(|path| path.matches(request.path()))
            && self.query.iter().all(|pair| request.query().contains(pair))
            && self.headers.iter().all(|(name, value)| request.header(name) == Some(value))
            && self.body_contains.as_ref().is_none_or(has_text)
            && self.json.as_ref().is_none_or(has_json)
    }
}

fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|whole| includes(whole, part)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| includes(a, b))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        _ => whole == part,
    }
}

/// A path in which `*` and `{name}` stand for text within a segment, and `**` for any text.
#[derive(Clone, Debug)]
pub struct PathPattern {
    pub written: String,
    regex: Regex,
}

impl PathPattern {
    pub fn new(written: &str) -> Result<Self, String> {
        let mut regex = String::from("(?s)^");
        let decoded = decode(written);
        let mut rest = decoded.as_str();
        while let Some(at) = rest.find(['*', '{']) {
            regex += &regex::escape(&rest[..at]);
            let (piece, length) = match &rest[at..] {
                wild if wild.starts_with("**") => (".*", 2),
                wild if wild.starts_with('*') => ("[^/]*", 1),
                named => ("[^/]+", named.find('}').ok_or("a { has no closing brace")? + 1),
            };
            regex += piece;
            rest = &rest[at + length..];
        }
        regex += &format!("{}/?$", regex::escape(rest.strip_suffix('/').unwrap_or(rest)));
        let regex = Regex::new(&regex).map_err(|_| "it is too long")?;
        Ok(Self { written: written.to_owned(), regex })
    }

    fn matches(&self, path: &str) -> bool {
        self.regex.is_match(&decode(path))
    }
}

/// An encoded slash stays encoded, since it does not end a segment.
fn decode(path: &str) -> String {
    let segment = |segment| percent_decode_str(segment).decode_utf8_lossy().replace('/', "%2F");
    path.split('/').map(segment).collect::<Vec<_>>().join("/")
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub delay: Duration,
    pub answer: Answer,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Response {
        status: StatusCode,
        headers: HeaderMap,
        body: Bytes,
    },
    /// The request is read, and never answered.
    Hang,
    /// The connection is reset.
    Reset,
    /// A 200 that claims to be JSON, and is not even text.
    Garbage,
}

impl Answer {
    pub fn empty(status: StatusCode) -> Self {
        Self::Response { status, headers: HeaderMap::new(), body: Bytes::new() }
    }

    /// A status with a small JSON body that names it, as APIs send.
    pub fn error(status: StatusCode) -> Self {
        Self::json(status, &json!({"error": status.canonical_reason().unwrap_or("Error")}))
    }

    pub fn json(status: StatusCode, body: &Value) -> Self {
        let headers = [(CONTENT_TYPE, HeaderValue::from_static("application/json"))];
        Self::Response {
            status,
            headers: headers.into_iter().collect(),
            body: body.to_string().into(),
        }
    }

    /// It does not repeat the request, which a check for reflected text would then find.
    pub(super) fn no_route(mock: &str, request: &Received) -> Self {
        let error = format!("no route of the mock {mock} matches this {} request", request.method);
        Self::json(StatusCode::NOT_FOUND, &json!({"error": error}))
    }

    pub(super) fn status(&self) -> Option<u16> {
        match self {
            Self::Response { status, .. } => Some(status.as_u16()),
            Self::Garbage => Some(200),
            Self::Hang | Self::Reset => None,
        }
    }

    pub(super) fn word(&self) -> String {
        match self {
            Self::Response { status, .. } => status.as_str(),
            Self::Hang => "hang",
            Self::Reset => "reset",
            Self::Garbage => "garbage",
        }
        .to_owned()
    }
}

/// Trouble that is laid over a mock's routes.
#[derive(Clone, Debug, Default)]
pub struct MockFault {
    pub delay: Duration,
    /// None lets the routes answer, after the delay.
    pub answer: Option<Answer>,
    /// How many requests it strikes. None is all.
    pub times: Option<usize>,
    pub selector: Selector,
}

impl MockFault {
    pub fn status(status: u16) -> Self {
        Answer::error(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY)).into()
    }

    /// 429, with `Retry-After`.
    pub fn rate_limited(retry_after_seconds: u64) -> Self {
        let mut answer = Answer::error(StatusCode::TOO_MANY_REQUESTS);
        if let Answer::Response { headers, .. } = &mut answer {
            headers.insert(RETRY_AFTER, retry_after_seconds.into());
        }
        answer.into()
    }

    pub fn delay(delay: Duration) -> Self {
        Self { delay, ..Self::default() }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times: Some(times), ..self }
    }
}

impl From<Answer> for MockFault {
    fn from(answer: Answer) -> Self {
        Self { answer: Some(answer), ..Self::default() }
    }
}
