//! The diff gate's section: every change on a line, and the bump that is due.

use mcpassay_model::RunRecord;
use mcpassay_model::diff::{Class, DiffDetails};
use mcpassay_model::text::{shorten, thousands};

use super::page::{BOLD, DIM, ERROR, GOOD, PLAIN, Page, WARNING};

/// Of each class.
const LISTED: usize = 30;

pub fn section(page: &mut Page, record: &RunRecord) {
    let Some(details) = DiffDetails::of(record).filter(|it| !it.changes.is_empty()) else { return };
    page.gap();
    page.wrap(2, &[(BOLD, "Changes since "), (BOLD, &details.old)]);
    let hang = if page.is_narrow() { 4 } else { 14 };
    for (class, tone) in
        [(Class::Breaking, ERROR), (Class::Risky, WARNING), (Class::Compatible, GOOD)]
    {
        let label = format!("  {class:12}");
        let changes = details.changes.iter().filter(|change| change.class == class);
        let changes: Vec<_> = changes.take(page.at_most(LISTED)).collect();
        for change in &changes {
            let (subject, message) =
                (format!("{}: ", change.subject), shorten(&change.message, 400));
            page.wrap(hang, &[(tone, &label), (BOLD, &subject), (PLAIN, &message)]);
        }
        if let more @ 1.. = details.count(class).saturating_sub(changes.len()) {
            let hint = if page.verbose { "" } else { ", shown with -v" };
            page.wrap(
                hang,
                &[(tone, &label), (DIM, &format!("and {} more{hint}", thousands(more)))],
            );
        }
    }
    page.gap();
    page.wrap(2, &[(BOLD, "Version bump due  "), (PLAIN, &details.advice())]);
}
