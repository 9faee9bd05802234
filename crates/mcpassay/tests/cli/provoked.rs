//! A server is not blamed in full for what only our own odd input made it say.

use crate::support::{TestDir, TestServer, repository};

const HIDDEN: &str = "security-hidden-characters";

fn server(notes: &[&str]) -> TestServer {
    let script = repository().join("crates/mcpassay/tests/cli/provoked.py");
    TestServer::stdio(["python3", script.to_str().unwrap()].iter().chain(notes))
}

#[test]
fn hidden_characters_that_we_sent_earlier_are_not_the_servers() {
    let dir = TestDir::new();
    let steps = r#"steps: [{ call: note, with: { text: "pay\u202eme" } }, { call: note }]"#;
    dir.write("mcp-tests/notes.yaml", steps);
    let args = ["check", "--only", HIDDEN, "--only", "scenarios"];
    assert_eq!(dir.on(&server(&[]), &args).rules("warning"), [""; 0]);
    assert_eq!(dir.on(&server(&["pay\u{202e}me"]), &args).rules("warning"), [HIDDEN]);
}

#[test]
fn an_undeclared_log_about_a_malformed_message_only_warns() {
    let args = ["conformance", "--only", "{log-capability-declared,rpc-survives-bad-input}"];
    let out = TestDir::new().on(&server(&[]), &args);
    out.expect(0, &["after a malformed message"]);
    assert_eq!(out.rules("warning"), ["log-capability-declared"]);
}
