//! `audit`, on the two example servers, on trees written here, and on a server whose habits are switches.

mod examples;
mod running;
mod trees;

use serde_json::Value;

use crate::support::{Desk, Ran};

fn audit(desk: &Desk, args: &[&str]) -> Ran {
    let mut command = desk.command(&["audit", "--output", "json=record.json"]);
    Ran::of(command.args(args).env("TMPDIR", desk.path(""))).with_record(&desk.path("record.json"))
}

fn details(ran: &Ran) -> &Value {
    ran.details("audit")
}

fn item(ran: &Ran, number: usize) -> &Value {
    let item = &details(ran)["items"][number - 1];
    assert_eq!(item["number"], number, "{ran}");
    item
}

/// Asserts an item's outcome, and that each phrase is in its parts or their evidence.
#[track_caller]
fn expect_item(ran: &Ran, number: usize, outcome: &str, phrases: &[&str]) {
    let item = item(ran, number);
    assert_eq!(item["outcome"], outcome, "{item:#}");
    for phrase in phrases {
        assert!(item.to_string().contains(phrase), "{phrase:?} is missing from {item:#}");
    }
}
