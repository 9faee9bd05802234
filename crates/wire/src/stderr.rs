//! Tying what a server writes to stderr to the call in flight.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use mcpassay_model::{Evidence, Origin};

use crate::{Sent, lock};

/// Of one call. A traceback ends with its exception, so the end is kept.
const MAX_BYTES: usize = 64 << 10;
/// A task that is woken by a pipe runs within this many turns of the scheduler.
const TURNS_TO_READ: usize = 3;
/// The requests that run a handler of the server's author.
const METHODS: [&str; 3] = ["tools/call", "prompts/get", "resources/read"];

/// What the server wrote to stderr from the start of one call until the next request.
///
/// It goes on filling after the reply. It stays empty if the server is not our child, or if
/// another call ran at the same time and so could have written it.
#[derive(Clone, Debug, Default)]
pub struct Stderr(Option<Arc<Mutex<Capture>>>);

#[derive(Debug)]
struct Capture {
    bytes: Vec<u8>,
    is_shared: bool,
    /// A clone of [`StderrRouter::in_flight`], until the call has ended.
    in_flight: Option<Arc<()>>,
}

impl Stderr {
    /// Whether anything can arrive here.
    pub fn is_captured(&self) -> bool {
        self.0.as_ref().is_some_and(|capture| !lock(capture).is_shared)
    }

    pub fn text(&self) -> String {
        let capture = self.0.as_ref().map(|capture| lock(capture)).filter(|it| !it.is_shared);
        capture.map(|it| String::from_utf8_lossy(&it.bytes).into_owned()).unwrap_or_default()
    }

    pub(crate) fn evidence(&self) -> Option<Evidence> {
        let text = self.text();
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        Some(Evidence::excerpt(Origin::Stderr, text.as_bytes(), None))
    }

    pub(crate) fn end_call(&self) {
        if let Some(capture) = &self.0 {
            lock(capture).in_flight = None;
        }
    }

    /// Lets the reader of the pipe take in what was written before the reply.
    pub(crate) async fn catch_up(&self) {
        if self.0.is_some() {
            for _ in 0..TURNS_TO_READ {
                tokio::task::yield_now().await;
            }
        }
    }
}

/// Hands the stderr of a server's process to its latest call.
#[derive(Default)]
pub(crate) struct StderrRouter {
    is_enabled: AtomicBool,
    latest: Mutex<Weak<Mutex<Capture>>>,
    in_flight: Arc<()>,
}

impl StderrRouter {
    pub fn enable(&self) {
        self.is_enabled.store(true, Ordering::Relaxed);
    }

    pub fn begin(&self, sent: &Sent) -> Stderr {
        // A call that became a task is still running while we poll it.
        let is_new_work = sent.id().is_some() && !sent.method().starts_with("tasks/");
        if !is_new_work || !self.is_enabled.load(Ordering::Relaxed) {
            return Stderr::default();
        }
        let is_call = METHODS.contains(&sent.method());
        let mut latest = lock(&self.latest);
        if let Some(previous) = latest.upgrade() {
            let mut previous = lock(&previous);
            match previous.in_flight {
                Some(_) => previous.is_shared |= is_call,
                None => *latest = Weak::new(),
            }
        }
        if !is_call {
            return Stderr::default();
        }
        let is_shared = Arc::strong_count(&self.in_flight) > 1;
        let in_flight = Some(self.in_flight.clone());
        let capture = Arc::new(Mutex::new(Capture { bytes: Vec::new(), is_shared, in_flight }));
        *latest = Arc::downgrade(&capture);
        Stderr(Some(capture))
    }

    pub fn write(&self, chunk: &[u8]) {
        let Some(capture) = lock(&self.latest).upgrade() else { return };
        let bytes = &mut lock(&capture).bytes;
        bytes.extend_from_slice(chunk);
        bytes.drain(..bytes.len().saturating_sub(MAX_BYTES));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Purpose;

    fn begin(router: &StderrRouter, method: &str) -> Stderr {
        router.enable();
        router.begin(&Sent {
            at: std::time::Duration::ZERO,
            raw: bytes::Bytes::new(),
            json: json!({"id": 1, "method": method}),
            http: None,
            revision: None,
            purpose: Purpose::Ordinary,
        })
    }

    #[test]
    fn a_call_gets_what_is_written_until_the_next_request() {
        let router = StderrRouter::default();
        router.write(b"before ");
        let call = begin(&router, "tools/call");
        router.write(b"during ");
        call.end_call();
        begin(&router, "tasks/get");
        router.write(b"after");
        begin(&router, "ping");
        router.write(b" too late");
        assert_eq!(call.text(), "during after");
    }

    #[test]
    fn calls_that_overlap_get_nothing() {
        let router = StderrRouter::default();
        let slow = begin(&router, "tools/call");
        router.write(b"a");
        begin(&router, "tools/call").end_call();
        let third = begin(&router, "tools/call");
        router.write(b"b");
        assert_eq!([slow.text(), third.text()], ["", ""]);
        drop((slow, third));
        assert!(begin(&router, "tools/call").is_captured());
    }
}
