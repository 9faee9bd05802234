//! A deadline that moves with every request, without touching a timer each time.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Poll, ready};
use std::time::Instant;

use tokio::time::Sleep;

pub(super) struct Alarm {
    pub deadline: Instant,
    /// Left at an earlier deadline until it rings.
    sleep: Pin<Box<Sleep>>,
}

impl Alarm {
    pub fn new() -> Self {
        let deadline = Instant::now();
        Self { deadline, sleep: Box::pin(tokio::time::sleep_until(deadline.into())) }
    }

    pub fn set(&mut self, deadline: Instant) {
        self.deadline = deadline;
    }

    /// None if the deadline comes first.
    pub async fn guard<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, deadline) = (pin!(work), self.deadline.into());
        poll_fn(|context| {
            if let Poll::Ready(outcome) = work.as_mut().poll(context) {
                return Poll::Ready(Some(outcome));
            }
            if self.sleep.deadline() > deadline {
                self.sleep.as_mut().reset(deadline);
            }
            loop {
                ready!(self.sleep.as_mut().poll(context));
                if self.sleep.deadline() >= deadline {
                    return Poll::Ready(None);
                }
                self.sleep.as_mut().reset(deadline);
            }
        })
        .await
    }
}
