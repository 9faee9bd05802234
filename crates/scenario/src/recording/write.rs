//! Writing a recording. Each line goes to the system in one piece, before its message is passed on.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use mcpassay_model::{Redactor, Transport, text};
use mcpassay_wire::json::Parsed;
use mcpassay_wire::{Channel, Event, Observer, lock};
use serde_json::{Value, json};

use super::{FORMAT, KIND, MAX_BYTES, Masker};

pub struct Writer(Mutex<State>);

struct State {
    file: File,
    size: u64,
    masker: Masker,
    transports: HashMap<u32, Transport>,
    messages: usize,
    /// Why nothing more is written. The conversation goes on regardless.
    trouble: Option<String>,
}

impl Writer {
    /// `file` is open for appending. `target` is masked already.
    pub fn new(mut file: File, target: &str, redactor: Arc<Redactor>) -> io::Result<Self> {
        let header = json!({
            "format": FORMAT,
            "kind": KIND,
            "started_at": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            "target": target,
        });
        let size = file.metadata()?.len();
        // An earlier recording may end in half a line.
        let gap = if size == 0 { "" } else { "\n" };
        file.write_all(format!("{gap}{}\n", text::printable_json(&header.to_string())).as_bytes())?;
        let masker = Masker::new(redactor);
        Ok(Self(Mutex::new(State {
            file,
            size,
            masker,
            transports: HashMap::new(),
            messages: 0,
            trouble: None,
        })))
    }

    /// How many messages were written, and why the rest were not.
    pub fn outcome(&self) -> (usize, Option<String>) {
        let state = lock(&self.0);
        (state.messages, state.trouble.clone())
    }
}

impl Observer for Writer {
    fn observe(&self, connection: u32, at: Duration, event: &Event) {
        let state = &mut *lock(&self.0);
        let status = |channel: &Channel| channel.response().map(|response| response.status);
        let (from, status, raw, value) = match event {
            Event::Connected(transport) => {
                state.transports.insert(connection, *transport);
                return;
            }
            Event::Closed => {
                state.transports.remove(&connection);
                return;
            }
            Event::Sent(sent) => {
                for (name, value) in sent.http.iter().flat_map(|head| &head.headers.0) {
                    state.masker.learn_header(name, &String::from_utf8_lossy(value));
                }
                (
                    "client",
                    None,
                    &sent.raw,
                    Some(&sent.json).filter(|json| !json.is_null()).cloned(),
                )
            }
            Event::Received(message) => {
                let value = match message.batch_index {
                    None => Some(message.json().clone()),
                    Some(0) => serde_json::from_slice(&message.raw).ok(),
                    Some(_) => return,
                };
                ("server", status(&message.channel), &message.raw, value)
            }
            Event::Stray(stray) => ("server", status(&stray.channel), &stray.raw, None),
            _ => return,
        };
        if raw.is_empty() || state.trouble.is_some() {
            return;
        }
        let mut line = json!({
            "ms": at.as_millis() as u64,
            "connection": format!("{}-{connection}", std::process::id()),
            "transport": state.transports.get(&connection),
            "from": from,
        });
        if let Some(status) = status {
            line["status"] = status.into();
        }
        let is_plain = !matches!(event, Event::Received(message) if !is_faithful(&message.parsed));
        let (key, content) = state.content(raw, value, is_plain);
        let line = line.to_string();
        state.write(&format!("{},\"{key}\":{content}}}\n", &line[..line.len() - 1]));
    }
}

/// Whether all that the bytes hold is in the value, where it can be searched for secrets.
fn is_faithful(parsed: &Parsed) -> bool {
    parsed.cut.is_none() && parsed.repeated_key.is_none() && parsed.lone_surrogate.is_none()
}

impl State {
    /// A message keeps its own spelling unless something in it is masked.
    fn content(
        &mut self,
        raw: &[u8],
        value: Option<Value>,
        is_plain: bool,
    ) -> (&'static str, String) {
        let Some(mut value) = value else {
            return (
                "text",
                Value::from(self.masker.mask_text(&String::from_utf8_lossy(raw))).to_string(),
            );
        };
        let is_masked = self.masker.mask_message(&mut value);
        let is_json = |text: &&str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        let own = std::str::from_utf8(raw).ok().filter(|_| is_plain && !is_masked).filter(is_json);
        (
            "message",
            own.map_or_else(|| value.to_string(), |own| own.trim().replace(['\r', '\n'], " ")),
        )
    }

    fn write(&mut self, line: &str) {
        let line = text::printable_json(line);
        self.size += line.len() as u64;
        // Room is left for headers.
        if self.size > MAX_BYTES - (1 << 20) {
            self.trouble =
                Some(format!("it reached the limit of {}", text::size(MAX_BYTES as usize)));
        } else if let Err(error) = self.file.write_all(line.as_bytes()) {
            self.trouble = Some(error.to_string());
        } else {
            self.messages += 1;
        }
    }
}
