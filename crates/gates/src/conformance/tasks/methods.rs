//! The task methods, given ids, cursors and capabilities that are wrong.

use std::collections::HashSet;

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::tasks::labels::ERROR_EXPLAINED;
use mcpassay_engine::passive::tasks::lifecycle::has_credentials;
use mcpassay_engine::prelude::*;
use mcpassay_model::Transport;
use mcpassay_wire::{Client, Event, List, code, meta};

use super::following::stop_listening;
use super::{Prober, TaskRun, choice, expect_error};

const NO_SUCH_TASK: &str = "mcpassay-no-such-task";
const MAX_PAGES: usize = 200;

rules! {
    gate: CONFORMANCE;
    IGNORED: "task-undeclared-ignored", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-support-and-handling",
        expects: "A request that cannot run as a task is served as usual when it has a `task` parameter.",
        why: "A client or gateway that adds the parameter to everything would lose the method altogether.",
        repair: "Ignore `task` on every method that `capabilities.tasks.requests` does not list.",
    }
    FORBIDDEN: "task-forbidden-tool-code", Note, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#tool-level-negotiation",
        expects: "A tool that does not support tasks, called as one, gets error -32601.",
        why: "That error tells the client that nothing was run, and that a plain call will do.",
        repair: "Look at the tool's `taskSupport` before running it, and reject with -32601.",
    }
    UNKNOWN_ID: "task-unknown-id-code", Error, revision::TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#protocol-errors",
        covers: ["task-unknown-id-code", "xtask-get-unknown-id"],
        expects: "A request about a task that does not exist gets error -32602.",
        why: "By that code a client knows that a task has expired. On anything else it may poll for ever.",
        repair: "Answer with -32602 when the id is not in the store.",
    }
    UNKNOWN_ID_ON_CHANGE: "xtask-update-cancel-unknown-id", Warning, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#protocol-errors",
        expects: "`tasks/update` and `tasks/cancel` give error -32602 for a task that does not exist.",
        why: "The client believes that its answer or its cancellation reached a task.",
        repair: "Look the task up before acknowledging, and answer with -32602 if it is not there.",
    }
    ID_WINS: "task-id-param-wins", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#associating-task-related-messages",
        expects: "A task method goes by its `taskId` parameter, even if `_meta` names another task.",
        why: "A client that polls from within another task would get, or cancel, the wrong one.",
        repair: "Read only `params.taskId` in the task methods.",
    }
    LIST_CURSOR: "task-list-invalid-cursor", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#protocol-errors",
        expects: "`tasks/list` rejects a cursor that it never issued with error -32602.",
        why: "A client with a stale cursor would otherwise list tasks twice, or miss some.",
        repair: "Answer with -32602 when the cursor cannot be read or found.",
    }
    LIST_COMPLETE: "task-list-complete", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-listing",
        expects: "`tasks/list` has every task that `tasks/get` can fetch.",
        why: "The list is how a host finds its tasks again, so the result of a missing one is lost.",
        repair: "List from the store that `tasks/get` reads, ended tasks included, and give `nextCursor` while more remain.",
    }
    LIST_IDENTITY: "task-list-needs-identity", Warning, revision::CORE_TASKS, &[Transport::Http, Transport::Sse] => {
        source: "2025-11-25/basic/utilities/tasks#task-isolation-and-access-control",
        expects: "Only a server that can tell its callers apart offers `tasks/list`.",
        why: "Otherwise the list gives anyone the ids of everyone's tasks, and with them the results.",
        repair: "Require authorization and list only the caller's tasks, or remove `list` from `capabilities.tasks`.",
    }
    METHODS_NEED_EXTENSION: "xtask-methods-need-capability", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#protocol-errors",
        expects: "A task method whose request does not declare the extension gets error -32021.",
        why: "That error is how a client learns which declaration it left out.",
        repair: "Look for the extension in each request's capabilities before anything else, and reject with -32021.",
    }
    LISTEN_NEEDS_EXTENSION: "xtask-listen-needs-capability", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-status-notifications",
        expects: "A subscription to `taskIds` that does not declare the extension gets error -32021.",
        why: "The client would be sent notifications that it never said it could read, or wait for some that never come.",
        repair: "When the filter has `taskIds`, look for the extension in the request's capabilities, and reject with -32021.",
    }
}

/// The one request that even a server without tasks gets.
pub async fn unasked_task(prober: &Prober<'_>, has_tasks: bool) {
    let lists = [List::Prompts, List::Resources, List::Tools];
    let Some(list) = lists.into_iter().find(|list| !prober.listings.entries(*list).is_empty())
    else {
        return prober.recorder.not_applicable(&IGNORED, "the server lists nothing");
    };
    let Some(client) = prober.main(&[&IGNORED]).await else { return };
    let page =
        prober.ask(&client, client.request(list.method(), json!({"task": {"ttl": 60_000}}))).await;
    if is_denied(&page) {
        return prober
            .recorder
            .not_tested(&IGNORED, "the request was turned away before it reached the server");
    }
    let is_served = page.result().is_some_and(|result| result.get(list.member()).is_some());
    prober.recorder.check(&IGNORED, is_served, || {
        let what = if page.result().is_some() { "gave no list".to_owned() } else { page.outcome() };
        // No client should ask a server without tasks for one, and the TypeScript SDK rejects when one does.
        FindingDraft::server(format!(
            "to {} with a task parameter, the server {what}",
            list.method()
        ))
        .exchange(&page, if page.error().is_some() { "/error" } else { "/result" })
        .at_most_if(!has_tasks, Severity::Note)
    });
}

pub async fn run(prober: &Prober<'_>, task_runs: &[TaskRun<'_>]) {
    let known = task_runs
        .iter()
        .rfind(|task_run| task_run.task.status().is_some())
        .map(|task_run| task_run.task.id.as_str());
    unknown_ids(prober).await;
    forbidden_tool(prober).await;
    if let Some(id) = known {
        conflicting_id(prober, id).await;
    }
    identity(prober);
    if choice::offers(prober, "list") {
        listing(prober, task_runs).await;
    }
    undeclared_methods(prober, known).await;
    undeclared_listen(prober, known.unwrap_or(NO_SUCH_TASK)).await;
}

fn params(method: &str, id: &str) -> Value {
    match method {
        "tasks/update" => json!({"taskId": id, "inputResponses": {}}),
        _ => json!({"taskId": id}),
    }
}

async fn unknown_ids(prober: &Prober<'_>) {
    let is_core = prober.revision.has(revision::CORE_TASKS);
    let (second, rule) = if is_core {
        ("tasks/result", &UNKNOWN_ID)
    } else {
        ("tasks/update", &UNKNOWN_ID_ON_CHANGE)
    };
    let cancel = choice::offers(prober, "cancel").then_some(("tasks/cancel", rule));
    let is_declared = prober.opening.runs_tasks() || prober.opening.declares("tasks");
    for (method, rule) in [("tasks/get", &UNKNOWN_ID), (second, rule)]
        .into_iter()
        .chain(cancel)
        .filter(|_| is_declared)
    {
        if let Some(client) = prober.main(&[rule, &ERROR_EXPLAINED]).await {
            let answer = prober
                .ask(&client, client.task_request(method, params(method, NO_SUCH_TASK)))
                .await;
            expect_error(
                &prober.recorder,
                rule,
                &answer,
                code::INVALID_PARAMS,
                &format!("{method} with an unknown id"),
            );
        }
    }
}

async fn forbidden_tool(prober: &Prober<'_>) {
    let Some(client) = prober.main(&[&FORBIDDEN]).await.filter(|_| prober.opening.runs_tasks())
    else {
        return;
    };
    let Some(params) = choice::plain_call(prober) else {
        return prober.recorder.not_tested(&FORBIDDEN, "no read-only tool without task support gave a result; give one arguments under tools.examples");
    };
    let answer = client.start_task(params, mcpassay_wire::Outgoing::probe).await;
    expect_error(
        &prober.recorder,
        &FORBIDDEN,
        &answer,
        code::METHOD_NOT_FOUND,
        "a task call of a tool without task support",
    );
}

async fn conflicting_id(prober: &Prober<'_>, id: &str) {
    let Some(client) = prober.main(&[&ID_WINS]).await else { return };
    let params = json!({"taskId": id, "_meta": {meta::RELATED_TASK: {"taskId": NO_SUCH_TASK}}});
    let answer = prober.ask(&client, client.request("tasks/get", params)).await;
    let is_right = answer.result().is_some_and(|task| task["taskId"] == id);
    if is_right || !is_denied(&answer) && exists(prober, &client, id).await {
        prober.recorder.check(&ID_WINS, is_right, || {
            let what = if answer.result().is_some() {
                "gave another task".to_owned()
            } else {
                answer.outcome()
            };
            FindingDraft::new(
                "tasks/get",
                format!("asked for a task with another id in _meta, the server {what}"),
            )
            .exchange(&answer, "")
            // The TypeScript SDK queues the reply for the other task, which an author cannot fix.
            .at_most_if(answer.reply.is_err(), Severity::Warning)
        });
    }
}

async fn exists(prober: &Prober<'_>, client: &Client, id: &str) -> bool {
    prober
        .ask(client, client.task_request("tasks/get", json!({"taskId": id})))
        .await
        .result()
        .is_some()
}

fn identity(prober: &Prober) {
    let Some(opener) = &prober.opening.exchange else { return };
    let has_session = prober.recorder.transport == Some(Transport::Sse)
        || opener
            .response
            .as_ref()
            .is_some_and(|response| response.headers.bytes("mcp-session-id").is_some());
    prober.recorder.check(
        &LIST_IDENTITY,
        !choice::offers(prober, "list") || has_credentials(&opener.sent),
        || {
            FindingDraft::server("the server offers tasks/list to a caller without credentials")
                .exchange(opener, "/result/capabilities/tasks/list")
                .at_most_if(has_session, Severity::Note)
        },
    );
}

async fn listing(prober: &Prober<'_>, task_runs: &[TaskRun<'_>]) {
    let Some(client) = prober.main(&[&LIST_CURSOR, &LIST_COMPLETE]).await else { return };
    let recorder = &prober.recorder;
    let mut page = prober.ask(&client, client.request("tasks/list", Value::Null)).await;
    if page.result().is_some() {
        let junk = client.request("tasks/list", json!({"cursor": "mcpassay-no-such-cursor"}));
        expect_error(
            recorder,
            &LIST_CURSOR,
            &prober.ask(&client, junk).await,
            code::INVALID_PARAMS,
            "tasks/list with an unknown cursor",
        );
    } else {
        recorder.not_tested(&LIST_CURSOR, "tasks/list fails even without a cursor");
    }

    let mut missing: HashSet<_> =
        task_runs.iter().map(|task_run| task_run.task.id.as_str()).collect();
    for _ in 0..MAX_PAGES {
        let result = page.result().unwrap_or(&Value::Null);
        for task in result["tasks"].as_array().into_iter().flatten() {
            missing.remove(task["taskId"].as_str().unwrap_or_default());
        }
        if missing.is_empty() && !task_runs.is_empty() {
            return recorder.pass(&LIST_COMPLETE);
        } else if is_denied(&page) || task_runs.is_empty() {
            return;
        } else if let Some(cursor) = result["nextCursor"].as_str() {
            page =
                prober.ask(&client, client.request("tasks/list", json!({"cursor": cursor}))).await;
            continue;
        }
        // A task may have expired since it ran.
        for task_run in
            task_runs.iter().filter(|task_run| missing.contains(task_run.task.id.as_str()))
        {
            if exists(prober, &client, &task_run.task.id).await {
                let what =
                    if page.result().is_some() { "left it out".to_owned() } else { page.outcome() };
                let message = format!(
                    "tasks/get has the task {}, but to tasks/list the server {what}",
                    text::quote(&task_run.task.id)
                );
                return recorder.fail(
                    &LIST_COMPLETE,
                    FindingDraft::new("tasks/list", message).exchange(&page, "/result/tasks"),
                );
            }
        }
        return;
    }
    recorder.not_tested(&LIST_COMPLETE, &format!("tasks/list has more than {MAX_PAGES} pages"));
}

async fn undeclared_methods(prober: &Prober<'_>, known: Option<&str>) {
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let Some(client) = prober.main(&[&METHODS_NEED_EXTENSION]).await else { return };
        let answer = prober
            .ask(&client, client.request(method, params(method, known.unwrap_or(NO_SUCH_TASK))))
            .await;
        // Where the id is wrong too, or the task is past changing, the server may say that first.
        if answer.error_code() != Some(code::INVALID_PARAMS) {
            let what = format!("{method} without the tasks extension declared");
            expect_error(
                &prober.recorder,
                &METHODS_NEED_EXTENSION,
                &answer,
                code::MISSING_CAPABILITY,
                &what,
            );
        }
    }
}

async fn undeclared_listen(prober: &Prober<'_>, id: &str) {
    let Some(client) = prober.main(&[&LISTEN_NEEDS_EXTENSION]).await else { return };
    let (recorder, mut tap) = (&prober.recorder, client.tap());
    let listening = client.send(
        client.request("subscriptions/listen", json!({"notifications": {"taskIds": [id]}})).probe(),
    );
    let acknowledged = tap.find(prober.run.server.options().timeout, |event| match event {
        Event::Received(message)
            if message.method() == Some("notifications/subscriptions/acknowledged")
                && message.json()["params"]["_meta"]
                    .get(meta::SUBSCRIPTION_ID)
                    .is_none_or(|id| Some(id) == listening.sent().id()) =>
        {
            Some(message.clone())
        }
        _ => None,
    });
    tokio::select! {
        biased;
        Some(ack) = acknowledged => {
            let is_honoured = ack.json()["params"]["notifications"].get("taskIds").is_some();
            let draft = FindingDraft::new("subscriptions/listen", "a subscription to taskIds was acknowledged without the tasks extension declared")
                .evidence([listening.sent().evidence(), ack.evidence("/params/notifications")]);
            recorder.fail(&LISTEN_NEEDS_EXTENSION, draft.at_most_if(!is_honoured, Severity::Warning));
        }
        answer = listening.settled() => match answer.error_code() {
            Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS) => recorder.not_tested(&LISTEN_NEEDS_EXTENSION, "the server rejected the subscription for another reason, and may not push news of tasks"),
            _ => expect_error(recorder, &LISTEN_NEEDS_EXTENSION, &answer, code::MISSING_CAPABILITY, "a subscription to taskIds without the tasks extension declared"),
        },
    }
    stop_listening(&client, listening).await;
}
