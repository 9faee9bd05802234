//! Where a task may appear, and how the replies that concern one are labelled.

use mcpassay_model::Transport;
use mcpassay_wire::{Sent, meta, task};

use crate::passive::node::Node;
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    DECLARED: "task-capability-declared", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#capabilities",
        expects: "A server that runs tool calls as tasks declares `tasks.requests.tools.call`.",
        why: "Without it a client may not ask for a task, whatever the tool says, so a tool that needs one cannot be called.",
        repair: "Add `\"tasks\": {\"requests\": {\"tools\": {\"call\": {}}}}` to the capabilities.",
    }
    RELATED: "task-related-meta", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#associating-task-related-messages",
        expects: "The result of `tasks/result`, and what a task itself sends, name the task in `_meta`.",
        why: "Nothing else in those messages says which task they belong to.",
        repair: "Add `\"io.modelcontextprotocol/related-task\": {\"taskId\": ...}` to their `_meta`.",
    }
    RELATED_OMITTED: "task-related-meta-omitted", Warning, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#associating-task-related-messages",
        expects: "A message that shows a task does not name it again in `_meta`.",
        why: "Clients route by that key, and may take the message for one that the task itself sent.",
        repair: "Leave the related-task key out of status notifications and the results of `tasks/get`, `tasks/list` and `tasks/cancel`.",
    }
    POLL_IS_JSON: "task-get-no-sse", Note, revision::CORE_TASKS, &[Transport::Http] => {
        source: "2025-11-25/basic/utilities/tasks#input-required-status",
        expects: "`tasks/get` is answered with plain JSON.",
        why: "A client polls so as not to hold a stream open, and a stream for each poll costs both sides more.",
        repair: "Answer `tasks/get` as `application/json`, if your SDK lets you choose.",
    }
    ERROR_EXPLAINED: "task-error-message-informative", Warning, revision::TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#protocol-errors",
        expects: "An error from a task method has words in its `message`.",
        why: "One code stands for an unknown, an expired and a finished task, so only the message tells them apart.",
        repair: "Say what was wrong, such as `The task has expired`.",
    }
    ONLY_WHEN_DECLARED: "xtask-only-when-declared", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#capability-negotiation",
        covers: ["xtask-only-when-declared", "discover-extension-fallback"],
        expects: "Only a request that declares the tasks extension is answered with a task.",
        why: "Any other client takes the task for an invalid result, and the work is done for nobody.",
        repair: "Look at the capabilities of each request. Without the extension, run the tool to its end or answer with error -32021.",
    }
    ONLY_TOOL_CALLS: "xtask-only-tools-call", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#supported-methods",
        expects: "No method but `tools/call` is answered with a task.",
        why: "Clients must treat a task as an invalid answer to any other request.",
        repair: "Answer this method with its ordinary result.",
    }
    CREATION_TYPE: "xtask-create-result-type", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#polymorphic-results",
        expects: "A tool call's `resultType` is `task` exactly when the result is a new task.",
        why: "Clients choose by that member whether to read the result or to start polling.",
        repair: "Use `task` for a new task and `complete` for a tool's own result.",
    }
    METHODS_COMPLETE: "xtask-methods-complete", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-polling",
        expects: "`tasks/get`, `tasks/update` and `tasks/cancel` answer with `resultType: \"complete\"`.",
        why: "The type describes the reply and not the task, so with another a client sees a new task or a question.",
        repair: "Send `complete` from these methods, whatever the task's status.",
    }
    EMPTY_ACK: "xtask-ack-empty", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-update-requests",
        covers: ["xtask-update-ack", "xtask-cancel-ack"],
        expects: "`tasks/update` and `tasks/cancel` are acknowledged with an empty result.",
        why: "Both may take effect later, so clients learn the task's state from `tasks/get` alone, and strict ones reject more.",
        repair: "Answer with `{\"resultType\": \"complete\"}`. Only in 2025-11-25 does `tasks/cancel` return the task.",
    }
}

pub fn result(request: &Sent, result: &Node) {
    if result.seen.revision.has(revision::CORE_TASKS) {
        core_result(request, result);
    } else {
        extension_result(request, result);
    }
}

fn core_result(request: &Sent, result: &Node) {
    let (seen, method) = (result.seen, request.method());
    let opening = &seen.scope.opening;
    if method == "tools/call" && request.allows_task() && opening.capabilities.is_object() {
        result.optional("task").under(&DECLARED).check(opening.runs_tasks(), |_| {
            "is a new task, but the capabilities have no tasks.requests.tools.call".to_owned()
        });
    }
    if matches!(method, "tasks/get" | "tasks/list" | "tasks/cancel") {
        unrelated(result);
    }
    if let Some(response) = seen.message.channel.response().filter(|_| method == "tasks/get") {
        seen.recorder.check(&POLL_IS_JSON, !response.is_event_stream(), || {
            FindingDraft::new(method, "a poll was answered with an event stream")
                .proof(|| vec![request.evidence(), response.evidence(Some("content-type"))])
        });
    }
}

fn extension_result(request: &Sent, result: &Node) {
    let (seen, method) = (result.seen, request.method());
    let Some(value) = result.value() else { return };
    let (label, is_task) =
        (result.optional("resultType"), task::created(seen.revision, value).is_some());
    let is_labelled_task = label.as_str() == Some("task");
    if !is_task && !seen.scope.opening.runs_tasks() {
        return;
    }
    match method {
        "tasks/get" | "tasks/update" | "tasks/cancel" => {
            if let Some(word) = label.as_str() {
                // Some examples in the extension's own text have `task` here.
                seen.recorder.check(&METHODS_COMPLETE, word == "complete", || {
                    label
                        .draft(&format!("is {} in the answer to {method}", text::quote(word)))
                        .at_most_if(is_labelled_task, Severity::Warning)
                });
            }
            if method != "tasks/get" {
                let mut keys = value.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
                let extra = keys.find(|key| !["resultType", "_meta"].contains(key));
                result.about(method).under(&EMPTY_ACK).check(extra.is_none(), |_| {
                    format!("has {}, but must be empty", text::quote(extra.unwrap_or_default()))
                });
            }
        }
        "tools/call"
            if is_labelled_task
                && value.get("taskId").is_none()
                && value.get("content").is_some() =>
        {
            seen.recorder
                .fail(&CREATION_TYPE, label.draft("is \"task\", but this is a tool's own result"));
        }
        "tools/call" => {
            if is_task {
                label.under(&CREATION_TYPE).must_be("\"task\" on a new task", |_| is_labelled_task);
            }
            if !request.allows_task() {
                result.under(&ONLY_WHEN_DECLARED).check(!is_task, |_| {
                    "is a task, but the request did not declare the tasks extension".to_owned()
                });
            }
        }
        _ => drop(
            label
                .under(&ONLY_TOOL_CALLS)
                .check(!is_labelled_task, |_| format!("is \"task\" in the answer to {method}")),
        ),
    }
}

pub fn error(request: &Sent, error: &Node) {
    if request.method().starts_with("tasks/") {
        let message = error.optional("message");
        if let Some(words) = message.as_str() {
            message.under(&ERROR_EXPLAINED).check(!words.trim().is_empty(), |_| {
                format!("is blank in the answer to {}", request.method())
            });
        }
    }
}

/// The id of the task that a result or some `params` say they belong to.
pub fn related_id(holder: &Value) -> Option<&str> {
    holder["_meta"][meta::RELATED_TASK]["taskId"].as_str()
}

/// Checks that a result names this task.
pub fn related(holder: &Node, id: &str) {
    let named = holder.value().and_then(related_id);
    holder.about("tasks/result").under(&RELATED).check(named == Some(id), |_| match named {
        Some(other) => format!("names the task {} in _meta, and not its own", text::quote(other)),
        None => format!("has no _meta with {}", meta::RELATED_TASK),
    });
}

pub fn unrelated(holder: &Node) {
    let key = holder.about("task").optional("_meta").optional(meta::RELATED_TASK);
    holder.seen.recorder.check(&RELATED_OMITTED, key.value().is_none(), || {
        key.draft_saying("a message that shows a task also has the related-task key".to_owned(), "")
    });
}
