//! `check` on servers that other people wrote. Each error here was confirmed on the wire and in the
//! specification, and any other is a false alarm.

use crate::support::{Desk, Ran, outside};

const DUAL_ERA: &[&str] = &["2026-07-28", "2025-11-25"];
const LEGACY: &[&str] = &["2025-11-25"];
const UNKNOWN_TOOL: &str = "tools-unknown-is-protocol-error";
const VERSION_HEADER: &str = "header-version-matches-body";
const STDIO_NOTES: &[&str] = &["page-invalid-cursor-code", "rpc-parse-error"];

fn check(name: &str, transport: &str, revisions: &[&str], errors: &[&str]) -> Ran {
    let desk = Desk::new();
    let ran = desk.on(&outside::server(&desk, name, transport), &["check"]);
    assert_eq!(ran.rules("error"), errors, "{ran}");
    assert_eq!(ran.code, i32::from(!errors.is_empty()), "{ran}");
    assert_eq!(ran.record["server"]["transport"], transport, "{ran}");
    assert_eq!(ran.record["server"]["revisions"], serde_json::json!(revisions), "{ran}");
    assert!(ran.record["gates"][0]["details"]["tools"].as_u64() > Some(0), "{ran}");
    ran
}

/// An author who has only followed an SDK's README should not be buried in warnings.
fn check_minimal(name: &str, transport: &str, revisions: &[&str], errors: &[&str]) -> Ran {
    let ran = check(name, transport, revisions, errors);
    let warnings = ran
        .findings()
        .filter(|finding| finding["gate"] == "conformance" && finding["severity"] == "warning");
    assert!(warnings.count() <= 3, "{ran}");
    assert!(ran.outcomes("smoke-tool-works").iter().all(|outcome| *outcome == "pass"), "{ran}");
    ran
}

/// The known departures that are no errors, each at its severity.
fn assert_found(ran: &Ran, warnings: &[&str], notes: &[&str]) {
    for (severity, rules) in [("warning", warnings), ("note", notes)] {
        let found = ran.rules(severity);
        assert!(rules.iter().all(|rule| found.contains(rule)), "{severity}s {rules:?}: {ran}");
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
    let ran = check("memory", "stdio", LEGACY, &[]);
    assert_found(&ran, &[UNKNOWN_TOOL], STDIO_NOTES);
    assert_found(
        &ran,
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
