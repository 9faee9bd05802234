//! The latency gate's section.

use mcpassay_model::RunRecord;
use mcpassay_model::latency::{LatencyDetails, Operation};

use super::escape::cell;

pub fn blocks(record: &RunRecord) -> Vec<String> {
    let Some(details) = LatencyDetails::of(record) else { return Vec::new() };
    let rows: Vec<_> = details.operations.iter().map(Operation::cells).collect();
    Vec::from_iter(table("Latency", &Operation::COLUMNS, &rows))
}

/// Names on the left and metrics on the right. None if there are no rows.
pub(super) fn table(title: &str, headings: &[&str], rows: &[Vec<String>]) -> Option<String> {
    let used = rows.iter().map(Vec::len).max()?;
    let mut text = format!("### {title}\n\n| {} |\n", headings[..used].join(" | "));
    text += &format!("|---|{}\n", "--:|".repeat(used - 1));
    for row in rows {
        let cells: Vec<_> = row.iter().map(|text| cell(text)).collect();
        text += &format!("| {} |\n", cells.join(" | "));
    }
    Some(text + "\n")
}
