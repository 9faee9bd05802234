//! A run: connecting to a server and taking it through the gates, one revision after another.

use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use mcpassay_model::{Era, GateId, Limits, Revision, RunRecord, Surface, revision, text};
use mcpassay_wire::http::Trust;
use mcpassay_wire::{
    Client, Closing, Detection, Exchange, Failure, List, Observer, Options, Server, Target,
    Transcript,
};
use serde_json::{Value, json};

use crate::baseline::Baseline;
use crate::context::GateContext;
use crate::ending::check_termination;
use crate::host::DefaultHost;
use crate::listing::list_all;
use crate::passive::PassiveChecker;
use crate::planner::outcomes::check_minimum;
use crate::recorder::CheckRecorder;
use crate::scratch_dir::ScratchDir;
use crate::store::FindingStore;
use crate::{Gate, GateSpec, Phase, Plan, RevisionChoice, record};

/// Hears what a run is doing, in a few words that may include a server's own.
pub type Progress = Box<dyn Fn(&str)>;

pub struct Run {
    pub server: Server,
    pub plan: Plan,
    pub store: Arc<FindingStore>,
    pub scratch_dir: Arc<ScratchDir>,
    pub host: DefaultHost,
    pub checker: Arc<PassiveChecker>,
    progress: Progress,
}

impl Run {
    /// Nothing is started or sent yet. `tracer` sees the transcript beside the passive rules.
    pub fn new(
        target: Target,
        timeout: Duration,
        limits: Limits,
        trust: Trust,
        mut plan: Plan,
        tracer: Option<Arc<dyn Observer>>,
        progress: Progress,
    ) -> std::io::Result<Self> {
        plan.skip_unselected_gates();
        let store = Arc::new(FindingStore::new(&plan));
        let scratch_dir = Arc::new(ScratchDir::new(&limits, !plan.gates.is_empty())?);
        let checker =
            Arc::new(PassiveChecker::new(store.clone(), scratch_dir.bounds, plan.redactor.clone()));
        let host = DefaultHost {
            scratch_dir: scratch_dir.clone(),
            accepts_forms: false,
            offers_root: Arc::new(plan.offers_root().into()),
            was_asked_for_roots: Arc::default(),
        };
        plan.every_gate().for_each(|(_, gate)| gate.learn_secrets(&plan.redactor));
        // The gates' observers come first, since one teaches the redactor the keys that it sees.
        let of_gates =
            plan.every_gate().filter_map(|(_, gate)| gate.observer(&plan, &target, &store));
        let own: [Arc<dyn Observer>; 2] = [checker.clone(), store.tools.clone()];
        let transcript = Transcript::new(of_gates.chain(own).chain(tracer).collect());
        let server = Server::new(
            target,
            Options {
                timeout,
                limits,
                trust,
                host: Arc::new(host.clone()),
                guard: Arc::new(plan.calls.clone()),
            },
            transcript,
        );
        Ok(Self { server, plan, store, scratch_dir, host, checker, progress })
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Runs the plan's gates. Dropping the future stops them, and [`finish`](Self::finish) still works.
    pub async fn gates(&self) {
        if self.plan.gates.is_empty() {
            return;
        }
        let Some(detection) = self.detect().await else {
            for (_, gate) in self.plan.planned() {
                gate.run_unconnected(self).await;
            }
            return self.stop().await;
        };
        let mut next = Some(detection.client.clone());
        let mut newest = None;
        while let Some(client) = next {
            let mut cx = GateContext::new(self, client, newest.is_none());
            self.test_revision(&mut cx, &detection).await;
            // Only its tools are needed from here on, and the other lists may be large.
            cx.listings.keep_only(List::Tools);
            newest.get_or_insert(cx);
            next = self.open_next(&detection).await;
        }
        self.stop().await;
        for (spec, gate) in self.plan.planned() {
            self.timed(Some(spec.id), async { newest.iter().for_each(|cx| gate.finish(cx)) }).await;
        }
        if !self.has_stopped() {
            let recorder =
                CheckRecorder { store: self.store.clone(), revision: None, transport: None };
            check_minimum(&recorder, &self.store.tools.records(), self.plan.min_tools);
        }
        let mut entries = self.store.entries();
        for gate in &self.plan.gates {
            entries.gates.entry(*gate).or_default().has_finished = entries.run_error.is_none();
        }
    }

    async fn test_revision(&self, cx: &mut GateContext<'_>, detection: &Detection) {
        let first_gate = self.plan.gates.first().copied();
        if self.plan.inspects() {
            self.inspect(cx, detection).await;
        } else {
            let lists: &[List] =
                if self.plan.needs_only_tools() { &[List::Tools] } else { &List::ALL };
            cx.listings = self.timed(first_gate, list_all(cx, lists, false)).await;
        }
        for (spec, gate) in self.plan.planned().filter(|(spec, _)| spec.phase == Phase::Exercise) {
            if !self.has_stopped() {
                // The others send the user's own arguments.
                let offers_root = spec.generates_arguments && self.plan.offers_root();
                self.host.offers_root.store(offers_root, Ordering::Relaxed);
                self.run_gate(spec, gate, cx).await;
            }
        }
        cx.session.close().await;
        self.host.offers_root.store(self.plan.offers_root(), Ordering::Relaxed);
    }

    /// Lists everything, uses each thing once, runs the gates that build on that, and checks the end.
    async fn inspect(&self, cx: &mut GateContext<'_>, detection: &Detection) {
        let first_gate = self.plan.gates.first().copied();
        cx.listings = self.timed(first_gate, list_all(cx, &List::ALL, true)).await;
        if self.plan.needs_first_calls(&cx.recorder) || self.plan.min_tools.is_some() {
            cx.baseline = self.timed(first_gate, Baseline::collect(cx, detection)).await;
        }
        for (spec, gate) in self.plan.planned().filter(|(spec, _)| spec.phase == Phase::Inspect) {
            if self.plan.calls.stop().is_none() {
                self.run_gate(spec, gate, cx).await;
            }
        }
        self.timed(first_gate, cx.session.close_and_check()).await;
    }

    async fn run_gate(&self, spec: &GateSpec, gate: &dyn Gate, cx: &GateContext<'_>) {
        self.store.set_active_gate(Some(spec.id));
        self.timed(Some(spec.id), gate.run(cx)).await;
        self.store.set_active_gate(None);
    }

    /// Whether something keeps the run from going on. The planner's reason comes before any other,
    /// which is likely to be its consequence.
    pub fn has_stopped(&self) -> bool {
        let mut entries = self.store.entries();
        entries.run_error = self.plan.calls.stop().or(entries.run_error.take());
        entries.run_error.is_some()
    }

    /// The whole surface, and whether every list arrived whole.
    pub async fn surface(&self) -> Option<(Surface, bool)> {
        let detection = self.detect().await?;
        let cx = GateContext::new(self, detection.client.clone(), true);
        let mut listings = list_all(&cx, &List::ALL, false).await;
        cx.session.close().await;
        while let Some(client) = self.open_next(&detection).await {
            client.close(Closing::Brief).await;
        }
        let is_whole = !listings.is_incomplete();
        let surface = Surface {
            server: cx.opening.server_info.clone(),
            revisions: self.store.entries().server.revisions.clone(),
            capabilities: cx.opening.capabilities.clone(),
            instructions: cx.opening.instructions.clone(),
            tools: listings.take(List::Tools),
            prompts: listings.take(List::Prompts),
            resources: listings.take(List::Resources),
            resource_templates: listings.take(List::Templates),
            ..Surface::default()
        };
        Some((surface.sorted(), is_whole))
    }

    /// Calls one tool with exactly these arguments, and gives the names of all that are listed.
    pub async fn call(&self, name: &str, arguments: &str) -> Option<(Exchange, Vec<String>)> {
        let cx = GateContext::connect(self, &[List::Tools]).await?;
        let calls = &self.plan.calls;
        if calls.skip_reason_if_named(name).is_some() {
            cx.session.close().await;
            return None;
        }
        let tools: Vec<_> = cx.listings.named(List::Tools).collect();
        let client = cx.session.client().await?;
        let accepts_forms = calls.is_read_only(name);
        client.set_host(Arc::new(DefaultHost { accepts_forms, ..self.host.clone() }));
        cx.step(&format!("calling {name}"));
        let params = json!({"name": name, "arguments": serde_json::from_str::<Value>(arguments).unwrap_or_default()});
        let listed = tools.iter().find(|tool| tool.0 == name);
        let exchange = client
            .call_tool(listed.map_or(&Value::Null, |tool| tool.1), params, |outgoing| {
                outgoing.verbatim_arguments(arguments).permit(calls.permit(name))
            })
            .await;
        cx.session.note_failure(&exchange).await;
        cx.session.close().await;
        Some((exchange, tools.iter().map(|tool| tool.0.to_owned()).collect()))
    }

    /// Stops an HTTP server that we started, and checks how it takes that.
    pub async fn stop(&self) {
        self.checker.flush();
        // A token that died in mid-run is the cause of whatever rejection followed.
        if let Some(trouble) =
            self.server.login_trouble().filter(|_| self.server.denial().is_some())
        {
            self.store.entries().run_error = Some(trouble);
        }
        if let Some(ending) = self.server.stop().await.filter(|ending| ending.exit.is_none()) {
            let revision = self.store.entries().server.revisions.last().copied();
            if revision.is_some() {
                check_termination(
                    &CheckRecorder { store: self.store.clone(), revision, transport: None },
                    &ending,
                );
            }
        }
    }

    /// The record so far, not yet masked. Any child that is still running is stopped.
    pub fn finish(self, interrupted: bool) -> RunRecord {
        self.checker.flush();
        self.has_stopped();
        self.store.entries().server.transport = Some(self.server.transport());
        record::assemble(&self.store, &self.plan, &self.scratch_dir.name(), interrupted)
    }

    pub fn step(&self, step: &str) {
        (self.progress)(step);
    }

    /// Charges the time that `work` takes to a gate.
    pub async fn timed<T>(&self, gate: Option<GateId>, work: impl Future<Output = T>) -> T {
        let _charge =
            gate.map(|gate| GateTimer { store: &self.store, gate, began: Instant::now() });
        work.await
    }

    pub async fn detect(&self) -> Option<Detection> {
        self.step("connecting");
        let forced = if let RevisionChoice::Only(revision) = self.plan.revisions {
            Some(revision)
        } else {
            None
        };
        let detection =
            self.timed(self.plan.gates.first().copied(), self.server.detect(forced)).await;
        let detection = detection.map_err(|run_error| self.store.stop_with(run_error)).ok()?;
        let info = &detection.client.opening().server_info;
        let field =
            |key| info[key].as_str().map(|value: &str| text::shorten(value, 200).into_owned());
        let server = &mut self.store.entries().server;
        (server.name, server.version) = (field("name"), field("version"));
        server.revisions.push(detection.client.revision());
        Some(detection)
    }

    /// Opens the next older revision that the plan wants and the server speaks.
    pub async fn open_next(&self, detection: &Detection) -> Option<Client> {
        let tested = *self.store.entries().server.revisions.last()?;
        let older = revision::LEGACY.iter().rev().filter(|revision| *revision < tested);
        let opening = detection.client.opening();
        let is_advertised = |revision: Revision| {
            opening.supported_versions.iter().any(|version| version == revision.as_str())
        };
        let candidates: Vec<_> = match self.plan.revisions {
            _ if self.has_stopped() => return None,
            _ if self.plan.needs_only_tools() => return None,
            RevisionChoice::All => older.collect(),
            _ if !self.plan.inspects() && !self.plan.gates.is_empty() => return None,
            RevisionChoice::Newest if tested.era() == Era::Modern => {
                let listed = older.clone().find(|older| is_advertised(*older));
                vec![listed.unwrap_or(Revision::NEWEST_LEGACY)]
            }
            RevisionChoice::Newest | RevisionChoice::Only(_) => return None,
        };
        // A modern-only server may ignore `initialize`, so it gets little more time than its start took.
        let wait_limit =
            (detection.startup * 4 + Duration::from_secs(3)).min(self.server.options().timeout);
        for revision in candidates {
            self.step(&format!("{revision} connecting"));
            let opening = self.server.open_with(
                revision,
                |_| (),
                |initialize| initialize.timeout(wait_limit),
            );
            match self.timed(self.plan.gates.first().copied(), opening).await {
                Ok(client) if client.revision() < tested => {
                    self.store.entries().server.revisions.push(client.revision());
                    return Some(client);
                }
                Ok(client) => drop(client.close(Closing::Brief).await),
                Err(rejection)
                    if !is_advertised(revision)
                        && rejection.exchange.as_ref().is_some_and(|exchange| {
                            matches!(exchange.failure(), None | Some(Failure::NoReply(_)))
                        }) => {}
                Err(rejection) => {
                    let help =
                        "If the server speaks it, run again with --revision and that revision.";
                    let subject = format!("revision {revision}");
                    self.store.untested(
                        GateId::SMOKE,
                        subject,
                        if is_advertised(revision) {
                            "advertised, but could not be opened"
                        } else {
                            "neither accepted nor rejected"
                        },
                        Some(rejection.run_error.message),
                        help,
                    );
                    return None;
                }
            }
        }
        None
    }
}

/// Charges its life to a gate when it is dropped, so that interrupted work counts too.
struct GateTimer<'a> {
    store: &'a FindingStore,
    gate: GateId,
    began: Instant,
}

impl Drop for GateTimer<'_> {
    fn drop(&mut self) {
        self.store.entries().gates.entry(self.gate).or_default().duration += self.began.elapsed();
    }
}
