//! Accepted findings and the pinned rule set.

use serde_json::{Value, json};

use crate::support::{RunOutput, TestDir, TestServer};

const FILE: &str = "mcpassay-accepted.yaml";
const OLD: &str = "tools-structured-conforms";
const NEW: &str = "stdio-stdout-only-messages";
const CHECK: [&str; 5] =
    ["check", "--revision", "2025-11-25", "--only", "{tools-structured-*,stdio-stdout-*}"];

fn server(faults: &[&str]) -> TestServer {
    TestServer::testbed(&faults.iter().flat_map(|fault| ["--fault", fault]).collect::<Vec<_>>())
}

fn accept(dir: &TestDir, faults: &[&str], flags: &[&str]) -> RunOutput {
    let only = format!("{{{OLD},{NEW}}}");
    let args = [&["accept", "--revision", "2025-11-25", "--only", &only], flags].concat();
    dir.explore(&server(faults), &args)
}

fn saved(dir: &TestDir) -> String {
    std::fs::read_to_string(dir.path(FILE)).unwrap()
}

#[test]
fn only_new_findings_fail_and_stale_entries_are_pointed_out() {
    let dir = TestDir::new();
    accept(&dir, &[OLD], &["--reason", "fixed in 2.0: \"soon\""])
        .expect(0, &["Accepted 1 new finding"]);
    let out = dir.on(&server(&[OLD]), &CHECK);
    out.expect(0, &["1 accepted"]);
    assert_eq!(out.record["accepted"]["matched"][0]["reason"], "fixed in 2.0: \"soon\"");
    assert_eq!(dir.on(&server(&[OLD, NEW]), &CHECK).expect(1, &[]).rules("error"), [NEW]);
    dir.on(&server(&[]), &CHECK).expect(0, &["stale", OLD]);
    dir.on(&server(&[OLD]), &[&CHECK[..], &["--accepted", "none"]].concat()).expect(1, &[OLD]);

    // A rule that did not run says nothing about its entry.
    let out = dir.on(&server(&[]), &[&CHECK[..], &["--skip", OLD]].concat());
    assert_eq!(out.record["accepted"]["stale"], json!([]), "{out}");
}

#[test]
fn an_entry_is_kept_if_its_tool_was_not_called_or_it_is_another_servers() {
    let dir = TestDir::new();
    accept(&dir, &[OLD], &[]).expect(0, &[]);
    let before = saved(&dir);
    accept(&dir, &[OLD], &["--update", "--deny-tool", "add"]).expect(0, &[]);
    dir.run(&[
        "accept",
        "--update",
        "--only",
        OLD,
        "--",
        crate::support::MCPASSAY,
        "demo",
        "serve",
    ])
    .expect(0, &[]);
    assert_eq!(saved(&dir), before);
}

#[test]
fn renewing_an_entry_changes_only_its_day() {
    let dir = TestDir::new();
    accept(&dir, &[OLD, NEW], &["--expires", "2999-01-01"]).expect(0, &[]);
    let text = saved(&dir).replacen(
        "2999-01-01",
        "2020-01-01 # ask \"them\" again\n    # the vendor knows",
        1,
    );
    dir.write(FILE, &text);
    accept(&dir, &[OLD, NEW], &["--update", "--expires", "2888-01-01"])
        .expect(0, &["0 new", "renewed 1"]);
    assert_eq!(saved(&dir), text.replace("2020-01-01", "2888-01-01"));
}

#[test]
fn an_entry_holds_only_until_its_day_and_at_its_severity() {
    let dir = TestDir::new();
    accept(&dir, &[OLD], &["--expires", "2999-01-01"]).expect(0, &[]);
    let text = saved(&dir);
    dir.on(&server(&[OLD]), &CHECK).expect(0, &[]);
    dir.write(FILE, text.replace("2999-01-01", "2020-01-01"));
    dir.on(&server(&[OLD]), &CHECK).expect(1, &["expired after 2020-01-01"]);
    dir.write(FILE, text.replace("severity: error", "severity: warning"));
    dir.on(&server(&[OLD]), &CHECK).expect(1, &[OLD]);
    dir.write(FILE, text.replace("2999-01-01", "2999-02-30"));
    dir.explore(&server(&[OLD]), &CHECK)
        .expect(2, &["mcpassay-accepted.yaml:12:14", "a day such as"]);
}

#[test]
fn an_update_keeps_what_the_user_wrote() {
    let dir = TestDir::new();
    accept(&dir, &[OLD], &[]).expect(0, &[]);
    let edited =
        saved(&dir).replace("    reason:\n", "    reason: tracked elsewhere # ask first\n");
    dir.write(FILE, format!("\u{feff}{}", edited.replace('\n', "\r\n")));
    accept(&dir, &[OLD, NEW], &[]).expect(2, &["--update"]);
    accept(&dir, &[OLD, NEW], &["--update"]).expect(0, &["Accepted 1 new finding"]);
    assert!(saved(&dir).starts_with(&edited), "{}", saved(&dir));
    dir.on(&server(&[OLD, NEW]), &CHECK).expect(0, &["2 accepted"]);
    accept(&dir, &[NEW], &["--update"]).expect(0, &["removed 1"]);
    assert!(!saved(&dir).contains(OLD) && saved(&dir).contains(NEW), "{}", saved(&dir));
}

#[test]
fn nothing_is_accepted_from_a_server_that_cannot_be_tested() {
    let dir = TestDir::new();
    accept(&dir, &["exit-at-start"], &[]).expect(3, &["nothing was accepted"]);
    assert!(!dir.path(FILE).exists());
}

#[test]
fn accepted_findings_do_not_crowd_out_a_new_one() {
    let dir = TestDir::new();
    let tools = |count| json!({"tools": Vec::from_iter((0..count).map(|n| json!({"name": format!("tool_{n}"), "inputSchema": {"type": "object"}})))});
    let (server, only) =
        (TestServer::testbed(&["--canned", "tools.json"]), "lint-description-missing");
    dir.write("tools.json", tools(150).to_string());
    dir.explore(&server, &["accept", "--only", only]).expect(0, &["Accepted 150 new findings"]);
    dir.write("tools.json", tools(151).to_string());
    let out = dir.on(&server, &["lint", "--only", only, "--fail-on", "warning"]);
    let subjects: Vec<_> = out.expect(1, &[]).findings().map(|it| &it["subject"]).collect();
    assert_eq!(subjects, ["tool tool_150"]);
}

#[test]
fn a_pinned_rule_set_keeps_out_new_rules_and_raised_severities() {
    let dir = TestDir::new();
    dir.run(&["rules", "--save", "rules.json"]).expect(0, &[]);
    dir.run(&["rules", "--save", "rules.json"]).expect(2, &["--update"]);
    dir.write("mcpassay.yaml", "rule_set: rules.json");
    dir.on(&server(&[OLD, NEW]), &CHECK).expect(1, &[OLD, NEW]);

    // As an older version might have saved it.
    let mut pinned: Value =
        serde_json::from_slice(&std::fs::read(dir.path("rules.json")).unwrap()).unwrap();
    pinned["rules"].as_object_mut().unwrap().remove(NEW);
    pinned["rules"][OLD] = "warning".into();
    dir.write("rules.json", pinned.to_string());
    let out = dir.on(&server(&[OLD, NEW]), &CHECK);
    assert_eq!(out.expect(0, &["leaves out 1 newer rule"]).rules("warning"), [OLD]);
}

#[test]
fn the_schema_of_the_accepted_file_is_current() {
    let schema = mcpassay::accepted::json_schema();
    crate::manual::assert_current("docs/schemas/accepted.json", &format!("{schema:#}\n"));
}
