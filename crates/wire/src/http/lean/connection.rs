//! HTTP/1.1 on one socket, with one buffer.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::Poll;
use std::time::Instant;

use httparse::{ParserConfig, Status};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, ReadBuf};

use super::alarm::Alarm;
use crate::http::connector::Socket;
use crate::http::{EVENT_STREAM, Headers};
use crate::{Failure, LimitExceeded};

const FIRST_BUFFER: usize = 4 << 10;
/// Also the longest head.
const MAX_BUFFER_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 100;

pub(super) enum ConnectionError {
    TimedOut,
    Closed,
    Garbled,
    Io(io::Error),
    OverLimit(Box<LimitExceeded>),
}

impl ConnectionError {
    pub fn failure(self, waited: std::time::Duration) -> Failure {
        match self {
            Self::TimedOut => Failure::TimedOut { waited, despite_progress: false },
            Self::Closed => Failure::Broken("closed the connection without answering".to_owned()),
            Self::Garbled => Failure::NoReply(None),
            Self::Io(error) => Failure::Broken(format!("broke the connection ({error})")),
            Self::OverLimit(exceeded) => Failure::OverLimit(*exceeded),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Head {
    pub status: u16,
    pub is_stream: bool,
}

/// What comes next in a response.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Head,
    Bytes { left: u64, is_chunk: bool },
    ChunkSize,
    ChunkEnd,
    Trailer,
    BytesUntilClose,
    Nothing,
}

pub(super) struct Connection {
    socket: Box<dyn Socket>,
    buffer: Vec<u8>,
    taken: usize,
    next: Next,
    pub is_reusable: bool,
    /// When it was made, or last gave us bytes.
    pub used_at: Instant,
}

impl Connection {
    pub fn new(socket: Box<dyn Socket>) -> Self {
        Self {
            socket,
            buffer: Vec::with_capacity(FIRST_BUFFER),
            taken: 0,
            next: Next::Nothing,
            is_reusable: true,
            used_at: Instant::now(),
        }
    }

    pub fn is_at_end(&self) -> bool {
        self.next == Next::Nothing
    }

    /// Whether the server has neither closed it nor said more, as far as is known without waiting.
    pub async fn is_quiet(&mut self) -> bool {
        let is_quiet = poll_fn(|context| {
            let socket = Pin::new(&mut self.socket);
            Poll::Ready(socket.poll_read(context, &mut ReadBuf::new(&mut [0])).is_pending())
        });
        is_quiet.await && self.is_at_end() && self.buffer[self.taken..].trim_ascii().is_empty()
    }

    pub async fn send(&mut self, request: &[u8], alarm: &mut Alarm) -> Result<(), ConnectionError> {
        self.next = Next::Head;
        let writing = async {
            self.socket.write_all(request).await?;
            self.socket.flush().await
        };
        alarm.guard(writing).await.ok_or(ConnectionError::TimedOut)?.map_err(ConnectionError::Io)
    }

    /// Reads the head of the final response, and leaves its bytes in `copy`.
    pub async fn head(
        &mut self,
        copy: &mut Vec<u8>,
        alarm: &mut Alarm,
    ) -> Result<Head, ConnectionError> {
        loop {
            if let Some(head) = self.parse_head(copy)? {
                return Ok(head);
            }
            self.fill(alarm).await?;
        }
    }

    fn parse_head(&mut self, copy: &mut Vec<u8>) -> Result<Option<Head>, ConnectionError> {
        while self.taken < self.buffer.len() {
            let bytes = &self.buffer[self.taken..];
            let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
            let mut response = httparse::Response::new(&mut []);
            let parsed = ParserConfig::default().parse_response_with_uninit_headers(
                &mut response,
                bytes,
                &mut headers,
            );
            let Status::Complete(length) = parsed.map_err(|_| ConnectionError::Garbled)? else {
                break;
            };
            self.taken += length;
            let mut head = Head { status: response.code.unwrap_or_default(), is_stream: false };
            if head.status < 200 {
                continue;
            }
            copy.extend_from_slice(&bytes[..length]);
            self.is_reusable = response.version == Some(1);
            let (mut size, mut is_chunked) = (None, false);
            for header in response.headers.iter() {
                let is = |name: &str| header.name.eq_ignore_ascii_case(name);
                let has = |word: &str| {
                    let mut words = header.value.split(|byte| matches!(byte, b',' | b';'));
                    words.any(|each| each.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
                };
                if is("content-length") {
                    let number =
                        std::str::from_utf8(header.value).ok().and_then(|it| it.parse().ok());
                    size = Some(number.ok_or(ConnectionError::Garbled)?);
                } else if is("content-type") {
                    head.is_stream = has(EVENT_STREAM);
                } else if is("transfer-encoding") {
                    is_chunked = has("chunked");
                } else if is("connection") {
                    self.is_reusable = (self.is_reusable || has("keep-alive")) && !has("close");
                }
            }
            self.next = match size {
                _ if matches!(head.status, 204 | 304) => Next::Nothing,
                _ if is_chunked => Next::ChunkSize,
                Some(0) => Next::Nothing,
                Some(left) => Next::Bytes { left, is_chunk: false },
                None => Next::BytesUntilClose,
            };
            self.is_reusable &= self.next != Next::BytesUntilClose;
            return Ok(Some(head));
        }
        Ok(None)
    }

    /// The next piece of the body, or None at its end.
    pub async fn piece(&mut self, alarm: &mut Alarm) -> Result<Option<&[u8]>, ConnectionError> {
        loop {
            let rest = &self.buffer[self.taken..];
            let line = || memchr::memchr(b'\n', rest).map(|end| end + 1);
            let step = match self.next {
                Next::Nothing => return Ok(None),
                Next::Head => return Err(ConnectionError::Garbled),
                _ if rest.is_empty() => None,
                Next::BytesUntilClose => Some((rest.len(), self.next)),
                Next::Bytes { left, is_chunk } if left > rest.len() as u64 => {
                    Some((rest.len(), Next::Bytes { left: left - rest.len() as u64, is_chunk }))
                }
                Next::Bytes { left, is_chunk } => {
                    Some((left as usize, if is_chunk { Next::ChunkEnd } else { Next::Nothing }))
                }
                Next::ChunkSize => match httparse::parse_chunk_size(rest) {
                    Ok(Status::Complete((used, 0))) => Some((used, Next::Trailer)),
                    Ok(Status::Complete((used, left))) => {
                        Some((used, Next::Bytes { left, is_chunk: true }))
                    }
                    Ok(Status::Partial) => None,
                    Err(_) => return Err(ConnectionError::Garbled),
                },
                Next::ChunkEnd => match line() {
                    Some(3..) => return Err(ConnectionError::Garbled),
                    used => used.map(|used| (used, Next::ChunkSize)),
                },
                Next::Trailer => {
                    line().map(|used| (used, if used <= 2 { Next::Nothing } else { self.next }))
                }
            };
            let Some((used, next)) = step else {
                match self.fill(alarm).await {
                    Err(ConnectionError::Closed) if self.next == Next::BytesUntilClose => {
                        self.next = Next::Nothing;
                    }
                    filled => filled?,
                }
                continue;
            };
            let is_body = matches!(self.next, Next::Bytes { .. } | Next::BytesUntilClose);
            (self.taken, self.next) = (self.taken + used, next);
            if is_body {
                return Ok(Some(&self.buffer[self.taken - used..self.taken]));
            }
        }
    }

    async fn fill(&mut self, alarm: &mut Alarm) -> Result<(), ConnectionError> {
        // A server that never pauses would keep the alarm from being heard.
        if self.used_at > alarm.deadline {
            return Err(ConnectionError::TimedOut);
        }
        let was_full = self.buffer.len() == self.buffer.capacity();
        self.buffer.drain(..std::mem::take(&mut self.taken));
        if was_full && self.buffer.capacity() < MAX_BUFFER_BYTES {
            self.buffer.reserve_exact(self.buffer.capacity() * 2 - self.buffer.len());
        } else if self.buffer.len() >= MAX_BUFFER_BYTES {
            return Err(ConnectionError::Garbled);
        }
        let read = alarm.guard(self.socket.read_buf(&mut self.buffer)).await;
        self.used_at = Instant::now();
        match read.ok_or(ConnectionError::TimedOut)? {
            Ok(0) => Err(ConnectionError::Closed),
            Ok(_) => Ok(()),
            // Many servers end a TLS connection without saying so first.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(ConnectionError::Closed)
            }
            Err(error) => Err(ConnectionError::Io(error)),
        }
    }
}

/// The headers in a head that [`Connection::head`] has read.
pub(super) fn headers_of(head: &[u8]) -> Headers {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    let _ = response.parse(head);
    let owned = |header: &httparse::Header| (header.name.to_ascii_lowercase(), header.value.into());
    Headers(response.headers.iter().map(owned).collect())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn reads_each_framing_in_pieces_of_any_size() {
        let responses = "HTTP/1.1 100 Continue\r\n\r\n\
            HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc\
            HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n1;x=y\r\na\r\n2\r\nbc\r\n0\r\nT: 1\r\n\r\n\
            HTTP/1.0 200 OK\r\n\r\nabc";
        for size in 1..responses.len() {
            let (near, mut far) = tokio::io::duplex(size);
            tokio::spawn(async move { far.write_all(responses.as_bytes()).await });
            let (mut connection, mut alarm) = (Connection::new(Box::new(near)), Alarm::new());
            alarm.set(Instant::now() + Duration::from_secs(600));
            for is_reusable in [true, true, false] {
                let head = connection.head(&mut Vec::new(), &mut alarm).await;
                assert_eq!(head.ok().map(|head| head.status), Some(200));
                let mut body = Vec::new();
                while let Ok(Some(piece)) = connection.piece(&mut alarm).await {
                    body.extend_from_slice(piece);
                }
                assert_eq!((&body[..], connection.is_reusable), (&b"abc"[..], is_reusable));
                assert!(connection.is_at_end(), "pieces of {size}");
            }
        }
    }
}
