//! What became of the specification's requirements, by revision.

use std::collections::{BTreeMap, HashMap};

use mcpassay_model::{Check, CheckOutcome, Rule};
use serde_json::{Value, json};

/// Counts of requirements. One that several rules cover fails if any of them does.
pub fn by_revision(rules: &[&'static Rule], checks: &[Check]) -> Value {
    let covered: HashMap<_, _> = rules.iter().map(|rule| (rule.id, rule.requirements)).collect();
    let mut revisions = BTreeMap::<&str, HashMap<&str, CheckOutcome>>::new();
    for check in checks {
        let Some(revision) = check.revision else { continue };
        for requirement in covered.get(check.rule.as_str()).copied().unwrap_or_default() {
            let outcomes = revisions.entry(revision.as_str()).or_default();
            let outcome = outcomes.entry(requirement).or_insert(check.outcome);
            *outcome = check.outcome.max(*outcome);
        }
    }
    let counts = |outcomes: HashMap<_, _>| {
        let count = |wanted| outcomes.values().filter(|outcome| **outcome == wanted).count();
        json!({
            "pass": count(CheckOutcome::Pass),
            "fail": count(CheckOutcome::Fail),
            "not_tested": count(CheckOutcome::NotTested),
            "not_applicable": count(CheckOutcome::NotApplicable),
        })
    };
    revisions.into_iter().rev().map(|(revision, outcomes)| (revision, counts(outcomes))).collect()
}
