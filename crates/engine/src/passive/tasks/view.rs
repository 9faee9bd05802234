//! The members of a task, wherever one is shown.

use std::sync::LazyLock;

use regex::Regex;

use crate::passive::node::{Node, is_integer};
use crate::passive::shapes::SHAPE;
use crate::prelude::*;

const STATUSES: [&str; 5] = ["working", "input_required", "completed", "failed", "cancelled"];

static TIMESTAMP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let date = r"[0-9]{4}-?(0[1-9]|1[0-2])-?(0[1-9]|[12][0-9]|3[01])";
    let time = r"[0-2][0-9]:?[0-5][0-9](:?[0-6][0-9]([.,][0-9]+)?)?";
    Regex::new(&format!("^{date}[Tt ]{time}([Zz]|[+-][0-9]{{2}}(:?[0-9]{{2}})?)?$")).ok()
});

rules! {
    gate: CONFORMANCE;
    TIMESTAMPS: "task-timestamps", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#ttl-and-resource-management",
        expects: "A task gives `createdAt` and `lastUpdatedAt` as ISO 8601 times.",
        why: "A client works out from them when the task expires, and one that validates discards the task without them.",
        repair: "Send both as strings such as `2026-01-09T08:00:00Z`, in every reply that shows the task.",
    }
    TTL: "task-ttl-reported", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#ttl-and-resource-management",
        expects: "A task says in `ttl` how long it is kept.",
        why: "The member is required, and without it a client cannot tell how long it has to collect the result.",
        repair: "Send `ttl` in milliseconds, or null if the task is kept for ever. Take care that the serializer keeps the null.",
    }
    EXTENSION_SHAPE: "xtask-shape", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#tasks",
        expects: "A task has `taskId`, a known `status`, both ISO 8601 times, and `ttlMs`, directly in the result.",
        why: "A client that validates results discards the task, and with it the only way to the tool's result.",
        repair: "Send all five, with no `task` object around them. The lifetime is `ttlMs` here: whole milliseconds, or null.",
    }
    PAYLOAD: "xtask-get-payload", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-polling",
        expects: "`tasks/get` gives what goes with the status: `inputRequests`, `result` or `error`.",
        why: "The extension has no other way to fetch them, so the client is left with a status that it cannot act on.",
        repair: "Add `inputRequests` to a task that waits for input, `result` to a completed one and `error` to a failed one.",
    }
    NOTIFICATION: "xtask-notification-complete", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-status-notifications",
        expects: "`notifications/tasks` shows a task as fully as `tasks/get` does.",
        why: "A client that listens need not poll, so what the notification leaves out never reaches it.",
        repair: "Build the notification's `params` with the code that answers `tasks/get`.",
    }
    ONLY_RPC_ERRORS_FAIL: "xtask-failed-only-rpc-error", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-execution-errors",
        expects: "A task whose tool reports `isError` ends as `completed`; `failed` is kept for JSON-RPC errors.",
        why: "Clients raise a failed task as a protocol error, so the model never reads what the tool had to say.",
        repair: "End the task as `completed`, with the tool's result under `result`. This is the reverse of 2025-11-25.",
    }
    FAILURE_EXPLAINED: "task-failed-status-message", Warning, revision::TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-execution-errors",
        covers: ["task-failed-status-message", "xtask-failed-status-message"],
        expects: "A failed task says why in `statusMessage`.",
        why: "It is what a host shows beside the task, so the user learns only that something failed.",
        repair: "Set `statusMessage` to the cause when you mark the task as failed.",
    }
}

/// A task without its payload. Gives it back as the subject of further problems.
pub fn summary<'a>(task: &Node<'a>) -> Node<'a> {
    members(task, &EXTENSION_SHAPE)
}

/// A task as `tasks/get` shows it. What goes with its status is checked under `rule`.
pub fn detailed<'a>(task: &Node<'a>, rule: &'static Rule) -> Node<'a> {
    let is_pushed = rule.id == NOTIFICATION.id;
    let task = members(task, if is_pushed { rule } else { &EXTENSION_SHAPE });
    let payload = task.with(MODERN).under(rule);
    let is_tool_error =
        payload.optional("result").optional("isError").value() == Some(&json!(true));
    let status = task.optional("status");
    match status.as_str() {
        Some("input_required") => drop(payload.required("inputRequests").object()),
        Some("completed" | "failed") if is_tool_error => {
            status.under(&ONLY_RPC_ERRORS_FAIL).check(status.as_str() == Some("completed"), |_| {
                "is \"failed\", but the task holds a tool's result with isError".to_owned()
            });
        }
        Some("completed") => drop(payload.required("result").object()),
        Some("failed") => {
            let error = payload.required("error").object();
            error.required("code").integer();
            error.required("message").string();
        }
        _ => {}
    }
    if status.as_str() == Some("failed") && !is_pushed {
        let words = task.optional("statusMessage").as_str().unwrap_or_default();
        status.under(&FAILURE_EXPLAINED).check(!words.trim().is_empty(), |_| {
            "is \"failed\", with no statusMessage to say why".to_owned()
        });
    }
    task
}

fn members<'a>(task: &Node<'a>, extension_rule: &'static Rule) -> Node<'a> {
    let is_core = task.seen.revision.has(revision::CORE_TASKS);
    let task = task.about("task");
    let under = |core_rule| task.under(if is_core { core_rule } else { extension_rule });
    if !is_core && task.optional("taskId").value().is_none() {
        // Most likely it is wrapped as in 2025-11-25, and then every other member is missing too.
        return under(&SHAPE).required("taskId");
    }
    under(&super::lifecycle::UNIQUE_ID).required("taskId").string();
    under(&SHAPE).required("status").one_of(&STATUSES);
    under(&SHAPE).optional("statusMessage").string();
    for key in ["createdAt", "lastUpdatedAt"] {
        under(&TIMESTAMPS).required(key).must_be("an ISO 8601 date and time", is_timestamp);
    }
    let (ttl, interval) =
        if is_core { ("ttl", "pollInterval") } else { ("ttlMs", "pollIntervalMs") };
    let is_span = |span: &Value| if is_core { span.is_number() } else { is_integer(span) };
    under(&TTL)
        .required(ttl)
        .must_be("whole milliseconds or null", |ttl| ttl.is_null() || is_span(ttl));
    under(&SHAPE).optional(interval).must_be("whole milliseconds", is_span);
    task
}

fn is_timestamp(value: &Value) -> bool {
    value.as_str().zip(TIMESTAMP.as_ref()).is_some_and(|(text, pattern)| pattern.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_are_read_in_every_common_spelling() {
        for good in [
            "2026-01-09T08:00:00Z",
            "2026-01-09T08:00:00.123456+00:00",
            "2026-01-09T08:00:00",
            "20260109T080000Z",
        ] {
            assert!(is_timestamp(&json!(good)), "{good}");
        }
        for bad in [
            json!(1_767_945_600),
            json!("1767945600"),
            json!("2026-13-09T08:00:00Z"),
            json!("Fri, 09 Jan 2026 08:00:00 GMT"),
        ] {
            assert!(!is_timestamp(&bad), "{bad}");
        }
    }
}
