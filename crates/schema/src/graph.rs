//! A compiled schema: subschemas that refer to each other by number, with the dialects' differences gone.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Number, Value};

use crate::json::{self, Types};
use crate::number;
use crate::pattern::Pattern;
use crate::work::Work;

pub(crate) type Id = usize;
pub(crate) const ROOT: Id = 0;

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// For each resource, its dynamic anchors. `$recursiveAnchor` has the empty name.
    pub dynamic_anchors: HashMap<Id, HashMap<String, Id>>,
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    /// Cheap assertions first, and `unevaluated*` last.
    pub keywords: Vec<Keyword>,
    /// The nearest enclosing subschema with an `$id`, or the root.
    pub resource: Id,
    /// The start of the description.
    pub description: String,
    pub default: Option<Box<Value>>,
    pub examples: Vec<Value>,
    /// OpenAPI's `nullable`, which JSON Schema ignores and some validators do not.
    pub nullable: bool,
}

#[derive(Debug)]
pub(crate) enum Keyword {
    Never,
    /// We cannot tell what this admits, for the reason given.
    Unknowable(String),
    Type(Types),
    Choices(Box<Choices>),
    Bound(Bound),
    MultipleOf(Number),
    AtLeast(Measure, usize),
    AtMost(Measure, usize),
    Pattern(Arc<Pattern>),
    Format(String),
    Unique,
    Required(Vec<String>),
    DependentRequired(String, Vec<String>),
    DependentSchema(String, Id),
    Members(Box<Members>),
    PropertyNames(Id),
    Items(Items),
    Contains(Contains),
    Ref(Id),
    /// The anchor's name, and the target if no outer resource has that anchor.
    DynamicRef(String, Id),
    AllOf(Vec<Id>),
    AnyOf(Vec<Id>),
    OneOf(Vec<Id>),
    Not(Id),
    /// The condition, `then` and `else`.
    If(Id, Option<Id>, Option<Id>),
    UnevaluatedProperties(Id),
    UnevaluatedItems(Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Length,
    Items,
    Properties,
}

impl Measure {
    pub fn of(self, value: &Value) -> Option<usize> {
        match (self, value) {
            (Self::Length, Value::String(text)) => Some(text.chars().count()),
            (Self::Items, Value::Array(items)) => Some(items.len()),
            (Self::Properties, Value::Object(members)) => Some(members.len()),
            _ => None,
        }
    }

    /// Such as `3 items`.
    pub fn count(self, size: usize) -> String {
        let (one, many) = match self {
            Self::Length => ("character", "characters"),
            Self::Items => ("item", "items"),
            Self::Properties => ("property", "properties"),
        };
        format!("{size} {}", if size == 1 { one } else { many })
    }
}

#[derive(Debug)]
pub(crate) struct Bound {
    pub limit: Number,
    pub upper: bool,
    pub exclusive: bool,
}

impl Bound {
    pub fn admits(&self, number: &Number) -> bool {
        let order = number::compare(number, &self.limit);
        if order.is_eq() { !self.exclusive } else { order.is_lt() == self.upper }
    }

    pub fn keyword(&self) -> &'static str {
        match (self.upper, self.exclusive) {
            (false, false) => "minimum",
            (false, true) => "exclusiveMinimum",
            (true, false) => "maximum",
            (true, true) => "exclusiveMaximum",
        }
    }
}

/// `enum` or `const`.
#[derive(Debug)]
pub(crate) struct Choices {
    pub keyword: &'static str,
    pub values: Vec<Value>,
    /// Empty for a list short enough to search from end to end.
    index: Vec<(u64, usize)>,
}

impl Choices {
    pub fn new(keyword: &'static str, values: Vec<Value>) -> Self {
        let is_long = values.len() > 16;
        let index = if is_long {
            json::sorted_fingerprints(&values, &mut Work::new(0))
        } else {
            Vec::new()
        };
        Self { keyword, values, index }
    }

    pub fn contains(&self, value: &Value, work: &mut Work) -> bool {
        if self.index.is_empty() {
            return self.values.iter().any(|choice| json::equal(choice, value, work));
        }
        let wanted = json::fingerprint(value, work);
        let first = self.index.partition_point(|(fingerprint, _)| *fingerprint < wanted);
        let mut alike =
            self.index[first..].iter().take_while(|(fingerprint, _)| *fingerprint == wanted);
        alike.any(|(_, at)| json::equal(&self.values[*at], value, work))
    }
}

/// `properties`, `patternProperties` and `additionalProperties`.
#[derive(Debug)]
pub(crate) struct Members {
    /// In the author's order.
    pub named: Vec<(String, Id)>,
    pub patterned: Vec<(Arc<Pattern>, Id)>,
    pub rest: Option<Id>,
    by_name: Vec<usize>,
}

impl Members {
    pub fn new(
        named: Vec<(String, Id)>,
        patterned: Vec<(Arc<Pattern>, Id)>,
        rest: Option<Id>,
    ) -> Self {
        let mut by_name: Vec<usize> = (0..named.len()).collect();
        by_name.sort_unstable_by_key(|at| &named[*at].0);
        Self { named, patterned, rest, by_name }
    }

    pub fn get(&self, name: &str) -> Option<Id> {
        let found =
            self.by_name.binary_search_by(|at| self.named[*at].0.as_str().cmp(name)).ok()?;
        Some(self.named[self.by_name[found]].1)
    }
}

#[derive(Debug)]
pub(crate) struct Items {
    pub prefix: Vec<Id>,
    pub rest: Option<Id>,
}

impl Items {
    pub fn get(&self, position: usize) -> Option<Id> {
        self.prefix.get(position).copied().or(self.rest)
    }
}

#[derive(Debug)]
pub(crate) struct Contains {
    pub schema: Id,
    pub at_least: usize,
    pub at_most: usize,
    /// Whether `unevaluatedItems` passes over the items that match, as it does from 2020-12.
    pub evaluates: bool,
}

impl Keyword {
    /// Adds the subschemas that apply to the same value as this keyword does.
    pub fn beside(&self, found: &mut Vec<Id>) {
        match self {
            Self::Ref(id)
            | Self::DynamicRef(_, id)
            | Self::Not(id)
            | Self::DependentSchema(_, id) => found.push(*id),
            Self::AllOf(ids) | Self::AnyOf(ids) | Self::OneOf(ids) => found.extend(ids),
            Self::If(condition, then, otherwise) => {
                found.extend([Some(*condition), *then, *otherwise].iter().flatten())
            }
            _ => {}
        }
    }

    /// Adds the subschemas that apply to parts of the value.
    pub fn within(&self, found: &mut Vec<Id>) {
        match self {
            Self::PropertyNames(id)
            | Self::UnevaluatedProperties(id)
            | Self::UnevaluatedItems(id) => found.push(*id),
            Self::Contains(contains) => found.push(contains.schema),
            Self::Items(items) => found.extend(items.prefix.iter().chain(&items.rest)),
            Self::Members(members) => {
                found.extend(members.named.iter().map(|(_, id)| id));
                found.extend(members.patterned.iter().map(|(_, id)| id).chain(&members.rest));
            }
            _ => {}
        }
    }

    /// Keywords are evaluated in this order.
    pub fn stage(&self) -> Stage {
        match self {
            Self::Type(_) => Stage::Type,
            Self::Members(_) | Self::PropertyNames(_) | Self::Items(_) | Self::Contains(_) => {
                Stage::Within
            }
            Self::Ref(_) | Self::DynamicRef(..) | Self::Not(_) | Self::DependentSchema(..) => {
                Stage::Beside
            }
            Self::AllOf(_) | Self::AnyOf(_) | Self::OneOf(_) | Self::If(..) => Stage::Beside,
            Self::UnevaluatedProperties(_) | Self::UnevaluatedItems(_) => Stage::Unevaluated,
            _ => Stage::Assertion,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Type,
    Assertion,
    Within,
    Beside,
    Unevaluated,
}
