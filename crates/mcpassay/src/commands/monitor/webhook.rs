//! Delivering alerts: a task for each webhook, which works through its queue in order.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use mcpassay_model::monitor::Incident;
use mcpassay_wire::http::{Connector, Method, RequestHead};
use mcpassay_wire::lock;
use tokio::sync::watch::Receiver;
use url::Url;

use super::history::{Delivery, now};
use super::schedule::Shared;
use super::{alert, digest};
use crate::cli::console;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(60);
/// An alert that could not be delivered for this long is dropped.
pub const WAIT_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);
/// A webhook that rejects one alert this often must not keep the later ones waiting.
const MAX_REJECTIONS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Form {
    Json,
    Slack,
}

#[derive(Clone, Debug)]
pub struct Webhook {
    pub url: Url,
    /// None to go by the URL.
    pub form: Option<Form>,
    pub headers: Vec<(String, String)>,
}

struct Miss {
    why: String,
    /// The webhook has understood the request, and will most likely reject it again.
    is_rejection: bool,
    retry_after: Option<Duration>,
}

impl Webhook {
    /// Names it in the history.
    pub fn digest(&self) -> String {
        digest(self.url.as_str())
    }

    async fn post(&self, connector: &Connector, incident: &Incident) -> Result<(), Miss> {
        let usual =
            if self.url.host_str() == Some("hooks.slack.com") { Form::Slack } else { Form::Json };
        let body = match self.form.unwrap_or(usual) {
            Form::Json => alert::plain(incident),
            Form::Slack => alert::slack(incident),
        };
        let (id, basic) = (alert::id(incident), self.basic_credentials());
        let ours = [("content-type", "application/json"), ("idempotency-key", &id)].into_iter();
        let ours = ours.chain(basic.as_deref().map(|basic| ("authorization", basic)));
        let is_free = |(name, _): &(&str, &str)| {
            self.headers.iter().all(|(given, _)| !given.eq_ignore_ascii_case(name))
        };
        let given = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let head = RequestHead::new(Method::POST, &self.url, ours.filter(is_free).chain(given));
        match connector.fetch(&head, body.to_string(), TIMEOUT, MAX_REPLY_BYTES).await {
            Ok(reply) if reply.is_success() => Ok(()),
            Ok(reply) => {
                let seconds = reply.headers.get("retry-after").and_then(|it| it.parse().ok());
                let host = self.url.host_str().unwrap_or_default();
                Err(Miss {
                    why: format!("{host} answered with HTTP {}", reply.status),
                    is_rejection: reply.status < 500 && !matches!(reply.status, 408 | 425 | 429),
                    retry_after: seconds.map(Duration::from_secs),
                })
            }
            Err(error) => {
                Err(Miss { why: error.to_string(), is_rejection: false, retry_after: None })
            }
        }
    }

    fn basic_credentials(&self) -> Option<String> {
        let pair = format!("{}:{}", self.url.username(), self.url.password().unwrap_or_default());
        let pair = Some(pair).filter(|pair| pair != ":")?.replace('+', "%2B").replace('=', "%3D");
        let pair = pair.replace('&', "%26");
        let (decoded, _) = url::form_urlencoded::parse(pair.as_bytes()).next()?;
        Some(format!("Basic {}", BASE64_STANDARD.encode(decoded.as_bytes())))
    }

    /// `news` changes with each alert. Once its sender is gone, this ends with the queue.
    pub async fn serve(&self, shared: &Shared, mut news: Receiver<()>) {
        let mut is_last_round = false;
        loop {
            let digest = self.digest();
            match shared.with_history(move |history| history.next_delivery(&digest)).await {
                Some(Some(delivery)) => {
                    self.deliver(shared, &delivery).await;
                    // Sending it again must wait for as long as it cannot be struck off.
                    let id = delivery.id;
                    while shared.with_history(move |it| it.finish_delivery(id)).await.is_none() {
                        tokio::time::sleep(TIMEOUT).await;
                    }
                }
                _ if is_last_round => return,
                _ => is_last_round = news.changed().await.is_err(),
            }
        }
    }

    async fn deliver(&self, shared: &Shared, delivery: &Delivery) {
        let (mut wait, mut refusals) = (FIRST_WAIT, 0);
        while let Err(miss) = self.post(&shared.connector, &delivery.incident).await {
            lock(&shared.metrics).webhook_failures += 1;
            refusals += u32::from(miss.is_rejection);
            let is_stale = now() - delivery.queued_at > WAIT_LIMIT.as_millis() as i64;
            if refusals >= MAX_REJECTIONS || is_stale {
                return console::warn(&format!("an alert was given up on: {}", miss.why));
            }
            if wait == FIRST_WAIT {
                console::warn(&format!("an alert will be sent again: {}", miss.why));
            }
            let asked = miss.retry_after.unwrap_or_default().min(MAX_WAIT * 10);
            tokio::time::sleep(wait.max(asked)).await;
            wait = (wait * 2).min(MAX_WAIT);
        }
        lock(&shared.metrics).webhook_deliveries += 1;
    }
}
