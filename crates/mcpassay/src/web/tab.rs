//! One tab of a browser: the events on their way to it, and what it may yet save or download.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use mcpassay_model::{Redactor, RunRecord};
use mcpassay_wire::lock;
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot};

use super::save::{ChatTranscript, SavedCalls};

/// Past so many unread bytes the log's lines are dropped, and the gap in their numbers shows it.
const MAX_UNREAD: usize = 32 << 20;
/// Events that come this close together travel together.
const GATHERING: Duration = Duration::from_millis(15);

#[derive(Default)]
pub struct Tab {
    pub id: String,
    /// A line of JSON each.
    unread: Mutex<String>,
    has_news: Notify,
    last_number: AtomicU64,
    questions: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    pub made: Mutex<SavedCalls>,
    /// The present chat with each model.
    pub chats: Mutex<BTreeMap<String, ChatTranscript>>,
    /// The last few runs, each under its job's number.
    pub records: Mutex<BTreeMap<u64, RunRecord>>,
}

impl Tab {
    pub fn new(id: String) -> Self {
        Self { id, ..Self::default() }
    }

    pub fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// `event` is an object whose texts are masked already.
    pub fn tell(&self, kind: &str, mut event: Value) {
        event["event"] = kind.into();
        lock(&self.unread).push_str(&format!("{event}\n"));
        self.has_news.notify_one();
    }

    pub fn is_behind(&self) -> bool {
        lock(&self.unread).len() > MAX_UNREAD
    }

    pub async fn next_events(&self) -> String {
        loop {
            let events = std::mem::take(&mut *lock(&self.unread));
            if !events.is_empty() {
                return events;
            }
            self.has_news.notified().await;
            tokio::time::sleep(GATHERING).await;
        }
    }

    /// Puts a question to the person. Dropping the future withdraws it.
    pub async fn ask(&self, kind: &str, mut about: Value, redactor: &Redactor) -> Value {
        let (open, (answer, answered)) = (Open(self, self.next_number()), oneshot::channel());
        lock(&self.questions).insert(open.1, answer);
        redactor.mask_json(&mut about);
        self.tell("question", json!({"id": open.1, "kind": kind, "about": about.to_string()}));
        answered.await.unwrap_or_default()
    }

    pub fn answer(&self, question: u64, answer: Value) {
        if let Some(asker) = lock(&self.questions).remove(&question) {
            drop(asker.send(answer));
        }
    }
}

struct Open<'t>(&'t Tab, u64);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if lock(&self.0.questions).remove(&self.1).is_some() {
            self.0.tell("withdrawn", json!({"id": self.1}));
        }
    }
}
