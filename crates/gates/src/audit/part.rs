//! One part of the answer to an item.

use mcpassay_engine::prelude::*;
use mcpassay_model::audit::Answer;
use mcpassay_source::Place;
use mcpassay_wire::Exchange;

pub const NO_SOURCE: &str = "needs the source: give its folder, or its published package, as DIR";
pub const ONLY_PUBLISHED: &str =
    "a published package does not show this: give the source folder as DIR";
const MAX_PLACES: usize = 8;

pub struct Part {
    pub rule: &'static Rule,
    pub outcome: Answer,
    pub message: String,
    /// Tells a failure from others of its rule, and is the same in every run.
    pub cause: String,
    pub subject: Option<String>,
    pub places: Vec<Place>,
    pub evidence: Vec<Evidence>,
    /// Whether the item can pass though this was not tested.
    pub is_optional: bool,
}

impl Part {
    pub fn new(rule: &'static Rule, outcome: Answer, message: impl Into<String>) -> Self {
        Self {
            rule,
            outcome,
            message: message.into(),
            cause: String::new(),
            subject: None,
            places: Vec::new(),
            evidence: Vec::new(),
            is_optional: false,
        }
    }

    pub fn pass(rule: &'static Rule, message: impl Into<String>) -> Self {
        Self::new(rule, Answer::Pass, message)
    }

    pub fn fail(rule: &'static Rule, message: impl Into<String>) -> Self {
        Self::new(rule, Answer::Fail, message)
    }

    /// `seen` is what leaves the matter open, and `question` what a person must answer.
    pub fn ask(rule: &'static Rule, seen: impl AsRef<str>, question: &str) -> Self {
        Self::new(rule, Answer::Manual, format!("{}. {question}", seen.as_ref()))
    }

    /// A failure if we are sure, and else a question.
    pub fn fail_or_ask(
        rule: &'static Rule,
        is_certain: bool,
        seen: String,
        question: &str,
    ) -> Self {
        if is_certain { Self::fail(rule, seen) } else { Self::ask(rule, seen, question) }
    }

    /// `reason` says what would enable it.
    pub fn untested(rule: &'static Rule, reason: impl Into<String>) -> Self {
        Self::new(rule, Answer::NotTested, reason)
    }

    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    pub fn about(self, subject: String) -> Self {
        Self { subject: Some(subject), ..self }
    }

    pub fn at(self, place: &Place) -> Self {
        self.at_each([place])
    }

    pub fn at_each<'p>(mut self, places: impl IntoIterator<Item = &'p Place>) -> Self {
        for place in places.into_iter().take(MAX_PLACES) {
            if !self.places.contains(place) {
                self.places.push(place.clone());
            }
        }
        self
    }

    pub fn shown(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub fn exchange(self, exchange: &Exchange) -> Self {
        self.shown(exchange.evidence(""))
    }
}

/// The same reason for each of the rules.
pub fn all_untested(rules: &[&'static Rule], reason: &str) -> Vec<Part> {
    rules.iter().map(|rule| Part::untested(rule, reason)).collect()
}

/// `a, b, c and 4 more`.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 6;
    let names: Vec<_> =
        names.into_iter().map(|it| text::shorten(it.as_ref(), 120).into_owned()).collect();
    match names.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", names[..SHOWN].join(", ")),
        _ => names.join(", "),
    }
}
