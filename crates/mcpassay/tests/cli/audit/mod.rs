//! `audit`, on the two example servers, on trees written here, and on a server whose habits are switches.

mod examples;
mod running;
mod trees;

use serde_json::Value;

use crate::support::{RunOutput, TestDir};

fn audit(dir: &TestDir, args: &[&str]) -> RunOutput {
    let mut command = dir.command(&["audit", "--output", "json=record.json"]);
    RunOutput::of(command.args(args).env("TMPDIR", dir.path("")))
        .with_record(&dir.path("record.json"))
}

fn details(out: &RunOutput) -> &Value {
    out.details("audit")
}

fn item(out: &RunOutput, number: usize) -> &Value {
    let item = &details(out)["items"][number - 1];
    assert_eq!(item["number"], number, "{out}");
    item
}

/// Asserts an item's outcome, and that each phrase is in its parts or their evidence.
#[track_caller]
fn expect_item(out: &RunOutput, number: usize, outcome: &str, phrases: &[&str]) {
    let item = item(out, number);
    assert_eq!(item["outcome"], outcome, "{item:#}");
    for phrase in phrases {
        assert!(item.to_string().contains(phrase), "{phrase:?} is missing from {item:#}");
    }
}
