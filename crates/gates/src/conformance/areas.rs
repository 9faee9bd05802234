//! The revision-by-area table of `--revision all`.

use std::collections::BTreeMap;

use mcpassay_model::{Check, CheckOutcome, GateId};
use serde_json::{Value, json};

/// A rule's area is the first word of its id, spelled out where that is short for something.
const SPELLED_OUT: [(&str, &str); 12] = [
    ("cache", "caching"),
    ("cancel", "cancellation"),
    ("discover", "discovery"),
    ("elicit", "elicitation"),
    ("err", "errors"),
    ("header", "headers"),
    ("life", "lifecycle"),
    ("listen", "subscriptions"),
    ("log", "logging"),
    ("page", "pagination"),
    ("rpc", "jsonrpc"),
    ("task", "tasks"),
];

fn area(rule: &str) -> &str {
    let word = rule.split('-').next().unwrap_or(rule);
    let word = if word == "xtask" { "task" } else { word };
    SPELLED_OUT.iter().find(|(short, _)| *short == word).map_or(word, |(_, area)| area)
}

/// Counts of checks, by area and then by revision.
pub fn table(checks: &[Check]) -> Value {
    let mut table = BTreeMap::<&str, BTreeMap<&str, [usize; 3]>>::new();
    for check in checks.iter().filter(|check| check.gate == GateId::CONFORMANCE) {
        let column = [CheckOutcome::Pass, CheckOutcome::Fail, CheckOutcome::NotTested]
            .iter()
            .position(|outcome| *outcome == check.outcome);
        if let Some((revision, column)) = check.revision.zip(column) {
            table.entry(area(&check.rule)).or_default().entry(revision.as_str()).or_default()
                [column] += 1;
        }
    }
    let cell = |(revision, [pass, fail, not_tested]): (&str, [usize; 3])| {
        (revision.to_owned(), json!({"pass": pass, "fail": fail, "not_tested": not_tested}))
    };
    table
        .into_iter()
        .map(|(area, cells)| (area, cells.into_iter().map(cell).collect::<Value>()))
        .collect()
}
