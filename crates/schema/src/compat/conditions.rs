//! `not`, `oneOf`, `if` and the like, and whether two schemas share any value.

use std::collections::BTreeSet;

use super::note::{Note, Probe, Proof};
use super::scalars::{implies, integers};
use super::variant::{Condition, Variant};
use super::walker::{Case, KINDS, Set, Walker};
use crate::graph::{Bound, Id, Keyword, Measure};
use crate::json::Types;
use crate::number;
use crate::validate::Fit;

/// How far into two values to look for something that sets them apart.
const MAX_DEPTH: usize = 3;

/// The words for a keyword of the receiver's that the sender does not imply.
pub fn account(case: Case, keyword: &str, has_own: bool) -> String {
    match has_own {
        true => format!("has a changed `{keyword}`"),
        false => format!("{} `{keyword}`", case.side().says("now has", "no longer has")),
    }
}

/// The subschemas that a value must not fit.
fn forbidden(condition: &Condition) -> Vec<Id> {
    match condition.keyword {
        Keyword::Not(id) => vec![*id],
        Keyword::OneOf(branches) => {
            let others = branches.iter().enumerate().filter(|(at, _)| *at != condition.branch);
            others.map(|(_, id)| *id).collect()
        }
        _ => Vec::new(),
    }
}

impl<'g> Walker<'g> {
    pub fn conditions(&mut self, case: Case<'_, 'g>, receiver: &Variant<'g>) -> Vec<Note<'g>> {
        let mut notes = Vec::new();
        for condition in &receiver.conditions {
            let kin = case.sender.conditions.iter().filter(|own| {
                std::mem::discriminant(own.keyword) == std::mem::discriminant(condition.keyword)
            });
            let kin: Vec<_> = kin.collect();
            self.work.spend(16 + case.sender.conditions.len());
            let Some((keyword, probe)) = self.unmet(case, condition, &kin) else { continue };
            let account = match condition.keyword {
                Keyword::OneOf(_) => case
                    .side()
                    .says(
                        "may now match two branches of `oneOf`",
                        "may match what were two branches of `oneOf`",
                    )
                    .to_owned(),
                Keyword::Unknowable(reason) => format!("cannot be compared: {reason}"),
                _ => account(case, keyword, !kin.is_empty()),
            };
            notes.push(case.loss(keyword, account, probe, Proof::Needed));
        }
        notes
    }

    /// The keyword and where to look for an example, unless the sender is sure to meet the condition.
    /// `kin` are the sender's own conditions with that keyword.
    fn unmet(
        &mut self,
        case: Case<'_, 'g>,
        condition: &Condition<'g>,
        kin: &[&Condition<'g>],
    ) -> Option<(&'static str, Probe<'g>)> {
        let (sender, kind) = (case.sender, case.kind);
        let ours = |id: Option<Id>| Set::new(sender.side, id).of(kind);
        let theirs = |id: Option<Id>| Set::new(case.into.side, id);
        match condition.keyword {
            Keyword::Not(_) | Keyword::OneOf(_) => {
                let shunned: Vec<_> = sender.conditions.iter().flat_map(forbidden).collect();
                self.work.spend(shunned.len());
                let shared = forbidden(condition).into_iter().find(|id| {
                    let other = theirs(Some(*id)).of(kind);
                    !self.avoids(sender, kind, &other, 0)
                        && !shunned
                            .iter()
                            .any(|own| self.is_within(&other, &Set::new(sender.side, [*own])))
                })?;
                let is_not = matches!(condition.keyword, Keyword::Not(_));
                Some((if is_not { "not" } else { "oneOf" }, Probe::Like(shared)))
            }
            Keyword::If(test, then, otherwise) => {
                let test_set = theirs(Some(*test));
                let has_like = kin.iter().any(|own| {
                    matches!(own.keyword, Keyword::If(own_test, own_then, own_otherwise)
                        if self.is_within(&ours(Some(*own_test)), &test_set)
                            && self.is_within(&test_set.clone().of(kind), &Set::new(sender.side, [*own_test]))
                            && self.is_within(&ours(*own_then), &theirs(*then))
                            && self.is_within(&ours(*own_otherwise), &theirs(*otherwise)))
                });
                let is_met = has_like
                    || (self.avoids(sender, kind, &test_set, 0)
                        || self.is_covered(case, &theirs(*then)))
                        && (self.is_covered(case, &theirs(*otherwise))
                            || self.is_covered(case, &test_set));
                (!is_met).then_some(("if", Probe::Like(*test)))
            }
            Keyword::DependentSchema(trigger, id) => {
                let into = theirs(Some(*id));
                let is_met = kind != Types::OBJECT
                    || self.forbids(sender, trigger)
                    || kin.iter().any(|own| {
                        matches!(own.keyword, Keyword::DependentSchema(name, own)
                            if name == trigger && self.is_within(&ours(Some(*own)), &into))
                    })
                    || self.is_covered(case, &into);
                (!is_met).then(|| ("dependentSchemas", Probe::With(trigger.clone())))
            }
            Keyword::Unknowable(_) => {
                let reference = |side, owner: Id| self.schema(side).sources[owner].get("$ref");
                let wanted = reference(case.into.side, condition.owner);
                let is_met = wanted.is_some()
                    && kin.iter().any(|own| reference(sender.side, own.owner) == wanted);
                (!is_met).then_some(("$ref", Probe::Any))
            }
            keyword => {
                let (keyword, applies_to) = match keyword {
                    Keyword::UnevaluatedItems(_) => ("unevaluatedItems", Types::ARRAY),
                    _ => ("unevaluatedProperties", Types::OBJECT),
                };
                let into = theirs(Some(condition.owner));
                let is_met = kind != applies_to
                    || kin.iter().any(|own| {
                        self.is_written_alike(&Set::new(sender.side, [own.owner]), &into)
                    });
                (!is_met).then_some((keyword, Probe::Any))
            }
        }
    }

    /// Whether a variant surely has no value of this kind.
    pub fn is_void(&mut self, variant: &Variant<'g>, kind: Types) -> bool {
        if let Some(values) = self.listed(variant, kind) {
            // Its own branch is enough to ask, and far cheaper than a wide union around it.
            let own = variant.ids.last().map(std::slice::from_ref).unwrap_or_default();
            return values.iter().all(|value| self.fit(variant.side, own, value, false) == Fit::No);
        }
        match kind {
            Types::STRING => variant.size(Measure::Length).is_empty(),
            Types::ARRAY => self.lengths(variant).is_empty(),
            Types::OBJECT => {
                let (required, sizes) = (variant.required(), variant.size(Measure::Properties));
                sizes.is_empty()
                    || required.len() > *sizes.end()
                    || BTreeSet::from_iter(required)
                        .into_iter()
                        .any(|name| self.forbids(variant, name))
            }
            Types::FRACTION if variant.steps().into_iter().any(number::is_whole) => true,
            Types::INTEGER if let (Some(low), Some(high)) = integers(variant) => low > high,
            _ => self.are_ranges_apart(variant, variant, kind),
        }
    }

    /// Whether no value of this kind is both in the variant and in the set.
    fn avoids(&mut self, variant: &Variant<'g>, kind: Types, set: &Set, depth: usize) -> bool {
        let Some(others) = self.variants(set) else { return false };
        let mut others = others.iter().filter(|other| other.types.meets(kind));
        others.all(|other| self.are_apart(variant, other, kind, depth))
    }

    fn are_sets_apart(&mut self, left: &Set, right: &Set, depth: usize) -> bool {
        let Some(variants) = self.variants(left).filter(|_| depth <= MAX_DEPTH) else {
            return false;
        };
        variants.iter().all(|variant| {
            let mut kinds = KINDS.into_iter().filter(|kind| variant.types.meets(*kind));
            kinds.all(|kind| self.avoids(variant, kind, right, depth))
        })
    }

    pub fn are_apart(
        &mut self,
        left: &Variant<'g>,
        right: &Variant<'g>,
        kind: Types,
        depth: usize,
    ) -> bool {
        if !self.work.spend((left.bulk() + right.bulk()) / 2) {
            return false;
        }
        for (one, other) in [(left, right), (right, left)] {
            if let Some(values) = self.listed(one, kind) {
                return values
                    .iter()
                    .all(|it| self.fit(other.side, &other.ids, it, false) == Fit::No);
            }
        }
        let are_sizes_apart = |measure| {
            let (ours, theirs) = (left.size(measure), right.size(measure));
            ours.start().max(theirs.start()) > ours.end().min(theirs.end())
        };
        match kind {
            Types::STRING => are_sizes_apart(Measure::Length),
            Types::ARRAY => {
                let least =
                    *left.size(Measure::Items).start().max(right.size(Measure::Items).start());
                are_sizes_apart(Measure::Items)
                    || (0..least.min(4))
                        .any(|at| self.are_sets_apart(&left.item(at), &right.item(at), depth + 1))
            }
            Types::OBJECT => {
                let required =
                    BTreeSet::from_iter(left.required().into_iter().chain(right.required()));
                are_sizes_apart(Measure::Properties)
                    || required.into_iter().any(|name| {
                        let members = self.member(left, name).zip(self.member(right, name));
                        members.is_some_and(|(ours, theirs)| {
                            self.are_sets_apart(&ours, &theirs, depth + 1)
                        })
                    })
            }
            _ => self.are_ranges_apart(left, right, kind),
        }
    }

    fn are_ranges_apart(&mut self, left: &Variant, right: &Variant, kind: Types) -> bool {
        right.bounds().into_iter().any(|bound| {
            let beyond = Bound {
                limit: bound.limit.clone(),
                upper: !bound.upper,
                exclusive: !bound.exclusive,
            };
            self.work.spend(16 * left.keywords.len()) && implies(left, kind, &beyond)
        })
    }
}
