//! Shrinking a failing case. The caller tries each candidate, so this is a state machine rather than a loop.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Number, Value};

use super::subject::Subject;
use super::trigger::{self, Trigger};
use super::{Case, Draft};
use crate::generate::STEPS_PER_VALUE;
use crate::json::{self, below};
use crate::number;
use crate::problem::show;
use crate::work::Work;

/// Pieces of a string, array or object that are removed one at a time.
const MAX_PIECES: usize = 32;
/// Sizes tried in a row when the schema rules one out, as `multipleOf` does.
const NEIGHBOURS: u128 = 12;

/// Proposes simpler cases with the same label as a failing one:
///
/// ```text
/// while let Some(candidate) = shrinker.propose() {
///     if still_fails(&candidate).await { shrinker.accept(); }
/// }
/// cases.avoid(&shrinker.smallest());
/// ```
///
/// It first puts the base's values back wherever the failure survives that, which isolates the cause. It then cuts
/// down what is left by halving, and last of all the innocent values. The caller may stop at any point.
#[derive(Debug)]
pub struct Shrinker {
    subject: Arc<Subject>,
    triggers: Vec<Trigger>,
    best: Case,
    proposed: Option<Case>,
    /// The size that the proposal stands for, if it comes from halving.
    proposed_size: Option<u128>,
    /// The next to do is the last.
    tasks: Vec<(String, Task)>,
    innocent: Vec<String>,
    /// Known once only innocent places are left.
    cause: Option<String>,
    tried: HashSet<u64>,
    work: Work,
}

#[derive(Debug)]
enum Task {
    Reset,
    Plan,
    Replace(Value),
    /// Find the least size that fails, from `low` up to what is there now.
    Halve {
        keep_end: bool,
        low: u128,
    },
    /// Remove the piece that ends at this position.
    RemovePiece(usize),
    PlainLetters,
    Descend,
}

impl Shrinker {
    pub(super) fn new(subject: Arc<Subject>, triggers: Vec<Trigger>, failing: Case) -> Self {
        let mut work = Work::new(50 * STEPS_PER_VALUE);
        Self {
            subject,
            triggers,
            tried: HashSet::from([json::fingerprint(&failing.value, &mut work)]),
            best: failing,
            proposed: None,
            proposed_size: None,
            tasks: vec![(String::new(), Task::Plan), (String::new(), Task::Reset)],
            innocent: Vec::new(),
            cause: None,
            work,
        }
    }

    /// The next case to try. Asking again without [`accept`](Self::accept) means that the last one did not fail.
    pub fn propose(&mut self) -> Option<Case> {
        if self.proposed.take().is_some()
            && let Some((_, Task::Halve { low, .. })) = self.tasks.last_mut()
            && let Some(size) = self.proposed_size
        {
            *low = size + 1;
        }
        while self.proposed.is_none() && self.work.spend(1000) {
            if self.tasks.is_empty() && self.cause.is_none() {
                self.cause = Some(trigger::departure(&self.best.value, Some(&self.subject.base)));
                self.tasks.extend(self.innocent.drain(..).map(|pointer| (pointer, Task::Plan)));
            }
            let (pointer, task) = self.tasks.pop()?;
            self.proposed_size = None;
            self.proposed = self
                .best
                .value
                .pointer(&pointer)
                .cloned()
                .and_then(|part| self.perform(pointer, task, part));
        }
        self.proposed.clone()
    }

    /// The last proposal failed in the same way.
    pub fn accept(&mut self) {
        if let Some(case) = self.proposed.take() {
            self.best = case;
        }
    }

    /// The smallest failing case so far. Its pointer is the likeliest cause.
    pub fn smallest(&self) -> Case {
        let pointer = self
            .cause
            .clone()
            .unwrap_or_else(|| trigger::departure(&self.best.value, Some(&self.subject.base)));
        let description =
            super::subject::describe(&pointer, &remark(self.best.value.pointer(&pointer)));
        Case { pointer, description, ..self.best.clone() }
    }

    fn perform(&mut self, pointer: String, task: Task, part: Value) -> Option<Case> {
        let usual = self.subject.base.pointer(&pointer);
        let replacement = match task {
            Task::Reset => usual.cloned(),
            Task::Replace(value) => Some(value).filter(|value| is_simpler(value, &part)),
            Task::Plan if self.cause.is_none() && usual == Some(&part) => {
                self.innocent.push(pointer);
                return None;
            }
            Task::Plan => {
                self.tasks
                    .extend(plan(&part).into_iter().rev().map(|task| (pointer.clone(), task)));
                return None;
            }
            Task::Halve { keep_end, low } => return self.halve(pointer, &part, keep_end, low),
            Task::RemovePiece(end) => return self.remove_piece(pointer, &part, end),
            Task::PlainLetters => Some("a".repeat(size(&part) as usize).into()),
            Task::Descend => {
                let pointers: Vec<_> = json::parts(&part)
                    .map(|(step, _)| below(&pointer, &step))
                    .take(4 * MAX_PIECES)
                    .collect();
                self.tasks
                    .extend(pointers.iter().rev().map(|pointer| (pointer.clone(), Task::Plan)));
                let resets = pointers.into_iter().rev().filter(|_| self.cause.is_none());
                self.tasks.extend(resets.map(|pointer| (pointer, Task::Reset)));
                return None;
            }
        };
        self.candidate(&pointer, replacement?)
    }

    fn halve(&mut self, pointer: String, part: &Value, keep_end: bool, low: u128) -> Option<Case> {
        let high = size(part);
        if low >= high {
            return None;
        }
        // The very smallest first, then halving the number of digits, then halving the gap.
        let middle = match low {
            0 | 1 => low,
            _ if high / low > 4 => low * (high / low).isqrt(),
            _ => low + (high - low) / 2,
        };
        let neighbours = if part.is_number() { NEIGHBOURS } else { 1 };
        let mut sizes = middle..high.min(middle + neighbours);
        let found = sizes
            .find_map(|size| Some((size, self.candidate(&pointer, cut(part, size, keep_end)?)?)));
        self.tasks.push((
            pointer,
            Task::Halve { keep_end, low: if found.is_some() { low } else { middle + 1 } },
        ));
        let (size, case) = found?;
        self.proposed_size = Some(size);
        Some(case)
    }

    /// Works from the end to the start, so that a removal does not move what is still to be tried.
    fn remove_piece(&mut self, pointer: String, part: &Value, end: usize) -> Option<Case> {
        let length = size(part) as usize;
        let end = end.min(length);
        let start = end.checked_sub(1)?.saturating_sub(if part.is_object() {
            0
        } else {
            length / MAX_PIECES
        });
        self.tasks.push((pointer.clone(), Task::RemovePiece(start)));
        self.candidate(&pointer, retain(part, |at| !(start..end).contains(&at)))
    }

    fn candidate(&mut self, pointer: &str, part: Value) -> Option<Case> {
        let remark = remark(Some(&part));
        let value = json::replaced(&self.best.value, pointer, part)?;
        let mut generator = self.subject.generator(0);
        let case = self.subject.finish(
            Draft { value, pointer: pointer.to_owned(), remark },
            self.best.systematic,
            &mut generator,
        );
        self.work.spend(STEPS_PER_VALUE - generator.work.left());
        case.filter(|case| {
            case.valid == self.best.valid && !trigger::any_in(&self.triggers, &case.value)
        })
        .filter(|case| self.tried.insert(json::fingerprint(&case.value, &mut self.work)))
    }
}

fn remark(part: Option<&Value>) -> String {
    part.map_or_else(|| "is left out".to_owned(), |part| format!("is {}", show(part)))
}

/// For numbers and booleans. An integer is only ever halved.
fn is_simpler(value: &Value, than: &Value) -> bool {
    than.is_boolean()
        || (than.is_f64() && (value.is_i64() || value.to_string().len() < than.to_string().len()))
}

fn plan(part: &Value) -> Vec<Task> {
    let [start, end] = [false, true].map(|keep_end| Task::Halve { keep_end, low: 0 });
    let pieces = Task::RemovePiece(usize::MAX);
    match part {
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::Bool(true) => vec![Task::Replace(false.into())],
        Value::Number(number) if number.is_f64() => {
            let float = number::float(number);
            let simpler = [
                0.into(),
                (float as i64).into(),
                0.5.into(),
                ((float * 10.0).trunc() / 10.0).into(),
            ];
            simpler.map(Task::Replace).into_iter().chain([start]).collect()
        }
        Value::Number(_) => vec![start],
        Value::String(_) => vec![start, Task::PlainLetters, end, pieces],
        Value::Array(_) => vec![start, end, pieces, Task::Descend],
        Value::Object(_) => vec![start, pieces, Task::Descend],
    }
}

/// What halving reduces: a length, or an integer's distance from zero.
fn size(part: &Value) -> u128 {
    match part {
        Value::Number(number) => number.as_i128().map_or(0, i128::unsigned_abs),
        Value::String(text) => text.chars().count() as u128,
        _ => json::parts(part).count() as u128,
    }
}

fn cut(part: &Value, wanted: u128, keep_end: bool) -> Option<Value> {
    if let Value::Number(number) = part {
        return Number::from_i128(number.as_i128()?.signum() * wanted as i128).map(Value::Number);
    }
    let (length, wanted) = (size(part) as usize, wanted as usize);
    Some(retain(part, |at| if keep_end { at >= length - wanted } else { at < wanted }))
}

fn retain(part: &Value, keeps: impl Fn(usize) -> bool) -> Value {
    fn kept<T, C: FromIterator<T>>(
        all: impl Iterator<Item = T>,
        keeps: impl Fn(usize) -> bool,
    ) -> C {
        all.enumerate().filter(|(at, _)| keeps(*at)).map(|(_, one)| one).collect()
    }
    match part {
        Value::String(text) => Value::String(kept(text.chars(), keeps)),
        Value::Array(items) => Value::Array(kept(items.iter().cloned(), keeps)),
        Value::Object(members) => Value::Object(kept(members.clone().into_iter(), keeps)),
        other => other.clone(),
    }
}
