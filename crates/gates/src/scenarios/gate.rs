//! The gate: each file on a connection of its own, several at once if the user asks for that.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use futures_util::StreamExt;
use mcpassay_model::Gate;
use mcpassay_model::scenarios::{Details, ScenarioOutcome, ScenarioResult};
use mcpassay_wire::{Client, Closing};
use serde::Deserialize;

use super::acceptance::Acceptance;
use super::coverage::{self, Usage};
use super::outcome::Outcome;
use super::session::{Continuation, Session};
use super::stage::Stage;
use super::step::Scenario;
use super::{RULES, finding};
use crate::fault::named;
use crate::prelude::*;
use crate::visit::Visit;
use crate::{RevisionChoice, catalogue};

const CUT_SHORT: &str = "the run ended before it had finished";

struct Runner<'a> {
    visit: &'a Visit<'a>,
    sheet: Sheet,
    stage: Stage<'a>,
    read_only_tools: HashSet<&'a str>,
    /// Each with the scenario's place among all.
    results: RefCell<Vec<(usize, ScenarioResult)>>,
    usage: RefCell<Usage>,
    is_obstructed: Cell<bool>,
    /// The connection that listed the server's offer, if nothing else has been done on it.
    spare: Cell<Option<Client>>,
}

pub(crate) async fn run(visit: &Visit<'_>) {
    let (plan, settings) = (&visit.run.plan, &visit.run.plan.scenarios);
    // Scenarios change things, so `check` does not run them again in the other era.
    let is_once = plan.revisions == RevisionChoice::Newest;
    if is_once && !visit.is_first || !is_wanted(visit) {
        return;
    }
    let revision = visit.sheet.revision.filter(|_| !is_once);
    let runner = Runner {
        visit,
        sheet: Sheet { revision, ..visit.sheet.clone() },
        stage: Stage { snapshots: settings.snapshots, ..Stage::of(visit) },
        read_only_tools: visit
            .tools()
            .iter()
            .filter(|it| it.is_read_only)
            .map(|it| it.name)
            .collect(),
        results: RefCell::default(),
        usage: RefCell::default(),
        is_obstructed: Cell::new(false),
        spare: Cell::new(None),
    };
    if plan.gates == [Gate::Scenarios] {
        runner.spare.set(visit.client().await);
    } else {
        // A server that locks a file or a port cannot run twice at once.
        visit.leave().await;
    }
    let delay = settings.interruption.delay();
    runner.files().await;
    runner.describe();
    plan.mocks.reset();
    drop(delay);
    if settings.interruption.is_raised() {
        std::future::pending().await
    }
}

/// `check --skip 'scenario-*'` runs none, but `--only` with a passive rule must see their traffic.
fn is_wanted(visit: &Visit) -> bool {
    let (plan, ledger) = (&visit.run.plan, &visit.run.ledger);
    plan.gates == [Gate::Scenarios]
        || RULES.concat().iter().any(|rule| ledger.wants(rule))
        || plan.selection.only.is_some() && catalogue::incidental().any(|rule| ledger.wants(rule))
}

impl Runner<'_> {
    async fn files(&self) {
        let plan = &self.visit.run.plan;
        let numbered: Vec<_> = plan.scenarios.scenarios.iter().enumerate().collect();
        let files = numbered.chunk_by(|(_, a), (_, b)| Arc::ptr_eq(&a.place.file, &b.place.file));
        let has_sequences =
            plan.mocks.iter().flat_map(|mock| mock.routes()).any(|route| route.replies.len() > 1);
        let is_crowded = plan.scenarios.jobs > 1 && !has_sequences;
        let (together, alone): (Vec<_>, Vec<_>) = files
            .partition(|file| is_crowded && file.iter().all(|(_, scenario)| !scenario.is_serial));
        let together = futures_util::stream::iter(together);
        together
            .for_each_concurrent(plan.scenarios.jobs.max(1), |file| self.file(file, false))
            .await;
        for file in alone {
            self.file(file, true).await;
        }
    }

    async fn file(&self, scenarios: &[(usize, &Scenario)], is_alone: bool) {
        let mut session = None;
        for &(number, scenario) in scenarios {
            let skipped = self.stage.reason_to_skip(scenario, self.visit.revision);
            if skipped.is_none() && is_alone && !self.is_over() {
                self.stage.mocks.reset();
            }
            if skipped.is_none() && session.is_none() && !self.is_over() {
                session = self.open().await;
            }
            let outcome = match (skipped, &mut session) {
                (None, Some(session)) if !self.is_over() => {
                    self.visit.step(&format!("scenario {}", scenario.name));
                    session.saved.clear();
                    let acceptance = Acceptance::new(&self.visit.run.plan, scenario);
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
        self.is_obstructed.get() || self.stage.interruption.is_raised()
    }

    async fn open(&self) -> Option<Session<'_>> {
        if let Some(client) = self.spare.take() {
            return Some(Session::new(&self.stage, client));
        }
        let opened = tokio::select! {
            opened = self.stage.open(self.visit.revision) => opened,
            () = self.stage.interruption.raised() => return None,
        };
        let opened = opened.map_err(|mut obstacle| {
            obstacle.message.insert_str(0, "the server could not be reached again: ");
            if self.visit.run.plan.scenarios.jobs > 1 {
                obstacle.help = Some("If it cannot run twice at once, use --jobs 1.".to_owned());
            }
            self.visit.run.ledger.obstruct(obstacle);
            self.is_obstructed.set(true);
        });
        Some(Session::new(&self.stage, opened.ok()?))
    }

    fn record(&self, number: usize, scenario: &Scenario, outcome: &Outcome) {
        let (ledger, subject) = (&self.visit.run.ledger, named("scenario", &scenario.name));
        let findings =
            finding::report(&self.sheet, self.visit, scenario, outcome, &self.read_only_tools);
        let acceptance = Acceptance::new(&self.visit.run.plan, scenario);
        let is_accepted = (0..outcome.steps.len()).all(|at| acceptance.covers(&outcome.steps, at));
        self.usage.borrow_mut().add(outcome);
        if !is_accepted {
            self.usage.borrow_mut().add_blocked(scenario);
        } else if let Some(place) = &outcome.unreached {
            let (reason, help) = (
                "an accepted failure comes before them",
                "Fix that failure, or move these steps to a scenario of their own.",
            );
            ledger.untested(Gate::Scenarios, format!("steps from {place}"), reason, None, help);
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
                    Some(_) => "Take `skip` out of its file.",
                    None => "Choose another --revision, or allow the tool.",
                };
                ledger.untested(Gate::Scenarios, subject, reason, None, help);
                self.sheet.not_tested(&finding::PASSES, "every scenario was skipped");
                self.sheet.not_applicable(&coverage::LISTED, "every scenario was skipped");
            }
            None => {
                ledger.tested(Gate::Scenarios, subject);
                coverage::judge_names(&self.sheet, self.visit, scenario);
            }
        }
        for step in outcome.steps.iter().filter(|_| verdict == ScenarioOutcome::Pass) {
            if let Some(reason) = &step.skipped {
                let subject = format!("step at {}", step.place);
                ledger.untested(
                    Gate::Scenarios,
                    subject,
                    reason,
                    None,
                    "Take `skip` out of its file.",
                );
            }
        }
        let location = scenario.place.location();
        let result = ScenarioResult {
            name: scenario.name.clone(),
            file: location.file,
            line: location.line.unwrap_or(1),
            revision: self.visit.revision,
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
        let (ledger, plan) = (&self.visit.run.ledger, &self.visit.run.plan);
        let earlier = ledger
            .entries()
            .gates
            .get(&Gate::Scenarios)
            .map(|it| Details::deserialize(&it.details));
        let mut details = earlier.and_then(Result::ok).unwrap_or_default();
        let mut results = self.results.take();
        results.sort_by_key(|(number, _)| *number);
        details.scenarios.extend(results.into_iter().map(|(_, result)| result));
        let count = |outcome| details.scenarios.iter().filter(|it| it.outcome == outcome).count();
        let [passed, failed, skipped] =
            [ScenarioOutcome::Pass, ScenarioOutcome::Fail, ScenarioOutcome::Skipped].map(count);
        if self.visit.is_first && !self.is_over() {
            let usage = self.usage.borrow();
            details.coverage = usage.coverage(self.visit, false);
            let (least, command) = (plan.scenarios.min_coverage, &plan.invocation.command);
            let sheet = Sheet { revision: None, ..self.sheet.clone() };
            let if_fixed = usage.coverage(self.visit, true);
            coverage::judge(
                &sheet,
                details.coverage.as_ref().zip(if_fixed.as_ref()),
                least,
                command,
            );
        }
        // Whichever job ended first, findings are in the order of their files.
        if let Some(findings) = ledger.entries().findings.get_mut(finding::PASSES.id) {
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
        ledger.describe(
            Gate::Scenarios,
            summary,
            json!(Details { passed, failed, skipped, ..details }),
        );
    }
}
