//! One fault for each way in which faults take effect, beside its twin.

use mcpassay_testbed::faults;
use serde_json::{Value, json};

use crate::client::{Testbed, http, initialize, line_with, modern, status};

/// What the same steps see of a fault, and of its twin.
fn observe<T>(name: &str, steps: impl Fn(&mut Testbed) -> T) -> [T; 2] {
    let fault = faults().find(|fault| fault.name == name).expect("the fault exists");
    [fault.args(), fault.twin_args()].map(|args| steps(&mut Testbed::start(&args)))
}

fn answer(name: &str, method: &str, params: &Value, pointer: &str) -> [Value; 2] {
    let request = modern(method, params.clone());
    observe(name, |server| server.exchange(&request).pointer(pointer).cloned().unwrap_or_default())
}

#[test]
fn alters_the_chosen_reply_and_no_other() {
    let ttl = |method| answer("cache-ttl-non-negative", method, &json!({}), "/result/ttlMs");
    assert_eq!(ttl("resources/templates/list"), [-1, 1000]);
    assert_eq!(ttl("resources/list"), [1000, 1000]);
}

#[test]
fn turns_an_error_into_a_result() {
    let seen = answer(
        "tools-unknown-is-protocol-error",
        "tools/call",
        &json!({"name": "invented"}),
        "/result/isError",
    );
    assert_eq!(seen, [json!(true), Value::Null]);
}

#[test]
fn a_switch_makes_the_server_stray() {
    let seen = observe("life-version-counteroffer", |server| {
        server.exchange(&initialize("1999-01-01"))["result"]["protocolVersion"].take()
    });
    assert_eq!(seen, ["1999-01-01", "2025-11-25"]);
}

#[test]
fn alters_an_http_status() {
    let seen = observe("http-notification-202", |server| {
        let address = server.address();
        let opened = http(&address, "POST /mcp", &[], &initialize("2025-11-25"));
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        status(&http(&address, "POST /mcp", &[line_with(&opened, "mcp-session-id")], &initialized))
            .to_owned()
    });
    assert_eq!(seen, ["200", "202"]);
}

#[test]
fn a_flood_ends_when_the_client_leaves() {
    let mut server = Testbed::start(&["--fault", "request-flood"]);
    server.exchange(&initialize("2025-11-25"));
    assert_eq!(server.exchange(&crate::client::request("tools/list", json!({})))["method"], "ping");
    assert!(server.leave().success());
}

#[test]
fn an_unknown_fault_is_refused() {
    assert_eq!(Testbed::start(&["--fault", "invented"]).leave().code(), Some(2));
}
