//! The methods under `tasks/`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::task::{INPUT_KEY, Task, TaskState, require_extension};
use super::{lifecycle, lists};
use crate::call::{Call, RELATED_TASK_KEY};
use crate::error::{Outcome, RpcError};
use crate::faults::has;

pub async fn serve(call: &Call) -> Outcome {
    let modern = call.revision.is_modern();
    match call.method.as_str() {
        "tasks/get" => get(call),
        "tasks/cancel" => cancel(call),
        "tasks/update" if modern => update(call),
        "tasks/result" if !modern => result(call).await,
        "tasks/list" if !modern && lifecycle::lists_tasks(call) => list(call),
        _ => Err(RpcError::unknown_method("unknown-method")),
    }
}

fn visible(call: &Call) -> Vec<Arc<Task>> {
    let is_visible = |task: &&Arc<Task>| match &task.owner {
        Some(owner) => {
            !call.revision.is_modern() && std::ptr::eq(owner.as_ptr(), Arc::as_ptr(&call.peer))
        }
        None => call.revision.is_modern(),
    };
    call.server.shared().tasks.iter().filter(is_visible).cloned().collect()
}

fn find(call: &Call) -> Result<Arc<Task>, RpcError> {
    if call.revision.is_modern() {
        require_extension(call, "tasks-undeclared")?;
    }
    let related = call.meta(RELATED_TASK_KEY).get("taskId").filter(|_| has("task-id-param-wins"));
    let id = related.unwrap_or(&call.params["taskId"]);
    let kind = if call.method == "tasks/get" { "unknown-task get" } else { "unknown-task other" };
    let task = visible(call).into_iter().rfind(|task| *id == task.id);
    task.ok_or_else(|| {
        RpcError::invalid(kind, "There is no task with this id; it may have expired.")
    })
}

fn get(call: &Call) -> Outcome {
    let task = find(call)?;
    let is_first =
        |key| call.peer.state().memory.insert(key, json!(task.id)) != Some(json!(task.id));
    if has("xtask-durable-before-return") && is_first("polled") {
        return Err(RpcError::invalid("unknown-task get", "There is no task with this id yet."));
    }
    let mut view = task.view();
    let flips = has("task-transitions-valid") || has("xtask-terminal-is-final");
    if flips && view["status"] == "completed" && !is_first("seen completed") {
        view["status"] = json!("cancelled");
    }
    Ok(view)
}

fn list(call: &Call) -> Outcome {
    let views: Vec<Value> = visible(call).iter().map(|task| task.view()).collect();
    if has("task-list-paginated") && call.params["cursor"].is_null() {
        return Ok(json!({"tasks": views}));
    }
    lists::page(call, "tasks", views.into_iter().filter(|_| !has("task-list-complete")).collect())
}

fn cancel(call: &Call) -> Outcome {
    let task = find(call)?;
    let modern = call.revision.is_modern();
    if task.state.borrow().is_terminal() && !modern && !has("task-cancel-terminal-code") {
        return Err(RpcError::invalid("task-ended", "The task has already ended."));
    }
    if !has("task-cancel-sets-status") {
        task.advance("cancelled", |_| {});
    }
    Ok(if modern { json!({}) } else { task.view() })
}

fn update(call: &Call) -> Outcome {
    let task = find(call)?;
    let Some(responses) = call.params["inputResponses"].as_object() else {
        return Err(RpcError::invalid("task-responses", "inputResponses must be an object."));
    };
    let is_asking = task.state.borrow().question.is_some();
    if has("xtask-update-stale-ignored")
        && responses.keys().any(|key| key != INPUT_KEY || !is_asking)
    {
        return Err(RpcError::invalid("task-responses", "No such input request is outstanding."));
    }
    if let Some(answer) = responses.get(INPUT_KEY).filter(|_| is_asking) {
        task.answer(Some(answer.clone()));
    }
    Ok(json!({}))
}

/// Waits for the end of the task, and meanwhile relays its questions.
async fn result(call: &Call) -> Outcome {
    let task = find(call)?;
    let mut states = task.state.subscribe();
    let is_due = |state: &TaskState| {
        state.is_terminal() || state.question.is_some() || has("task-result-blocks")
    };
    loop {
        let state = states.wait_for(is_due).await.map(|state| state.clone());
        let state = state.map_err(|_| RpcError::internal("task-lost"))?;
        if let Some(mut question) = state.question {
            question["params"]["_meta"] = task.related();
            tokio::select! {
                answer = call.request(question) => task.answer(answer),
                () = task.ended() => {}
            }
            continue;
        }
        let mut result = match state.outcome {
            Some(outcome) => outcome?,
            None if state.status == "working" => json!({"content": []}),
            None => {
                return Err(RpcError::invalid(
                    "task-cancelled",
                    "The task was cancelled, so it has no result.",
                ));
            }
        };
        result["_meta"] = task.related();
        return Ok(result);
    }
}
