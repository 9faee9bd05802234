use std::net::TcpListener;

use super::{audit, expect_item};
use crate::support::{Desk, Ran, Served, outside};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("app/server.mjs", include_str!("habits.mjs")).write("private/notes.txt", "");
    desk
}

fn with_habits(desk: &Desk, habits: &str, flags: &str) -> Ran {
    let line = format!("--env HABITS={habits} {flags} -- node app/server.mjs");
    audit(desk, &line.split_whitespace().collect::<Vec<_>>())
}

#[test]
fn what_it_touches_is_held_to_its_permissions() {
    let (desk, other) = (desk(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = other.local_addr().unwrap().port();
    let with = |habits, permissions: &str| {
        desk.write("app/mcpassay.yaml", format!("audit: {{permissions: {{{permissions}}}}}"));
        with_habits(&desk, habits, &format!("--config app/mcpassay.yaml --env OTHER={port}"))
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
        &with_habits(&desk, "reads", ""),
        2,
        "manual",
        &["private/notes.txt", "documented feature"],
    );
}

#[test]
fn waiting_out_a_limit_passes_and_a_key_in_an_error_does_not() {
    let flags = "--upstream-env API --env API_TOKEN=k3y-made-up-for-this --only audit-secret-leaked --only audit-backs-off";
    let ran = with_habits(&desk(), "waits,leaks", flags);
    assert_eq!(ran.outcomes("audit-backs-off"), ["pass"], "{ran}");
    ran.expect(1, &["error message holds the value of API_TOKEN", "refused the key ***"]);
    assert!(!ran.record.to_string().contains("k3y-made-up"));
}

#[test]
fn a_crash_or_a_vague_error_in_an_outage_is_only_a_warning() {
    let desk = desk();
    let ran = with_habits(&desk, "vague", "--upstream-env API --only audit-error-*");
    expect_item(&ran, 6, "fail", &["says only \\\"Something went wrong\\\""]);
    let ran = with_habits(
        &desk,
        "crashes",
        "--upstream-env API --timeout 5s --only audit-outage-survived",
    );
    expect_item(&ran, 12, "fail", &["answers 503, the server exited"]);
    assert_eq!(ran.code, 0);
}

#[test]
fn the_health_route_must_show_an_outage() {
    for (habits, outcome) in [("", "pass"), ("cheerful", "fail")] {
        let port = outside::free_port();
        let flags = format!(
            "http://127.0.0.1:{port}/mcp --env PORT={port} --upstream-env API --only audit-health-*"
        );
        let ran = with_habits(&desk(), habits, &flags);
        assert_eq!(ran.outcomes("audit-health-shows-outage"), [outcome], "{ran}");
    }
}

#[test]
fn a_breaking_change_needs_a_major_version() {
    let desk = desk();
    desk.run(&["snapshot", "--save", "app/snapshot.json", "--", "node", "app/server.mjs"])
        .expect(0, &[]);
    desk.write("app/mcpassay.yaml", "snapshot: snapshot.json");
    for (habits, outcome) in [("renamed", "fail"), ("renamed,major", "pass")] {
        let ran = with_habits(&desk, habits, "--config app/mcpassay.yaml");
        assert_eq!(ran.outcomes("audit-breaking-needs-major"), [outcome], "{ran}");
    }
}

#[test]
fn a_server_of_both_eras_has_not_dropped_the_one_that_was_not_opened() {
    let (desk, server) = (Desk::new(), Served::testbed(&["--tools", "2"]));
    desk.write("mcpassay.yaml", "snapshot: snapshot.json");
    desk.explore(&server, &["snapshot"]).expect(0, &[]);
    let rule = "audit-breaking-needs-major";
    let ran = desk.on(&server, &["audit", "--config", "mcpassay.yaml", "--only", rule]);
    assert_eq!(ran.outcomes(rule), ["pass"], "{ran}");
}

#[test]
fn a_server_that_we_did_not_start_shows_less() {
    let server = Served::testbed(&["--transport", "http"]);
    let ran = audit(&Desk::new(), &[&server.target[0]]);
    assert_eq!(ran.code, 0, "{ran}");
    expect_item(&ran, 1, "not-tested", &["needs the source"]);
    expect_item(&ran, 2, "not-tested", &["cannot trace it"]);
    expect_item(&ran, 6, "pass", &[]);
    expect_item(&ran, 7, "not-tested", &["out of sight"]);
}

#[test]
fn the_source_is_judged_though_the_server_will_not_start() {
    let ran = audit(&desk(), &["app", "--", "node", "absent.js"]);
    assert_eq!(ran.code, 3, "{ran}");
    expect_item(&ran, 11, "fail", &["no Dockerfile"]);
    expect_item(&ran, 3, "not-tested", &["could not be tested"]);
}

#[test]
fn no_runtime_is_blamed_for_its_own_doings() {
    for (name, permissions) in [("time", ""), ("memory", "write: [memory.jsonl]")] {
        let desk = Desk::new();
        desk.write(
            "app/mcpassay.yaml",
            format!("audit: {{permissions: {{{}}}}}", permissions.replace('[', "[../")),
        );
        let server = outside::server(&desk, name, "stdio");
        let flags = ["--config", "app/mcpassay.yaml", "--allow-tool", "*"].into_iter();
        let ran = audit(
            &desk,
            &flags.chain(server.target.iter().map(String::as_str)).collect::<Vec<_>>(),
        );
        expect_item(&ran, 2, "pass", &["under strace"]);
    }
}

#[test]
fn a_profile_of_check_can_name_the_audit() {
    let desk = desk();
    desk.write("mcpassay.yaml", "servers: {local: {command: node, args: [app/server.mjs]}}\nprofiles: {ready: {gates: [smoke, audit]}}\naudit: {upstream: none}");
    let ran = Ran::of(&mut desk.command(&[
        "check",
        "--profile",
        "ready",
        "--output",
        "json=record.json",
    ]));
    let ran = ran.with_record(&desk.path("record.json"));
    expect_item(&ran, 3, "pass", &[]);
    expect_item(&ran, 5, "manual", &["no limit was measured"]);
    expect_item(&ran, 12, "pass", &["has no upstream"]);
    expect_item(&ran, 15, "manual", &["Give it as audit.min_level"]);
}

#[test]
fn a_tool_that_no_scenario_calls_fails_unless_other_tests_may_cover_it() {
    let desk = desk();
    desk.write("app/mcpassay.yaml", "audit: {}");
    desk.write("app/mcp-tests/a.yaml", "name: a\nsteps: [{call: look_up}]");
    let run = |habits| with_habits(&desk, habits, "--config app/mcpassay.yaml");
    assert_eq!(run("").outcomes("audit-scenarios-cover-tools"), ["pass"]);
    assert_eq!(run("renamed").outcomes("audit-scenarios-cover-tools"), ["fail"]);
    desk.write("app/find.test.js", "test('find', () => {});");
    expect_item(&run("renamed"), 8, "fail", &["none calls find. Do other tests cover that?"]);
}

#[test]
fn few_calls_at_once_pass_for_a_limit_only_if_the_others_are_told_so() {
    for (habits, outcome) in
        [("limits", "pass"), ("blocks", "not-tested"), ("breaks", "not-tested"), ("", "fail")]
    {
        let ran = with_habits(&desk(), habits, "--upstream-env API --only audit-caps-*");
        assert_eq!(ran.outcomes("audit-caps-upstream-calls"), [outcome], "{habits}: {ran}");
        assert!(
            super::item(&ran, 5).to_string().contains("reached the upstream together"),
            "{habits}: {ran}"
        );
    }
}

#[test]
fn what_was_not_seen_does_not_pass() {
    expect_item(&with_habits(&desk(), "", "--no-calls"), 3, "not-tested", &["no tool was called"]);

    let (desk, server) = (Desk::new(), Served::testbed(&["--transport", "http"]));
    desk.write("mcpassay.yaml", "audit: {upstream: none}");
    let ran = audit(&desk, &["--config", "mcpassay.yaml", &server.target[0]]);
    expect_item(&ran, 12, "manual", &["neither a trace nor the code"]);
}
