//! The wire log: the transcript as the page shows it, with findings as they arise.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_engine::FindingFeed;
use mcpassay_model::{Evidence, Finding, Redactor, text};
use mcpassay_wire::{Event, Failure, Observer, Received, lock};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::tab::Tab;

/// Bytes of one message that are shown.
const SHOWN: usize = 32 << 10;
/// More is masked than is shown, so that no secret is cut in half first.
const MASKED: usize = 4 * SHOWN;

pub struct Log {
    tab: Arc<Tab>,
    job: u64,
    redactor: Arc<Redactor>,
    /// Gets what the server sends of its own accord. A flood loses some.
    initiatives: mpsc::Sender<Arc<Received>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lines: u64,
    feed: Option<FindingFeed>,
    /// An unfinished line of stderr. Masking needs whole lines.
    stderr: Vec<u8>,
}

impl Log {
    pub fn new(
        tab: Arc<Tab>,
        job: u64,
        redactor: Arc<Redactor>,
        initiatives: mpsc::Sender<Arc<Received>>,
    ) -> Self {
        Self { tab, job, redactor, initiatives, state: Mutex::default() }
    }

    pub fn follow(&self, feed: FindingFeed) {
        lock(&self.state).feed = Some(feed);
    }

    /// Passive findings are told by themselves. This is for those of a listing.
    pub fn tell_findings(&self) {
        let fresh = lock(&self.state).feed.as_mut().map(FindingFeed::fresh).unwrap_or_default();
        for finding in fresh.into_iter().filter(|_| !self.tab.is_behind()) {
            let finding = masked(finding, &self.redactor);
            self.tab.tell("finding", json!({"job": self.job, "finding": finding}));
        }
    }

    fn line(&self, at: Duration, way: &str, title: &str, head: Option<String>, bytes: &[u8]) {
        let number = {
            let mut state = lock(&self.state);
            state.lines += 1;
            state.lines
        };
        if self.tab.is_behind() {
            return;
        }
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MASKED)]);
        let start = self.redactor.mask_log(&start);
        let line = json!({
            "job": self.job,
            "number": number,
            // Rounded as in a finding's evidence, by which the page finds the line.
            "at_ms": Evidence::observed("").at(at).at_ms,
            "way": way,
            "title": text::shorten(&self.redactor.mask(title), 200),
            "head": head.map(|head| self.redactor.mask_log(&head).into_owned()),
            "text": start[..start.floor_char_boundary(SHOWN)],
            "whole_size": (bytes.len() > SHOWN).then(|| text::size(bytes.len())),
        });
        self.tab.tell("line", line);
    }

    fn received(&self, message: &Arc<Received>) {
        let json = message.json();
        let title = message.method().map(str::to_owned).unwrap_or_else(|| {
            let kind = if json["error"].is_null() { "result" } else { "error" };
            message.request().map_or(kind.to_owned(), |sent| format!("{kind} of {}", sent.method()))
        });
        let head = message.channel.response().map(|response| response.evidence(None).text);
        if message.batch_index.is_none_or(|index| index == 0) {
            self.line(message.at, "received", &title, head, &message.raw);
        }
        if message.method().is_some() && message.raw.len() <= 1 << 20 {
            drop(self.initiatives.try_send(message.clone()));
        }
    }

    fn stderr(&self, at: Duration, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            let whole = {
                let partial = &mut lock(&self.state).stderr;
                partial.extend(piece.iter().take(MASKED.saturating_sub(partial.len())));
                piece.ends_with(b"\n").then(|| std::mem::take(partial))
            };
            whole.iter().for_each(|line| self.line(at, "stderr", "", None, line.trim_ascii_end()));
        }
    }
}

impl Observer for Log {
    fn observe(&self, _: u32, at: Duration, event: &Event) {
        let note = |words: String| self.line(at, "observed", "", None, words.as_bytes());
        match event {
            Event::Connected(transport) => note(format!("new connection over {transport}")),
            Event::Sent(sent) => {
                let head = sent.http.as_ref().map(|http| http.render(None).0);
                let title = match (&sent.http, &sent.params()["name"]) {
                    (Some(http), _) if sent.raw.is_empty() => http.verb.to_string(),
                    _ if sent.method().is_empty() => "answer".to_owned(),
                    (_, Value::String(name)) => format!("{} {name}", sent.method()),
                    _ => sent.method().to_owned(),
                };
                self.line(sent.at, "sent", &title, head, &sent.raw);
            }
            Event::Response(response) if !response.is_success() => {
                let title = format!("HTTP {}", response.status_line());
                self.line(at, "received", &title, Some(response.evidence(None).text), b"");
            }
            Event::Received(message) => self.received(message),
            Event::Stray(stray) => {
                self.line(stray.at, "received", "not a message", None, &stray.raw)
            }
            Event::Stderr(chunk) => self.stderr(at, chunk),
            Event::Finished(exchange) => {
                if let Some(
                    failure @ (Failure::TimedOut { .. }
                    | Failure::Unreachable(_)
                    | Failure::Broken(_)),
                ) = exchange.failure()
                {
                    note(format!("the server {failure}"));
                }
            }
            Event::OverLimit(exceeded) => note(format!("the server {}", exceeded.what_happened)),
            Event::Exited(exit) => {
                note(format!("the server {exit}"));
                self.tab.tell("exited", json!({"job": self.job}));
            }
            Event::Closed => note("closed".to_owned()),
            Event::Opened(_)
            | Event::Response(_)
            | Event::StreamEvent(..)
            | Event::StreamEnded(_) => {}
        }
        self.tell_findings();
    }
}

pub fn masked(mut finding: Finding, redactor: &Redactor) -> Finding {
    finding.evidence.iter_mut().for_each(|evidence| redactor.mask_evidence(evidence));
    for text in [&mut finding.subject, &mut finding.message, &mut finding.help] {
        redactor.mask_in_place(text);
    }
    // Only a finished record has these whole.
    Finding { reproduce: String::new(), location: None, ..finding }
}
