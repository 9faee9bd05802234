//! `check` on servers that other people wrote. Each error here was confirmed on the wire and in the
//! specification, and any other is a false alarm.

use crate::support::{RunOutput, TestDir, outside};

const DUAL_ERA: &[&str] = &["2026-07-28", "2025-11-25"];
const LEGACY: &[&str] = &["2025-11-25"];
const UNKNOWN_TOOL: &str = "tools-unknown-is-protocol-error";
const VERSION_HEADER: &str = "header-version-matches-body";
const STDIO_NOTES: &[&str] = &["page-invalid-cursor-code", "rpc-parse-error"];

fn check(name: &str, transport: &str, revisions: &[&str], errors: &[&str]) -> RunOutput {
    let dir = TestDir::new();
    let out = dir.on(&outside::server(&dir, name, transport), &["check"]);
    assert_eq!(out.rules("error"), errors, "{out}");
    assert_eq!(out.code, i32::from(!errors.is_empty()), "{out}");
    assert_eq!(out.record["server"]["transport"], transport, "{out}");
    assert_eq!(out.record["server"]["revisions"], serde_json::json!(revisions), "{out}");
    assert!(out.record["gates"][0]["details"]["tools"].as_u64() > Some(0), "{out}");
    out
}

/// An author who has only followed an SDK's README should not be buried in warnings.
fn check_minimal(name: &str, transport: &str, revisions: &[&str], errors: &[&str]) -> RunOutput {
    let out = check(name, transport, revisions, errors);
    let warnings = out
        .findings()
        .filter(|finding| finding["gate"] == "conformance" && finding["severity"] == "warning");
    assert!(warnings.count() <= 3, "{out}");
    assert!(out.outcomes("smoke-tool-works").iter().all(|outcome| *outcome == "pass"), "{out}");
    out
}

/// The known departures that are no errors, each at its severity.
fn assert_found(out: &RunOutput, warnings: &[&str], notes: &[&str]) {
    for (severity, rules) in [("warning", warnings), ("note", notes)] {
        let found = out.rules(severity);
        assert!(rules.iter().all(|rule| found.contains(rule)), "{severity}s {rules:?}: {out}");
    }
}

#[test]
fn everything_over_stdio() {
    assert_found(&check("everything", "stdio", LEGACY, &[]), &[UNKNOWN_TOOL], STDIO_NOTES);
}

#[test]
fn everything_over_http() {
    check("everything", "http", LEGACY, &["http-origin-rejected", "http-session-ended-404"]);
}

#[test]
fn everything_over_sse() {
    check("everything", "sse", LEGACY, &["http-origin-validated"]);
}

#[test]
fn filesystem() {
    assert_found(&check("filesystem", "stdio", LEGACY, &[]), &[UNKNOWN_TOOL], STDIO_NOTES);
}

#[test]
fn memory() {
    let out = check("memory", "stdio", LEGACY, &[]);
    assert_found(&out, &[UNKNOWN_TOOL], STDIO_NOTES);
    assert_found(
        &out,
        &[],
        &["tools-malformed-is-protocol-error", "resources-not-found-legacy-code"],
    );
}

#[test]
fn time() {
    assert_found(&check("time", "stdio", DUAL_ERA, &[]), &[], STDIO_NOTES);
}

#[test]
fn git() {
    assert_found(&check("git", "stdio", DUAL_ERA, &[]), &[], STDIO_NOTES);
}

#[test]
fn typescript_sdk_over_stdio() {
    assert_found(
        &check_minimal("typescript-sdk", "stdio", DUAL_ERA, &[]),
        &["stateless-version-not-remembered"],
        STDIO_NOTES,
    );
}

#[test]
fn typescript_sdk_over_http() {
    check_minimal("typescript-sdk", "http", DUAL_ERA, &[]);
}

#[test]
fn python_sdk_over_stdio() {
    assert_found(
        &check_minimal("python-sdk", "stdio", DUAL_ERA, &[]),
        &[UNKNOWN_TOOL],
        STDIO_NOTES,
    );
}

#[test]
fn python_sdk_over_http() {
    assert_found(&check_minimal("python-sdk", "http", DUAL_ERA, &[]), &[VERSION_HEADER], &[]);
}

#[test]
fn python_sdk_over_sse() {
    check_minimal("python-sdk", "sse", LEGACY, &[]);
}

#[test]
fn fastmcp_over_stdio() {
    assert_found(&check_minimal("fastmcp", "stdio", DUAL_ERA, &[]), &[UNKNOWN_TOOL], STDIO_NOTES);
}

#[test]
fn fastmcp_over_http() {
    assert_found(&check_minimal("fastmcp", "http", DUAL_ERA, &[]), &[VERSION_HEADER], &[]);
}

#[test]
fn fastmcp_over_sse() {
    check_minimal("fastmcp", "sse", LEGACY, &[]);
}
