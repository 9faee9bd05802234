//! `lint --snapshot`.

use serde_json::json;

use super::{details, found, on_saved, tool};
use crate::support::{TestDir, TestServer};

#[test]
fn a_list_reads_the_same_in_every_form() {
    let dir = TestDir::new();
    let tools = json!([tool(json!({"description": null}))]);
    let response = json!({"jsonrpc": "2.0", "id": 2, "result": {"tools": tools}});
    dir.write("canned.json", response["result"].to_string());
    let listed = dir
        .explore(&TestServer::testbed(&["--canned", "canned.json"]), &["list", "--format", "json"]);
    let windows = format!("\u{FEFF}// saved\n{tools:#}\n").replace('\n', "\r\n");
    let forms = [
        listed.stdout.into_bytes(),
        tools.to_string().into(),
        response["result"].to_string().into(),
        format!("{response:#}").into(),
        format!("event: message\ndata: {response}\n\n").into(),
        format!("{}\n{response}\n", json!({"jsonrpc": "2.0", "id": 1, "result": {}})).into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        let out = on_saved(&dir, form, &[]);
        assert_eq!(
            (out.code, found(&out)),
            (0, vec!["warning lint-description-missing".to_owned()])
        );
        assert_eq!(out.outcomes("lint-error-vague"), ["not-tested"]);
        assert!(details(&out)["axes"][0]["score"].is_null());
    }
}

#[test]
fn a_dump_from_python_is_respelled_but_what_a_server_sent_is_not() {
    let (dir, sound) = (TestDir::new(), tool(json!({})));
    let tools = json!([{
        "name": sound["name"], "title": null, "description": sound["description"], "meta": null,
        "input_schema": sound["inputSchema"], "output_schema": null,
        "annotations": {"title": null, "read_only_hint": true, "destructive_hint": null},
    }]);
    let out = on_saved(&dir, tools.to_string(), &[]);
    assert!(found(&out).is_empty(), "{out}");
    let response = json!({"jsonrpc": "2.0", "id": 2, "result": {"tools": tools}});
    on_saved(&dir, response.to_string(), &[]).expect(1, &["tools-input-schema-object"]);
}

#[test]
fn a_malformed_tool_is_caught_and_each_finding_can_be_reproduced() {
    let dir = TestDir::new();
    let invalid =
        tool(json!({"name": "a.b", "inputSchema": {"properties": {"city": {"type": "text"}}}}));
    let tools =
        json!([invalid, tool(json!({"inputSchema": null})), tool(json!({"name": null})), 7]);
    let out = on_saved(&dir, tools.to_string(), &["--host", "openai"]);
    out.expect(
        1,
        &[
            "schema-valid-for-dialect",
            "tools-input-schema-object",
            "tool number 3",
            "tool number 4",
        ],
    );
    for finding in out.findings() {
        let words: Vec<_> = finding["reproduce"].as_str().unwrap().split(' ').skip(1).collect();
        let again = dir.run(&[words.as_slice(), &["--format", "json"]].concat()).json();
        assert!(
            again["findings"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["fingerprint"] == finding["fingerprint"]
                    && it["severity"] == finding["severity"]),
            "{finding}"
        );
    }
}

#[test]
fn a_file_without_tools_is_rejected_with_the_cause() {
    let dir = TestDir::new();
    for (contents, code, cause) in [
        (r#"{"format": 2, "tools": []}"#, 2, "format 2"),
        (r#"{"jsonrpc": "2.0", "id": 1, "error": {"message": "No session"}}"#, 2, "No session"),
        ("{\"tools\": [\n{]}", 2, "saved.json:2:"),
        (r#"{"tools": {}}"#, 2, "must be an array"),
        ("", 2, "empty"),
        ("[]", 3, "nothing was tested"),
    ] {
        dir.write("saved.json", contents)
            .run(&["lint", "--snapshot", "saved.json"])
            .expect(code, &[cause]);
    }
}
