//! The client's side of tasks, in the design of 2025-11-25 and in that of the later extension.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::{Era, Revision, revision, text};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use crate::json::{self, Parsed};
use crate::pending::CEILING;
use crate::{Answer, Client, Exchange, Failure, Opening, Outgoing, Received, Sent, code, meta};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";

const DEFAULT_INTERVAL: Duration = Duration::from_millis(250);
const MIN_INTERVAL: Duration = Duration::from_millis(20);
/// A server may limit the rate of polls, so one rejection is not the end.
const MAX_REJECTED_POLLS: u32 = 3;
/// How long an open `tasks/result` may lag behind the end of its task, beyond one interval.
const LAG: Duration = Duration::from_secs(1);

pub fn is_terminal(status: &str) -> bool {
    matches!(status, "completed" | "failed" | "cancelled")
}

/// The task in this result of a tool call, if the result is one, however it is labelled.
pub fn created(revision: Revision, result: &Value) -> Option<&Value> {
    if revision.has(revision::CORE_TASKS) {
        return result.get("task").filter(|task| task.is_object());
    }
    let is_unlabelled = result.get("taskId").is_some() && result.get("content").is_none();
    (revision.era() == Era::Modern && (result["resultType"] == "task" || is_unlabelled))
        .then_some(result)
}

impl Opening {
    /// Whether the server says that tool calls can run as tasks.
    pub fn runs_tasks(&self) -> bool {
        match self.revision {
            Some(revision) if revision.has(revision::CORE_TASKS) => {
                self.capabilities["tasks"]["requests"]["tools"]["call"].is_object()
            }
            Some(revision) if revision.era() == Era::Modern => {
                self.capabilities["extensions"].get(EXTENSION).is_some()
            }
            _ => false,
        }
    }
}

impl Sent {
    /// Whether this asks for a task, or declares the extension that lets the server make one.
    pub fn allows_task(&self) -> bool {
        let params = self.params();
        params.get("task").is_some()
            || params["_meta"][meta::CLIENT_CAPABILITIES]["extensions"].get(EXTENSION).is_some()
    }
}

impl Exchange {
    /// Whether this is a refusal to serve a request that does not declare the extension.
    pub fn demands_task(&self) -> bool {
        self.error().is_some_and(|error| {
            error["code"] == code::MISSING_CAPABILITY
                && error["data"]["requiredCapabilities"]["extensions"].get(EXTENSION).is_some()
        })
    }
}

impl Client {
    /// A request that declares the extension, in the revisions that have it.
    pub fn task_request(&self, method: &str, params: Value) -> Outgoing {
        self.declare_tasks(self.request(method, params))
    }

    /// Calls a tool so that it may run as a task. [`Task::of`] tells whether it does.
    pub async fn start_task(
        &self,
        mut params: Value,
        adjust: impl Fn(Outgoing) -> Outgoing,
    ) -> Exchange {
        if self.revision().has(revision::CORE_TASKS) {
            params["task"] = json!({});
        }
        self.call_with("tools/call", params, |outgoing| adjust(self.declare_tasks(outgoing))).await
    }

    /// Calls the tool with this `definition`: plainly if it can be, and else as a task that is awaited.
    pub async fn call_tool(
        &self,
        definition: &Value,
        params: Value,
        adjust: impl Fn(Outgoing) -> Outgoing,
    ) -> Exchange {
        let exchange = self.begin_call(definition, params, adjust).await;
        match Task::of(self, &exchange) {
            Some(mut task) => task.outcome().await,
            None => exchange,
        }
    }

    /// The same, but it does not await a task.
    pub async fn begin_call(
        &self,
        definition: &Value,
        params: Value,
        adjust: impl Fn(Outgoing) -> Outgoing,
    ) -> Exchange {
        let is_task_only = self.revision().has(revision::CORE_TASKS)
            && definition["execution"]["taskSupport"] == "required";
        let plain = match is_task_only {
            true => None,
            false => Some(self.call_with("tools/call", params.clone(), &adjust).await),
        };
        match plain.filter(|plain| !plain.demands_task()) {
            Some(plain) => plain,
            None => self.start_task(params, &adjust).await,
        }
    }

    fn declare_tasks(&self, outgoing: Outgoing) -> Outgoing {
        if self.revision().era() == Era::Legacy {
            return outgoing;
        }
        outgoing.edit(|json| {
            json["params"]["_meta"][meta::CLIENT_CAPABILITIES]["extensions"][EXTENSION] = json!({});
        })
    }
}

/// A task that a tool call has started.
pub struct Task {
    pub id: String,
    pub creation: Exchange,
    /// The last poll.
    pub latest: Option<Exchange>,
    /// An answer to `tasks/result`, and the later poll that found the task still running.
    pub premature: Option<[Exchange; 2]>,
    /// How long it may run. At first, as long as a request that keeps reporting progress.
    pub wait_limit: Duration,
    client: Client,
    began: Instant,
    interval: Duration,
}

impl Task {
    pub fn of(client: &Client, creation: &Exchange) -> Option<Self> {
        let view = created(client.revision(), creation.result()?)?;
        Some(Self {
            id: view["taskId"].as_str()?.to_owned(),
            creation: creation.clone(),
            latest: None,
            premature: None,
            wait_limit: client.0.options.timeout * CEILING,
            client: client.clone(),
            began: Instant::now(),
            interval: interval_of(view).unwrap_or(DEFAULT_INTERVAL),
        })
    }

    /// A request about this task.
    pub fn request(&self, method: &str) -> Outgoing {
        self.client.task_request(method, json!({"taskId": self.id}))
    }

    /// As the last poll gave it.
    pub fn status(&self) -> Option<&str> {
        self.latest.as_ref()?.result()?["status"].as_str()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.status(), Some("working" | "input_required"))
    }

    pub fn age(&self) -> Duration {
        self.began.elapsed()
    }

    pub async fn poll(&mut self) -> Exchange {
        self.poll_with(self.request("tasks/get")).await
    }

    pub async fn cancel(&self) -> Exchange {
        self.client.exchange(self.request("tasks/cancel").probe()).await
    }

    /// Answers the task's questions until it ends, and gives what a plain call would have: the
    /// `tools/call`, with the tool's result or error as its reply. One that runs too long is cancelled.
    pub async fn outcome(&mut self) -> Exchange {
        self.outcome_asking(|_| std::future::ready(None)).await
    }

    /// The same, where `ask` gets each question that the host leaves open. Its time is not the task's.
    pub async fn outcome_asking<Asked: Future<Output = Option<Value>>>(
        &mut self,
        ask: impl Fn(Value) -> Asked,
    ) -> Exchange {
        if self.latest.is_none() {
            self.poll().await;
        }
        let last = match self.client.revision().era() {
            Era::Legacy => self.fetch().await,
            Era::Modern => self.follow(ask).await,
        };
        let (response, reply) = match last {
            Ok(last) => (last.response, last.reply),
            Err(what_happened) => {
                if self.is_running() {
                    self.client.exchange(self.request("tasks/cancel").probe().timeout(LAG)).await;
                }
                (None, Err(Failure::Unfinished(what_happened)))
            }
        };
        let elapsed = self.creation.elapsed + self.age();
        Exchange { response, reply, elapsed, ..self.creation.clone() }
    }

    /// `tasks/result` is sent at once, because a task's questions may come only while it is open.
    async fn fetch(&mut self) -> Result<Exchange, String> {
        let waiting =
            self.client.send(self.request("tasks/result").probe().timeout(self.wait_limit));
        let early = loop {
            if !self.is_running() {
                break waiting.within(self.interval.min(self.left()) + LAG).await;
            }
            if let Some(early) = waiting.within(self.pause()?).await {
                break Some(early);
            }
            // A server that does one thing at a time answers this only once the task has ended.
            self.poll_with(self.request("tasks/get").probe().timeout(self.left() + LAG)).await;
        };
        if let Some(early) = early.filter(|early| early.reply.is_ok()) {
            if self.is_running() {
                self.poll().await;
            }
            if self.is_running() {
                self.premature = self.latest.clone().map(|poll| [early, poll]);
            } else if early.result().is_some() || self.status() != Some("completed") {
                return Ok(early);
            }
        }
        while self.is_running() {
            sleep(self.pause()?).await;
            self.poll().await;
        }
        Ok(self.client.exchange(self.request("tasks/result")).await)
    }

    async fn follow<Asked: Future<Output = Option<Value>>>(
        &mut self,
        ask: impl Fn(Value) -> Asked,
    ) -> Result<Exchange, String> {
        let (mut answered, mut rounds, mut refusals) = (Map::new(), 0, 0);
        loop {
            let poll = match self.latest.clone() {
                Some(poll) => poll,
                None => self.poll().await,
            };
            let Some(view) = poll.result() else {
                refusals += 1;
                if poll.error().is_none() && poll.status() != Some(429) {
                    return Ok(poll);
                } else if refusals == MAX_REJECTED_POLLS {
                    return Err(format!("started a task, but to tasks/get it {}", poll.outcome()));
                }
                sleep(self.pause()?).await;
                self.latest = None;
                continue;
            };
            refusals = 0;
            if !self.is_running() {
                return unwrapped(&poll).ok_or_else(|| {
                    format!("ended the task as {}, with no result", text::show(&view["status"]))
                });
            }
            let asked_at = Instant::now();
            let responses = self.answers(view, &mut answered, &ask).await?;
            self.began += asked_at.elapsed();
            if responses.is_empty() {
                sleep(self.pause()?).await;
            } else if rounds == self.client.0.options.limits.rounds {
                return Err(format!(
                    "still asked for input after {}",
                    text::count(rounds, "round")
                ));
            } else {
                rounds += 1;
                let params = json!({"taskId": self.id, "inputResponses": responses});
                let update = self.client.task_request("tasks/update", params);
                let update = self.client.exchange(update).await;
                if update.result().is_none() {
                    return Err(format!(
                        "asked for input, but to tasks/update it {}",
                        update.outcome()
                    ));
                }
            }
            self.latest = None;
        }
    }

    /// Requests are repeated in each poll until the server has taken in their answers.
    async fn answers<Asked: Future<Output = Option<Value>>>(
        &self,
        view: &Value,
        answered: &mut Map<String, Value>,
        ask: impl Fn(Value) -> Asked,
    ) -> Result<Map<String, Value>, String> {
        let requests = view["inputRequests"].as_object().cloned().unwrap_or_default();
        if requests.is_empty() && self.status() == Some("input_required") && answered.is_empty() {
            return Err("says that the task needs input, but not what input".to_owned());
        }
        let mut responses = Map::new();
        for (key, request) in requests {
            if answered.get(&key) != Some(&request) {
                let method = request["method"].as_str().unwrap_or_default();
                let answer = match self.client.host().answer(method, &request["params"]) {
                    Answer::Result(answer) => Some(answer),
                    Answer::Silence => ask(request.clone()).await,
                    Answer::Unsupported => None,
                };
                let Some(answer) = answer else {
                    return Err(format!(
                        "asked for {}, which mcpassay cannot give",
                        text::quote(method)
                    ));
                };
                responses.insert(key.clone(), answer);
                answered.insert(key, request);
            }
        }
        Ok(responses)
    }

    async fn poll_with(&mut self, request: Outgoing) -> Exchange {
        let poll = self.client.exchange(request).await;
        self.interval = poll.result().and_then(interval_of).unwrap_or(self.interval);
        self.latest.insert(poll).clone()
    }

    fn left(&self) -> Duration {
        self.wait_limit.saturating_sub(self.age())
    }

    /// How long to wait before the next poll, unless the time is up.
    fn pause(&self) -> Result<Duration, String> {
        match self.left() {
            Duration::ZERO => {
                Err(format!("had not finished the task after {}", text::duration(self.wait_limit)))
            }
            left => Ok(self.interval.min(left)),
        }
    }
}

fn interval_of(view: &Value) -> Option<Duration> {
    let ms = view.get("pollIntervalMs").or_else(|| view.get("pollInterval"))?.as_f64()?;
    Some(Duration::try_from_secs_f64(ms / 1000.0).ok()?.max(MIN_INTERVAL))
}

/// A finished task of the extension holds `result` or `error` as a response does, so its own bytes
/// can stand for the reply.
fn unwrapped(poll: &Exchange) -> Option<Exchange> {
    let (message, view) = (poll.message()?, poll.result()?);
    if !view["result"].is_object() && !view["error"].is_object() {
        return None;
    }
    let reply = Received {
        at: message.at,
        raw: message.raw.slice(json::locate(&message.raw, "/result")?),
        parsed: Parsed { value: view.clone(), cut: message.parsed.cut, ..Parsed::default() },
        channel: message.channel.clone(),
        framing: None,
        batch_index: None,
        pairing: message.pairing.clone(),
    };
    Some(Exchange { reply: Ok(Arc::new(reply)), ..poll.clone() })
}
