//! Cutting stdout into messages, including those that break the rule of one to a line.

use bytes::Bytes;
use mcpassay_model::Limits;

use crate::event::is_message;
use crate::json::{self, Parsed, SyntaxError};
use crate::{Framing, LimitExceeded};

const MESSAGE_STARTS: [&str; 4] = ["{\"jsonrpc\"", "{\"result\"", "{\"id\"", "{\"error\""];

/// What follows this many values on one line is one stray.
const MAX_ON_A_LINE: usize = 1000;

#[derive(Debug)]
pub enum Frame {
    Message(Bytes, Parsed, Option<Framing>),
    /// A message at the end of a line of other text, which is also given as `Stray`.
    Buried(Bytes, Parsed),
    Stray(Bytes, Option<SyntaxError>),
}

pub struct Lines {
    limits: Limits,
    partial: Vec<u8>,
    /// Earlier lines of a JSON object that has not closed yet.
    unclosed: Option<(Vec<u8>, Brackets)>,
    /// A message was taken without its newline, which may yet come.
    newline_is_owed: bool,
}

impl Lines {
    pub fn new(limits: Limits) -> Self {
        Self { limits, partial: Vec::new(), unclosed: None, newline_is_owed: false }
    }

    pub fn push(
        &mut self,
        mut chunk: &[u8],
        emit: &mut impl FnMut(Frame),
    ) -> Result<(), LimitExceeded> {
        while !chunk.is_empty() {
            let end = memchr::memchr(b'\n', chunk);
            let piece = &chunk[..end.unwrap_or(chunk.len())];
            let earlier = self.unclosed.as_ref().map_or(&[][..], |(text, _)| text);
            if earlier.len() + self.partial.len() + piece.len() > self.limits.message_size {
                let start =
                    [earlier, &self.partial, piece].into_iter().find(|part| !part.is_empty());
                return Err(LimitExceeded::oversize(
                    "a line",
                    &self.limits,
                    start.unwrap_or_default(),
                ));
            }
            self.partial.extend_from_slice(piece);
            let Some(end) = end else { break };
            chunk = &chunk[end + 1..];
            let mut line = std::mem::take(&mut self.partial);
            line.pop_if(|last| *last == b'\r');
            if !(std::mem::take(&mut self.newline_is_owed) && line.is_empty()) {
                self.line(line.into(), None, emit);
            }
        }
        Ok(())
    }

    pub fn is_waiting(&self) -> bool {
        !self.partial.is_empty() || self.unclosed.is_some()
    }

    /// Nothing has come for a while, or nothing more will. True if that released something.
    pub fn flush(&mut self, is_final: bool, emit: &mut impl FnMut(Frame)) -> bool {
        let start = memchr::memchr(b'{', &self.partial).unwrap_or(0);
        let is_whole = || {
            self.partial.ends_with(b"}")
                && Brackets::default().feed(&self.partial[start..]).is_some()
        };
        let releases =
            !self.partial.is_empty() && (is_final || self.unclosed.is_some() || is_whole());
        if releases {
            let line = std::mem::take(&mut self.partial);
            self.newline_is_owed = true;
            self.line(line.into(), Some(Framing::NoNewline), emit);
        }
        if let Some((text, _)) = self.unclosed.take() {
            self.whole(text.into(), None, emit);
        }
        releases
    }

    fn line(
        &mut self,
        mut line: Bytes,
        mut framing: Option<Framing>,
        emit: &mut impl FnMut(Frame),
    ) {
        if let Some((mut text, mut brackets)) = self.unclosed.take() {
            if line.starts_with(b"{\"")
                && line.ends_with(b"}")
                && memchr::memmem::find(&line, b"\"jsonrpc\"").is_some()
            {
                // A whole message: what came before it will never close.
                self.whole(text.into(), None, emit);
            } else {
                text.push(b'\n');
                text.extend_from_slice(&line);
                match brackets.feed(&line) {
                    Some(_) => self.whole(text.into(), Some(Framing::SeveralLines), emit),
                    None => self.unclosed = Some((text, brackets)),
                }
                return;
            }
        }
        if line.trim_ascii_start().starts_with(b"{") {
            let error = match json::parse(&line, &self.limits) {
                Ok(parsed) => return emit(frame(line, Ok(parsed), framing)),
                Err(error) => error,
            };
            let mut brackets = Brackets::default();
            match brackets.feed(&line) {
                None => return self.unclosed = Some((line.into(), brackets)),
                Some(end) if line[end..].trim_ascii().is_empty() => {
                    return emit(Frame::Stray(line, Some(error)));
                }
                Some(_) => framing = Some(Framing::SharedLine),
            }
            // Only the brackets are scanned from here on, so that a line of many messages takes linear time.
            for _ in 0..MAX_ON_A_LINE {
                let starts = line.trim_ascii_start().starts_with(b"{");
                let Some(end) = Brackets::default().feed(&line).filter(|_| starts) else { break };
                self.whole(line.split_to(end), framing, emit);
            }
            if line.trim_ascii().is_empty() {
                return;
            }
        }
        let parsed = json::parse(&line, &self.limits);
        let buried = if parsed.is_err() { self.buried(&line) } else { None };
        emit(frame(line, parsed, framing));
        buried.into_iter().for_each(emit);
    }

    fn whole(&self, text: Bytes, framing: Option<Framing>, emit: &mut impl FnMut(Frame)) {
        let parsed = json::parse(&text, &self.limits);
        emit(frame(text, parsed, framing));
    }

    fn buried(&self, line: &Bytes) -> Option<Frame> {
        let starts =
            MESSAGE_STARTS.iter().filter_map(|start| memchr::memmem::find(line, start.as_bytes()));
        let raw = line.slice(starts.min()?..);
        let parsed = json::parse(&raw, &self.limits).ok()?;
        Some(Frame::Buried(raw, parsed))
    }
}

fn frame(raw: Bytes, parsed: Result<Parsed, SyntaxError>, framing: Option<Framing>) -> Frame {
    match parsed {
        Ok(parsed) if is_message(&parsed.value) => Frame::Message(raw, parsed, framing),
        other => Frame::Stray(raw, other.err()),
    }
}

/// Follows brackets and strings, without parsing, to find where a JSON value ends.
#[derive(Default)]
struct Brackets {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Brackets {
    /// The offset just past the bracket that closes the value, if it is in these bytes.
    fn feed(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"text":"}\"{"}}"#;

    fn frames(input: &[u8], chunk_size: usize) -> Vec<String> {
        let mut seen = Vec::new();
        let mut emit = |frame| {
            seen.push(match frame {
                Frame::Message(_, _, None) => "message".to_owned(),
                Frame::Message(_, _, Some(framing)) => format!("{framing:?}"),
                Frame::Buried(..) => "buried".to_owned(),
                Frame::Stray(..) => "stray".to_owned(),
            });
        };
        let mut lines = Lines::new(Limits::default());
        input.chunks(chunk_size).for_each(|chunk| lines.push(chunk, &mut emit).unwrap());
        lines.flush(true, &mut emit);
        seen
    }

    #[test]
    fn recovers_messages_from_each_kind_of_bad_framing() {
        let pretty = format!("{:#}", serde_json::from_str::<serde_json::Value>(REPLY).unwrap());
        for (input, expected) in [
            (format!("{REPLY}\r\n{REPLY}\n"), "message message"),
            (format!("[12:00] up\n{{\"level\":30}}\n\n{REPLY}\n"), "stray stray stray message"),
            (format!("{pretty}\n{REPLY}\n"), "SeveralLines message"),
            (format!("{REPLY} {REPLY}\n"), "SharedLine SharedLine"),
            (format!("Loading...{REPLY}\n"), "stray buried"),
            (format!("{{ cut short\n{REPLY}\n"), "stray message"),
            (REPLY.to_owned(), "NoNewline"),
        ] {
            assert_eq!(frames(input.as_bytes(), 7).join(" "), expected, "{input}");
        }
    }

    #[test]
    fn rejects_a_line_past_the_limit() {
        let mut lines = Lines::new(Limits { message_size: 10, ..Limits::default() });
        assert!(lines.push(b"0123456789", &mut drop).is_ok());
        assert_eq!(lines.push(b"x", &mut drop).unwrap_err().limit, "message_size");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn chunking_does_not_change_the_frames(
            pieces in prop::collection::vec(prop::sample::select(vec![REPLY, "\n", "\r", "{", "}", "[", "\"", "\\", " ", "x"]), 0..24),
            chunk_size in 1..40usize,
        ) {
            let input = pieces.concat();
            prop_assert_eq!(frames(input.as_bytes(), chunk_size), frames(input.as_bytes(), usize::MAX));
        }
    }
}
