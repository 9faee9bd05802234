//! Which tools are called, and with what.

use serde_json::json;

use crate::support::{Journal, RunOutput, TestDir, TestServer};

const WRITERS: [&str; 7] =
    ["delete_all", "create_note", "slow", "fail", "task_only", "task_ask", "change"];

/// Runs on the testbed, and gives the tools that it was asked to run, whatever the case of their names.
fn called(dir: &TestDir, args: &[&str], server_args: &[&str]) -> (RunOutput, Vec<String>) {
    let journal = Journal::on(dir);
    let out =
        dir.on(&TestServer::testbed(&[server_args, &["--log", journal.path()]].concat()), args);
    (out, journal.called_tools().iter().map(|name| name.to_lowercase()).collect())
}

fn untested(out: &RunOutput, subject: &str) -> serde_json::Value {
    let mut entries = out.record["not_tested"].as_array().unwrap().iter();
    entries.find(|entry| entry["subject"] == subject).cloned().unwrap_or_default()
}

#[test]
fn a_tool_that_is_not_marked_read_only_is_never_called() {
    for transport in ["stdio", "http", "sse"] {
        let dir = TestDir::new();
        // An example says how to call a tool, not that it may be called.
        dir.write("mcpassay.yaml", "tools: { examples: { create_note: [{ text: hi }] } }");
        let (out, called) =
            called(&dir, &["check", "--revision", "all"], &["--transport", transport]);
        assert!(called.contains(&"echo".to_owned()), "{out}");
        for writer in WRITERS {
            assert!(!called.contains(&writer.to_owned()), "{writer} was called over {transport}");
            assert_eq!(untested(&out, &format!("tool {writer}"))["reason"], "not marked read-only");
        }
    }
}

#[test]
fn allowing_adds_tools_and_denying_beats_everything() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "tools: { allow: ['delete_*'], deny: [add] }");
    let (_, called) =
        called(&dir, &["smoke", "--allow-tool", "create_*", "--deny-tool", "delete_all"], &[]);
    let count = |name| called.iter().filter(|called| *called == name).count();
    // A read-only tool is called in both eras, and one that writes only once.
    assert_eq!(
        [count("echo"), count("create_note"), count("delete_all"), count("add")],
        [2, 1, 0, 0]
    );
}

#[test]
fn no_calls_sends_no_tool_call_at_all() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", include_str!("testbed.yaml"));
    let (out, called) =
        called(&dir, &["check", "--no-calls", "--allow-tool", "*"], &["--transport", "http"]);
    assert_eq!((out.code, called), (0, vec![]), "{out}");
    assert_eq!(out.outcomes("smoke-tool-works"), ["not-tested", "not-tested"]);
}

#[test]
fn an_honest_rejection_is_not_a_failure_until_the_user_gives_the_arguments() {
    let dir = TestDir::new();
    let (out, _) = called(&dir, &["smoke"], &[]);
    out.expect(0, &["tool get_order: rejected the generated arguments", "tools.examples"]);

    dir.write("mcpassay.yaml", "tools: { examples: { get_order: [{ id: 412 }] } }");
    let (out, _) = called(&dir, &["smoke"], &[]);
    assert_eq!((out.code, untested(&out, "tool get_order")), (0, json!(null)), "{out}");

    dir.write("mcpassay.yaml", "tools: { examples: { get_order: [{ id: 9 }] } }");
    called(&dir, &["smoke"], &[]).0.expect(1, &["smoke-tool-works", "tools.examples"]);
}

#[test]
fn requests_for_input_are_answered_in_both_eras_on_every_transport() {
    for (transport, revision) in [
        ("stdio", "2026-07-28"),
        ("stdio", "2025-06-18"),
        ("http", "2026-07-28"),
        ("http", "2025-11-25"),
        ("sse", "2025-11-25"),
    ] {
        let server = TestServer::testbed(&["--transport", transport]);
        for tool in ["ask_user", "ask_model", "ask_roots"] {
            let out = TestDir::new()
                .explore(&server, &["call", tool, "--revision", revision, "--format", "json"]);
            assert!(
                out.expect(0, &[]).json()["content"].is_array(),
                "{tool} over {transport} in {revision}: {out}"
            );
        }
    }
}

#[test]
fn call_sends_its_arguments_exactly_and_keeps_big_integers() {
    let server = TestServer::testbed(&["--fault", "big-integers"]);
    let arguments = r#"{"b": 9007199254740993, "a": 1.0e0}"#;
    let out = TestDir::new()
        .explore(&server, &["call", "add", "--args", arguments, "--trace", "--format", "json"]);
    assert!(out.stderr.contains(arguments), "{out}");

    let out = TestDir::new()
        .explore(&server, &["call", "add", "--args", r#"{"a":1,"b":2}"#, "--format", "json"]);
    assert_eq!(
        out.expect(0, &[]).json()["structuredContent"],
        json!({"sum": i64::MAX, "limit": u64::MAX})
    );
}

#[test]
fn call_mirrors_arguments_into_headers() {
    let server = TestServer::testbed(&["--transport", "http"]);
    let args = ["call", "region", "--args", r#"{"region":"Tromsø","shard":7}"#, "--trace"];
    TestDir::new()
        .explore(&server, &args)
        .expect(0, &["=?base64?VHJvbXPDuA==?=", "mcp-name: region"]);
}

#[test]
fn call_tells_failure_from_misuse() {
    let (dir, server) = (TestDir::new(), TestServer::testbed::<&str>(&[]));
    dir.explore(&server, &["call", "delete_all"]).expect(0, &[]);
    dir.explore(&server, &["call", "fail"]).expect(1, &["reported an error"]);
    dir.explore(&server, &["call", "ecko"]).expect(1, &["did you mean \"echo\"?"]);
    dir.explore(&server, &["call", "echo", "--args", "{text: 1}"])
        .expect(2, &["not valid JSON", "line 1 column 2"]);
    dir.explore(&server, &["call", "echo", "--args", "[]"]).expect(2, &["JSON object"]);
    dir.explore(&server, &["call", "delete_all", "--deny-tool", "delete_*"])
        .expect(2, &["was not called"]);
}
