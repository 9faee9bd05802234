//! Applying matchers to a value. Whatever could be meant in two ways fails, and says so.

use mcpassay_model::text;
use mcpassay_schema::{Verdict, compare_numbers, equal_json};
use regex::Regex;
use serde_json::{Number, Value};

use super::compare::{self, is_subset, show};
use super::matchers::{Check, Matcher, Mismatch, MismatchKind, mismatches};
use super::selector::{Selector, ValuePath};
use super::template::{Saved, Template, Unsaved};

/// Of a list whose items fail one check, only this many are shown.
const ITEMS_SHOWN: usize = 5;

pub struct Matching<'a> {
    saved: &'a Saved,
    pub found: Vec<Mismatch>,
}

/// A value under one check.
struct ValueCheck<'a> {
    check: &'a Check,
    value: &'a Value,
    spot: &'a ValuePath,
    /// Whether the value is the list of what a path matched, and not itself in the reply.
    is_selection: bool,
}

impl<'a> Matching<'a> {
    pub fn new(saved: &'a Saved) -> Self {
        Self { saved, found: Vec::new() }
    }

    pub fn all(&mut self, checks: &[Check], value: &Value, spot: &ValuePath) {
        for check in checks {
            self.check(&ValueCheck { check, value, spot, is_selection: false });
        }
    }

    fn check(&mut self, trial: &ValueCheck) {
        if let Err(Unsaved(name)) = self.apply(trial) {
            self.unfit(trial, format!("{name} was never saved"));
        }
    }

    fn apply(&mut self, trial: &ValueCheck) -> Result<(), Unsaved> {
        let (value, saved) = (trial.value, self.saved);
        match (&trial.check.matcher, value) {
            (Matcher::At(selector, checks), _) => self.at(trial, selector, checks),
            (Matcher::Equals(operand), _) => self.equals(trial, &*operand.fill(saved)?, false),
            (Matcher::Subset(operand), _) => self.equals(trial, &*operand.fill(saved)?, true),
            (Matcher::Not(checks), _) => self.not(trial, checks),
            (Matcher::Contains { spelling, .. }, Value::String(text)) => {
                let part = spelling.text(saved, str::to_owned)?;
                if spelling.fill(saved)?.is_array() {
                    self.unfit(trial, "for several parts, write all_of: [{ contains: a }, …]");
                } else {
                    self.require(trial, text.contains(&part));
                }
            }
            (Matcher::Contains { item, .. }, Value::Array(items)) => {
                self.contains(trial, items, &*item.fill(saved)?);
            }
            (Matcher::Contains { .. }, _) => {
                self.unfit(trial, "contains is for strings and arrays; for an object, use subset");
            }
            (Matcher::Matches(pattern, compiled), Value::String(text)) => {
                self.matches(trial, text, pattern, compiled.as_ref())?;
            }
            (Matcher::Matches(..), _) => self.unfit(trial, "matches is for strings"),
            (Matcher::Type(kinds), _) if kinds.iter().any(|kind| kind.fits(value)) => {}
            (Matcher::Type(_), _) => self.fail(trial).actual = with_kind(value),
            (Matcher::Exists(is_wanted), _) => self.require(trial, *is_wanted),
            (Matcher::Length(checks), _) => self.length(trial, checks),
            (Matcher::Compare(comparison, bound), Value::Number(number)) => {
                match as_number(&*bound.fill(saved)?).map(|it| compare_numbers(number, &it)) {
                    Some(order) => self.require(trial, comparison.holds(order)),
                    None => self.unfit(trial, "the saved value to compare with is not a number"),
                }
            }
            (Matcher::Compare(..), _) => self.unfit(trial, "only numbers can be compared"),
            (Matcher::OneOf(choices), _) => match choices.fill(saved)?.as_array() {
                Some(choices) if choices.iter().any(|choice| equal_json(choice, value)) => {}
                Some(choices) => self.fail_doubting(trial, choices.iter().map(|it| (it, value))),
                None => self.unfit(trial, "the saved value to choose from is not a list"),
            },
            (Matcher::InOrder(wanted), Value::Array(items)) => match wanted.fill(saved)?.as_array()
            {
                Some(wanted) => self.in_order(trial, items, wanted),
                None => self.unfit(trial, "the saved value to look for is not a list"),
            },
            (Matcher::Each { may_be_empty: false, .. }, Value::Array(items))
                if items.is_empty() =>
            {
                let hint = "there is no item to check; if none is fine, add length: { gte: 0 }";
                self.unfit(trial, hint);
            }
            (Matcher::Each { checks, .. }, Value::Array(items)) => {
                let spots = (0..).map(|index| trial.spot.item(index));
                self.every(checks, spots.zip(items));
            }
            (Matcher::InOrder(_) | Matcher::Each { .. }, _) => {
                self.unfit(trial, "this is for arrays")
            }
            (Matcher::Schema(validator), _) => self.schema(trial, validator.check(value)),
            (Matcher::Includes(part), _) => {
                let has = |text: &str| text.contains(part);
                let in_json = || value.get("json").is_some_and(|json| has(&json.to_string()));
                if !value["text"].as_str().is_some_and(has) && !in_json() {
                    let shown = value.get("json").unwrap_or(&value["text"]);
                    let mismatch = self.fail(trial);
                    (mismatch.spot, mismatch.actual) = (trial.spot.member("text"), show(shown));
                }
            }
        }
        Ok(())
    }

    fn at(&mut self, trial: &ValueCheck, selector: &Selector, checks: &[Check]) {
        let matched = match selector.select(trial.value, trial.spot, self.saved) {
            Ok(matched) => matched,
            Err(problem) => return self.unfit(trial, problem),
        };
        if matched.is_empty() {
            return self.absent(trial, selector, checks);
        }
        let each = || matched.iter().map(|(spot, value)| (spot.clone(), *value));
        for check in checks {
            match &check.matcher {
                _ if selector.is_singular() => self.all(one(check), matched[0].1, &matched[0].0),
                Matcher::Each { checks, .. } => self.every(checks, each()),
                matcher if self.is_for_each_match(matcher) => self.every(one(check), each()),
                _ => {
                    let value = &matched.iter().map(|(_, value)| (*value).clone()).collect();
                    let spot = &selector.below(trial.spot);
                    self.check(&ValueCheck { check, value, spot, is_selection: true });
                }
            }
        }
    }

    /// Of a path that can match several values: whether this is about each, or about their list.
    fn is_for_each_match(&self, matcher: &Matcher) -> bool {
        match matcher {
            Matcher::Equals(operand) | Matcher::Subset(operand) => {
                !operand.fill(self.saved).is_ok_and(|operand| operand.is_array())
            }
            Matcher::Not(checks) => checks.iter().all(|it| self.is_for_each_match(&it.matcher)),
            Matcher::Contains { .. } | Matcher::Length(_) => false,
            Matcher::InOrder(_) | Matcher::Each { .. } => false,
            _ => true,
        }
    }

    fn absent(&mut self, trial: &ValueCheck, selector: &Selector, checks: &[Check]) {
        let is_content = |check: &Check| match &check.matcher {
            Matcher::Not(inner) => {
                matches!(inner[..], [Check { matcher: Matcher::Exists(true), .. }])
            }
            matcher => matches!(matcher, Matcher::Exists(false)),
        };
        if checks.iter().all(is_content) {
            return;
        }
        let wanted: Vec<_> = checks.iter().map(|it| it.matcher.describe(self.saved)).collect();
        let actual = "nothing at this path";
        let accepts_none = !selector.is_singular()
            && checks
                .iter()
                .all(|it| mismatches(one(it), &Value::Array(Vec::new()), self.saved).is_empty())
            && checks
                .iter()
                .any(|it| matches!(it.matcher, Matcher::Length(_) | Matcher::Equals(_)));
        let hint = match accepts_none {
            true => Some("to expect that a path matches nothing, write exists: false".to_owned()),
            false => selector.nearest(trial.value, trial.spot, self.saved),
        };
        self.found.push(Mismatch {
            spot: selector.below(trial.spot),
            hint,
            ..Mismatch::new(&trial.check.place, MismatchKind::Absent, wanted.join(" and "), actual)
        });
    }

    fn every<'v>(&mut self, checks: &[Check], items: impl Iterator<Item = (ValuePath, &'v Value)>) {
        let mut failing = 0;
        for (spot, item) in items {
            let before = self.found.len();
            self.all(checks, item, &spot);
            failing += usize::from(self.found.len() > before);
            if failing > ITEMS_SHOWN {
                self.found.truncate(before);
            }
        }
        if let Some(last) = self.found.last_mut().filter(|_| failing > ITEMS_SHOWN) {
            last.hint = Some(format!("{} fail in all", text::count(failing, "item")));
        }
    }

    fn equals(&mut self, trial: &ValueCheck, expected: &Value, is_partial: bool) {
        let actual = trial.value;
        if if is_partial { is_subset(expected, actual) } else { equal_json(expected, actual) } {
            return;
        }
        if is_partial && expected.is_array() != actual.is_array() {
            return self
                .unfit(trial, "the subset of an array is a list, as in subset: [{ id: 1 }]");
        }
        self.fail_doubting(trial, [(expected, actual)].into_iter());
        let Some(mismatch) = self.found.last_mut() else { return };
        match (expected, actual) {
            (Value::String(expected), Value::String(actual)) => {
                (mismatch.expected, mismatch.actual) =
                    compare::from_first_difference(expected, actual);
            }
            (Value::Object(_), Value::Object(_)) | (Value::Array(_), Value::Array(_)) => {
                mismatch.differences =
                    compare::differences_at(expected, actual, trial.spot, is_partial);
            }
            (_, Value::String(text)) if *text == show(expected) => {
                mismatch.hint = Some("the value is a string; to expect that, use quotes".into());
            }
            _ => {}
        }
    }

    fn not(&mut self, trial: &ValueCheck, checks: &[Check]) {
        let mut inner = Matching::new(self.saved);
        checks.iter().for_each(|check| inner.check(&ValueCheck { check, ..*trial }));
        let doubt = inner.found.iter().find(|mismatch| mismatch.nature != MismatchKind::Differs);
        if doubt.is_some() || inner.found.is_empty() {
            let mismatch = self.fail(trial);
            mismatch.hint = doubt.and_then(|doubt| doubt.hint.clone());
            mismatch.nature = doubt.map_or(MismatchKind::Differs, |_| MismatchKind::Unfit);
        }
    }

    fn contains(&mut self, trial: &ValueCheck, items: &[Value], wanted: &Value) {
        if items.iter().any(|item| equal_json(item, wanted)) {
            return;
        }
        let holds_it = |item: &Value| match (item, wanted) {
            (Value::String(text), Value::String(part)) => text.contains(part),
            (Value::Array(inner), _) => inner.iter().any(|item| equal_json(item, wanted)),
            _ => false,
        };
        if wanted.is_array() && !items.is_empty() && !items.iter().any(Value::is_array) {
            self.unfit(trial, "contains looks for one item; for several, use subset");
        } else if wanted.is_object() && items.iter().any(|item| is_subset(wanted, item)) {
            self.unfit(trial, "an item has this and more; to allow that, write subset: [{ … }]");
        } else if trial.is_selection && items.iter().any(holds_it) {
            let hint =
                "no match is equal to this, but one holds it; to look inside the matches, use each";
            self.unfit(trial, hint);
        } else {
            self.fail_doubting(trial, items.iter().map(|item| (wanted, item)));
        }
    }

    fn matches(
        &mut self,
        trial: &ValueCheck,
        text: &str,
        pattern: &Template,
        compiled: Option<&Regex>,
    ) -> Result<(), Unsaved> {
        let is_match = match compiled {
            Some(regex) => Ok(regex.is_match(text)),
            None => {
                Regex::new(&pattern.text(self.saved, regex::escape)?).map(|it| it.is_match(text))
            }
        };
        match is_match {
            Ok(is_match) => self.require(trial, is_match),
            Err(_) => self.unfit(trial, "with its saved values in it, the pattern is not valid"),
        }
        Ok(())
    }

    fn length(&mut self, trial: &ValueCheck, checks: &[Check]) {
        let length = match trial.value {
            Value::String(text) => text.chars().count(),
            Value::Array(items) => items.len(),
            Value::Object(members) => members.len(),
            _ => return self.unfit(trial, "only strings, arrays and objects have a length"),
        };
        let mut inner = Matching::new(self.saved);
        inner.all(checks, &length.into(), trial.spot);
        if let Some(first) = inner.found.into_iter().next() {
            let mismatch = self.fail(trial);
            mismatch.actual = format!("a length of {length}: {}", mismatch.actual);
            (mismatch.nature, mismatch.hint) = (first.nature, first.hint);
        }
    }

    fn in_order(&mut self, trial: &ValueCheck, items: &[Value], wanted: &[Value]) {
        let mut rest = items.iter();
        if let Some(lost) = wanted.iter().position(|it| !rest.any(|item| is_subset(it, item))) {
            let is_earlier = items.iter().any(|item| is_subset(&wanted[lost], item));
            let sample_outcome =
                if is_earlier { "comes too early, or too seldom" } else { "is not there" };
            self.fail(trial).hint = Some(format!("{} {sample_outcome}", show(&wanted[lost])));
        }
    }

    fn schema(&mut self, trial: &ValueCheck, verdict: Verdict) {
        match verdict {
            Verdict::Valid => {}
            Verdict::Undecided(reason) => self.unfit(trial, format!("it is undecided: {reason}")),
            Verdict::Invalid(problems) => {
                let messages: Vec<_> = problems.iter().map(|it| it.message.as_str()).collect();
                self.fail(trial).actual = format!("one where {}", messages.join("; "));
            }
        }
    }

    fn require(&mut self, trial: &ValueCheck, holds: bool) {
        if !holds {
            self.fail(trial);
        }
    }

    fn fail(&mut self, trial: &ValueCheck) -> &mut Mismatch {
        let expected = trial.check.matcher.describe(self.saved);
        let mismatch =
            Mismatch::new(&trial.check.place, MismatchKind::Differs, expected, show(trial.value));
        self.found.push_mut(Mismatch { spot: trial.spot.clone(), ..mismatch })
    }

    /// Fails, and for good if the user may have meant one of these pairs to be equal.
    fn fail_doubting<'v>(
        &mut self,
        trial: &ValueCheck,
        mut pairs: impl Iterator<Item = (&'v Value, &'v Value)>,
    ) {
        match pairs.find_map(|(expected, actual)| other_reading(expected, actual)) {
            Some(hint) => self.unfit(trial, hint),
            None => self.require(trial, false),
        }
    }

    fn unfit(&mut self, trial: &ValueCheck, hint: impl Into<String>) {
        let mismatch = self.fail(trial);
        (mismatch.nature, mismatch.hint) = (MismatchKind::Unfit, Some(hint.into()));
        mismatch.actual = with_kind(trial.value);
    }
}

fn one(check: &Check) -> &[Check] {
    std::slice::from_ref(check)
}

fn with_kind(value: &Value) -> String {
    match value {
        Value::Null => "null".to_owned(),
        _ => format!("{}, {}", text::kind(value), show(value)),
    }
}

/// A number, or a string that spells one, as every environment variable is.
pub fn as_number(value: &Value) -> Option<Number> {
    value.as_number().cloned().or_else(|| value.as_str()?.trim().parse().ok())
}

/// For a string that older YAML reads as a boolean or a number, set against one of those.
fn other_reading(expected: &Value, actual: &Value) -> Option<String> {
    let word = expected.as_str()?;
    let is_answer = ["yes", "no", "on", "off", "y", "n"].contains(&word.to_lowercase().as_str());
    let is_numeral =
        word.replace('_', "").parse::<i128>().is_ok() && word.parse::<Number>().is_err();
    match actual {
        Value::Bool(_) if is_answer => Some(format!("{word} is read as text; write true or false")),
        Value::Number(_) if is_numeral => {
            Some(format!("{word} is read as text; write plain digits"))
        }
        _ => None,
    }
}
