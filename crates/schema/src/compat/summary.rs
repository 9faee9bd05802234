//! From the notes of two walks, one each way, to the differences that a reader is told.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::note::{Nature, Note, Proof};
use super::reading::Schema;
use super::walker::{INTRICATE, Mode, Set, Side, Walker, too_intricate};
use super::{Difference, Flow, Impact};
use crate::graph::ROOT;
use crate::json::{self, Types};
use crate::problem::cut;
use crate::work::Work;

/// For the walk that proves, for the walk back, and for one example.
const STEPS_TO_PROVE: usize = 40_000_000;
const STEPS_FOR_GAINS: usize = 10_000_000;
const STEPS_PER_EXAMPLE: usize = 2_000_000;
const STEPS_FOR_EXAMPLES: usize = 30_000_000;
/// What each of those gets when the shared budget is gone.
const MIN_STEPS: usize = 50_000;
/// A larger example still proves its point, but is not handed on.
const MAX_EXAMPLE_BYTES: usize = 32 << 10;

pub struct Summary<'s, 'g> {
    walker: Walker<'g>,
    flow: Flow,
    budget: &'s mut Work,
    for_examples: Work,
    differences: Vec<Difference>,
    /// By pointer, cause and account, the position among the differences.
    told: HashMap<(String, &'static str, String), usize>,
}

impl<'s, 'g> Summary<'s, 'g> {
    pub fn of(
        old: &'g Schema,
        new: &'g Schema,
        flow: Flow,
        budget: &'s mut Work,
    ) -> Vec<Difference> {
        let mut summary = Self {
            walker: Walker::new(old, new, Work::new(STEPS_PER_EXAMPLE)),
            flow,
            budget,
            for_examples: Work::new(STEPS_FOR_EXAMPLES),
            differences: Vec::new(),
            told: HashMap::new(),
        };
        let (from, into) = summary.roots();
        let notes = summary.with_steps(STEPS_TO_PROVE, |walker| {
            let mut notes = walker.walk(&from, &into, Mode::Contract);
            if notes.is_empty() {
                notes.extend(walker.stray_rewording());
            }
            // What was cut short says nothing about the place where that happened.
            if walker.work.is_spent() {
                notes.retain(|note| note.fact.cause != INTRICATE);
                notes.iter_mut().for_each(|note| note.is_plain = false);
                notes.push(too_intricate(&into));
            }
            notes
        });
        let was_cut_short = summary.walker.work.is_spent();
        summary.losses(&notes, was_cut_short);
        summary.remarks(&notes);
        if !was_cut_short {
            let types =
                if flow == Flow::Input { summary.argument_types(&into) } else { Types::ANY };
            summary.gains(&notes, &into.of(types), &from.of(Types::ANY));
        }
        let flaws =
            [("new", new, old), ("old", old, new)].into_iter().find_map(|(age, one, other)| {
                Some(unreadable(flow, age, one.flaws.iter().find(|it| !other.flaws.contains(it))?))
            });
        summary.differences.extend(flaws);
        summary.differences.sort_by(|a, b| a.pointer.cmp(&b.pointer));
        summary.differences
    }

    /// The sender and the receiver.
    fn roots(&mut self) -> (Set, Set) {
        let [old, new] = [Side::Old, Side::New].map(|side| Set::new(side, [ROOT]));
        if self.flow == Flow::Output {
            return (new, old);
        }
        let types = self.argument_types(&old);
        (old.of(types), new)
    }

    /// Arguments are an object, whether or not the schema says so.
    fn argument_types(&mut self, root: &Set) -> Types {
        let parts =
            [Types::OBJECT, Types::ANY.without(Types::OBJECT)].map(|it| root.clone().of(it));
        let is_loose =
            self.with_steps(STEPS_FOR_GAINS, |walker| parts.iter().all(|it| !walker.is_empty(it)));
        if is_loose { Types::OBJECT } else { Types::ANY }
    }

    fn with_steps<T>(&mut self, steps: usize, work: impl FnOnce(&mut Walker<'g>) -> T) -> T {
        let allowed = steps.min(self.budget.left()).max(MIN_STEPS);
        self.walker.work = Work::new(allowed);
        let outcome = work(&mut self.walker);
        self.budget.spend(allowed - self.walker.work.left());
        outcome
    }

    fn witness(&mut self, note: &Note<'g>) -> Option<Value> {
        let before = self.budget.left();
        let steps = STEPS_PER_EXAMPLE.min(self.for_examples.left());
        let example = self.with_steps(steps, |walker| walker.witness(note));
        self.for_examples.spend(before - self.budget.left());
        example
    }

    fn losses(&mut self, notes: &[Note<'g>], was_cut_short: bool) {
        // The losses that follow from a removal or a renaming are that one change.
        let mut removals = HashMap::new();
        for note in notes {
            if let Nature::Removed(successor) = &note.fact.nature {
                let at = self.tell(note, Impact::Breaking, "", None);
                for member in [None, successor.as_deref()] {
                    removals.insert((note.pointer(member), note.when.clone()), at);
                }
            }
        }
        let added = notes.iter().filter(|note| note.fact.cause == "added");
        let added: HashSet<_> = added.map(|note| note.pointer(None)).collect();
        let mut formalities = Vec::new();
        for note in notes {
            let Some(loss) = note.loss() else { continue };
            let pointer = note.pointer(None);
            if let Some(&at) = removals.get(&(pointer.clone(), note.when.clone())) {
                if self.differences[at].example.is_none() {
                    self.differences[at].example = self.witness(note).filter(is_small);
                }
                continue;
            }
            let example = match loss.proof {
                Proof::Formal => {
                    formalities.push(note);
                    continue;
                }
                Proof::Moot => {
                    self.tell(
                        note,
                        Impact::Undecided,
                        ", which not every validator enforces",
                        None,
                    );
                    continue;
                }
                Proof::Evident | Proof::Needed => self.witness(note),
            };
            let at = if example.is_some() || loss.proof == Proof::Evident && note.is_plain {
                self.tell(note, Impact::Breaking, "", example)
            } else if matches!(note.fact.cause, INTRICATE | "$ref" | "values") {
                self.tell(note, Impact::Undecided, "", None)
            } else if was_cut_short {
                continue;
            } else {
                self.tell(note, Impact::Undecided, "; no value was found that this breaks", None)
            };
            if added.contains(&pointer) && note.fact.account.starts_with("was forbidden") {
                "is new and required, and the old schema allows no other properties"
                    .clone_into(&mut self.differences[at].account);
            }
        }
        if let Some(first) = formalities.first() {
            let places =
                HashSet::<_>::from_iter(formalities.iter().map(|it| it.pointer(None))).len();
            let more =
                if places > 1 { format!(", and so do {} more", places - 1) } else { String::new() };
            let aside =
                format!(", which most likely spells out a limit that the server always had{more}");
            self.tell(first, Impact::Undecided, &aside, None);
        }
    }

    fn remarks(&mut self, notes: &[Note<'g>]) {
        let broken = self.differences.iter().filter(|it| it.impact == Impact::Breaking);
        let broken: HashSet<_> = broken.map(|it| it.pointer.clone()).collect();
        for note in notes {
            let Nature::Remark(impact) = &note.fact.nature else { continue };
            let follows = matches!(note.fact.cause, "added" | "default");
            if !(follows && broken.contains(&note.pointer(None))) {
                self.tell(note, impact.clone(), "", None);
            }
        }
    }

    /// What the receiver admits beyond the sender, where the first walk has not told of the same change.
    fn gains(&mut self, known: &[Note<'g>], from: &Set, into: &Set) {
        let notes = self.with_steps(STEPS_FOR_GAINS, |walker| walker.walk(from, into, Mode::Gains));
        let known = known.iter().filter(|note| note.loss().is_some());
        let known: HashSet<_> = known.map(|note| (note.pointer(None), note.fact.cause)).collect();
        for note in &notes {
            let Some(loss) = note.loss() else { continue };
            let is_told = [note.fact.cause, "type"]
                .iter()
                .any(|it| known.contains(&(note.pointer(None), it)));
            let is_real = match loss.proof {
                _ if is_told => false,
                Proof::Formal => false,
                Proof::Moot => true,
                Proof::Evident if note.is_plain => true,
                _ => self.witness(note).is_some(),
            };
            if is_real {
                self.tell(note, Impact::Compatible, "", None);
            }
        }
    }

    /// Gives the difference's position. Of two notes that read the same, the worse stands.
    fn tell(&mut self, note: &Note, impact: Impact, aside: &str, example: Option<Value>) -> usize {
        let (fact, pointer) = (&note.fact, note.pointer(None));
        let when = note.when.as_ref().map(|when| format!(" (where {when})")).unwrap_or_default();
        // The same keyword can change in several variants, and several variants can be lost.
        let variant = if fact.cause.starts_with("variant") { fact.account.as_str() } else { "" };
        let difference = Difference {
            impact,
            place: place(self.flow, &pointer) + &when,
            account: format!("{}{aside}", fact.account),
            cause: format!("{}{when}{variant}", fact.cause),
            example: example.filter(is_small),
            pointer: pointer.clone(),
        };
        let key = (pointer, fact.cause, when + &fact.account);
        let at = *self.told.entry(key).or_insert(self.differences.len());
        match self.differences.get_mut(at) {
            None => self.differences.push(difference),
            Some(told) if told.example.is_none() && difference.impact == Impact::Breaking => {
                *told = difference
            }
            Some(_) => {}
        }
        at
    }
}

fn is_small(example: &Value) -> bool {
    json::weight(example) <= MAX_EXAMPLE_BYTES
}

fn place(flow: Flow, pointer: &str) -> String {
    let side = if flow == Flow::Input { "input" } else { "output" };
    if pointer.is_empty() { format!("the {side}") } else { format!("{side} {}", cut(pointer, 200)) }
}

/// `age` is `old` or `new`.
pub fn unreadable(flow: Flow, age: &str, why: &str) -> Difference {
    Difference {
        impact: Impact::Undecided,
        pointer: String::new(),
        place: place(flow, ""),
        account: format!("has changed, and its {age} schema cannot be read in full: {why}"),
        cause: "unreadable".to_owned(),
        example: None,
    }
}
