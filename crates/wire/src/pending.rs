//! Waiting for a reply: the timeout, and the progress that extends it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use crate::http::Response;
use crate::router::{MalformedReply, Router};
use crate::{Exchange, Failure, Sent, Stderr, lock};

/// Progress restarts the timeout, until this many timeouts have passed in all.
pub(crate) const CEILING: u32 = 10;

/// The place where the outcome of something that we sent will land.
pub(crate) struct Slot {
    pub sent: Arc<Sent>,
    pub state: Mutex<SlotState>,
    pub changed: Notify,
    pub began: Instant,
    pub timeout: Duration,
    pub stderr: Stderr,
}

#[derive(Default)]
pub(crate) struct SlotState {
    pub response: Option<Arc<Response>>,
    pub last_progress: Option<Instant>,
    /// What we will take for the reply, unless a better one comes by then.
    pub suspect: Option<(Instant, MalformedReply)>,
    pub outcome: Option<Exchange>,
    pub is_settled: bool,
    /// The task that reads the HTTP response.
    pub reader: Option<AbortHandle>,
}

impl Slot {
    pub fn new(sent: Arc<Sent>, timeout: Duration, stderr: Stderr) -> Self {
        Self {
            sent,
            state: Mutex::default(),
            changed: Notify::new(),
            began: Instant::now(),
            timeout,
            stderr,
        }
    }

    /// When to stop waiting, and the failure that it would be.
    fn deadline(&self, state: &SlotState) -> (Instant, Failure) {
        let quiet = state.last_progress.unwrap_or(self.began) + self.timeout;
        let ceiling = self.timeout * CEILING;
        let (at, waited) = if quiet > self.began + ceiling {
            (self.began + ceiling, ceiling)
        } else {
            (quiet, self.timeout)
        };
        let at = state.suspect.as_ref().map_or(at, |(until, _)| at.min(*until));
        (at, Failure::TimedOut { waited, despite_progress: waited == ceiling })
    }
}

/// Something that was sent and may still be answered. Dropping it gives up on the reply and closes
/// its HTTP response.
pub struct Pending {
    pub(crate) router: Arc<Router>,
    pub(crate) slot: Arc<Slot>,
}

impl Pending {
    /// Settled from the start, and absent from the transcript, since the server never saw it.
    pub(crate) fn unsent(router: Arc<Router>, sent: Sent, failure: Failure) -> Self {
        let slot = Arc::new(Slot::new(Arc::new(sent), Duration::ZERO, Default::default()));
        let (sent, elapsed) = (slot.sent.clone(), Duration::ZERO);
        *lock(&slot.state) = SlotState {
            outcome: Some(Exchange {
                sent,
                response: None,
                reply: Err(failure),
                elapsed,
                stderr: Default::default(),
            }),
            is_settled: true,
            ..SlotState::default()
        };
        Self { router, slot }
    }

    pub fn sent(&self) -> &Arc<Sent> {
        &self.slot.sent
    }

    /// Waits for the reply or for its failure. It is safe to cancel and to call again.
    pub async fn settled(&self) -> Exchange {
        let exchange = self.reply_or_failure().await;
        exchange.stderr.catch_up().await;
        exchange
    }

    async fn reply_or_failure(&self) -> Exchange {
        loop {
            let (deadline, failure) = {
                let state = lock(&self.slot.state);
                if let Some(exchange) = &state.outcome {
                    return exchange.clone();
                }
                self.slot.deadline(&state)
            };
            if Instant::now() >= deadline {
                self.router.expire(&self.slot, failure);
            } else {
                let _ = timeout_at(deadline, self.slot.changed.notified()).await;
            }
        }
    }

    pub async fn within(&self, wait_limit: Duration) -> Option<Exchange> {
        tokio::time::timeout(wait_limit, self.settled()).await.ok().or_else(|| self.outcome())
    }

    /// Waits this much longer at most, and then counts it as timed out.
    pub async fn give_up_after(&self, wait_limit: Duration) -> Exchange {
        if self.within(wait_limit).await.is_none() {
            let waited = self.slot.began.elapsed();
            self.router.expire(&self.slot, Failure::TimedOut { waited, despite_progress: false });
        }
        self.settled().await
    }

    /// The outcome, if there is one already.
    pub fn outcome(&self) -> Option<Exchange> {
        lock(&self.slot.state).outcome.clone()
    }

    /// Waits only for the HTTP status and headers, as one must for a stream that stays open.
    pub async fn response(&self, wait_limit: Duration) -> Option<Arc<Response>> {
        let deadline = Instant::now() + wait_limit;
        loop {
            {
                let state = lock(&self.slot.state);
                if state.response.is_some() || state.is_settled {
                    return state.response.clone();
                }
            }
            timeout_at(deadline, self.slot.changed.notified()).await.ok()?;
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.router.abandon(&self.slot);
        // The task that reads the rest of the stream shares the slot, and must not keep a large reply alive.
        lock(&self.slot.state).outcome = None;
    }
}
