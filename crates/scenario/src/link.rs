//! A scenario's connection: what it listens for in either era, and opening it again after a crash.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::passive::listening::ACKNOWLEDGED;
use mcpassay_model::{Era, RunError};
use mcpassay_wire::{Client, Closing, Event, Exchange, Failure, List, Pending, meta};
use serde_json::{Value, json};

use super::context::ScenarioContext;

/// How long a server gets to show that it is alive, or to take up a subscription.
pub const SHORT_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Link {
    pub client: Client,
    /// Whether a request was abandoned or lost, so that the server may be stuck.
    pub is_doubtful: bool,
    is_listening: bool,
    log_level: Option<String>,
    /// They stay open for as long as they are held.
    subscriptions: Vec<Arc<Pending>>,
    subscribed_uris: Vec<Value>,
}

impl Link {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            is_doubtful: false,
            is_listening: false,
            log_level: None,
            subscriptions: Vec::new(),
            subscribed_uris: Vec::new(),
        }
    }

    pub fn note(&mut self, exchange: &Exchange) {
        let is_lost = |failure: &Failure| !matches!(failure, Failure::NoReply(_));
        // A 404 may be an expired session.
        self.is_doubtful |=
            exchange.failure().is_some_and(|it| is_lost(it) || exchange.status() == Some(404));
    }

    /// Replaces a connection that is dead or stuck, if the stage can make another.
    pub async fn recover(
        &mut self,
        scenario_context: &ScenarioContext<'_>,
    ) -> Result<(), RunError> {
        let is_doubtful = std::mem::take(&mut self.is_doubtful);
        let is_alive =
            self.client.failure().is_none() && (!is_doubtful || self.is_answering().await);
        if is_alive || scenario_context.server.is_none() {
            return Ok(());
        }
        self.client.close(Closing::Brief).await;
        *self = Self::new(scenario_context.open(self.client.revision()).await?);
        Ok(())
    }

    /// Whatever the server sent before its answer to this has arrived, as a rule.
    pub async fn is_answering(&self) -> bool {
        self.client.exchange(self.client.heartbeat().timeout(SHORT_WAIT)).await.reply.is_ok()
    }

    /// Makes sure that changes to the lists will be heard of, as they are unasked in the legacy era.
    pub async fn listen(&mut self) {
        if std::mem::replace(&mut self.is_listening, true) {
            return;
        }
        if let Some(stream) = self.client.stream() {
            stream.response(SHORT_WAIT).await;
        }
        let capabilities = &self.client.opening().capabilities;
        let changing = [List::Tools, List::Prompts, List::Resources].map(List::capability);
        let changing =
            changing.into_iter().filter(|list| capabilities[list]["listChanged"] == true);
        let filter: Value = changing.map(|list| (format!("{list}ListChanged"), true)).collect();
        if self.client.revision().era() == Era::Modern && filter != json!({}) {
            // If it is rejected, the step that waits for a change fails, and says so.
            let _ = self.open_subscription(filter).await;
        }
    }

    /// In the modern era each request says this for itself.
    pub async fn set_log_level(&mut self, level: &str) {
        let is_settable = self.client.revision().era() == Era::Legacy
            && self.client.opening().declares("logging");
        if is_settable && self.log_level.as_deref() != Some(level) {
            self.log_level = Some(level.to_owned());
            let request = self.client.request("logging/setLevel", json!({"level": level}));
            self.client.exchange(request.probe().timeout(SHORT_WAIT)).await;
        }
    }

    /// On failure, gives what the server did instead, and the exchange that shows it.
    pub async fn subscribe(&mut self, uri: &Value) -> Result<(), (String, Option<Exchange>)> {
        let refused = |exchange: Exchange| (exchange.outcome(), Some(exchange));
        if self.client.revision().era() == Era::Legacy {
            let exchange = self.client.call("resources/subscribe", json!({"uri": uri})).await;
            return if exchange.result().is_some() { Ok(()) } else { Err(refused(exchange)) };
        }
        // A second subscription would bring each update twice, as it does not in the legacy era.
        if self.subscribed_uris.contains(uri) {
            return Ok(());
        }
        let granted = self.open_subscription(json!({"resourceSubscriptions": [uri]})).await;
        if granted.map_err(refused)?["resourceSubscriptions"].get(0).is_none() {
            return Err(("left the resource out of its acknowledgment".to_owned(), None));
        }
        self.subscribed_uris.push(uri.clone());
        Ok(())
    }

    /// Gives the part of the filter that the server will honour.
    async fn open_subscription(&mut self, filter: Value) -> Result<Value, Exchange> {
        let mut tap = self.client.tap();
        let request = self.client.request("subscriptions/listen", json!({"notifications": filter}));
        let pending = self.client.send(request.probe());
        let acknowledged = tap.find(Duration::MAX, |event| {
            let Event::Received(message) = event else { return None };
            let params = &message.json()["params"];
            let is_ours = params["_meta"]
                .get(meta::SUBSCRIPTION_ID)
                .is_none_or(|id| Some(id) == pending.sent().id());
            (message.method() == Some(ACKNOWLEDGED) && is_ours)
                .then(|| params["notifications"].clone())
        });
        let granted = tokio::select! {
            biased;
            Some(granted) = acknowledged => granted,
            exchange = pending.give_up_after(SHORT_WAIT * 5) => return Err(exchange),
        };
        self.subscriptions.push(Arc::new(pending));
        Ok(granted)
    }

    /// Ends what this link has subscribed to in the modern era.
    pub async fn stop_listening(&mut self) {
        for subscription in std::mem::take(&mut self.subscriptions) {
            if let Some(cancellation) = self.client.cancellation(subscription.sent()) {
                self.client.exchange(cancellation.probe().timeout(SHORT_WAIT)).await;
            }
        }
        self.subscribed_uris.clear();
        self.is_listening = false;
    }

    /// The same connection for a branch of a `parallel` block, which ends only its own subscriptions.
    pub fn shared(&self) -> Self {
        Self { subscriptions: Vec::new(), ..self.clone() }
    }
}
