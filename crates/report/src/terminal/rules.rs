//! `mcpassay rules` and `mcpassay explain`.

use mcpassay_model::RuleDescription;
use mcpassay_model::text::count;

use super::page::{BOLD, DIM, PLAIN, Page, columns, inert, keep_start, tone_of};
use crate::Style;
use crate::reference::{by_gate, revision_span, transport_list};

/// One long id does not push every summary aside.
const MAX_ID_WIDTH: usize = 36;
const NARROWEST_SUMMARY: usize = 30;

/// A line per rule, so that `grep` finds it. Verbose gives each summary in full.
pub fn rules(rules: &[RuleDescription], style: Style) -> String {
    Page::write(style, |page| {
        for (gate, rules) in by_gate(rules) {
            page.gap();
            let total = format!("  {}", count(rules.len(), "rule"));
            page.line(&[(BOLD, gate.as_str()), (DIM, &total)]);
            let id_width =
                rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0).min(MAX_ID_WIDTH);
            for rule in rules {
                entry(page, rule, id_width);
            }
        }
        page.gap();
        let total = count(rules.len(), "rule");
        page.paragraph(0, DIM, &format!("{total}. `mcpassay explain RULE` describes one."));
    })
}

fn entry(page: &mut Page, rule: &RuleDescription, id_width: usize) {
    let severity = format!("  {:7}  ", rule.severity);
    let id = format!("{:id_width$}  ", rule.id);
    let lead = [(tone_of(rule.severity), severity.as_str()), (BOLD, &id)];
    if page.verbose || page.width < severity.len() + id_width + NARROWEST_SUMMARY {
        page.line(&lead);
        page.paragraph(if page.is_narrow() { 4 } else { severity.len() }, PLAIN, &rule.summary);
    } else {
        let room = page.width.saturating_sub(severity.len() + columns(&id));
        page.line(&[lead[0], lead[1], (PLAIN, &keep_start(&inert(&rule.summary), room))]);
    }
}

pub fn explanation(rule: &RuleDescription, style: Style) -> String {
    Page::write(style, |page| {
        page.line(&[(tone_of(rule.severity), &format!("{}[{}]", rule.severity, rule.id))]);
        page.paragraph(2, BOLD, &rule.summary);
        for (title, text) in [("Why it matters", &rule.why), ("How to fix it", &rule.help)] {
            page.gap();
            page.line(&[(BOLD, title)]);
            text.lines().for_each(|line| page.paragraph(2, PLAIN, line));
        }
        page.gap();
        page.field(0, "gate", rule.gate.as_str());
        page.field(0, "revisions", &revision_span(rule));
        page.field(0, "transports", &transport_list(rule));
        page.field(0, "requirements", &rule.requirements.join(", "));
        page.field(0, "weakness", &[&rule.cwe[..], &rule.owasp].concat().join(", "));
        page.pasteable(0, "reference", &rule.reference);
    })
}
