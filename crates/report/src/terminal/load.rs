//! The load gate's section: latency by operation, its histogram, errors and thresholds.

use mcpassay_model::RunRecord;
use mcpassay_model::load::{LoadDetails, figure, milliseconds, percent};
use mcpassay_model::text::{count, thousands};

use super::page::{ACCENT, BOLD, DIM, ERROR, GOOD, PLAIN, Page, columns, inert, keep_start};
use crate::load::{self, Table};

const MAX_BAR_LENGTH: usize = 40;
const NARROWEST_NAME: usize = 12;
const GROUPS_SHOWN: usize = 8;

pub fn section(page: &mut Page, record: &RunRecord) {
    let Some(details) = LoadDetails::of(record) else { return };
    if let Some(capacity) = &details.capacity {
        page.gap();
        page.line(&[(BOLD, "Capacity")]);
        table(page, &load::steps(capacity), true);
    }
    page.gap();
    page.wrap(2, &[(BOLD, "Load  "), (PLAIN, &load::pace(&details))]);
    table(page, &load::operations(&details), false);
    histogram(page, &details);
    errors(page, &details);
    page.gap();
    for (label, fact) in load::facts(&details) {
        page.wrap(2, &[(BOLD, label), (PLAIN, "  "), (PLAIN, &fact)]);
    }
    if !details.thresholds.is_empty() {
        page.gap();
        page.line(&[(BOLD, "Thresholds")]);
    }
    for verdict in &details.thresholds {
        let mark = if verdict.holds { (GOOD, "  ✓ ") } else { (ERROR, "  ✗ ") };
        let measured = format!("  {}", verdict.measured.as_deref().unwrap_or("not measured"));
        page.wrap(4, &[mark, (PLAIN, &verdict.threshold), (DIM, &measured)]);
    }
}

/// If it `has_remarks`, the last column is prose.
fn table(page: &mut Page, table: &Table, has_remarks: bool) {
    let Some(heading) = table.first() else { return };
    let figures = heading.len() - usize::from(has_remarks);
    let width = |at: usize| table.iter().map(|row| columns(&inert(&row[at]))).max().unwrap_or(0);
    let mut widths: Vec<_> = (0..figures).map(width).collect();
    let room = page.width.saturating_sub(widths[1..].iter().map(|it| it + 2).sum::<usize>() + 2);
    if room < NARROWEST_NAME.min(widths[0]) {
        for row in &table[1..] {
            let cells = heading.iter().zip(row).skip(1).filter(|(_, cell)| !cell.is_empty());
            let cells: Vec<_> =
                cells.map(|(name, cell)| format!("{name} {cell}").trim().to_owned()).collect();
            page.wrap(4, &[(ACCENT, &format!("  {}: ", row[0])), (PLAIN, &cells.join(", "))]);
        }
        return;
    }
    widths[0] = widths[0].min(room);
    for (index, row) in table.iter().enumerate() {
        let name = keep_start(&inert(&row[0]), widths[0]);
        let mut line = format!("  {name}{}", " ".repeat(widths[0].saturating_sub(columns(&name))));
        line.extend(
            row.iter().zip(&widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}")),
        );
        let remark = row.get(figures).map(|remark| format!("  {remark}")).unwrap_or_default();
        let tone = if index == 0 || name.starts_with('(') { DIM } else { PLAIN };
        page.wrap(4, &[(tone, &line), (DIM, &remark)]);
    }
}

fn histogram(page: &mut Page, details: &LoadDetails) {
    let most = details.histogram.iter().map(|bucket| bucket.count).max().unwrap_or_default();
    if most == 0 {
        return;
    }
    page.gap();
    page.line(&[(BOLD, "Latency")]);
    let digits = thousands(most as usize).len();
    let room = page.width.saturating_sub(digits + 23).min(MAX_BAR_LENGTH);
    for bucket in &details.histogram {
        let share = figure((percent(bucket.count, details.latency_ms.count) * 10.0).round() / 10.0);
        let (bound, count) = (milliseconds(bucket.up_to_ms), thousands(bucket.count as usize));
        let bar = "█".repeat((bucket.count as f64 / most as f64 * room as f64).round() as usize);
        let bar = if bar.is_empty() && bucket.count > 0 { "▏" } else { &bar };
        page.wrap(
            2,
            &[(PLAIN, &format!("  ≤ {bound:>8}  {count:>digits$} {share:>5}%  ")), (ACCENT, bar)],
        );
    }
}

fn errors(page: &mut Page, details: &LoadDetails) {
    let Some(kinds) = load::errors(details) else { return };
    page.gap();
    page.wrap(2, &[(BOLD, "Errors  "), (PLAIN, &kinds)]);
    let (groups, shown) = (&details.error_groups, page.at_most(GROUPS_SHOWN));
    for group in groups.iter().take(shown) {
        let head = format!("  {} × {}", thousands(group.count as usize), group.kind);
        page.wrap(
            4,
            &[(ERROR, &head), (BOLD, &format!("  {}: ", group.operation)), (PLAIN, &group.message)],
        );
    }
    if groups.len() > shown {
        page.paragraph(
            2,
            DIM,
            &format!("and {}; -v shows them", count(groups.len() - shown, "more group")),
        );
    }
}
