//! Probes of tools, resources, prompts and lists: how severe a finding is, and that a cause gives one.

use crate::support::{RunOutput, TestDir, TestServer};

fn conformance(server_args: &[&str], flags: &[&str]) -> RunOutput {
    let args = [&["conformance", "-v", "--revision", "2026-07-28"], flags].concat();
    TestDir::new().on(&TestServer::testbed(server_args), &args)
}

#[test]
fn one_fault_gives_one_finding_of_the_right_severity() {
    for (fault, rule, severity) in [
        ("tools-input-validated", "tools-input-validated", "error"),
        ("tool-failure-as-error", "tools-failure-in-result", "warning"),
        ("tools-list-order-stable", "tools-list-order-stable", "warning"),
        ("page-cursor-stable", "page-cursor-stable", "warning"),
        ("resources-not-found-not-empty", "resources-not-found-not-empty", "error"),
        ("completion-capability-declared", "completion-capability-declared", "error"),
        ("hangs-on-unknown-tool", "rpc-request-answered", "error"),
        ("dies-on-unknown-resource", "smoke-no-crash", "error"),
    ] {
        let out = conformance(&["--fault", fault], &[]);
        assert_eq!(out.rules(severity), [rule], "{fault}: {out}");
        assert_eq!(out.rules("error").len() + out.rules("warning").len(), 1, "{fault}: {out}");
    }
}

#[test]
fn an_unanswered_probe_is_reported_under_whichever_rule_is_selected() {
    for rule in ["rpc-request-answered", "resources-not-found-code"] {
        let out = conformance(&["--fault", "dies-on-unknown-resource"], &["--only", rule]);
        assert_eq!(out.rules("error"), [rule], "{out}");
    }
}

#[test]
fn ignoring_a_cursor_is_a_warning_only_for_a_list_with_pages() {
    for (page_size, severity) in [("2", "warning"), ("100", "note")] {
        let server = ["--fault", "ignores-cursors", "--page-size", page_size];
        let out = conformance(&server, &["--only", "page-invalid-cursor-code"]);
        assert_eq!(out.rules(severity), ["page-invalid-cursor-code"], "{out}");
    }
}

#[test]
fn a_catch_all_template_may_serve_any_uri() {
    let out = conformance(&["--fault", "catch-all-template"], &["--only", "resources-*"]);
    assert_eq!(out.findings().count(), 0, "{out}");
    assert_eq!(out.outcomes("resources-not-found-code"), ["not-applicable"], "{out}");
}

#[test]
fn a_rejection_is_no_pass_if_no_call_has_worked() {
    let out = conformance(&["--tools", "3"], &["--only", "tools-*", "--deny-tool", "[!m]*"]);
    for rule in ["tools-unknown-is-protocol-error", "tools-input-validated"] {
        assert_eq!(out.outcomes(rule), ["not-tested"], "{out}");
    }
}

#[test]
fn a_long_list_is_walked_once() {
    let dir = TestDir::new();
    let log = dir.path("log.jsonl");
    let server = TestServer::testbed(&["--tools", "1000", "--log", log.to_str().unwrap()]);
    let only = "{tools-list-*,page-*}";
    let out =
        dir.on(&server, &["conformance", "--revision", "2026-07-28", "--no-calls", "--only", only]);
    assert_eq!(out.outcomes("tools-list-connection-independent"), ["pass"], "{out}");
    let requests = std::fs::read_to_string(log).unwrap().matches("\"tools/list\"").count();
    assert!((11..20).contains(&requests), "{requests} requests for a list of ten pages");
}
