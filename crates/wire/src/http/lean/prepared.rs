//! A request as bytes, with room for its id.

use memchr::memmem;

use crate::http::SESSION_HEADER;
use crate::oauth::AUTHORIZATION;
use crate::{Client, Outgoing, meta};

/// Ids have ten digits, so that a request's length is fixed, and fit in 31 bits.
pub const FIRST_ID: u64 = 1_000_000_000;
pub const IDS: u64 = 1_000_000_000;
const DIGITS: usize = 10;

pub struct Prepared {
    /// The request's own headers, the blank line and the body.
    bytes: Box<[u8]>,
    pub(super) body_length: usize,
    /// Where the id is, and where the progress token that repeats it.
    holes: [usize; 2],
}

impl Client {
    /// Gives the reason if the request is a tool call that may not be sent.
    pub fn prepare(&self, request: Outgoing) -> Result<Prepared, String> {
        self.check_calls(&request).map(|()| Prepared::new(request))
    }
}

impl Prepared {
    pub(super) fn new(request: Outgoing) -> Self {
        let has_token = request.json["params"]["_meta"].get(meta::PROGRESS_TOKEN).is_some();
        let request = request.edit(|json| {
            json["id"] = FIRST_ID.into();
            if has_token {
                json["params"]["_meta"][meta::PROGRESS_TOKEN] = FIRST_ID.into();
            }
        });
        let (body, mut bytes) = (request.body(), Vec::new());
        for (name, value) in &request.headers {
            if !belongs_to_session(name) && name != "content-length" {
                write_header(name, value, &mut bytes);
            }
        }
        bytes.extend_from_slice(format!("content-length: {}\r\n\r\n", body.len()).as_bytes());
        // The id comes before the arguments and the token after them, whatever those hold.
        let filler = FIRST_ID.to_string();
        let id = memmem::find(&body, filler.as_bytes()).unwrap_or_default();
        let token = memmem::rfind(&body, filler.as_bytes()).filter(|_| has_token).unwrap_or(id);
        let holes = [id, token].map(|hole| bytes.len() + hole);
        bytes.extend_from_slice(&body);
        Self { bytes: bytes.into(), body_length: body.len(), holes }
    }

    /// `id` is one of the [`IDS`] from [`FIRST_ID`].
    pub(super) fn write(&self, mut id: u64, request: &mut Vec<u8>) {
        let mut digits = [0; DIGITS];
        for digit in digits.iter_mut().rev() {
            (*digit, id) = (b'0' + (id % 10) as u8, id / 10);
        }
        let start = request.len();
        request.extend_from_slice(&self.bytes);
        for hole in self.holes {
            request[start + hole..][..DIGITS].copy_from_slice(&digits);
        }
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let lines = self.bytes[..self.bytes.len() - self.body_length].split(|byte| *byte == b'\n');
        lines.filter_map(|line| {
            let (name, value) = line.split_at(memchr::memchr(b':', line)?);
            Some((String::from_utf8_lossy(name).into_owned(), value[1..].trim_ascii().to_vec()))
                .filter(|(name, _)| name != "content-length")
        })
    }
}

pub(super) fn belongs_to_session(header: &str) -> bool {
    [AUTHORIZATION, SESSION_HEADER, "host"].contains(&header)
}

/// A value that would break out of its line is left out.
pub(super) fn write_header(name: &str, value: &[u8], head: &mut Vec<u8>) {
    if http::HeaderValue::from_bytes(value).is_ok() {
        for part in [name.as_bytes(), b": ", value, b"\r\n"] {
            head.extend_from_slice(part);
        }
    }
}
