//! `--trace`: the transcript on standard error, masked, one event to a line.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_model::{Redactor, text};
use mcpassay_wire::{Event, Failure, Observer, lock};

use super::console;

/// Bytes of one message that are shown, without and with `--verbose`.
const SHOWN: usize = 4096;
const SHOWN_VERBOSE: usize = 1 << 20;

pub struct Tracer {
    redactor: Arc<Redactor>,
    shown: usize,
    /// Each child's unfinished line of stderr. Masking needs whole lines.
    partial_lines: Mutex<HashMap<u32, Vec<u8>>>,
}

impl Tracer {
    pub fn new(redactor: Arc<Redactor>, verbose: bool) -> Self {
        Self {
            redactor,
            shown: if verbose { SHOWN_VERBOSE } else { SHOWN },
            partial_lines: Mutex::default(),
        }
    }

    fn bytes(&self, bytes: &[u8]) -> String {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(self.shown)]);
        if bytes.len() <= self.shown {
            return start.into_owned();
        }
        format!(
            "{}{} ({} in all)",
            start.trim_end_matches(char::REPLACEMENT_CHARACTER),
            text::ELLIPSIS,
            text::size(bytes.len())
        )
    }

    fn stderr_lines(&self, connection: u32, chunk: &[u8]) -> Vec<String> {
        let mut partial_lines = lock(&self.partial_lines);
        let partial = partial_lines.entry(connection).or_default();
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            partial.extend(piece.iter().take((self.shown + 2).saturating_sub(partial.len())));
            if piece.ends_with(b"\n") {
                lines.push(self.bytes(std::mem::take(partial).trim_ascii_end()));
            }
        }
        lines
    }
}

impl Observer for Tracer {
    fn observe(&self, connection: u32, at: Duration, event: &Event) {
        let head = |text: &str| text.lines().map(str::to_owned).collect::<Vec<_>>();
        let (arrow, lines) = match event {
            Event::Connected(transport) => ("·", vec![format!("new connection over {transport}")]),
            Event::Sent(sent) => {
                let mut lines =
                    sent.http.as_ref().map(|http| head(&http.render(None).0)).unwrap_or_default();
                lines.extend((!sent.raw.is_empty()).then(|| self.bytes(&sent.raw)));
                ("→", lines)
            }
            Event::Response(response) => ("←", head(&response.evidence(None).text)),
            Event::StreamEvent(_, event) if event.name.as_deref() == Some("endpoint") => {
                ("←", head(&event.evidence().text))
            }
            Event::StreamEvent(_, event) => ("←", head(&event.fields())),
            Event::Received(message) if message.batch_index.is_none_or(|index| index == 0) => {
                ("←", vec![self.bytes(&message.raw)])
            }
            Event::Stray(stray) => ("←", vec![self.bytes(&stray.raw)]),
            Event::Stderr(chunk) => ("stderr", self.stderr_lines(connection, chunk)),
            Event::Finished(exchange) => match exchange.failure() {
                None
                | Some(
                    Failure::NoReply(_)
                    | Failure::Closed
                    | Failure::Exited(_)
                    | Failure::OverLimit(_),
                ) => return,
                Some(failure) => ("·", vec![format!("the server {failure}")]),
            },
            Event::OverLimit(exceeded) => {
                ("·", vec![format!("the server {}", exceeded.what_happened)])
            }
            Event::Exited(exit) => ("·", vec![format!("the server {exit}")]),
            Event::Closed => ("·", vec!["closed".to_owned()]),
            Event::Opened(_) | Event::StreamEnded(_) | Event::Received(_) => return,
        };
        let line = |line: &String| {
            format!(
                "{:8.3} #{connection} {arrow} {}\n",
                at.as_secs_f64(),
                text::one_line(&self.redactor.mask_log(line))
            )
        };
        console::tell(&lines.iter().map(line).collect::<String>());
    }
}
