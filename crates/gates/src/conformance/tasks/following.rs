//! Following one task from its start to its end.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::host::DefaultHost;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::tasks::labels::{RELATED, related_id};
use mcpassay_engine::prelude::*;
use mcpassay_model::Revision;
use mcpassay_wire::task::Task;
use mcpassay_wire::{Answer, Client, Event, Exchange, Host, Pending, Received, Tap, code, meta};

use super::choice::Candidate;
use super::{Prober, TaskRun, start};

/// A server that does one thing at a time cannot answer a poll while it waits for us.
const POLL_TIMEOUT: Duration = Duration::from_secs(2);

rules! {
    gate: CONFORMANCE;
    CREATED: "task-create-result", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#result-retrieval",
        expects: "A tool that supports tasks, called with `task`, answers with a task that can be polled.",
        why: "The client expects a task, and rejects anything else as a malformed result.",
        repair: "Store the task and answer with `{\"task\": {...}}`, or remove `execution.taskSupport` from the tool.",
    }
    DURABLE: "xtask-durable-before-return", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-creation",
        expects: "`tasks/get` knows a task from the moment that its id is handed out.",
        why: "A client that is told there is no such task gives up on it.",
        repair: "Finish writing the task to its store before answering the call.",
    }
    RESULT_WAITS: "task-result-blocks", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#result-retrieval",
        expects: "`tasks/result` is answered only once the task has ended.",
        why: "Clients call it early in order to wait, and take whatever comes for the tool's final answer.",
        repair: "Hold the request open until the task is completed, failed or cancelled.",
    }
    INPUT_REQUIRED: "task-input-required-status", Warning, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#input-required-status",
        expects: "A task that waits for the client's answer has the status `input_required`.",
        why: "That status is what makes a polling client call `tasks/result` and so receive the question.",
        repair: "Set `input_required` before asking, and `working` once the answer is in.",
    }
    STALE_INPUT: "xtask-update-stale-ignored", Warning, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-update-requests",
        expects: "`tasks/update` ignores an answer to a question that is not open.",
        why: "Polls lag behind updates, so a correct client may answer twice, and would take an error for a lost task.",
        repair: "Skip keys that are not outstanding, and acknowledge the request all the same.",
    }
}

pub async fn run<'a>(
    prober: &Prober<'_>,
    client: &Client,
    candidate: &'a Candidate<'a>,
) -> Option<TaskRun<'a>> {
    let (recorder, is_core) = (&prober.recorder, prober.revision.has(revision::CORE_TASKS));
    let mut traffic = client.tap();
    let mut task = match start(prober, client, candidate).await {
        Ok(task) => task,
        Err(answer) => {
            check_no_task(prober, candidate, &answer);
            return None;
        }
    };
    let first = task.poll().await;
    if first.result().is_some() || first.error_code() == Some(code::INVALID_PARAMS) {
        recorder.check(if is_core { &CREATED } else { &DURABLE }, first.result().is_some(), || {
            FindingDraft::new(
                "task",
                format!("asked for the task that it had just made, the server {}", first.outcome()),
            )
            .evidence(task.creation.evidence(""))
            .exchange(&first, "/error")
        });
    }
    let was_running = task.is_running();

    let outcome = if is_core {
        with_questions_held(prober, client, candidate, &mut task).await
    } else {
        let listening = listen(client, &task);
        stale_input(prober, client, &mut task).await;
        let outcome = task.outcome().await;
        // This also gives the last notification time to arrive.
        poll_again(&mut task).await;
        stop_listening(client, listening).await;
        outcome
    };
    prober.session.note_failure(&outcome).await;
    if let Some([early, poll]) = &task.premature {
        let message = format!(
            "to tasks/result the server {}, and a later poll found the task still running",
            early.outcome()
        );
        let draft = FindingDraft::new("tasks/result", message)
            .exchange(early, "")
            .exchange(poll, "/result/status");
        if !is_denied(early) {
            recorder.fail(&RESULT_WAITS, draft);
        }
    } else if was_running && outcome.reply.is_ok() {
        recorder.pass(&RESULT_WAITS);
    }
    if is_core {
        poll_again(&mut task).await;
    }
    let has_progress = !progress_of(&task, &mut traffic).is_empty();
    Some(TaskRun { candidate, task, was_running, has_progress, outcome })
}

/// Shows the passive rules whether a task that has ended stays so, and keeps the poll that ended it.
async fn poll_again(task: &mut Task) {
    if let Some(last) = task.latest.clone().filter(|poll| poll.result().is_some()) {
        task.poll().await;
        task.latest = Some(last);
    }
}

/// The progress that a task has reported since the last look.
pub fn progress_of(task: &Task, traffic: &mut Tap) -> Vec<Arc<Received>> {
    let token = task.creation.sent.progress_token();
    let pick = |event| match event {
        Event::Received(message) if message.json()["params"].get("progressToken") == token => {
            Some(message)
        }
        _ => None,
    };
    traffic.so_far().into_iter().filter_map(pick).collect()
}

/// An error or `isError` may be a rejection of the arguments, which need not become a task.
fn check_no_task(prober: &Prober, candidate: &Candidate, answer: &Exchange) {
    let is_plain_success = answer
        .result()
        .is_some_and(|result| !answer.is_tool_error() && result.get("task").is_none());
    if prober.opening.runs_tasks()
        && (is_plain_success || answer.error_code() == Some(code::METHOD_NOT_FOUND))
    {
        let what =
            if is_plain_success { "answered with no task".to_owned() } else { answer.outcome() };
        let message = format!("the tool supports tasks, but called as one it {what}");
        let pointer = if is_plain_success { "/result" } else { "/error" };
        prober.recorder.fail(
            &CREATED,
            FindingDraft::new(candidate.subject(), message).exchange(answer, pointer),
        );
    }
}

fn listen(client: &Client, task: &Task) -> Pending {
    let filter = json!({"notifications": {"taskIds": [task.id]}});
    client.send(client.task_request("subscriptions/listen", filter).probe())
}

pub async fn stop_listening(client: &Client, listening: Pending) {
    if let Some(cancellation) =
        client.cancellation(listening.sent()).filter(|_| listening.outcome().is_none())
    {
        client.exchange(cancellation.probe()).await;
    }
}

async fn stale_input(prober: &Prober<'_>, client: &Client, task: &mut Task) {
    if !task.is_running() || !prober.wants(&[&STALE_INPUT]) {
        return;
    }
    let params = json!({"taskId": task.id, "inputResponses": {"mcpassay-no-such-key": {"action": "decline"}}});
    let update = prober.ask(client, client.task_request("tasks/update", params)).await;
    if update.result().is_some() {
        return prober.recorder.pass(&STALE_INPUT);
    }
    // A task that has ended meanwhile may reject any update.
    task.poll().await;
    if task.is_running() && !is_denied(&update) {
        let message = format!(
            "given an answer under a key that it never used, the server {}",
            update.outcome()
        );
        prober.recorder.fail(
            &STALE_INPUT,
            FindingDraft::new("tasks/update", message).exchange(&update, "/error"),
        );
    }
}

/// Leaves a task's questions unanswered, so that its status can be read while it waits.
struct NonAnsweringHost(DefaultHost);

fn is_question(method: &str) -> bool {
    matches!(method, "elicitation/create" | "sampling/createMessage")
}

impl Host for NonAnsweringHost {
    fn capabilities(&self, revision: Revision) -> Value {
        self.0.capabilities(revision)
    }

    fn answer(&self, method: &str, params: &Value) -> Answer {
        if is_question(method) { Answer::Silence } else { self.0.answer(method, params) }
    }
}

async fn with_questions_held(
    prober: &Prober<'_>,
    client: &Client,
    candidate: &Candidate<'_>,
    task: &mut Task,
) -> Exchange {
    let host = candidate.host(prober, client);
    let (id, wait_limit, mut tap) = (task.id.clone(), task.wait_limit, client.tap());
    client.set_host(Arc::new(NonAnsweringHost(host.clone())));
    let answering = async {
        let pick = |event: &Event| match event {
            Event::Received(message) if message.method().is_some_and(is_question) => {
                Some(message.clone())
            }
            _ => None,
        };
        while let Some(question) = tap.find(wait_limit, pick).await {
            check_question(&prober.recorder, client, &id, &question).await;
            let json = question.json();
            if let Answer::Result(result) =
                host.answer(question.method().unwrap_or_default(), &json["params"])
            {
                client
                    .exchange(
                        client
                            .message(json!({"jsonrpc": "2.0", "id": json["id"], "result": result})),
                    )
                    .await;
            }
        }
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = task.outcome() => outcome,
        never = answering => never,
    };
    candidate.host(prober, client);
    outcome
}

async fn check_question(recorder: &CheckRecorder, client: &Client, id: &str, question: &Received) {
    let named = related_id(&question.json()["params"]);
    recorder.check(&RELATED, named.is_some(), || {
        let message = format!("a task's request has no _meta with {}", meta::RELATED_TASK);
        FindingDraft::new(question.method().unwrap_or_default(), message).at(question, "/params")
    });
    if named.is_some_and(|named| named != id) {
        return;
    }
    // The status may be set just after the question is sent, so only a second poll counts against it.
    for is_last in [false, true] {
        let poll = client.send(client.request("tasks/get", json!({"taskId": id})).probe());
        let Some(poll) = poll.within(POLL_TIMEOUT).await else { return };
        match poll.result().and_then(|task| task["status"].as_str()) {
            Some("input_required") => return recorder.pass(&INPUT_REQUIRED),
            Some("working") if is_last => {
                let draft = FindingDraft::new(
                    "task",
                    "the task is \"working\" while it waits for an answer",
                );
                recorder.fail(
                    &INPUT_REQUIRED,
                    draft.at(question, "/method").exchange(&poll, "/result/status"),
                );
            }
            Some("working") => {}
            _ => return,
        }
    }
}
