//! What a walk finds, and the way to it from the top of a value.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use serde_json::Value;

use super::Impact;
use super::variant::Variant;
use super::walker::{Set, Side};
use crate::graph::{Id, Measure};
use crate::json::{self, Types};
use crate::pattern::Pattern;
use crate::problem::cut;

/// A definition that is used all over a schema is reported in this many places.
const MAX_PLACES: usize = 8;
const MAX_NAME_LENGTH: usize = 200;
const MAX_NOTES: usize = 500;
/// In an example, the name of a member that no schema declares.
pub const STRANGER: &str = "undeclared";

#[derive(Clone)]
pub struct Note<'g> {
    pub fact: Rc<Fact<'g>>,
    /// The innermost first.
    pub route: Vec<Rc<Hop<'g>>>,
    /// False if a union or a condition on the way may make up for a loss.
    pub is_plain: bool,
    /// Which variant of a union it is in, such as `kind is "cat"`.
    pub when: Option<Rc<str>>,
}

pub struct Fact<'g> {
    pub nature: Nature<'g>,
    /// The member that it is about, of the object where it was found.
    pub member: Option<String>,
    /// The same for a change and for its reverse.
    pub cause: &'static str,
    pub account: String,
}

pub enum Nature<'g> {
    Loss(Loss<'g>),
    /// A declared property is gone, perhaps for one of this name.
    Removed(Option<String>),
    Remark(Impact),
}

/// Some values of `sender` could not be shown to be in `receiver`.
pub struct Loss<'g> {
    pub sender: Option<Rc<Variant<'g>>>,
    pub kind: Types,
    pub receiver: Set,
    pub probe: Probe<'g>,
    pub proof: Proof,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    /// The keywords alone show that values are lost.
    Evident,
    /// It takes an example.
    Needed,
    /// Validators disagree on whether it is a loss.
    Moot,
    /// The lost values are ones that the server could never handle.
    Formal,
}

impl Proof {
    pub fn evident_if(is_evident: bool) -> Self {
        if is_evident { Self::Evident } else { Self::Needed }
    }
}

/// Where to look for a lost value.
pub enum Probe<'g> {
    Any,
    Among(Vec<Value>),
    Sized(Measure, RangeInclusive<usize>),
    Unmatched(&'g Pattern),
    With(String),
    Without(String),
    /// With the first member, and without the second.
    Lone(String, String),
    Repeated,
    /// Like a value of this subschema of the receiver's.
    Like(Id),
}

pub struct Hop<'g> {
    pub holder: Rc<Variant<'g>>,
    pub step: Step<'g>,
}

pub enum Step<'g> {
    Member(String),
    /// A member that is not named, though its name may have to match.
    Other(Option<&'g Pattern>),
    Item(usize),
    /// Any item from this position on.
    Rest(usize),
}

impl<'g> Note<'g> {
    pub fn new(
        nature: Nature<'g>,
        member: Option<&str>,
        cause: &'static str,
        account: String,
    ) -> Self {
        let fact = Fact { nature, member: member.map(str::to_owned), cause, account };
        Self { fact: Rc::new(fact), route: Vec::new(), is_plain: true, when: None }
    }

    pub fn loss(&self) -> Option<&Loss<'g>> {
        if let Nature::Loss(loss) = &self.fact.nature { Some(loss) } else { None }
    }

    /// The pointer to the place, or to `member` beside the one that it is about.
    pub fn pointer(&self, member: Option<&str>) -> String {
        let mut pointer = String::new();
        for hop in self.route.iter().rev() {
            match &hop.step {
                Step::Member(name) => json::push_step(&mut pointer, &cut(name, MAX_NAME_LENGTH)),
                Step::Item(position) => json::push_step(&mut pointer, &position.to_string()),
                Step::Other(_) | Step::Rest(_) => pointer.push_str("/*"),
            }
        }
        if let Some(name) = member.or(self.fact.member.as_deref()) {
            json::push_step(&mut pointer, &cut(name, MAX_NAME_LENGTH));
        }
        pointer
    }

    /// Lower is worse.
    fn rank(&self) -> u8 {
        match &self.fact.nature {
            Nature::Removed(_) => 0,
            Nature::Loss(loss) => 1 + loss.proof as u8,
            Nature::Remark(Impact::Added | Impact::Compatible) => 6,
            Nature::Remark(_) => 5,
        }
    }
}

pub fn has_loss(notes: &[Note]) -> bool {
    notes.iter().any(|note| note.loss().is_some())
}

/// The notes on a part, as notes on the container that holds it.
pub fn inside<'g>(
    mut notes: Vec<Note<'g>>,
    holder: &Rc<Variant<'g>>,
    step: Step<'g>,
) -> Vec<Note<'g>> {
    let hop = Rc::new(Hop { holder: holder.clone(), step });
    notes.iter_mut().for_each(|note| note.route.push(hop.clone()));
    notes
}

/// Keeps the list short, and never drops its last loss.
pub fn trim(notes: &mut Vec<Note>) {
    if notes.len() <= MAX_PLACES {
        return;
    }
    let mut order: Vec<_> = (0..notes.len()).collect();
    order.sort_by_key(|at| (notes[*at].rank(), notes[*at].route.len()));
    let (mut places, mut is_kept, mut room) = (HashMap::new(), vec![false; notes.len()], MAX_NOTES);
    let first_loss = order.iter().copied().find(|at| notes[*at].loss().is_some());
    for at in order {
        let seen = places.entry(Rc::as_ptr(&notes[at].fact)).or_insert(0);
        *seen += 1;
        is_kept[at] = *seen <= MAX_PLACES && room > 0 || Some(at) == first_loss;
        room = room.saturating_sub(usize::from(is_kept[at]));
    }
    let mut is_kept = is_kept.into_iter();
    notes.retain(|_| is_kept.next() == Some(true));
}

/// What became of a keyword, from what the sender and the receiver have for it.
pub fn changed(
    sender: Side,
    keyword: &str,
    sent: Option<String>,
    received: Option<String>,
) -> String {
    match sender.old_and_new(sent, received) {
        (Some(old), Some(new)) => format!("has {keyword} {new}, where it had {old}"),
        (None, Some(new)) => format!("now has {keyword} {new}"),
        (Some(old), None) => format!("no longer has {keyword} {old}"),
        (None, None) => format!("has another {keyword}"),
    }
}
