//! The rules of the HTTP transports, all turned on together.

use mcpassay_testbed::faults;

use crate::support::{Desk, Ran, Served};

fn conformance(name: &str, serve: fn(&[String]) -> Served) -> Ran {
    let fault = faults().find(|fault| fault.name == name).unwrap();
    Desk::new().on(&serve(&fault.args()), &["conformance", "--timeout", "10s"])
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
        let ran = conformance(fault, Served::testbed);
        assert_eq!([ran.rules("error"), ran.rules("warning")].concat(), [rule], "{ran}");
    }
}

#[test]
fn a_server_that_dies_of_a_probe_is_reported_and_started_again() {
    let ran = conformance("http-survives-bad-requests", Served::launched);
    assert_eq!(ran.rules("error"), ["http-survives-bad-requests"], "{ran}");
    assert_eq!(ran.outcomes("http-origin-rejected"), ["not-tested"], "{ran}");
    assert_eq!(ran.outcomes("http-host-validated"), ["pass"], "{ran}");
}
