//! Scenarios that would pass on a broken server.

use super::*;

#[test]
fn a_scenario_that_checks_nothing_is_skipped() {
    let dir = TestDir::new();
    for (steps, reason) in [
        ("[{ wait: 1ms }]", "none of its steps checks the server"),
        ("[{ wait: 1ms, expect: { $.ms: { gte: 1 } } }]", "none of its steps checks the server"),
        ("[{ request: notifications/initialized }]", "none of its steps checks the server"),
        ("[{ wait: 1ms }, { call: report, skip: later }]", "later"),
        ("[{ parallel: [{ wait: 1ms }, { call: report, skip: later }] }]", "later"),
    ] {
        let out = test(&dir, &format!("steps: {steps}"), &[]);
        assert_eq!(outcomes(out.expect(3, &[reason])), [("it", "skipped")]);
    }
    test(&dir, "steps: [{ wait: 1ms, expect: { $.progress: { length: 0 } } }]", &[]).expect(0, &[]);
}

#[test]
fn only_an_expectation_that_asks_for_an_error_lets_one_through() {
    let dir = TestDir::new();
    let failure = json!({"isError": true, "content": [{"type": "text", "text": "no database"}]});
    let server = canned(&dir, &failure);
    for (expect, code) in [
        ("$.error: { exists: false }", 1),
        ("$.error.code: { not: { exists: true } }", 1),
        ("$.is_error: { exists: true }", 1),
        ("$.is_error: { not: null }", 1),
        ("$.is_error.code: { exists: false }", 1),
        ("$.is_error: true, $.error: { exists: false }", 0),
        ("$.result.isError: true", 0),
        ("$.is_error: { type: boolean }", 0),
    ] {
        dir.write(FILE, format!("steps: [{{ call: get, expect: {{ {expect} }} }}]"));
        dir.on(&server, &["test"]).expect(code, &["no database"][..code as usize]);
    }
}

#[test]
fn an_error_of_a_tool_that_is_not_there_proves_nothing_unless_that_is_meant() {
    let warnings = |step: &str| {
        let out = test(&TestDir::new(), &format!("steps: [{step}]"), &[]);
        out.expect(0, &[]).rules("warning").join(" ")
    };
    assert_eq!(warnings("{ call: refund, expect: { $.is_error: true } }"), "scenario-name-listed");
    assert_eq!(warnings("{ call: no_such_tool, expect: { $.is_error: true } }"), "");
    assert_eq!(warnings("{ call: refund, expect: { $.error.code: -32602 } }"), "");
}

#[test]
fn only_steps_that_were_sent_are_coverage() {
    let steps = "steps:
      - { call: add, skip: true }
      - { call: report, expect: { $.text: wrong } }
      - { call: echo, with: { text: a } }";
    let out = test(&TestDir::new(), steps, &[]);
    assert_eq!(details(&out)["coverage"]["tools"]["covered"], 1, "{out}");
}
