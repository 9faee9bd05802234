use std::net::TcpListener;

use super::{audit, expect_item};
use crate::support::{RunOutput, TestDir, TestServer, outside};

fn dir() -> TestDir {
    let dir = TestDir::new();
    dir.write("app/server.mjs", include_str!("habits.mjs")).write("private/notes.txt", "");
    dir
}

fn with_habits(dir: &TestDir, habits: &str, flags: &str) -> RunOutput {
    let line = format!("--env HABITS={habits} {flags} -- node app/server.mjs");
    audit(dir, &line.split_whitespace().collect::<Vec<_>>())
}

#[test]
fn what_it_touches_is_held_to_its_permissions() {
    let (dir, other) = (dir(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = other.local_addr().unwrap().port();
    let with = |habits, permissions: &str| {
        dir.write("app/mcpassay.yaml", format!("audit: {{permissions: {{{permissions}}}}}"));
        with_habits(&dir, habits, &format!("--config app/mcpassay.yaml --env OTHER={port}"))
    };
    expect_item(&with("", ""), 2, "pass", &["touched nothing"]);
    expect_item(
        &with("reads,connects", ""),
        2,
        "fail",
        &["private/notes.txt, which", &format!("127.0.0.1:{port}, which")],
    );
    expect_item(&with("reads,connects", "read: [../private], hosts: [localhost]"), 2, "pass", &[]);
    expect_item(&with("logs-to-file", "write: ['*']"), 2, "manual", &["only a log"]);
    expect_item(
        &with_habits(&dir, "reads", ""),
        2,
        "manual",
        &["private/notes.txt", "documented feature"],
    );
}

#[test]
fn waiting_out_a_limit_passes_and_a_key_in_an_error_does_not() {
    let flags = "--upstream-env API --env API_TOKEN=k3y-made-up-for-this --only audit-secret-leaked --only audit-backs-off";
    let out = with_habits(&dir(), "waits,leaks", flags);
    assert_eq!(out.outcomes("audit-backs-off"), ["pass"], "{out}");
    out.expect(1, &["error message holds the value of API_TOKEN", "refused the key ***"]);
    assert!(!out.record.to_string().contains("k3y-made-up"));
}

#[test]
fn a_crash_or_a_vague_error_in_an_outage_is_only_a_warning() {
    let dir = dir();
    let out = with_habits(&dir, "vague", "--upstream-env API --only audit-error-*");
    expect_item(&out, 6, "fail", &["says only \\\"Something went wrong\\\""]);
    let out = with_habits(
        &dir,
        "crashes",
        "--upstream-env API --timeout 5s --only audit-outage-survived",
    );
    expect_item(&out, 12, "fail", &["answers 503, the server exited"]);
    assert_eq!(out.code, 0);
}

#[test]
fn the_health_route_must_show_an_outage() {
    for (habits, outcome) in [("", "pass"), ("cheerful", "fail")] {
        let port = outside::free_port();
        let flags = format!(
            "http://127.0.0.1:{port}/mcp --env PORT={port} --upstream-env API --only audit-health-*"
        );
        let out = with_habits(&dir(), habits, &flags);
        assert_eq!(out.outcomes("audit-health-shows-outage"), [outcome], "{out}");
    }
}

#[test]
fn a_breaking_change_needs_a_major_version() {
    let dir = dir();
    dir.run(&["snapshot", "--save", "app/snapshot.json", "--", "node", "app/server.mjs"])
        .expect(0, &[]);
    dir.write("app/mcpassay.yaml", "snapshot: snapshot.json");
    for (habits, outcome) in [("renamed", "fail"), ("renamed,major", "pass")] {
        let out = with_habits(&dir, habits, "--config app/mcpassay.yaml");
        assert_eq!(out.outcomes("audit-breaking-needs-major"), [outcome], "{out}");
    }
}

#[test]
fn a_server_of_both_eras_has_not_dropped_the_one_that_was_not_opened() {
    let (dir, server) = (TestDir::new(), TestServer::testbed(&["--tools", "2"]));
    dir.write("mcpassay.yaml", "snapshot: snapshot.json");
    dir.explore(&server, &["snapshot"]).expect(0, &[]);
    let rule = "audit-breaking-needs-major";
    let out = dir.on(&server, &["audit", "--config", "mcpassay.yaml", "--only", rule]);
    assert_eq!(out.outcomes(rule), ["pass"], "{out}");
}

#[test]
fn a_server_that_we_did_not_start_shows_less() {
    let server = TestServer::testbed(&["--transport", "http"]);
    let out = audit(&TestDir::new(), &[&server.target[0]]);
    assert_eq!(out.code, 0, "{out}");
    expect_item(&out, 1, "not-tested", &["needs the source"]);
    expect_item(&out, 2, "not-tested", &["cannot trace it"]);
    expect_item(&out, 6, "pass", &[]);
    expect_item(&out, 7, "not-tested", &["out of sight"]);
}

#[test]
fn the_source_is_checked_though_the_server_will_not_start() {
    let out = audit(&dir(), &["app", "--", "node", "absent.js"]);
    assert_eq!(out.code, 3, "{out}");
    expect_item(&out, 11, "fail", &["no Dockerfile"]);
    expect_item(&out, 3, "not-tested", &["could not be tested"]);
}

#[test]
fn no_runtime_is_blamed_for_its_own_doings() {
    for (name, permissions) in [("time", ""), ("memory", "write: [memory.jsonl]")] {
        let dir = TestDir::new();
        dir.write(
            "app/mcpassay.yaml",
            format!("audit: {{permissions: {{{}}}}}", permissions.replace('[', "[../")),
        );
        let server = outside::server(&dir, name, "stdio");
        let flags = ["--config", "app/mcpassay.yaml", "--allow-tool", "*"].into_iter();
        let out =
            audit(&dir, &flags.chain(server.target.iter().map(String::as_str)).collect::<Vec<_>>());
        expect_item(&out, 2, "pass", &["under strace"]);
    }
}

#[test]
fn a_profile_of_check_can_name_the_audit() {
    let dir = dir();
    dir.write("mcpassay.yaml", "servers: {local: {command: node, args: [app/server.mjs]}}\nprofiles: {ready: {gates: [smoke, audit]}}\naudit: {upstream: none}");
    let out = RunOutput::of(&mut dir.command(&[
        "check",
        "--profile",
        "ready",
        "--output",
        "json=record.json",
    ]));
    let out = out.with_record(&dir.path("record.json"));
    expect_item(&out, 3, "pass", &[]);
    expect_item(&out, 5, "manual", &["no limit was measured"]);
    expect_item(&out, 12, "pass", &["has no upstream"]);
    expect_item(&out, 15, "manual", &["Give it as audit.min_level"]);
}

#[test]
fn a_tool_that_no_scenario_calls_fails_unless_other_tests_may_cover_it() {
    let dir = dir();
    dir.write("app/mcpassay.yaml", "audit: {}");
    dir.write("app/mcp-tests/a.yaml", "name: a\nsteps: [{call: look_up}]");
    let run = |habits| with_habits(&dir, habits, "--config app/mcpassay.yaml");
    assert_eq!(run("").outcomes("audit-scenarios-cover-tools"), ["pass"]);
    assert_eq!(run("renamed").outcomes("audit-scenarios-cover-tools"), ["fail"]);
    dir.write("app/find.test.js", "test('find', () => {});");
    expect_item(&run("renamed"), 8, "fail", &["none calls find. Do other tests cover that?"]);
}

#[test]
fn few_calls_at_once_pass_for_a_limit_only_if_the_others_are_told_so() {
    for (habits, outcome) in
        [("limits", "pass"), ("blocks", "not-tested"), ("breaks", "not-tested"), ("", "fail")]
    {
        let out = with_habits(&dir(), habits, "--upstream-env API --only audit-caps-*");
        assert_eq!(out.outcomes("audit-caps-upstream-calls"), [outcome], "{habits}: {out}");
        assert!(
            super::item(&out, 5).to_string().contains("reached the upstream together"),
            "{habits}: {out}"
        );
    }
}

#[test]
fn what_was_not_seen_does_not_pass() {
    expect_item(&with_habits(&dir(), "", "--no-calls"), 3, "not-tested", &["no tool was called"]);

    let (dir, server) = (TestDir::new(), TestServer::testbed(&["--transport", "http"]));
    dir.write("mcpassay.yaml", "audit: {upstream: none}");
    let out = audit(&dir, &["--config", "mcpassay.yaml", &server.target[0]]);
    expect_item(&out, 12, "manual", &["neither a trace nor the code"]);
}
