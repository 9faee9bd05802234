//! Releasing arrivals at a fixed rate, to whichever connection is free.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mcpassay_wire::lock;
use tokio::sync::Notify;

use super::profile::Profile;

/// How long after the end an arrival may still find a connection.
const LAST_CALL: Duration = Duration::from_millis(100);
/// At a high rate, arrivals are released together rather than one for each wake-up.
const MIN_SLEEP: Duration = Duration::from_micros(50);

pub struct Pacer {
    queue: Mutex<Queue>,
    bells: Vec<Notify>,
}

#[derive(Default)]
struct Queue {
    released: u64,
    taken: u64,
    /// The last is called first, so that no more connections are made than the load needs.
    idle: VecDeque<usize>,
    is_closed: bool,
}

pub struct Arrival {
    pub number: u64,
    /// A connection was free for it, so any delay is our own.
    pub was_awaited: bool,
}

impl Pacer {
    pub fn new(users: usize) -> Self {
        Self { queue: Mutex::default(), bells: (0..users).map(|_| Notify::new()).collect() }
    }

    /// Blocks its thread to the end. A thread sleeps far more exactly than the runtime's timers.
    pub fn run(&self, profile: &Profile, start: Instant) {
        let (total, mut released) = (profile.due_before(profile.end), 0);
        while released < total {
            if !self.sleep_until(start + profile.due(released)) {
                return;
            }
            released = profile.due_before(start.elapsed()).clamp(released + 1, total);
            let mut queue = lock(&self.queue);
            let fresh = released - std::mem::replace(&mut queue.released, released);
            for user in (0..fresh).map_while(|_| queue.idle.pop_back()) {
                self.bells[user].notify_one();
            }
        }
        self.sleep_until(start + profile.end + LAST_CALL);
        self.close();
    }

    /// False if we were closed meanwhile.
    fn sleep_until(&self, moment: Instant) -> bool {
        while !lock(&self.queue).is_closed {
            match moment.checked_duration_since(Instant::now()) {
                Some(left) => std::thread::sleep(left.clamp(MIN_SLEEP, LAST_CALL)),
                None => return true,
            }
        }
        false
    }

    pub fn close(&self) {
        lock(&self.queue).is_closed = true;
        self.bells.iter().for_each(Notify::notify_one);
    }

    /// The next arrival that is due, or None once it is over.
    pub async fn next(&self, user: usize, is_connected: bool) -> Option<Arrival> {
        let mut was_awaited = false;
        loop {
            {
                let mut queue = lock(&self.queue);
                if queue.is_closed {
                    return None;
                } else if queue.taken < queue.released {
                    queue.taken += 1;
                    return Some(Arrival { number: queue.taken - 1, was_awaited });
                } else if is_connected {
                    queue.idle.push_back(user);
                } else {
                    queue.idle.push_front(user);
                }
            }
            self.bells[user].notified().await;
            was_awaited = true;
        }
    }

    /// How many arrivals have been taken, and how many more are waiting.
    pub fn progress(&self) -> (u64, u64) {
        let queue = lock(&self.queue);
        (queue.taken, queue.released - queue.taken)
    }
}
