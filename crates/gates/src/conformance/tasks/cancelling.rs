//! Starting a slow task once more: how soon it is handed out, and what cancelling does.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::tasks::labels::EMPTY_ACK;
use mcpassay_engine::passive::tasks::lifecycle::{CANCELLED, UNGUESSABLE_ID, UNIQUE_ID};
use mcpassay_engine::prelude::*;
use mcpassay_wire::task::{Task, is_terminal};
use mcpassay_wire::{Client, code};

use super::following::progress_of;
use super::{Prober, TaskRun, choice, expect_error, start};

/// A task that takes this long to be handed out, and has ended by then, was held back for its work.
const SLOW_CREATION: Duration = Duration::from_millis(500);
/// A cancelled task is watched for as long as its work would have taken, up to this.
const MAX_WATCH: Duration = Duration::from_secs(5);

rules! {
    gate: CONFORMANCE;
    PROMPT: "task-create-prompt", Warning, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#result-retrieval",
        expects: "A task is handed out when it is accepted, not when its work is done.",
        why: "The call blocks and times out just as a plain one would, and cannot be cancelled as a task.",
        repair: "Start the work in the background, and answer without waiting for it.",
    }
    TOO_LATE: "task-cancel-terminal-code", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-cancellation",
        expects: "`tasks/cancel` on a task that has ended gets error -32602.",
        why: "On success the host tells its user that the work was stopped, though it has been done.",
        repair: "Look at the status first, and reject with -32602 if it is completed, failed or cancelled.",
    }
    STOPS_WORK: "task-cancel-stops-work", Warning, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-cancellation",
        expects: "The work of a cancelled task stops.",
        why: "It goes on costing time and changing things after the user was told that it had stopped.",
        repair: "Pass the task an abort signal, and look at it between steps.",
    }
}

pub async fn run(prober: &Prober<'_>, task_runs: &[TaskRun<'_>]) {
    let recorder = &prober.recorder;
    let can_cancel = choice::offers(prober, "cancel");
    let ended = task_runs.iter().find(|task_run| task_run.task.status().is_some_and(is_terminal));
    if let Some(task_run) = ended.filter(|_| can_cancel && prober.wants(&[&TOO_LATE])) {
        let late = task_run.task.cancel().await;
        expect_error(
            recorder,
            &TOO_LATE,
            &late,
            code::INVALID_PARAMS,
            "tasks/cancel for a task that has ended",
        );
    }

    let slowest =
        task_runs.iter().filter(|task_run| task_run.outcome.reply.is_ok()).max_by_key(|task_run| {
            (task_run.was_running || is_held_back(&task_run.task), task_run.outcome.elapsed)
        });
    let Some(task_run) = slowest else { return };
    if task_run.was_running {
        recorder.pass(&PROMPT);
    }
    let rules = [&PROMPT, &STOPS_WORK, &CANCELLED, &EMPTY_ACK, &UNIQUE_ID, &UNGUESSABLE_ID];
    let Some(client) = prober.main(&rules).await else { return };
    task_run.candidate.host(prober, &client);
    if let Ok(mut task) = start(prober, &client, task_run.candidate).await {
        let poll = task.poll().await;
        if !task.is_running()
            && !task_run.was_running
            && is_held_back(&task)
            && is_held_back(&task_run.task)
        {
            let message = format!(
                "the task was handed out only after {}, when it had already ended",
                text::duration(task.creation.elapsed)
            );
            let draft = FindingDraft::new(task_run.candidate.subject(), message)
                .exchange(&task.creation, "");
            recorder.fail(&PROMPT, draft.exchange(&poll, "/result/status"));
        }
        if !can_cancel {
            task.outcome().await;
        } else if task.is_running() {
            cancel(prober, &client, task_run, &mut task).await;
        }
    }
    client.set_host(Arc::new(prober.run.host.clone()));
}

fn is_held_back(task: &Task) -> bool {
    let round_trip = task.latest.as_ref().map(|poll| poll.elapsed).unwrap_or_default();
    task.creation.elapsed >= SLOW_CREATION.max(round_trip * 4)
}

/// The passive rules check the statuses that come back.
async fn cancel(prober: &Prober<'_>, client: &Client, earlier: &TaskRun<'_>, task: &mut Task) {
    let (recorder, cancellation) = (&prober.recorder, task.cancel().await);
    task.poll().await;
    // It may have ended by itself just before.
    if cancellation.result().is_none() && task.is_running() && !is_denied(&cancellation) {
        let rule = if prober.revision.has(MODERN) { &EMPTY_ACK } else { &CANCELLED };
        let message =
            format!("asked to cancel a running task, the server {}", cancellation.outcome());
        recorder.fail(
            rule,
            FindingDraft::new("tasks/cancel", message).exchange(&cancellation, "/error"),
        );
    }
    if cancellation.result().is_none_or(|task| task["status"] != "cancelled")
        || !prober.wants(&[&CANCELLED, &STOPS_WORK])
    {
        return;
    }
    recorder.pass(&CANCELLED);
    let mut traffic = client.tap();
    tokio::time::sleep(earlier.outcome.elapsed.mul_f32(1.1).min(MAX_WATCH)).await;
    task.poll().await;
    // The step that was under way may still report.
    match &progress_of(task, &mut traffic)[..] {
        [_, .., last] => {
            let draft = FindingDraft::new(earlier.candidate.subject(), "the task went on reporting progress after it was cancelled");
            recorder.fail(&STOPS_WORK, draft.exchange(&cancellation, "/result/status").at(last, "/params/progress"));
        }
        _ if earlier.has_progress => recorder.pass(&STOPS_WORK),
        _ => recorder.not_tested(&STOPS_WORK, "only progress shows that work goes on; name a slow call that reports it under fixtures.task in mcpassay.yaml"),
    }
}
