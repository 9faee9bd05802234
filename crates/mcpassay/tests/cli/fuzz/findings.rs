//! Each rule is tripped by its problem alone, and each bug gives one shrunk finding.

use mcpassay_model::GateId;
use serde_json::{Value, json};

use super::{arguments, complaints, faulty, only_complaint};
use crate::support::{RunOutput, TestDir};

const FUZZ: [&str; 3] = ["fuzz", "--cases", "300"];

/// The rule, its problem, the severity, the smallest arguments, and what the `reproduce` command then shows.
#[rustfmt::skip]
fn table() -> Vec<(&'static str, &'static str, &'static str, Value, &'static str)> {
    vec![
        ("fuzz-no-crash", "crash-on-long-text", "error", json!({"text": "a".repeat(100)}), "exited with code 1"),
        ("fuzz-no-hang", "hang-on-empty-text", "error", json!({"text": ""}), "did not answer"),
        ("fuzz-no-internal-error", "trace-on-high-shard", "error", json!({"region": "", "shard": 501}), "Traceback"),
        ("fuzz-output-conforms", "text-sum-when-negative", "error", json!({"a": -1, "b": 0}), "/sum is a string"),
        ("fuzz-integers-exact", "field-rounds-integers", "warning", json!({"a": 9_007_199_254_740_993_u64, "b": 0}), "9007199254740992"),
        ("fuzz-text-intact", "field-garbles-utf8", "error", json!({"text": "ï"}), "Ã¯"),
        ("fuzz-invalid-refused", "unchecked-shard", "warning", json!({"region": "", "shard": -1}), "Shard -1"),
    ]
}

#[test]
fn every_rule_finds_its_fault_once_and_shrinks_it() {
    for rule in mcpassay_gates::rules().iter().filter(|rule| rule.gate == GateId::FUZZ) {
        assert!(table().iter().any(|row| row.0 == rule.id), "{} has no case", rule.id);
    }
    for (rule, fault, severity, smallest, shown) in table() {
        let dir = TestDir::new();
        let timeout: &[_] = if rule == "fuzz-no-hang" { &["--timeout", "4s"] } else { &[] };
        let out = dir.on(&faulty(&[fault], &[]), &[&FUZZ, timeout].concat());
        let finding = only_complaint(&out);
        assert_eq!([&finding["rule"], &finding["severity"]], [rule, severity], "{out}");
        assert_eq!(arguments(finding), smallest, "{out}");
        let json = smallest.to_string();
        assert!(finding["message"].as_str().unwrap().contains(&json), "{out}");
        assert!(finding["evidence"][0]["text"].as_str().unwrap().contains(&json), "{out}");

        let command = finding["reproduce"].as_str().unwrap();
        let command = command.replacen(" fuzz ", " fuzz --output json=again.json ", 1);
        let again = RunOutput::of(&mut dir.shell(&command)).with_record(&dir.path("again.json"));
        again.expect(out.code, &[shown]);
        assert_eq!(only_complaint(&again)["fingerprint"], finding["fingerprint"], "{again}");
    }
}

#[test]
fn every_rule_passes_on_the_correct_twin() {
    for setting in [
        &["--transport", "stdio"][..],
        &["--transport", "http"],
        &["--transport", "http", "--replies", "sse", "--revisions", "2025-11-25"],
        &["--transport", "sse"],
    ] {
        let out = TestDir::new().on(&faulty(&[], setting), &FUZZ);
        assert!(
            out.expect(0, &["300 cases"]).findings().all(|finding| finding["gate"] != "fuzz"),
            "{out}"
        );
        assert!(complaints(&out).is_empty(), "{out}");
        table()
            .iter()
            .for_each(|row| assert_eq!(out.outcomes(row.0), ["pass"], "{}: {out}", row.0));
    }
}

#[test]
fn two_bugs_in_one_tool_are_two_findings_whatever_the_seed() {
    let server = faulty(&["trace-on-high-shard", "internal-error-on-foreign-zone"], &[]);
    let found = ["1", "2"].map(|seed| {
        let out = TestDir::new().on(&server, &["fuzz", "--cases", "600", "--seed", seed]);
        let describe = |finding: &&Value| (finding["fingerprint"].clone(), arguments(finding));
        complaints(&out).iter().map(describe).collect::<Vec<_>>()
    });
    assert_eq!(found[0], found[1]);
    let smallest: Vec<_> = found[0].iter().map(|(_, arguments)| arguments.clone()).collect();
    assert_eq!(
        smallest,
        [json!({"region": "", "shard": 501}), json!({"region": "", "shard": 0, "zone": "ï"})]
    );
}

#[test]
fn a_profile_does_the_same_work_in_every_run() {
    let server = faulty(&["trace-on-high-shard", "text-sum-when-negative"], &[]);
    let runs = [(); 2].map(|()| {
        let out = TestDir::new().on(
            &server,
            &["check", "--profile", "ci", "--only", "fuzz-*", "--deny-tool", "{echo,get_order}"],
        );
        let found = complaints(&out).into_iter().map(|it| it["fingerprint"].clone());
        (found.collect::<Vec<_>>(), out.details("fuzz")["tools"].clone())
    });
    assert_eq!(runs[0].0.len(), 2);
    assert_eq!(runs[0], runs[1]);
}

#[test]
fn a_tool_that_always_fails_is_one_finding() {
    for (fault, rule) in
        [("crash-on-call", "fuzz-no-crash"), ("internal-error-on-call", "fuzz-no-internal-error")]
    {
        let out = TestDir::new().on(&faulty(&[fault], &[]), &FUZZ);
        assert_eq!(only_complaint(&out)["rule"], rule);
    }
}

#[test]
fn text_that_is_rejected_only_when_raw_is_found() {
    let out = TestDir::new().on(&faulty(&["reads-only-ascii"], &[]), &FUZZ);
    let finding = only_complaint(&out);
    assert_eq!(finding["rule"], "fuzz-text-intact");
    assert_eq!(arguments(finding), json!({"text": "ï"}));
}

#[test]
fn mere_conversion_is_a_note() {
    let out = TestDir::new().on(&faulty(&["converts-numbers"], &[]), &FUZZ);
    assert!(complaints(&out).is_empty(), "{out}");
    assert!(out.rules("note").contains(&"fuzz-invalid-refused"), "{out}");
}

#[test]
fn a_rate_limit_is_no_fault() {
    let server = faulty(&["rate-limited"], &["--transport", "http"]);
    let out = TestDir::new().on(&server, &["fuzz", "--cases", "2"]);
    assert!(complaints(out.expect(3, &["no tool answered"])).is_empty(), "{out}");
}

#[test]
fn the_passive_rules_still_check_the_traffic() {
    let out = TestDir::new().on(&faulty(&["lone-surrogate"], &[]), &FUZZ);
    assert_eq!(only_complaint(&out)["rule"], "rpc-utf8");
}

#[test]
fn a_tool_that_rejects_everything_is_barely_tested() {
    let out = TestDir::new().on(&faulty(&["refuses-everything"], &[]), &FUZZ);
    out.expect(0, &["barely tested", "tool echo", "tools.examples"]);
    assert!(complaints(&out).is_empty(), "{out}");
}

#[test]
fn the_faulty_demo_shows_its_bug_shrunk_and_no_other_twice() {
    let out = RunOutput::of(&mut TestDir::new().command(&["demo", "--faulty", "--format", "json"]));
    let out = RunOutput { record: out.json(), ..out };
    let of_fuzzing: Vec<_> = out.findings().filter(|finding| finding["gate"] == "fuzz").collect();
    assert_eq!(of_fuzzing.len(), 1, "{of_fuzzing:?}");
    assert_eq!(of_fuzzing[0]["subject"], "tool find_orders");
    assert_eq!(arguments(of_fuzzing[0]), json!({"customer": ""}));
}
