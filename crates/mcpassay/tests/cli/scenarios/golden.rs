//! Snapshots and golden fixtures.

use serde_json::{Value, json};

use super::{FILE, canned, outcomes, structured, test};
use crate::support::{TestDir, TestServer};

const STORE: &str = "mcp-tests/it.snap.json";

fn stored(dir: &TestDir) -> Value {
    serde_json::from_slice(&std::fs::read(dir.path(STORE)).unwrap()).unwrap()
}

#[test]
fn only_update_writes_or_changes_a_snapshot() {
    let dir = TestDir::new();
    let order = |id: u8, status: &str| {
        let uuid = format!("{id}f1c2d3e-1111-4222-8333-444455556666");
        let note = format!("made at 2026-01-0{id}T10:00:00.5Z as {uuid} in {id} ms");
        canned(&dir, &structured(json!({"id": id, "note": note, "status": status})))
    };
    dir.write(FILE, r"steps: [{ call: get, snapshot: { mask: $.json.id, patterns: '\d+ ms' } }]");
    dir.on(&order(1, "paid"), &["test"]).expect(1, &["its snapshot is missing", "--update"]);
    assert!(!dir.path(STORE).exists());

    dir.on(&order(1, "paid"), &["test", "--update"]).expect(0, &["stored 1 snapshot"]);
    let paid = json!({"id": "[masked]", "note": "made at [timestamp] as [uuid] in [masked]", "status": "paid"});
    let first = json!({"format": 1, "snapshots": {"call get": {"json": paid}}});
    assert_eq!(stored(&dir), first);
    dir.on(&order(2, "paid"), &["test"]).expect(0, &[]);

    let out = dir.on(&order(2, "void"), &["test"]);
    out.expect(1, &["- $.json.status: \"paid\" │ + $.json.status: \"void\""]);
    assert_eq!(stored(&dir), first);
    dir.on(&order(2, "void"), &["test", "--update"]).expect(0, &[]);
    assert_eq!(stored(&dir)["snapshots"]["call get"]["json"]["status"], "void");

    dir.write(FILE, "steps: [{ call: get, snapshot: { mask: $.json.id, uuids: keep } }]");
    dir.on(&order(2, "void"), &["test"]).expect(1, &["2f1c2d3e-1111"]);
    dir.write(FILE, "steps: [{ call: get, snapshot: { mask: $.json.di } }]");
    dir.on(&order(2, "void"), &["test", "--update"]).expect(1, &["expected a value to mask"]);
}

#[test]
fn a_snapshot_keeps_no_credential_that_a_result_holds() {
    let dir = TestDir::new();
    let login = |token: &str| {
        canned(&dir, &structured(json!({"access_token": token, "note": format!("use {token}")})))
    };
    dir.write(FILE, "steps: [{ call: get, snapshot: true }]");
    dir.on(&login("first-token"), &["test", "--update"]).expect(0, &[]);
    let masked = json!({"access_token": "***", "note": "use ***"});
    assert_eq!(stored(&dir)["snapshots"]["call get"]["json"], masked);
    dir.on(&login("second-token"), &["test"]).expect(0, &[]);
}

#[test]
fn an_update_stores_no_failed_step_and_keeps_what_it_did_not_run() {
    let dir = TestDir::new();
    let file = |tool: &str| {
        format!(
            "scenarios:\n  - {{ name: first, steps: [{{ name: s, call: {tool}, snapshot: true }}] }}\n  - {{ name: second, steps: [{{ call: media, snapshot: true }}] }}"
        )
    };
    let server = TestServer::testbed::<&str>(&[]);
    dir.write(FILE, file("report")).on(&server, &["test", "--update"]).expect(0, &[]);
    let before = stored(&dir);
    assert_eq!(before["snapshots"]["second: call media"]["result"]["content"][1]["type"], "image");
    dir.write(FILE, file("fail")).on(&server, &["test", "--update"]).expect(1, &[]);
    assert_eq!(stored(&dir), before);

    dir.write(FILE, file("change"))
        .on(&server, &["test", "--update", "--filter", "first"])
        .expect(0, &[]);
    let after = stored(&dir)["snapshots"].clone();
    assert_eq!(after["first: s"], json!({"text": "The season has changed 1 times."}));
    assert_eq!(after["second: call media"], before["snapshots"]["second: call media"]);

    dir.write(STORE, "{\"format\": 2}")
        .explore(&server, &["test", "--update"])
        .expect(2, &["format 2"]);
}

#[test]
fn one_snapshot_serves_every_revision() {
    let dir = TestDir::new();
    let scenario = "
steps:
  - { call: add, with: { a: 1, b: 2 }, snapshot: true }
  - { call: add, with: { a: 2, b: 2 }, snapshot: true }
  - { read: 'testbed://readme', snapshot: true }
  - { prompt: greet, snapshot: true }
  - { call: fail, expect: { $.is_error: true }, snapshot: true }
";
    test(&dir, scenario, &[]).expect(1, &[]);
    dir.on(&TestServer::testbed::<&str>(&[]), &["test", "--update"])
        .expect(0, &["stored 5 snapshots"]);
    let out =
        dir.on(&TestServer::testbed(&["--transport", "http"]), &["test", "--revision", "all"]);
    assert!(outcomes(out.expect(0, &[])).len() >= 4, "{out}");
}

#[test]
fn golden_fixtures_run_as_they_are() {
    let dir = TestDir::new();
    let result = json!({"count": 2, "type": "list", "a.b": 1, "tags": ["x"], "buyer": {"name": "ada"}, "orders": [{"sku": "AB-1"}, {"sku": "C"}]});
    let structure = |structure: Value| json!({"structure": structure});
    let cases = [
        (structure(json!({"count": {"type": "number", "min": 2, "max": 2}})), "pass"),
        (structure(json!({"count": {"min": 3}})), "fail"),
        (structure(json!({"count": {"max": 1}})), "fail"),
        (structure(json!({"count": {"type": "string"}})), "fail"),
        (structure(json!({"absent": {}})), "fail"),
        (structure(json!({"type": {"type": "string"}, "a.b": {"min": 1}})), "pass"),
        (structure(json!({"buyer": {"name": {"minLength": 3, "maxLength": 3}}})), "pass"),
        (structure(json!({"orders": {"maxLength": 1}})), "fail"),
        (
            structure(json!({"orders": {"type": "array", "items": {"sku": {"minLength": 1}}}})),
            "pass",
        ),
        (
            structure(json!({"orders": {"items": {"sku": {"type": "string", "minLength": 3}}}})),
            "fail",
        ),
        (structure(json!({"tags": {"items": {"type": "string"}}})), "pass"),
        (structure(json!({"tags": {"items": {"type": "number"}}})), "fail"),
        (json!({"content_includes": ["ada", "AB-1"]}), "pass"),
        (json!({"content_includes": ["ada", "grace"]}), "fail"),
    ];
    for (index, (expectations, _)) in cases.iter().enumerate() {
        let fixture =
            json!({"tool": "get", "input": {"text": "${kept}"}, "expectations": expectations});
        dir.write(&format!("mcp-tests/{index:02}.json"), fixture.to_string());
    }
    let out = dir.on(&canned(&dir, &structured(result)), &["test"]);
    let verdicts: Vec<_> = outcomes(&out).iter().map(|(_, outcome)| *outcome).collect();
    assert_eq!(verdicts, cases.map(|(_, outcome)| outcome));
    out.expect(1, &["$.json.orders[1].sku: expected a length of at least 3"]);
    assert_eq!(super::arguments(&dir)[0], json!({"text": "${kept}"}));
}
