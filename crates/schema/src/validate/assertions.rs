//! Keywords that check a value without any subschema.

use serde_json::{Map, Value};

use super::{Evaluator, Fit};
use crate::graph::{Bound, Id, Keyword, Measure};
use crate::json::{self, Types};
use crate::pattern::Pattern;
use crate::problem::{alternatives, describe, quote, show};
use crate::{formats, number};

impl Evaluator<'_, '_> {
    pub(super) fn assertion(&mut self, id: Id, keyword: &Keyword, value: &Value) -> Fit {
        match (keyword, value) {
            (Keyword::Never, _) => self.fail("false", || "is not allowed by the schema".to_owned()),
            (Keyword::Type(_), Value::Null)
                if self.honours_nullable && self.graph.nodes[id].nullable =>
            {
                Fit::Yes
            }
            (Keyword::Unknowable(reason), _) => self.give_up(|| reason.clone()),
            (Keyword::Type(types), _) if !types.meets(Types::of(value)) => {
                self.wrong_type(id, *types, value)
            }
            (Keyword::Choices(choices), _) if !choices.contains(value, &mut self.work) => {
                self.unlisted(choices.keyword, choices.values.iter(), value)
            }
            (Keyword::Bound(bound), Value::Number(number)) if !bound.admits(number) => self
                .fail(bound.keyword(), || {
                    format!("is {number}, but must be {} {}", relation(bound), bound.limit)
                }),
            (Keyword::MultipleOf(step), Value::Number(number)) => {
                self.work.spend(if step.is_f64() || number.is_f64() { 100 } else { 0 });
                match number::is_multiple(number, step) {
                    Some(true) => Fit::Yes,
                    Some(false) => self.fail("multipleOf", || {
                        format!("is {number}, but must be a multiple of {step}")
                    }),
                    None => self.give_up(|| {
                        format!("{number} is a multiple of {step} only after rounding")
                    }),
                }
            }
            (Keyword::AtLeast(measure, limit), _) => self.size(*measure, *limit, false, value),
            (Keyword::AtMost(measure, limit), _) => self.size(*measure, *limit, true, value),
            (Keyword::Pattern(pattern), Value::String(text)) => match self.matches(pattern, text) {
                Fit::No => self.fail("pattern", || {
                    format!("is {}, which does not match {}", quote(text), pattern.shown)
                }),
                fit => fit,
            },
            (Keyword::Format(format), Value::String(text)) if self.asserts_formats => {
                self.work.spend(text.len());
                if formats::admits(format, value) {
                    return Fit::Yes;
                }
                self.fail("format", || {
                    format!("is {}, which is not in the format {format}", quote(text))
                })
            }
            (Keyword::Unique, Value::Array(items)) => {
                match json::repeat_in(items, &mut self.work) {
                    None => Fit::Yes,
                    Some((first, second)) => self.fail("uniqueItems", || {
                        format!(
                            "has {} at both {first} and {second}, but its items must be unique",
                            show(&items[first])
                        )
                    }),
                }
            }
            (Keyword::Required(names), Value::Object(members)) => {
                self.required(names, None, members)
            }
            (Keyword::DependentRequired(trigger, names), Value::Object(members))
                if self.has(members, trigger) =>
            {
                self.required(names, Some(trigger), members)
            }
            _ => Fit::Yes,
        }
    }

    pub(super) fn has(&mut self, members: &Map<String, Value>, name: &str) -> bool {
        self.work.spend(4 + name.len() / 4);
        members.contains_key(name)
    }

    pub(super) fn matches(&mut self, pattern: &Pattern, text: &str) -> Fit {
        match pattern.finds(text, &mut self.work) {
            Some(found) => found.into(),
            None => self.give_up(|| {
                format!("the pattern {} is too costly or too unclear to match", pattern.shown)
            }),
        }
    }

    pub(super) fn wrong_type(&mut self, id: Id, types: Types, value: &Value) -> Fit {
        let trusts_nullable = value.is_null() && self.graph.nodes[id].nullable;
        self.fail("type", || {
            let names: Vec<String> = types.each().map(|(name, _)| name.to_owned()).collect();
            let aside = if trusts_nullable {
                " (nullable is an OpenAPI keyword, which JSON Schema ignores)"
            } else {
                ""
            };
            format!(
                "is {}, but the schema says {}{aside}",
                describe(value),
                alternatives(names.into_iter())
            )
        })
    }

    pub(super) fn unlisted<'c>(
        &mut self,
        keyword: &str,
        choices: impl ExactSizeIterator<Item = &'c Value>,
        value: &Value,
    ) -> Fit {
        self.fail(keyword, || {
            format!(
                "is {}, but the schema allows only {}",
                show(value),
                alternatives(choices.map(show))
            )
        })
    }

    fn size(&mut self, measure: Measure, limit: usize, upper: bool, value: &Value) -> Fit {
        self.work.spend(value.as_str().map_or(0, |text| text.len() / 16));
        let size = measure.of(value).map(|size| self.large_for(value).map_or(size, |it| it.parts));
        let Some(size) = size.filter(|size| if upper { *size > limit } else { *size < limit })
        else {
            return Fit::Yes;
        };
        let keyword = match (measure, upper) {
            (Measure::Length, false) => "minLength",
            (Measure::Length, true) => "maxLength",
            (Measure::Items, false) => "minItems",
            (Measure::Items, true) => "maxItems",
            (Measure::Properties, false) => "minProperties",
            (Measure::Properties, true) => "maxProperties",
        };
        let relation = if upper { "may have at most" } else { "must have at least" };
        self.fail(keyword, || format!("has {}, but {relation} {limit}", measure.count(size)))
    }

    fn required(
        &mut self,
        names: &[String],
        trigger: Option<&String>,
        members: &Map<String, Value>,
    ) -> Fit {
        let mut fit = Fit::Yes;
        for name in names {
            let outcome = match (self.has(members, name), trigger) {
                (true, _) => Fit::Yes,
                (false, None) => {
                    self.fail("required", || format!("lacks the required property {}", quote(name)))
                }
                (false, Some(trigger)) => self.fail("dependentRequired", || {
                    format!(
                        "lacks the property {}, which is required beside {}",
                        quote(name),
                        quote(trigger)
                    )
                }),
            };
            if self.settles(&mut fit, outcome) {
                break;
            }
        }
        fit
    }
}

fn relation(bound: &Bound) -> &'static str {
    match (bound.upper, bound.exclusive) {
        (false, false) => "at least",
        (false, true) => "more than",
        (true, false) => "at most",
        (true, true) => "less than",
    }
}
