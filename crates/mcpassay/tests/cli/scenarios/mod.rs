//! `test`, through the real binary.

mod accepting;
mod bad_input;
mod conversation;
mod empty;
mod examples;
mod golden;
mod large;
mod matchers;
mod steps;
mod suites;
mod updating;

use serde_json::{Value, json};

use crate::support::{Journal, RunOutput, TestDir, TestServer};

const FILE: &str = "mcp-tests/it.yaml";

/// Runs one scenario file on the testbed, which keeps a journal on the desk.
fn test(dir: &TestDir, scenario: &str, testbed_args: &[&str]) -> RunOutput {
    dir.write(FILE, scenario).on(&journalled(dir, testbed_args), &["test"])
}

fn journalled(dir: &TestDir, args: &[&str]) -> TestServer {
    TestServer::testbed(&[args, &["--log", Journal::on(dir).path()]].concat())
}

/// A testbed whose one tool, `get`, takes anything and gives this result.
fn canned(dir: &TestDir, result: &Value) -> TestServer {
    let tool = json!({"name": "get", "description": "Gets it.", "inputSchema": {"type": "object"}});
    dir.write("canned.json", json!({"tools": [tool], "results": {"get": result}}).to_string());
    journalled(dir, &["--canned", dir.path("canned.json").to_str().unwrap()])
}

fn structured(value: Value) -> Value {
    json!({"content": [{"type": "text", "text": value.to_string()}], "structuredContent": value})
}

fn details(out: &RunOutput) -> &Value {
    out.details("scenarios")
}

/// Each scenario's name and outcome.
fn outcomes(out: &RunOutput) -> Vec<(&str, &str)> {
    let results = details(out)["scenarios"].as_array().unwrap().iter();
    results.map(|it| (it["name"].as_str().unwrap(), it["outcome"].as_str().unwrap())).collect()
}

/// The arguments of each call that the server received.
fn arguments(dir: &TestDir) -> Vec<Value> {
    let messages = Journal::on(dir).entries().into_iter().map(|entry| entry["message"].clone());
    messages.filter_map(|message| message["params"].get("arguments").cloned()).collect()
}
