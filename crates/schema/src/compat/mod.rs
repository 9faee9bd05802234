//! What has changed between two schemas, and whether that loses any value.
//!
//! A change is compatible only if that is proved, and breaking only if a value or the keywords themselves show it.
//! Two things go by convention instead: a new optional property is compatible, and a removed one is breaking.

mod arrays;
mod conditions;
mod declarations;
mod note;
mod objects;
mod order;
mod reading;
mod scalars;
mod summary;
mod unions;
mod variant;
mod walker;
mod witness;

use serde_json::Value;

pub use self::order::sort_sets;
use self::reading::Schema;
use self::summary::Summary;
use crate::Bounds;
use crate::work::Work;

/// For all the schemas of one server. Once they are used up, each schema gets only a little.
const STEPS: usize = 400_000_000;

/// Which way the values go. An input may take more than it did, and an output may give less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Input,
    Output,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Impact {
    /// A new optional property.
    Added,
    Compatible,
    Reworded {
        before: String,
        after: String,
    },
    /// The same values are valid, but may mean something else.
    Behaviour,
    Undecided,
    Breaking,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub impact: Impact,
    /// Where in a value, with `*` for any item or any other member.
    pub pointer: String,
    /// That place in words, such as `input /limit`.
    pub place: String,
    /// The rest of the sentence that `place` begins.
    pub account: String,
    /// Tells apart the differences at one place.
    pub cause: String,
    /// A whole value that the sender's schema allows and the receiver's does not, checked by the validator.
    pub example: Option<Value>,
}

/// Compares any number of schemas with bounded work in all.
pub struct Differ {
    bounds: Bounds,
    work: Work,
}

impl Differ {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, work: Work::new(STEPS) }
    }

    /// Empty if the two only differ in spelling.
    pub fn compare(&mut self, old: &Value, new: &Value, flow: Flow) -> Vec<Difference> {
        if old == new {
            return Vec::new();
        }
        let documents = [old, new].map(reading::mended);
        let [old, new] = [&documents[0], &documents[1]].map(|it| Schema::read(it, self.bounds));
        match (&old, &new) {
            _ if documents[0] == documents[1] => Vec::new(),
            (Ok(old), Ok(new)) => Summary::of(old, new, flow, &mut self.work),
            (_, Err(why)) => vec![summary::unreadable(flow, "new", why)],
            (Err(why), _) => vec![summary::unreadable(flow, "old", why)],
        }
    }
}
