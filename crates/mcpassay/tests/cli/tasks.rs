//! Calling tools that run as tasks, in both designs.

use crate::support::{RunOutput, TestDir, TestServer};

const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

fn call(server: &TestServer, args: &[&str]) -> RunOutput {
    RunOutput::of(TestDir::new().command(&["call"]).args(args).args(&server.target))
}

#[test]
fn call_awaits_a_tool_that_runs_only_as_a_task() {
    for transport in ["stdio", "http"] {
        let server = TestServer::testbed(&["--transport", transport]);
        for revision in REVISIONS {
            // The second asks a question on the way, which is declined.
            for (tool, words) in
                [("task_only", "The index was rebuilt."), ("task_ask", "No name was given.")]
            {
                let out = call(&server, &[tool, "--revision", revision, "--format", "json"]);
                assert_eq!(out.code, 0, "{transport} {revision}: {out}");
                let result: serde_json::Value = serde_json::from_str(&out.stdout).unwrap();
                assert_eq!(result["content"][0]["text"], words, "{transport} {revision}: {out}");
            }
        }
    }
}

#[test]
fn the_result_inside_a_task_is_checked_like_a_plain_one() {
    let server = TestServer::testbed(&["--fault", "task-result-unstructured"]);
    for revision in REVISIONS {
        let out = TestDir::new()
            .on(&server, &["smoke", "--allow-tool", "task_only", "--revision", revision]);
        let found: Vec<_> = out
            .findings()
            .filter(|finding| finding["severity"] != "note")
            .map(|finding| [&finding["rule"], &finding["subject"]])
            .collect();
        assert_eq!(found, [["tools-structured-present", "tool task_only"]], "{out}");
    }
}

#[test]
fn a_task_that_never_ends_is_given_up_and_left_untested() {
    let (dir, server) = (TestDir::new(), TestServer::testbed::<&str>(&[]));
    dir.write("mcpassay.yaml", "fixtures: { task: { call: slow, with: { ms: 600000 } } }");
    let rule = "task-result-is-underlying";
    let out = dir.on(&server, &["check", "--only", rule, "--timeout", "3s"]);
    assert_eq!(out.outcomes(rule), ["not-tested"; 2], "{out}");
}

#[test]
fn a_callable_tool_that_supports_tasks_needs_no_fixture() {
    let server = TestServer::testbed(&["--fault", "task-cancel-terminal-code"]);
    let rule = "task-cancel-terminal-code";
    let out = TestDir::new().on(&server, &["check", "--only", rule, "--allow-tool", "task_only"]);
    assert_eq!(out.outcomes(rule), ["fail"], "{out}");
    let out = TestDir::new().on(&server, &["check", "--only", rule]);
    assert_eq!(out.outcomes(rule), ["not-tested"], "{out}");
}
