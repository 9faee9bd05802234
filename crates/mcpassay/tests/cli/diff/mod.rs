//! `snapshot` and `diff`.

mod changes;
mod files;
mod real;
mod shapes;
mod snapshots;

use serde_json::{Value, json};

use crate::support::{Desk, Ran, Served};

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

fn on_files(old: &Value, new: &Value, flags: &[&str]) -> Ran {
    let desk = Desk::new();
    desk.write("old.json", old.to_string()).write("new.json", new.to_string());
    let words = ["diff", "old.json", "new.json", "--output", "json=record.json"];
    desk.run(&[&words, flags].concat()).with_record(&desk.path("record.json"))
}

/// A server of these tools and their `results`.
fn canned(desk: &Desk, file: Value) -> Served {
    desk.write("canned.json", file.to_string());
    Served::testbed(&["--canned", "canned.json"])
}

fn details(ran: &Ran) -> &Value {
    ran.details("diff")
}

/// Each finding of the gate, as `rule subject: message`.
fn found(ran: &Ran) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let findings = ran.findings().filter(|finding| finding["gate"] == "diff");
    let line = |it: &Value| {
        format!("{} {}: {}", text(&it["rule"]), text(&it["subject"]), text(&it["message"]))
    };
    findings.map(line).collect()
}
