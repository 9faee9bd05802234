//! Reading a recording, which may have been cut off in the middle of a line.

use mcpassay_model::{Limits, Transport};
use mcpassay_wire::json;
use serde_json::Value;

use super::{FORMAT, KIND};

#[derive(Debug, Default)]
pub struct Recording {
    /// As the first header describes it.
    pub target: String,
    pub lines: Vec<Line>,
    /// The numbers of the lines that were cut off.
    pub torn: Vec<usize>,
}

#[derive(Debug)]
pub struct Line {
    /// Counted from 1.
    pub number: usize,
    pub connection: String,
    pub transport: Transport,
    pub from: Party,
    pub status: Option<u64>,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Party {
    Client,
    Server,
}

#[derive(Debug)]
pub enum Content {
    Message(Value),
    /// Something that was no message.
    Text(String),
}

/// What is wrong, and at which byte.
#[derive(Debug)]
pub struct ReadError {
    pub offset: usize,
    pub problem: String,
}

/// By its first line.
pub fn is_recording(text: &str) -> bool {
    text.trim_start().lines().next().is_some_and(is_header)
}

fn is_header(line: &str) -> bool {
    line.contains(KIND)
        && serde_json::from_str::<Value>(line).is_ok_and(|line| line["kind"] == KIND)
}

impl Recording {
    pub fn parse(text: &str) -> Result<Self, ReadError> {
        if !is_recording(text) {
            return Err(ReadError {
                offset: 0,
                problem: "this is not a recording of `mcpassay record`".to_owned(),
            });
        }
        let mut recording = Self::default();
        let mut lines =
            text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).peekable();
        let limits = Limits::default();
        let limits = Limits { depth: limits.depth + 2, ..limits };
        while let Some((line, number)) = lines.next() {
            let start = line.as_ptr().addr() - text.as_ptr().addr();
            let read_error = |within, problem| ReadError { offset: start + within, problem };
            let value = match json::parse(line.as_bytes(), &limits) {
                Ok(parsed) => parsed.value,
                Err(_) if lines.peek().is_none_or(|(next, _)| is_header(next)) => {
                    recording.torn.push(number);
                    continue;
                }
                Err(error) => {
                    return Err(read_error(
                        error.offset,
                        format!("invalid JSON: {}", error.problem),
                    ));
                }
            };
            recording.add(value, number).map_err(|problem| read_error(0, problem))?;
        }
        Ok(recording)
    }

    fn add(&mut self, mut line: Value, number: usize) -> Result<(), String> {
        if line["kind"] == KIND {
            if self.target.is_empty() {
                self.target = line["target"].as_str().unwrap_or_default().to_owned();
            }
            return match line["format"].as_u64() {
                Some(1..=FORMAT) => Ok(()),
                Some(newer @ 1..) => Err(format!(
                    "this recording has format {newer}; the newest we read is {FORMAT}, so upgrade mcpassay"
                )),
                _ => Err("format must be a whole number from 1".to_owned()),
            };
        }
        let from = match line["from"].as_str() {
            Some("client") => Party::Client,
            Some("server") => Party::Server,
            _ => return Err("\"from\" must be \"client\" or \"server\"".to_owned()),
        };
        let content = match (line.get_mut("message").map(Value::take), line["text"].as_str()) {
            (Some(message), _) => Content::Message(message),
            (None, Some(text)) => Content::Text(text.to_owned()),
            (None, None) => return Err("this line has neither \"message\" nor \"text\"".to_owned()),
        };
        self.lines.push(Line {
            number,
            connection: line["connection"].as_str().unwrap_or_default().to_owned(),
            transport: line["transport"]
                .as_str()
                .and_then(|word| word.parse().ok())
                .unwrap_or(Transport::Stdio),
            from,
            status: line["status"].as_u64(),
            content,
        });
        Ok(())
    }

    /// The method and params of each request of the client's, in order.
    pub fn requests(&self) -> impl Iterator<Item = (&str, &Value)> {
        let messages =
            self.lines.iter().filter(|line| line.from == Party::Client).flat_map(Line::messages);
        messages
            .filter(|message| message.get("id").is_some())
            .filter_map(|request| Some((request["method"].as_str()?, &request["params"])))
    }
}

impl Line {
    /// More than one for a batch.
    pub fn messages(&self) -> &[Value] {
        match &self.content {
            Content::Message(Value::Array(batch)) => batch,
            Content::Message(message) => std::slice::from_ref(message),
            Content::Text(_) => &[],
        }
    }
}
