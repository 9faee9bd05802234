//! JSON values as JSON Schema sees them: types, equality, size and pointers.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::number;
use crate::work::Work;

/// A set of JSON Schema types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Types(u8);

impl Types {
    pub const NONE: Self = Self(0);
    pub const STRING: Self = Self(1);
    pub const INTEGER: Self = Self(2);
    pub const FRACTION: Self = Self(4);
    pub const NUMBER: Self = Self(6);
    pub const BOOLEAN: Self = Self(8);
    pub const OBJECT: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const NULL: Self = Self(64);
    pub const ANY: Self = Self(127);
    const NAMES: [(&str, Self); 7] = [
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("object", Self::OBJECT),
        ("array", Self::ARRAY),
        ("null", Self::NULL),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|(_, types)| *types)
    }

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number::is_whole(number) => Self::INTEGER,
            Value::Number(_) => Self::FRACTION,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The members one by one, plainest first. `number` stands in for `integer` when both are there.
    pub fn each(self) -> impl Iterator<Item = (&'static str, Self)> {
        Self::NAMES.into_iter().filter(move |(_, types)| {
            self.and(*types) == *types && !(*types == Self::INTEGER && self.meets(Self::FRACTION))
        })
    }
}

/// Equality in which `1.0` is `1`, 64-bit integers are exact, and members have no order.
pub fn equal_json(left: &Value, right: &Value) -> bool {
    equal(left, right, &mut Work::new(usize::MAX))
}

/// [`equal_json`], with its work counted.
pub(crate) fn equal(left: &Value, right: &Value, work: &mut Work) -> bool {
    work.spend(2);
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => number::compare(left, right).is_eq(),
        (Value::String(left), Value::String(right)) => {
            work.spend(left.len().min(right.len()) / 16);
            left == right
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| equal(left, right, work))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(name, left)| {
                    work.spend(name.len() / 4);
                    right.get(name).is_some_and(|right| equal(left, right, work))
                })
        }
        _ => left == right,
    }
}

/// A hash that agrees with [`equal`].
pub(crate) fn fingerprint(value: &Value, work: &mut Work) -> u64 {
    work.spend(8);
    let mut hasher = DefaultHasher::new();
    std::mem::discriminant(value).hash(&mut hasher);
    match value {
        Value::Null => {}
        Value::Bool(flag) => flag.hash(&mut hasher),
        Value::Number(number) => match number::exact(number) {
            Some(whole) => whole.hash(&mut hasher),
            None => number::float(number).to_bits().hash(&mut hasher),
        },
        Value::String(text) => {
            work.spend(text.len() / 4);
            text.hash(&mut hasher);
        }
        Value::Array(items) => {
            items.iter().for_each(|item| fingerprint(item, work).hash(&mut hasher))
        }
        Value::Object(members) => {
            let mut sum = 0u64;
            for (name, member) in members {
                work.spend(name.len() / 4);
                let mut pair = DefaultHasher::new();
                (name, fingerprint(member, work)).hash(&mut pair);
                sum = sum.wrapping_add(pair.finish());
            }
            sum.hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Fingerprints with their positions, sorted so that equal values are neighbours.
pub(crate) fn sorted_fingerprints(values: &[Value], work: &mut Work) -> Vec<(u64, usize)> {
    work.spend(values.len() * 16);
    let mut sorted: Vec<_> =
        values.iter().enumerate().map(|(at, value)| (fingerprint(value, work), at)).collect();
    sorted.sort_unstable();
    sorted
}

/// The positions of two equal values.
pub(crate) fn repeat_in(values: &[Value], work: &mut Work) -> Option<(usize, usize)> {
    if values.len() < 2 {
        return None;
    }
    let sorted = sorted_fingerprints(values, work);
    let neighbours = sorted.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    neighbours
        .map(|pair| (pair[0].1, pair[1].1))
        .find(|&(first, second)| equal(&values[first], &values[second], work))
}

/// Roughly the bytes that a value takes in memory.
pub(crate) fn weight(value: &Value) -> usize {
    64 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| name.len() + weight(member)).sum()
        }
        _ => 0,
    }
}

/// `pointer` with one more step.
pub(crate) fn below(pointer: &str, step: &str) -> String {
    let mut longer = String::with_capacity(pointer.len() + step.len() + 1);
    longer.push_str(pointer);
    push_step(&mut longer, step);
    longer
}

pub(crate) fn push_step(pointer: &mut String, step: &str) {
    pointer.push('/');
    if step.contains(['~', '/']) {
        pointer.push_str(&step.replace('~', "~0").replace('/', "~1"));
    } else {
        pointer.push_str(step);
    }
}

/// A copy of `document` with `part` in place of what is at `pointer`.
pub(crate) fn replaced(document: &Value, pointer: &str, part: Value) -> Option<Value> {
    if pointer.is_empty() {
        return Some(part);
    }
    let mut copy = document.clone();
    *copy.pointer_mut(pointer)? = part;
    Some(copy)
}

/// Each member or item, with its name or position.
pub(crate) fn parts(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let members =
        value.as_object().into_iter().flatten().map(|(name, member)| (name.clone(), member));
    members.chain(
        value.as_array().into_iter().flatten().enumerate().map(|(at, item)| (at.to_string(), item)),
    )
}
