//! Sending one step's request, through its rounds and its task, until it ends or is given up.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::text::{self, spelling};
use mcpassay_model::{Era, revision};
use mcpassay_wire::json::{self, Cut};
use mcpassay_wire::task::Task;
use mcpassay_wire::{Client, Exchange, Failure, Outgoing, meta};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::answers::ScriptedHost;
use super::inbox::{Inbox, OwnRequestIds};
use super::link::SHORT_WAIT;
use super::matchers::{Mismatch, MismatchKind};
use super::runner::{Attempt, ScenarioRunner};
use super::step::{Request, Step};
use super::template::Unsaved;
use super::{compare, view};

/// How long to listen for a reply to a cancelled request, if the step expects anything of one.
const AFTERMATH: Duration = Duration::from_millis(500);
const LOWEST_LOG_LEVEL: &str = "debug";

impl ScenarioRunner<'_> {
    pub(super) async fn send(
        &mut self,
        step: &Step,
        request: &Request,
    ) -> Result<Attempt, Unsaved> {
        let client = self.link.client.clone();
        let mut params = request.params.fill(&self.saved)?.into_owned();
        if let Some(rejection) = self.rejection(step, request, &params) {
            return Ok(Attempt::failed(rejection));
        }
        if request.method == "prompts/get" && !request.is_raw {
            let arguments = params.get_mut("arguments").and_then(Value::as_object_mut);
            for argument in arguments.into_iter().flat_map(|arguments| arguments.values_mut()) {
                *argument = spelling(argument).into_owned().into();
            }
        }
        let wants_logs = step.mentions_any(&["notifications", "logs"]);
        if let Some(level) = request.log_level.as_deref().or(wants_logs.then_some(LOWEST_LOG_LEVEL))
        {
            self.link.set_log_level(level).await;
            if client.revision().era() == Era::Modern
                && params["_meta"].get(meta::LOG_LEVEL).is_none()
            {
                params["_meta"][meta::LOG_LEVEL] = level.into();
            }
        }
        let host = match step.converses() || step.mentions.contains("*") && !self.is_branch {
            true => Some(self.script(request).await?),
            false => None,
        };
        let needs_inbox = self.listens || request.as_task || step.mentions.contains("task");
        let limit = request.cancel_after.into_iter().chain(step.timeout).min();
        self.inbox = (needs_inbox || limit.is_some()).then(|| Inbox::open(&client));

        let mut attempt = self.exchange(step, request, params, limit).await;
        if let Some(host) = host {
            client.set_host(self.scenario_context.host.clone());
            attempt.view["asked"] = host.asked();
            attempt.failures.extend(host.departures(&request.answers.place));
            if request.answers.roots.is_some() {
                self.announce_roots().await;
            }
        }
        Ok(attempt)
    }

    /// Why the request may not be sent, if it may not.
    fn rejection(&self, step: &Step, request: &Request, params: &Value) -> Option<Mismatch> {
        let unfit =
            |expected, actual| Mismatch::new(&step.place, MismatchKind::Unfit, expected, actual);
        let is_object = |value: &Value| value.is_object() || value.is_null();
        if !is_object(params) || !is_object(&params["_meta"]) {
            return Some(unfit("parameters that are a mapping", compare::show(params)));
        }
        let name = params["name"].as_str().filter(|_| request.method == "tools/call")?;
        let skip_reason = self.scenario_context.calls.skip_reason_if_named(name)?;
        let actual = format!("{}: {}", text::quote(name), skip_reason.reason);
        Some(unfit("a tool that may be called", actual).hint(skip_reason.help))
    }

    async fn script(&mut self, request: &Request) -> Result<Arc<ScriptedHost>, Unsaved> {
        let host = Arc::new(ScriptedHost::new(
            self.scenario_context.host.clone(),
            &request.answers,
            &self.saved,
        )?);
        self.link.client.set_host(host.clone());
        if request.answers.roots.is_some() {
            self.announce_roots().await;
        }
        Ok(host)
    }

    /// A legacy server may keep the roots that it was told, until it hears of a change.
    async fn announce_roots(&mut self) {
        let client = &self.link.client;
        if client.revision().era() == Era::Legacy {
            let mut tap = client.tap();
            client
                .exchange(client.notification("notifications/roots/list_changed", Value::Null))
                .await;
            let is_answer = |event: &_| match event {
                mcpassay_wire::Event::Sent(sent) => sent.json["result"].get("roots").map(drop),
                _ => None,
            };
            // It gets a moment to ask again, and another to take the answer in.
            if tap.find(AFTERMATH / 2, is_answer).await.is_some() {
                tokio::time::sleep(AFTERMATH / 5).await;
                self.link.is_answering().await;
            }
        }
    }

    async fn exchange(
        &mut self,
        step: &Step,
        request: &Request,
        params: Value,
        limit: Option<Duration>,
    ) -> Attempt {
        let (client, began) = (self.link.client.clone(), Instant::now());
        let ours = self.inbox.as_ref().map(|inbox| inbox.heard.ours.clone()).unwrap_or_default();
        let tool = self.scenario_context.tools.iter().find(|tool| tool["name"] == params["name"]);
        let call = call(
            &client,
            step,
            request,
            params,
            tool.unwrap_or(&Value::Null),
            &ours,
            self.scenario_context.calls,
        );
        let ended = match &mut self.inbox {
            None => Some(call.await),
            Some(inbox) => tokio::select! {
                biased;
                exchange = call => Some(exchange),
                () = inbox.collect_for(limit.unwrap_or(Duration::MAX)) => None,
            },
        };
        let elapsed = began.elapsed();
        self.inbox.iter_mut().for_each(Inbox::collect);
        let is_cancelled = ended.is_none() && limit == request.cancel_after;
        let exchange = match ended {
            Some(exchange) => Some(exchange),
            None => self.abandon(step, limit.unwrap_or(elapsed), is_cancelled).await,
        };
        exchange.iter().for_each(|exchange| self.link.note(exchange));

        let view = exchange.as_ref().map_or(Some(json!({})), |it| self.view_of(step, it));
        let is_too_large = view.is_none();
        let mut view = view.unwrap_or_else(|| json!({}));
        view["cancelled"] = is_cancelled.into();
        if let Some(task) = self.inbox.as_ref().and_then(|inbox| inbox.heard.task.clone()) {
            view["task"] = task;
        }
        let failure = exchange.as_ref().filter(|_| !is_cancelled);
        let failure =
            failure.and_then(|exchange| shortfall(step, request, exchange, &view, is_too_large));
        Attempt { view, failures: failure.into_iter().collect(), exchange, elapsed }
    }

    /// None if a part that the step looks at was dropped, so that a path could wrongly find nothing.
    fn view_of(&self, step: &Step, exchange: &Exchange) -> Option<Value> {
        let reads_json = step.mentions_any(&["json"]);
        match exchange.message().and_then(|message| message.parsed.cut) {
            Some(Cut::LargeOutput)
                if !reads_json && !step.mentions.contains("result") && step.snapshot.is_none() => {}
            Some(_) => return None,
            None => {}
        }
        let mut view = view::of_exchange(exchange);
        if reads_json && view.get("json").is_none() && exchange.result().is_some() {
            let limits =
                self.scenario_context.server.map(|it| it.options().limits).unwrap_or_default();
            let text = view["text"].as_str().unwrap_or_default();
            if let Ok(parsed) = json::parse(text.as_bytes(), &limits) {
                view["json"] = parsed.cut.is_none().then_some(parsed.value)?;
            }
        }
        Some(view)
    }

    /// Cancels the step's request in the way of its revision, and gives what became of it.
    async fn abandon(
        &mut self,
        step: &Step,
        waited: Duration,
        is_wanted: bool,
    ) -> Option<Exchange> {
        let (client, inbox) = (&self.link.client, self.inbox.as_mut()?);
        let sent = inbox.heard.last_sent.clone()?;
        let cancellation = match &inbox.heard.task {
            Some(task) => {
                Some(client.task_request("tasks/cancel", json!({"taskId": task["taskId"]})))
            }
            None => client.cancellation(&sent),
        };
        if let Some(cancellation) = cancellation {
            client.exchange(cancellation.probe().timeout(SHORT_WAIT)).await;
        }
        if is_wanted && step.mentions_any(&["result", "error", "text", "json", "is_error"]) {
            inbox
                .await_late_reply(step.timeout.map_or(AFTERMATH, |it| it.saturating_sub(waited)))
                .await;
        }
        // After a cancellation that the user asked for, a stuck server is for the next step to find.
        let silence = if is_wanted {
            Failure::NoReply(None)
        } else {
            Failure::TimedOut { waited, despite_progress: false }
        };
        let reply = inbox.heard.late_reply.clone().filter(|_| is_wanted).ok_or(silence);
        Some(Exchange { sent, response: None, reply, elapsed: waited, stderr: Default::default() })
    }
}

async fn call(
    client: &Client,
    step: &Step,
    request: &Request,
    params: Value,
    tool: &Value,
    ours: &OwnRequestIds,
    calls: &mcpassay_engine::CallPlanner,
) -> Exchange {
    let permit = calls.permit(params["name"].as_str().unwrap_or_default());
    let adjust = |outgoing: Outgoing| {
        let mut outgoing = outgoing.permit(permit.clone());
        let has_token = outgoing.json["params"]["_meta"].get(meta::PROGRESS_TOKEN).is_some();
        if step.listens() && !has_token && outgoing.json.get("id").is_some() {
            outgoing = outgoing
                .edit(|json| json["params"]["_meta"][meta::PROGRESS_TOKEN] = json["id"].clone());
        }
        ours.add(&outgoing);
        // The step's own limit comes first, and is not extended by progress.
        if let Some(limit) = step.timeout.max(request.cancel_after) {
            outgoing = outgoing.timeout(limit + SHORT_WAIT);
        }
        // What the user makes wrong on purpose is for the user to check.
        if step.invites_error() || request.is_raw { outgoing.probe() } else { outgoing }
    };
    let revision = client.revision();
    let can_be_task = client.opening().runs_tasks()
        && (!revision.has(revision::CORE_TASKS)
            || matches!(tool["execution"]["taskSupport"].as_str(), Some("optional" | "required")));
    match request.method.as_str() {
        method if request.is_notification() => {
            client.exchange(adjust(client.notification(method, params))).await
        }
        "ping" if params.is_null() && !step.invites_error() => {
            client.exchange(adjust(client.heartbeat())).await
        }
        "tools/call" if request.as_task && can_be_task => {
            let creation = client.start_task(params, adjust).await;
            match Task::of(client, &creation) {
                Some(mut task) => task.outcome().await,
                None => creation,
            }
        }
        "tools/call" if !request.is_raw => client.call_tool(tool, params, adjust).await,
        method => client.call_with(method, params, adjust).await,
    }
}

/// What fails a step whatever its expectations are.
fn shortfall(
    step: &Step,
    request: &Request,
    exchange: &Exchange,
    view: &Value,
    is_too_large: bool,
) -> Option<Mismatch> {
    let mismatch = |nature, expected, action_text: String| {
        Mismatch::new(&step.place, nature, expected, format!("the server {action_text}"))
    };
    let is_accepted = matches!(exchange.failure(), Some(Failure::NoReply(None)))
        && exchange.status().is_none_or(|status| status < 300);
    if request.is_notification() && is_accepted {
        None
    } else if exchange.result().is_none() && exchange.error().is_none() {
        Some(mismatch(MismatchKind::Unanswered, "a reply", exchange.outcome()))
    } else if is_too_large {
        let action_text = "sent one that is too large or too deep to keep whole".to_owned();
        Some(
            mismatch(MismatchKind::Unanswered, "a reply", action_text)
                .hint("raise the limit with --limit message_size=SIZE or --limit depth=N"),
        )
    } else if view["result"]["resultType"] == "input_required" {
        Some(mismatch(
            MismatchKind::Unanswered,
            "a result",
            "asked for input that we cannot give".into(),
        ))
    } else if view["is_error"] == true && !step.tolerates_error {
        let action_text = match exchange.result() {
            Some(_) => format!("answered with the tool error {}", compare::show(&view["text"])),
            None => exchange.outcome(),
        };
        let hint = "if the error is intended, expect it with $.is_error: true";
        Some(mismatch(MismatchKind::Error, "success", action_text).hint(hint))
    } else if request.cancel_after.is_some() && !step.mentions.contains("cancelled") {
        let hint = "shorten cancel_after, or allow this with $.cancelled: { type: boolean }";
        Some(
            mismatch(MismatchKind::Differs, "to cancel the request", "had answered by then".into())
                .hint(hint),
        )
    } else {
        None
    }
}
