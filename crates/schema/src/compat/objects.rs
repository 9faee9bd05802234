//! Objects: their members, named or not, and which must be there.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::conditions;
use super::note::{Note, Probe, Proof, STRANGER, Step, inside};
use super::scalars::sizes;
use super::variant::{Layer, Variant};
use super::walker::{Case, Mode, Set, Walker, too_intricate};
use crate::graph::{Id, Keyword, Measure};
use crate::json::Types;
use crate::pattern::Pattern;
use crate::problem::cut;
use crate::validate::Fit;

impl<'g> Layer<'g> {
    fn patterned(&self) -> impl Iterator<Item = (&'g Pattern, Id)> {
        self.members.iter().flat_map(|it| &it.patterned).map(|(pattern, id)| (&**pattern, *id))
    }
}

impl<'g> Variant<'g> {
    fn named(&self) -> impl Iterator<Item = &'g str> {
        let members = self.layers.iter().flat_map(|layer| &layer.members);
        members.flat_map(|members| &members.named).map(|(name, _)| name.as_str())
    }

    fn patterned(&self) -> Vec<(&'g Pattern, Id)> {
        self.layers.iter().flat_map(Layer::patterned).collect()
    }

    /// For a member that is neither named nor patterned.
    fn rest(&self) -> Set {
        Set::new(self.side, self.layers.iter().filter_map(|layer| layer.rest))
    }

    fn name_rules(&self) -> Set {
        let rules =
            self.pick(|it| if let Keyword::PropertyNames(id) = it { Some(*id) } else { None });
        Set::new(self.side, rules)
    }

    fn dependencies(&self) -> Vec<(&'g str, &'g str)> {
        let lists = self.pick(|it| match it {
            Keyword::DependentRequired(trigger, names) => Some((trigger.as_str(), names)),
            _ => None,
        });
        let pairs = lists
            .into_iter()
            .map(|(trigger, names)| names.iter().map(move |it| (trigger, it.as_str())));
        pairs.flatten().collect()
    }
}

impl<'g> Walker<'g> {
    /// What a member of this name may be. None if a pattern cannot be matched against the name.
    pub fn member(&mut self, variant: &Variant<'g>, name: &str) -> Option<Set> {
        let mut set = Set::new(variant.side, []);
        for layer in &variant.layers {
            self.work.spend(16 * layer.members.len() + name.len() / 4).then_some(())?;
            let before = set.ids.len();
            set.ids.extend(layer.members.iter().filter_map(|members| members.get(name)));
            for (pattern, id) in layer.patterned() {
                self.work.spend(8).then_some(())?;
                set.ids.extend(pattern.finds(name, &mut self.work)?.then_some(id));
            }
            set.ids.extend(layer.rest.filter(|_| set.ids.len() == before));
        }
        set.only = variant.pinned.as_ref().filter(|pin| pin.0 == name).map(|pin| pin.1.clone());
        Some(set)
    }

    pub fn forbids(&mut self, variant: &Variant<'g>, name: &str) -> bool {
        if !self.work.spend(variant.keywords.len()) {
            return false;
        }
        let rules = variant.name_rules();
        self.member(variant, name).is_some_and(|member| self.is_empty(&member))
            || self.fit(rules.side, &rules.ids, &name.into(), false) == Fit::No
    }

    /// The properties that it names, other than to forbid them.
    pub fn declared(&mut self, variant: &Variant<'g>) -> BTreeSet<&'g str> {
        let is_allowed =
            |name: &&str| !self.member(variant, name).is_some_and(|it| self.is_empty(&it));
        variant.named().filter(is_allowed).collect()
    }

    fn is_closed(&mut self, variant: &Variant<'g>) -> bool {
        variant.patterned().is_empty() && self.is_empty(&variant.rest())
    }

    /// `merged` are the old variants of this place, if there are fewer now.
    pub fn objects(
        &mut self,
        case: Case<'_, 'g>,
        receiver: &Rc<Variant<'g>>,
        merged: &[Rc<Variant<'g>>],
    ) -> Vec<Note<'g>> {
        let sender = case.sender;
        let (old, new) = case.side().old_and_new(sender, receiver);
        let (before, after) = (self.declared(old), self.declared(new));
        let mut notes = Vec::new();
        let excused = match case.mode {
            Mode::Strict => HashSet::new(),
            Mode::Gains => before.symmetric_difference(&after).copied().collect(),
            Mode::Contract => {
                notes = self.declarations(old, new, &before, &after);
                let required = [old, new].map(|it| it.required());
                let is_optional = |name: &&str| required.iter().all(|it| !it.contains(name));
                let added = after.difference(&before).copied().filter(is_optional);
                added.filter(|name| self.is_fresh(name, old, merged)).collect()
            }
        };

        // `propertyNames` may list every name that there can be.
        let listed = self.few_values(&sender.name_rules().of(Types::STRING));
        let unnamed = listed.iter().flatten().filter_map(Value::as_str);
        let named = sender.named().chain(receiver.named()).map(|name| -> &str { name });
        let names: BTreeSet<_> = named.chain(unnamed).collect();
        let demanded = &receiver.required() - &sender.required();
        let is_blank = *sender.size(Measure::Properties).end() == 0;
        for name in names.iter().filter(|name| !is_blank && !excused.contains(*name)) {
            // That it is required at all is the loss.
            let is_demanded =
                demanded.contains(name) && after.contains(name) && !before.contains(name);
            if is_demanded || self.work.is_spent() || self.forbids(sender, name) {
                continue;
            }
            let found = match self.member(sender, name).zip(self.member(receiver, name)) {
                Some((from, into)) => {
                    // A description that comes or goes with its property is no news.
                    let is_kept = before.contains(name) == after.contains(name);
                    self.walk(&from, &into, if is_kept { case.mode } else { Mode::Strict })
                }
                None => vec![too_intricate(case.into)],
            };
            notes.extend(inside(found, sender, Step::Member((*name).to_owned())));
        }
        if !is_blank {
            if listed.is_none() {
                notes.extend(self.other_members(case, receiver));
            }
            notes.extend(self.names(case, receiver));
        }
        notes.extend(self.presence(case, receiver, &before, &excused));
        notes
    }

    /// Whether the old schema had nothing to say about a member of this name.
    pub fn is_fresh(
        &mut self,
        name: &str,
        old: &Rc<Variant<'g>>,
        merged: &[Rc<Variant<'g>>],
    ) -> bool {
        let is_silent =
            self.member(old, name).is_some_and(|it| self.is_anything(&it) || self.is_empty(&it));
        is_silent
            && merged.iter().all(|other| {
                self.work.spend(other.named().count());
                other.named().all(|it| it != name) || self.are_apart(old, other, Types::OBJECT, 0)
            })
    }

    fn presence(
        &mut self,
        case: Case<'_, 'g>,
        receiver: &Variant<'g>,
        declared_before: &BTreeSet<&str>,
        excused: &HashSet<&str>,
    ) -> Vec<Note<'g>> {
        let (sender, mut notes) = (case.sender, Vec::new());
        let required = sender.required();
        let (low, high) = sender.size(Measure::Properties).into_inner();
        for name in BTreeSet::from_iter(receiver.required()) {
            if !required.contains(name) && !excused.contains(name) {
                let now = if declared_before.contains(name) {
                    "is now required"
                } else {
                    "is new, and required"
                };
                let account = case.side().says(now, "is no longer required").to_owned();
                let (probe, proof) = (Probe::Without(name.to_owned()), Proof::evident_if(low == 0));
                notes.push(case.loss_of(Some(name), "required", account, probe, proof));
            }
        }
        let own: HashSet<_> = sender.dependencies().into_iter().collect();
        for (trigger, name) in receiver.dependencies() {
            let is_met =
                required.contains(name) || own.contains(&(trigger, name)) || trigger == name;
            if !is_met && !excused.contains(trigger) && !self.forbids(sender, trigger) {
                let verb = case.side().says("is now", "is no longer");
                let account = format!("{verb} required beside {}", cut(trigger, 60));
                let probe = Probe::Lone(trigger.to_owned(), name.to_owned());
                notes.push(case.loss_of(
                    Some(name),
                    "dependentRequired",
                    account,
                    probe,
                    Proof::Needed,
                ));
            }
        }
        let room = if self.is_closed(sender) { self.declared(sender).len() } else { usize::MAX };
        let sent = low.max(required.len())..=high.min(room);
        notes.extend(sizes(case, receiver, Measure::Properties, sent, false));
        notes
    }

    /// The members that neither side names: those of each of the sender's patterns, then the rest.
    fn other_members(&mut self, case: Case<'_, 'g>, receiver: &Variant<'g>) -> Vec<Note<'g>> {
        let (sender, mut notes) = (case.sender, Vec::new());
        let ours = sender.patterned();
        let groups =
            ours.iter().map(|(pattern, id)| (Some(*pattern), Set::new(sender.side, [*id])));
        for (pattern, from) in groups.chain([(None, sender.rest())]) {
            let mut into = Set::new(receiver.side, []);
            for layer in &receiver.layers {
                let mut is_patterned = false;
                for (theirs, id) in layer.patterned() {
                    if !self.work.spend(8) {
                        return vec![too_intricate(case.into)];
                    } else if pattern.is_some_and(|own| own.is_same(theirs, &mut self.work)) {
                        is_patterned = true;
                        into.ids.push(id);
                    } else if !ours.iter().any(|own| own.0.is_same(theirs, &mut self.work)) {
                        // Some of these names may match a pattern that only the receiver has.
                        let found = self.walk(&from, &Set::new(receiver.side, [id]), Mode::Strict);
                        let found = inside(found, sender, Step::Other(Some(theirs)));
                        notes
                            .extend(found.into_iter().map(|note| Note { is_plain: false, ..note }));
                    }
                }
                into.ids.extend(layer.rest.filter(|_| !is_patterned));
            }
            let is_plain = pattern.is_none()
                && sender.name_rules().ids.is_empty()
                && *sender.size(Measure::Properties).end() == usize::MAX;
            if pattern.is_none() && self.is_empty(&into) && self.is_anything(&from) {
                let verb = case.side().says("no longer allows", "now allows");
                let account = format!("{verb} properties that it does not declare");
                let probe = Probe::With(STRANGER.to_owned());
                notes.push(case.loss(
                    "additionalProperties",
                    account,
                    probe,
                    Proof::evident_if(is_plain),
                ));
                continue;
            }
            let found = self.walk(&from, &into, case.mode);
            let found = inside(found, sender, Step::Other(pattern)).into_iter();
            notes.extend(found.map(|note| Note { is_plain: note.is_plain && is_plain, ..note }));
        }
        notes
    }

    fn names(&mut self, case: Case<'_, 'g>, receiver: &Variant<'g>) -> Option<Note<'g>> {
        let (from, into) = (case.sender.name_rules().of(Types::STRING), receiver.name_rules());
        if self.is_within(&from, &into) {
            return None;
        }
        let declared = self.declared(case.sender);
        let refused = declared
            .into_iter()
            .find(|name| self.fit(into.side, &into.ids, &(*name).into(), false) != Fit::Yes);
        if refused.is_none() && self.is_closed(case.sender) {
            return None;
        }
        let lost = refused.map(str::to_owned).or_else(|| {
            let notes = self.walk(&from, &into, Mode::Strict);
            let mut values =
                notes.iter().filter_map(|note| self.lost_values(note.loss()?, "key").pop());
            Some(values.next()?.as_str()?.to_owned())
        });
        let account = conditions::account(case, "propertyNames", !from.ids.is_empty());
        Some(case.loss(
            "propertyNames",
            account,
            lost.map_or(Probe::Any, Probe::With),
            Proof::Needed,
        ))
    }
}
