//! Findings and run errors: the message, the evidence and the fix.

use mcpassay_model::text::{count, shorten, thousands};
use mcpassay_model::{FailOn, Finding, GateId, RunError};

use super::evidence;
use super::page::{BOLD, DIM, ERROR, PLAIN, Page, tone_of};
use crate::summary::{brief_list, by_rule, is_shown, sightings};

/// A rule with more findings than this shows one in full and lists the rest.
const UNFOLDED: usize = 3;
/// Failed steps share a rule, but have nothing else in common.
const UNFOLDED_STEPS: usize = 20;
const LISTED: usize = 6;

pub fn all(page: &mut Page, findings: &[Finding], fail_on: FailOn) {
    let (shown, folded): (Vec<_>, Vec<_>) = by_rule(findings)
        .into_iter()
        .partition(|group| is_shown(group[0].severity, fail_on, page.verbose));
    for group in shown {
        let in_full = match group.len() {
            all if all <= page.at_most(UNFOLDED) => all,
            all if group[0].gate == GateId::SCENARIOS => all.min(UNFOLDED_STEPS),
            _ => 1,
        };
        group[..in_full].iter().for_each(|finding| one(page, finding));
        if in_full < group.len() {
            repeats(page, &group[in_full..]);
        }
    }
    if let Some(first) = folded.first() {
        let notes = count(folded.iter().map(Vec::len).sum(), "note");
        let rules: Vec<_> = folded.iter().map(|group| group[0].rule.as_str()).collect();
        let rest = format!(" folded, shown with -v: {}", brief_list(&rules, UNFOLDED));
        page.gap();
        page.wrap(2, &[(tone_of(first[0].severity), &notes), (DIM, &rest)]);
    }
}

pub fn one(page: &mut Page, finding: &Finding) {
    let tone = tone_of(finding.severity);
    let title = format!("{}[{}]", finding.severity, finding.rule);
    page.gap();
    page.wrap(2, &[(tone, &title), (PLAIN, " "), (BOLD, &finding.subject)]);
    page.paragraph(2, BOLD, &finding.message);
    if !finding.evidence.is_empty() {
        page.gap();
        evidence::all(page, "  ", &finding.evidence, tone);
        page.gap();
    }
    page.field(2, "help", &finding.help);
    page.field(2, "seen", &sightings(finding));
    page.pasteable(2, "reference", &finding.reference);
    page.pasteable(2, "reproduce", &finding.reproduce);
}

fn repeats(page: &mut Page, findings: &[&Finding]) {
    let title = format!("{} more of this rule", thousands(findings.len()));
    page.gap();
    page.wrap(
        2,
        &[(PLAIN, "  "), (tone_of(findings[0].severity), &title), (DIM, ", in full with -v:")],
    );
    for finding in findings.iter().take(LISTED) {
        let subject = format!("{}: ", shorten(&finding.subject, 120));
        page.wrap(4, &[(DIM, "  - "), (BOLD, &subject), (PLAIN, &shorten(&finding.message, 200))]);
    }
    if findings.len() > LISTED {
        page.paragraph(4, DIM, &format!("and {} more", thousands(findings.len() - LISTED)));
    }
}

pub fn run_error(page: &mut Page, label: &str, run_error: &RunError) {
    page.gap();
    page.wrap(2, &[(ERROR, &format!("{label}: ")), (BOLD, &run_error.message)]);
    if !run_error.evidence.is_empty() {
        page.gap();
        evidence::all(page, "  ", &run_error.evidence, ERROR);
    }
    if let Some(help) = &run_error.help {
        page.gap();
        page.field(2, "help", help);
    }
}
