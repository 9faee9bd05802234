//! Exploring: one open connection, on which the person sends requests and answers questions.

mod aliases;
mod request;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use mcpassay_engine::{CallPlanner, Explorer, Run};
use mcpassay_model::{Redactor, RunError, text};
use mcpassay_wire::{Received, lock};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;

use self::aliases::Aliases;
use self::request::Open;
pub use self::request::Request;
use super::actions::JobCommand;
use super::job::{Job, JobCommands};
use super::log::Log;
use super::servers::Choice;
use crate::cli::CommandError;

const ELICIT: &str = "elicitation/create";
const MAX_QUESTIONS: usize = 8;

struct Session<'a> {
    job: &'a Job,
    run: &'a Run,
    explorer: &'a Explorer<'a>,
    redactor: &'a Redactor,
    aliases: Aliases,
    policy: &'a CallPlanner,
    log: &'a Log,
    open: RefCell<BTreeMap<u64, Rc<Open>>>,
    questions: Cell<usize>,
    /// The ids of questions that the server takes back, or None for all when no request is left.
    withdrawals: tokio::sync::broadcast::Sender<Option<Value>>,
}

pub async fn run(
    job: &Job,
    server: &Choice,
    orders: JobCommands,
) -> Result<Option<RunError>, CommandError> {
    let mut setup = job.app.setup(&job.app.run_inputs(server)?, "check")?;
    let (redactor, policy) = (setup.redactor.clone(), setup.plan.calls.clone());
    let (initiatives, heard) = mpsc::channel(256);
    let log = Arc::new(Log::new(job.tab.clone(), job.number, redactor.clone(), initiatives));
    lock(&job.tab.made).flags.clone_from(&setup.plan.invocation.target);
    setup.observers.push(log.clone());
    let mut run_error = None;
    let work = async |run: &Run| {
        log.follow(run.finding_feed());
        if let Some(explorer) = Explorer::open(run).await {
            let session = Session {
                job,
                run,
                explorer: &explorer,
                redactor: &redactor,
                aliases: Aliases::default(),
                policy: &policy,
                log: &log,
                open: RefCell::default(),
                questions: Cell::new(0),
                withdrawals: tokio::sync::broadcast::Sender::new(64),
            };
            session.serve(orders, heard).await;
            explorer.close().await;
        }
        run_error = run.stop_reason();
    };
    job.drive_until_told(setup, work).await?;
    run_error.iter_mut().for_each(|run_error| redactor.mask_run_error(run_error));
    Ok(run_error)
}

impl Session<'_> {
    async fn serve(&self, mut orders: JobCommands, mut heard: mpsc::Receiver<Arc<Received>>) {
        let mut tasks = FuturesUnordered::new();
        tasks.push(self.list().boxed_local());
        while self.run.stop_reason().is_none() {
            tokio::select! {
                () = self.job.stopped() => break,
                Some(()) = tasks.next() => {}
                Some(order) = orders.recv() => match order {
                    JobCommand::Send(request) => tasks.push(self.send(request).boxed_local()),
                    JobCommand::List => tasks.push(self.list().boxed_local()),
                    JobCommand::Cancel(id) => {
                        self.open.borrow().get(&id).iter().for_each(|it| it.cancel.notify_one());
                    }
                    JobCommand::Say(_) => {}
                },
                Some(message) = heard.recv() => match message.method() {
                    Some(ELICIT) => tasks.push(self.answer(message).boxed_local()),
                    _ => self.hear(message.json()),
                },
            }
        }
    }

    async fn list(&self) {
        let (surface, is_whole) = self.explorer.list().await;
        self.log.tell_findings();
        let names = surface.tools.iter().filter_map(|tool| tool["name"].as_str());
        let denied: Vec<_> = names.filter(|it| self.policy.denial(it).is_some()).collect();
        let denied = self.aliases.hide(self.redactor, json!({"name": denied}))["name"].take();
        let surface = self.aliases.hide(self.redactor, json!(surface)).to_string();
        let transport = self.run.server().transport();
        let listed = json!({"surface": surface, "is_whole": is_whole, "denied": denied, "transport": transport});
        self.job.tell("listed", listed);
    }

    fn hear(&self, message: &Value) {
        let (method, params) = (message["method"].as_str().unwrap_or_default(), &message["params"]);
        if method.ends_with("/list_changed") {
            self.explorer.doubt_lists();
        }
        if method.ends_with("/list_changed") && !self.job.tab.is_behind() {
            self.job.tell("list_changed", json!({}));
        }
        if method == "notifications/cancelled" {
            drop(self.withdrawals.send(Some(params["requestId"].clone())));
        }
        let token = params.get("progressToken").filter(|_| method == "notifications/progress");
        for (id, open) in self.open.borrow().iter().filter(|_| !self.job.tab.is_behind()) {
            if token == Some(&open.sent.borrow()["params"]["_meta"]["progressToken"]) {
                open.last_sign.set(Instant::now());
                let words = params["message"].as_str().map(|words| self.redactor.mask(words));
                let (done, total) = (params["progress"].as_f64(), params["total"].as_f64());
                let words = words.as_deref().map(|words| text::shorten(words, 300));
                self.job.tell(
                    "progress",
                    json!({"id": id, "done": done, "total": total, "message": words}),
                );
            }
        }
    }

    async fn ask(&self, params: &Value) -> Value {
        if self.questions.get() >= MAX_QUESTIONS || self.job.tab.is_behind() {
            return json!({"action": "cancel"});
        }
        self.questions.update(|open| open + 1);
        let _asking = Asking(self);
        let shown = self.aliases.hide(self.redactor, params.clone());
        let answer = self.job.tab.ask("elicitation", shown, self.redactor).await;
        serde_json::from_str(&self.aliases.restore_json(&answer.to_string())).unwrap_or(answer)
    }

    /// Answers a server that asks with a request of its own. Nothing there says which call it is for.
    async fn answer(&self, request: Arc<Received>) {
        let Some(id) = request.json().get("id") else { return };
        let call = self.open.borrow().values().next_back().cloned();
        let mut withdrawals = self.withdrawals.subscribe();
        let withdrawn = async {
            while withdrawals.recv().await.is_ok_and(|which| which.is_some_and(|it| it != *id)) {}
        };
        let answer = tokio::select! {
            answer = self.ask(&request.json()["params"]) => answer,
            () = withdrawn => return,
        };
        call.iter().for_each(|it| it.remember(ELICIT, &answer));
        if let Some(client) = self.explorer.client().await {
            let response = json!({"jsonrpc": "2.0", "id": id, "result": answer});
            client.send(client.message(response)).settled().await;
        }
    }
}

/// While this is held a person is being asked, and no request's time runs.
struct Asking<'s, 'a>(&'s Session<'a>);

impl Drop for Asking<'_, '_> {
    fn drop(&mut self) {
        self.0.questions.update(|open| open - 1);
        self.0.open.borrow().values().for_each(|open| open.last_sign.set(Instant::now()));
    }
}
