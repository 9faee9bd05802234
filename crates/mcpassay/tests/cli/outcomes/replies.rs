//! Replies and logs in the words of other SDKs and of authors, from the testbed.

use serde_json::{Value, json};

use super::verdict;
use crate::support::{TestDir, TestServer};

const TYPE_ERROR: &str =
    "TypeError: Cannot read properties of null (reading 'id')\n    at get (/srv/a.js:3:9)\n";
const GO_PANIC: &str =
    "panic: runtime error: index out of range [1] with length 1\n\ngoroutine 7 [running]:\n";
const RUST_PANIC: &str = "thread 'tokio-runtime-worker' panicked at src/tools.rs:40:9:\nattempt to subtract with overflow\n";
const GROUP: &str = "  + Exception Group Traceback (most recent call last):\n  |   File \"/srv/a.py\", line 9, in get\n  \
    | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)\n  +-+---------------- 1 ----------------\n    \
    | Traceback (most recent call last):\n    |   File \"/srv/a.py\", line 4, in one\n    |     return rows[0]\n    | IndexError: tuple index out of range\n";
const JSON_LOG: &str = r#"{"event": "failed", "exception": "Traceback (most recent call last):\n  File \"/srv/a.py\", line 4, in get\n    return row[\"id\"]\nKeyError: 'id'\n"}
"#;

/// The verdict, the tool's name, whether it takes an argument, how it replies, its words, and its log.
#[rustfmt::skip]
const TABLE: &[(&str, &str, bool, &str, &str, &str)] = &[
    ("crashes", "get", false, "isError", "Something went wrong", ""),
    ("crashes", "get", false, "isError", "Error", ""),
    ("crashes", "get", false, "isError", "Not implemented", ""),
    ("crashes", "get", false, "success", "Something went wrong. Please try again later.", ""),
    ("doubtful", "get", false, "isError", "Failed to list orders", ""),
    ("doubtful", "get", false, "isError", "Error executing tool it", ""),
    ("lacks", "get", false, "isError", "connect ECONNREFUSED 127.0.0.1:5432", ""),
    ("lacks", "get", false, "isError", "Set the SHOP_KEY environment variable", ""),
    ("lacks", "get", false, "isError", "Something went wrong", "getaddrinfo ENOTFOUND shop.invalid\n"),
    ("lacks", "get", false, "error", "Get \"http://shop.invalid\": dial tcp: no such host", ""),
    ("lacks", "get", false, "isError", "Failed: the client lacks the roots capability", ""),
    ("rejects", "get", false, "isError", "The shop is closed on Sundays.", ""),
    ("rejects", "get", false, "isError", "Open a page first.", ""),
    ("rejects", "get", false, "isError", "Provide either id or name", ""),
    ("rejects", "get", true, "isError", "Something went wrong", ""),
    ("rejects", "get", true, "isError", "validating \"arguments\": token is too short", ""),
    ("rejects", "get", true, "error", "the shop is closed on Sundays", ""),
    ("rejects", "get", true, "isError", "Order not found", TYPE_ERROR),
    ("crashes", "get", true, "error", "panic recovered in get tool handler: boom", ""),
    ("crashes", "get", true, "error", "Internal error", ""),
    ("crashes", "get", true, "isError", "Error executing tool it: 'NoneType' object has no attribute 'id'", ""),
    ("crashes", "get", true, "isError", "Output validation error: total is required", ""),
    ("crashes", "get", true, "success", "Error: Cannot read properties of null (reading 'id')", ""),
    ("crashes", "get", true, "isError", "Failed to get the order", TYPE_ERROR),
    ("crashes", "get", true, "isError", "Internal error", GO_PANIC),
    ("crashes", "get", true, "isError", "Internal error", RUST_PANIC),
    ("crashes", "get", true, "isError", "Internal error", GROUP),
    ("crashes", "get", true, "isError", "Internal error", JSON_LOG),
    ("doubtful", "get", true, "isError", "The API returned 500: 'NoneType' object has no attribute 'id'", ""),
    ("doubtful", "evaluate", true, "isError", "ReferenceError: total is not defined", ""),
    ("lacks", "get", true, "success", "Error: 401 Unauthorized", ""),
    ("lacks", "get", true, "success", r#"{"success": false, "error": "Bad API key", "orders": []}"#, ""),
    ("rejects", "get", true, "success", "Document a.docx does not exist", ""),
    ("rejects", "get", true, "success", "Invalid range: it has one cell", ""),
    ("lacks", "get", true, "success", "fetch failed", ""),
    ("lacks", "get", true, "success", "connect ECONNREFUSED 127.0.0.1:5432", ""),
    ("lacks", "get", true, "success", "[Errno -3] Temporary failure in name resolution", ""),
    ("lacks", "get", true, "success", "Please set the SHOP_KEY environment variable", ""),
    ("lacks", "get", true, "success", r#"{"detail": "Invalid token."}"#, ""),
    ("rejects", "get_order_status", true, "success", "Order 7 not found", ""),
    ("works", "get", true, "success", "Fetch failed jobs with the jobs tool", ""),
    ("works", "get_status", false, "success", "Single sign-on is not configured", ""),
    ("works", "get", true, "success", "Invalid rows: 3", ""),
    ("works", "get", true, "success", "5", TYPE_ERROR),
    ("works", "get", true, "success", "No errors were found.", ""),
    ("works", "get", true, "success", "Error handling in Rust: a guide", ""),
    ("works", "get", true, "success", "Failed: 0, passed: 12", ""),
    ("works", "get", true, "success", r#"{"id": 7, "status": "error", "error": "out of paper"}"#, ""),
    ("works", "get", true, "success", r#"{"error": null, "message": "done"}"#, ""),
    ("works", "get_logs", false, "success", "Error: connection refused", ""),
];

fn tool(name: &str, takes_argument: bool) -> Value {
    let schema = match takes_argument {
        true => {
            json!({"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]})
        }
        false => json!({"type": "object"}),
    };
    json!({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": true}})
}

fn result(text: &str, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

fn serve(dir: &TestDir, file: &Value) -> TestServer {
    dir.write("tools.json", file.to_string());
    TestServer::testbed(&["--canned", dir.path("tools.json").to_str().unwrap()])
}

#[test]
fn each_reply_gets_its_verdict() {
    let (dir, mut file) = (TestDir::new(), json!({}));
    let names: Vec<_> =
        TABLE.iter().enumerate().map(|(at, row)| format!("{}_{at}", row.1)).collect();
    file["tools"] = names.iter().zip(TABLE).map(|(name, row)| tool(name, row.2)).collect();
    for (name, (_, _, _, how, said, log)) in names.iter().zip(TABLE) {
        file["logs"][name] = json!(log);
        match *how {
            "error" => file["errors"][name] = json!(said),
            how => file["results"][name] = result(said, how == "isError"),
        }
    }
    let out = dir.on(&serve(&dir, &file), &["smoke"]);
    let rows = names.iter().zip(TABLE).map(|(name, row)| (verdict(&out, name), row));
    let wrong: Vec<_> = rows.filter(|(verdict, row)| *verdict != row.0).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_traceback_just_after_the_reply_belongs_to_its_call() {
    let (dir, failure) = (TestDir::new(), result("Something went wrong", true));
    let file = json!({
        "tools": [tool("first", true), tool("second", true)],
        "results": {"first": failure, "second": failure},
        "late_logs": {"first": TYPE_ERROR},
    });
    let out = dir.on(&serve(&dir, &file), &["smoke"]);
    assert_eq!([verdict(&out, "first"), verdict(&out, "second")], ["crashes", "rejects"], "{out}");
    out.expect(1, &["at get (/srv/a.js:3:9)"]);
}

#[test]
fn a_rejection_without_is_error_is_reported_by_each_gate() {
    for (said, is_reported) in
        [("Error: title is required", true), ("2 errors in 40 orders", false)]
    {
        let dir = TestDir::new();
        let file = json!({"tools": [tool("get", true)], "refusals": {"get": result(said, false)}});
        for command in [&["conformance"][..], &["lint"], &["fuzz", "--cases", "40"]] {
            let out = dir.on(&serve(&dir, &file), command);
            let mut messages = out.findings().map(|finding| finding["message"].as_str().unwrap());
            assert_eq!(messages.any(|it| it.contains("isError is not set")), is_reported, "{out}");
        }
    }
}
