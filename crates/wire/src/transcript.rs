//! The timed record of all traffic. It streams to its observers, so that its length costs no memory.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use crate::stderr::StderrRouter;
use crate::{Event, lock};

/// A tap that is not read loses events past this many, or past this many bytes in all.
const TAP_EVENTS: usize = 4096;
const TAP_BYTES: usize = 16 << 20;

pub trait Observer: Send + Sync {
    /// Connections are numbered from 1, in the order in which they were made.
    fn observe(&self, connection: u32, at: Duration, event: &Event);
}

/// The transcript of a run.
#[derive(Clone)]
pub struct Transcript {
    began: Instant,
    observers: Arc<[Arc<dyn Observer>]>,
    connections: Arc<AtomicU32>,
}

impl Transcript {
    pub fn new(observers: Vec<Arc<dyn Observer>>) -> Self {
        Self { began: Instant::now(), observers: observers.into(), connections: Arc::default() }
    }

    pub fn now(&self) -> Duration {
        self.began.elapsed()
    }

    pub(crate) fn connections(&self) -> u32 {
        self.connections.load(Ordering::Relaxed)
    }

    /// One with the same clock, that nobody reads.
    pub(crate) fn unread(&self) -> Self {
        Self { observers: Arc::new([]), ..self.clone() }
    }

    pub(crate) fn is_read(&self) -> bool {
        !self.observers.is_empty()
    }

    pub(crate) fn next_connection(&self) -> Recorder {
        let connection = self.connections.fetch_add(1, Ordering::Relaxed) + 1;
        Recorder {
            transcript: self.clone(),
            connection,
            taps: Arc::default(),
            stderr: Arc::default(),
        }
    }
}

/// Writes the events of one connection.
#[derive(Clone)]
pub(crate) struct Recorder {
    transcript: Transcript,
    connection: u32,
    taps: Arc<Mutex<Vec<TapInlet>>>,
    pub stderr: Arc<StderrRouter>,
}

/// With the bytes that it may still take.
type TapInlet = (mpsc::Sender<Event>, usize);

impl Recorder {
    pub fn now(&self) -> Duration {
        self.transcript.now()
    }

    pub fn record(&self, event: Event) {
        let at = self.now();
        if let Event::Stderr(chunk) = &event {
            self.stderr.write(chunk);
        }
        for observer in self.transcript.observers.iter() {
            observer.observe(self.connection, at, &event);
        }
        let size = match &event {
            Event::Received(message) => message.raw.len() + message.parsed.weight,
            Event::Stray(stray) => stray.raw.len(),
            Event::StreamEvent(_, event) => event.data.len(),
            Event::Stderr(_) | Event::Finished(_) => return,
            _ => 0,
        };
        lock(&self.taps).retain_mut(|(tap, room)| {
            if size <= *room && tap.try_send(event.clone()).is_ok() {
                *room -= size;
            }
            !tap.is_closed()
        });
    }

    pub fn tap(&self) -> Tap {
        let (sender, events) = mpsc::channel(TAP_EVENTS);
        lock(&self.taps).push((sender, TAP_BYTES));
        Tap { events }
    }
}

/// A connection's traffic from the moment that it was tapped, for a probe that must see more than
/// its own reply.
pub struct Tap {
    events: mpsc::Receiver<Event>,
}

impl Tap {
    /// What has happened since the last look.
    pub fn so_far(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.events.try_recv().ok()).collect()
    }

    /// Waits for the first event that `pick` accepts, and discards those before it.
    pub async fn find<T>(
        &mut self,
        wait_limit: Duration,
        mut pick: impl FnMut(&Event) -> Option<T>,
    ) -> Option<T> {
        let search = async {
            loop {
                if let Some(found) = pick(&self.events.recv().await?) {
                    return Some(found);
                }
            }
        };
        tokio::time::timeout(wait_limit, search).await.ok().flatten()
    }
}
