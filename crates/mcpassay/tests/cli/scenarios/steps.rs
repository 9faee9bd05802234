//! Steps, variables, retries and timeouts, and cleanup whatever happens.

use serde_json::json;

use super::{FILE, arguments, canned, journalled, outcomes, structured, test};
use crate::support::{Journal, TestDir};

#[test]
fn values_reach_the_server_as_the_user_meant_them() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "vars: { zip: 0150, size: 1 }").write(
        FILE,
        r#"
vars: { size: 3, label: "order ${id}" }
steps:
  - call: get
    with: { a: no, b: on, c: 007, d: 2026-01-01, e: 18446744073709551615, f: "1", g: 1:30, h: null }
    save:
      id: $.json.id
      lines: $.json.lines
      bay: { path: $.json.place, matches: 'bay (\d+)', as: number }
  - call: get
    with:
      typed: ["${id}", "${lines}", "${size}", "${zip}", "${bay}"]
      text: ["${label}", "${WHO}", "${nobody:-guest}", "$${id}"]
"#,
    );
    let result = structured(json!({"id": 7, "lines": [{"a": 1}], "place": "in bay 12"}));
    dir.on(&canned(&dir, &result), &["test", "--env", "WHO=42"]).expect(0, &[]);
    let first = json!({"a": "no", "b": "on", "c": "007", "d": "2026-01-01", "e": u64::MAX, "f": "1", "g": "1:30", "h": null});
    let second = json!({"typed": [7, [{"a": 1}], 3, "0150", 12], "text": ["order 7", "42", "guest", "${id}"]});
    assert_eq!(arguments(&dir), [first, second]);
}

#[test]
fn an_error_fails_a_step_unless_it_is_expected() {
    let scenario = "
scenarios:
  - { name: tool, steps: [{ call: fail, expect: { $.text: { contains: paper } } }] }
  - { name: protocol, steps: [{ read: 'testbed://nothing' }] }
  - { name: denied, steps: [{ read: 'testbed://nothing', expect: { $.is_error: false } }] }
  - { name: no error, steps: [{ call: report, expect: { $.is_error: true } }] }
  - { name: mistyped, steps: [{ call: reprot }] }
  - { name: meant, steps: [{ call: fail, expect: { $.is_error: true } }] }
  - { name: code, steps: [{ request: no/such, expect: { $.error.code: -32601 } }] }
";
    let out = test(&TestDir::new(), scenario, &[]);
    let verdicts: Vec<_> = outcomes(&out).iter().map(|(_, outcome)| *outcome).collect();
    assert_eq!(verdicts, ["fail", "fail", "fail", "fail", "fail", "pass", "pass"]);
    out.expect(1, &["answered with the tool error", "Did you mean \"report\"?"]);
    assert_eq!((out.rules("error"), out.rules("warning")), (vec!["scenario-passes"], vec![]));
}

#[test]
fn an_error_that_a_mistyped_name_would_bring_is_pointed_out() {
    let expecting = |tool| format!("steps: [{{ call: {tool}, expect: {{ $.is_error: true }} }}]");
    let out = test(&TestDir::new(), &expecting("get_ordr"), &[]);
    out.expect(0, &["warning[scenario-name-listed]", "did you mean \"get_order\"?"]);
    let out = test(&TestDir::new(), &expecting("get_nothing_at_all"), &[]);
    assert_eq!(out.outcomes("scenario-name-listed"), ["pass"]);
}

#[test]
fn a_step_is_retried_until_it_holds_or_its_attempts_are_used() {
    let counting = |attempts| {
        format!(
            "steps: [{{ call: change, retry: {{ attempts: {attempts}, every: 1ms }}, expect: {{ $.text: {{ contains: 3 times }} }} }}]"
        )
    };
    let dir = TestDir::new();
    test(&dir, &counting(9), &[]).expect(0, &[]);
    assert_eq!(Journal::on(&dir).called_tools().len(), 3);
    test(&TestDir::new(), &counting(2), &[]).expect(1, &["after 2 attempts", "changed 2 times"]);
    let never = "steps: [{ call: report, retry: 300ms, expect: { $.text: never } }]";
    test(&TestDir::new(), never, &[]).expect(1, &["expected \"never\""]);
}

const CLEANUP: &str = "
setup:
  - { call: add, with: { a: 1, b: 2 }, save: { sum: $.json.sum } }
cleanup:
  - { call: fail }
  - { call: delete_all, with: { id: '${later}' } }
  - { call: create_note, with: { text: 'undo ${sum} ${later:-nothing}' } }
";

fn with_cleanup(step: &str) -> String {
    format!("{CLEANUP}steps:\n  - {step}\n  - {{ call: report, save: {{ later: $.text }} }}")
}

#[test]
fn cleanup_runs_after_a_failure_a_timeout_a_hang_and_a_crash() {
    let echo = "{ call: echo, with: { text: hi }, timeout: 60s }";
    for (step, fault, complaint) in [
        ("{ call: get_order, with: { id: 1 } }", None, "There is no order 1"),
        (
            "{ call: slow, with: { ms: 600000 }, timeout: 200ms }",
            None,
            "did not answer within 200 ms",
        ),
        (
            "{ call: slow, with: { ms: 600000 }, timeout: 200ms }",
            Some("field-slow-tool-blocks-others"),
            "did not answer",
        ),
        (echo, Some("crash-on-call"), "exited"),
    ] {
        let dir = TestDir::new();
        let args = fault.map_or(vec![], |fault| vec!["--fault", fault]);
        test(&dir, &with_cleanup(step), &args).expect(1, &[complaint, "in cleanup, call fail"]);
        assert_eq!(Journal::on(&dir).called_tools()[2..], ["fail", "create_note"], "{step}");
        assert_eq!(arguments(&dir).last(), Some(&json!({"text": "undo 3 nothing"})));
        Journal::on(&dir).assert_no_process_left();
    }
}

#[cfg(unix)]
#[test]
fn cleanup_runs_after_an_interrupt_and_the_report_is_written() {
    use nix::sys::signal::{Signal, kill};

    let dir = TestDir::new();
    let scenario =
        with_cleanup("{ call: slow, with: { ms: 600000 } }").replace("  - { call: fail }\n", "");
    dir.write(FILE, scenario).write("mcp-tests/later.yaml", "steps: [{ call: change }]");
    let mut command = dir.command(&["test", "--timeout", "5m", "--output", "json=record.json"]);
    let child = command
        .args(&journalled(&dir, &[]).target)
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let journal = Journal::on(&dir);
    journal.wait_for_call("slow");
    kill(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let out = crate::support::RunOutput::from(child.wait_with_output().unwrap());
    let out = out.with_record(&dir.path("record.json"));
    out.expect(130, &[]);
    assert_eq!(journal.called_tools(), ["add", "slow", "create_note"]);
    assert_eq!(outcomes(&out), [("it", "skipped"), ("later", "skipped")]);
    journal.assert_no_process_left();
}

#[test]
fn each_case_is_a_scenario_with_its_own_values() {
    let scenario = "
name: sums
vars: { b: 1 }
cases:
  - { name: small, a: 1, sum: 2 }
  - { a: 2, b: 2, sum: 5 }
  - { a: -1, sum: 0 }
steps:
  - { call: add, with: { a: '${a}', b: '${b}' }, expect: { $.json.sum: '${sum}' } }
";
    let out = test(&TestDir::new(), scenario, &[]);
    assert_eq!(
        outcomes(&out),
        [("sums [small]", "pass"), ("sums [case 2]", "fail"), ("sums [case 3]", "pass")]
    );
    out.expect(1, &["expected 5, got 4", "--filter='^sums [case 2]$'"]);
}

#[test]
fn secrets_in_variables_and_saved_values_reach_no_report_or_snapshot() {
    let dir = TestDir::new();
    let scenario = "
vars: { api_key: hush-4f9a1c7e }
steps:
  - { call: get, save: { token: $.json.grant }, snapshot: true }
  - { call: get, with: { text: '${api_key} ${token}' }, expect: { $.text: '${api_key}' } }
";
    let server =
        canned(&dir, &structured(json!({"grant": "quiet-81b3d5f2", "echo": "hush-4f9a1c7e"})));
    let out = dir.write(FILE, scenario).on(&server, &["test", "--update"]);
    let stored = std::fs::read_to_string(dir.path("mcp-tests/it.snap.json")).unwrap();
    let all = format!("{}{}{stored}", out.expect(1, &[]).stdout, out.record);
    assert!(!all.contains("4f9a1c7e") && !all.contains("81b3d5f2"), "{all}");
}
