//! Testing a server in one revision: its connection, restarted when it breaks, and how that ends.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::Revision;
use mcpassay_wire::{
    Client, Closing, Exchange, Failure, List, Listing, Opening, Purpose, Sent, Stop,
};

use crate::fault::subject_of;
use crate::habits::Habits;
use crate::host::StandInHost;
use crate::passive::excess::NO_CRASH;
use crate::planner::Ban;
use crate::prelude::*;
use crate::survey::Offer;
use crate::{Run, ending};

/// After this many crashes, or this many timeouts, the rest is left untested.
const MOST_RESTARTS: u32 = 8;
const MOST_TIMEOUTS: u32 = 3;
/// How long a server gets for a request that it is free to ignore, or to show that it is alive.
const SHORT_WAIT: Duration = Duration::from_secs(2);
const SLOW_CALL: Duration = Duration::from_secs(1);

/// A tool as far as calling it goes.
pub struct Tool<'a> {
    pub name: &'a str,
    pub definition: &'a Value,
    pub is_read_only: bool,
    /// Why it may not be called on our own initiative, if it may not.
    pub ban: Option<Ban>,
}

pub struct Visit<'a> {
    pub run: &'a Run,
    pub revision: Revision,
    /// Whether this is the newest revision of the run, in which things that are done once are done.
    pub is_first: bool,
    pub sheet: Sheet,
    pub opening: Arc<Opening>,
    pub offer: Offer,
    /// Each tool whose plain call gave a result without `isError`, with the arguments that it took.
    pub working_calls: RefCell<Vec<(String, Value)>>,
    /// The first few calls that a tool turned down or failed, and that no smoke rule has reported.
    pub failed_calls: RefCell<Vec<Exchange>>,
    /// Each prompt that could be fetched, with the arguments that it took.
    pub working_prompts: RefCell<HashMap<String, Value>>,
    pub has_read_resource: Cell<bool>,
    pub habits: RefCell<Habits>,
    pub lint_calls: RefCell<crate::lint::Calls>,
    /// Tools that took too long to be called again and again.
    pub slow_tools: RefCell<HashSet<String>>,
    /// The last ordinary request, if it was answered.
    last_answered: RefCell<Option<Arc<Sent>>>,
    /// Off once probes begin, since each reports a death that it causes.
    is_watching_idle: Cell<bool>,
    client: RefCell<Client>,
    is_broken: Cell<bool>,
    restarts: Cell<u32>,
    timeouts: Cell<u32>,
    ignores_unknown_methods: Cell<bool>,
}

impl<'a> Visit<'a> {
    pub fn new(run: &'a Run, client: Client, is_first: bool) -> Self {
        let revision = client.revision();
        Self {
            run,
            revision,
            is_first,
            sheet: Sheet {
                ledger: run.ledger.clone(),
                revision: Some(revision),
                transport: Some(client.transport()),
            },
            opening: client.opening(),
            offer: Offer::default(),
            working_calls: RefCell::default(),
            failed_calls: RefCell::default(),
            working_prompts: RefCell::default(),
            has_read_resource: Cell::new(false),
            habits: RefCell::default(),
            lint_calls: RefCell::default(),
            slow_tools: RefCell::default(),
            last_answered: RefCell::default(),
            is_watching_idle: Cell::new(run.plan.inspects()),
            client: RefCell::new(client),
            is_broken: Cell::new(false),
            restarts: Cell::new(0),
            timeouts: Cell::new(0),
            ignores_unknown_methods: Cell::new(false),
        }
    }

    /// Tells whoever is watching what is being done.
    pub fn step(&self, step: &str) {
        self.run.step(&format!("{} {step}", self.revision));
    }

    /// The main connection, opened again if it broke. None once the server has failed too often.
    pub async fn client(&self) -> Option<Client> {
        let client = self.client.borrow().clone();
        if self.timeouts.get() >= MOST_TIMEOUTS || self.restarts.get() > MOST_RESTARTS {
            return None;
        }
        if client.failure().is_none() && !self.is_broken.get() {
            return Some(client);
        }
        self.judge_idle_death(&client);
        self.restarts.set(self.restarts.get() + 1);
        client.close(Closing::Brief).await;
        match self.run.server.open(self.revision).await {
            Ok(client) => {
                client.mirror_parameters_of(self.offer.entries(List::Tools));
                self.is_broken.set(false);
                self.client.replace(client.clone());
                Some(client)
            }
            Err(mut refusal) => {
                refusal.obstacle.message.insert_str(0, "the server could not be reached again: ");
                self.run.ledger.obstruct(refusal.obstacle);
                self.restarts.set(u32::MAX);
                None
            }
        }
    }

    /// An ordinary request on the main connection, followed through its rounds.
    pub async fn call(&self, method: &str, params: Value) -> Option<Exchange> {
        let exchange = self.client().await?.call(method, params).await;
        self.note_failure(&exchange).await;
        Some(exchange)
    }

    /// Calls a tool, which the caller has found to be without a [`Ban`]. A task is awaited.
    pub async fn call_tool(&self, tool: &Tool<'_>, arguments: &Value) -> Option<Exchange> {
        let client = self.client().await?;
        client.set_host(Arc::new(StandInHost {
            accepts_forms: tool.is_read_only,
            // A tool that asks for roots has a use for them.
            was_asked_for_roots: Arc::default(),
            ..self.run.host.clone()
        }));
        let mut tap = client.tap();
        let params = json!({"name": tool.name, "arguments": arguments});
        let exchange = client.call_tool(tool.definition, params, |outgoing| outgoing).await;
        self.note_failure(&exchange).await;
        client.set_host(Arc::new(self.run.host.clone()));
        if exchange.sent.allows_task() {
            self.run.ledger.tools.add_call(&exchange);
        }
        if exchange.elapsed > SLOW_CALL {
            self.slow_tools.borrow_mut().insert(tool.name.to_owned());
        }
        if tool.is_read_only && tool.definition["execution"]["taskSupport"] != "required" {
            self.habits.borrow_mut().learn(tool.name, arguments, &exchange, &tap.so_far());
        }
        Some(exchange)
    }

    /// The listed tools, each once.
    pub fn tools(&self) -> Vec<Tool<'_>> {
        let calls = &self.run.plan.calls;
        let tool = |(name, definition)| Tool {
            name,
            definition,
            is_read_only: calls.is_read_only(name),
            ban: calls.ban(name),
        };
        self.offer.named(List::Tools).map(tool).collect()
    }

    /// Those of these names that no tool has, each with the tool that was likely meant.
    pub fn unlisted<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
    ) -> impl Iterator<Item = (&'n str, Option<&str>)> {
        let listed =
            || self.offer.entries(List::Tools).iter().filter_map(|tool| tool["name"].as_str());
        let unlisted = names.into_iter().filter(move |name| listed().all(|tool| tool != *name));
        unlisted.map(move |name| (name.as_str(), text::nearest(name, listed())))
    }

    /// The [`working_calls`](Self::working_calls) that are read-only and quick, and so may be made again freely.
    pub fn repeatable_calls(&self) -> Vec<(String, Value)> {
        let (read_only, slow) = (self.read_only_names(), self.slow_tools.borrow());
        let calls = self.working_calls.borrow();
        let is_repeatable = |name: &str| read_only.contains(name) && !slow.contains(name);
        calls.iter().filter(|(name, _)| is_repeatable(name)).cloned().collect()
    }

    /// Whether a tool that is not read-only has been called with success.
    pub fn has_written(&self) -> bool {
        let read_only = self.read_only_names();
        self.working_calls.borrow().iter().any(|(name, _)| !read_only.contains(name.as_str()))
    }

    fn read_only_names(&self) -> HashSet<&str> {
        self.tools().iter().filter(|tool| tool.is_read_only).map(|tool| tool.name).collect()
    }

    /// Reports a server that has died since its last answer, which no request would be blamed for.
    pub async fn confirm_alive(&self) {
        let client = self.client.borrow().clone();
        if client.failure().is_none() && self.last_answered.borrow().is_some() {
            client.send(client.heartbeat()).within(SHORT_WAIT / 4).await;
        }
        self.judge_idle_death(&client);
        self.is_watching_idle.set(false);
    }

    fn judge_idle_death(&self, client: &Client) {
        let Some(Failure::Exited(exit)) = client.failure() else { return };
        if let Some(last) = self.last_answered.take().filter(|_| self.is_watching_idle.get()) {
            let message = format!("the server {exit} after it answered {}", last.method());
            let fault = Fault::new(subject_of(&last), message).evidence([last.evidence()]);
            let ending = Evidence::observed(format!("answered, and then the server {exit}"));
            self.sheet.fail(&NO_CRASH, fault.evidence([ending]).evidence(exit.stderr.clone()));
        }
    }

    /// Whether the server has left a request for a list that it lacks unanswered.
    pub fn ignores_unknown_methods(&self) -> bool {
        self.ignores_unknown_methods.get()
    }

    /// Whether a plain call to the tool would be refused.
    pub fn needs_task(&self, tool: &Tool) -> bool {
        tool.definition["execution"]["taskSupport"] == "required"
            && self.revision.has(revision::CORE_TASKS)
    }

    /// Asks for a list that the server never promised, without waiting long for one that ignores us.
    pub async fn glance(&self, client: &Client, list: List) -> Listing {
        let mut listing =
            Listing { entries: Vec::new(), pages: 0, first_page: Vec::new(), stop: Stop::LastPage };
        if !self.ignores_unknown_methods.get() {
            let first = client.send(client.request(list.method(), Value::Null).probe());
            let heartbeat = client.send(client.heartbeat());
            let answer = tokio::select! {
                answer = first.settled() => Some(answer),
                _ = heartbeat.settled() => first.within(SHORT_WAIT / 4).await,
            };
            self.ignores_unknown_methods.set(answer.is_none());
            if answer.is_some_and(|answer| {
                answer.result().is_some_and(|result| result[list.member()].get(0).is_some())
            }) {
                listing = client.list(list, Purpose::Ordinary).await;
            }
        }
        listing
    }

    /// Works out whether a failed exchange has left the main connection usable.
    pub async fn note_failure(&self, exchange: &Exchange) {
        let client = self.client.borrow().clone();
        self.last_answered.replace(exchange.reply.is_ok().then(|| exchange.sent.clone()));
        match exchange.failure() {
            Some(Failure::TimedOut { .. }) => {
                self.timeouts.set(self.timeouts.get() + 1);
                self.is_broken.set(
                    client.exchange(client.heartbeat().timeout(SHORT_WAIT)).await.reply.is_err(),
                );
            }
            Some(Failure::Broken(_) | Failure::Unreachable(_)) => {
                self.run.server.crash().await;
                self.is_broken.set(true);
            }
            // The session may have expired.
            Some(Failure::NoReply(_)) if exchange.status() == Some(404) => self.is_broken.set(true),
            _ => {}
        }
    }

    /// Closes the main connection without judging how that goes.
    pub async fn leave(&self) {
        let client = self.client.borrow().clone();
        client.close(Closing::Brief).await;
    }

    /// Closes the main connection, and judges how a stdio server takes it.
    pub async fn end(&self) {
        let client = self.client.borrow().clone();
        let is_healthy =
            client.failure().is_none() && !self.is_broken.get() && self.timeouts.get() == 0;
        let is_judged = is_healthy && ending::RULES.iter().any(|rule| self.sheet.counts(rule));
        self.step("closing");
        let ending = client.close(if is_judged { Closing::Patient } else { Closing::Brief }).await;
        ending::judge(&self.sheet, ending.filter(|_| is_judged));
    }
}
