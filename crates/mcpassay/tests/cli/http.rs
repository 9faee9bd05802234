//! The rules of the HTTP transports, all turned on together.

use mcpassay_testbed::faults;

use crate::support::{RunOutput, TestDir, TestServer};

fn conformance(name: &str, serve: fn(&[String]) -> TestServer) -> RunOutput {
    let fault = faults().find(|fault| fault.name == name).unwrap();
    TestDir::new().on(&serve(&fault.args()), &["conformance", "--timeout", "10s"])
}

#[test]
fn one_fault_gives_one_finding() {
    for (fault, rule) in [
        ("http-request-content-type", "http-request-content-type"),
        ("http-json-single-object", "http-json-single-object"),
        ("http-stream-has-response", "http-stream-has-response"),
        ("http-endpoint-accepts-post", "http-endpoint-accepts-post"),
        ("header-method-matches-body", "header-method-matches-body"),
        ("field-notification-null-reply", "http-notification-202"),
        ("field-unknown-session-400", "http-session-ended-404"),
    ] {
        let out = conformance(fault, TestServer::testbed);
        assert_eq!([out.rules("error"), out.rules("warning")].concat(), [rule], "{out}");
    }
}

#[test]
fn a_server_that_dies_of_a_probe_is_reported_and_started_again() {
    let out = conformance("http-survives-bad-requests", TestServer::launched);
    assert_eq!(out.rules("error"), ["http-survives-bad-requests"], "{out}");
    assert_eq!(out.outcomes("http-origin-rejected"), ["not-tested"], "{out}");
    assert_eq!(out.outcomes("http-host-validated"), ["pass"], "{out}");
}
