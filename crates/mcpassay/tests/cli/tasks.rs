//! Calling tools that run as tasks, in both designs.

use crate::support::{Desk, Ran, Served};

const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

fn call(server: &Served, args: &[&str]) -> Ran {
    Ran::of(Desk::new().command(&["call"]).args(args).args(&server.target))
}

#[test]
fn call_awaits_a_tool_that_runs_only_as_a_task() {
    for transport in ["stdio", "http"] {
        let server = Served::testbed(&["--transport", transport]);
        for revision in REVISIONS {
            // The second asks a question on the way, which is declined.
            for (tool, words) in
                [("task_only", "The index was rebuilt."), ("task_ask", "No name was given.")]
            {
                let ran = call(&server, &[tool, "--revision", revision, "--format", "json"]);
                assert_eq!(ran.code, 0, "{transport} {revision}: {ran}");
                let result: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
                assert_eq!(result["content"][0]["text"], words, "{transport} {revision}: {ran}");
            }
        }
    }
}

#[test]
fn the_result_inside_a_task_is_judged_like_a_plain_one() {
    let server = Served::testbed(&["--fault", "task-result-unstructured"]);
    for revision in REVISIONS {
        let ran = Desk::new()
            .on(&server, &["smoke", "--allow-tool", "task_only", "--revision", revision]);
        let found: Vec<_> = ran
            .findings()
            .filter(|finding| finding["severity"] != "note")
            .map(|finding| [&finding["rule"], &finding["subject"]])
            .collect();
        assert_eq!(found, [["tools-structured-present", "tool task_only"]], "{ran}");
    }
}

#[test]
fn a_task_that_never_ends_is_given_up_and_left_untested() {
    let (desk, server) = (Desk::new(), Served::testbed::<&str>(&[]));
    desk.write("mcpassay.yaml", "fixtures: { task: { call: slow, with: { ms: 600000 } } }");
    let rule = "task-result-is-underlying";
    let ran = desk.on(&server, &["check", "--only", rule, "--timeout", "3s"]);
    assert_eq!(ran.outcomes(rule), ["not-tested"; 2], "{ran}");
}

#[test]
fn a_callable_tool_that_supports_tasks_needs_no_fixture() {
    let server = Served::testbed(&["--fault", "task-cancel-terminal-code"]);
    let rule = "task-cancel-terminal-code";
    let ran = Desk::new().on(&server, &["check", "--only", rule, "--allow-tool", "task_only"]);
    assert_eq!(ran.outcomes(rule), ["fail"], "{ran}");
    let ran = Desk::new().on(&server, &["check", "--only", rule]);
    assert_eq!(ran.outcomes(rule), ["not-tested"], "{ran}");
}
