//! Tasks: running a few tool calls as tasks, and then asking what a client should not.

mod cancelling;
mod choice;
mod following;
mod methods;
mod outcomes;

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::shapes::{SHAPE, content, tool_results};
use mcpassay_engine::passive::tasks::{labels, lifecycle, side_messages, view};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::task::Task;
use mcpassay_wire::{Client, Exchange};

pub use self::cancelling::RULES as CANCELLING;
use self::choice::Candidate;
pub use self::following::RULES as FOLLOWING;
pub use self::methods::RULES as METHODS;
pub use self::outcomes::RULES as OUTCOMES;

/// Tools that nobody named are tried until this many have run as tasks.
const ENOUGH_TASKS: usize = 3;

/// A call that ran as a task.
struct TaskRun<'a> {
    candidate: &'a Candidate<'a>,
    task: Task,
    /// Whether the first poll found it still running.
    was_running: bool,
    has_progress: bool,
    outcome: Exchange,
}

pub async fn run(prober: &Prober<'_>) {
    if !prober.revision.has(revision::TASKS) {
        return;
    }
    let recorder = &prober.recorder;
    let probes = [METHODS, FOLLOWING, OUTCOMES, CANCELLING].concat();
    let has_tasks = choice::has_tasks(prober);
    methods::unasked_task(prober, has_tasks).await;
    if !has_tasks {
        return probes
            .iter()
            .for_each(|rule| recorder.not_applicable(rule, "the server has no tasks"));
    }

    let passive = [lifecycle::RULES, view::RULES, labels::RULES, side_messages::RULES].concat();
    let served = [&probes, &passive, tool_results::RULES, content::RULES, &[&SHAPE]].concat();
    let candidates = if prober.wants(&served) { choice::candidates(prober) } else { Vec::new() };
    let mut task_runs = Vec::new();
    for candidate in &candidates {
        if !candidate.is_named && task_runs.len() >= ENOUGH_TASKS {
            break;
        }
        let Some(client) = prober.session.client().await else { return };
        candidate.host(prober, &client);
        if let Some(task_run) = following::run(prober, &client, candidate).await {
            outcomes::check(prober, &client, &task_run).await;
            task_runs.push(task_run);
        }
        client.set_host(std::sync::Arc::new(prober.run.host.clone()));
    }
    methods::run(prober, &task_runs).await;
    cancelling::run(prober, &task_runs).await;

    let reason = match task_runs.is_empty() {
        true => "no call ran as a task; name one that can under fixtures.task in mcpassay.yaml",
        false => {
            "no task showed this; under fixtures.task in mcpassay.yaml, name calls that are slow, that fail, that ask for input and that run only as tasks"
        }
    };
    let untried =
        if task_runs.is_empty() { [lifecycle::RULES, view::RULES].concat() } else { Vec::new() };
    for rule in probes.into_iter().chain(untried) {
        match choice::lacking(prober, rule) {
            Some(lack) => recorder.not_applicable(rule, lack),
            None => recorder.not_tested(rule, reason),
        }
    }
}

/// Starts a call as a task, which gets as long as one request does.
async fn start(
    prober: &Prober<'_>,
    client: &Client,
    candidate: &Candidate<'_>,
) -> Result<Task, Exchange> {
    let creation = client.start_task(candidate.params(), |outgoing| outgoing).await;
    prober.session.note_failure(&creation).await;
    let mut task = Task::of(client, &creation).ok_or(creation)?;
    task.wait_limit = prober.run.server.options().timeout;
    Ok(task)
}

/// Checks a request that has to be rejected with `code`. `what` says what was sent.
fn expect_error(
    recorder: &CheckRecorder,
    rule: &'static Rule,
    exchange: &Exchange,
    code: i64,
    what: &str,
) {
    expect_error_with(recorder, rule, exchange, code, what, rule.severity);
}

fn expect_error_with(
    recorder: &CheckRecorder,
    rule: &'static Rule,
    exchange: &Exchange,
    code: i64,
    what: &str,
    severity: Severity,
) {
    if is_denied(exchange) {
        return recorder
            .not_tested(rule, "the request was turned away before it reached the server's tasks");
    }
    recorder.check(rule, exchange.error_code() == Some(code), || {
        let pointer = if exchange.error().is_some() { "/error/code" } else { "/result" };
        FindingDraft::new(
            "tasks",
            format!("to {what}, the server {}, where error {code} is due", describe(exchange)),
        )
        .exchange(exchange, pointer)
        .at_most(severity)
    });
}

/// Completes a sentence that begins "the server".
fn describe(exchange: &Exchange) -> String {
    if exchange.is_tool_error() { "answered with isError".to_owned() } else { exchange.outcome() }
}
