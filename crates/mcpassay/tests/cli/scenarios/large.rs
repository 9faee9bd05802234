//! Results with more values than are held in memory.

use super::*;

/// Its `rows` are many empty objects and then `last`.
fn exporting(dir: &TestDir, name: &str, key: &str, last: Value) -> Vec<String> {
    let schema = json!({"type": "object", "properties": {"rows": {"items": {"type": "object"}}}});
    let tool = json!({"name": "get", "inputSchema": {"type": "object"}, "outputSchema": schema, "annotations": {"readOnlyHint": true}});
    let result = json!({key: {"rows": "ROWS"}, "content": [{"type": "text", "text": "rows"}]});
    let file = json!({"tools": [tool], "results": {"get": result}}).to_string();
    dir.write(name, file.replace("\"ROWS\"", &format!("[{}{last}]", "{},".repeat(380_000))));
    vec!["--canned".to_owned(), name.to_owned()]
}

#[test]
fn a_large_output_is_checked_to_its_last_item() {
    let dir = TestDir::new();
    dir.write(FILE, "steps: [{ call: get }]");
    let wrong = TestServer::testbed(&exporting(&dir, "wrong.json", "structuredContent", json!(7)));
    for command in [&["smoke", "--revision", "2026-07-28"][..], &["call", "get"], &["test"]] {
        dir.explore(&wrong, command).expect(1, &["/rows/380000 is"]);
    }
    let right = TestServer::testbed(&exporting(&dir, "right.json", "structuredContent", json!({})));
    assert_eq!(
        dir.on(&right, &["test"]).expect(0, &[]).outcomes("tools-structured-conforms"),
        ["pass"]
    );
    dir.write(FILE, "steps: [{ call: get, expect: { '$.json.rows[300000]': { exists: false } } }]");
    dir.on(&right, &["test"]).expect(1, &["too large"]);
}

#[test]
fn any_other_part_that_cannot_be_held_is_past_a_limit() {
    let dir = TestDir::new();
    let server = TestServer::testbed(&exporting(&dir, "it.json", "_meta", json!({})));
    dir.explore(&server, &["call", "get"]).expect(1, &["smoke-within-limits", "too many values"]);
}

#[test]
fn canary_never_passes_large_outputs_that_differ() {
    let dir = TestDir::new();
    let server = |name, last| json!({"command": crate::support::testbed(), "args": exporting(&dir, name, "structuredContent", last)});
    let servers = json!({"a": server("a.json", json!({})), "b": server("b.json", json!({"n": 1}))});
    dir.write("mcpassay.yaml", json!({"servers": servers}).to_string());
    let canary = |new| dir.run(&["canary", "a", new, "--only", "canary-content"]);
    canary("a").expect(0, &[]);
    canary("b").expect(3, &["too large to compare whole"]);
}

#[test]
fn json_in_a_text_that_cannot_be_held_is_not_taken_for_none() {
    let dir = TestDir::new();
    let text = format!("{{\"secret\":1,\"rows\":[{}{{}}]}}", "{},".repeat(380_000));
    let server = canned(&dir, &json!({"content": [{"type": "text", "text": text}]}));
    dir.write(FILE, "steps: [{ call: get, expect: { $.json.secret: { exists: false } } }]");
    dir.on(&server, &["test"]).expect(1, &["too large"]);
}
