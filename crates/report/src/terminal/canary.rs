//! The canary gate's section: each input, and the differences side by side.

use mcpassay_model::RunRecord;
use mcpassay_model::canary::{CanaryDetails, Compared};
use mcpassay_model::diff::Class;

use super::latency::table;
use super::page::{
    ACCENT, BOLD, DIM, ERROR, GOOD, PLAIN, Page, columns, inert, keep_end, keep_start,
};
use crate::summary::server_name;

const FEW: usize = 6;

pub fn section(page: &mut Page, record: &RunRecord) {
    let Some(details) = CanaryDetails::of(record) else { return };
    page.gap();
    page.line(&[(BOLD, "Canary")]);
    for (side, server) in [("OLD  ", &details.old), ("NEW  ", &record.server)] {
        page.wrap(
            5,
            &[(BOLD, side), (PLAIN, &server_name(server)), (DIM, &format!("  {}", server.target))],
        );
    }
    page.gap();
    let row = |input: &Compared| (if input.agrees { GOOD } else { ERROR }, input.cells());
    table(page, &Compared::COLUMNS, &details.inputs.iter().map(row).collect::<Vec<_>>());
    for input in
        details.inputs.iter().filter(|it| !it.differences.is_empty() || !it.masked.is_empty())
    {
        page.gap();
        page.line(&[(BOLD, &input.name)]);
        side_by_side(page, input);
        let shown = page.at_most(FEW).min(input.masked.len());
        let more = if shown < input.masked.len() { ", and more" } else { "" };
        page.field(2, "masked as noise", &(input.masked[..shown].join(", ") + more));
    }
    let compatible: Vec<_> =
        details.surface.iter().filter(|it| it.class == Class::Compatible).collect();
    if !compatible.is_empty() {
        page.gap();
        page.line(&[(BOLD, "Compatible changes in the surface")]);
    }
    let shown = page.at_most(FEW).min(compatible.len());
    for change in &compatible[..shown] {
        page.wrap(4, &[(ACCENT, &format!("  {}: ", change.subject)), (PLAIN, &change.message)]);
    }
    folded(page, compatible.len() - shown);
}

fn side_by_side(page: &mut Page, input: &Compared) {
    let shown = &input.differences[..page.at_most(FEW).min(input.differences.len())];
    let text = |side: &Option<String>| inert(side.as_deref().unwrap_or("(absent)")).into_owned();
    let rows = shown.iter().map(|it| [inert(&it.path).into_owned(), text(&it.old), text(&it.new)]);
    let headings = (!shown.is_empty()).then(|| ["", "OLD", "NEW"].map(String::from));
    let rows: Vec<_> = headings.into_iter().chain(rows).collect();
    let widest = |index: usize| rows.iter().map(|row| columns(&row[index])).max().unwrap_or(0);
    let path_width = widest(0).min(page.width / 3);
    let room = page.width.saturating_sub(path_width + 8);
    let old_width = widest(1).min(room / 2);
    let padded = |text: String, width: usize| {
        format!("{text}{}", " ".repeat(width.saturating_sub(columns(&text))))
    };
    for (index, [path, old, new]) in rows.iter().enumerate() {
        let tone = if index == 0 { BOLD } else { PLAIN };
        page.line(&[
            (ACCENT, &format!("  {}", padded(keep_end(path, path_width), path_width))),
            (DIM, " │ "),
            (tone, &padded(keep_start(old, old_width), old_width)),
            (DIM, " │ "),
            (tone, &keep_start(new, room - old_width)),
        ]);
    }
    folded(page, input.difference_count.saturating_sub(shown.len()));
}

fn folded(page: &mut Page, count: usize) {
    if count > 0 {
        page.line(&[(DIM, &format!("  and {count} more"))]);
    }
}
