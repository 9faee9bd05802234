//! Results with more values than are held in memory.

use super::*;

/// Its `rows` are many empty objects and then `last`.
fn exporting(desk: &Desk, name: &str, key: &str, last: Value) -> Vec<String> {
    let schema = json!({"type": "object", "properties": {"rows": {"items": {"type": "object"}}}});
    let tool = json!({"name": "get", "inputSchema": {"type": "object"}, "outputSchema": schema, "annotations": {"readOnlyHint": true}});
    let result = json!({key: {"rows": "ROWS"}, "content": [{"type": "text", "text": "rows"}]});
    let file = json!({"tools": [tool], "results": {"get": result}}).to_string();
    desk.write(name, file.replace("\"ROWS\"", &format!("[{}{last}]", "{},".repeat(380_000))));
    vec!["--canned".to_owned(), name.to_owned()]
}

#[test]
fn a_large_output_is_checked_to_its_last_item() {
    let desk = Desk::new();
    desk.write(FILE, "steps: [{ call: get }]");
    let wrong = Served::testbed(&exporting(&desk, "wrong.json", "structuredContent", json!(7)));
    for command in [&["smoke", "--revision", "2026-07-28"][..], &["call", "get"], &["test"]] {
        desk.explore(&wrong, command).expect(1, &["/rows/380000 is"]);
    }
    let right = Served::testbed(&exporting(&desk, "right.json", "structuredContent", json!({})));
    assert_eq!(
        desk.on(&right, &["test"]).expect(0, &[]).outcomes("tools-structured-conforms"),
        ["pass"]
    );
    desk.write(
        FILE,
        "steps: [{ call: get, expect: { '$.json.rows[300000]': { exists: false } } }]",
    );
    desk.on(&right, &["test"]).expect(1, &["too large"]);
}

#[test]
fn any_other_part_that_cannot_be_held_is_past_a_limit() {
    let desk = Desk::new();
    let server = Served::testbed(&exporting(&desk, "it.json", "_meta", json!({})));
    desk.explore(&server, &["call", "get"]).expect(1, &["smoke-within-limits", "too many values"]);
}

#[test]
fn canary_never_passes_large_outputs_that_differ() {
    let desk = Desk::new();
    let server = |name, last| json!({"command": crate::support::testbed(), "args": exporting(&desk, name, "structuredContent", last)});
    let servers = json!({"a": server("a.json", json!({})), "b": server("b.json", json!({"n": 1}))});
    desk.write("mcpassay.yaml", json!({"servers": servers}).to_string());
    let canary = |new| desk.run(&["canary", "a", new, "--only", "canary-content"]);
    canary("a").expect(0, &[]);
    canary("b").expect(3, &["too large to compare whole"]);
}

#[test]
fn json_in_a_text_that_cannot_be_held_is_not_taken_for_none() {
    let desk = Desk::new();
    let text = format!("{{\"secret\":1,\"rows\":[{}{{}}]}}", "{},".repeat(380_000));
    let server = canned(&desk, &json!({"content": [{"type": "text", "text": text}]}));
    desk.write(FILE, "steps: [{ call: get, expect: { $.json.secret: { exists: false } } }]");
    desk.on(&server, &["test"]).expect(1, &["too large"]);
}
