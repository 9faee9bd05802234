//! The verdict says how many tools worked, and is no pass when none did.

use serde_json::{Value, json};

use crate::support::{TestDir, TestServer};

/// `answers` gives each tool its result. Only those that end in `_ro` are marked read-only.
fn server(dir: &TestDir, answers: &[(&str, Value)]) -> TestServer {
    let tool = |(name, _): &(&str, Value)| {
        json!({
            "name": name, "description": "Works on the order with this id.",
            "annotations": {"readOnlyHint": name.ends_with("_ro")},
            "inputSchema": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
        })
    };
    let tools: Value = answers.iter().map(tool).collect();
    let results: Value = answers.iter().cloned().collect();
    dir.write("tools.json", json!({"tools": tools, "results": results}).to_string());
    TestServer::testbed(&["--canned", "tools.json"])
}

fn says(text: &str, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

#[test]
fn every_format_says_how_many_tools_worked() {
    let dir = TestDir::new();
    let answers = [
        ("get_ro", says("An order.", false)),
        ("find_ro", says("No such order: not found.", true)),
        ("drop", says("Dropped.", false)),
    ];
    let server = server(&dir, &answers);
    let out = dir.on(&server, &["smoke"]);
    let tools = out.expect(0, &["Passed: 1 of 3 tools worked"]).record["tools"].as_array().unwrap();
    let outcomes: Vec<_> = tools.iter().map(|tool| &tool["outcome"]).collect();
    assert_eq!(outcomes, ["worked", "rejected", "not-called"]);
    assert_eq!(tools[2]["reason"], "not marked read-only");
    for format in ["junit", "sarif", "markdown", "html", "github", "badge"] {
        dir.explore(&server, &["smoke", "--format", format]).expect(0, &["1 of 3 tools worked"]);
    }

    dir.on(&server, &["smoke", "--min-tools", "33"]).expect(0, &[]);
    dir.on(&server, &["check", "--min-tools", "34%", "--only", "smoke-tool-works"])
        .expect(1, &["error[smoke-min-tools]", "1 of 3 tools worked (33%)", "drop: not-called"]);
    dir.on(&server, &["smoke", "--min-tools", "60", "--allow-tool", "drop"]).expect(0, &[]);
    dir.explore(&server, &["smoke", "--min-tools", "101"]).expect(2, &["from 0 to 100"]);
}

#[test]
fn a_run_in_which_no_tool_worked_is_incomplete_and_names_the_next_step() {
    for (name, answer, step) in [
        ("list_orders", says("None.", false), "--allow-tool list_orders"),
        ("get_ro", says("401 Unauthorized: set the API key.", true), "--env or --header"),
        ("get_ro", says("Order not found.", true), "tools.examples"),
    ] {
        let dir = TestDir::new();
        let server = server(&dir, &[(name, answer)]);
        for command in ["check", "smoke"] {
            let out = dir.on(&server, &[command]);
            out.expect(3, &["Incomplete: 0 of 1 tool worked"]);
            assert!(out.record["error"]["help"].as_str().unwrap().contains(step), "{out}");
        }
        for choice in [&["--no-calls"][..], &["--only", "smoke-*"], &["--min-tools", "0"]] {
            dir.on(&server, &[&["smoke"], choice].concat()).expect(0, &["partial smoke"]);
        }
    }
}

#[test]
fn an_error_outweighs_an_incomplete_run() {
    let dir = TestDir::new();
    let server = server(&dir, &[("get_ro", json!({"content": "text", "isError": true}))]);
    dir.on(&server, &["smoke"]).expect(1, &["Failed: 0 of 1 tool worked"]);
}

#[test]
fn an_error_in_the_words_of_a_success_is_neither_timed_nor_loaded() {
    let dir = TestDir::new();
    let server = server(&dir, &[("get_ro", says("Error: 401 Unauthorized", false))]);
    let call = ["--call", "get_ro", "--args", r#"{"id": "7"}"#];
    dir.explore(&server, &[&["latency"], &call[..]].concat()).expect(1, &["401 Unauthorized"]);
    dir.explore(&server, &[&["load", "--duration", "200ms"], &call[..]].concat())
        .expect(3, &["no tool worked"]);
}
