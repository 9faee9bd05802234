//! The gates: a folder for each, with its settings, rules and logic. No gate imports another.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

pub mod audit;
pub mod canary;
pub mod conformance;
pub mod diff;
pub mod eval;
pub mod fuzz;
pub mod latency;
pub mod lint;
pub mod load;
pub mod scenarios;
pub mod security;
mod shared;
pub mod smoke;

use mcpassay_config::SectionSpec;
use mcpassay_engine::{GateSpec, catalogue};
use mcpassay_model::{GateId, Rule};

/// In the order in which they run: those that change a server come late, and those that strain it last.
pub static GATES: &[&GateSpec] = &[
    &smoke::SPEC,
    &conformance::SPEC,
    &lint::SPEC,
    &security::SPEC,
    &diff::SPEC,
    &scenarios::SPEC,
    &latency::SPEC,
    &canary::SPEC,
    &eval::SPEC,
    &audit::SPEC,
    &load::SPEC,
    &fuzz::SPEC,
];

/// The gates in the order in which reports show them.
pub fn specs() -> Vec<&'static GateSpec> {
    let mut specs = GATES.to_vec();
    specs.sort_by_key(|spec| spec.id);
    specs
}

/// The keys of the project file that belong to gates.
pub fn sections() -> impl Iterator<Item = &'static SectionSpec> {
    specs().into_iter().filter_map(|spec| spec.section.as_ref())
}

pub fn spec(id: GateId) -> Option<&'static GateSpec> {
    GATES.iter().copied().find(|spec| spec.id == id)
}

/// Every rule that there is, by gate and then by id.
pub fn rules() -> Vec<&'static Rule> {
    catalogue::rules(GATES)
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
