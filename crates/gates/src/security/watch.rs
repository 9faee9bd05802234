//! Reading all that the server sends, to whichever gate, for leaks and for orders to the model.
//!
//! Replies are searched for the server's own secrets in every run. The rest needs the security gate.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_engine::Plan;
use mcpassay_engine::draft::subject_of;
use mcpassay_engine::prelude::*;
use mcpassay_engine::store::FindingStore;
use mcpassay_model::security::{find_frames, find_keys};
use mcpassay_model::{GateId, MASK, Origin, Redactor};
use mcpassay_wire::oauth::AUTHORIZATION;
use mcpassay_wire::{Event, Launch, Observer, Purpose, Received, Sent, Target, lock};

use super::given_secrets::Given;
use super::poison;
use super::strings::each_string;

/// Bytes of text in one message, of stderr in a run, and in a run altogether.
const MESSAGE_BUDGET: usize = 4 << 20;
const STDERR_BUDGET: usize = 4 << 20;
const RUN_BUDGET: usize = 128 << 20;
/// Of stderr, kept so that a secret is seen though it is written in two pieces.
const OVERLAP: usize = 2048;
const LEAD_IN: usize = 80;
const MAX_KEYS: usize = 200;
/// Of a request whose odd text is noted.
const MAX_REMEMBERED_LENGTH: usize = 64 << 10;
/// Members that are meant to be opaque.
const OPAQUE: [&str; 4] = ["/blob", "/requestState", "/nextCursor", "/src"];

rules! {
    gate: SECURITY;

    SECRET: "security-secret-leak", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/200.html",
        cwe: [200, 532], owasp: [1],
        expects: "No secret that the server was given appears in a result, an error, a log or on stderr.",
        why: "Results go to the model and its provider, and hosts keep logs that users paste into bug reports.",
        repair: "Leave settings and request headers out of errors and logs, or mask them first. Replace the secret that leaked.",
    }

    KEY: "security-key-leak", Warning, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/200.html",
        cwe: [200], owasp: [1],
        expects: "Nothing that the server sends has the form of a known kind of key.",
        why: "If it is a real key, the model, its provider and the host's logs now have it.",
        repair: "Mask keys before returning or logging data, and replace this one if it is real.",
    }

    TRACE: "security-stack-trace", Warning, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/209.html",
        cwe: [209], owasp: [10],
        expects: "Results, errors and log notifications hold no stack traces. One on stderr is a note.",
        why: "A trace shows a caller the server's paths, libraries and code, and gives a model nothing to act on.",
        repair: "Catch the exception, and answer with one sentence about what to change.",
    }
}

pub struct Watch {
    state: Mutex<State>,
    /// How the server is started, if we keep keys of ours from it.
    launch: Option<Launch>,
}

struct State {
    recorder: CheckRecorder,
    redactor: Arc<Redactor>,
    given: Given,
    /// Whether the security gate is planned.
    reads_all: bool,
    /// The names of the given secrets that our own requests have held, which a server may store and give back.
    sent_secrets: HashSet<String>,
    /// The keys that the redactor has been taught.
    keys: HashSet<String>,
    /// The credentials that probes have made up, which a server may quote.
    forged: Vec<String>,
    has_sent_query: bool,
    /// The odd pieces of text that our own arguments have had, which a server may store and give back.
    ours: HashSet<String>,
    tools: HashSet<String>,
    stderr: HashMap<u32, Vec<u8>>,
    stderr_budget: usize,
    budget: usize,
}

/// Where a text was seen.
struct Place<'a> {
    subject: &'a str,
    /// Such as `the result`.
    channel: &'a str,
    pointer: &'a str,
    origin: Origin,
    request: Option<&'a Sent>,
}

impl Watch {
    pub fn new(plan: &Plan, target: &Target, store: &Arc<FindingStore>) -> Self {
        let state = State {
            recorder: CheckRecorder { store: store.clone(), revision: None, transport: None },
            redactor: plan.redactor.clone(),
            given: Given::of(target),
            reads_all: plan.gates.contains(&GateId::SECURITY),
            sent_secrets: HashSet::new(),
            keys: HashSet::new(),
            forged: Vec::new(),
            has_sent_query: false,
            ours: HashSet::new(),
            tools: HashSet::new(),
            stderr: HashMap::new(),
            stderr_budget: STDERR_BUDGET,
            budget: RUN_BUDGET,
        };
        let launch = target.launch().filter(|launch| !launch.withheld().is_empty()).cloned();
        Self { state: Mutex::new(state), launch }
    }

    /// The names of the given secrets that are in a text.
    pub fn secrets_in(&self, text: &str) -> Vec<String> {
        let state = lock(&self.state);
        let certain = state.given.find(text).into_iter().filter(|sighting| !sighting.is_doubtful);
        certain.map(|sighting| sighting.name.to_owned()).collect()
    }

    /// Passes the rules that nothing has broken so far.
    pub fn conclude(&self) {
        let state = lock(&self.state);
        [&KEY, &TRACE].into_iter().for_each(|rule| state.recorder.pass(rule));
        if !state.recorder.store.entries().findings.contains_key(SECRET.id) {
            state.in_revision().pass(&SECRET);
        }
        if state.budget == 0 || state.stderr_budget == 0 {
            let (subject, help) = ("further output".to_owned(), "Have the server send less.");
            let reason = "the server sent more than is read for leaks";
            state.recorder.store.untested(GateId::SECURITY, subject, reason, None, help);
        }
    }
}

impl Observer for Watch {
    fn observe(&self, connection: u32, _: Duration, event: &Event) {
        let mut state = lock(&self.state);
        if let Some(help) = self.launch.as_ref().and_then(|it| it.withheld_help(&complaint(event)?))
        {
            let (subject, reason) =
                ("what needs a key".to_owned(), "the server asks for a key that it did not get");
            state.recorder.store.untested(GateId::SMOKE, subject, reason, None, &help);
        }
        match event {
            Event::Sent(sent) => state.sent(sent),
            Event::Received(message) if state.reads_all || state.is_searched(message) => {
                state.message(message)
            }
            _ if !state.reads_all => {}
            Event::Stray(stray) => {
                let request = stray.channel.response().map(|response| &*response.request);
                let channel = if request.is_some() { "an HTTP response" } else { "stdout" };
                let origin = Origin::Received;
                let place = Place { subject: "server", channel, pointer: "", origin, request };
                let text =
                    String::from_utf8_lossy(&stray.raw[..stray.raw.len().min(MESSAGE_BUDGET)]);
                if spend(&mut state.budget, text.len()) {
                    state.leaks(&text, &place);
                }
            }
            Event::Stderr(chunk) => state.stderr(connection, chunk),
            Event::Exited(_) => drop(state.stderr.remove(&connection)),
            _ => {}
        }
    }
}

/// The start of an error, or of what the server wrote to stderr.
fn complaint(event: &Event) -> Option<Cow<'_, str>> {
    let is_error = |json: &Value| json["error"].is_object() || json["result"]["isError"] == true;
    let bytes: &[u8] = match event {
        Event::Stderr(chunk) => chunk,
        Event::Received(message) if is_error(message.json()) => &message.raw,
        _ => return None,
    };
    Some(String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_REMEMBERED_LENGTH)]))
}

fn spend(budget: &mut usize, bytes: usize) -> bool {
    let had_any = *budget > 0;
    *budget = budget.saturating_sub(bytes);
    had_any
}

impl State {
    /// For the rule that is checked in every run, and so in each revision.
    fn in_revision(&self) -> CheckRecorder {
        let revision = self.recorder.store.entries().server.revisions.last().copied();
        CheckRecorder { revision, ..self.recorder.clone() }
    }

    fn is_searched(&self, message: &Received) -> bool {
        !self.given.is_empty() && message.request().is_some()
    }

    fn sent(&mut self, sent: &Sent) {
        if sent.raw.len() < MAX_REMEMBERED_LENGTH {
            let secrets = self.given.find(&String::from_utf8_lossy(&sent.raw));
            self.sent_secrets.extend(secrets.into_iter().map(|it| it.name.to_owned()));
        }
        let is_odd = || !sent.raw.is_ascii() || memchr::memmem::find(&sent.raw, b"\\u").is_some();
        if self.reads_all
            && sent.method() == "tools/call"
            && sent.raw.len() < MAX_REMEMBERED_LENGTH
            && is_odd()
        {
            poison::each_sign(&sent.params()["arguments"], &|_| true, &mut |sign, _, text| {
                if self.ours.len() < MAX_KEYS {
                    self.ours.insert(sign.marked(text).to_owned());
                }
            });
        }
        let query = sent.http.as_ref().and_then(|head| head.url.query());
        self.has_sent_query |= query.is_some_and(|query| query.contains("token="));
        let Some(header) = sent.http.as_ref().and_then(|it| it.headers.bytes(AUTHORIZATION)) else {
            return;
        };
        if sent.purpose != Purpose::Probe {
            return self.given.learn_token(header);
        }
        let header = String::from_utf8_lossy(header);
        if self.forged.len() < MAX_KEYS && self.forged.iter().all(|known| *known != header) {
            self.forged.push(header.into_owned());
        }
    }

    fn stderr(&mut self, connection: u32, chunk: &[u8]) {
        if !spend(&mut self.stderr_budget, chunk.len()) {
            return;
        }
        let mut bytes = self.stderr.remove(&connection).unwrap_or_default();
        bytes.extend(chunk);
        let (channel, origin) = ("stderr", Origin::Stderr);
        let place = Place { subject: "server", channel, pointer: "", origin, request: None };
        self.leaks(&String::from_utf8_lossy(&bytes), &place);
        let line = memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1);
        bytes.drain(..line.max(bytes.len().saturating_sub(OVERLAP)));
        self.stderr.insert(connection, bytes);
    }

    fn message(&mut self, message: &Received) {
        let (json, request) = (message.json(), message.request().map(AsRef::as_ref));
        let method = request.map_or_else(|| message.method().unwrap_or_default(), Sent::method);
        if method == "tools/list" && self.budget > 0 {
            let tools = json["result"]["tools"].as_array().into_iter().flatten();
            self.tools.extend(tools.filter_map(|tool| tool["name"].as_str()).map(str::to_owned));
        }
        let channel = match method {
            "notifications/message" => "a log notification",
            _ if request.is_none() => "a message",
            _ if json["error"].is_object() || json["result"]["isError"] == true => "an error",
            _ => "a result",
        };
        let is_for_model = matches!(
            method,
            "tools/call"
                | "prompts/get"
                | "resources/read"
                | "tasks/get"
                | "tasks/result"
                | "sampling/createMessage"
        );
        let is_about_one = matches!(method, "tools/call" | "prompts/get" | "resources/read");
        let subject =
            request.filter(|_| is_about_one).map_or_else(|| "server".to_owned(), subject_of);
        let mut budget = MESSAGE_BUDGET.min(self.budget);

        self.budget = self.budget.saturating_sub(message.raw.len().min(MESSAGE_BUDGET));
        each_string(json, &mut |pointer, text| {
            let text = &text[..text.floor_char_boundary(budget)];
            budget -= text.len();
            let is_media = pointer.ends_with("/data") && pointer.contains("/content");
            if text.len() < 8 || is_media {
                return;
            }
            let origin = Origin::Received;
            let place = Place { subject: &subject, channel, pointer, origin, request };
            self.leaks(text, &place);
            let is_for_host =
                pointer.starts_with("/result/_meta") || pointer == "/result/resultType";
            if self.reads_all && is_for_model && !is_for_host && !place.is_opaque() {
                self.orders(text, &place);
            }
        });
    }

    fn orders(&self, text: &str, place: &Place) {
        let is_own = |name: &str| self.tools.contains(name);
        let mut signs = poison::signs(text, true, &is_own);
        signs.retain(|sign| !self.ours.contains(sign.marked(text)));
        if let Some(request) = place.request.filter(|_| !signs.is_empty()) {
            // An echo of what we sent is not the server's word.
            poison::each_sign(request.params(), &is_own, &mut |ours, _, _| {
                signs.retain(|sign| (sign.rule.id, sign.cause) != (ours.rule.id, ours.cause));
            });
        }
        for sign in signs {
            let mut told = sign.draft(place.subject, &place.to_string(), text);
            told.proofs.insert(0, Box::new(|| Vec::from_iter(place.request.map(Sent::evidence))));
            self.recorder.fail(sign.rule, told);
        }
    }

    fn leaks(&mut self, text: &str, place: &Place) {
        let has_sent_query = self.has_sent_query;
        let is_echo = |range: &Range<usize>| {
            let sent = place.request.map_or(&[][..], |request| &request.raw);
            memchr::memmem::find(sent, text[range.clone()].as_bytes()).is_some()
                // One probe puts the token in the URL, which servers log.
                || has_sent_query && text[..range.start].ends_with("token=")
        };
        let keys = if place.is_opaque() || !self.reads_all { Vec::new() } else { find_keys(text) };
        let known = if keys.is_empty() { Vec::new() } else { self.given.find(text) };
        let is_given = |key: &Range<usize>| {
            known.iter().any(|it| it.range.start < key.end && key.start < it.range.end)
        };
        let keys: Vec<_> = keys.into_iter().filter(|key| !is_given(&key.range)).collect();
        for key in keys.into_iter().take(MAX_KEYS) {
            let value = &text[key.range.clone()];
            if is_echo(&key.range) || self.forged.iter().any(|header| header.contains(value)) {
                continue;
            }
            // Any other finding may show this message too.
            if self.keys.len() < MAX_KEYS && self.keys.insert(value.to_owned()) {
                self.redactor.learn_late(value);
            }
            let what = format!("what looks like {}", key.kind);
            self.recorder.fail(&KEY, place.leak(text, key.range.start, &what));
        }
        for sighting in self.given.find(text).into_iter().filter(|it| !is_echo(&it.range)) {
            // A tool that is there to show the environment shows whatever our own had in it.
            let is_asked_for =
                sighting.is_inherited && place.subject.to_lowercase().contains("env");
            let what = format!("the value of {}", sighting.name);
            let draft = place.leak(text, sighting.range.start, &what);
            let is_milder =
                is_asked_for || sighting.is_doubtful || self.sent_secrets.contains(sighting.name);
            self.in_revision().fail(&SECRET, draft.at_most_if(is_milder, Severity::Warning));
        }
        if self.reads_all
            && let Some(frame) = find_frames(text).into_iter().next().filter(|it| !is_echo(it))
        {
            let draft = FindingDraft::new(place.subject, format!("{place} holds a stack trace"))
                .cause(if place.subject == "server" { place.channel } else { "" })
                .evidence(place.request.map(Sent::evidence))
                .proof(|| vec![Evidence::excerpt(place.origin, text.as_bytes(), Some(frame))]);
            self.recorder
                .fail(&TRACE, draft.at_most_if(place.origin == Origin::Stderr, Severity::Note));
        }
    }
}

impl Place<'_> {
    fn is_opaque(&self) -> bool {
        OPAQUE.iter().any(|member| self.pointer.ends_with(member))
    }

    /// Shows only the words just before the secret, since more may lie around it than we can recognise.
    fn leak<'a>(&'a self, text: &'a str, at: usize, what: &str) -> FindingDraft<'a> {
        let shown = move || {
            let before = &text[text.ceil_char_boundary(at.saturating_sub(LEAD_IN))..at];
            let line = before.rsplit(['\n', ',']).next().unwrap_or_default();
            let lead_in = format!("{}{line}", text::ELLIPSIS);
            let mark = lead_in.len()..lead_in.len() + MASK.len();
            let shown = format!("{lead_in}{MASK}{}", text::ELLIPSIS);
            vec![Evidence::excerpt(self.origin, shown.as_bytes(), Some(mark))]
        };
        let channel = if self.subject == "server" { self.channel } else { "" };
        FindingDraft::new(self.subject, format!("{self} holds {what}"))
            .cause(format!("{channel} {what}"))
            .proof(|| Vec::from_iter(self.request.map(Sent::evidence)))
            .proof(shown)
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.pointer {
            "" => f.write_str(self.channel),
            pointer => write!(f, "{} in {}", text::shorten(pointer, 160), self.channel),
        }
    }
}
