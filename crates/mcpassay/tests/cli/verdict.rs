//! The verdict says how many tools worked, and is no pass when none did.

use serde_json::{Value, json};

use crate::support::{Desk, Served};

/// `answers` gives each tool its result. Only those that end in `_ro` are marked read-only.
fn server(desk: &Desk, answers: &[(&str, Value)]) -> Served {
    let tool = |(name, _): &(&str, Value)| {
        json!({
            "name": name, "description": "Works on the order with this id.",
            "annotations": {"readOnlyHint": name.ends_with("_ro")},
            "inputSchema": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
        })
    };
    let tools: Value = answers.iter().map(tool).collect();
    let results: Value = answers.iter().cloned().collect();
    desk.write("tools.json", json!({"tools": tools, "results": results}).to_string());
    Served::testbed(&["--canned", "tools.json"])
}

fn says(text: &str, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

#[test]
fn every_format_says_how_many_tools_worked() {
    let desk = Desk::new();
    let answers = [
        ("get_ro", says("An order.", false)),
        ("find_ro", says("No such order: not found.", true)),
        ("drop", says("Dropped.", false)),
    ];
    let server = server(&desk, &answers);
    let ran = desk.on(&server, &["smoke"]);
    let tools = ran.expect(0, &["Passed: 1 of 3 tools worked"]).record["tools"].as_array().unwrap();
    let outcomes: Vec<_> = tools.iter().map(|tool| &tool["outcome"]).collect();
    assert_eq!(outcomes, ["worked", "rejected", "not-called"]);
    assert_eq!(tools[2]["reason"], "not marked read-only");
    for format in ["junit", "sarif", "markdown", "html", "github", "badge"] {
        desk.explore(&server, &["smoke", "--format", format]).expect(0, &["1 of 3 tools worked"]);
    }

    desk.on(&server, &["smoke", "--min-tools", "33"]).expect(0, &[]);
    desk.on(&server, &["check", "--min-tools", "34%", "--only", "smoke-tool-works"])
        .expect(1, &["error[smoke-min-tools]", "1 of 3 tools worked (33%)", "drop: not-called"]);
    desk.on(&server, &["smoke", "--min-tools", "60", "--allow-tool", "drop"]).expect(0, &[]);
    desk.explore(&server, &["smoke", "--min-tools", "101"]).expect(2, &["from 0 to 100"]);
}

#[test]
fn a_run_in_which_no_tool_worked_is_incomplete_and_names_the_next_step() {
    for (name, answer, step) in [
        ("list_orders", says("None.", false), "--allow-tool list_orders"),
        ("get_ro", says("401 Unauthorized: set the API key.", true), "--env or --header"),
        ("get_ro", says("Order not found.", true), "tools.examples"),
    ] {
        let desk = Desk::new();
        let server = server(&desk, &[(name, answer)]);
        for command in ["check", "smoke"] {
            let ran = desk.on(&server, &[command]);
            ran.expect(3, &["Incomplete: 0 of 1 tool worked"]);
            assert!(ran.record["error"]["help"].as_str().unwrap().contains(step), "{ran}");
        }
        for choice in [&["--no-calls"][..], &["--only", "smoke-*"], &["--min-tools", "0"]] {
            desk.on(&server, &[&["smoke"], choice].concat()).expect(0, &["partial smoke"]);
        }
    }
}

#[test]
fn an_error_outweighs_an_incomplete_run() {
    let desk = Desk::new();
    let server = server(&desk, &[("get_ro", json!({"content": "text", "isError": true}))]);
    desk.on(&server, &["smoke"]).expect(1, &["Failed: 0 of 1 tool worked"]);
}
