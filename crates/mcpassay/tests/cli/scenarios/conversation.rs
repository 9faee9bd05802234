//! Notifications, questions, cancelling, tasks and parallel blocks, from one file in either era.

use super::{FILE, details, outcomes, test};
use crate::support::{TestDir, TestServer};

/// The scenarios whose names start with `not` must fail, and all others must pass.
const CONVERSATIONS: &str = r#"
scenarios:
  - name: basics
    steps:
      - { request: ping }
      - { request: ping, expect: { $.is_error: false } }
      - { request: tools/list, expect: { '$.result.tools[*].name': { contains: echo } } }
      - { read: 'testbed://orders/412', expect: { $.json.item: teapot } }
      - { prompt: review_order, with: { order_id: 1.10 }, expect: { $.text: { contains: '1.10' } } }
      - { call: region, with: { region: eu, shard: 1 } }
  - name: progress and logs
    steps:
      - call: report
        expect:
          $.progress[*].progress: [1, 2, 3]
          $.logs[*].level: [debug, info]
          $..level: [debug, info]
          $.notifications[*].method:
            in_order: [notifications/message, notifications/progress, notifications/message]
      - { call: report, log_level: info, expect: { '$.logs[*].level': [info] } }
  - name: not in that order
    steps: [{ call: report, timeout: 1s, expect: { '$.logs[*].level': { in_order: [info, debug] } } }]
  - name: changes
    steps:
      - subscribe: testbed://counter
      - call: change
        timeout: 30s
        expect:
          $.notifications:
            subset:
              - { method: notifications/tools/list_changed }
              - { method: notifications/resources/updated, params: { uri: 'testbed://counter' } }
      - call: change
      - wait: 1ms
        timeout: 30s
        expect: { '$.notifications[*].method': { contains: notifications/prompts/list_changed } }
  - name: answers
    steps:
      - call: ask_user
        answers: { elicitation: { accept: { name: no } } }
        expect: { $.text: 'Hello, no.', '$.asked[0].params.message': { contains: call you } }
      - { call: ask_user, answers: { elicitation: decline }, expect: { $.text: No name was given. } }
      - { call: ask_model, answers: { sampling: Tea for two. }, expect: { $.text: Tea for two. } }
      - { call: ask_roots, answers: { roots: [., 'file:///tmp'] }, expect: { $.text: { contains: 2 roots } } }
  - name: not asked
    steps: [{ call: report, answers: { elicitation: decline } }]
  - name: cancelling
    steps:
      - { call: slow, with: { ms: 600000 }, cancel_after: 300ms, expect: { $.cancelled: true } }
      - { read: 'testbed://slow-calls', retry: 30s, expect: { $.json.running: 0 } }
  - name: not in time to cancel
    steps: [{ call: report, cancel_after: 30s }]
  - name: tasks
    revisions: [2025-11-25, 2026-07-28]
    steps:
      - { call: task_only, expect: { $.text: The index was rebuilt., $.task.taskId: { type: string } } }
      - { call: task_ask, answers: { elicitation: { accept: { name: Ada } } }, expect: { $.text: { contains: Ada } } }
      - { call: slow, with: { ms: 40 }, task: true, expect: { $.task: { exists: true }, $.text: Waited 40 ms. } }
      - { call: slow, with: { ms: 600000 }, task: true, cancel_after: 3s }
      - { read: 'testbed://slow-calls', retry: 30s, expect: { $.json.running: 0 } }
  - name: side by side
    steps:
      - parallel:
          - { call: slow, with: { ms: 600000 }, cancel_after: 4s, expect: { '$.progress[*].total': 30000 } }
          - steps:
              - { read: 'testbed://slow-calls', retry: 4s, expect: { $.json.running: 1 } }
              - { call: report, expect: { $.progress: { length: 3 } }, save: { report: $.text } }
      - parallel:
          - { call: ask_user, answers: { elicitation: { accept: { name: A } } } }
          - { call: ask_user, answers: { elicitation: { accept: { name: '${report}' } } } }
        connections: separate
        expect: { '$.results[*].text': ['Hello, A.', 'Hello, One order was placed today..'] }
  - name: not in one branch
    steps: [{ parallel: [{ call: report }, { call: fail }] }]
"#;

fn converse(transport: &str, revision: &str) {
    let dir = TestDir::new();
    let server = TestServer::testbed(&["--transport", transport, "--replies", "sse"]);
    let out = dir.write(FILE, CONVERSATIONS).on(&server, &["test", "--revision", revision]);
    let results = details(&out)["scenarios"].as_array().unwrap();
    assert_eq!(results.len(), 11);
    for (result, (name, outcome)) in results.iter().zip(outcomes(&out)) {
        let expected = match name {
            "tasks" if revision < "2025-11-25" => "skipped",
            _ if name.starts_with("not") => "fail",
            _ => "pass",
        };
        assert_eq!(outcome, expected, "{result}");
    }
    assert_eq!(out.rules("error"), ["scenario-passes"], "{out}");
}

#[test]
fn modern_over_stdio() {
    converse("stdio", "2026-07-28");
}

#[test]
fn modern_over_http() {
    converse("http", "2026-07-28");
}

#[test]
fn legacy_over_stdio() {
    converse("stdio", "2025-11-25");
}

#[test]
fn legacy_over_http() {
    converse("http", "2025-11-25");
}

#[test]
fn legacy_over_sse() {
    converse("sse", "2025-06-18");
}

#[test]
fn a_reply_to_a_cancelled_call_can_be_forbidden() {
    let scenario = "steps: [{ call: slow, with: { ms: 600000 }, cancel_after: 200ms, expect: { $.result: { exists: false } } }]";
    test(&TestDir::new(), scenario, &[]).expect(0, &[]);
    let out = test(
        &TestDir::new(),
        &scenario.replace("expect", "timeout: 60s, expect"),
        &["--fault", "cancel-no-response"],
    );
    out.expect(1, &["$.result: expected nothing"]);
}

#[test]
fn a_flood_of_notifications_fails_the_step_that_counts_on_them() {
    let scenario = "steps: [{ call: report, expect: { $.logs: { not: { length: 0 } } } }]";
    let out = test(&TestDir::new(), scenario, &["--fault", "log-rate-limited"]);
    out.expect(1, &["at most 2,000 notifications"]);
}

#[test]
fn the_passive_rules_check_what_scenarios_bring_about() {
    let scenario = "steps: [{ call: add, with: { a: 1, b: 2 } }]";
    let out = test(&TestDir::new(), scenario, &["--fault", "tools-structured-conforms"]);
    assert_eq!(
        (out.rules("error"), outcomes(&out)),
        (vec!["tools-structured-conforms"], vec![("it", "pass")])
    );
}
