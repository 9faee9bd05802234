//! The requests that a mock received. The server decides how many there are, so few are kept.

use std::collections::VecDeque;
use std::time::Instant;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

const MAX_KEPT: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;
const MAX_BODY_LENGTH: usize = 256 << 10;

#[derive(Clone, Debug)]
pub struct Received {
    pub mock: String,
    pub at: Instant,
    pub method: String,
    /// The path and the query, as sent.
    pub target: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    /// Its first 256 KiB.
    pub body: String,
    /// How many requests were unanswered when it arrived, itself included.
    pub in_flight: usize,
    pub is_routed: bool,
    pub is_faulted: bool,
    /// None if it was left to hang, or its connection was reset.
    pub status: Option<u16>,
    /// The status, or `hang`, `reset` or `garbage`.
    pub answer: String,
}

impl Received {
    pub(super) fn new(mock: &str, head: &http::request::Parts, body: &[u8]) -> Self {
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let headers = head.headers.iter();
        Self {
            mock: mock.to_owned(),
            at: Instant::now(),
            method: head.method.to_string(),
            target: head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned(),
            headers: headers
                .map(|(name, value)| (name.to_string(), lossy(value.as_bytes())))
                .collect(),
            body: lossy(&body[..body.len().min(MAX_BODY_LENGTH)]),
            in_flight: 1,
            is_routed: false,
            is_faulted: false,
            status: None,
            answer: String::new(),
        }
    }

    /// Still percent-encoded.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn query(&self) -> Vec<(String, String)> {
        let query = self.target.split_once('?').map_or("", |(_, query)| query);
        url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers.find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// What a scenario's paths see. `json` is there only if the body is JSON.
    pub fn to_json(&self) -> Value {
        let mut view = json!({
            "method": self.method,
            "path": percent_decode_str(self.path()).decode_utf8_lossy(),
            "query": by_name(self.query()),
            "headers": by_name(self.headers.clone()),
            "body": self.body,
            "status": self.status,
            "matched": self.is_routed,
            "in_flight": self.in_flight,
        });
        if let Ok(body) = serde_json::from_str::<Value>(&self.body) {
            view["json"] = body;
        }
        view
    }

    fn weight(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.len() + value.len() + 48);
        self.target.len() + self.body.len() + headers.sum::<usize>()
    }
}

/// A name that is repeated has a list of values.
fn by_name(pairs: Vec<(String, String)>) -> Map<String, Value> {
    let mut members = Map::new();
    for (name, value) in pairs {
        match members.get_mut(&name) {
            None => drop(members.insert(name, value.into())),
            Some(Value::Array(values)) => values.push(value.into()),
            Some(first) => *first = json!([first.take(), value]),
        }
    }
    members
}

#[derive(Default)]
pub(super) struct Journal {
    kept: VecDeque<Received>,
    bytes: usize,
    pub count: usize,
    pub most_in_flight: usize,
}

impl Journal {
    pub fn add(&mut self, request: Received) {
        self.count += 1;
        self.most_in_flight = self.most_in_flight.max(request.in_flight);
        self.bytes += request.weight();
        self.kept.push_back(request);
        while self.kept.len() > MAX_KEPT || self.bytes > MAX_BYTES {
            self.bytes -= self.kept.pop_front().map_or(self.bytes, |oldest| oldest.weight());
        }
    }

    pub fn after(&self, count: usize) -> Vec<Received> {
        let dropped = self.count - self.kept.len();
        self.kept.iter().skip(count.saturating_sub(dropped)).cloned().collect()
    }
}
