//! The latency gate's section.

use mcpassay_model::RunRecord;
use mcpassay_model::latency::{LatencyDetails, Operation, Verdict};

use super::page::{BOLD, ERROR, GOOD, PLAIN, Page, Tone, WARNING, columns, inert};

pub fn section(page: &mut Page, record: &RunRecord) {
    let Some(details) = LatencyDetails::of(record) else { return };
    let row = |operation: &Operation| {
        let tone = match operation.comparison.as_ref().map(|comparison| comparison.verdict) {
            Some(Verdict::Pass) => GOOD,
            Some(Verdict::Inconclusive) => WARNING,
            Some(Verdict::Slower) => ERROR,
            None => PLAIN,
        };
        (tone, operation.cells())
    };
    page.gap();
    page.line(&[(BOLD, "Latency by operation")]);
    table(page, &Operation::COLUMNS, &details.operations.iter().map(row).collect::<Vec<_>>());
}

/// Names on the left and metrics on the right. A row's tone is that of its last cell.
pub(super) fn table(page: &mut Page, headings: &[&str], rows: &[(Tone, Vec<String>)]) {
    let Some(used) = rows.iter().map(|(_, cells)| cells.len()).max() else { return };
    let headings = headings.iter().take(used).map(|heading| (*heading).to_owned()).collect();
    let headings = (BOLD, headings);
    let all = || std::iter::once(&headings).chain(rows);
    let width = |index: usize| {
        all().filter_map(|(_, cells)| Some(columns(&inert(cells.get(index)?)))).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..used).map(width).collect();
    for (number, (tone, cells)) in all().enumerate() {
        let pad = |(index, cell): (usize, &String)| {
            let gap = " ".repeat(widths[index] - columns(&inert(cell)));
            if index == 0 { format!("  {cell}{gap}") } else { format!("  {gap}{cell}") }
        };
        let cells: Vec<_> = cells.iter().enumerate().map(pad).collect();
        let tone = |index| if number == 0 || index + 1 == cells.len() { *tone } else { PLAIN };
        let spans = cells.iter().enumerate().map(|(index, cell)| (tone(index), cell.as_str()));
        page.line(&spans.collect::<Vec<_>>());
    }
}
