//! Testing a server in one revision: its connection, restarted when it breaks, and how that ends.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::Revision;
use mcpassay_wire::{
    Client, Closing, Exchange, Failure, List, Listing, Opening, Purpose, Sent, Stop,
};

use crate::behavior::ObservedBehavior;
use crate::draft::subject_of;
use crate::host::DefaultHost;
use crate::listing::Listings;
use crate::passive::excess::NO_CRASH;
use crate::planner::SkipReason;
use crate::prelude::*;
use crate::{Run, ending};

/// After this many crashes, or this many timeouts, the rest is left untested.
const MAX_RESTARTS: u32 = 8;
const MAX_TIMEOUTS: u32 = 3;
/// How long a server gets for a request that it is free to ignore, or to show that it is alive.
const SHORT_WAIT: Duration = Duration::from_secs(2);
const SLOW_CALL: Duration = Duration::from_secs(1);

/// A tool as far as calling it goes.
pub struct Tool<'a> {
    pub name: &'a str,
    pub definition: &'a Value,
    pub is_read_only: bool,
    /// Why it may not be called on our own initiative, if it may not.
    pub skip_reason: Option<SkipReason>,
}

pub struct GateContext<'a> {
    pub run: &'a Run,
    pub revision: Revision,
    /// Whether this is the newest revision of the run, in which things that are done once are done.
    pub is_first: bool,
    pub recorder: CheckRecorder,
    pub opening: Arc<Opening>,
    pub listings: Listings,
    /// Each tool whose plain call gave a result without `isError`, with the arguments that it took.
    pub working_calls: RefCell<Vec<(String, Value)>>,
    /// The first few calls that a tool turned down or failed, and that no smoke rule has reported.
    pub failed_calls: RefCell<Vec<Exchange>>,
    /// Each prompt that could be fetched, with the arguments that it took.
    pub working_prompts: RefCell<HashMap<String, Value>>,
    pub has_read_resource: Cell<bool>,
    pub behavior: RefCell<ObservedBehavior>,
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

impl<'a> GateContext<'a> {
    pub fn new(run: &'a Run, client: Client, is_first: bool) -> Self {
        let revision = client.revision();
        Self {
            run,
            revision,
            is_first,
            recorder: CheckRecorder {
                store: run.store.clone(),
                revision: Some(revision),
                transport: Some(client.transport()),
            },
            opening: client.opening(),
            listings: Listings::default(),
            working_calls: RefCell::default(),
            failed_calls: RefCell::default(),
            working_prompts: RefCell::default(),
            has_read_resource: Cell::new(false),
            behavior: RefCell::default(),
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
        if self.timeouts.get() >= MAX_TIMEOUTS || self.restarts.get() > MAX_RESTARTS {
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
                client.mirror_parameters_of(self.listings.entries(List::Tools));
                self.is_broken.set(false);
                self.client.replace(client.clone());
                Some(client)
            }
            Err(mut refusal) => {
                refusal.run_error.message.insert_str(0, "the server could not be reached again: ");
                self.run.store.stop_with(refusal.run_error);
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

    /// Calls a tool, which the caller has found to be without a [`SkipReason`]. A task is awaited.
    pub async fn call_tool(&self, tool: &Tool<'_>, arguments: &Value) -> Option<Exchange> {
        let client = self.client().await?;
        client.set_host(Arc::new(DefaultHost {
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
            self.run.store.tools.add_call(&exchange);
        }
        if exchange.elapsed > SLOW_CALL {
            self.slow_tools.borrow_mut().insert(tool.name.to_owned());
        }
        if tool.is_read_only && tool.definition["execution"]["taskSupport"] != "required" {
            self.behavior.borrow_mut().learn(tool.name, arguments, &exchange, &tap.so_far());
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
            skip_reason: calls.skip_reason(name),
        };
        self.listings.named(List::Tools).map(tool).collect()
    }

    /// Those of these names that no tool has, each with the tool that was likely meant.
    pub fn unlisted<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
    ) -> impl Iterator<Item = (&'n str, Option<&str>)> {
        let listed =
            || self.listings.entries(List::Tools).iter().filter_map(|tool| tool["name"].as_str());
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
            let draft = FindingDraft::new(subject_of(&last), message).evidence([last.evidence()]);
            let ending = Evidence::observed(format!("answered, and then the server {exit}"));
            self.recorder.fail(&NO_CRASH, draft.evidence([ending]).evidence(exit.stderr.clone()));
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
    pub async fn list_undeclared(&self, client: &Client, list: List) -> Listing {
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
        let is_judged = is_healthy && ending::RULES.iter().any(|rule| self.recorder.counts(rule));
        self.step("closing");
        let ending = client.close(if is_judged { Closing::Patient } else { Closing::Brief }).await;
        ending::judge(&self.recorder, ending.filter(|_| is_judged));
    }
}
