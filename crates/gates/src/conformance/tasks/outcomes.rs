//! What a task came to, beside what the same call gives when it is made plainly.

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::tasks::view::ONLY_RPC_ERRORS_FAIL;
use mcpassay_engine::prelude::*;
use mcpassay_wire::{Client, Exchange, Outgoing, code, task};

use super::{Prober, TaskRun, describe, expect_error_with, start};

rules! {
    gate: CONFORMANCE;
    SAME_OUTCOME: "task-result-is-underlying", Error, revision::TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#result-retrieval",
        covers: ["task-result-is-underlying", "xtask-outcome-is-underlying"],
        expects: "A task ends with the very result or error that the plain call gives.",
        why: "The host hands it to the model as the tool's answer, so a summary or a lost error misleads the model.",
        repair: "Run the same handler either way, and store what it returns without changing it.",
    }
    TOOL_ERROR_FAILS: "task-tool-error-fails", Warning, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-execution-errors",
        expects: "A task whose tool reports `isError` ends as `failed`.",
        why: "A host that shows only the status tells its user that the work was done.",
        repair: "Look at `isError` when you store the result, and set the status by it.",
    }
    TASK_ONLY: "task-required-tool-code", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#tool-level-negotiation",
        expects: "A tool with `taskSupport: required` rejects a plain call with error -32601.",
        why: "That error tells a client to call again as a task. A tool that runs anyway is hidden for nothing from clients without tasks.",
        repair: "Answer a call that has no `task` with error -32601, or declare `taskSupport: optional`.",
    }
    EXTENSION_NAMED: "xtask-required-error", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#capability-negotiation",
        expects: "A call that can only run as a task, made without the extension, gets error -32021 that names it.",
        why: "From any other answer a client cannot learn that declaring the extension would make the call work.",
        repair: "Answer with -32021 and `data.requiredCapabilities.extensions` holding `io.modelcontextprotocol/tasks`.",
    }
}

pub async fn check(prober: &Prober<'_>, client: &Client, task_run: &TaskRun<'_>) {
    let TaskRun { candidate, task, outcome, .. } = task_run;
    let recorder = &prober.recorder;
    let ending = task.latest.as_ref().zip(task.status()).filter(|_| outcome.is_tool_error());
    if let Some((poll, status @ ("completed" | "failed"))) = ending {
        recorder.check(&TOOL_ERROR_FAILS, status == "failed", || {
            FindingDraft::new(
                candidate.subject(),
                "the task is \"completed\", but its result has isError",
            )
            .exchange(poll, "/result/status")
            .evidence(outcome.message().map(|reply| reply.evidence("/result/isError")))
        });
    }

    let rules: &[&Rule] = if candidate.is_task_only {
        &[&TASK_ONLY]
    } else {
        &[&SAME_OUTCOME, &EXTENSION_NAMED, &ONLY_RPC_ERRORS_FAIL]
    };
    if essence(outcome).is_none() || !prober.wants(rules) {
        return;
    }
    let plainly = || client.call_with("tools/call", candidate.params(), Outgoing::probe);
    let plain = plainly().await;
    if candidate.is_task_only {
        // The specification also names -32600, and the TypeScript SDK puts its -32601 into a tool error.
        let code = if plain.error_code() == Some(code::INVALID_REQUEST) {
            code::INVALID_REQUEST
        } else {
            code::METHOD_NOT_FOUND
        };
        let severity = if plain.is_tool_error() { Severity::Warning } else { Severity::Error };
        let what =
            format!("a plain call of {}, which runs only as a task", text::quote(candidate.tool));
        return expect_error_with(recorder, &TASK_ONLY, &plain, code, &what, severity);
    }
    if plain.demands_task() {
        return recorder.pass(&EXTENSION_NAMED);
    }
    let is_task =
        plain.result().is_some_and(|result| task::created(prober.revision, result).is_some());
    if is_task || essence(&plain).is_none() {
        return;
    } else if essence(&plain) == essence(outcome) {
        return recorder.pass(&SAME_OUTCOME);
    }

    // The two differ for this reason only if each way gives the same again.
    let Ok(mut again) = start(prober, client, candidate).await else { return };
    if essence(&again.outcome().await) == essence(outcome)
        && essence(&plainly().await) == essence(&plain)
    {
        report_difference(prober, task_run, &plain);
    } else {
        recorder.not_tested(&SAME_OUTCOME, "the tool's answer changes from call to call; name a steady one under fixtures.task in mcpassay.yaml");
    }
}

fn report_difference(
    prober: &Prober,
    TaskRun { candidate, outcome, .. }: &TaskRun,
    plain: &Exchange,
) {
    let is_extension = prober.revision.has(MODERN);
    let has_worked = outcome.has_worked();
    let speaks_of_tasks = plain
        .result()
        .is_some_and(|result| result["content"].to_string().to_lowercase().contains("task"));
    let is_rejection = plain.error().is_some() || plain.is_tool_error() && speaks_of_tasks;
    let (rule, message) = if is_extension && has_worked && is_rejection {
        (
            &EXTENSION_NAMED,
            format!(
                "the call works as a task, but without the extension the server {}, and not with a -32021 that names it",
                describe(plain)
            ),
        )
    } else if is_extension && outcome.error().is_some() && plain.is_tool_error() {
        (
            &ONLY_RPC_ERRORS_FAIL,
            "the plain call gives a result with isError, but as a task it ends as \"failed\""
                .to_owned(),
        )
    } else if describe(plain) == describe(outcome) {
        (
            &SAME_OUTCOME,
            "twice over, the task's result differed from that of the same call made plainly"
                .to_owned(),
        )
    } else {
        (
            &SAME_OUTCOME,
            format!(
                "called plainly the tool {}, but as a task it {}",
                describe(plain),
                describe(outcome)
            ),
        )
    };
    let pointer =
        |exchange: &Exchange| if exchange.error().is_some() { "/error" } else { "/result" };
    let draft = FindingDraft::new(candidate.subject(), message).exchange(plain, pointer(plain));
    prober.recorder.fail(rule, draft.evidence(outcome.evidence(pointer(outcome))));
}

/// The part of an answer that must not depend on how the call was made.
fn essence(exchange: &Exchange) -> Option<Value> {
    match exchange.result() {
        _ if is_denied(exchange) => None,
        Some(result) if result["resultType"] == "input_required" => None,
        Some(result) => {
            Some(json!([result["content"], result["structuredContent"], exchange.is_tool_error()]))
        }
        None => exchange.error_code().map(Value::from),
    }
}
