//! Arrays: their lengths, and their items position by position.

use std::ops::RangeInclusive;

use super::note::{Note, Probe, Proof, Step, changed, inside};
use super::scalars::sizes;
use super::variant::Variant;
use super::walker::{Case, Set, Walker};
use crate::graph::{Contains, Keyword, Measure};

impl<'g> Variant<'g> {
    pub fn item(&self, position: usize) -> Set {
        let own =
            self.pick(|it| if let Keyword::Items(items) = it { items.get(position) } else { None });
        let tails = self.tails.iter().filter(|(start, _)| position >= *start).map(|tail| tail.1);
        Set::new(self.side, own.into_iter().chain(tails))
    }

    fn is_unique(&self) -> bool {
        self.keywords.iter().any(|keyword| matches!(keyword, Keyword::Unique))
    }

    fn contained(&self) -> Vec<&'g Contains> {
        self.pick(|it| if let Keyword::Contains(contains) = it { Some(contains) } else { None })
    }
}

impl<'g> Walker<'g> {
    /// A tuple also ends where no item is allowed.
    pub fn lengths(&mut self, variant: &Variant<'g>) -> RangeInclusive<usize> {
        let (low, high) = variant.size(Measure::Items).into_inner();
        let end =
            (0..=variant.shape().prefix_length()).find(|at| self.is_empty(&variant.item(*at)));
        low..=high.min(end.unwrap_or(usize::MAX))
    }

    pub fn arrays(&mut self, case: Case<'_, 'g>, receiver: &Variant<'g>) -> Vec<Note<'g>> {
        let sender = case.sender;
        let sent = self.lengths(sender);
        let is_plain = !sender.is_unique() && sender.contained().is_empty();
        let mut notes = sizes(case, receiver, Measure::Items, sent.clone(), is_plain);

        let tuple = sender.shape().prefix_length().max(receiver.shape().prefix_length());
        let longest = *sent.end().min(receiver.size(Measure::Items).end());
        for position in (0..=tuple).take_while(|position| *position < longest) {
            let found = self.walk(&sender.item(position), &receiver.item(position), case.mode);
            let step = if position < tuple { Step::Item(position) } else { Step::Rest(position) };
            notes.extend(inside(found, sender, step));
        }
        if receiver.is_unique() && !sender.is_unique() && *sent.end() > 1 {
            let account = changed(case.side(), "uniqueItems", None, Some("true".to_owned()));
            notes.push(case.loss("uniqueItems", account, Probe::Repeated, Proof::Needed));
        }
        for wanted in receiver.contained() {
            let into = Set::new(receiver.side, [wanted.schema]);
            let is_bounded = wanted.at_most < *sent.end();
            let is_implied = sender.contained().into_iter().any(|own| {
                let from = Set::new(sender.side, [own.schema]);
                own.at_least >= wanted.at_least
                    && self.is_within(&from, &into)
                    && (!is_bounded
                        || own.at_most <= wanted.at_most && self.is_within(&into, &from))
            });
            if !is_implied && (wanted.at_least > 0 || is_bounded) {
                let account =
                    super::conditions::account(case, "contains", !sender.contained().is_empty());
                notes.push(case.loss("contains", account, Probe::Any, Proof::Needed));
            }
        }
        notes
    }
}
