//! One request of the person's, from the check that it may be sent to its outcome.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use mcpassay_model::secrets::Masker;
use mcpassay_model::text;
use mcpassay_wire::task::Task;
use mcpassay_wire::{Answer, Client, Exchange, Outgoing, Purpose, Sent, lock};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::Session;
use crate::commands::authoring::convert::Call;

/// The wire's own timeout would run on while a person fills in a form, so we keep ours beside it.
const MAX_WAIT: Duration = Duration::from_secs(60 * 60);
const MAX_ANSWERS: usize = 100;
const MAX_SHOWN_BYTES: usize = 24 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The page's own number for it.
    id: u64,
    method: Method,
    /// Or the URI of a resource.
    name: String,
    /// A JSON object, which is sent in this very spelling.
    arguments: String,
    /// Whether the person has agreed to a tool that is not read-only.
    is_confirmed: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Method {
    Call,
    Read,
    Prompt,
}

/// A request that is under way.
pub(super) struct Open {
    pub cancel: Notify,
    /// Its present round.
    pub sent: RefCell<Value>,
    pub last_sign: Cell<Instant>,
    /// What cancels it once it has become a task.
    task_cancellation: Cell<Option<Outgoing>>,
    answers: RefCell<Vec<(String, Value)>>,
}

impl Open {
    pub fn remember(&self, method: &str, answer: &Value) {
        let mut answers = self.answers.borrow_mut();
        if answers.len() < MAX_ANSWERS {
            answers.push((method.to_owned(), answer.clone()));
        }
    }
}

impl Session<'_> {
    pub(super) async fn send(&self, mut request: Request) {
        request.name = self.aliases.restore(&request.name);
        request.arguments = self.aliases.restore_json(&request.arguments);
        let open = Rc::new(Open {
            cancel: Notify::new(),
            sent: RefCell::default(),
            last_sign: Cell::new(Instant::now()),
            task_cancellation: Cell::default(),
            answers: RefCell::default(),
        });
        self.open.borrow_mut().insert(request.id, open.clone());
        let outcome = self.outcome(&request, &open).await;
        self.open.borrow_mut().remove(&request.id);
        if self.open.borrow().is_empty() {
            drop(self.withdrawals.send(None));
        }
        let mut outcome =
            outcome.unwrap_or_else(|words| json!({"failure": self.redactor.mask(&words)}));
        outcome["id"] = request.id.into();
        self.job.tell("outcome", outcome);
    }

    async fn outcome(&self, request: &Request, open: &Open) -> Result<Value, String> {
        let client = self
            .explorer
            .client()
            .await
            .ok_or("The server has failed too often. Connect again.")?;
        // A tool that was read-only may have stopped being so.
        if !self.explorer.knows(&client) {
            self.list().await;
        }
        let (method, mut params) = self.checked(request)?;
        open.last_sign.set(Instant::now());
        let exchange = tokio::select! {
            // First, so that what was cancelled while the server started is never sent.
            biased;
            () = open.cancel.notified() => Err("You cancelled the request.".to_owned()),
            exchange = self.rounds(&client, request, (method, &params), open) => Ok(exchange),
            words = self.silence(open) => Err(words),
        };
        if exchange.is_err() {
            cancel(&client, open).await;
        }
        let exchange = exchange?;
        self.explorer.note(&exchange).await;
        let reply =
            exchange.message().ok_or_else(|| format!("The server {}.", exchange.outcome()))?;
        if reply.raw.len() > MAX_SHOWN_BYTES {
            return Err(format!(
                "The reply has {}, which is too much to show.",
                text::size(reply.raw.len())
            ));
        }

        let (mut response, mut answers) = (reply.json().clone(), open.answers.take());
        // These are kept for a scenario, which must hold no password that the person typed.
        let mut typed = Masker::new(Default::default());
        answers
            .iter_mut()
            .map(|(_, answer)| answer)
            .chain([&mut params])
            .for_each(|it| _ = typed.mask_message(it));
        let secrets = answers.iter_mut().map(|(_, answer)| answer);
        secrets.chain([&mut params, &mut response]).for_each(|it| self.redactor.mask_json(it));
        // The server's own bytes keep each number's spelling, unless a secret is in them.
        let shown = match std::str::from_utf8(&reply.raw) {
            Ok(raw) if response == *reply.json() && reply.batch_index.is_none() => {
                self.redactor.mask(raw).into_owned()
            }
            _ => response.to_string(),
        };
        let call = Call {
            method: method.to_owned(),
            params,
            response: Some(response),
            answers,
            roots: None,
        };
        lock(&self.job.tab.made).add(request.id, call, shown.len() + request.arguments.len());
        Ok(json!({"reply": shown, "ms": exchange.elapsed.as_secs_f64() * 1000.0}))
    }

    /// The method and its parameters, if the request may be sent.
    fn checked(&self, request: &Request) -> Result<(&'static str, Value), String> {
        let Request { method, name, arguments, is_confirmed, .. } = request;
        let arguments: serde_json::Map<_, _> = serde_json::from_str(arguments)
            .map_err(|error| format!("The arguments are not a JSON object: {error}."))?;
        let params = json!({"name": name, "arguments": arguments});
        match (method, self.policy.skip_reason_if_named(name)) {
            (Method::Read, _) => Ok(("resources/read", json!({"uri": name}))),
            (Method::Prompt, _) => Ok(("prompts/get", params)),
            (Method::Call, Some(skip_reason)) => {
                Err(format!("Not called: {}. {}", skip_reason.reason, skip_reason.help))
            }
            (Method::Call, None) if *is_confirmed || self.explorer.tool(name).1 => {
                Ok(("tools/call", params))
            }
            (Method::Call, None) => {
                Err("Not called: the tool is not marked read-only now. Call it again to be asked."
                    .to_owned())
            }
        }
    }

    /// Sends the request, and again with the answers for as long as the result asks for input.
    async fn rounds(
        &self,
        client: &Client,
        request: &Request,
        (method, params): (&str, &Value),
        open: &Open,
    ) -> Exchange {
        let adjust = |outgoing: Outgoing| {
            open.sent.replace(outgoing.json.clone());
            let outgoing = outgoing.timeout(MAX_WAIT);
            match request.method {
                Method::Read => outgoing,
                Method::Call => outgoing
                    .verbatim_arguments(&request.arguments)
                    .permit(self.policy.permit(&request.name)),
                _ => outgoing.verbatim_arguments(&request.arguments),
            }
        };
        let (mut round, mut rounds) =
            (params.clone(), 0..self.run.server().options().limits.rounds);
        loop {
            let exchange = match request.method {
                Method::Call => {
                    client.begin_call(&self.explorer.tool(&request.name).0, round, adjust).await
                }
                _ => client.call_with(method, round, adjust).await,
            };
            if let Some(mut task) =
                Task::of(client, &exchange).filter(|_| request.method == Method::Call)
            {
                open.task_cancellation.set(Some(task.request("tasks/cancel")));
                let ask = async |question| Some(self.ask_for(open, &question).await);
                return task.outcome_asking(ask).await;
            }
            let asking = exchange.result().filter(|it| it["resultType"] == "input_required");
            let questions = asking.and_then(|it| it["inputRequests"].as_object());
            let Some(questions) = questions.filter(|_| rounds.next().is_some()) else {
                return exchange;
            };
            open.sent.take();
            round = params.clone();
            for (key, question) in questions {
                let method = question["method"].as_str().unwrap_or_default();
                round["inputResponses"][key] =
                    match client.host().answer(method, &question["params"]) {
                        Answer::Result(answer) => answer,
                        Answer::Unsupported => return exchange,
                        Answer::Silence => self.ask_for(open, question).await,
                    };
            }
            if let Some(state) = asking.map(|it| &it["requestState"]).filter(|it| !it.is_null()) {
                round["requestState"] = state.clone();
            }
        }
    }

    async fn ask_for(&self, open: &Open, question: &Value) -> Value {
        let answer = self.ask(&question["params"]).await;
        open.remember(question["method"].as_str().unwrap_or_default(), &answer);
        answer
    }

    /// Ends when the server has given no sign for a whole timeout, while it waited for no answer.
    async fn silence(&self, open: &Open) -> String {
        let timeout = self.run.server().options().timeout;
        // A task is polled, and has a limit of its own.
        let may_be_task = || {
            let params = &open.sent.borrow()["params"];
            params.get("task").is_some()
                || !params["_meta"][mcpassay_wire::meta::CLIENT_CAPABILITIES]["extensions"]
                    .is_null()
        };
        while let Some(left) = timeout.checked_sub(open.last_sign.get().elapsed()) {
            sleep(left).await;
            if self.questions.get() > 0 || may_be_task() {
                open.last_sign.set(Instant::now());
            }
        }
        format!(
            "The server did not answer within {}. --timeout gives it longer.",
            text::duration(timeout)
        )
    }
}

async fn cancel(client: &Client, open: &Open) {
    let (json, (at, raw, http, revision)) = (open.sent.take(), Default::default());
    let sent = Sent { at, raw, json, http, revision, purpose: Purpose::Ordinary };
    if let Some(cancellation) = open.task_cancellation.take().or_else(|| client.cancellation(&sent))
    {
        client.send(cancellation.probe().timeout(Duration::from_secs(2))).settled().await;
    }
}
