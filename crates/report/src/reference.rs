//! The rule reference of the docs. Its words are ours, so their Markdown is kept.

use std::collections::BTreeMap;
use std::fmt::Write;

use mcpassay_model::text::count;
use mcpassay_model::{GateId, Revision, RuleDescription, Transport};

use crate::summary::revision_list;

pub fn rule_reference(rules: &[RuleDescription]) -> String {
    let mut page = format!(
        "# Rules\n\nThis page is generated from the declarations of {}. Each id links to the \
         rule's source, and\n`mcpassay explain RULE` says why it matters and how to repair it. \
         The severity is the worst that a rule reports.\n",
        count(rules.len(), "rule")
    );
    for (gate, rules) in by_gate(rules) {
        let _ = write!(
            page,
            "\n## {gate}\n\n| Rule | Severity | Revisions | Transports | A correct server |\n\
             |---|---|---|---|---|\n"
        );
        for rule in rules {
            let RuleDescription { id, severity, reference, .. } = rule;
            let (revisions, transports) = (revision_span(rule), transport_list(rule));
            let summary = cell(&rule.summary);
            let _ = writeln!(
                page,
                "| [`{id}`]({reference}) | {severity} | {revisions} | {transports} | {summary} |"
            );
        }
    }
    page
}

/// Outside code spans, `<name>` would vanish as a tag.
fn cell(text: &str) -> String {
    let parts = text.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.replace('<', "&lt;"),
        _ => part.to_owned(),
    });
    parts.collect::<Vec<_>>().join("`").replace('|', "\\|").replace('\n', " ")
}

/// Gates in the order in which they run, each with its rules by id.
pub(crate) fn by_gate(rules: &[RuleDescription]) -> BTreeMap<GateId, Vec<&RuleDescription>> {
    let mut gates = BTreeMap::<_, Vec<_>>::new();
    for rule in rules {
        gates.entry(rule.gate).or_default().push(rule);
    }
    gates.values_mut().for_each(|rules| rules.sort_by_key(|&rule| &rule.id));
    gates
}

/// `all`, `since 2025-06-18`, `2025-03-26 to 2025-11-25`.
pub(crate) fn revision_span(rule: &RuleDescription) -> String {
    let mut revisions = rule.revisions.clone();
    revisions.sort();
    match revisions[..] {
        _ if revisions == Revision::KNOWN => "all".to_owned(),
        [first, _, ..] if Revision::KNOWN.ends_with(&revisions) => format!("since {first}"),
        [first, .., last]
            if Revision::KNOWN.windows(revisions.len()).any(|run| run == revisions) =>
        {
            format!("{first} to {last}")
        }
        _ => revision_list(&revisions),
    }
}

pub(crate) fn transport_list(rule: &RuleDescription) -> String {
    if Transport::ALL.iter().all(|transport| rule.transports.contains(transport)) {
        return "all".to_owned();
    }
    rule.transports.iter().map(|transport| transport.as_str()).collect::<Vec<_>>().join(", ")
}
