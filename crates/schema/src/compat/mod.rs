//! What has changed between two schemas, and whether that loses any value.

use serde_json::Value;

use crate::Bounds;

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

pub struct Differ {}

impl Differ {
    pub fn new(_bounds: Bounds) -> Self {
        Self {}
    }

    pub fn compare(&mut self, old: &Value, new: &Value, flow: Flow) -> Vec<Difference> {
        Vec::from_iter((old != new).then(|| Difference {
            impact: Impact::Undecided,
            pointer: String::new(),
            place: if flow == Flow::Input { "the input" } else { "the output" }.to_owned(),
            account: "has another schema".to_owned(),
            cause: String::new(),
            example: None,
        }))
    }
}
