//! Running steps on a connection. It gives what happened, and writes to no ledger.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mcpassay_model::{Redactor, Revision, revision, text};
use mcpassay_wire::{Client, Closing, Exchange, Host, List, Server};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::inbox::{Inbox, MOST_NOTIFICATIONS};
use super::interruption::Interruption;
use super::link::{Link, SHORT_WAIT};
use super::matchers::{Matcher, Mismatch, Nature, mismatches};
use super::outcome::{Outcome, Phase, StepOutcome};
use super::snapshot::Snapshots;
use super::step::{Action, MockOrder, Scenario, Step, flattened};
use super::template::{Saved, Unsaved};
use crate::CallPolicy;
use crate::host::StandInHost;
use crate::mock::Mocks;
use crate::visit::Visit;

/// All that steps need beside a connection.
#[derive(Clone)]
pub struct Stage<'a> {
    /// For further connections, and to replace a dead one. Without it, neither is done.
    pub server: Option<&'a Server>,
    /// As the server lists them.
    pub tools: &'a [Value],
    pub calls: &'a CallPolicy,
    pub mocks: &'a Mocks,
    pub redactor: &'a Redactor,
    /// Answers the questions that a step has no answers for.
    pub host: Arc<dyn Host>,
    pub snapshots: Snapshots,
    pub interruption: Interruption,
    /// Whether steps that pass keep their exchange too.
    pub keeps_exchanges: bool,
    /// Whether the steps after a failed one are run all the same.
    pub keeps_going: bool,
}

impl<'a> Stage<'a> {
    pub(crate) fn of(visit: &'a Visit<'_>) -> Self {
        let (run, plan) = (visit.run, &visit.run.plan);
        Self {
            server: Some(&run.server),
            tools: visit.offer.entries(List::Tools),
            calls: &plan.calls,
            mocks: &plan.mocks,
            redactor: &plan.redactor,
            // Some servers would give up the user's folders for ours.
            host: Arc::new(StandInHost { offers_root: false, ..run.host.clone() }),
            snapshots: Snapshots::Compare,
            interruption: plan.scenarios.interruption.clone(),
            keeps_exchanges: false,
            keeps_going: false,
        }
    }

    /// Why a scenario is not to be run here, if it is not.
    pub fn reason_to_skip(&self, scenario: &Scenario, revision: Revision) -> Option<String> {
        let banned = || {
            let calls = scenario.requests().filter(|request| request.method == "tools/call");
            calls.map(|call| call.name_in(List::Tools)).find_map(|name| {
                let ban = self.calls.ban_on_request(name.unwrap_or_default());
                let ban = ban.filter(|_| name.is_some() || self.calls.no_calls)?;
                Some(format!("it calls {}: {}", name.unwrap_or("a tool"), ban.reason))
            })
        };
        let elicits = || scenario.requests().any(|request| !request.answers.elicitation.is_empty());
        if !scenario.revisions.is_empty() && !scenario.revisions.contains(&revision) {
            Some(format!("it is not for revision {revision}"))
        } else if !revision.has(revision::ELICITATION) && elicits() {
            Some(format!("revision {revision} has no elicitation"))
        } else {
            scenario.skip.clone().or_else(banned)
        }
    }
}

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

/// A connection, and the values that steps have saved on it.
pub struct Session<'a> {
    /// Values for `${name}`. Put in those that the reader was told to defer.
    pub saved: Saved,
    pub(super) stage: &'a Stage<'a>,
    pub(super) link: Link,
    /// Whether any step expects something of notifications.
    pub(super) listens: bool,
    /// That of the latest request, which a `wait` goes on with.
    pub(super) inbox: Option<Inbox>,
    pub(super) is_branch: bool,
    done: Vec<StepOutcome>,
    last_view: Value,
    /// Those of a `parallel` block under way, kept here so that an interruption loses nothing saved.
    branches: Vec<Session<'a>>,
}

impl<'a> Session<'a> {
    pub fn new(stage: &'a Stage<'a>, client: Client) -> Self {
        Self::on(stage, Link::new(client))
    }

    fn on(stage: &'a Stage<'a>, link: Link) -> Self {
        Self {
            saved: Saved::new(),
            stage,
            link,
            listens: false,
            inbox: None,
            is_branch: false,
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
        if let Some(reason) = self.stage.reason_to_skip(scenario, self.client().revision()) {
            return Outcome { skipped: Some(reason), ..Outcome::default() };
        }
        let (began, interruption) = (Instant::now(), self.stage.interruption.clone());
        let _delay = interruption.delay();
        self.listens = scenario.all_steps().any(Step::listens);
        let main = async {
            if self.phase(&scenario.setup, Phase::Setup).await {
                self.phase(&scenario.steps, Phase::Steps).await;
            }
        };
        let is_interrupted = tokio::select! {
            biased;
            () = interruption.raised() => true,
            () = main => false,
        };
        if is_interrupted {
            self.link.is_doubtful = true;
            self.link.client.set_host(self.stage.host.clone());
            self.gather_branches();
        }
        self.phase(&scenario.cleanup, Phase::Cleanup).await;
        self.link.stop_listening().await;
        self.inbox = None;
        Outcome { is_interrupted, ..self.outcome(began) }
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
            if !has_passed && self.stops_at_failure(phase) {
                return false;
            }
        }
        true
    }

    fn stops_at_failure(&self, phase: Phase) -> bool {
        phase != Phase::Cleanup && !self.stage.keeps_going
    }

    async fn step(&mut self, step: &Step, phase: Phase) -> bool {
        let began = Instant::now();
        let mut outcome = StepOutcome::new(step, phase);
        while outcome.skipped.is_none() {
            outcome.attempts += 1;
            let mut attempt = match self.attempt(step).await {
                Ok(attempt) => attempt,
                // The step that would have saved it has failed, and there is nothing to clean up.
                Err(Unsaved(name)) if !self.stops_at_failure(phase) => {
                    outcome.skipped = Some(format!("{name} was never saved"));
                    break;
                }
                Err(Unsaved(name)) => {
                    let (expected, actual) =
                        (format!("a value for {name}"), "none, as no step has saved one");
                    Attempt::failed(Mismatch::new(&step.place, Nature::Unfit, expected, actual))
                }
            };
            self.judge(step, &mut attempt).await;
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

    fn conclude(&mut self, mut outcome: StepOutcome, attempt: Attempt) -> bool {
        let has_passed = attempt.failures.is_empty();
        outcome.take(attempt.exchange, !has_passed || self.stage.keeps_exchanges);
        (outcome.failures, outcome.elapsed) = (attempt.failures, attempt.elapsed);
        self.done.push(outcome);
        if self.is_branch {
            self.last_view = attempt.view;
        }
        has_passed
    }

    async fn attempt(&mut self, step: &Step) -> Result<Attempt, Unsaved> {
        let unanswered = |expected, deed: String| {
            Mismatch::new(&step.place, Nature::Unanswered, expected, format!("the server {deed}"))
        };
        if let Err(obstacle) = self.make_ready().await {
            let deed = format!("could not be reached again: {}", obstacle.message);
            return Ok(Attempt::failed(unanswered("a reply", deed)));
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
                Err((deed, exchange)) => {
                    Attempt { exchange, ..Attempt::failed(unanswered("a subscription", deed)) }
                }
            },
            Action::Mock(order) => self.direct_mock(step, order),
            Action::Parallel { .. } => {
                let (expected, actual) = ("a single step", "a parallel block inside another");
                Attempt::failed(Mismatch::new(&step.place, Nature::Unfit, expected, actual))
            }
        })
    }

    fn direct_mock(&self, step: &Step, order: &MockOrder) -> Attempt {
        let Some(mock) = self.stage.mocks.get(&order.name) else {
            let (expected, actual) = ("a mock that listens", "one whose port is taken");
            return Attempt::failed(Mismatch::new(&step.place, Nature::Unfit, expected, actual));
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

    async fn make_ready(&mut self) -> Result<(), mcpassay_model::Obstacle> {
        // Replacing a shared connection would cut off the other branches.
        if !self.is_branch {
            self.link.recover(self.stage).await?;
        }
        if self.listens {
            self.link.listen().await;
        }
        Ok(())
    }

    /// Applies the step's expectations, saves its values, and holds it to its snapshot.
    async fn judge(&mut self, step: &Step, attempt: &mut Attempt) {
        let is_void =
            |failure: &Mismatch| matches!(failure.nature, Nature::Unanswered | Nature::Unfit);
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
        if attempt.failures.iter().any(|failure| failure.nature == Nature::Error) {
            failures.retain(|failure| failure.nature != Nature::Absent);
        }
        attempt.failures.extend(failures);
        if let Some(snapshot) = &step.snapshot {
            let is_sound = attempt.failures.is_empty();
            if !attempt.failures.iter().any(|failure| failure.nature == Nature::Error) {
                attempt.failures.extend(snapshot.judge(
                    &attempt.view,
                    &self.saved,
                    self.stage,
                    is_sound,
                ));
            }
        }
    }

    /// A notification may trail its reply, so what is expected of them gets a while to come true.
    async fn await_notifications(&mut self, step: &Step, attempt: &mut Attempt) {
        let is_about_them = |check: &&super::Check| match &check.matcher {
            Matcher::At(selector, _) => selector.first_member().is_none_or(|member| {
                ["notifications", "progress", "logs"].contains(&member.as_str())
            }),
            _ => false,
        };
        let checks: Vec<_> = step.expect.iter().filter(is_about_them).cloned().collect();
        let patience = match (&step.action, step.timeout) {
            (_, Some(timeout)) => timeout.saturating_sub(attempt.elapsed),
            (Action::Wait(_), None) => Duration::ZERO,
            (_, None) => SHORT_WAIT,
        };
        let deadline = Instant::now() + patience;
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
                text::count(MOST_NOTIFICATIONS, "notification")
            );
            attempt.failures.push(Mismatch::new(&step.place, Nature::Differs, most, "more"));
        }
    }

    fn save(&mut self, step: &Step, view: &Value) -> Vec<Mismatch> {
        let mut failures = Vec::new();
        for save in &step.save {
            match save.take_from(view, &self.saved) {
                Ok(value) => {
                    self.stage.learn(&save.name, &value);
                    self.saved.insert(save.name.clone(), value);
                }
                Err(mismatch) => failures.push(*mismatch),
            }
        }
        failures
    }

    async fn parallel(
        &mut self,
        step: &Step,
        branches: &[Vec<Step>],
        is_apart: bool,
        phase: Phase,
    ) -> bool {
        let outcome = StepOutcome::new(step, phase);
        if let Err(obstacle) = self.branch_out(branches.len(), is_apart).await {
            let expected = "a connection for each branch";
            let failure =
                Mismatch::new(&step.place, Nature::Unanswered, expected, obstacle.message);
            self.close_branches(is_apart).await;
            return self.conclude(outcome, Attempt::failed(failure));
        }
        let began = Instant::now();
        let runs =
            self.branches.iter_mut().zip(branches).map(|(it, steps)| it.branch(steps, phase));
        let have_passed = join_all(runs).await.into_iter().all(|has_passed| has_passed);
        let results: Value = self.branches.iter_mut().map(|it| it.last_view.take()).collect();
        let mut attempt = Attempt::of(json!({"results": results}), began.elapsed());
        self.close_branches(is_apart).await;
        have_passed && {
            self.inbox = None;
            self.judge(step, &mut attempt).await;
            self.conclude(outcome, attempt)
        }
    }

    /// All connections are made first, so that the branches start together.
    async fn branch_out(
        &mut self,
        count: usize,
        is_apart: bool,
    ) -> Result<(), mcpassay_model::Obstacle> {
        self.make_ready().await?;
        let (stage, revision) = (self.stage, self.client().revision());
        let links = match is_apart {
            true => {
                join_all((0..count).map(|_| async { stage.open(revision).await.map(Link::new) }))
                    .await
            }
            false => (0..count).map(|_| Ok(self.link.shared())).collect(),
        };
        for link in links {
            let (saved, listens) = (self.saved.clone(), self.listens);
            let mut branch = Self { saved, listens, is_branch: true, ..Self::on(stage, link?) };
            branch.make_ready().await?;
            self.branches.push(branch);
        }
        Ok(())
    }

    async fn branch(&mut self, steps: &[Step], phase: Phase) -> bool {
        let mut have_passed = true;
        for step in steps {
            if have_passed || !self.stops_at_failure(phase) {
                have_passed &= self.step(step, phase).await;
            }
        }
        have_passed
    }

    async fn close_branches(&mut self, is_apart: bool) {
        let closings = self.branches.iter_mut().map(|branch| async move {
            branch.link.stop_listening().await;
            if is_apart {
                branch.link.client.close(Closing::Brief).await;
            }
        });
        join_all(closings).await;
        self.gather_branches();
    }

    fn gather_branches(&mut self) {
        let before = self.saved.clone();
        for branch in std::mem::take(&mut self.branches) {
            self.link.is_doubtful |= branch.link.is_doubtful;
            self.done.extend(branch.done);
            self.saved
                .extend(branch.saved.into_iter().filter(|(name, it)| before.get(name) != Some(it)));
        }
    }
}

impl Stage<'_> {
    /// A value that is saved as a token or a password is as secret as one that the user gave.
    fn learn(&self, name: &str, value: &Value) {
        if let Some(secret) =
            value.as_str().filter(|_| mcpassay_model::secrets::is_secret_name(name))
            && self.snapshots != Snapshots::Ignore
        {
            self.redactor.learn_late(secret);
        }
    }
}
