//! `generate --convert` on pairs and on mcp-tester's scenarios.

use serde_json::{Value, json};

use super::{assert_has, call, read, scenarios};
use crate::support::{Journal, TestDir, TestServer};

fn pair(name: &str, arguments: Value, text: &str) -> String {
    let response =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}});
    format!("{}\n", json!({"request": call(1, name, arguments), "response": response}))
}

/// A server whose tools give these texts.
fn serving(dir: &TestDir, journal: &Journal, texts: &[(&str, &str)]) -> TestServer {
    let tools: Vec<_> = texts
        .iter()
        .map(|(name, _)| json!({"name": name, "inputSchema": {"type": "object"}}))
        .collect();
    let results: Value = texts
        .iter()
        .map(|(name, text)| (*name, json!({"content": [{"type": "text", "text": text}]})))
        .collect();
    dir.write("canned.json", json!({"tools": tools, "results": results}).to_string());
    TestServer::testbed(&["--canned", "canned.json", "--log", journal.path()])
}

#[test]
fn the_ids_of_one_day_become_saved_values() {
    let dir = TestDir::new();
    let pairs = [
        pair("create", json!({"item": "book"}), r#"{"count": 7, "id": 7, "item": "book"}"#),
        pair("pay", json!({"order_id": 7, "amount": 7}), "Paid, with the receipt rc_81f2a."),
        pair(
            "print",
            json!({"link": "receipts://rc_81f2a/pdf", "api_key": "hunter2hunter2"}),
            "Done.",
        ),
    ];
    dir.write("log.jsonl", format!("\u{feff}{}", pairs.concat().replace('\n', "\r\n\r\n")));
    dir.run(&["generate", "--convert", "log.jsonl"]).expect(0, &["3 steps", "MCP_API_KEY"]);
    assert!(!read(&dir, "mcp-tests/log.yaml").contains("hunter2"));

    let journal = Journal::on(&dir);
    let texts = [
        ("create", r#"{"count": 1, "id": 52, "item": "book"}"#),
        ("pay", "Paid, with the receipt rc_77c09."),
        ("print", "Done."),
    ];
    dir.on(&serving(&dir, &journal, &texts), &["test", "--env", "MCP_API_KEY=another"])
        .expect(0, &[]);
    let sent: Vec<_> = journal
        .entries()
        .iter()
        .filter_map(|entry| entry.pointer("/message/params/arguments").cloned())
        .collect();
    assert_eq!(
        sent[1..],
        [
            json!({"order_id": 52, "amount": 7}),
            json!({"link": "receipts://rc_77c09/pdf", "api_key": "another"})
        ]
    );

    dir.run(&["generate", "--convert", "log.jsonl"]).expect(2, &["exists already"]);
}

#[test]
fn exact_expects_values_but_not_times() {
    let dir = TestDir::new();
    let pairs = [
        pair("a", json!({}), r#"{"status": "open", "created_at": 17}"#),
        pair("b", json!({}), "Sent (2) at 2026-01-02T03:04:05Z"),
    ];
    dir.write("log.jsonl", pairs.concat());
    dir.run(&["generate", "--convert", "log.jsonl", "--exact", "--out", "exact.yaml"])
        .expect(0, &[]);
    let journal = Journal::on(&dir);
    for (a, b, code) in [("open", "Sent (2)", 0), ("shut", "Sent (2)", 1), ("open", "Sent (3)", 1)]
    {
        let (a, b) = (
            format!(r#"{{"status": "{a}", "created_at": 99}}"#),
            format!("{b} at 2027-05-06T07:08:09Z"),
        );
        dir.on(&serving(&dir, &journal, &[("a", &a), ("b", &b)]), &["test", "exact.yaml"])
            .expect(code, &[]);
    }
}

const TESTER: &str = r#"
name: Sums
description: Adds, and echoes the sum.
timeout: 60
variables: { first: 2, word: "no" }
setup:
  - name: list
    operation: { type: list_tools }
    assertions:
      - { type: success }
      - { type: array_length, path: tools, greater_than: 3 }
      - { type: jsonpath, expression: "$.tools[?(@.name == 'add')]" }
steps:
  - name: add
    operation: { type: tool_call, tool: add, arguments: { a: "${first}", b: 3 } }
    store_result: added
    timeout: 20
    assertions:
      - { type: equals, path: success, value: true }
      - { type: numeric, path: parsed.sum, between: { min: 4, max: 6 } }
      - { type: exists, path: parsed.sum }
      - { type: not_exists, path: parsed.product }
  - { name: set, operation: { type: set_variable, name: line, value: "${word} ${added.parsed.sum}" } }
  - { name: pause, operation: { type: wait, seconds: 0.01 } }
  - name: echo
    operation: { type: tool_call, tool: echo, arguments: { text: "${line} ${unset}" } }
    assertions:
      - { type: contains, path: result, value: "no 5" }
      - { type: contains, path: result, value: unset }
      - { type: contains, path: result, value: "NO 5", ignore_case: true }
      - { type: matches, path: result, pattern: '^no \d' }
  - name: reject
    operation: { type: tool_call, tool: add, arguments: {} }
    assertions: [{ type: failure }, { type: exists, path: error }]
  - name: custom
    operation: { type: custom, method: prompts/list }
    assertions: [{ type: exists, path: "prompts[0].name" }]
cleanup:
  - { name: tidy, operation: { type: read_resource, uri: "gone://already" } }
"#;

#[test]
fn an_mcp_tester_scenario_keeps_each_assertion() {
    let (dir, server) = (TestDir::new(), TestServer::testbed::<&str>(&[]));
    dir.write("sums.yaml", TESTER)
        .run(&["generate", "--convert", "sums.yaml"])
        .expect(0, &["nothing sets ${unset}"]);
    assert_has(&read(&dir, "mcp-tests/sums.yaml"), &["setup:", "wait: \"10ms\"", "cleanup:"]);
    assert_eq!(scenarios(dir.on(&server, &["test"]).expect(0, &[]), "pass"), 1);

    let changes = [
        ("greater_than: 3", "less_than: 3"),
        ("'add'", "'subtract'"),
        ("max: 6", "max: 4"),
        ("parsed.product", "parsed"),
        ("value: unset", "value: absent"),
        ("NO 5", "NO 6"),
        ("arguments: {} }", "arguments: { a: 1, b: 1 } }"),
    ];
    for (index, (from, to)) in changes.into_iter().enumerate() {
        let out = format!("changed-{index}.yaml");
        dir.write("sums.yaml", TESTER.replace(from, to))
            .run(&["generate", "--convert", "sums.yaml", "--out", &out])
            .expect(0, &[]);
        dir.on(&server, &["test", &out]).expect(1, &[]);
    }
}

#[test]
fn a_file_that_cannot_be_converted_is_rejected_with_the_place() {
    let good = pair("a", json!({}), "b");
    for (name, text, phrases) in [
        (
            "a.yaml",
            TESTER.replace("assertions: [{ type: f", "asertions: [{ type: f"),
            &["a.yaml:34:5", "did you mean \"assertions\"?"][..],
        ),
        ("a.yaml", TESTER.replace("type: wait", "type: wiat"), &["did you mean \"wait\"?"]),
        ("a.yaml", TESTER.replace(", greater_than: 3", ""), &["compares with nothing"]),
        ("a.yaml", "steps: [{ call: add }]".to_owned(), &["no steps with an `operation`"]),
        (
            "a.jsonl",
            format!("{good}{{\"request\": oops\n{good}"),
            &["a.jsonl:2:13", "invalid JSON"],
        ),
        (
            "a.jsonl",
            format!("{good}{{\"request\": {{\"method\": \"a\"}}}}"),
            &["a.jsonl:2:1", "no \"response\""],
        ),
        ("a.jsonl", String::new(), &["no answered request"]),
    ] {
        let dir = TestDir::new();
        dir.write(name, text).run(&["generate", "--convert", name]).expect(2, phrases);
        assert!(!dir.path("mcp-tests").exists());
    }
}

#[test]
fn a_token_that_a_result_gave_is_saved_though_it_is_masked() {
    let dir = TestDir::new();
    let pair = |tool: &str, arguments: Value, result: Value| json!({"request": {"tool": tool, "arguments": arguments}, "response": {"structuredContent": result}});
    let tokens = json!({"access_token": "hidden-one", "refresh_token": "hidden-two"});
    let login = pair("login", json!({"password": "hidden-three"}), tokens);
    let order = pair("order", json!({"token": "hidden-one", "big": 1e21}), json!({"count": 1}));
    dir.write("talk.jsonl", format!("{login}\n{order}\n"));
    dir.run(&["generate", "--convert", "talk.jsonl"]).expect(0, &["MCP_PASSWORD", "rounded"]);
    let written = read(&dir, "mcp-tests/talk.yaml");
    assert_has(&written, &["access_token: $.json.access_token", "token: \"${access_token}\""]);
    assert!(!written.contains("hidden"), "{written}");
}
