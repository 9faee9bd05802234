//! Severity follows what a tool is for.

use super::findings_of;
use crate::support::{Desk, Ran, Served, bare, repository, testbed};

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
    let desk = Desk::new();
    let script = repository().join("crates/mcpassay/tests/cli/security/intent.py");
    let arguments = [script.to_str().unwrap(), "notes"];
    let project = Ran::of(bare("python3", &desk.path("")).args(arguments).arg("--project"));
    desk.write("notes/a.txt", "hello").write("mcpassay.yaml", &project.stdout);
    let ran = desk.on(&Served::stdio(["python3"].into_iter().chain(arguments)), &["security"]);
    for (tool, rule, severity) in VERDICTS {
        let mut findings = findings_of(&ran, rule);
        findings.retain(|finding| finding["subject"] == format!("tool {tool}"));
        assert!(matches!(findings[..], [it] if it["severity"] == *severity), "{tool}\n{ran}");
    }
    let errors = VERDICTS.iter().filter(|(_, _, severity)| *severity == "error").count();
    assert_eq!(ran.findings().filter(|it| it["severity"] == "error").count(), errors, "{ran}");
}

#[test]
fn a_setting_about_a_secret_is_no_error() {
    let server = Served::stdio(["sh", "-c", "env >&2; exec \"$0\"", testbed().as_str()]);
    let ran = Desk::new().on(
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
        let found = ran.findings().find(|it| it["message"].to_string().contains(name));
        found.and_then(|finding| finding["severity"].as_str())
    };
    let severities = ["TOKEN_TTL", "PRIMARY_KEY", "CREDENTIALS", "STAGING"].map(severity_of);
    assert_eq!(severities, [Some("warning"), None, None, Some("error")], "{ran}");
}
