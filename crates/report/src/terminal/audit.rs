//! The audit gate's section: the checklist, and whether to deploy.

use mcpassay_model::RunRecord;
use mcpassay_model::audit::{Answer, AuditDetails, Item, Verdict};
use mcpassay_model::text::shorten;

use super::page::{ACCENT, BOLD, DIM, ERROR, GOOD, PLAIN, Page, WARNING};

const PARTS: usize = 4;

pub fn section(page: &mut Page, record: &RunRecord) {
    let Some(details) = AuditDetails::of(record) else { return };
    page.gap();
    page.line(&[(BOLD, "Readiness checklist")]);
    for (place, each) in details.items.iter().enumerate() {
        let earlier = details.items[..place].iter().find(|it| has_same_lack(it, each));
        item(page, each, earlier.filter(|_| !page.verbose));
    }
    if page.verbose {
        page.gap();
        page.line(&[(BOLD, "Trust framework controls (self-assessment)")]);
        for control in &details.trust.controls {
            let row = format!("  L{} {} {:10} ", control.level, control.id, control.outcome.word());
            page.wrap(
                6,
                &[(PLAIN, &row), (BOLD, &control.name), (DIM, &format!(": {}", control.reason))],
            );
        }
    }
    let tone = match details.verdict {
        Verdict::NoBlockers => GOOD,
        Verdict::Undecided => WARNING,
        Verdict::DoNotDeploy => ERROR,
    };
    page.gap();
    page.wrap(2, &[(tone, &details.conclusion())]);
}

/// Whether both went untested, for the same reasons.
fn has_same_lack(a: &Item, b: &Item) -> bool {
    let says = |message: &String| a.parts.iter().any(|part| part.message == *message);
    [a, b].iter().all(|item| item.outcome == Answer::NotTested)
        && b.parts.iter().all(|part| says(&part.message))
}

/// `earlier` is an item that has said all that this one would.
fn item(page: &mut Page, item: &Item, earlier: Option<&Item>) {
    let tone = match item.outcome {
        Answer::Pass if item.attested.is_none() => GOOD,
        Answer::Pass | Answer::Manual => ACCENT,
        Answer::NotTested => DIM,
        Answer::Fail => ERROR,
    };
    let (number, word) = (format!("  {:>2} ", item.number), format!("{:11}", item.word()));
    let like = earlier.map(|it| format!(" (as item {})", it.number)).unwrap_or_default();
    page.line(&[(DIM, &number), (tone, &word), (BOLD, &item.name), (DIM, &like)]);
    if earlier.is_some() {
        return;
    }
    if let Some(it) = &item.attested {
        page.paragraph(7, PLAIN, &format!("{}, {}: {}", it.name, it.date, it.reason));
    }
    // The parts that decide the item. Those that were not tested are listed further down.
    let is_verbose = page.verbose;
    let shown = item.parts.iter().filter(|part| {
        is_verbose
            || item.attested.is_none()
                && (part.outcome == item.outcome || part.outcome == Answer::Manual)
    });
    let mut shown: Vec<_> = shown.collect();
    shown.dedup_by_key(|part| &part.message);
    for part in shown.iter().take(page.at_most(PARTS)) {
        let label = if part.outcome == item.outcome {
            String::new()
        } else {
            format!("{}: ", part.outcome.word())
        };
        let place = part.evidence.iter().find(|proof| proof.file.is_some() && !is_verbose);
        let place = place.map(|proof| format!(" ({})", proof.label())).unwrap_or_default();
        page.wrap(7, &[(DIM, "     - "), (DIM, &label), (PLAIN, &part.message), (DIM, &place)]);
        for proof in part.evidence.iter().filter(|_| is_verbose) {
            page.wrap(
                11,
                &[(DIM, &format!("         {}  {}", proof.label(), shorten(&proof.text, 200)))],
            );
        }
    }
    if let Some(more) = shown.len().checked_sub(page.at_most(PARTS)).filter(|more| *more > 0) {
        page.line(&[(DIM, &format!("     - and {more} more, which -v shows"))]);
    }
}
