//! Testing a server in one revision: its connection, restarted when it breaks, and how that ends.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::Revision;
use mcpassay_wire::{
    Client, Closing, Ending, Exchange, Failure, List, Listing, Opening, Purpose, Stop,
};

use crate::Run;
use crate::habits::Habits;
use crate::host::StandInHost;
use crate::plan::Ban;
use crate::prelude::*;
use crate::survey::Offer;

/// After this many crashes, or this many timeouts, the rest is left untested.
const MOST_RESTARTS: u32 = 8;
const MOST_TIMEOUTS: u32 = 3;
/// How long a server gets for a request that it is free to ignore, or to show that it is alive.
const SHORT_WAIT: Duration = Duration::from_secs(2);

rules! {
    gate: Smoke;
    EXITS_ON_EOF: "stdio-exit-on-eof", Warning, ALL, STDIO => {
        source: "2026-07-28/basic/transports/stdio#shutdown",
        covers: ["stdio-exit-on-eof"],
        expects: "The server exits when its stdin is closed.",
        why: "Closed stdin is the only sign that a host has quit or crashed. A server that stays piles up, one process for each launch.",
        repair: "When stdin ends, stop timers, close pools and sockets, and exit.",
    }
    NO_ORPHANS: "smoke-no-orphans", Warning, ALL, STDIO => {
        source: "2026-07-28/basic/transports/stdio#shutdown",
        expects: "No child process outlives the server.",
        why: "Nothing will ever stop those children, so they pile up and hold on to ports, locks and memory.",
        repair: "Stop and wait for every child before exiting. In a wrapper script, start the server with `exec`.",
    }
    STOPS_ON_SIGTERM: "smoke-stops-on-sigterm", Warning, ALL, ANY => {
        source: "2026-07-28/basic/transports/stdio#shutdown",
        expects: "A server that is sent SIGTERM exits.",
        why: "Hosts and orchestrators have to kill it, so every restart is slow and skips the server's own clean-up.",
        repair: "Exit from the SIGTERM handler, and do not wait there for clients to leave.",
    }
}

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
        if tool.is_read_only && tool.definition["execution"]["taskSupport"] != "required" {
            self.habits.borrow_mut().learn(tool.name, arguments, &exchange, &tap.so_far());
        }
        Some(exchange)
    }

    /// The listed tools, each once.
    pub fn tools(&self) -> Vec<Tool<'_>> {
        // Of two tools with one name, we cannot tell which a call would reach.
        let entries = self.offer.entries(List::Tools).iter();
        let writers: HashSet<_> = entries
            .filter(|tool| tool["annotations"]["readOnlyHint"] != true)
            .filter_map(|tool| tool["name"].as_str())
            .collect();
        let tool = |(name, definition)| {
            let is_read_only = !writers.contains(name);
            Tool {
                name,
                definition,
                is_read_only,
                ban: self.run.plan.calls.ban(name, is_read_only),
            }
        };
        self.offer.named(List::Tools).map(tool).collect()
    }

    /// The [`working_calls`](Self::working_calls) of read-only tools, which may be made again freely.
    pub fn repeatable_calls(&self) -> Vec<(String, Value)> {
        let read_only: HashSet<_> =
            self.tools().iter().filter(|tool| tool.is_read_only).map(|tool| tool.name).collect();
        let calls = self.working_calls.borrow();
        calls.iter().filter(|(name, _)| read_only.contains(name.as_str())).cloned().collect()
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
        let is_judged = is_healthy && RULES.iter().any(|rule| self.sheet.counts(rule));
        self.step("closing");
        let ending = client.close(if is_judged { Closing::Patient } else { Closing::Brief }).await;
        let Some(ending) = ending.filter(|_| is_judged) else {
            let reason = "the server was stuck or dead before the end, which is reported above";
            return [&EXITS_ON_EOF, &NO_ORPHANS]
                .into_iter()
                .for_each(|rule| self.sheet.not_tested(rule, reason));
        };
        let has_exited = self.sheet.check(&EXITS_ON_EOF, ending.exit.is_some(), || {
            let message = format!(
                "the server was still running {} after its stdin was closed",
                text::duration(ending.waited)
            );
            Fault::server(message)
                .evidence([Evidence::observed("closed stdin, waited, then sent SIGTERM")])
        });
        if !has_exited {
            return judge_termination(&self.sheet, &ending);
        }
        self.sheet.check(&NO_ORPHANS, ending.orphans.is_empty(), || {
            let evidence = ending
                .orphans
                .iter()
                .take(5)
                .map(|orphan| Evidence::observed(format!("still running: {orphan}")));
            let processes = if ending.orphans.len() == 1 { "process" } else { "processes" };
            Fault::server(format!(
                "the server exited and left {} child {processes} running",
                ending.orphans.len()
            ))
            .evidence(evidence)
        });
    }
}

/// For a process that was sent SIGTERM.
pub fn judge_termination(sheet: &Sheet, ending: &Ending) {
    sheet.check(&STOPS_ON_SIGTERM, !ending.ignored_terminate, || {
        Fault::server("the server ignored SIGTERM and had to be killed")
            .evidence([Evidence::observed("sent SIGTERM, waited, then sent SIGKILL")])
    });
}
