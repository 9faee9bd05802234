//! A tool call that runs in the background, in the design of 2025-11-25 or of the later extension.

use std::sync::{Arc, Weak};
use std::time::SystemTime;

use serde_json::{Value, json};
use tokio::sync::watch;

use super::{asking, subscriptions, tool_list, tools};
use crate::Revision;
use crate::call::{Call, RELATED_TASK_KEY};
use crate::error::{Outcome, RpcError};
use crate::faults::{edited, has};
use crate::peer::Peer;
use crate::server::{Server, random_id};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The key of the one question that a task asks.
pub const INPUT_KEY: &str = "name";
const TTL_MS: u64 = 600_000;
const POLL_MS: u64 = 20;

pub struct Task {
    pub id: String,
    /// The session of a legacy task. A modern one belongs to whoever knows its id.
    pub owner: Option<Weak<Peer>>,
    pub state: watch::Sender<TaskState>,
    server: &'static Server,
    created: SystemTime,
}

#[derive(Clone)]
pub struct TaskState {
    pub status: &'static str,
    pub question: Option<Value>,
    /// `Some(None)` if the client failed to answer.
    pub answer: Option<Option<Value>>,
    pub outcome: Option<Outcome>,
    updated: SystemTime,
}

impl TaskState {
    pub fn is_terminal(&self) -> bool {
        !matches!(self.status, "working" | "input_required")
    }
}

pub fn require_extension(call: &Call, kind: &'static str) -> Result<(), RpcError> {
    if call.capabilities["extensions"][EXTENSION].is_object() {
        return Ok(());
    }
    Err(RpcError::missing_capability(kind, json!({"extensions": {EXTENSION: {}}})))
}

/// Whether this call of a tool is to run as a task.
pub fn is_wanted(call: &Call, tool: &str) -> Result<bool, RpcError> {
    let support = tool_list::task_support(tool);
    if call.revision.is_modern() {
        if tool == "echo" && (has("xtask-only-when-declared") || has("discover-extension-fallback"))
        {
            return Ok(true);
        }
        let declared = require_extension(call, "task-required");
        if support != Some("required") {
            return Ok(support.is_some() && declared.is_ok());
        }
        declared?;
        if tool == "task_ask" && !asking::takes_forms(call) {
            return Err(RpcError::missing_capability(
                "missing-capability",
                json!({"elicitation": {"form": {}}}),
            ));
        }
        return Ok(true);
    }
    let is_asked = call.revision == Revision::Nov2025
        && call.server.is_full()
        && call.params["task"].is_object();
    match support {
        None if is_asked => {
            Err(RpcError::new("task-forbidden", -32601, "This tool cannot run as a task."))
        }
        Some("required") if !is_asked => {
            Err(RpcError::new("task-required", -32601, "This tool runs only as a task."))
        }
        _ => Ok(is_asked && !has("task-create-result")),
    }
}

/// Starts the tool, or a task that reports the `problem` with its arguments, and returns the creation result.
pub async fn start(call: &Call, tool: &'static str, problem: Option<String>) -> Outcome {
    let id = match () {
        () if has("task-id-unique-string") => "c1f7a09e5d3b48e6a2740b9d8e61f35c".to_owned(),
        () if has("task-id-unguessable") || has("xtask-id-unguessable") => {
            call.server.serial().to_string()
        }
        () => random_id(),
    };
    let created = SystemTime::now();
    let state = TaskState {
        status: "working",
        question: None,
        answer: None,
        outcome: None,
        updated: created,
    };
    let owner = (!call.revision.is_modern()).then(|| Arc::downgrade(&call.peer));
    let task = Arc::new(Task {
        id,
        owner,
        state: watch::Sender::new(state),
        server: call.server,
        created,
    });
    {
        let tasks = &mut call.server.shared().tasks;
        tasks.retain(|old| old.created.elapsed().unwrap_or_default().as_millis() < TTL_MS.into());
        tasks.push(task.clone());
    }
    let mut view = task.view();
    // The work outlives the request, and so must not keep its stream open.
    let work = Call { outlet: call.peer.push.clone(), task: Some(task.clone()), ..call.clone() };
    let running = tokio::spawn(async move {
        let outcome = async {
            match problem {
                Some(problem) => Ok(tools::failure(problem)),
                None => tools::run(&work, tool).await,
            }
        };
        tokio::select! {
            biased;
            () = task.ended(), if !has("task-cancel-stops-work") => {}
            outcome = outcome => task.finish(outcome),
        }
    });
    if has("task-create-prompt") {
        let _ = running.await;
    }
    if !call.revision.is_modern() {
        return Ok(json!({"task": view}));
    }
    view["resultType"] = json!("task");
    Ok(view)
}

/// Tells a new listener where its tasks stand, since they may have ended before it began to listen.
pub fn tell_current(listener: &Call) {
    let tasks = listener.server.shared().tasks.clone();
    tasks.iter().for_each(|task| task.tell(listener));
}

impl Task {
    pub fn related(&self) -> Value {
        json!({RELATED_TASK_KEY: {"taskId": self.id}})
    }

    pub async fn ended(&self) {
        let _ = self.state.subscribe().wait_for(TaskState::is_terminal).await;
    }

    /// Moves to a status, unless the task has ended.
    pub fn advance(&self, status: &'static str, change: impl FnOnce(&mut TaskState)) {
        if self.state.borrow().is_terminal() {
            return;
        }
        self.state.send_modify(|state| {
            (state.status, state.updated, state.question) = (status, SystemTime::now(), None);
            change(state);
        });
        match self.owner.as_ref().map(Weak::upgrade) {
            Some(Some(peer)) => peer.push.notify("notifications/tasks/status", self.view()),
            Some(None) => {}
            None => subscriptions::listeners(self.server)
                .iter()
                .for_each(|listener| self.tell(listener)),
        }
    }

    fn tell(&self, listener: &Call) {
        if self.owner.is_none() && subscriptions::names(listener, "taskIds", &self.id) {
            subscriptions::tell(listener, "notifications/tasks", self.view());
        }
    }

    fn finish(&self, outcome: Outcome) {
        let tool_errors_fail = self.owner.is_some() && !has("task-tool-error-fails");
        let has_failed =
            outcome.as_ref().map_or(true, |result| result["isError"] == true && tool_errors_fail);
        self.advance(if has_failed { "failed" } else { "completed" }, |state| {
            state.outcome = Some(outcome)
        });
    }

    /// Waits in `input_required` until the client has answered.
    pub async fn ask(&self, question: Value) -> Option<Value> {
        self.advance("input_required", |state| {
            (state.question, state.answer) = (Some(question), None)
        });
        let mut states = self.state.subscribe();
        states.wait_for(|state| state.answer.is_some()).await.ok()?.answer.clone()?
    }

    pub fn answer(&self, answer: Option<Value>) {
        self.advance("working", |state| state.answer = Some(answer));
    }

    /// The task as the protocol shows it.
    pub fn view(&self) -> Value {
        let state = self.state.borrow().clone();
        let stamp = |time| humantime::format_rfc3339_millis(time).to_string();
        let (ttl, poll) = if self.owner.is_some() {
            ("ttl", "pollInterval")
        } else {
            ("ttlMs", "pollIntervalMs")
        };
        let mut view = json!({
            "taskId": self.id, "status": state.status, ttl: TTL_MS, poll: POLL_MS,
            "createdAt": stamp(self.created), "lastUpdatedAt": stamp(state.updated),
        });
        if state.status == "failed" {
            view["statusMessage"] = json!("The tool reported an error; its result says why.");
        }
        match (self.owner.is_none(), state.outcome, state.question) {
            (true, Some(Ok(mut result)), _) => {
                result["resultType"] = json!("complete");
                view["result"] = result;
            }
            (true, Some(Err(error)), _) => view["error"] = error.to_json(),
            (true, None, Some(question)) => view["inputRequests"] = json!({INPUT_KEY: question}),
            _ => {}
        }
        edited(&format!("task {}", state.status), view)
    }
}
