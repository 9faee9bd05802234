//! Server-sent events, parsed as the HTML standard says.

use std::time::Duration;

use bytes::Bytes;
use mcpassay_model::{Evidence, Limits, Origin};

use crate::LimitExceeded;

const BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SseEvent {
    pub name: Option<String>,
    pub id: Option<String>,
    pub retry: Option<Duration>,
    pub data: Bytes,
    /// The stream ended before the blank line that completes an event, so real clients drop it.
    pub is_unfinished: bool,
}

impl SseEvent {
    pub fn is_message(&self) -> bool {
        self.name.as_deref().is_none_or(|name| name.is_empty() || name == "message")
    }

    /// Whether its data seems to be JSON-RPC, whatever its name.
    pub fn looks_like_message(&self) -> bool {
        memchr::memmem::find(&self.data, b"\"jsonrpc\"").is_some()
    }

    /// Its fields other than the data, one to a line.
    pub fn fields(&self) -> String {
        let retry = self.retry.map(|retry| retry.as_millis().to_string());
        let fields = [("event", &self.name), ("id", &self.id), ("retry", &retry)];
        fields
            .iter()
            .filter_map(|(name, value)| Some(format!("{name}: {}\n", value.as_ref()?)))
            .collect()
    }

    pub fn evidence(&self) -> Evidence {
        let text = format!(
            "{}data: {}",
            self.fields(),
            Evidence::excerpt(Origin::Received, &self.data, None).text
        );
        Evidence::excerpt(Origin::Received, text.as_bytes(), None)
    }
}

#[derive(Default)]
pub struct SseParser {
    /// The data so far, and after `line_start` the line being read. Sharing one buffer spares a copy.
    buffer: Vec<u8>,
    line_start: usize,
    event: SseEvent,
    has_fields: bool,
    after_carriage_return: bool,
    has_read_a_line: bool,
}

impl SseParser {
    pub fn push(
        &mut self,
        mut chunk: &[u8],
        limits: &Limits,
        emit: &mut impl FnMut(SseEvent),
    ) -> Result<(), LimitExceeded> {
        while !chunk.is_empty() {
            if std::mem::take(&mut self.after_carriage_return) && chunk[0] == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            self.buffer.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            if self.buffer.len() > limits.message_size {
                return Err(LimitExceeded::oversize("an event", limits, &self.buffer));
            }
            let Some(end) = end else { break };
            self.after_carriage_return = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
            if self.buffer.len() > self.line_start {
                self.end_line();
            } else if self.has_fields {
                emit(self.take_event());
            }
        }
        Ok(())
    }

    /// What is left when the stream ends.
    pub fn finish(mut self) -> Option<SseEvent> {
        self.end_line();
        let event = SseEvent { is_unfinished: true, ..self.take_event() };
        (!event.data.is_empty()).then_some(event)
    }

    fn end_line(&mut self) {
        if !std::mem::replace(&mut self.has_read_a_line, true) && self.buffer.starts_with(BOM) {
            self.buffer.drain(..BOM.len());
        }
        let line = &self.buffer[self.line_start..];
        let (field, value) = memchr::memchr(b':', line)
            .map_or((line, &[][..]), |colon| (&line[..colon], &line[colon + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        // Names and ids are kept and compared, so their length is capped far above any real one.
        let text = || String::from_utf8_lossy(&value[..value.len().min(4096)]).into_owned();
        self.has_fields |= matches!(field, b"data" | b"event" | b"id" | b"retry");
        match field {
            b"data" => {
                let prefix = line.len() - value.len();
                self.buffer.drain(self.line_start..self.line_start + prefix);
                self.buffer.push(b'\n');
                self.line_start = self.buffer.len();
            }
            b"event" => self.event.name = Some(text()),
            b"id" if !value.contains(&0) => self.event.id = Some(text()),
            b"retry" => self.event.retry = text().parse().ok().map(Duration::from_millis),
            _ => {}
        }
        self.buffer.truncate(self.line_start);
    }

    fn take_event(&mut self) -> SseEvent {
        let mut data = std::mem::take(&mut self.buffer);
        data.pop();
        (self.line_start, self.has_fields) = (0, false);
        SseEvent { data: data.into(), ..std::mem::take(&mut self.event) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(stream: &[u8], chunk_size: usize) -> Vec<SseEvent> {
        let (mut parser, mut events) = (SseParser::default(), Vec::new());
        for chunk in stream.chunks(chunk_size) {
            parser.push(chunk, &Limits::default(), &mut |event| events.push(event)).unwrap();
        }
        events.extend(parser.finish());
        events
    }

    #[test]
    fn reads_every_lawful_spelling_in_chunks_of_any_size() {
        let stream = "\u{feff}id:7\r\ndata\r\n\r\n: alive\n\nretry: 5\revent:message\rdata: {\rx: y\rdata:  }\r\rdata: cut";
        let expected = [
            SseEvent { id: Some("7".into()), ..SseEvent::default() },
            SseEvent {
                name: Some("message".into()),
                retry: Some(Duration::from_millis(5)),
                data: "{\n }".into(),
                ..SseEvent::default()
            },
            SseEvent { data: "cut".into(), is_unfinished: true, ..SseEvent::default() },
        ];
        for chunk_size in 1..stream.len() {
            assert_eq!(events(stream.as_bytes(), chunk_size), expected, "chunks of {chunk_size}");
        }
    }

    #[test]
    fn rejects_an_event_that_grows_past_the_limit() {
        let limits = Limits { message_size: 100, ..Limits::default() };
        let endless = "data: 0123456789\n".repeat(20);
        assert!(SseParser::default().push(endless.as_bytes(), &limits, &mut drop).is_err());
    }
}
