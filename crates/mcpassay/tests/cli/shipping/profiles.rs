//! `--profile`.

use crate::support::{RunOutput, TestDir, TestServer};

/// Each gate that the run planned, with `?` after one that it skipped.
fn gates(out: &RunOutput) -> String {
    let gates = out.record["gates"].as_array().unwrap().iter();
    let planned =
        gates.filter(|gate| !gate["summary"].as_str().unwrap().starts_with("judged only"));
    let name = |gate: &serde_json::Value| {
        format!(
            "{}{}",
            gate["name"].as_str().unwrap(),
            if gate["outcome"] == "skipped" { "?" } else { "" }
        )
    };
    planned.map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_profile_runs_its_gates_and_says_which_it_had_to_skip() {
    let (dir, server) = (TestDir::new(), TestServer::testbed(&["--tools", "2"]));
    dir.write("mcpassay.yaml", "fuzz: { cases: 20 }\nload: { rate: 20, duration: 1s }");
    for (profile, expected) in [
        ("dev", "smoke conformance lint"),
        ("ci", "smoke conformance lint security fuzz scenarios? diff?"),
        (
            "release",
            "smoke conformance lint security fuzz scenarios? load diff? latency? eval? audit",
        ),
        ("production", "smoke lint security diff?"),
    ] {
        let out = dir.on(&server, &["check", "--profile", profile, "--fail-on", "never"]);
        assert_eq!(gates(out.expect(0, &[])), expected, "{out}");
        assert_eq!(out.record["profile"], profile);
    }
    assert_eq!(gates(&dir.on(&server, &["check"])), "smoke conformance lint security");
}

#[test]
fn a_project_changes_and_adds_profiles() {
    let (dir, server) =
        (TestDir::new(), TestServer::testbed(&["--fault", "tools-structured-conforms"]));
    dir.write(
        "mcpassay.yaml",
        "rules: { tools-structured-conforms: note }
profiles:
  dev: { gates: [smoke], rules: { tools-structured-conforms: warning } }
  strict: { gates: [smoke], fail_on: note, only: [tools-structured-*] }",
    );
    let out = dir.on(&server, &["check", "--profile", "dev"]);
    assert_eq!(
        (gates(&out).as_str(), out.expect(0, &[]).rules("warning")),
        ("smoke", vec!["tools-structured-conforms"])
    );
    dir.on(&server, &["smoke", "--profile", "strict"])
        .expect(1, &["note[tools-structured-conforms]"]);
    dir.on(&server, &["check", "--profile", "strict", "--fail-on", "error"]).expect(0, &[]);
    dir.explore(&server, &["check", "--profile", "strikt"]).expect(2, &["did you mean \"strict\""]);
    dir.write("mcpassay.yaml", "profiles:\n  unused: { gates: [smok] }");
    dir.explore(&server, &["check"]).expect(2, &["mcpassay.yaml:2:21", "smoke"]);
}

#[test]
fn production_sends_nothing_malformed_and_calls_only_read_only_tools() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "tools: { allow: [create_note] }");
    let sent_under = |profile: &str| {
        let log = dir.path(profile);
        let server = TestServer::testbed(&["--log", log.to_str().unwrap()]);
        dir.on(&server, &["check", "--profile", profile, "--revision", "2025-11-25"])
            .expect(0, &[]);
        let sent = std::fs::read_to_string(log).unwrap();
        ["\"create_note\"", "no-such-method"].map(|word| sent.contains(word))
    };
    assert_eq!((sent_under("production"), sent_under("dev")), ([false; 2], [true; 2]));
    dir.run(&["fuzz", "--profile", "production", "--", "true"])
        .expect(2, &["only harmless probes"]);
}
