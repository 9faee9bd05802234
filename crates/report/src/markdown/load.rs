//! The load gate's section: latency by operation, errors and thresholds.

use mcpassay_model::RunRecord;
use mcpassay_model::load::LoadDetails;

use super::escape::{cell, code, prose};
use crate::load::{self, Table};

/// Whole blocks, the most useful first.
pub fn blocks(record: &RunRecord) -> Vec<String> {
    let Some(details) = LoadDetails::of(record) else { return Vec::new() };
    let mut facts = String::new();
    for verdict in &details.thresholds {
        let measured = prose(verdict.measured.as_deref().unwrap_or("not measured"));
        let mark = if verdict.holds { "✅" } else { "❌" };
        facts += &format!("- {mark} {}: {measured}\n", code(&verdict.threshold));
    }
    let errors = load::errors(&details).map(|errors| ("Errors", errors));
    for (label, fact) in errors.into_iter().chain(load::facts(&details)) {
        facts += &format!("- **{label}:** {fact}\n");
    }
    let operations = table(&load::operations(&details));
    let load = format!("### Load: {}\n\n{operations}{facts}\n", load::pace(&details));
    let capacity =
        details.capacity.map(|it| format!("### Capacity\n\n{}", table(&load::steps(&it))));
    [load].into_iter().chain(capacity).collect()
}

fn table(table: &Table) -> String {
    let line = |row: &Vec<String>| {
        format!("|{}\n", row.iter().map(|it| format!(" {} |", cell(it))).collect::<String>())
    };
    let Some((heading, rows)) = table.split_first() else { return String::new() };
    let rule = format!("|---|{}\n", "--:|".repeat(heading.len() - 1));
    [line(heading), rule].into_iter().chain(rows.iter().map(line)).collect::<String>() + "\n"
}
