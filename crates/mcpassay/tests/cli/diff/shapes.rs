//! `snapshot --shapes`.

use super::*;

const SAVE: [&str; 4] = ["snapshot", "--shapes", "--save", "snap.json"];

fn answering(dir: &TestDir, json: Value) -> TestServer {
    let result = json!({"content": [{"type": "text", "text": json.to_string()}]});
    canned(dir, json!({"tools": [tool(json!({}))], "results": {"get_order": result}}))
}

fn after(old: Value, new: Value) -> RunOutput {
    let dir = TestDir::new();
    dir.explore(&answering(&dir, old), &SAVE).expect(0, &["1 result shape"]);
    dir.on(&answering(&dir, new), &["diff", "snap.json"])
}

#[test]
fn a_renamed_retyped_or_missing_field_breaks() {
    let out = after(
        json!({"total": 5, "items": [{"sku": "a", "count": 1}], "owner": {"a b": {"x": 1, "y": 2}}}),
        json!({"amount": 5, "items": [{"sku": "a", "count": "1", "tax": 0}], "owner": {}}),
    );
    let expected = [
        "diff-result-shape tool get_order: $.total in the result was renamed to $.amount",
        "diff-result-shape tool get_order: $.items[*].count in the result was number, and is now string",
        "diff-result-shape tool get_order: $.owner[\"a b\"] is gone from the result",
        "diff-compatible tool get_order: $.items[*].tax is new in the result",
    ];
    assert_eq!((found(&out), out.code), (expected.map(str::to_owned).into(), 1));
    after(json!({"a": 1}), json!("Done")).expect(1, &["was JSON, and no longer is"]);
}

#[test]
fn other_data_is_no_change() {
    let out = after(
        json!({"total": 5, "note": null, "items": [{"sku": "a"}], "tags": [], "by_day": {"2026-01-01": {"n": 1}}}),
        json!({"total": 5.5, "note": "late", "items": [], "tags": ["x"], "by_day": {"2026-01-02": {"n": 2}}}),
    );
    assert_eq!((found(&out), out.outcomes("diff-result-shape")), (vec![], vec!["pass"]));
}

#[test]
fn what_other_data_could_explain_is_only_risky() {
    let person = json!({"age": 1, "city": "x"});
    let out = after(
        json!({"note": "late", "items": [{"sku": "a", "gift": true}, {"sku": "b"}], "users": {"ann": person, "bo": person, "cy": person}}),
        json!({"note": null, "items": [{"sku": "a"}], "users": {"ann": person, "bo": person}}),
    );
    assert_eq!((out.code, &details(&out)["risky"]), (0, &json!(3)), "{out}");
}

#[test]
fn only_tools_that_may_be_called_are_and_the_others_are_named() {
    let dir = TestDir::new();
    let writer = tool(json!({"name": "save_order", "annotations": {}}));
    let typed = tool(json!({"name": "typed", "outputSchema": {"type": "object"}}));
    let results = json!({"typed": {"content": [], "structuredContent": {"a": 1}}});
    let mut server =
        canned(&dir, json!({"tools": [tool(json!({})), writer, typed], "results": results}));
    server.target.extend(["--log".to_owned(), "log.jsonl".to_owned()]);
    let calls =
        || std::fs::read_to_string(dir.path("log.jsonl")).unwrap().matches("tools/call").count();

    assert!(dir.explore(&server, &["snapshot"]).json().get("shapes").is_none());
    assert_eq!(calls(), 0);
    dir.explore(&server, &["snapshot", "--shapes"])
        .expect(0, &["no shape for tool save_order: not marked read-only"]);
    assert_eq!(calls(), 2);
    dir.explore(&server, &[&SAVE[..], &["--allow-tool", "save_*"]].concat())
        .expect(0, &["3 result shapes"]);
    // Being in the snapshot is no permission.
    dir.on(&server, &["diff", "snap.json"]).expect(0, &["save_order", "not marked read-only"]);
    assert_eq!(calls(), 7);
    assert_eq!(
        dir.on(&server, &["diff", "snap.json", "--no-calls"]).outcomes("diff-result-shape"),
        ["not-tested"]
    );
    assert_eq!(calls(), 7);
}

#[test]
fn a_shape_guards_the_fields_that_an_output_schema_leaves_open() {
    let dir = TestDir::new();
    let typed = |kind: &str, value: Value| {
        let schema = json!({"type": "object", "properties": {"id": {"type": kind}}});
        let text = json!([{"type": "text", "text": value.to_string()}]);
        let results = json!({"get_order": {"content": text, "structuredContent": value}});
        canned(&dir, json!({"tools": [tool(json!({"outputSchema": schema}))], "results": results}))
    };
    dir.explore(&typed("integer", json!({"id": 1, "total": 5})), &SAVE)
        .expect(0, &["1 result shape"]);
    let errors =
        |server: TestServer| dir.on(&server, &["diff", "snap.json"]).rules("error").join(" ");
    assert_eq!(errors(typed("integer", json!({"id": 1, "amount": 5}))), "diff-result-shape");
    assert_eq!(errors(typed("string", json!({"id": "1", "total": 5}))), "diff-output-widened");
    assert_eq!(errors(typed("integer", json!({"total": 5}))), "");
}

#[test]
fn a_call_that_has_stopped_working_is_risky() {
    let dir = TestDir::new();
    dir.explore(&answering(&dir, json!({})), &SAVE).expect(0, &[]);
    let failure = json!({"isError": true, "content": [{"type": "text", "text": "No such order."}]});
    let server =
        canned(&dir, json!({"tools": [tool(json!({}))], "results": {"get_order": failure}}));
    dir.on(&server, &["diff", "snap.json"])
        .expect(0, &["warning[diff-undecided]", "now fails: No such order."]);
}
