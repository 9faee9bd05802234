//! What a gate gets for one revision of a server: its lists, the baseline, the session and the planner.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use mcpassay_model::Revision;
use mcpassay_wire::{Client, Exchange, List, Listing, Opening, Purpose, Stop};

use crate::Run;
use crate::baseline::Baseline;
use crate::host::DefaultHost;
use crate::listing::{Listings, list_all};
use crate::planner::{Arguments, SkipReason};
use crate::prelude::*;
use crate::session::{SHORT_WAIT, Session};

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
    /// Empty until the first calls have been made, and unchanged after that.
    pub baseline: Baseline,
    pub session: Session<'a>,
    ignores_unknown_methods: Cell<bool>,
}

impl<'a> GateContext<'a> {
    pub fn new(run: &'a Run, client: Client, is_first: bool) -> Self {
        let revision = client.revision();
        let (store, transport) = (run.store.clone(), Some(client.transport()));
        let recorder = CheckRecorder { store, revision: Some(revision), transport };
        Self {
            run,
            revision,
            is_first,
            opening: client.opening(),
            listings: Listings::default(),
            baseline: Baseline::default(),
            session: Session::new(run, client, recorder.clone()),
            recorder,
            ignores_unknown_methods: Cell::new(false),
        }
    }

    /// Connects in the newest revision, and fetches these lists. None if the server cannot be
    /// reached; the run's record says why.
    pub async fn connect(run: &'a Run, lists: &[List]) -> Option<Self> {
        let mut cx = Self::new(run, run.detect().await?.client, true);
        cx.listings = list_all(&cx, lists, false).await;
        Some(cx)
    }

    /// Tells whoever is watching what is being done.
    pub fn step(&self, step: &str) {
        self.run.step(&format!("{} {step}", self.revision));
    }

    /// An ordinary request on the main connection, followed through its rounds.
    pub async fn call(&self, method: &str, params: Value) -> Option<Exchange> {
        let exchange = self.session.client().await?.call(method, params).await;
        self.session.note_failure(&exchange).await;
        Some(exchange)
    }

    /// Calls a tool, which the caller has found to be without a [`SkipReason`]. A task is awaited.
    pub async fn call_tool(&self, tool: &Tool<'_>, arguments: &Value) -> Option<Exchange> {
        let client = self.session.client().await?;
        client.set_host(Arc::new(DefaultHost {
            accepts_forms: tool.is_read_only,
            // A tool that asks for roots has a use for them.
            was_asked_for_roots: Arc::default(),
            ..self.run.host.clone()
        }));
        let params = json!({"name": tool.name, "arguments": arguments});
        let exchange = client.call_tool(tool.definition, params, |outgoing| outgoing).await;
        self.session.note_failure(&exchange).await;
        client.set_host(Arc::new(self.run.host.clone()));
        if exchange.sent.allows_task() {
            self.run.store.tools.add_call(&exchange);
        }
        Some(exchange)
    }

    /// What to call a tool with: the user's examples, or else arguments made from this definition.
    pub fn arguments(&self, name: &str, definition: &Value) -> Result<Arguments, String> {
        self.run.plan.calls.arguments(name, definition, &self.run.scratch_dir, |_| true)
    }

    /// What to get a prompt with: the user's examples, or else a value for each required argument.
    pub fn prompt_arguments(&self, name: &str, definition: &Value) -> Arguments {
        if let Some(examples) = self.run.plan.examples.prompts.get(name) {
            return Arguments { cases: examples.clone(), is_from_user: true };
        }
        let declared = definition["arguments"].as_array().into_iter().flatten();
        let required = declared.filter(|argument| argument["required"] == true);
        let described = required.filter_map(|it| Some((it["name"].as_str()?, &it["description"])));
        Arguments {
            cases: vec![self.run.scratch_dir.strings(described).into()],
            is_from_user: false,
        }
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

    /// The [`working_calls`](Baseline::working_calls) that are read-only and quick, and so may be made again freely.
    pub fn repeatable_calls(&self) -> Vec<(String, Value)> {
        let (read_only, slow) = (self.read_only_names(), &self.baseline.slow_tools);
        let calls = &self.baseline.working_calls;
        let is_repeatable = |name: &str| read_only.contains(name) && !slow.contains(name);
        calls.iter().filter(|(name, _)| is_repeatable(name)).cloned().collect()
    }

    /// Whether a tool that is not read-only has been called with success.
    pub fn has_written(&self) -> bool {
        let read_only = self.read_only_names();
        self.baseline.working_calls.iter().any(|(name, _)| !read_only.contains(name.as_str()))
    }

    fn read_only_names(&self) -> HashSet<&str> {
        self.tools().iter().filter(|tool| tool.is_read_only).map(|tool| tool.name).collect()
    }

    /// Whether the server has left a request for a list that it lacks unanswered.
    pub fn ignores_unknown_methods(&self) -> bool {
        self.ignores_unknown_methods.get()
    }

    /// Whether a plain call to the tool would be rejected.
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
}
