//! Servers that misbehave: each run ends by itself, with a record and with no process left.

use std::process::Stdio;

use mcpassay_testbed::faults;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Journal, RunOutput, TestDir, TestServer, outside, testbed};

fn check(name: &str, args: &[&str]) -> RunOutput {
    let (dir, fault) = (TestDir::new(), faults().find(|fault| fault.name == name).unwrap());
    let journal = Journal::on(&dir);
    let server =
        TestServer::testbed(&[fault.args(), vec!["--log".into(), journal.path().into()]].concat());
    let out = dir.on(&server, args);
    drop(server);
    journal.assert_no_process_left();
    out
}

#[test]
fn what_never_ends_meets_a_limit_that_the_user_can_set() {
    for (fault, limit, words) in [
        ("endless-line", "pages=10000", "a line of more than 64 MiB"),
        ("endless-body", "message_size=2MiB", "a body of more than 2 MiB"),
        ("endless-sse-event", "message_size=2MiB", "an event of more than 2 MiB"),
        ("endless-pages", "pages=50", "a next page after 50 pages"),
        ("endless-fat-pages", "items=1500", "more than 1,500 tools"),
        ("notification-flood", "notifications=500", "more than 500 messages"),
        ("request-flood", "notifications=500", "more than 500 messages"),
        ("stdout-flood", "notifications=500", "more than 500 messages"),
        ("endless-rounds", "rounds=5", "after 5 rounds"),
        ("deep-nesting", "depth=4096", "more than 4096 levels"),
        ("ref-bomb", "pages=10000", "subschemas"),
    ] {
        check(fault, &["check", "--limit", limit])
            .expect(1, &["smoke-within-limits", words, "--limit"]);
    }
}

#[test]
fn silence_ends_at_the_timeout() {
    check("silence", &["check", "--timeout", "1s"]).expect(3, &["did not answer within 1 s"]);
}

#[test]
fn keep_alives_do_not_extend_the_timeout() {
    check("endless-sse-comments", &["smoke", "--timeout", "3s"])
        .expect(1, &["rpc-request-answered"]);
}

#[test]
fn progress_extends_the_timeout() {
    let out = check("progress-for-3s", &["smoke", "--timeout", "2500ms"]);
    assert_eq!(out.expect(0, &[]).outcomes("rpc-request-answered"), ["pass"]);
}

#[test]
fn progress_cannot_extend_the_timeout_for_ever() {
    check("endless-progress", &["smoke", "--timeout", "2s"])
        .expect(1, &["reported progress for 20 s"]);
}

#[test]
fn a_crash_or_a_hang_spoils_only_its_own_tool() {
    for (fault, rule) in
        [("crash-on-call", "smoke-no-crash"), ("hang-on-call", "rpc-request-answered")]
    {
        let out = check(fault, &["smoke", "--timeout", "4s"]);
        assert_eq!(out.rules("error"), [rule], "{out}");
        assert_eq!(out.outcomes("tools-structured-conforms"), ["pass"], "{out}");
    }
}

#[test]
fn a_costly_pattern_is_given_up_on() {
    check("pathological-pattern", &["check"])
        .expect(0, &["smoke-within-limits", "could not be checked"]);
}

#[test]
fn a_server_that_will_not_leave_is_killed_with_its_children() {
    for (fault, rule) in [
        ("ignores-sigterm", "smoke-stops-on-sigterm"),
        ("leaves-detached-child", "smoke-no-orphans"),
    ] {
        check(fault, &["smoke"]).expect(0, &[rule]);
    }
}

#[test]
fn control_codes_reach_no_output() {
    let dir = TestDir::new();
    let server = TestServer::testbed(&["--fault", "control-codes"]);
    let formats = ["human", "json", "junit", "sarif", "markdown", "github"]
        .map(|format| vec!["smoke", "-v", "--format", format]);
    let others = [
        vec!["list", "-v"],
        vec!["list", "--format", "json"],
        vec!["call", "echo", "--args", r#"{"text":"a"}"#, "--trace"],
    ];
    for args in formats.iter().chain(&others) {
        let out = dir.explore(&server, args);
        let output = format!("{}{}", out.stdout, out.stderr);
        assert!(output.contains("owned"), "{args:?} shows nothing of the server's text: {out}");
        assert!(
            !output.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r', '\0']),
            "{args:?}: {out}"
        );
        assert!(
            !output.lines().any(|line| line.trim_start().starts_with("::error::forged")),
            "{args:?}: {out}"
        );
    }
}

#[test]
fn large_but_lawful_servers_pass() {
    for fault in ["huge-text", "huge-structured"] {
        let out = check(fault, &["smoke", "--timeout", "2m"]);
        assert_eq!(out.expect(0, &[]).rules("warning"), [""; 0], "{out}");
    }
    let out = TestDir::new().on(
        &TestServer::testbed(&["--tools", "5000", "--page-size", "5000"]),
        &["smoke", "--no-calls", "--revision", "2026-07-28", "--timeout", "2m"],
    );
    assert_eq!(out.expect(0, &[]).record["gates"][0]["details"]["tools"], 5000);
}

#[test]
fn an_interrupt_stops_the_children_and_writes_the_partial_report() {
    let port = outside::free_port();
    let url = format!("http://127.0.0.1:{port}/mcp");
    for (signal, over_http) in [(Signal::SIGINT, false), (Signal::SIGTERM, true)] {
        let dir = TestDir::new();
        let journal = Journal::on(&dir);
        let mut command =
            dir.command(&["check", "--timeout", "5m", "--output", "json=record.json"]);
        command.args(over_http.then_some(&url)).args(["--", &testbed(), "--log", journal.path()]);
        command.args([
            "--fault",
            "hang-on-call",
            "--fault",
            "ignores-sigterm",
            "--fault",
            "leaves-detached-child",
        ]);
        command.args(if over_http { vec!["--transport", "http", "--port", &port] } else { vec![] });
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        journal.wait_for_call("echo");
        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();

        let out = RunOutput::from(child.wait_with_output().unwrap())
            .with_record(&dir.path("record.json"));
        assert_eq!(out.expect(130, &["nterrupted"]).record["interrupted"], true);
        assert_eq!(out.outcomes("tools-input-schema-object"), ["pass"]);
        journal.assert_no_process_left();
    }
}
