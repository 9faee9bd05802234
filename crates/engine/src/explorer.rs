//! A connection that a person drives, and the findings that it gives as it goes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use mcpassay_model::{Finding, Revision, RunError, Surface};
use mcpassay_wire::{Answer, Client, Exchange, Failure, Host, List, Opening};
use serde_json::Value;

use crate::Run;
use crate::context::GateContext;
use crate::host::{DefaultHost, ELICIT};
use crate::listing::list_all;
use crate::store::FindingStore;

pub struct Explorer<'r> {
    cx: GateContext<'r>,
    /// As last listed.
    tools: RefCell<Vec<Value>>,
    /// The opening of the connection that listed them. None if they may have changed since.
    listed_on: RefCell<Option<Arc<Opening>>>,
}

/// Leaves forms to the person, and answers the rest as any run does.
struct InteractiveHost(DefaultHost);

impl Host for InteractiveHost {
    fn capabilities(&self, revision: Revision) -> Value {
        self.0.capabilities(revision)
    }

    fn answer(&self, method: &str, params: &Value) -> Answer {
        if method == ELICIT { Answer::Silence } else { self.0.answer(method, params) }
    }
}

impl<'r> Explorer<'r> {
    /// None if the server cannot be reached; the run's record says why.
    pub async fn open(run: &'r Run) -> Option<Self> {
        let cx = GateContext::new(run, run.detect().await?.client, true);
        Some(Self { cx, tools: RefCell::default(), listed_on: RefCell::default() })
    }

    /// The lists in the server's own order, and whether each arrived whole.
    pub async fn list(&self) -> (Surface, bool) {
        let client = self.client().await;
        self.listed_on.replace(client.map(|client| client.opening()));
        let mut listings = list_all(&self.cx, &List::ALL, false).await;
        let (opening, is_whole) = (&self.cx.opening, !listings.is_incomplete());
        self.tools.replace(listings.entries(List::Tools).to_vec());
        let surface = Surface {
            server: opening.server_info.clone(),
            revisions: vec![self.cx.revision],
            capabilities: opening.capabilities.clone(),
            instructions: opening.instructions.clone(),
            tools: listings.take(List::Tools),
            prompts: listings.take(List::Prompts),
            resources: listings.take(List::Resources),
            resource_templates: listings.take(List::Templates),
            ..Surface::default()
        };
        (surface, is_whole)
    }

    /// For when the server says that a list has changed.
    pub fn doubt_lists(&self) {
        self.listed_on.take();
    }

    /// Whether the last listing still holds on this connection.
    pub fn knows(&self, client: &Client) -> bool {
        self.listed_on.borrow().as_ref().is_some_and(|it| Arc::ptr_eq(it, &client.opening()))
    }

    /// The definition of the tool with this name, and whether every tool of that name is read-only.
    pub fn tool(&self, name: &str) -> (Value, bool) {
        let tools = self.tools.borrow();
        let definition = tools.iter().find(|tool| tool["name"] == name).cloned();
        let is_read_only = definition.is_some() && self.cx.run.plan.calls.is_read_only(name);
        (definition.unwrap_or_default(), is_read_only)
    }

    /// The connection, opened again if it broke. It leaves `elicitation/create` unanswered.
    pub async fn client(&self) -> Option<Client> {
        let client = self.cx.session.client().await?;
        client.set_host(Arc::new(InteractiveHost(self.cx.run.host.clone())));
        Some(client)
    }

    /// Has a connection that this exchange left broken opened again. A person may time out at will.
    pub async fn note(&self, exchange: &Exchange) {
        if !matches!(exchange.failure(), Some(Failure::TimedOut { .. })) {
            self.cx.session.note_failure(exchange).await;
        }
    }

    pub async fn close(self) {
        self.cx.session.close().await;
    }
}

/// A run's findings while it is still going.
pub struct FindingFeed {
    store: Arc<FindingStore>,
    /// How often each had occurred at the last look, by fingerprint.
    seen: HashMap<String, u64>,
}

impl FindingFeed {
    /// Those that are new or have occurred again since the last look. They are not masked.
    pub fn fresh(&mut self) -> Vec<Finding> {
        let entries = self.store.entries();
        let all = entries.findings.values().flat_map(|findings| &findings.kept).map(|it| &it.0);
        let is_fresh = |it: &&Finding| self.seen.get(&it.fingerprint) != Some(&it.occurrences);
        let fresh: Vec<_> = all.filter(is_fresh).cloned().collect();
        self.seen.extend(fresh.iter().map(|it| (it.fingerprint.clone(), it.occurrences)));
        fresh
    }
}

impl Run {
    pub fn finding_feed(&self) -> FindingFeed {
        FindingFeed { store: self.store.clone(), seen: HashMap::new() }
    }

    /// Why the run cannot go on, if it cannot.
    pub fn stop_reason(&self) -> Option<RunError> {
        self.store.entries().run_error.clone()
    }
}
