//! What happens on a connection, as the transcript reports it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mcpassay_model::{Evidence, Origin, Revision, Transport};
use serde_json::Value;

use crate::http::{RequestHead, Response, SseEvent};
use crate::json::{self, Parsed, SyntaxError};
use crate::{Exchange, Exit, LimitExceeded, Opening};

#[derive(Clone, Debug)]
pub enum Event {
    Connected(Transport),
    /// A revision was agreed, by handshake or by discovery.
    Opened(Arc<Opening>),
    Sent(Arc<Sent>),
    Response(Arc<Response>),
    /// An event of an SSE stream. The message in it follows as `Received`.
    StreamEvent(Arc<Response>, Arc<SseEvent>),
    /// The server ended a response's body.
    StreamEnded(Arc<Response>),
    Received(Arc<Received>),
    Stray(Arc<Stray>),
    /// Something that we sent has its answer, or will never have one.
    Finished(Exchange),
    OverLimit(LimitExceeded),
    /// A piece of a child's stderr; of its stdout too, if it serves HTTP.
    Stderr(Bytes),
    Exited(Exit),
    Closed,
}

/// Why something was sent, which decides how its answer is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A correct message, which the server must deal with.
    Ordinary,
    /// Finding out what the server speaks. It is checked only if the server takes it up.
    Detection,
    /// A test, perhaps wrong on purpose. Whoever sent it checks a rejection or a silence.
    Probe,
}

#[derive(Debug)]
pub struct Sent {
    /// Since the run began.
    pub at: Duration,
    pub raw: Bytes,
    /// Null if the bytes are not JSON.
    pub json: Value,
    pub http: Option<RequestHead>,
    pub revision: Option<Revision>,
    pub purpose: Purpose,
}

impl Sent {
    /// Empty if there is none.
    pub fn method(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    pub fn params(&self) -> &Value {
        &self.json["params"]
    }

    /// The id of a request; none for a notification or one of our responses.
    pub fn id(&self) -> Option<&Value> {
        self.json.get("id").filter(|_| !is_response(&self.json))
    }

    /// Whether this is a probe in which a server may fail to find a request, and so an id.
    pub(crate) fn is_malformed(&self) -> bool {
        let has_bad_envelope = || {
            self.json["jsonrpc"] != "2.0"
                || self.json.get("params").is_some_and(|params| !params.is_object())
        };
        self.purpose == Purpose::Probe
            && !self.raw.is_empty()
            && (self.method().is_empty() || self.id().is_some() && has_bad_envelope())
    }

    /// Whether this is a request with this id, or a batch that holds one.
    pub(crate) fn has_id(&self, id: &Value) -> bool {
        let mut batch = self.json.as_array().into_iter().flatten();
        self.id() == Some(id) || batch.any(|request| request.get("id") == Some(id))
    }

    pub fn progress_token(&self) -> Option<&Value> {
        self.params()["_meta"].get(crate::meta::PROGRESS_TOKEN)
    }

    /// The body, or the request line if there is no body.
    pub fn evidence(&self) -> Evidence {
        match &self.http {
            Some(_) if self.raw.is_empty() => self.full_evidence(None),
            _ => Evidence::excerpt(Origin::Sent, &self.raw, None).at(self.at),
        }
    }

    /// With the HTTP headers, of which one may be marked.
    pub fn full_evidence(&self, marked_header: Option<&str>) -> Evidence {
        let Some(head) = &self.http else { return self.evidence() };
        let (mut text, mark) = head.render(marked_header);
        if !self.raw.is_empty() {
            text += "\n\n";
            text += &self.evidence().text;
        }
        Evidence::excerpt(Origin::Sent, text.as_bytes(), mark).at(self.at)
    }
}

#[derive(Clone, Debug)]
pub enum Channel {
    Stdout,
    /// The body of this response, whether JSON or a stream.
    Http(Arc<Response>),
}

impl Channel {
    pub fn response(&self) -> Option<&Arc<Response>> {
        match self {
            Self::Stdout => None,
            Self::Http(response) => Some(response),
        }
    }
}

/// How a message departed from one message to a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    SeveralLines,
    SharedLine,
    NoNewline,
}

/// How a response relates to what we sent.
#[derive(Clone, Debug)]
pub enum Pairing {
    /// It is a request or a notification, or it answers nothing that we know of.
    None,
    Answers(Arc<Sent>),
    /// Its id is wrong, but nothing else answered this request.
    Misaddressed(Arc<Sent>),
    /// The request already had its answer.
    Repeats(Arc<Sent>),
    /// We had cancelled the request or given up on it.
    Late(Arc<Sent>),
    /// It has no id, and this notification or unreadable message is the last that it could be for.
    Follows(Arc<Sent>),
}

#[derive(Debug)]
pub struct Received {
    pub at: Duration,
    pub raw: Bytes,
    pub parsed: Parsed,
    pub channel: Channel,
    pub framing: Option<Framing>,
    /// Its place in an array of messages, which `raw` then holds whole.
    pub batch_index: Option<usize>,
    pub pairing: Pairing,
}

impl Received {
    pub fn json(&self) -> &Value {
        &self.parsed.value
    }

    pub fn method(&self) -> Option<&str> {
        self.json()["method"].as_str().filter(|_| !is_response(self.json()))
    }

    /// The request that this is the answer to.
    pub fn request(&self) -> Option<&Arc<Sent>> {
        match &self.pairing {
            Pairing::Answers(sent) | Pairing::Misaddressed(sent) => Some(sent),
            _ => None,
        }
    }

    /// The message, with the value at `pointer` marked unless that is empty.
    pub fn evidence(&self, pointer: &str) -> Evidence {
        let base = self.batch_index.map(|index| format!("/{index}")).unwrap_or_default();
        let mark = json::locate(&self.raw, &(base + pointer)).filter(|_| !pointer.is_empty());
        Evidence::excerpt(Origin::Received, &self.raw, mark).at(self.at)
    }
}

/// Bytes that are not a JSON-RPC message: a line of stdout, an event's data or an HTTP body.
#[derive(Debug)]
pub struct Stray {
    pub at: Duration,
    pub raw: Bytes,
    pub channel: Channel,
    /// None if it is JSON, though not JSON-RPC.
    pub syntax: Option<SyntaxError>,
}

impl Stray {
    /// Whether it was meant to be a message, rather than a log line or a page.
    pub fn is_garbled_message(&self) -> bool {
        let text = self.raw.trim_ascii_start();
        self.syntax.is_some()
            && text.starts_with(b"{")
            && memchr::memmem::find(text, b"jsonrpc").is_some()
    }

    pub fn evidence(&self) -> Evidence {
        let mark = match &self.syntax {
            Some(error) if self.is_garbled_message() => {
                let rest = self.raw.get(error.offset..).unwrap_or_default();
                let word = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
                error.offset..error.offset + word.max(1)
            }
            _ => 0..self.raw.len(),
        };
        Evidence::excerpt(Origin::Received, &self.raw, Some(mark)).at(self.at)
    }
}

pub(crate) fn is_response(message: &Value) -> bool {
    message.get("result").is_some() || message.get("error").is_some()
}

/// Tells a message, however faulty, from a structured log line.
pub(crate) fn is_message(value: &Value) -> bool {
    let Value::Object(members) = value else {
        return value.get(0).is_some_and(|first| first.is_object() && is_message(first));
    };
    let has = |key| members.contains_key(key);
    let is_envelope_key =
        |key: &String| ["id", "method", "params", "result", "error"].contains(&key.as_str());
    has("jsonrpc")
        || (has("id") || has("method") || has("result")) && members.keys().all(is_envelope_key)
}
