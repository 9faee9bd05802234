//! `eval`, against a scripted stand-in for the providers.

mod advice;
mod cases;
mod files;
mod hosts;
mod providers;
mod replay;
mod statistics;

use serde_json::{Value, json};

use crate::support::{MCPASSAY, RunOutput, TestDir, TestServer, bare, testbed};

const KEY: &str = "key-9f8e7d6c5b4a";
/// Each is also the name of a model in a lab's project.
const PROVIDERS: [&str; 4] = ["openai-compatible", "anthropic", "openai", "gemini"];

const REFUND: &str = "
cases:
  - name: refund
    prompt: Create a refund for order ID 412
    expect:
      calls: [{ tool: create_refund, with: { order_id: 412 } }]
      never: [delete_order]
    verify:
      - call: get_order
        with: { id: 412 }
        expect: { $.json.status: refunded }
";

/// A project whose models are the stand-in. Its servers are `shop`, the demo; `twin`, another of
/// the same; and `canned`, which serves `tools.json`.
struct EvalProject {
    dir: TestDir,
    stand_in: TestServer,
}

impl EvalProject {
    fn new(cases: &str, script: Value) -> Self {
        let dir = TestDir::new();
        dir.write("script.json", script.to_string()).write("mcp-evals/cases.yaml", cases);
        let mut command = bare(testbed(), &dir.path(""));
        let stand_in =
            TestServer::announcing(command.args(["model", "script.json", "requests.jsonl"]));
        let model = |provider| {
            let (url, prices) =
                (&stand_in.target[0], json!({"input": 2, "cached_input": 1, "output": 10}));
            json!({"provider": provider, "model": "m", "base_url": url, "api_key": KEY, "prices": prices})
        };
        let shop = json!({"command": MCPASSAY, "args": ["demo", "serve"]});
        let canned = json!({"command": testbed(), "args": ["--canned", "tools.json", "--log", "calls.jsonl"]});
        let project = json!({
            "servers": {"shop": shop, "twin": shop, "canned": canned},
            "models": PROVIDERS.map(|name| (name, model(name))).into_iter().collect::<Value>(),
        });
        dir.write("mcpassay.yaml", project.to_string());
        Self { dir, stand_in }
    }

    /// Every conversation goes through these replies.
    fn scripted(cases: &str, turns: &[Value]) -> Self {
        Self::new(cases, json!([{"turns": turns}]))
    }

    fn can(&self, tools: Value, results: Value) -> &Self {
        self.dir.write("tools.json", json!({"tools": tools, "results": results}).to_string());
        self
    }

    /// `flags` are split at spaces.
    fn eval(&self, flags: &str) -> RunOutput {
        let args =
            ["eval", "--output", "json=record.json"].into_iter().chain(flags.split_whitespace());
        self.dir.run(&args.collect::<Vec<_>>()).with_record(&self.dir.path("record.json"))
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.dir.path(file)).unwrap()
    }

    fn requests(&self) -> Vec<Value> {
        self.read("requests.jsonl").lines().map(|line| line.parse().unwrap()).collect()
    }
}

fn each_provider() -> String {
    PROVIDERS.map(|name| format!("--model {name}")).join(" ")
}

fn calls(calls: &[(&str, Value)]) -> Value {
    let call = |(name, arguments): &(&str, Value)| json!({"name": name, "arguments": arguments});
    json!({"calls": calls.iter().map(call).collect::<Value>()})
}

fn call(name: &str, arguments: Value) -> Value {
    calls(&[(name, arguments)])
}

fn refund() -> Value {
    call("create_refund", json!({"order_id": 412}))
}

fn say(text: impl ToString) -> Value {
    json!({"text": text.to_string()})
}

fn reader(name: &str) -> Value {
    json!({
        "name": name, "description": "Reads.", "annotations": {"readOnlyHint": true},
        "inputSchema": {"type": "object", "properties": {}},
    })
}

fn details(out: &RunOutput) -> &Value {
    out.details("eval")
}

/// One member of each entry of a list.
fn column(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[member].clone()).collect()
}

fn passes(out: &RunOutput) -> Value {
    column(&details(out)["cases"], "passed")
}

/// The outcome of each call in a case's first trial.
fn call_outcomes(out: &RunOutput, case: usize) -> Value {
    let trace = details(out)["cases"][case]["runs"][0]["trace"].as_array().unwrap();
    trace.iter().filter_map(|entry| entry.get("outcome")).cloned().collect()
}
