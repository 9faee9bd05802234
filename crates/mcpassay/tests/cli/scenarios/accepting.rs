//! Accepting a scenario's failure, and nothing else.

use super::*;

const STEPS: &str = "steps:
  - { call: get, expect: { $.json.status: paid, $.json.total: 5, $.json.note: '' } }
  - { call: get, expect: { $.json.item: book } }
  - call: pay
";

fn shop(dir: &TestDir, changes: Value) -> TestServer {
    let mut order = json!({"status": "void", "total": 5, "item": "book", "note": ""});
    order.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let tool = |name, is_read_only| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": is_read_only}});
    let file = json!({"tools": [tool("get", true), tool("pay", false)], "results": {"get": structured(order)}});
    dir.write("canned.json", file.to_string());
    journalled(dir, &["--canned", "canned.json"])
}

fn accept(dir: &TestDir, changes: Value, flags: &[&str]) -> RunOutput {
    dir.explore(&shop(dir, changes), &[&["accept", "--only", "scenario-*"], flags].concat())
}

#[test]
fn another_failure_of_an_accepted_scenario_counts() {
    let dir = TestDir::new();
    dir.write(FILE, STEPS);
    accept(&dir, json!({"note": "at 2026-01-02T03:04:05Z"}), &[]).expect(0, &["2 new findings"]);
    let test = |changes| dir.on(&shop(&dir, changes), &["test"]);
    test(json!({"note": "at 2026-05-06T07:08:09Z"})).expect(0, &["2 accepted"]);
    test(json!({})).expect(0, &["1 accepted", "an accepted failure comes before them"]);
    test(json!({"status": "lost"})).expect(1, &["got \"lost\""]);
    test(json!({"total": 0})).expect(1, &["$.json.total: expected 5, got 0"]);
    let out = test(json!({"item": "pen"}));
    let command = out.expect(1, &["got \"pen\""]).findings().next().unwrap()["reproduce"].as_str();
    RunOutput::of(&mut dir.shell(command.unwrap())).expect(1, &["got \"pen\""]);
    let sent = Journal::on(&dir).entries();
    assert!(sent.iter().all(|it| it["message"]["params"]["name"] != "pay"));
}

#[test]
fn an_entry_of_the_first_release_covers_the_failure_in_its_message() {
    let dir = TestDir::new();
    let sample = include_str!("../stored/samples/accepted-scenario.yaml");
    dir.write(FILE, format!("# Moved down a line.\n{STEPS}"))
        .write("mcpassay-accepted.yaml", sample);
    let test = |changes| dir.on(&shop(&dir, changes), &["test"]);
    test(json!({})).expect(0, &["1 accepted"]);
    test(json!({"status": "lost"})).expect(1, &[]);
    test(json!({"total": 0})).expect(1, &[]);

    accept(&dir, json!({}), &["--update"]).expect(0, &[]);
    let file = std::fs::read_to_string(dir.path("mcpassay-accepted.yaml")).unwrap();
    let newest = file.rsplit("- fingerprint").next().unwrap();
    assert!(
        !sample.contains(newest) && newest.contains("known") && newest.contains("2999"),
        "{file}"
    );
    test(json!({})).expect(0, &["1 accepted"]);
}

#[test]
fn a_failure_is_reproduced_after_the_scenarios_that_wrote_before_it() {
    let dir = TestDir::new();
    dir.write(
        FILE,
        "scenarios:
  - { name: reads, steps: [{ call: get }] }
  - { name: writes, steps: [{ call: pay }] }
  - { name: fails, steps: [{ call: get, expect: { $.json.status: paid } }] }",
    );
    dir.on(&shop(&dir, json!({})), &["test"])
        .expect(1, &["it.yaml --filter='^writes$' --filter='^fails$'"]);
}
