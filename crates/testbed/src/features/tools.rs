//! `tools/call`, and the tools that need nothing from the client.

use std::time::Duration;

use serde_json::{Value, json};

use super::arguments::{self, whole};
use super::resources::{self, LOGO, README_URI};
use super::{asking, bugs, generated, rounds, subscriptions, task, tool_list};
use crate::Revision;
use crate::call::Call;
use crate::error::{Outcome, RpcError};
use crate::faults::has;
use crate::server::Server;

/// A WAV file with no samples.
const SILENCE: &str = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=";

pub fn text(text: impl Into<String>) -> Value {
    json!({"content": [{"type": "text", "text": text.into()}]})
}

pub fn failure(reason: impl Into<String>) -> Value {
    let mut result = text(reason);
    result["isError"] = json!(true);
    result
}

pub fn structured(call: &Call, value: Value) -> Value {
    let mut result = text(value.to_string());
    if call.revision >= Revision::Jun2025 {
        result["structuredContent"] = value;
    }
    result
}

/// The definition of a tool, and the name under which `run` knows it.
pub fn find(server: &Server, revision: Revision, name: &str) -> Option<(&'static str, Value)> {
    let is_endless = has("endless-pages") || has("endless-fat-pages");
    match server.options.tools.or(is_endless.then_some(usize::MAX)) {
        Some(count) => {
            let index = generated::index_of(name).filter(|index| *index < count)?;
            Some(("generated", generated::tool(index, revision)))
        }
        None if has("tools-name-case-sensitive") => {
            tool_list::find(server, revision, &name.to_lowercase())
        }
        None => tool_list::find(server, revision, name),
    }
}

pub async fn call(call: &Call) -> Outcome {
    let none = json!({});
    let given = call.params.get("arguments").unwrap_or(&none);
    let (Some(name), true) = (call.params["name"].as_str(), given.is_object()) else {
        return Err(RpcError::invalid(
            "malformed-call",
            "tools/call needs a name, and arguments in an object.",
        ));
    };
    if let Some(file) = &call.server.options.canned {
        return super::canned::call(file, name, given);
    }
    let (name, tool) = find(call.server, call.revision, name)
        .ok_or_else(|| RpcError::invalid("unknown-tool", "Unknown tool; see tools/list."))?;
    let as_task = task::is_wanted(call, name)?;
    rounds::verify(call)?;
    let problem = arguments::check(&tool["inputSchema"], given, "The arguments").err();
    let is_convertible = name == "echo" && given["text"].is_number() && has("converts-numbers");
    let is_overlooked = |problem: &String| {
        is_convertible
            || has("tools-input-validated")
            || has("unchecked-shard") && problem.contains("shard must be between")
    };
    match problem.filter(|problem| !is_overlooked(problem)) {
        Some(problem) if has("tools-invalid-input-in-result") => {
            Err(RpcError::invalid("bad-arguments", problem))
        }
        problem if as_task => task::start(call, name, problem).await,
        Some(problem) => Ok(failure(problem)),
        None => run(call, name).await,
    }
}

pub async fn run(call: &Call, name: &str) -> Outcome {
    if let Some(outcome) = bugs::strike(call, name).await {
        return outcome;
    }
    let given = &call.params["arguments"];
    let word = |name: &str| given[name].as_str().unwrap_or_default();
    let number = |name: &str| whole(&given[name]).unwrap_or_default();
    Ok(match name {
        "generated" => {
            structured(call, json!({"id": given["id"], "text": "Nothing unusual is on record."}))
        }
        "echo" => text(word("text")),
        "add" => add(call, number("a"), number("b")),
        "media" => media(call.revision),
        "report" => report(call).await,
        "region" => text(format!("Shard {} is in the region {}.", number("shard"), word("region"))),
        "get_order" if number("id") == 412 => text(resources::ORDER),
        "get_order" => {
            failure(format!("There is no order {}. Check the number on the receipt.", number("id")))
        }
        "delete_all" => text("All notes were deleted."),
        "create_note" => text("The note was saved."),
        "slow" => slow(call, u64::try_from(number("ms")).unwrap_or_default()).await,
        "fail" => failure("The label printer is out of paper. Refill it and try again."),
        "task_only" if has("task-breaks-down") => return Err(RpcError::internal("broken-task")),
        "task_only" => text("The index was rebuilt."),
        "change" => text(format!("The season has changed {} times.", subscriptions::change(call))),
        "seasonal" => text("Teapots are half price."),
        _ => return asking::run(call, name).await,
    })
}

fn add(call: &Call, a: i128, b: i128) -> Value {
    let sum = if has("field-rounds-integers") {
        (a as f64 + b as f64) as i128
    } else {
        a.saturating_add(b)
    };
    match serde_json::Number::from_i128(sum) {
        Some(sum) => structured(call, json!({"sum": sum})),
        None => failure("The sum does not fit in 64 bits. Use smaller numbers."),
    }
}

fn media(revision: Revision) -> Value {
    let mut content = vec![
        json!({"type": "text", "text": "The shop's samples.", "annotations": {"audience": ["user"], "priority": 0.5}}),
        json!({"type": "image", "data": LOGO, "mimeType": "image/png"}),
        resources::embedded_readme(),
    ];
    if revision >= Revision::Mar2025 {
        content.push(json!({"type": "audio", "data": SILENCE, "mimeType": "audio/wav"}));
    }
    if revision >= Revision::Jun2025 {
        content.push(json!({"type": "resource_link", "uri": README_URI, "name": "readme", "mimeType": "text/plain"}));
    }
    json!({"content": content})
}

async fn report(call: &Call) -> Value {
    let (steps, pause) = match () {
        () if has("progress-for-3s") => (30, 100),
        () if has("endless-progress") => (u64::from(u32::MAX), 20),
        () if has("progress-rate-limited") => (5000, 0),
        () => (3, 0),
    };
    call.log("debug", "Opening the ledger.");
    for step in 1..=steps {
        if pause > 0 {
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        if call.outlet.is_closed() {
            break;
        }
        call.progress(step, steps);
    }
    for _ in 0..if has("log-rate-limited") { 5000 } else { 1 } {
        call.log("info", "Counted the orders.");
    }
    text("One order was placed today.")
}

/// Counts a call of `slow` as running until it ends or is cancelled.
struct Running(&'static Server);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.shared().slow_running -= 1;
    }
}

async fn slow(call: &Call, ms: u64) -> Value {
    const STEP_MS: u64 = 20;
    call.server.shared().slow_running += 1;
    let _running = Running(call.server);
    let (start, steps) = (tokio::time::Instant::now(), ms.div_ceil(STEP_MS));
    if has("field-slow-tool-blocks-others") {
        std::thread::sleep(Duration::from_millis(ms));
    }
    for step in 1..=steps {
        tokio::time::sleep_until(start + Duration::from_millis(ms.min(step * STEP_MS))).await;
        let is_cancelled =
            call.task.is_none() && !call.peer.state().running.contains_key(&call.id.to_string());
        if is_cancelled && has("cancel-no-response") {
            return failure("The call was cancelled.");
        }
        call.progress(step, steps);
    }
    call.server.shared().slow_finished += 1;
    text(format!("Waited {ms} ms."))
}
