//! What the paced server answers, and what it counts.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{Fault, Options};

const MAX_KEPT: usize = 100;
const MAX_TIMED: usize = 1_000_000;
const MODERN_MEMBERS: &str = concat!(
    r#""resultType":"complete","ttlMs":0,"cacheScope":"public","#,
    r#""_meta":{"io.modelcontextprotocol/serverInfo":{"name":"paced","version":"1.0.0"}},"#
);

pub enum Answer {
    Message(String),
    Status(u16),
    Hangup,
}

pub struct Service {
    pub options: Options,
    workers: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    calls: u64,
    methods: BTreeMap<String, u64>,
    /// The first few that differ: arguments and URIs.
    inputs: BTreeSet<String>,
    under_way: usize,
    most_under_way: usize,
    /// How long each delayed call really took, which on a busy machine is more than its delay.
    took: Vec<Duration>,
    leaked: Vec<Vec<u8>>,
    pub connections: usize,
    pub most_connections: usize,
    pub sessions: HashSet<u64>,
    pub opened: u64,
    pub closed: u64,
}

impl Service {
    pub fn new(options: Options) -> Self {
        Self { workers: Semaphore::new(options.workers), options, state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tally(&self) -> Value {
        let mut state = self.state();
        state.took.sort();
        let took_ms = |rank: usize| {
            let at = (state.took.len() * rank).div_ceil(100).checked_sub(1)?;
            Some(state.took[at].as_secs_f64() * 1000.0)
        };
        json!({
            "calls": state.calls,
            "methods": state.methods,
            "inputs": state.inputs,
            "most_under_way": state.most_under_way,
            "most_connections": state.most_connections,
            "sessions_opened": state.opened,
            "sessions_closed": state.closed,
            "p50_ms": took_ms(50),
            "p99_ms": took_ms(99),
        })
    }

    pub async fn answer(&self, request: &Value) -> Answer {
        let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str()) else {
            return Answer::Status(202);
        };
        let params = &request["params"];
        {
            let mut state = self.state();
            *state.methods.entry(method.to_owned()).or_default() += 1;
            if let Some(input) = params.get("arguments").or(params.get("uri"))
                && state.inputs.len() < MAX_KEPT
            {
                state.inputs.insert(input.to_string());
            }
        }
        let capabilities = json!({"tools": {}, "resources": {}, "prompts": {}});
        let info = json!({"name": "paced", "version": "1.0.0"});
        let result = match (method, self.options.legacy) {
            ("tools/call", _) => {
                return self.call(id, params["name"].as_str().unwrap_or_default()).await;
            }
            ("initialize", true) => {
                json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info})
            }
            ("server/discover", false) => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities})
            }
            ("ping", true) => json!({}),
            ("tools/list", _) => {
                json!({"tools": [tool("work", true), tool("quick", true), tool("write", false)]})
            }
            ("resources/list", _) => json!({"resources": []}),
            ("resources/templates/list", _) => json!({"resourceTemplates": []}),
            ("prompts/list", _) => json!({"prompts": [{"name": "greet"}]}),
            ("resources/read", _) => json!({"contents": [{"uri": params["uri"], "text": "ok"}]}),
            ("prompts/get", _) => {
                json!({"messages": [{"role": "user", "content": {"type": "text", "text": "ok"}}]})
            }
            _ => return error(id, -32601, "Method not found"),
        };
        let result = result.to_string();
        self.result(id, &result[1..result.len() - 1])
    }

    fn result(&self, id: &Value, members: &str) -> Answer {
        let modern = if self.options.legacy { "" } else { MODERN_MEMBERS };
        Answer::Message(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{{modern}{members}}}}}"#))
    }

    async fn call(&self, id: &Value, name: &str) -> Answer {
        const FINE: &str = r#""content":[{"type":"text","text":"ok"}]"#;
        let (options, began) = (&self.options, Instant::now());
        let (number, is_swamped) = {
            let mut state = self.state();
            state.calls += 1;
            state.under_way += 1;
            state.most_under_way = state.most_under_way.max(state.under_way);
            state.leaked.extend((options.leak > 0).then(|| vec![1; options.leak]));
            (state.calls, state.most_under_way > options.workers * 2)
        };
        let delay = options.delay.0[(number - 1) as usize % options.delay.0.len()];
        if name == "work" && !delay.is_zero() {
            let _worker = self.workers.acquire().await;
            if options.blocking {
                std::thread::sleep(delay);
            } else {
                // A thread sleeps more exactly than the runtime's timers.
                let _ = tokio::task::spawn_blocking(move || std::thread::sleep(delay)).await;
            }
            let took = &mut self.state().took;
            took.extend((took.len() < MAX_TIMED).then(|| began.elapsed()));
        }
        self.state().under_way -= 1;

        let is_struck =
            number > options.after && (number - options.after).is_multiple_of(options.every);
        match options.fault.filter(|fault| is_struck && (*fault != Fault::Collapse || is_swamped)) {
            _ if !["work", "quick", "write"].contains(&name) => {
                return error(id, -32602, "Unknown tool");
            }
            Some(Fault::Die) => std::process::exit(7),
            Some(Fault::Stall) if number == options.after + 1 => {
                std::thread::sleep(Duration::from_secs(1))
            }
            Some(Fault::Forget) if number == options.after + 1 => self.state().sessions.clear(),
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Drop) => return Answer::Hangup,
            Some(Fault::RateLimit) => return Answer::Status(429),
            Some(Fault::ServerError) => return Answer::Status(500),
            Some(Fault::RpcError) => return error(id, -32603, "Internal error"),
            Some(Fault::WrongId) => return self.result(&json!(7_777_777), FINE),
            Some(Fault::NoContent) => return self.result(id, r#""isError":false"#),
            Some(Fault::ToolError | Fault::Collapse) => {
                return self.result(
                    id,
                    r#""content":[{"type":"text","text":"out of order"}],"isError":true"#,
                );
            }
            Some(Fault::Stall | Fault::Forget) | None => {}
        }
        self.result(id, FINE)
    }
}

fn tool(name: &str, is_read_only: bool) -> Value {
    let properties = json!({"text": {"type": "string"}, "count": {"type": "integer"}, "loud": {"type": "boolean"}});
    json!({
        "name": name,
        "description": "Answers ok.",
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": is_read_only},
    })
}

fn error(id: &Value, code: i32, message: &str) -> Answer {
    Answer::Message(
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            .to_string(),
    )
}
