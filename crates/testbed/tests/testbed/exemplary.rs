//! The server without faults.

use mcpassay_testbed::Revision;
use serde_json::{Value, json};

use crate::client::{MODERN, Testbed, http, initialize, line_with, modern, request, status};

#[test]
fn negotiates_each_legacy_revision_and_exits_at_end_of_input() {
    for revision in Revision::ALL.into_iter().filter(|revision| !revision.is_modern()) {
        let mut server = Testbed::start(&["--transport", "stdio"]);
        assert_eq!(
            server.exchange(&initialize(revision.as_str()))["result"]["protocolVersion"],
            revision.as_str()
        );
        let sum = server.exchange(&request(
            "tools/call",
            json!({"name": "add", "arguments": {"a": 1, "b": 2}}),
        ));
        assert_eq!(sum["result"]["content"][0]["text"], r#"{"sum":3}"#);
        assert_eq!(sum["result"]["structuredContent"].is_object(), revision >= Revision::Jun2025);
        assert!(server.child.wait().unwrap().success());
    }
}

#[test]
fn pages_through_distinct_generated_tools() {
    let mut server = Testbed::start(&["--tools", "450"]);
    let (mut names, mut params) = (std::collections::BTreeSet::new(), json!({}));
    loop {
        let page = server.exchange(&modern("tools/list", params))["result"].take();
        names.extend(
            page["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|tool| tool["name"].as_str().unwrap().to_owned()),
        );
        let Some(cursor) = page.get("nextCursor") else { break };
        params = json!({"cursor": cursor});
    }
    assert_eq!(names.len(), 450);
    let reply = server
        .exchange(&modern("tools/call", json!({"name": names.first(), "arguments": {"id": 7}})));
    assert_eq!(reply["result"]["structuredContent"]["id"], 7);
}

#[test]
fn takes_back_its_request_state_only_unaltered() {
    let mut server = Testbed::start(&["--revisions", MODERN]);
    let state = server.exchange(&modern("tools/call", json!({"name": "ask_user"})))["result"]["requestState"].take();
    let answers = json!({"question": {"action": "accept", "content": {"name": "tester"}}});
    let retry = |state| {
        modern(
            "tools/call",
            json!({"name": "ask_user", "requestState": state, "inputResponses": answers}),
        )
    };
    assert_eq!(
        server.exchange(&retry(json!(format!("9{}", state.as_str().unwrap()))))["error"]["code"],
        -32602
    );
    assert_eq!(server.exchange(&retry(state))["result"]["content"][0]["text"], "Hello, tester.");
}

#[test]
fn relays_the_question_of_a_legacy_task() {
    let mut server = Testbed::start(&["--revisions", "2025-11-25"]);
    server.exchange(&initialize("2025-11-25"));
    let created = server.exchange(&request("tools/call", json!({"name": "task_ask", "task": {}})));
    let question = server
        .exchange(&request("tasks/result", json!({"taskId": created["result"]["task"]["taskId"]})));
    assert_eq!(question["method"], "elicitation/create");
    let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}});
    assert_eq!(server.exchange(&answer)["result"]["content"][0]["text"], "No name was given.");
}

#[test]
fn checks_modern_headers_origin_and_token_and_logs_each_request() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut server = Testbed::start(&[
        "--transport",
        "http",
        "--bearer",
        "t",
        "--log",
        log.path().to_str().unwrap(),
    ]);
    let address = server.address();
    let post = |extra: &[&str]| {
        let headers = [&["MCP-Protocol-Version: 2026-07-28"], extra].concat();
        http(&address, "POST /mcp", &headers, &modern("tools/list", json!({})))
    };
    let (token, method) = ("Authorization: Bearer t", "Mcp-Method: tools/list");
    assert_eq!(status(&post(&[token, method])), "200");
    assert_eq!(status(&post(&[method])), "401");
    assert_eq!(status(&post(&[token, method, "Origin: https://other.invalid"])), "403");
    assert!(post(&[token]).contains("-32020"));
    let log = std::fs::read_to_string(log.path()).unwrap();
    let entries: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(entries[0]["pid"], server.child.id());
    assert_eq!(entries[1]["headers"]["mcp-method"], "tools/list");
    assert_eq!(entries.len(), 5);
}

#[test]
fn resumes_a_stream_until_its_session_is_deleted() {
    let mut server = Testbed::start(&["--transport", "http", "--replies", "sse"]);
    let address = server.address();
    let opened = http(&address, "POST /mcp", &[], &initialize("2025-11-25"));
    let session = line_with(&opened, "mcp-session-id");
    let pinged = http(&address, "POST /mcp", &[session], &request("ping", json!({})));
    let primed = format!("Last-Event-{}", line_with(&pinged, "id:"));
    let resumed = http(&address, "GET /mcp", &[session, &primed], &Value::Null);
    assert_eq!(line_with(&resumed, "data: {"), line_with(&pinged, "data: {"));
    assert_eq!(status(&http(&address, "DELETE /mcp", &[session], &Value::Null)), "204");
    assert_eq!(
        status(&http(&address, "POST /mcp", &[session], &request("ping", json!({})))),
        "404"
    );
}
