//! Every rule that there is.

use mcpassay_model::Rule;

use crate::{conformance, ending, fuzz, lint, listing, passive, smoke};

/// Rules that judge whatever happens in a run, whichever gates it has.
static INCIDENTAL: &[&[&[&Rule]]] =
    &[passive::RULES, &[listing::RULES, ending::RULES, &[&crate::security::watch::SECRET]]];

/// Rules that a gate sets out to test.
static DELIBERATE: &[&[&[&Rule]]] = &[
    smoke::RULES,
    &[crate::planner::outcomes::RULES],
    conformance::RULES,
    lint::RULES,
    &[fuzz::RULES],
    crate::security::RULES,
    crate::scenarios::RULES,
    crate::load::RULES,
    crate::diff::RULES,
    crate::latency::RULES,
    crate::canary::RULES,
    crate::eval::RULES,
    crate::audit::RULES,
];

pub(crate) fn incidental() -> impl Iterator<Item = &'static Rule> {
    INCIDENTAL.iter().copied().flatten().copied().flatten().copied()
}

/// By gate, then by id.
pub fn rules() -> Vec<&'static Rule> {
    let deliberate = DELIBERATE.iter().copied().flatten().copied().flatten().copied();
    let mut rules: Vec<_> = incidental().chain(deliberate).collect();
    rules.sort_by_key(|rule| (rule.gate, rule.id));
    // A gate may also set out to test a rule that judges every run.
    rules.dedup_by(|rule, other| std::ptr::eq(*rule, *other));
    rules
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_rule_has_its_own_id_and_explains_itself() {
        let mut ids = HashSet::new();
        for rule in rules() {
            assert!(ids.insert(rule.id), "{} is declared twice", rule.id);
            assert!(
                rule.id.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')),
                "{}",
                rule.id
            );
            for sentence in [rule.summary, rule.why, rule.repair] {
                assert!(
                    sentence.len() > 15 && sentence.ends_with('.'),
                    "{}: {sentence:?} is no explanation",
                    rule.id
                );
            }
            assert!(
                rule.source.starts_with("20") || rule.source.starts_with("https://"),
                "{} has no source",
                rule.id
            );
        }
    }
}
