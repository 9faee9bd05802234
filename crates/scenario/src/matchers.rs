//! What can be expected of a value, and how a value falls short.

use std::cmp::Ordering;
use std::fmt;

use mcpassay_schema::Validator;
use regex::Regex;
use serde_json::Value;

use super::compare::{Difference, show};
use super::matching::Matching;
use super::place::Place;
use super::selector::{Selector, ValuePath};
use super::template::{Saved, Template};

/// One matcher, and where the user wrote it.
#[derive(Clone, Debug)]
pub struct Check {
    pub place: Place,
    pub matcher: Matcher,
}

#[derive(Clone, Debug)]
pub enum Matcher {
    /// Checks on what a path selects, where `$` is the value at hand.
    At(Selector, Vec<Check>),
    Equals(Template),
    /// Holds unless all of these do.
    Not(Vec<Check>),
    /// An item of an array, or in its spelling a part of a string.
    Contains {
        item: Template,
        spelling: Template,
    },
    /// The pattern is compiled already, unless it has saved values in it.
    Matches(Template, Option<Regex>),
    Type(Vec<Kind>),
    Exists(bool),
    Length(Vec<Check>),
    Compare(Comparison, Template),
    OneOf(Template),
    Subset(Template),
    InOrder(Template),
    Each {
        checks: Vec<Check>,
        may_be_empty: bool,
    },
    Schema(Validator),
    /// Golden fixtures' `content_includes`: a part of the reply's text or of its JSON.
    Includes(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    String,
    Number,
    Integer,
    Boolean,
    Array,
    Object,
    Null,
}

impl Kind {
    pub const NAMED: [(&str, Self); 7] = [
        ("string", Self::String),
        ("number", Self::Number),
        ("integer", Self::Integer),
        ("boolean", Self::Boolean),
        ("array", Self::Array),
        ("object", Self::Object),
        ("null", Self::Null),
    ];

    pub fn fits(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Number => value.is_number(),
            Self::Integer => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            Self::Boolean => value.is_boolean(),
            Self::Array => value.is_array(),
            Self::Object => value.is_object(),
            Self::Null => value.is_null(),
        }
    }

    fn phrase(self) -> &'static str {
        ["a string", "a number", "an integer", "a boolean", "an array", "an object", "null"]
            [self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Above,
    AtLeast,
    Below,
    AtMost,
}

impl Comparison {
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Above => order.is_gt(),
            Self::AtLeast => order.is_ge(),
            Self::Below => order.is_lt(),
            Self::AtMost => order.is_le(),
        }
    }

    fn phrase(self) -> &'static str {
        ["more than", "at least", "less than", "at most"][self as usize]
    }
}

impl Matcher {
    /// What it wants, to follow the word "expected".
    pub fn describe(&self, saved: &Saved) -> String {
        let shown = |operand: &Template| match operand.fill(saved) {
            Ok(value) => show(&value),
            Err(_) => Template::written(operand.unfilled()),
        };
        let all = |checks: &[Check]| {
            let described = checks.iter().map(|check| check.matcher.describe(saved));
            described.collect::<Vec<_>>().join(" and ")
        };
        match self {
            Self::At(selector, checks) => format!("{} to be {}", selector.written(), all(checks)),
            Self::Equals(operand) => shown(operand),
            Self::Not(checks) => format!("not {}", all(checks)),
            Self::Contains { item, .. } => format!("something that contains {}", shown(item)),
            Self::Matches(pattern, _) => {
                let filled = pattern.text(saved, regex::escape);
                format!("a match for /{}/", filled.unwrap_or_else(|_| shown(pattern)))
            }
            Self::Type(kinds) => {
                kinds.iter().map(|kind| kind.phrase()).collect::<Vec<_>>().join(" or ")
            }
            Self::Exists(true) => "any value".to_owned(),
            Self::Exists(false) => "nothing".to_owned(),
            Self::Length(checks) => format!("a length of {}", all(checks)),
            Self::Compare(comparison, bound) => format!("{} {}", comparison.phrase(), shown(bound)),
            Self::OneOf(choices) => format!("one of {}", shown(choices)),
            Self::Subset(part) => format!("something that includes {}", shown(part)),
            Self::InOrder(items) => format!("a list with, in this order, {}", shown(items)),
            Self::Each { checks, .. } => format!("a list with each item {}", all(checks)),
            Self::Schema(_) => "a value that fits the schema".to_owned(),
            Self::Includes(part) => {
                format!("a reply that includes {}", show(&part.as_str().into()))
            }
        }
    }
}

/// One way in which a step or a value is not what the user expects.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub place: Place,
    /// What it is about. The path is empty if that is the step as a whole.
    pub spot: ValuePath,
    pub expected: String,
    pub actual: String,
    pub differences: Vec<Difference>,
    pub hint: Option<String>,
    pub nature: MismatchKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MismatchKind {
    /// The value is there, and is another than was expected.
    Differs,
    /// The path matches nothing.
    Absent,
    /// The matcher cannot be applied, or may not mean what it says. `not` does not make this a pass.
    Unfit,
    /// The result is not the stored one, or none is stored.
    Snapshot,
    /// The step got an error that it does not expect.
    Error,
    /// The step got no reply.
    Unanswered,
}

impl Mismatch {
    pub fn new(
        place: &Place,
        nature: MismatchKind,
        expected: impl Into<String>,
        actual: impl Into<String>,
    ) -> Self {
        Self {
            place: place.clone(),
            spot: ValuePath { path: String::new(), pointer: String::new() },
            expected: expected.into(),
            actual: actual.into(),
            differences: Vec::new(),
            hint: None,
            nature,
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.spot.path.is_empty() {
            write!(f, "{}: ", self.spot.path)?;
        }
        let link = if self.actual.starts_with("the server ") { "but" } else { "got" };
        write!(f, "expected {}, {link} {}", self.expected, self.actual)
    }
}

/// Every way in which `value` fails the checks. `$` in their paths is `value`.
pub fn mismatches(checks: &[Check], value: &Value, saved: &Saved) -> Vec<Mismatch> {
    let mut judging = Matching::new(saved);
    judging.all(checks, value, &ValuePath::root());
    judging.found
}
