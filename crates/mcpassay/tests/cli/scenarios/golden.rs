//! Snapshots and golden fixtures.

use serde_json::{Value, json};

use super::{FILE, canned, outcomes, structured, test};
use crate::support::{Desk, Served};

const STORE: &str = "mcp-tests/it.snap.json";

fn stored(desk: &Desk) -> Value {
    serde_json::from_slice(&std::fs::read(desk.path(STORE)).unwrap()).unwrap()
}

#[test]
fn only_update_writes_or_changes_a_snapshot() {
    let desk = Desk::new();
    let order = |id: u8, status: &str| {
        let uuid = format!("{id}f1c2d3e-1111-4222-8333-444455556666");
        let note = format!("made at 2026-01-0{id}T10:00:00.5Z as {uuid} in {id} ms");
        canned(&desk, &structured(json!({"id": id, "note": note, "status": status})))
    };
    desk.write(FILE, r"steps: [{ call: get, snapshot: { mask: $.json.id, patterns: '\d+ ms' } }]");
    desk.on(&order(1, "paid"), &["test"]).expect(1, &["its snapshot is missing", "--update"]);
    assert!(!desk.path(STORE).exists());

    desk.on(&order(1, "paid"), &["test", "--update"]).expect(0, &["stored 1 snapshot"]);
    let paid = json!({"id": "[masked]", "note": "made at [timestamp] as [uuid] in [masked]", "status": "paid"});
    let first = json!({"format": 1, "snapshots": {"call get": {"json": paid}}});
    assert_eq!(stored(&desk), first);
    desk.on(&order(2, "paid"), &["test"]).expect(0, &[]);

    let ran = desk.on(&order(2, "void"), &["test"]);
    ran.expect(1, &["- $.json.status: \"paid\" │ + $.json.status: \"void\""]);
    assert_eq!(stored(&desk), first);
    desk.on(&order(2, "void"), &["test", "--update"]).expect(0, &[]);
    assert_eq!(stored(&desk)["snapshots"]["call get"]["json"]["status"], "void");

    desk.write(FILE, "steps: [{ call: get, snapshot: { mask: $.json.id, uuids: keep } }]");
    desk.on(&order(2, "void"), &["test"]).expect(1, &["2f1c2d3e-1111"]);
    desk.write(FILE, "steps: [{ call: get, snapshot: { mask: $.json.di } }]");
    desk.on(&order(2, "void"), &["test", "--update"]).expect(1, &["expected a value to mask"]);
}

#[test]
fn a_snapshot_keeps_no_credential_that_a_result_holds() {
    let desk = Desk::new();
    let login = |token: &str| {
        canned(&desk, &structured(json!({"access_token": token, "note": format!("use {token}")})))
    };
    desk.write(FILE, "steps: [{ call: get, snapshot: true }]");
    desk.on(&login("first-token"), &["test", "--update"]).expect(0, &[]);
    let masked = json!({"access_token": "***", "note": "use ***"});
    assert_eq!(stored(&desk)["snapshots"]["call get"]["json"], masked);
    desk.on(&login("second-token"), &["test"]).expect(0, &[]);
}

#[test]
fn an_update_stores_no_failed_step_and_keeps_what_it_did_not_run() {
    let desk = Desk::new();
    let file = |tool: &str| {
        format!(
            "scenarios:\n  - {{ name: first, steps: [{{ name: s, call: {tool}, snapshot: true }}] }}\n  - {{ name: second, steps: [{{ call: media, snapshot: true }}] }}"
        )
    };
    let server = Served::testbed::<&str>(&[]);
    desk.write(FILE, file("report")).on(&server, &["test", "--update"]).expect(0, &[]);
    let before = stored(&desk);
    assert_eq!(before["snapshots"]["second: call media"]["result"]["content"][1]["type"], "image");
    desk.write(FILE, file("fail")).on(&server, &["test", "--update"]).expect(1, &[]);
    assert_eq!(stored(&desk), before);

    desk.write(FILE, file("change"))
        .on(&server, &["test", "--update", "--filter", "first"])
        .expect(0, &[]);
    let after = stored(&desk)["snapshots"].clone();
    assert_eq!(after["first: s"], json!({"text": "The season has changed 1 times."}));
    assert_eq!(after["second: call media"], before["snapshots"]["second: call media"]);

    desk.write(STORE, "{\"format\": 2}")
        .explore(&server, &["test", "--update"])
        .expect(2, &["format 2"]);
}

#[test]
fn one_snapshot_serves_every_revision() {
    let desk = Desk::new();
    let scenario = "
steps:
  - { call: add, with: { a: 1, b: 2 }, snapshot: true }
  - { call: add, with: { a: 2, b: 2 }, snapshot: true }
  - { read: 'testbed://readme', snapshot: true }
  - { prompt: greet, snapshot: true }
  - { call: fail, expect: { $.is_error: true }, snapshot: true }
";
    test(&desk, scenario, &[]).expect(1, &[]);
    desk.on(&Served::testbed::<&str>(&[]), &["test", "--update"])
        .expect(0, &["stored 5 snapshots"]);
    let ran = desk.on(&Served::testbed(&["--transport", "http"]), &["test", "--revision", "all"]);
    assert!(outcomes(ran.expect(0, &[])).len() >= 4, "{ran}");
}

#[test]
fn golden_fixtures_run_as_they_are() {
    let desk = Desk::new();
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
        desk.write(&format!("mcp-tests/{index:02}.json"), fixture.to_string());
    }
    let ran = desk.on(&canned(&desk, &structured(result)), &["test"]);
    let verdicts: Vec<_> = outcomes(&ran).iter().map(|(_, outcome)| *outcome).collect();
    assert_eq!(verdicts, cases.map(|(_, outcome)| outcome));
    ran.expect(1, &["$.json.orders[1].sku: expected a length of at least 3"]);
    assert_eq!(super::arguments(&desk)[0], json!({"text": "${kept}"}));
}
