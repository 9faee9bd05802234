//! Comparing JSON by its structure: subsets, and where two values differ.

use std::{fmt, io};

use mcpassay_model::text::{self, ELLIPSIS};
use mcpassay_schema::equal_json;
use serde_json::Value;

use super::selector::ValuePath;

/// Further differences between two values are left out.
pub const MAX_DIFFERENCES: usize = 20;
const SHOWN_CHARACTERS: usize = 200;
/// What is kept of the common start of two long strings.
const LEAD_IN: usize = 40;

/// One place where two values differ. None is a member or an item that one of them lacks.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: String,
    pub expected: Option<String>,
    pub actual: Option<String>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides = [('-', &self.expected), ('+', &self.actual)];
        let lines = sides.iter().filter_map(|(sign, side)| {
            side.as_ref().map(|value| format!("{sign} {}: {value}", self.path))
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// At any depth, `whole` may have more members, and more items in any order.
pub fn is_subset(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, p)| whole.get(key).is_some_and(|w| is_subset(p, w)))
        }
        (Value::Array(part), Value::Array(whole)) => unpaired(part, whole).is_empty(),
        _ => equal_json(part, whole),
    }
}

/// The items of `part` that are left over when each must be a subset of its own item of `whole`.
fn unpaired(part: &[Value], whole: &[Value]) -> Vec<usize> {
    // More candidates than there are items to place are never needed.
    let candidates = |item| {
        (0..whole.len()).filter(|at| is_subset(item, &whole[*at])).take(part.len()).collect()
    };
    let candidates: Vec<Vec<usize>> = part.iter().map(candidates).collect();
    let mut holders = vec![None; whole.len()];
    (0..part.len())
        .filter(|item| !place(*item, &candidates, &mut holders, &mut Vec::new()))
        .collect()
}

/// Finds a partner for one item, moving earlier items to other partners if need be.
fn place(
    item: usize,
    candidates: &[Vec<usize>],
    holders: &mut [Option<usize>],
    tried: &mut Vec<usize>,
) -> bool {
    let free = candidates[item].iter().find(|at| holders[**at].is_none());
    for &at in free.into_iter().chain(&candidates[item]) {
        if !tried.contains(&at) {
            tried.push(at);
            if holders[at].is_none_or(|holder| place(holder, candidates, holders, tried)) {
                holders[at] = Some(item);
                return true;
            }
        }
    }
    false
}

/// Where two values differ, as paths from `$`. Empty if they are equal.
pub fn differences(expected: &Value, actual: &Value) -> Vec<Difference> {
    differences_at(expected, actual, &ValuePath::root(), false)
}

pub(super) fn differences_at(
    expected: &Value,
    actual: &Value,
    spot: &ValuePath,
    is_partial: bool,
) -> Vec<Difference> {
    let mut walk = Walk { found: Vec::new(), is_partial };
    walk.compare(Some(expected), Some(actual), spot);
    walk.found
}

struct Walk {
    found: Vec<Difference>,
    /// Whether the expected value need only be a subset.
    is_partial: bool,
}

impl Walk {
    fn compare(&mut self, expected: Option<&Value>, actual: Option<&Value>, spot: &ValuePath) {
        if self.found.len() >= MAX_DIFFERENCES {
            return;
        }
        let (expected, actual) = match (expected, actual) {
            (Some(Value::Object(expected)), Some(Value::Object(actual))) => {
                let is_partial = self.is_partial;
                let extra = actual.keys().filter(|key| !is_partial && !expected.contains_key(*key));
                for key in expected.keys().chain(extra.take(MAX_DIFFERENCES)) {
                    self.compare(expected.get(key), actual.get(key), &spot.member(key));
                }
                return;
            }
            (Some(Value::Array(expected)), Some(Value::Array(actual))) => {
                return self.compare_items(expected, actual, spot);
            }
            (Some(expected), Some(actual)) if equal_json(expected, actual) => return,
            (Some(Value::String(expected)), Some(Value::String(actual))) => {
                let (expected, actual) = from_first_difference(expected, actual);
                (Some(expected), Some(actual))
            }
            _ => (expected.map(show), actual.map(show)),
        };
        let path = text::shorten(&spot.path, SHOWN_CHARACTERS).into_owned();
        self.found.push(Difference { path, expected, actual });
    }

    fn compare_items(&mut self, expected: &[Value], actual: &[Value], spot: &ValuePath) {
        if self.is_partial {
            let anywhere = ValuePath { path: format!("{}[*]", spot.path), ..spot.clone() };
            for item in unpaired(expected, actual) {
                self.compare(Some(&expected[item]), None, &anywhere);
            }
            return;
        }
        // With their common end set aside, one added or dropped item does not shift all the rest.
        let pairs = expected.iter().rev().zip(actual.iter().rev());
        let common = pairs.take_while(|(expected, actual)| equal_json(expected, actual)).count();
        let expected = &expected[..expected.len() - common];
        let actual = &actual[..actual.len() - common];
        for at in 0..expected.len().max(actual.len()) {
            if self.found.len() < MAX_DIFFERENCES {
                self.compare(expected.get(at), actual.get(at), &spot.item(at));
            }
        }
    }
}

/// Two strings as [`show`] has them, but cut so that their first difference is in sight.
pub(super) fn from_first_difference(left: &str, right: &str) -> (String, String) {
    let common = left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right).count();
    let cut = if common < SHOWN_CHARACTERS / 2 { 0 } else { common - LEAD_IN };
    let cut = left.floor_char_boundary(cut);
    let shown = |text: &str| {
        let lead = if cut == 0 { String::new() } else { ELLIPSIS.to_string() };
        Value::from(lead + &text::shorten(&text[cut..], SHOWN_CHARACTERS)).to_string()
    };
    (shown(left), shown(right))
}

/// The start of a value as JSON, without writing out the rest of it.
pub fn show(value: &Value) -> String {
    let mut buffer = io::Cursor::new([0; 4 * SHOWN_CHARACTERS + 8]);
    // A full buffer is the only way to fail, and it then holds more than is shown.
    let _ = serde_json::to_writer(&mut buffer, value);
    let written = String::from_utf8_lossy(&buffer.get_ref()[..buffer.position() as usize]);
    text::shorten(&written, SHOWN_CHARACTERS).into_owned()
}
