//! Walking two schemas side by side, to prove that one admits all that the other does.
//!
//! A walk that ends with no loss is such a proof. A loss is only a failure to prove, until an example bears it out.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::note::{self, Loss, Nature, Note, Probe, Proof};
use super::reading::Schema;
use super::variant::{Variant, Variants};
use crate::graph::{Id, Keyword};
use crate::json::{self, Types};
use crate::validate::{Evaluator, Fit};
use crate::work::Work;

/// Within a 2 MiB stack in a debug build.
const MAX_DEPTH: usize = 100;

/// Each value is of exactly one.
pub const KINDS: [Types; 7] = [
    Types::STRING,
    Types::INTEGER,
    Types::FRACTION,
    Types::BOOLEAN,
    Types::OBJECT,
    Types::ARRAY,
    Types::NULL,
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Old,
    New,
}

impl Side {
    /// Puts what this side has, and what the other has, in the order of time.
    pub fn old_and_new<T>(self, ours: T, theirs: T) -> (T, T) {
        if self == Self::Old { (ours, theirs) } else { (theirs, ours) }
    }

    /// The words for a loss from this side: those for when the old side sends, or for when the new one does.
    pub fn says<T>(self, if_old: T, if_new: T) -> T {
        self.old_and_new(if_old, if_new).0
    }
}

/// The values that fit several subschemas of one side.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Set {
    pub side: Side,
    pub ids: Vec<Id>,
    pub types: Types,
    pub only: Option<Value>,
}

impl Set {
    pub fn new(side: Side, ids: impl IntoIterator<Item = Id>) -> Self {
        Self { side, ids: ids.into_iter().collect(), types: Types::ANY, only: None }
    }

    pub fn of(self, types: Types) -> Self {
        Self { types, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Allows for new optional properties, and remarks on declarations and descriptions.
    Contract,
    /// The other way round, to find what was gained. It passes over what `Contract` has said, and proves nothing.
    Gains,
    /// JSON Schema's own meaning.
    Strict,
}

type Question = (Set, Set, Mode);

/// One variant of the sender, for one kind of value, on its way into the receiver.
#[derive(Clone, Copy)]
pub struct Case<'c, 'g> {
    pub sender: &'c Rc<Variant<'g>>,
    pub kind: Types,
    pub into: &'c Set,
    pub mode: Mode,
}

impl<'g> Case<'_, 'g> {
    pub fn loss(
        &self,
        cause: &'static str,
        account: String,
        probe: Probe<'g>,
        proof: Proof,
    ) -> Note<'g> {
        self.loss_of(None, cause, account, probe, proof)
    }

    pub fn loss_of(
        &self,
        member: Option<&str>,
        cause: &'static str,
        account: String,
        probe: Probe<'g>,
        proof: Proof,
    ) -> Note<'g> {
        let (sender, receiver) = (Some(self.sender.clone()), self.into.clone());
        let loss = Loss { sender, kind: self.kind, receiver, probe, proof };
        Note::new(Nature::Loss(loss), member, cause, account)
    }

    pub fn side(&self) -> Side {
        self.sender.side
    }
}

pub struct Walker<'g> {
    old: &'g Schema<'g>,
    new: &'g Schema<'g>,
    pub work: Work,
    pub expanded: HashMap<Set, Variants<'g>>,
    pub expanded_nodes: HashMap<(Side, Id), Option<Rc<[Variant<'g>]>>>,
    answers: HashMap<Question, Vec<Note<'g>>>,
    /// The questions being answered, and whether an answer has been taken for granted.
    open: HashMap<Question, bool>,
    /// The questions that were answered with no loss, in order.
    proved: Vec<Question>,
}

impl<'g> Walker<'g> {
    pub fn new(old: &'g Schema<'g>, new: &'g Schema<'g>, work: Work) -> Self {
        Self {
            old,
            new,
            work,
            expanded: HashMap::new(),
            expanded_nodes: HashMap::new(),
            answers: HashMap::new(),
            open: HashMap::new(),
            proved: Vec::new(),
        }
    }

    pub fn schema(&self, side: Side) -> &'g Schema<'g> {
        side.says(self.old, self.new)
    }

    pub fn walk(&mut self, from: &Set, into: &Set, mode: Mode) -> Vec<Note<'g>> {
        let mut notes = self.answer((self.plain(from), self.plain(into), mode));
        if mode == Mode::Contract {
            let remarks = self.annotations(from, into);
            // What was not read must not be taken for gone.
            notes.extend(remarks.into_iter().filter(|_| !self.work.is_spent()));
        }
        notes
    }

    pub fn is_within(&mut self, from: &Set, into: &Set) -> bool {
        !note::has_loss(&self.walk(from, into, Mode::Strict))
    }

    pub fn is_same(&mut self, left: &Set, right: &Set) -> bool {
        self.is_within(left, right) && self.is_within(right, left)
    }

    /// Spelled so that a cycle comes back to the same question.
    fn plain(&self, set: &Set) -> Set {
        let schema = self.schema(set.side);
        let mut ids: Vec<_> = set.ids.iter().map(|id| schema.resolve(*id)).collect();
        ids.retain(|id| !schema.graph.nodes[*id].keywords.is_empty());
        ids.sort_unstable();
        ids.dedup();
        Set { ids, ..set.clone() }
    }

    /// A question that comes up again while it is open is about a smaller value, so it may be taken for granted.
    fn answer(&mut self, question: Question) -> Vec<Note<'g>> {
        let (from, into, mode) = &question;
        self.work.spend(100);
        if let Some(notes) = self.answers.get(&question) {
            self.work.spend(notes.iter().map(|note| 16 + 2 * note.route.len()).sum());
            return notes.clone();
        }
        if let Some(is_granted) = self.open.get_mut(&question) {
            *is_granted = true;
            return Vec::new();
        }
        let takes_anything = into.ids.is_empty() && into.types == Types::ANY && into.only.is_none();
        if takes_anything && (*mode != Mode::Contract || from.ids.is_empty()) {
            return Vec::new();
        }
        let proved = self.proved.len();
        let is_feasible = self.open.len() < MAX_DEPTH && !self.work.is_spent();
        self.open.insert(question.clone(), false);
        let notes = is_feasible.then(|| self.unions(from, into, *mode)).flatten();
        let mut notes = notes.unwrap_or_else(|| vec![too_intricate(into)]);
        let was_granted = self.open.remove(&question) == Some(true);
        if !notes.is_empty() && self.is_written_alike(from, into) {
            notes.clear();
        }
        note::trim(&mut notes);
        if !note::has_loss(&notes) {
            self.proved.push(question.clone());
        } else if was_granted {
            for unfounded in self.proved.split_off(proved) {
                self.answers.remove(&unfounded);
            }
        }
        self.answers.insert(question, notes.clone());
        notes
    }

    /// Whether the two are the same text, and so is all that they refer to. That needs no understanding of them.
    pub fn is_written_alike(&mut self, left: &Set, right: &Set) -> bool {
        let (ours, theirs) = (self.schema(left.side), self.schema(right.side));
        if left.ids.len() != right.ids.len()
            || (left.types, &left.only) != (right.types, &right.only)
            || ours.sources[0].get("$schema") != theirs.sources[0].get("$schema")
        {
            return false;
        }
        let mut pending: Vec<_> =
            left.ids.iter().zip(&right.ids).map(|(a, b)| (*a, *b, true)).collect();
        let mut seen = HashSet::new();
        while let Some((a, b, is_unread)) = pending.pop() {
            if !seen.insert((a, b)) {
                continue;
            }
            let (left, right) = (&ours.graph.nodes[a].keywords, &theirs.graph.nodes[b].keywords);
            if !self.work.spend(32)
                || is_unread && !json::equal(ours.sources[a], theirs.sources[b], &mut self.work)
                || !left
                    .iter()
                    .map(std::mem::discriminant)
                    .eq(right.iter().map(std::mem::discriminant))
            {
                return false;
            }
            for (left, right) in left.iter().zip(right) {
                let [left_ids, right_ids] = [left, right].map(children);
                if left_ids.len() != right_ids.len() {
                    return false;
                }
                let is_elsewhere = matches!(left, Keyword::Ref(_));
                pending
                    .extend(left_ids.into_iter().zip(right_ids).map(|(a, b)| (a, b, is_elsewhere)));
            }
        }
        true
    }

    pub fn fit(&mut self, side: Side, ids: &[Id], value: &Value, asserts_formats: bool) -> Fit {
        let mut evaluator = Evaluator::new(&self.schema(side).graph, asserts_formats, self.work);
        let fit = ids.iter().map(|id| evaluator.fit(*id, value)).min().unwrap_or(Fit::Yes);
        self.work = evaluator.work;
        fit
    }

    pub fn is_empty(&mut self, set: &Set) -> bool {
        self.variants(set).is_some_and(|variants| variants.is_empty())
    }

    pub fn is_anything(&mut self, set: &Set) -> bool {
        self.variants(set).is_some_and(|variants| variants.iter().any(|it| it.is_anything()))
    }
}

pub fn children(keyword: &Keyword) -> Vec<Id> {
    let mut found = Vec::new();
    keyword.beside(&mut found);
    keyword.within(&mut found);
    found
}

pub const INTRICATE: &str = "intricate";

pub fn too_intricate<'g>(into: &Set) -> Note<'g> {
    let loss = Loss {
        sender: None,
        kind: Types::ANY,
        receiver: into.clone(),
        probe: Probe::Any,
        proof: Proof::Needed,
    };
    let account = "has changed, and is too large or too intricate to compare in full".to_owned();
    Note::new(Nature::Loss(loss), None, INTRICATE, account)
}
