//! A place in a message, with the checks that say in plain words what is wrong there.

use std::rc::Rc;

use mcpassay_model::Revisions;
use mcpassay_wire::json;

use super::Seen;
use crate::prelude::*;

/// Every check on a node that is absent does nothing, and a failed check makes its node absent. So
/// checks chain freely, and one problem is reported once.
#[derive(Clone)]
pub struct Node<'a> {
    pub seen: &'a Seen<'a>,
    value: Option<&'a Value>,
    pointer: String,
    /// How much of the pointer is left out of messages, because the subject already says it.
    base: usize,
    subject: Rc<str>,
    rule: &'static Rule,
}

impl<'a> Node<'a> {
    pub(super) fn root(seen: &'a Seen<'a>, rule: &'static Rule) -> Self {
        Self {
            seen,
            value: Some(seen.message.json()),
            pointer: String::new(),
            base: 0,
            subject: "server".into(),
            rule,
        }
    }

    pub fn value(&self) -> Option<&'a Value> {
        self.value
    }

    /// The path from the subject, as messages give it.
    pub fn path(&self) -> &str {
        Some(&self.pointer[self.base..]).filter(|path| !path.is_empty()).unwrap_or(&self.pointer)
    }

    /// From here down, problems break this rule.
    pub fn under(&self, rule: &'static Rule) -> Self {
        Self { rule, ..self.clone() }
    }

    /// From here down, problems are this subject's, and paths start here.
    pub fn about(&self, subject: impl Into<Rc<str>>) -> Self {
        Self { subject: subject.into(), base: self.pointer.len(), ..self.clone() }
    }

    /// Absent in revisions without the feature, where an unknown member is lawful whatever it holds.
    pub fn with(&self, feature: Revisions) -> Self {
        self.keep(self.seen.revision.has(feature))
    }

    pub fn optional(&self, key: &str) -> Self {
        match self.value.and_then(|value| value.as_object()?.get(key)) {
            Some(value) => self.child(key, value),
            None => self.keep(false),
        }
    }

    pub fn required(&self, key: &str) -> Self {
        let child = self.optional(key);
        if self.value.is_some_and(Value::is_object) {
            self.seen.recorder.check(self.rule, child.value.is_some(), || {
                let path = json::pointer(&self.pointer[self.base..], key);
                self.draft_saying(format!("{path} is missing"), "").cause(without_indices(&path))
            });
        }
        child
    }

    pub fn object(&self) -> Self {
        self.must_be("an object", Value::is_object)
    }

    pub fn string(&self) -> Self {
        self.must_be("a string", Value::is_string)
    }

    pub fn boolean(&self) -> Self {
        self.must_be("true or false", Value::is_boolean)
    }

    pub fn number(&self) -> Self {
        self.must_be("a number", Value::is_number)
    }

    pub fn integer(&self) -> Self {
        self.must_be("an integer", is_integer)
    }

    /// A request id or a progress token.
    pub fn id(&self) -> Self {
        self.must_be("a string or an integer", |value| value.is_string() || is_integer(value))
    }

    pub fn one_of(&self, words: &[&str]) -> Self {
        let is_known = self.as_str().is_some_and(|word| words.contains(&word));
        self.check(is_known, |value| {
            let quoted: Vec<_> = words.iter().map(|word| text::quote(word)).collect();
            format!("is {}, but must be {}", text::show(value), quoted.join(" or "))
        })
    }

    pub fn as_str(&self) -> Option<&'a str> {
        self.value?.as_str()
    }

    /// Checks for an array, and gives its items.
    pub fn items(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let array = self.must_be("an array", Value::is_array);
        let items = array.value.and_then(Value::as_array).into_iter().flatten();
        items.enumerate().map(move |(index, item)| array.child(index, item))
    }

    /// Checks for an object, and gives its members.
    pub fn members(&self) -> impl Iterator<Item = (&'a str, Node<'a>)> + use<'a> {
        let object = self.object();
        let members = object.value.and_then(Value::as_object).into_iter().flatten();
        members.map(move |(key, member)| (key.as_str(), object.child(key, member)))
    }

    pub fn must_be(&self, expected: &str, test: impl FnOnce(&Value) -> bool) -> Self {
        self.check(self.value.is_some_and(test), |value| {
            format!("is {}, but must be {expected}", text::show(value))
        })
    }

    /// `complaint` completes a sentence that begins with the path.
    pub fn check(&self, holds: bool, complaint: impl FnOnce(&Value) -> String) -> Self {
        let Some(value) = self.value else { return self.clone() };
        self.keep(self.seen.recorder.check(self.rule, holds, || self.draft(&complaint(value))))
    }

    /// A problem at this place. `complaint` completes a sentence that begins with the path.
    pub fn draft(&self, complaint: &str) -> FindingDraft<'a> {
        self.draft_saying(format!("{} {complaint}", text::shorten(self.path(), 200)), "")
    }

    /// A problem in other words, at `below` this place.
    pub fn draft_saying(&self, message: String, below: &str) -> FindingDraft<'a> {
        let cause = without_indices(&format!("{}{below}", self.path()));
        FindingDraft::new(&*self.subject, message)
            .cause(cause)
            .at(self.seen.message, format!("{}{below}", self.pointer))
    }

    fn child(&self, step: impl std::fmt::Display, value: &'a Value) -> Self {
        Self {
            value: Some(value),
            pointer: json::pointer(&self.pointer, step),
            subject: self.subject.clone(),
            ..*self
        }
    }

    fn keep(&self, is_kept: bool) -> Self {
        if is_kept {
            self.clone()
        } else {
            Self {
                value: None,
                pointer: String::new(),
                base: 0,
                subject: self.subject.clone(),
                ..*self
            }
        }
    }
}

/// As JSON Schema has it, `1.0` is an integer.
pub fn is_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

/// The same mistake in every item of an array has one cause.
pub fn without_indices(pointer: &str) -> String {
    let steps =
        pointer.split('/').map(|step| if step.parse::<usize>().is_ok() { "*" } else { step });
    steps.collect::<Vec<_>>().join("/")
}
