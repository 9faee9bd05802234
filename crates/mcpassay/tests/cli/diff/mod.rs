//! `snapshot` and `diff`.

mod changes;
mod files;
mod real;
mod shapes;
mod snapshots;

use serde_json::{Value, json};

use crate::support::{RunOutput, TestDir, TestServer};

/// A read-only tool, with `changes` laid over it.
fn tool(changes: Value) -> Value {
    let mut tool = json!({
        "name": "get_order",
        "description": "Fetch one order by its id.",
        "annotations": {"readOnlyHint": true},
        "inputSchema": {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
    });
    tool.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    tool
}

fn on_files(old: &Value, new: &Value, flags: &[&str]) -> RunOutput {
    let dir = TestDir::new();
    dir.write("old.json", old.to_string()).write("new.json", new.to_string());
    let words = ["diff", "old.json", "new.json", "--output", "json=record.json"];
    dir.run(&[&words, flags].concat()).with_record(&dir.path("record.json"))
}

/// A server of these tools and their `results`.
fn canned(dir: &TestDir, file: Value) -> TestServer {
    dir.write("canned.json", file.to_string());
    TestServer::testbed(&["--canned", "canned.json"])
}

fn details(out: &RunOutput) -> &Value {
    out.details("diff")
}

/// Each finding of the gate, as `rule subject: message`.
fn found(out: &RunOutput) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let findings = out.findings().filter(|finding| finding["gate"] == "diff");
    let line = |it: &Value| {
        format!("{} {}: {}", text(&it["rule"]), text(&it["subject"]), text(&it["message"]))
    };
    findings.map(line).collect()
}
