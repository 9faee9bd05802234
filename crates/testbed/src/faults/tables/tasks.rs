//! Tasks in the design of 2025-11-25 (`task-`) and of the extension (`xtask-`).

use serde_json::{Value, json};

use super::{Fault, TEMPLATES, fault, lawful, on_subscription};
use crate::Need::{Elicitation, Fixture, Listening, Progress, Sampling, Undeclared};
use crate::call::RELATED_TASK_KEY;
use crate::features::tools::text;
use crate::outlet::notification;

const SLOW: &str = "tools/call slow";

const NOON: &str = "2026-01-09T12:00:00Z";

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    let task = |name, tool| fault(name).legacy().needs(Fixture(tool));
    let xtask = |name, tool| fault(name).needs(Fixture(tool));
    let recoded = |name, error| fault(name).on(error).set("/error/code", -32603);
    let new_task = json!({"resultType": "task", "taskId": "8d1c5e7a90b34f26a5c0e9d7b1f3a642", "status": "working", "createdAt": NOON, "lastUpdatedAt": NOON});
    vec![
        task("task-capability-declared", "slow").on("capabilities").remove("/tasks/requests"),
        fault("task-undeclared-ignored").legacy(),
        fault("task-forbidden-tool-code").legacy().on("error task-forbidden").set("/error/code", -32603),
        task("task-required-tool-code", "task_only").on("error task-required").succeeds(text("The index was rebuilt.")),
        task("task-create-result", "slow"),
        task("task-create-prompt", "slow"),
        task("task-id-unique-string", "slow"),
        task("task-id-unguessable", "slow"),
        task("task-starts-working", "slow").on(SLOW).set("/result/task/status", "input_required"),
        task("task-transitions-valid", "slow"),
        task("task-timestamps", "slow").on("task").set("/createdAt", "a moment ago"),
        task("task-ttl-reported", "slow").on("tasks/get").remove("/result/ttl"),
        task("task-input-required-status", "task_ask").needs(Elicitation).on("task input_required").set("/status", "working"),
        task("task-result-blocks", "slow"),
        task("task-result-is-underlying", "slow").on("tasks/result").set("/result/content", text("The task is done.")["content"].take()),
        task("task-result-unstructured", "task_only").on("tool task_only").set("/outputSchema", json!({"type": "object"})),
        task("task-related-meta", "slow").on("tasks/result").remove("/result/_meta"),
        task("task-related-meta-omitted", "slow").on("tasks/get").edit(|reply| reply["result"]["_meta"] = json!({RELATED_TASK_KEY: {"taskId": reply["result"]["taskId"]}})),
        task("task-id-param-wins", "slow"),
        task("task-get-no-sse", "slow").streaming(),
        task("task-list-paginated", "slow"),
        task("task-list-complete", "slow"),
        fault("task-list-needs-identity").legacy().http(),
        recoded("task-list-invalid-cursor", "error invalid-task-cursor").legacy(),
        recoded("task-unknown-id-code", "error unknown-task").legacy(),
        task("task-cancel-terminal-code", "slow"),
        task("task-cancel-sets-status", "slow"),
        task("task-cancel-stops-work", "slow").needs(Fixture("testbed://slow-calls")),
        task("task-tool-error-fails", "fail"),
        task("task-failed-status-message", "fail").on("task failed").remove("/statusMessage"),
        fault("task-error-message-informative").legacy().on("error unknown-task").set("/error/message", ""),
        task("task-progress-token", "slow").needs(Progress),
        fault("task-client-capability-checked").legacy().needs(Sampling).on("ask ask_model").set("/params/task", json!({"ttl": 60_000})),
        fault("task-not-cancelled-by-notification").legacy().needs(Sampling).on("ask ask_model").set("/params/task", json!({"ttl": 60_000}))
            .on("request").after(|request| notification("notifications/cancelled", json!({"requestId": request["id"]}))),

        fault("xtask-only-when-declared").needs(Undeclared),
        xtask("xtask-required-error", "task_only").on("error task-required").set("/error/code", -32602).remove("/error/data"),
        fault("xtask-only-tools-call").on(TEMPLATES).succeeds(new_task),
        xtask("xtask-create-result-type", "slow").on(SLOW).set("/result/resultType", "complete"),
        xtask("xtask-shape", "slow").on("task").remove("/ttlMs"),
        xtask("xtask-durable-before-return", "slow"),
        xtask("xtask-get-payload", "slow").on("tasks/get").remove("/result/result"),
        xtask("xtask-methods-complete", "slow").on("tasks/get").set("/result/resultType", "task"),
        xtask("xtask-terminal-is-final", "slow"),
        xtask("xtask-input-keys-unique", "task_ask").needs(Elicitation),
        xtask("xtask-update-ack", "task_ask").needs(Elicitation).on("tasks/update").set("/result/status", "working"),
        xtask("xtask-update-stale-ignored", "task_ask").needs(Elicitation),
        xtask("xtask-cancel-ack", "slow").on("tasks/cancel").set("/result/status", "cancelled"),
        recoded("xtask-get-unknown-id", "error unknown-task get"),
        fault("xtask-update-cancel-unknown-id").on("error unknown-task other").succeeds(json!({})),
        fault("xtask-methods-need-capability").on("error tasks-undeclared").fails(-32601, "Method not found."),
        fault("xtask-listen-needs-capability"),
        xtask("xtask-notification-complete", "slow").needs(Listening).on("notifications/tasks").remove("/params/createdAt").remove("/params/result"),
        xtask("xtask-no-progress-or-logs", "slow").needs(Listening).on("notifications/tasks")
            .before(|status| on_subscription(status, "notifications/progress", json!({"progressToken": status["params"]["taskId"], "progress": 1}))),
        xtask("xtask-failed-only-rpc-error", "fail").on("task completed").edit(fail_on_tool_error),
        xtask("xtask-outcome-is-underlying", "fail").on("task completed").set("/result", text("The task is done.")),
        lawful("task-breaks-down").needs(Fixture("task_only")),
        xtask("xtask-failed-status-message", "task_only").given("--fault", "task-breaks-down").on("task failed").remove("/statusMessage"),
        xtask("xtask-id-unguessable", "slow"),
    ]
}

fn fail_on_tool_error(task: &mut Value) {
    if task["result"]["isError"] == true {
        task["status"] = json!("failed");
        task["statusMessage"] = json!("The label printer is out of paper.");
        task["error"] = json!({"code": -32603, "message": "The label printer is out of paper."});
        task.as_object_mut().and_then(|members| members.shift_remove("result"));
    }
}
