//! `parallel` blocks: a session for each branch, on one connection or on several.

use futures_util::future::join_all;
use mcpassay_model::RunError;
use mcpassay_wire::Closing;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::link::Link;
use super::matchers::{Mismatch, MismatchKind};
use super::outcome::{Phase, StepOutcome};
use super::runner::{Attempt, ScenarioRunner};
use super::step::Step;

impl ScenarioRunner<'_> {
    pub(super) async fn parallel(
        &mut self,
        step: &Step,
        branches: &[Vec<Step>],
        is_apart: bool,
        phase: Phase,
    ) -> bool {
        let outcome = StepOutcome::new(step, phase);
        if let Err(run_error) = self.branch_out(branches.len(), is_apart).await {
            let expected = "a connection for each branch";
            let failure =
                Mismatch::new(&step.place, MismatchKind::Unanswered, expected, run_error.message);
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
            self.check(step, &mut attempt).await;
            self.conclude(outcome, attempt)
        }
    }

    /// All connections are made first, so that the branches start together.
    async fn branch_out(&mut self, count: usize, is_apart: bool) -> Result<(), RunError> {
        self.make_ready().await?;
        let (scenario_context, revision) = (self.scenario_context, self.client().revision());
        let links = match is_apart {
            true => {
                join_all(
                    (0..count)
                        .map(|_| async { scenario_context.open(revision).await.map(Link::new) }),
                )
                .await
            }
            false => (0..count).map(|_| Ok(self.link.shared())).collect(),
        };
        for link in links {
            let (saved, listens) = (self.saved.clone(), self.listens);
            let mut branch = Self {
                saved,
                listens,
                is_branch: true,
                is_past_failure: self.is_past_failure,
                ..Self::on(scenario_context, link?)
            };
            branch.make_ready().await?;
            self.branches.push(branch);
        }
        Ok(())
    }

    async fn branch(&mut self, steps: &[Step], phase: Phase) -> bool {
        let mut have_passed = true;
        for step in steps {
            if have_passed || phase == Phase::Cleanup {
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

    pub(super) fn gather_branches(&mut self) {
        let before = self.saved.clone();
        for branch in std::mem::take(&mut self.branches) {
            self.link.is_doubtful |= branch.link.is_doubtful;
            self.done.extend(branch.done);
            self.saved
                .extend(branch.saved.into_iter().filter(|(name, it)| before.get(name) != Some(it)));
        }
    }
}
