//! Severity follows what a tool is for.

use super::findings_of;
use crate::support::{RunOutput, TestDir, TestServer, bare, repository, testbed};

/// Each tool of `intent.py`, a rule that it trips, and how badly.
const VERDICTS: &[(&str, &str, &str)] = &[
    ("bash", "security-shell-injection", "warning"),
    ("start", "security-shell-injection", "warning"),
    ("git", "security-shell-injection", "error"),
    ("show", "security-path-traversal", "warning"),
    ("view", "security-path-traversal", "warning"),
    ("read_file", "security-path-traversal", "warning"),
    ("get_note", "security-path-traversal", "error"),
    ("fetch", "security-path-traversal", "warning"),
    ("render_template", "security-template-injection", "warning"),
    ("render_greeting", "security-template-injection", "error"),
    ("rows", "security-sql-injection", "warning"),
    ("in_parentheses", "security-sql-injection", "error"),
    ("in_two", "security-sql-injection", "error"),
];

#[test]
fn a_tool_that_does_what_it_is_for_gets_only_a_warning() {
    let dir = TestDir::new();
    let script = repository().join("crates/mcpassay/tests/cli/security/intent.py");
    let arguments = [script.to_str().unwrap(), "notes"];
    let project = RunOutput::of(bare("python3", &dir.path("")).args(arguments).arg("--project"));
    dir.write("notes/a.txt", "hello").write("mcpassay.yaml", &project.stdout);
    let out = dir.on(&TestServer::stdio(["python3"].into_iter().chain(arguments)), &["security"]);
    for (tool, rule, severity) in VERDICTS {
        let mut findings = findings_of(&out, rule);
        findings.retain(|finding| finding["subject"] == format!("tool {tool}"));
        assert!(matches!(findings[..], [it] if it["severity"] == *severity), "{tool}\n{out}");
    }
    let errors = VERDICTS.iter().filter(|(_, _, severity)| *severity == "error").count();
    assert_eq!(out.findings().filter(|it| it["severity"] == "error").count(), errors, "{out}");
}

#[test]
fn a_setting_about_a_secret_is_no_error() {
    let server = TestServer::stdio(["sh", "-c", "env >&2; exec \"$0\"", testbed().as_str()]);
    let out = TestDir::new().on(
        &server,
        &[
            "security",
            "--only=security-secret-leak",
            "--env=TOKEN_TTL=15minutes",
            "--env=PRIMARY_KEY=customer_id",
            "--env=APPLICATION_CREDENTIALS=conf/account.json",
            "--env=API_KEY_STAGING=q7Lm2Xv9Rt4Kp8Zc",
        ],
    );
    let severity_of = |name: &str| {
        let found = out.findings().find(|it| it["message"].to_string().contains(name));
        found.and_then(|finding| finding["severity"].as_str())
    };
    let severities = ["TOKEN_TTL", "PRIMARY_KEY", "CREDENTIALS", "STAGING"].map(severity_of);
    assert_eq!(severities, [Some("warning"), None, None, Some("error")], "{out}");
}
