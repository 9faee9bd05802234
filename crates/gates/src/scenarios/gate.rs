//! The gate: each file on a connection of its own, several at once if the user asks for that.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use futures_util::StreamExt;
use mcpassay_engine::RevisionChoice;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_model::GateId;
use mcpassay_model::scenarios::{Details, ScenarioOutcome, ScenarioResult};
use mcpassay_scenario::context::ScenarioContext;
use mcpassay_scenario::outcome::Outcome;
use mcpassay_scenario::runner::{Continuation, ScenarioRunner};
use mcpassay_scenario::step::Scenario;
use mcpassay_wire::{Client, Closing};
use serde::Deserialize;

use super::acceptance::Acceptance;
use super::coverage::{self, Usage};
use super::finding;
use crate::scenarios::ScenariosGate;

const CUT_SHORT: &str = "the run ended before it had finished";

struct Runner<'a> {
    cx: &'a GateContext<'a>,
    recorder: CheckRecorder,
    scenario_context: ScenarioContext<'a>,
    read_only_tools: HashSet<&'a str>,
    /// Each with the scenario's place among all.
    results: RefCell<Vec<(usize, ScenarioResult)>>,
    usage: RefCell<Usage>,
    has_stopped: Cell<bool>,
    /// The connection that listed the server's offer, if nothing else has been done on it.
    spare: Cell<Option<Client>>,
}

pub(crate) async fn run(cx: &GateContext<'_>) {
    let (plan, settings) = (&cx.run.plan, cx.run.plan.gate::<ScenariosGate>());
    // Scenarios change things, so `check` does not run them again in the other era.
    let is_once = plan.revisions == RevisionChoice::Newest;
    if is_once && !cx.is_first {
        return;
    }
    let revision = cx.recorder.revision.filter(|_| !is_once);
    let runner = Runner {
        cx,
        recorder: CheckRecorder { revision, ..cx.recorder.clone() },
        scenario_context: ScenarioContext {
            snapshots: settings.snapshots,
            ..ScenarioContext::of(cx)
        },
        read_only_tools: cx.tools().iter().filter(|it| it.is_read_only).map(|it| it.name).collect(),
        results: RefCell::default(),
        usage: RefCell::default(),
        has_stopped: Cell::new(false),
        spare: Cell::new(None),
    };
    if plan.gates == [GateId::SCENARIOS] {
        runner.spare.set(cx.session.client().await);
    } else {
        // A server that locks a file or a port cannot run twice at once.
        cx.session.close().await;
    }
    let delay = plan.interruption.delay();
    runner.files().await;
    runner.describe();
    plan.mocks.reset();
    drop(delay);
    if plan.interruption.is_raised() {
        std::future::pending().await
    }
}

impl Runner<'_> {
    async fn files(&self) {
        let plan = &self.cx.run.plan;
        let numbered: Vec<_> = plan.gate::<ScenariosGate>().scenarios.iter().enumerate().collect();
        let files = numbered.chunk_by(|(_, a), (_, b)| Arc::ptr_eq(&a.place.file, &b.place.file));
        let has_sequences =
            plan.mocks.iter().flat_map(|mock| mock.routes()).any(|route| route.replies.len() > 1);
        let is_crowded = plan.gate::<ScenariosGate>().jobs > 1 && !has_sequences;
        let (together, alone): (Vec<_>, Vec<_>) = files
            .partition(|file| is_crowded && file.iter().all(|(_, scenario)| !scenario.is_serial));
        let together = futures_util::stream::iter(together);
        together
            .for_each_concurrent(plan.gate::<ScenariosGate>().jobs.max(1), |file| {
                self.file(file, false)
            })
            .await;
        for file in alone {
            self.file(file, true).await;
        }
    }

    async fn file(&self, scenarios: &[(usize, &Scenario)], is_alone: bool) {
        let mut session = None;
        for &(number, scenario) in scenarios {
            let skipped = self.scenario_context.reason_to_skip(scenario, self.cx.revision);
            if skipped.is_none() && is_alone && !self.is_over() {
                self.scenario_context.mocks.reset();
            }
            if skipped.is_none() && session.is_none() && !self.is_over() {
                session = self.open().await;
            }
            let outcome = match (skipped, &mut session) {
                (None, Some(session)) if !self.is_over() => {
                    self.cx.step(&format!("scenario {}", scenario.name));
                    session.saved.clear();
                    let acceptance = Acceptance::new(&self.cx.run.plan, scenario);
                    let continuation = Continuation {
                        is_accepted: &|steps, index| acceptance.covers(steps, index),
                        read_only_tools: &self.read_only_tools,
                    };
                    session.run_with(scenario, &continuation).await
                }
                (skipped, _) => {
                    Outcome { is_interrupted: skipped.is_none(), skipped, ..Outcome::default() }
                }
            };
            self.record(number, scenario, &outcome);
        }
        if let Some(session) = session {
            session.client().close(Closing::Brief).await;
        }
    }

    fn is_over(&self) -> bool {
        self.has_stopped.get() || self.scenario_context.interruption.is_raised()
    }

    async fn open(&self) -> Option<ScenarioRunner<'_>> {
        if let Some(client) = self.spare.take() {
            return Some(ScenarioRunner::new(&self.scenario_context, client));
        }
        let opened = tokio::select! {
            opened = self.scenario_context.open(self.cx.revision) => opened,
            () = self.scenario_context.interruption.raised() => return None,
        };
        let opened = opened.map_err(|mut run_error| {
            run_error.message.insert_str(0, "the server could not be reached again: ");
            if self.cx.run.plan.gate::<ScenariosGate>().jobs > 1 {
                run_error.help = Some("If it cannot run twice at once, use --jobs 1.".to_owned());
            }
            self.cx.run.store.stop_with(run_error);
            self.has_stopped.set(true);
        });
        Some(ScenarioRunner::new(&self.scenario_context, opened.ok()?))
    }

    fn record(&self, number: usize, scenario: &Scenario, outcome: &Outcome) {
        let (store, subject) = (&self.cx.run.store, named("scenario", &scenario.name));
        let findings =
            finding::report(&self.recorder, self.cx, scenario, outcome, &self.read_only_tools);
        let acceptance = Acceptance::new(&self.cx.run.plan, scenario);
        let is_accepted = (0..outcome.steps.len()).all(|at| acceptance.covers(&outcome.steps, at));
        self.usage.borrow_mut().add(outcome);
        if !is_accepted {
            self.usage.borrow_mut().add_blocked(scenario);
        } else if let Some(place) = &outcome.unreached {
            let (reason, help) = (
                "an accepted failure comes before them",
                "Fix that failure, or move these steps to a scenario of their own.",
            );
            store.untested(GateId::SCENARIOS, format!("steps from {place}"), reason, None, help);
        }
        let (verdict, reason) = match (outcome.first_failure(), &outcome.skipped) {
            (Some(failure), _) => {
                (ScenarioOutcome::Fail, Some(text::shorten(&failure, 600).into_owned()))
            }
            (None, Some(reason)) => (ScenarioOutcome::Skipped, Some(reason.clone())),
            (None, None) if outcome.is_interrupted => {
                (ScenarioOutcome::Skipped, Some(CUT_SHORT.to_owned()))
            }
            (None, None) => (ScenarioOutcome::Pass, None),
        };
        match &outcome.skipped {
            Some(reason) => {
                let help = match scenario.skip.as_deref() {
                    Some(Scenario::CHECKS_NOTHING) => {
                        "Add a request, or expect something of notifications."
                    }
                    Some(_) => "Check its arguments, then take `skip` out of its file.",
                    None => "Choose another --revision, or allow the tool.",
                };
                store.untested(GateId::SCENARIOS, subject, reason, None, help);
                self.recorder.not_tested(&finding::PASSES, "every scenario was skipped");
                self.recorder.not_applicable(&coverage::LISTED, "every scenario was skipped");
            }
            None => {
                store.tested(GateId::SCENARIOS, subject);
                coverage::check_names(&self.recorder, self.cx, scenario);
            }
        }
        for step in outcome.steps.iter().filter(|_| verdict == ScenarioOutcome::Pass) {
            if let Some(reason) = &step.skipped {
                let subject = format!("step at {}", step.place);
                store.untested(
                    GateId::SCENARIOS,
                    subject,
                    reason,
                    None,
                    "Check its arguments, then take `skip` out of its file.",
                );
            }
        }
        let location = scenario.place.location();
        let result = ScenarioResult {
            name: scenario.name.clone(),
            file: location.file,
            line: location.line.unwrap_or(1),
            revision: self.cx.revision,
            outcome: verdict,
            reason,
            steps: outcome.steps.iter().filter(|step| step.skipped.is_none()).count(),
            duration_ms: outcome.elapsed.as_millis() as u64,
            findings,
        };
        self.results.borrow_mut().push((number, result));
    }

    /// Adds this revision's results to those of the ones before it.
    fn describe(&self) {
        let (store, plan) = (&self.cx.run.store, &self.cx.run.plan);
        let earlier = store
            .entries()
            .gates
            .get(&GateId::SCENARIOS)
            .map(|it| Details::deserialize(&it.details));
        let mut details = earlier.and_then(Result::ok).unwrap_or_default();
        let mut results = self.results.take();
        results.sort_by_key(|(number, _)| *number);
        details.scenarios.extend(results.into_iter().map(|(_, result)| result));
        let count = |outcome| details.scenarios.iter().filter(|it| it.outcome == outcome).count();
        let [passed, failed, skipped] =
            [ScenarioOutcome::Pass, ScenarioOutcome::Fail, ScenarioOutcome::Skipped].map(count);
        if self.cx.is_first && !self.is_over() {
            let usage = self.usage.borrow();
            details.coverage = usage.coverage(self.cx, false);
            let (least, command) =
                (plan.gate::<ScenariosGate>().min_coverage, &plan.invocation.command);
            let recorder = CheckRecorder { revision: None, ..self.recorder.clone() };
            let if_fixed = usage.coverage(self.cx, true);
            coverage::check(
                &recorder,
                details.coverage.as_ref().zip(if_fixed.as_ref()),
                least,
                command,
            );
        }
        // Whichever job ended first, findings are in the order of their files.
        if let Some(findings) = store.entries().findings.get_mut(finding::PASSES.id) {
            findings
                .kept
                .sort_by_key(|(finding, _)| finding.location.as_ref().map(|it| it.file.clone()));
        }
        let counts = [(passed, "passed"), (failed, "failed"), (skipped, "skipped")];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> =
            counts.map(|(count, word)| format!("{} {word}", text::thousands(*count))).collect();
        let summary =
            format!("{}: {}", text::count(details.scenarios.len(), "scenario"), counts.join(", "));
        store.describe(
            GateId::SCENARIOS,
            summary,
            json!(Details { passed, failed, skipped, ..details }),
        );
    }
}
