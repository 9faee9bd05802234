//! Finding, for each variant of the sender, the variants of the receiver that take its values.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;

use super::note::{Nature, Note, Probe, Proof, has_loss};
use super::variant::Variant;
use super::walker::{Case, KINDS, Mode, Set, Side, Walker, too_intricate};
use crate::json::{self, Types};
use crate::problem::{alternatives, cut, show};
use crate::validate::Fit;

/// A member with more values than this does not tell variants apart.
const MAX_TAG_VALUES: usize = 64;

/// Each member that has only a few values, with those values.
type Tags<'g> = Vec<(&'g str, Vec<Value>)>;

/// The receiver's variants for one kind of value.
struct ReceiverVariants<'g> {
    variants: Vec<(Rc<Variant<'g>>, Tags<'g>)>,
    /// The sender's variants of that kind.
    senders: Vec<Rc<Variant<'g>>>,
}

/// How a variant of the sender fares with one of the receiver.
struct Match<'g> {
    receiver: Rc<Variant<'g>>,
    notes: Vec<Note<'g>>,
    /// Whether it takes every value, and for what it is. An open object also takes those of other variants.
    is_whole: bool,
    /// How many properties both declare, and how many only one of them does.
    shared: usize,
    unshared: usize,
    /// Whether they each have properties, and none in common.
    is_stranger: bool,
}

impl Match<'_> {
    /// Lower is better. Short of a whole match, the likest variant is the one that has changed.
    fn badness(&self) -> (bool, bool, usize, bool, usize) {
        (!self.is_whole, self.shared == 0, self.unshared, has_loss(&self.notes), self.notes.len())
    }
}

impl<'g> Walker<'g> {
    /// None if either side has too many variants.
    pub fn unions(&mut self, from: &Set, into: &Set, mode: Mode) -> Option<Vec<Note<'g>>> {
        let (senders, receivers) = (self.variants(from)?, self.variants(into)?);
        let (mut notes, mut lost, mut has_lost_type) = (Vec::new(), Vec::new(), false);
        for kind in KINDS {
            let of_kind = |all: &[Rc<Variant<'g>>]| {
                Vec::from_iter(all.iter().filter(|it| it.types.meets(kind)).cloned())
            };
            let (ours, theirs) = (of_kind(&senders), of_kind(&receivers));
            let is_union = kind == Types::OBJECT && ours.len().max(theirs.len()) > 1;
            let tagged = |it: Rc<Variant<'g>>| {
                let tags = if is_union { self.tags(&it) } else { Vec::new() };
                (it, tags)
            };
            let takers = ReceiverVariants {
                variants: theirs.into_iter().map(tagged).collect(),
                senders: ours,
            };
            for sender in &takers.senders {
                self.work.spend(sender.bulk()).then_some(())?;
                let case = Case { sender, kind, into, mode };
                if self.is_void(sender, kind) {
                    continue;
                }
                match self.listed(sender, kind) {
                    _ if takers.variants.is_empty() && has_lost_type => {}
                    _ if takers.variants.is_empty() => {
                        has_lost_type = sender.conditions.is_empty();
                        self.work.spend(senders.len() + receivers.len());
                        let account = type_change(case, &senders, &receivers);
                        notes.push(case.loss(
                            "type",
                            account,
                            Probe::Any,
                            Proof::evident_if(has_lost_type),
                        ));
                    }
                    Some(values) => {
                        if let Some(value) = self.check_each(case, values, &mut lost) {
                            notes.extend(self.settle_doubt(case, &takers, &value));
                        }
                    }
                    None => notes.extend(self.place(case, &takers)),
                }
            }
        }
        if let Some((sender, first)) = lost.first() {
            let case = Case { sender, kind: Types::of(first), into, mode };
            notes.push(lost_values(case, lost.iter().map(|it| it.1.clone()).collect()));
        }
        Some(notes)
    }

    /// Whether all the sender's values of the case's kind are in `into`, by JSON Schema's own meaning.
    pub fn is_covered(&mut self, case: Case<'_, 'g>, into: &Set) -> bool {
        let from = Set::new(case.side(), case.sender.ids.iter().copied()).of(case.kind);
        self.is_within(&from, into)
    }

    /// Asks the validator about each of the sender's values, and gives one that it could not check.
    fn check_each(
        &mut self,
        case: Case<'_, 'g>,
        values: Vec<Value>,
        lost: &mut Vec<(Rc<Variant<'g>>, Value)>,
    ) -> Option<Value> {
        let (Case { sender, into, .. }, mut doubt) = (case, None);
        for value in values {
            self.work.spend(json::weight(&value) / 2);
            let mut fits =
                |asserts_formats| match self.fit(into.side, &into.ids, &value, asserts_formats) {
                    Fit::Yes => None,
                    taken => {
                        Some((self.fit(sender.side, &sender.ids, &value, asserts_formats), taken))
                    }
                };
            match fits(false) {
                Some((Fit::Yes, Fit::No)) => lost.push((sender.clone(), value)),
                Some((Fit::No, _)) => {}
                None if fits(true).is_none_or(|(sent, _)| sent == Fit::No) => {}
                _ => doubt = doubt.or(Some(value)),
            }
        }
        doubt
    }

    /// The keywords may still show that a value is taken, or at least why there is doubt.
    fn settle_doubt(
        &mut self,
        case: Case<'_, 'g>,
        takers: &ReceiverVariants<'g>,
        value: &Value,
    ) -> Vec<Note<'g>> {
        let notes = self.place(case, takers);
        let is_doubt = |note: &Note| matches!(note.fact.cause, "$ref" | "format");
        if notes.iter().filter(|note| note.loss().is_some()).all(is_doubt) {
            return notes;
        }
        let account = format!("has changed in a way that may bear on {}", show(value));
        vec![case.loss("values", account, Probe::Among(Vec::new()), Proof::Needed)]
    }

    /// The notes of the receiver's variant that suits the sender best.
    fn place(&mut self, case: Case<'_, 'g>, takers: &ReceiverVariants<'g>) -> Vec<Note<'g>> {
        let is_union = takers.senders.len().max(takers.variants.len()) > 1;
        let is_object = case.kind == Types::OBJECT;
        let tags = if is_union && is_object { self.tags(case.sender) } else { Vec::new() };
        let mut candidates = Vec::new();
        for (variant, theirs) in &takers.variants {
            if !self.clash(&tags, theirs) {
                candidates.push(variant);
            }
        }
        // An unchanged union is matched at the first try.
        let position = takers.senders.iter().position(|it| Rc::ptr_eq(it, case.sender));
        let start = position.filter(|at| *at < candidates.len()).unwrap_or(0);
        candidates.rotate_left(start);

        let ours = if is_union && is_object { self.declared(case.sender) } else { BTreeSet::new() };
        let mut matches = Vec::new();
        for receiver in &candidates {
            let notes = self.pair(case, receiver, takers);
            let theirs = if ours.is_empty() { BTreeSet::new() } else { self.declared(receiver) };
            let shared = ours.intersection(&theirs).count();
            let unshared = ours.len() + theirs.len() - 2 * shared;
            let is_understood =
                case.mode == Mode::Strict || case.side().says(shared == ours.len(), unshared == 0);
            let is_perfect = notes.is_empty() && unshared == 0;
            matches.push(Match {
                receiver: Rc::clone(receiver),
                is_whole: is_understood && !has_loss(&notes),
                is_stranger: !theirs.is_empty() && shared == 0,
                notes,
                shared,
                unshared,
            });
            if is_perfect || self.work.is_spent() {
                break;
            }
        }
        let mut best = self.counterpart(case, takers, matches);
        if let Some(Match { notes, .. }) = &mut best {
            match case.side() {
                Side::Old if candidates.len() > 1 => self.drop_moved(case, takers, &tags, notes),
                Side::New if takers.variants.len() == 1 && is_union => {
                    drop_removals(notes, |name| {
                        takers.senders.iter().any(|it| self.declared(it).contains(name))
                    });
                }
                _ => {}
            }
        }
        // The best match may not have been reached.
        if self.work.is_spent() && candidates.len() > 1 {
            return vec![too_intricate(case.into)];
        }
        let is_lossy = best.as_ref().is_none_or(|best| has_loss(&best.notes));
        if is_lossy && let Some(notes) = self.place_in_parts(case, takers, &tags) {
            return notes;
        }
        let when = tags.iter().find(|tag| tag.1.len() == 1);
        let label = when.map(|(name, values)| format!("{} is {}", cut(name, 60), show(&values[0])));
        let mut notes = match best {
            Some(best) if !(best.is_stranger && (is_lossy || case.mode == Mode::Gains)) => {
                best.notes
            }
            _ => return vec![self.lost_variant(case, when.map(|tag| tag.0), label)],
        };
        let label: Option<Rc<str>> = label.map(Rc::from);
        for note in &mut notes {
            note.is_plain &= candidates.len() == 1 && case.sender.conditions.is_empty();
            note.when = note.when.take().or_else(|| label.clone());
        }
        notes
    }

    /// The best match, passing over a variant that only resembles the sender and stands for another.
    fn counterpart(
        &mut self,
        case: Case<'_, 'g>,
        takers: &ReceiverVariants<'g>,
        mut matches: Vec<Match<'g>>,
    ) -> Option<Match<'g>> {
        matches.sort_by_key(Match::badness);
        let is_settled = matches.len() < 2 || matches[0].is_whole || case.mode == Mode::Strict;
        let mut akin = matches.iter().take_while(|it| !is_settled && it.shared > 0);
        let own = akin.position(|it| !self.stands_for_another(case, takers, &it.receiver));
        matches.into_iter().nth(own.unwrap_or(0))
    }

    /// Whether another of the sender's variants is more like `receiver` than the case's is.
    fn stands_for_another(
        &mut self,
        case: Case<'_, 'g>,
        takers: &ReceiverVariants<'g>,
        receiver: &Rc<Variant<'g>>,
    ) -> bool {
        let (theirs, tags) = (self.declared(receiver), self.tags(receiver));
        let distance = self.declared(case.sender).symmetric_difference(&theirs).count();
        let is_lossy = has_loss(&self.objects(case, receiver, &[]));
        takers.senders.iter().any(|sender| {
            if !self.work.spend(16 + theirs.len()) {
                return false;
            }
            let other = self.declared(sender).symmetric_difference(&theirs).count();
            let is_nearer = other < distance
                || other == distance
                    && is_lossy
                    && !has_loss(&self.objects(Case { sender, ..case }, receiver, &[]));
            is_nearer && {
                let own_tags = self.tags(sender);
                !self.clash(&own_tags, &tags)
            }
        })
    }

    fn pair(
        &mut self,
        case: Case<'_, 'g>,
        receiver: &Rc<Variant<'g>>,
        takers: &ReceiverVariants<'g>,
    ) -> Vec<Note<'g>> {
        self.work.spend(100 + case.sender.bulk() + receiver.bulk());
        self.work.spend(takers.variants.len());
        if receiver.shape().choices().is_some() {
            let listed =
                takers.variants.iter().filter_map(|it| self.listed(&it.0, case.kind)).flatten();
            let listed = Vec::from_iter(listed.take(1000));

            let limit = case.side().says("is now limited to", "is no longer limited to");
            let account = format!("{limit} {}", alternatives(listed.iter().map(show)));
            let proof = Proof::evident_if(case.sender.keywords.is_empty());
            return vec![case.loss("limited", account, Probe::Any, proof)];
        }
        let mut notes = match case.kind {
            Types::OBJECT => {
                let receivers = Vec::from_iter(takers.variants.iter().map(|it| it.0.clone()));
                let (old, new) = case.side().old_and_new(&takers.senders, &receivers);
                self.objects(case, receiver, if old.len() > new.len() { old } else { &[] })
            }
            Types::ARRAY => self.arrays(case, receiver),
            Types::STRING => self.strings(case, receiver),
            Types::INTEGER | Types::FRACTION => self.numbers(case, receiver),
            _ => Vec::new(),
        };
        notes.extend(self.conditions(case, receiver));
        notes
    }

    /// Where the sender has been split, a property that one of its parts declares has not been removed.
    fn drop_moved(
        &mut self,
        case: Case<'_, 'g>,
        takers: &ReceiverVariants<'g>,
        tags: &Tags<'g>,
        notes: &mut Vec<Note<'g>>,
    ) {
        drop_removals(notes, |name| {
            takers.variants.iter().any(|(variant, theirs)| {
                !self.clash(tags, theirs)
                    && self.declared(variant).contains(name)
                    && !self.stands_for_another(case, takers, variant)
            })
        });
    }

    /// For a sender that no one variant takes whole: its few numbers, its ranges, or each value of a tag.
    fn place_in_parts(
        &mut self,
        case: Case<'_, 'g>,
        takers: &ReceiverVariants<'g>,
        tags: &Tags<'g>,
    ) -> Option<Vec<Note<'g>>> {
        if case.kind.meets(Types::NUMBER) {
            let receivers = Vec::from_iter(takers.variants.iter().map(|it| &*it.0));
            return self.are_numbers_shared_out(case, &receivers).then(Vec::new);
        }
        let required = case.sender.required();
        let is_divisible = case.sender.pinned.is_none() && takers.variants.len() > 1;
        let (name, values) = tags.iter().find(|(name, values)| {
            let is_their_tag =
                takers.variants.iter().all(|it| it.1.iter().any(|tag| tag.0 == *name));
            is_divisible && values.len() > 1 && required.contains(name) && is_their_tag
        })?;
        let mut notes = Vec::new();
        for value in values {
            let pinned = Some((*name, value.clone()));
            let part = Rc::new(case.sender.with_pin(pinned));
            notes.extend(self.place(Case { sender: &part, ..case }, takers));
        }
        // Each part lacks the properties of the others.
        if case.side() == Side::Old {
            self.drop_moved(case, takers, tags, &mut notes);
        }
        Some(notes)
    }

    fn lost_variant(
        &mut self,
        case: Case<'_, 'g>,
        tag: Option<&str>,
        label: Option<String>,
    ) -> Note<'g> {
        let variant = match label {
            Some(label) => format!("where {label}"),
            None => {
                let names = self.declared(case.sender).into_iter().map(|name| cut(name, 40));
                format!("with {}", Vec::from_iter(names.take(4)).join(", "))
            }
        };
        let account =
            format!("{} the variant {variant}", case.side().says("has lost", "has gained"));
        let probe = tag.map_or(Probe::Any, |tag| Probe::With(tag.to_owned()));
        case.loss(case.side().says("variant lost", "variant gained"), account, probe, Proof::Needed)
    }

    fn tags(&mut self, variant: &Variant<'g>) -> Tags<'g> {
        let (mut tags, required) = (Vec::new(), variant.required());
        for name in self.declared(variant) {
            let values = self.member(variant, name).and_then(|member| self.few_values(&member));
            let is_tag = |values: &Vec<Value>| values.len() == 1 || required.contains(name);
            tags.extend(values.filter(is_tag).map(|values| (name, values)));
        }
        tags
    }

    pub fn few_values(&mut self, set: &Set) -> Option<Vec<Value>> {
        let mut values = Vec::new();
        for variant in self.variants(set)?.iter() {
            for kind in KINDS.into_iter().filter(|kind| variant.types.meets(*kind)) {
                values.extend(self.listed(variant, kind)?);
                (values.len() <= MAX_TAG_VALUES).then_some(())?;
            }
        }
        Some(values)
    }

    /// Whether some tag says that the two are different variants.
    fn clash(&mut self, ours: &Tags, theirs: &Tags) -> bool {
        self.work.spend(8 + ours.len() * theirs.len());
        ours.iter().any(|(name, values)| {
            theirs.iter().filter(|tag| tag.0 == *name).any(|(_, others)| {
                !values.iter().any(|a| others.iter().any(|b| json::equal(a, b, &mut self.work)))
            })
        })
    }
}

/// Takes back the removal of each property that has only moved, unless values are lost too.
fn drop_removals(notes: &mut Vec<Note>, mut has_moved: impl FnMut(&str) -> bool) {
    if !has_loss(notes) {
        notes.retain(|note| {
            let is_removal =
                note.route.is_empty() && matches!(note.fact.nature, Nature::Removed(_));
            !(is_removal && note.fact.member.as_deref().is_some_and(&mut has_moved))
        });
    }
}

fn type_change(case: Case, senders: &[Rc<Variant>], receivers: &[Rc<Variant>]) -> String {
    let [sent, received] = [senders, receivers].map(|variants| {
        let types = variants.iter().fold(Types::NONE, |types, it| types.or(it.types));
        let types = if types.meets(Types::FRACTION) { types.or(Types::INTEGER) } else { types };
        match types {
            Types::ANY => "of any type".to_owned(),
            Types::NONE => "forbidden".to_owned(),
            _ => Vec::from_iter(types.each().map(|(name, _)| name)).join(" or "),
        }
    });
    let (old, new) = case.side().old_and_new(sent, received);
    format!("was {old}, and is now {new}")
}

fn lost_values<'g>(case: Case<'_, 'g>, values: Vec<Value>) -> Note<'g> {
    let (cause, verb) =
        case.side().says(("values lost", "may no longer be"), ("values gained", "may now be"));
    let account = format!("{verb} {}", alternatives(values.iter().map(show)));
    case.loss(cause, account, Probe::Among(values), Proof::Evident)
}
