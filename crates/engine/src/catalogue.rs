//! Every rule that there is: the engine's own, and those of a list of gates.

use mcpassay_model::Rule;

use crate::{GateSpec, ending, listing, passive};

/// Rules that check whatever happens in a run, whichever gates it has.
static PASSIVE: &[&[&[&Rule]]] = &[passive::RULES, &[listing::RULES, ending::RULES]];

pub fn passive_rules() -> impl Iterator<Item = &'static Rule> {
    PASSIVE.iter().copied().flatten().copied().flatten().copied()
}

/// By gate, then by id.
pub fn rules(gates: &[&GateSpec]) -> Vec<&'static Rule> {
    let own = gates.iter().flat_map(|gate| gate.rules).copied().flatten().copied();
    let mut rules: Vec<_> = passive_rules().chain(own).collect();
    rules.sort_by_key(|rule| (rule.gate, rule.id));
    rules
}
