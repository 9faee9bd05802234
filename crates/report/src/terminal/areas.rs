//! The revision-by-area table.

use mcpassay_model::RunRecord;

use super::page::{BOLD, DIM, ERROR, GOOD, PLAIN, Page};
use crate::areas::{Cell, LEGEND, rows};

const AREA_WIDTH: usize = 16;
const CELL_WIDTH: usize = 12;

pub fn section(page: &mut Page, record: &RunRecord, width: usize) {
    let rows = rows(record);
    let revisions = &record.server.revisions;
    if rows.is_empty() {
        return;
    }
    page.gap();
    page.wrap(2, &[(BOLD, "Conformance by revision"), (DIM, &format!(" ({LEGEND})"))]);
    // A narrow window gets the columns in several blocks.
    let fitting = (width.saturating_sub(AREA_WIDTH) / CELL_WIDTH).max(1);
    for (block, shown) in revisions.chunks(fitting).enumerate() {
        let heading: String = shown.iter().map(|revision| format!("  {revision}")).collect();
        page.line(&[(DIM, &format!("{:AREA_WIDTH$}{heading}", ""))]);
        for (area, cells) in &rows {
            let texts = cells.iter().skip(block * fitting).take(fitting).map(|cell| {
                let tone = match cell {
                    Cell::Tested { failed: 0, .. } => GOOD,
                    Cell::Tested { .. } => ERROR,
                    Cell::Empty | Cell::NotTested => DIM,
                };
                (tone, format!("{:>CELL_WIDTH$}", cell.text()))
            });
            let texts: Vec<_> = [(PLAIN, format!("{:AREA_WIDTH$}", format!("  {area}")))]
                .into_iter()
                .chain(texts)
                .collect();
            page.line(&texts.iter().map(|(tone, text)| (*tone, text.as_str())).collect::<Vec<_>>());
        }
    }
}
