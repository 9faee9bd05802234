//! The lint gate's section: hosts, tokens and the score.

use mcpassay_model::RunRecord;
use mcpassay_model::lint::{HostOutcome, LintDetails};

use super::page::{ACCENT, BOLD, DIM, ERROR, GOOD, PLAIN, Page, WARNING};
use crate::lint;

pub fn section(page: &mut Page, record: &RunRecord) {
    let Some(details) = LintDetails::of(record) else { return };
    if !details.hosts.is_empty() {
        hosts(page, &details);
        page.gap();
        page.wrap(2, &[(BOLD, "Tokens  "), (PLAIN, &lint::tokens(&details))]);
        page.field(2, "heaviest", &lint::heaviest(&details, if page.verbose { 20 } else { 3 }));
    }
    score(page, &details);
}

fn hosts(page: &mut Page, details: &LintDetails) {
    page.gap();
    page.line(&[(BOLD, "Hosts")]);
    let troubled = lint::troubled(details);
    let width = troubled.iter().map(|host| host.name.len()).max().unwrap_or(0).min(40);
    for host in troubled {
        let tone = if host.outcome == HostOutcome::Refused { ERROR } else { WARNING };
        let (outcome, name) = (format!("  {:10}", host.outcome), format!("{:width$}  ", host.name));
        let hang = if page.is_narrow() { 4 } else { outcome.len() + width + 2 };
        let causes = lint::causes(host, page.at_most(1));
        page.wrap(hang, &[(tone, &outcome), (BOLD, &name), (PLAIN, &causes)]);
    }
    let content = lint::content(details);
    if !content.is_empty() {
        page.wrap(12, &[(GOOD, &format!("  {:10}", HostOutcome::Works)), (PLAIN, &content)]);
    }
}

fn score(page: &mut Page, details: &LintDetails) {
    let Some(score) = details.score else { return };
    page.gap();
    page.line(&[(BOLD, "Score  "), (PLAIN, &format!("{score}/100"))]);
    for axis in &details.axes {
        let row = format!("  {:13} {:>8}  ", axis.name, lint::axis_score(axis));
        let hang = if page.is_narrow() { 4 } else { 26 };
        page.wrap(hang, &[(PLAIN, &row), (DIM, axis.reason.as_deref().unwrap_or_default())]);
    }
    if !details.deductions.is_empty() {
        page.gap();
        page.line(&[(BOLD, "Changes worth most")]);
    }
    for deduction in details.deductions.iter().take(page.at_most(lint::BEST_CHANGES)) {
        let gain = format!("  {:>5}  ", lint::gain(deduction));
        let rule = format!(" ({}, {})", deduction.rule, lint::reach(deduction));
        page.wrap(9, &[(ACCENT, &gain), (PLAIN, &deduction.help), (DIM, &rule)]);
    }
}
