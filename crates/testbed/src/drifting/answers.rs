//! What the drifting server says, in revision 2025-11-25.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

pub struct Server {
    state: PathBuf,
    log: Option<PathBuf>,
    calls: AtomicU64,
}

impl Server {
    pub fn new(state: PathBuf, log: Option<PathBuf>) -> Self {
        Self { state, log, calls: AtomicU64::new(1) }
    }

    pub fn state(&self) -> Value {
        serde_json::from_slice(&fs::read(&self.state).unwrap_or_default()).unwrap_or_default()
    }

    /// None for a notification.
    pub async fn answer(&self, state: &Value, message: &[u8]) -> Option<Value> {
        let request: Value = serde_json::from_slice(message).ok()?;
        let id = request.get("id")?;
        if state["hangs"] == true {
            std::future::pending::<()>().await;
        }
        let (wait, outcome) = match request["method"].as_str()? {
            "initialize" => (&state["opening_ms"], Ok(opening())),
            "ping" => (&Value::Null, Ok(json!({}))),
            "tools/list" => (&state["listing_ms"], Ok(listing(state))),
            "tools/call" => self.call(state, &request["params"]),
            _ => (&Value::Null, Err((-32601, "Method not found"))),
        };
        if let Some(ms) = wait.as_u64() {
            tokio::time::sleep(Duration::from_millis(ms)).await;
        }
        Some(match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err((code, message)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        })
    }

    fn call<'a>(
        &self,
        state: &'a Value,
        params: &Value,
    ) -> (&'a Value, Result<Value, (i64, &'static str)>) {
        let name = params["name"].as_str().unwrap_or_default();
        let log =
            self.log.as_ref().map(|log| OpenOptions::new().create(true).append(true).open(log));
        if let Some(Ok(mut log)) = log {
            let _ = log.write_all(format!("{name}\n").as_bytes());
        }
        let Some(tool) = state["tools"].get(name) else {
            return (&Value::Null, Err((-32602, "Unknown tool")));
        };
        let serial = self.calls.fetch_add(1, Ordering::Relaxed);
        let store = state["store"].as_str().unwrap_or_default();
        let mut writes = fs::read_to_string(store).unwrap_or_default();
        let again = tool["again"].as_str().filter(|_| writes.lines().any(|line| line == name));
        if tool["writes"] == true && again.is_none() && !store.is_empty() {
            writes += &format!("{name}\n");
            let _ = fs::write(store, &writes);
        }
        let error = tool["error"].as_str().or(again);
        let words = error.or(tool["text"].as_str());
        let text = words
            .map_or_else(|| tool["json"].to_string(), str::to_owned)
            .replace("$serial", &format!("{}n{serial}", std::process::id()))
            .replace("\"$writes\"", &Value::from_iter(writes.lines()).to_string())
            .replace("\"$count\"", &writes.lines().count().to_string())
            .replace("$process", &std::process::id().to_string())
            .replace("$now", &UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string())
            .replace("\"$args\"", &params["arguments"].to_string());
        let content = json!([{"type": "text", "text": text}]);
        let is_spike = tool["every"].as_u64().is_some_and(|every| serial.is_multiple_of(every));
        let wait = &tool[if is_spike { "spike_ms" } else { "ms" }];
        let mut result = json!({"content": content, "isError": error.is_some()});
        if let Some(structured) = tool.get("structured") {
            result["structuredContent"] = structured.clone();
        }
        (wait, Ok(result))
    }
}

fn opening() -> Value {
    json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "drifting", "version": "1.0.0"},
    })
}

fn listing(state: &Value) -> Value {
    let definition = |(name, tool): (&String, &Value)| {
        json!({
            "name": name,
            "description": tool["description"].as_str().unwrap_or("Answers as its state says."),
            "inputSchema": tool.get("input").unwrap_or(&json!({"type": "object"})),
            "annotations": {"readOnlyHint": tool["writes"] != true},
        })
    };
    let tools = state["tools"].as_object().into_iter().flatten();
    json!({"tools": tools.map(definition).collect::<Vec<_>>()})
}
