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

use crate::support::{Desk, Journal, Ran, Served};

const FILE: &str = "mcp-tests/it.yaml";

/// Runs one scenario file on the testbed, which keeps a journal on the desk.
fn test(desk: &Desk, scenario: &str, testbed_args: &[&str]) -> Ran {
    desk.write(FILE, scenario).on(&journalled(desk, testbed_args), &["test"])
}

fn journalled(desk: &Desk, args: &[&str]) -> Served {
    Served::testbed(&[args, &["--log", Journal::on(desk).path()]].concat())
}

/// A testbed whose one tool, `get`, takes anything and gives this result.
fn canned(desk: &Desk, result: &Value) -> Served {
    let tool = json!({"name": "get", "description": "Gets it.", "inputSchema": {"type": "object"}});
    desk.write("canned.json", json!({"tools": [tool], "results": {"get": result}}).to_string());
    journalled(desk, &["--canned", desk.path("canned.json").to_str().unwrap()])
}

fn structured(value: Value) -> Value {
    json!({"content": [{"type": "text", "text": value.to_string()}], "structuredContent": value})
}

fn details(ran: &Ran) -> &Value {
    ran.details("scenarios")
}

/// Each scenario's name and outcome.
fn outcomes(ran: &Ran) -> Vec<(&str, &str)> {
    let results = details(ran)["scenarios"].as_array().unwrap().iter();
    results.map(|it| (it["name"].as_str().unwrap(), it["outcome"].as_str().unwrap())).collect()
}

/// The arguments of each call that the server received.
fn arguments(desk: &Desk) -> Vec<Value> {
    let messages = Journal::on(desk).entries().into_iter().map(|entry| entry["message"].clone());
    messages.filter_map(|message| message["params"].get("arguments").cloned()).collect()
}
