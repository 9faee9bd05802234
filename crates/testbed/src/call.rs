//! One request being served, and what its handler can say to the client.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::Revision;
use crate::error::{Outcome, RpcError};
use crate::faults::{Effect, effects, has};
use crate::features::task::Task;
use crate::outlet::{Outlet, Role};
use crate::peer::Peer;
use crate::server::Server;

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub const RELATED_TASK_KEY: &str = "io.modelcontextprotocol/related-task";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

const LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
const CACHEABLE: [&str; 6] = [
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];

#[derive(Clone)]
pub struct Call {
    pub server: &'static Server,
    pub peer: Arc<Peer>,
    pub outlet: Outlet,
    pub id: Value,
    pub method: String,
    pub params: Value,
    pub revision: Revision,
    /// What the client declared.
    pub capabilities: Value,
    /// The task that this call runs as.
    pub task: Option<Arc<Task>>,
}

/// The rank of a log level.
pub fn severity(level: &Value) -> Result<usize, RpcError> {
    let rank = LEVELS.iter().position(|known| level == known);
    rank.ok_or_else(|| RpcError::invalid("invalid-level", "Unknown log level."))
}

/// How long the server waits for an answer, and honours a `requestState`.
pub fn patience() -> Duration {
    Duration::from_secs(if has("short-timeouts") { 1 } else { 120 })
}

impl Call {
    pub fn meta(&self, key: &str) -> &Value {
        &self.params["_meta"][key]
    }

    /// The tool, prompt or resource that the request names.
    pub fn target(&self) -> &str {
        self.params["name"].as_str().or(self.params["uri"].as_str()).unwrap_or_default()
    }

    pub fn reply(&self, mut outcome: Outcome) {
        let label = match &outcome {
            Ok(_) => format!("{} {}", self.method, self.target()),
            Err(error) => format!("error {}", error.kind),
        };
        let labels = [label.as_str(), "reply"];
        for effect in effects(&labels) {
            match effect {
                Effect::Fail(code, message) => {
                    outcome = Err(RpcError::new("planted", *code, *message))
                }
                Effect::Succeed(result) => outcome = Ok(result.clone()),
                _ => {}
            }
        }
        let mut message = json!({"jsonrpc": "2.0", "id": self.id});
        let mut status = 200;
        match outcome {
            Ok(result) => message["result"] = self.finished(result),
            Err(error) => {
                message["error"] = error.to_json();
                if self.revision.is_modern() {
                    status = error.modern_status();
                }
            }
        }
        if has("http-get-no-responses") && self.target() == "echo" {
            self.peer.push.put_message(&message, Role::Needed);
        }
        self.outlet.send(&labels, message, Role::Reply(status));
        if has("progress-stops-at-completion") && self.target() == "report" {
            self.progress(1000, 1000);
        }
    }

    /// Adds the members that every modern result has.
    fn finished(&self, mut result: Value) -> Value {
        if self.revision.is_modern() {
            if result["resultType"].is_null() {
                result["resultType"] = json!("complete");
            }
            if CACHEABLE.contains(&self.method.as_str()) {
                result["ttlMs"] = json!(1000);
                result["cacheScope"] = json!("public");
            }
            result["_meta"]["io.modelcontextprotocol/serverInfo"] = self.server.info();
        }
        result
    }

    pub fn progress(&self, done: u64, total: u64) {
        let token = self.meta("progressToken");
        let is_valid = token.is_string() || token.is_i64() || token.is_u64();
        if !is_valid || (self.task.is_some() && self.revision.is_modern()) {
            return;
        }
        let mut params = json!({"progressToken": token, "progress": done, "total": total});
        if self.revision >= Revision::Mar2025 {
            params["message"] = json!(format!("Finished step {done} of {total}"));
        }
        if let Some(task) = &self.task {
            params["_meta"] = task.related();
            if has("task-progress-token") {
                params["progressToken"] = json!(task.id);
            }
        }
        if has("http-no-broadcast") || has("http-get-messages-unrelated") {
            self.peer.push.notify("notifications/progress", params.clone());
        }
        if !has("http-get-messages-unrelated") {
            self.outlet.notify("notifications/progress", params);
        }
    }

    pub fn log(&self, level: &str, text: &str) {
        let floor = if self.revision.is_modern() {
            severity(self.meta(LOG_LEVEL_KEY)).ok().or(has("log-only-when-requested").then_some(0))
        } else {
            self.peer.state().log_floor.or(Some(1))
        };
        let is_wanted = |floor| {
            severity(&json!(level)).is_ok_and(|rank| rank >= floor) || has("log-level-honoured")
        };
        if floor.is_some_and(is_wanted) {
            self.outlet.notify(
                "notifications/message",
                json!({"level": level, "logger": "orders", "data": text}),
            );
        }
    }

    /// Sends `{method, params}` as a legacy server request, and waits for its result.
    pub async fn request(&self, mut request: Value) -> Option<Value> {
        let id = json!(self.server.serial());
        let (sender, response) = oneshot::channel();
        self.peer.state().awaited.insert(id.to_string(), sender);
        request["jsonrpc"] = json!("2.0");
        request["id"] = id.clone();
        self.outlet.send(&["request"], request, Role::Needed);
        tokio::select! {
            biased;
            response = response => response.ok()?.get("result").cloned(),
            () = self.peer.closed() => None,
            () = tokio::time::sleep(patience()), if !has("life-server-request-timeout") => {
                self.peer.state().awaited.remove(&id.to_string());
                self.outlet.notify("notifications/cancelled", json!({"requestId": id, "reason": "No answer came."}));
                None
            }
        }
    }
}
