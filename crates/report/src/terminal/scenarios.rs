//! The scenarios gate's section: each scenario's outcome, and what none of them uses.

use mcpassay_model::RunRecord;
use mcpassay_model::scenarios::{Coverage, Details, ScenarioOutcome, ScenarioResult};
use mcpassay_model::text::{count, shorten, thousands};

use super::page::{BOLD, DIM, ERROR, GOOD, PLAIN, Page};
use crate::summary::{brief_list, elapsed};

/// Of more scenarios than this, only those that failed are listed.
const LISTED: usize = 30;
const NAMES: usize = 12;

pub fn section(page: &mut Page, record: &RunRecord) {
    let Some(details) = Details::of(record) else { return };
    let all = &details.scenarios;
    let is_short = all.len() <= page.at_most(LISTED);
    let is_repeated = all.windows(2).any(|pair| pair[0].revision != pair[1].revision);
    let shown = all.iter().filter(|result| is_short || result.outcome == ScenarioOutcome::Fail);
    let shown: Vec<_> = shown.take(page.at_most(LISTED)).collect();
    page.gap();
    page.line(&[(BOLD, "Scenarios")]);
    shown.iter().for_each(|result| line(page, result, is_repeated));
    if shown.len() < all.len() {
        let rest = format!("{} not listed, shown with -v", thousands(all.len() - shown.len()));
        page.paragraph(2, DIM, &rest);
    }
    if let Some(coverage) = details.coverage.filter(|it| it.shares().next().is_some()) {
        uncovered(page, &coverage);
    }
}

fn line(page: &mut Page, result: &ScenarioResult, is_repeated: bool) {
    let (tone, symbol) = match result.outcome {
        ScenarioOutcome::Pass => (GOOD, "  ✓ "),
        ScenarioOutcome::Fail => (ERROR, "  ✗ "),
        ScenarioOutcome::Skipped => (DIM, "  - "),
    };
    let revision = if is_repeated { format!(", {}", result.revision) } else { String::new() };
    let facts = match result.outcome {
        ScenarioOutcome::Skipped => "skipped".to_owned(),
        _ => format!("{}, {}", count(result.steps, "step"), elapsed(result.duration_ms)),
    };
    let facts = format!("  {} ({facts}{revision})", result.file);
    page.wrap(4, &[(tone, symbol), (PLAIN, &shorten(&result.name, 200)), (DIM, &facts)]);
}

fn uncovered(page: &mut Page, coverage: &Coverage) {
    page.gap();
    page.line(&[(BOLD, "Coverage"), (PLAIN, &format!(" {}%", coverage.percent))]);
    for (noun, share) in coverage.shares() {
        let used = format!("  {} of {}", thousands(share.covered), count(share.total, noun));
        let names: Vec<_> = share.uncovered.iter().map(String::as_str).collect();
        let lead = if names.is_empty() { "" } else { "; no scenario uses " };
        let names = brief_list(&names, page.at_most(NAMES));
        page.wrap(4, &[(PLAIN, &used), (DIM, lead), (PLAIN, &names)]);
    }
}
