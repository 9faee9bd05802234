//! Running steps on a connection. It gives what happened, and writes to no ledger.

use std::collections::HashSet;
use std::time::Duration;

use mcpassay_model::{RunError, text};
use mcpassay_wire::{Client, Exchange};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::context::ScenarioContext;
use super::inbox::{Inbox, MAX_NOTIFICATIONS};
use super::link::{Link, SHORT_WAIT};
use super::matchers::{Check, Matcher, Mismatch, MismatchKind, mismatches};
use super::outcome::{Outcome, Phase, StepOutcome};
use super::place::Place;
use super::signature::signature;
use super::step::{Action, MockOrder, Scenario, Step, flattened};
use super::template::{Saved, Unsaved};

/// One try at a step, before its expectations are applied.
pub(super) struct Attempt {
    pub view: Value,
    pub failures: Vec<Mismatch>,
    pub exchange: Option<Exchange>,
    pub elapsed: Duration,
}

impl Attempt {
    pub fn of(view: Value, elapsed: Duration) -> Self {
        Self { view, failures: Vec::new(), exchange: None, elapsed }
    }

    pub fn failed(failure: Mismatch) -> Self {
        Self { failures: vec![failure], ..Self::of(json!({}), Duration::ZERO) }
    }
}

/// When a scenario goes on after a failed step. It then stops before the first step that may write,
/// since the failed one may have been there to guard it.
pub struct Continuation<'a> {
    /// Asked of the step at this index among those so far.
    pub is_accepted: &'a (dyn Fn(&[StepOutcome], usize) -> bool + Sync),
    pub read_only_tools: &'a HashSet<&'a str>,
}

/// A connection, and the values that steps have saved on it.
pub struct ScenarioRunner<'a> {
    /// Values for `${name}`. Put in those that the reader was told to defer.
    pub saved: Saved,
    pub(super) scenario_context: &'a ScenarioContext<'a>,
    pub(super) link: Link,
    /// Whether any step expects something of notifications.
    pub(super) listens: bool,
    /// That of the latest request, which a `wait` goes on with.
    pub(super) inbox: Option<Inbox>,
    pub(super) is_branch: bool,
    pub(super) is_past_failure: bool,
    pub(super) done: Vec<StepOutcome>,
    pub(super) last_view: Value,
    /// Those of a `parallel` block under way, kept here so that an interruption loses nothing saved.
    pub(super) branches: Vec<ScenarioRunner<'a>>,
}

impl<'a> ScenarioRunner<'a> {
    pub fn new(scenario_context: &'a ScenarioContext<'a>, client: Client) -> Self {
        Self::on(scenario_context, Link::new(client))
    }

    pub(super) fn on(scenario_context: &'a ScenarioContext<'a>, link: Link) -> Self {
        Self {
            saved: Saved::new(),
            scenario_context,
            link,
            listens: false,
            inbox: None,
            is_branch: false,
            is_past_failure: false,
            done: Vec::new(),
            last_view: Value::Null,
            branches: Vec::new(),
        }
    }

    /// The connection, which is another than the one given if that had to be replaced.
    pub fn client(&self) -> &Client {
        &self.link.client
    }

    /// Runs `setup` and `steps` up to the first failure or an interruption, and then `cleanup`.
    pub async fn run(&mut self, scenario: &Scenario) -> Outcome {
        let read_only_tools = &HashSet::new();
        self.run_with(scenario, &Continuation { is_accepted: &|_, _| false, read_only_tools }).await
    }

    pub async fn run_with(
        &mut self,
        scenario: &Scenario,
        continuation: &Continuation<'_>,
    ) -> Outcome {
        if let Some(reason) =
            self.scenario_context.reason_to_skip(scenario, self.client().revision())
        {
            return Outcome { skipped: Some(reason), ..Outcome::default() };
        }
        let (began, interruption) = (Instant::now(), self.scenario_context.interruption.clone());
        let _delay = interruption.delay();
        self.listens = scenario.all_steps().any(Step::listens);
        let (is_interrupted, unreached) = tokio::select! {
            biased;
            () = interruption.raised() => (true, None),
            unreached = self.setup_and_steps(scenario, continuation) => (false, unreached),
        };
        if is_interrupted {
            self.link.is_doubtful = true;
            self.link.client.set_host(self.scenario_context.host.clone());
            self.gather_branches();
        }
        self.phase(&scenario.cleanup, Phase::Cleanup).await;
        self.link.stop_listening().await;
        (self.inbox, self.is_past_failure) = (None, false);
        Outcome { is_interrupted, unreached, ..self.outcome(began) }
    }

    /// Gives the place of the first step that a failure kept from running.
    async fn setup_and_steps(
        &mut self,
        scenario: &Scenario,
        continuation: &Continuation<'_>,
    ) -> Option<Place> {
        let setup = scenario.setup.iter().map(|step| (step, Phase::Setup));
        let mut steps = setup.chain(scenario.steps.iter().map(|step| (step, Phase::Steps)));
        for (step, phase) in steps.by_ref() {
            if self.is_past_failure && step.may_write(continuation.read_only_tools) {
                return Some(step.place.clone());
            }
            let first = self.done.len();
            if self.phase(std::slice::from_ref(step), phase).await {
                continue;
            }
            // With no reply, the server may have lost the state that later steps need.
            let can_go_on = |index: usize| {
                let failures = &self.done[index].failures;
                failures.is_empty()
                    || failures.iter().all(|failure| failure.nature != MismatchKind::Unanswered)
                        && (continuation.is_accepted)(&self.done, index)
            };
            if !(first..self.done.len()).all(can_go_on) {
                break;
            }
            self.is_past_failure = true;
        }
        steps.find(|(step, _)| step.skip.is_none()).map(|(step, _)| step.place.clone())
    }

    /// Runs steps up to the first failure, or in [`Phase::Cleanup`] all that have their values.
    pub async fn run_steps(&mut self, steps: &[Step], phase: Phase) -> Outcome {
        let began = Instant::now();
        self.listens |= flattened(steps).any(Step::listens);
        self.phase(steps, phase).await;
        self.outcome(began)
    }

    fn outcome(&mut self, began: Instant) -> Outcome {
        let steps = std::mem::take(&mut self.done);
        Outcome { steps, elapsed: began.elapsed(), ..Outcome::default() }
    }

    async fn phase(&mut self, steps: &[Step], phase: Phase) -> bool {
        for step in steps {
            let has_passed = match &step.action {
                Action::Parallel { branches, is_apart } if step.skip.is_none() => {
                    self.parallel(step, branches, *is_apart, phase).await
                }
                _ => self.step(step, phase).await,
            };
            if !has_passed && phase != Phase::Cleanup {
                return false;
            }
        }
        true
    }

    pub(super) async fn step(&mut self, step: &Step, phase: Phase) -> bool {
        let began = Instant::now();
        let mut outcome = StepOutcome::new(step, phase);
        while outcome.skipped.is_none() {
            outcome.attempts += 1;
            let mut attempt = match self.attempt(step).await {
                Ok(attempt) => attempt,
                // The step that would have saved it has failed, and there is nothing to clean up.
                Err(Unsaved(name)) if phase == Phase::Cleanup || self.is_past_failure => {
                    outcome.skipped = Some(format!("{name} was never saved"));
                    break;
                }
                Err(Unsaved(name)) => {
                    let (expected, actual) =
                        (format!("a value for {name}"), "none, as no step has saved one");
                    Attempt::failed(Mismatch::new(
                        &step.place,
                        MismatchKind::Unfit,
                        expected,
                        actual,
                    ))
                }
            };
            self.check(step, &mut attempt).await;
            let is_hopeless = attempt.failures.is_empty() || self.client().failure().is_some();
            let pause = step.retry.filter(|retry| {
                !is_hopeless
                    && retry.attempts.is_none_or(|most| outcome.attempts < most)
                    && retry.within.is_none_or(|most| began.elapsed() < most)
            });
            match pause {
                Some(retry) => sleep(retry.every).await,
                None => return self.conclude(outcome, attempt),
            }
        }
        self.done.push(outcome);
        true
    }

    pub(super) fn conclude(&mut self, mut outcome: StepOutcome, attempt: Attempt) -> bool {
        let has_passed = attempt.failures.is_empty();
        outcome.take(attempt.exchange, !has_passed || self.scenario_context.keeps_exchanges);
        let sign = |failure| signature(failure, &self.saved, self.scenario_context.redactor);
        outcome.signatures = attempt.failures.iter().map(sign).collect();
        (outcome.failures, outcome.elapsed) = (attempt.failures, attempt.elapsed);
        self.done.push(outcome);
        if self.is_branch {
            self.last_view = attempt.view;
        }
        has_passed
    }

    async fn attempt(&mut self, step: &Step) -> Result<Attempt, Unsaved> {
        let unanswered = |expected, action_text: String| {
            Mismatch::new(
                &step.place,
                MismatchKind::Unanswered,
                expected,
                format!("the server {action_text}"),
            )
        };
        if let Err(run_error) = self.make_ready().await {
            let action_text = format!("could not be reached again: {}", run_error.message);
            return Ok(Attempt::failed(unanswered("a reply", action_text)));
        }
        let began = Instant::now();
        Ok(match &step.action {
            Action::Send(request) => self.send(step, request).await?,
            Action::Wait(duration) => {
                let client = &self.link.client;
                self.inbox.get_or_insert_with(|| Inbox::open(client)).collect_for(*duration).await;
                Attempt::of(json!({}), began.elapsed())
            }
            Action::Subscribe(uri) => match self.link.subscribe(&*uri.fill(&self.saved)?).await {
                Ok(()) => Attempt::of(json!({}), began.elapsed()),
                Err((action_text, exchange)) => Attempt {
                    exchange,
                    ..Attempt::failed(unanswered("a subscription", action_text))
                },
            },
            Action::Mock(order) => self.direct_mock(step, order),
            Action::Parallel { .. } => {
                let (expected, actual) = ("a single step", "a parallel block inside another");
                Attempt::failed(Mismatch::new(&step.place, MismatchKind::Unfit, expected, actual))
            }
        })
    }

    fn direct_mock(&self, step: &Step, order: &MockOrder) -> Attempt {
        let Some(mock) = self.scenario_context.mocks.get(&order.name) else {
            let (expected, actual) = ("a mock that listens", "one whose port is taken");
            return Attempt::failed(Mismatch::new(
                &step.place,
                MismatchKind::Unfit,
                expected,
                actual,
            ));
        };
        let requests: Value = mock.requests().iter().map(|request| request.to_json()).collect();
        let view = json!({"count": mock.count(), "requests": requests, "most_in_flight": mock.most_in_flight()});
        if let Some(fault) = &order.fault {
            mock.set_fault(fault.clone());
        }
        if order.clears_requests {
            mock.clear_requests();
        }
        Attempt::of(view, Duration::ZERO)
    }

    pub(super) async fn make_ready(&mut self) -> Result<(), RunError> {
        // Replacing a shared connection would cut off the other branches.
        if !self.is_branch {
            self.link.recover(self.scenario_context).await?;
        }
        if self.listens {
            self.link.listen().await;
        }
        Ok(())
    }

    /// Applies the step's expectations, saves its values, and holds it to its snapshot.
    pub(super) async fn check(&mut self, step: &Step, attempt: &mut Attempt) {
        let is_void = |failure: &Mismatch| {
            matches!(failure.nature, MismatchKind::Unanswered | MismatchKind::Unfit)
        };
        if attempt.failures.iter().any(is_void) {
            return;
        }
        attempt.view["ms"] = json!(attempt.elapsed.as_micros() as f64 / 1000.0);
        if step.request().is_some() && attempt.view.get("notifications").is_none() {
            attempt.view["notifications"] = json!([]);
        }
        if step.listens() && self.inbox.is_some() {
            self.await_notifications(step, attempt).await;
        }
        let mut failures = mismatches(&step.expect, &attempt.view, &self.saved);
        // Values are saved whatever else failed, since `cleanup` may need them.
        failures.extend(self.save(step, &attempt.view));
        if attempt.failures.iter().any(|failure| failure.nature == MismatchKind::Error) {
            failures.retain(|failure| failure.nature != MismatchKind::Absent);
        }
        attempt.failures.extend(failures);
        if let Some(snapshot) = &step.snapshot {
            let is_sound = attempt.failures.is_empty();
            if !attempt.failures.iter().any(|failure| failure.nature == MismatchKind::Error) {
                attempt.failures.extend(snapshot.check(
                    &attempt.view,
                    &self.saved,
                    self.scenario_context,
                    is_sound,
                ));
            }
        }
    }

    /// A notification may trail its reply, so what is expected of them gets a while to come true.
    async fn await_notifications(&mut self, step: &Step, attempt: &mut Attempt) {
        let is_about_them = |check: &&Check| match &check.matcher {
            Matcher::At(selector, _) => selector.first_member().is_none_or(|member| {
                ["notifications", "progress", "logs"].contains(&member.as_str())
            }),
            _ => false,
        };
        let checks: Vec<_> = step.expect.iter().filter(is_about_them).cloned().collect();
        let wait_limit = match (&step.action, step.timeout) {
            (_, Some(timeout)) => timeout.saturating_sub(attempt.elapsed),
            (Action::Wait(_), None) => Duration::ZERO,
            (_, None) => SHORT_WAIT,
        };
        let deadline = Instant::now() + wait_limit;
        self.link.is_answering().await;
        let Some(inbox) = &mut self.inbox else { return };
        inbox.collect();
        loop {
            inbox.heard.show_in(&mut attempt.view);
            let left = deadline.saturating_duration_since(Instant::now());
            if mismatches(&checks, &attempt.view, &self.saved).is_empty()
                || left.is_zero()
                || !inbox.await_notification(left).await
            {
                break;
            }
        }
        if inbox.heard.has_overflowed {
            let most = format!(
                "at most {} and 8 MiB of them",
                text::count(MAX_NOTIFICATIONS, "notification")
            );
            attempt.failures.push(Mismatch::new(&step.place, MismatchKind::Differs, most, "more"));
        }
    }

    fn save(&mut self, step: &Step, view: &Value) -> Vec<Mismatch> {
        let mut failures = Vec::new();
        for save in &step.save {
            match save.take_from(view, &self.saved) {
                Ok(value) => {
                    self.scenario_context.learn(&save.name, &value);
                    self.saved.insert(save.name.clone(), value);
                }
                Err(mismatch) => failures.push(*mismatch),
            }
        }
        failures
    }
}
