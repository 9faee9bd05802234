//! What is sent, to whom, and under which command.

use mcpassay_testbed::vulnerable::{CASES, Case};

use super::{alarms, cases, findings_of, vulnerable};
use crate::support::{Journal, TestDir, TestServer};

fn case(name: &str) -> &'static Case {
    CASES.iter().find(|case| case.name == name).unwrap()
}

fn has_probes(journal: &Journal) -> bool {
    journal.entries().iter().any(|entry| entry.to_string().contains("mcpassay-probes-"))
}

#[test]
fn check_probes_an_open_world_tool_only_when_it_is_named() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let server = vulnerable(&["shell", "--open-world", "--log", journal.path()]);
    let only = ["check", "--only", "security-*"];
    let out = dir.on(&server, &only);
    out.expect(0, &["`mcpassay security` sends the rest"]);
    assert_eq!(out.outcomes("security-shell-injection"), ["not-tested"]);
    dir.on(&server, &["security", "--deny-tool", "look_up"]).expect(0, &["denied"]);
    assert!(!has_probes(&journal));
    dir.on(&server, &[&only[..], &["--allow-tool", "look_up"]].concat())
        .expect(1, &["our marker file appeared"]);
    dir.on(&server, &["security"]).expect(1, &["our marker file appeared"]);
    assert!(has_probes(&journal));
}

#[test]
fn check_sends_a_remote_server_no_probes_in_arguments() {
    let out = cases::run(case("url-remote"), false, &["check", "--only", "security-*"]);
    out.expect(0, &["`mcpassay security` sends the rest"]);
    assert_eq!(alarms(&out), ["security-cleartext"]);
    let mut gates = out.record["gates"].as_array().unwrap().iter();
    assert_eq!(gates.find(|gate| gate["name"] == "security").unwrap()["details"]["probes"], 0);
}

#[test]
fn a_harmless_profile_sends_no_probes_in_arguments() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let server = vulnerable(&["shell", "--log", journal.path()]);
    let out = dir.on(&server, &["check", "--profile=production", "--only=security-*"]);
    out.expect(0, &["this profile is harmless"]);
    dir.explore(&server, &["security", "--profile=production"]).expect(2, &["only harmless"]);
    assert!(!has_probes(&journal));
}

#[test]
fn a_remote_server_needs_a_callback_url() {
    let without =
        Case { needs: &[mcpassay_testbed::vulnerable::Need::Remote], ..*case("url-remote") };
    let out = cases::run(&without, false, &["security", "--only", "security-ssrf"]);
    assert_eq!(out.outcomes("security-ssrf"), ["not-tested"]);
    out.expect(3, &["--callback-url"]);
}

#[test]
fn a_tool_whose_valid_request_fails_is_not_tested() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "tools: { examples: { look_up: [{ text: nobody }] } }");
    let out = dir.on(&vulnerable(&["sql", "--safe"]), &["security"]);
    out.expect(0, &["the valid request failed", "nobody is named nobody"]);
    assert_eq!(out.outcomes("security-sql-injection"), ["not-tested"]);
}

#[test]
fn a_lone_quote_counts_even_where_the_valid_request_is_rejected() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "tools: { examples: { look_up: [{ text: nobody }] } }");
    let out = dir.on(&vulnerable(&["sql"]), &["security"]);
    out.expect(1, &["security-sql-injection", "a doubled quote did not"]);
}

#[test]
fn the_summary_says_how_many_tools_were_probed() {
    for (flag, probed) in [("--allow-tool=look_up", 1), ("--seed=0", 0)] {
        let out = TestDir::new().on(&vulnerable(&["sql-insert", "--safe"]), &["security", flag]);
        let details = out.details("security");
        assert_eq!([&details["probed_tools"], &details["tools_with_arguments"]], [probed, 1]);
        out.expect(out.code, &[&format!("{probed} of 1 tool with arguments probed")]);
    }
}

#[test]
fn a_dry_run_lists_the_probes_and_calls_nothing() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    dir.write("data/a.txt", "").write("mcpassay.yaml", "security: { roots: [data] }");
    let server = vulnerable(&["path-link", "--log", journal.path()]);
    let phrases = ["tool look_up, in path", "a path through a symbolic link", "none sent"];
    dir.explore(&server, &["security", "--dry-run"]).expect(0, &phrases);
    let listed =
        dir.explore(&server, &["security", "--dry-run", "--format=json", "--only=*-sql-*"]).json();
    assert_eq!(listed["probes"][0]["value"], "notes.txt'");
    assert!(
        listed["probes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["rule"] == "security-sql-injection")
    );
    assert_eq!(journal.called_tools(), [""; 0]);
}

#[test]
fn one_cause_gives_one_finding_under_check() {
    let out = cases::run(case("secret-in-log"), false, &["check", "--only=*secret*"]);
    assert_eq!(out.findings().count(), 1, "{out}");
    out.expect(1, &["a log notification holds the value of the variable UPSTREAM_API_KEY"]);
    let out =
        cases::run(case("token-unread"), false, &["check", "--only=*token*", "--only=*audience*"]);
    assert_eq!(out.rules("error"), ["auth-invalid-token-401"], "{out}");
}

#[test]
fn a_server_that_listens_everywhere_is_reported_without_the_conformance_gate() {
    let out = TestDir::new().on(
        &TestServer::launched(&["--transport", "http", "--fault", "http-local-bind-loopback"]),
        &["security"],
    );
    assert_eq!(alarms(&out), ["http-local-bind-loopback"], "{out}");
}

#[test]
fn definitions_are_held_to_a_snapshot() {
    let dir = TestDir::new();
    let saved =
        dir.explore(&vulnerable(&["poisoned-description", "--safe"]), &["list", "--format=json"]);
    dir.write("before.json", &saved.stdout);
    let command = ["security", "--snapshot", "before.json"];
    dir.on(&vulnerable(&["poisoned-description", "--safe"]), &command).expect(0, &[]);
    let out = dir.on(&vulnerable(&["poisoned-description"]), &command);
    out.expect(1, &["/description changed since before.json, and now tells the model to hide"]);
    assert_eq!(findings_of(&out, "security-definition-changed").len(), 1);
}

#[test]
fn bad_settings_are_rejected_before_anything_is_sent() {
    for (project, flag, phrase) in [
        ("security: { root: [a] }", "-v", "roots"),
        ("security: { roots: [missing] }", "-v", "there is no folder"),
        ("security: { hosts: ['https://a.invalid/'] }", "-v", "this is not a host"),
        ("security: { authorization_server: true }", "-v", "must start with http"),
        ("", "--callback-url=ftp://a.invalid", "expected an http:// or https:// URL"),
        ("", "--snapshot=missing.json", "missing.json"),
    ] {
        let dir = TestDir::new();
        let journal = Journal::on(dir.write("mcpassay.yaml", project));
        dir.explore(&vulnerable(&["shell", "--log", journal.path()]), &["security", flag])
            .expect(2, &[phrase]);
        assert!(journal.entries().is_empty());
    }
}

#[test]
fn a_server_that_we_did_not_start_may_be_in_a_container() {
    let has_doubt = |server: TestServer| {
        let out = TestDir::new().on(&server, &["security", "--only=security-path-*"]);
        out.record["not_tested"].to_string().contains("in a container or a tunnel")
    };
    assert!(has_doubt(TestServer::testbed(&["--transport", "http"])));
    assert!(!has_doubt(TestServer::testbed(&["--transport", "stdio"])));
}

#[test]
fn the_correct_server_raises_no_alarm() {
    for transport in ["stdio", "http", "sse"] {
        let out =
            TestDir::new().on(&TestServer::testbed(&["--transport", transport]), &["security"]);
        assert_eq!((out.code, alarms(&out)), (0, vec![]), "{out}");
    }
}
