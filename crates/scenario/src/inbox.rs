//! What a server sends beside its reply while a step runs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_engine::passive::listening::ACKNOWLEDGED;
use mcpassay_model::Revision;
use mcpassay_wire::{Client, Event, Outgoing, Pairing, Received, Sent, Tap, lock, meta, task};
use serde_json::{Value, json};

const PROGRESS: &str = "notifications/progress";
const LOG: &str = "notifications/message";
/// A tap holds the events of a few more than this, so a flood is noticed before any of it is lost.
pub const MAX_NOTIFICATIONS: usize = 2000;
const MAX_BYTES: usize = 8 << 20;

/// The ids and progress tokens of a step's own requests, among others on the same connection.
#[derive(Clone, Default)]
pub struct OwnRequestIds(Arc<Mutex<Vec<(Value, Value)>>>);

impl OwnRequestIds {
    pub fn add(&self, request: &Outgoing) {
        let token = &request.json["params"]["_meta"][meta::PROGRESS_TOKEN];
        lock(&self.0).push((request.json["id"].clone(), token.clone()));
    }

    fn has(&self, sent: &Sent) -> bool {
        lock(&self.0).iter().any(|(id, _)| sent.id() == Some(id))
    }

    /// A step that has sent nothing hears the progress of every request.
    fn hears(&self, token: &Value) -> bool {
        let ours = lock(&self.0);
        ours.is_empty() || ours.iter().any(|(_, ours)| ours == token)
    }
}

pub struct Inbox {
    tap: Tap,
    pub heard: ReceivedMessage,
}

pub struct ReceivedMessage {
    revision: Revision,
    pub ours: OwnRequestIds,
    notifications: Vec<Value>,
    bytes: usize,
    pub has_overflowed: bool,
    pub last_sent: Option<Arc<Sent>>,
    /// The task that our request started, as it was first described.
    pub task: Option<Value>,
    /// A reply to a request that we had cancelled.
    pub late_reply: Option<Arc<Received>>,
}

impl Inbox {
    pub fn open(client: &Client) -> Self {
        let heard = ReceivedMessage {
            revision: client.revision(),
            ours: OwnRequestIds::default(),
            notifications: Vec::new(),
            bytes: 0,
            has_overflowed: false,
            last_sent: None,
            task: None,
            late_reply: None,
        };
        Self { tap: client.tap(), heard }
    }

    /// Takes in what has come so far.
    pub fn collect(&mut self) {
        for event in self.tap.so_far() {
            self.heard.take(&event);
        }
    }

    /// Takes in all that comes for this long. It is safe to cancel.
    pub async fn collect_for(&mut self, duration: Duration) {
        self.tap
            .find(duration, |event| self.heard.take(event).then_some(()).filter(|()| false))
            .await;
    }

    pub async fn await_late_reply(&mut self, wait_limit: Duration) {
        let has_come = |event: &Event| {
            self.heard.take(event);
            self.heard.late_reply.as_ref().map(drop)
        };
        self.tap.find(wait_limit, has_come).await;
    }

    /// Waits for one more notification, and tells whether it came.
    pub async fn await_notification(&mut self, wait_limit: Duration) -> bool {
        let has_come =
            self.tap.find(wait_limit, |event| self.heard.take(event).then_some(())).await;
        self.collect();
        has_come.is_some()
    }
}

impl ReceivedMessage {
    /// Tells whether it was a notification for this step.
    fn take(&mut self, event: &Event) -> bool {
        match event {
            Event::Sent(sent) if self.ours.has(sent) => self.last_sent = Some(sent.clone()),
            Event::Received(message) => match &message.pairing {
                Pairing::Late(sent) if self.ours.has(sent) => {
                    self.late_reply = Some(message.clone())
                }
                Pairing::Answers(sent) if self.ours.has(sent) => {
                    self.task = task::created(self.revision, &message.json()["result"]).cloned();
                }
                _ => return self.take_notification(message),
            },
            _ => {}
        }
        false
    }

    fn take_notification(&mut self, message: &Received) -> bool {
        let json = message.json();
        let Some(method) = message.method().filter(|_| json.get("id").is_none()) else {
            return false;
        };
        let is_anothers =
            method == PROGRESS && !self.ours.hears(&json["params"][meta::PROGRESS_TOKEN]);
        if is_anothers || method == ACKNOWLEDGED {
            return false;
        }
        self.bytes += message.raw.len() + message.parsed.weight;
        if self.notifications.len() >= MAX_NOTIFICATIONS || self.bytes > MAX_BYTES {
            self.has_overflowed = true;
            return false;
        }
        // What only routes a notification differs between revisions and between runs.
        let mut params = json["params"].as_object().cloned().unwrap_or_default();
        params.retain(|key, _| key != "_meta" && key != meta::PROGRESS_TOKEN);
        self.notifications.push(json!({"method": method, "params": params}));
        true
    }

    /// Sets the members of a view that tell of notifications.
    pub fn show_in(&self, view: &mut Value) {
        let params_of = |method: &str| {
            let of_method = self.notifications.iter().filter(|it| it["method"] == method);
            of_method.map(|notification| notification["params"].clone()).collect()
        };
        view["notifications"] = self.notifications.clone().into();
        view["progress"] = params_of(PROGRESS);
        view["logs"] = params_of(LOG);
    }
}
