//! The ways of varying one place in a value.

use serde_json::{Map, Value, json};

use super::Draft;
use crate::generate::{Generator, MAX_LENGTH, Shape, ValueContext, around, plain, resize};
use crate::graph::{Keyword, Measure};
use crate::json::{self, Types, below};
use crate::number;
use crate::problem::show;

const MAX_LISTED: usize = 1000;
const LONG_STRING: usize = 10_000;
const LONG_ARRAY: usize = 100;
const MAX_ARRAY: usize = 2000;
/// None of these means anything to a shell or to SQL.
const TEXTS: [(&str, &str); 6] = [
    ("naïve_Ж_中文_😀", "has non-ASCII text"),
    (" ", "is a space"),
    ("a\tb\u{0}c", "has control characters"),
    ("12", "is a string of digits"),
    ("null", "is a string that reads as JSON"),
    ("Not_listed_0", "is arbitrary text"),
];

#[derive(Debug)]
pub(super) enum Mutation {
    /// Leave it as it is, with this remark.
    Keep(String),
    /// A value, and what to add after showing it.
    Literal(Value, &'static str),
    /// The value at this position in the `enum`.
    Listed(usize),
    Text(&'static str, &'static str),
    RandomText,
    Length(usize),
    Items(usize),
    RepeatedItem,
    With(String),
    Without(String),
    Everything,
    Extra,
}

/// Every twist that suits a place, the ones most likely to be valid first.
pub(super) fn all(shape: &Shape, current: &Value, generator: &mut Generator) -> Vec<Mutation> {
    let mut mutations: Vec<_> =
        (0..shape.choices().map_or(0, <[_]>::len).min(MAX_LISTED)).map(Mutation::Listed).collect();
    let is_listed = !mutations.is_empty();
    let types = match shape.implied_types() {
        Types::NONE => shape.types(),
        implied => implied,
    };
    let types = if is_listed { Types::of(current) } else { types };
    match current {
        Value::Object(object) => {
            let absent = shape
                .declared(&mut generator.work)
                .into_iter()
                .filter(|name| !object.contains_key(*name));
            mutations.extend(absent.map(|name| Mutation::With(name.to_owned())));
            mutations.push(Mutation::Everything);
            mutations.extend(object.keys().cloned().map(Mutation::Without));
            mutations.extend([Mutation::Extra, Mutation::Literal(json!({}), "")]);
        }
        Value::Array(_) => {
            let usual =
                [shape.prefix_length() + 1, 0, shape.prefix_length().saturating_sub(1), LONG_ARRAY];
            let sizes = usual
                .into_iter()
                .chain(edges(shape, Measure::Items))
                .filter(|size| *size <= MAX_ARRAY);
            mutations.extend(sizes.map(Mutation::Items).chain([Mutation::RepeatedItem]));
        }
        _ => {}
    }
    if types.meets(Types::STRING) {
        mutations.push(Mutation::Length(0));
        mutations.extend(
            TEXTS[if is_listed { TEXTS.len() - 1 } else { 0 }..]
                .iter()
                .map(|(text, remark)| Mutation::Text(text, remark)),
        );
        let lengths = edges(shape, Measure::Length)
            .chain([LONG_STRING])
            .filter(|length| !is_listed && *length <= MAX_LENGTH + 1);
        mutations.extend(lengths.map(Mutation::Length));
    }
    if types.meets(Types::NUMBER) {
        numbers(shape, current, &mut mutations);
    }
    let samples =
        [json!(true), json!(false), json!(null), json!(1), json!("text"), json!([]), json!({})];
    let aside = |value: &Value| {
        if shape.types().meets(Types::of(value)) { "" } else { ", which is of the wrong type" }
    };
    mutations
        .extend(samples.into_iter().map(|value| Mutation::Literal(value.clone(), aside(&value))));
    mutations
}

/// The sizes at each limit and just past it.
fn edges(shape: &Shape, measure: Measure) -> impl Iterator<Item = usize> {
    let (fewest, most) = shape.size(measure).into_inner();
    [Some(fewest), Some(most), fewest.checked_sub(1), most.checked_add(1)].into_iter().flatten()
}

fn numbers(shape: &Shape, current: &Value, mutations: &mut Vec<Mutation>) {
    for bound in shape.bounds() {
        let asides = if bound.upper {
            [", its upper bound", ", next to its upper bound"]
        } else {
            [", its lower bound", ", next to its lower bound"]
        };
        let mut values = around(&bound.limit);
        if shape.types().meets(Types::FRACTION) {
            values.extend(
                [-0.001, 0.001]
                    .into_iter()
                    .filter_map(|nudge| plain(number::float(&bound.limit) + nudge)),
            );
        }
        mutations.extend(
            values
                .into_iter()
                .enumerate()
                .map(|(at, value)| Mutation::Literal(value, asides[at.min(1)])),
        );
    }
    for step in shape.steps().map(number::float) {
        let off = if step > 1.0 { 1.0 } else { step / 2.0 };
        mutations.extend(
            plain(current.as_f64().unwrap_or_default() + off)
                .map(|value| Mutation::Literal(value, ", off its step")),
        );
    }
    let landmarks = [
        (json!(0), ""),
        (json!(-1), ""),
        (json!(0.5), ", a fraction"),
        (json!(1u64 << 31), ", too large for 32 bits"),
        (json!((1u64 << 53) + 1), ", which a double cannot hold"),
        (json!(i64::MIN), ", the least 64-bit integer"),
        (json!(u64::MAX), ", the greatest 64-bit integer"),
        (json!(1e308), ", near the greatest double"),
    ];
    mutations.extend(landmarks.map(|(value, aside)| Mutation::Literal(value, aside)));
}

/// A place in a document, and what the schema asks there.
pub(super) struct Target<'t, 'g> {
    pub document: &'t Value,
    pub pointer: &'t str,
    pub slot: ValueContext<'t>,
    pub shape: &'t Shape<'g>,
}

impl<'g> Target<'_, 'g> {
    pub fn apply(&self, mutation: &Mutation, generator: &mut Generator<'g>) -> Option<Draft> {
        let current = self.document.pointer(self.pointer)?;
        generator.work.spend(json::weight(self.document) / 4);
        let literal =
            |value: &Value, aside: &str| (value.clone(), format!("is {}{aside}", show(value)));
        let (value, remark) = match mutation {
            Mutation::Keep(remark) => (current.clone(), remark.clone()),
            Mutation::Literal(value, aside) => literal(value, aside),
            Mutation::Listed(at) => {
                literal(self.shape.choices()?.get(*at)?, ", one of its choices")
            }
            Mutation::Text(text, remark) => {
                let role = generator.role(self.slot);
                (
                    role.map_or_else(|| (*text).to_owned(), |role| generator.text_in(role, text))
                        .into(),
                    (*remark).to_owned(),
                )
            }
            Mutation::RandomText => {
                let (role, length) = (generator.role(self.slot), generator.rng.usize(1..40));
                (generator.random_text(role, length).into(), "is random text".to_owned())
            }
            Mutation::Length(length) => (
                self.text_of_length(current, *length, generator).into(),
                format!("has {}", Measure::Length.count(*length)),
            ),
            Mutation::Items(size) => (
                self.array_of_size(current, *size, generator)?,
                format!("has {}", Measure::Items.count(*size)),
            ),
            Mutation::RepeatedItem => {
                let mut items = current.as_array()?.clone();
                let first = items.first()?.clone();
                items.truncate((items.len() - 1).max(1));
                items.push(first);
                (items.into(), "repeats an item".to_owned())
            }
            _ => return self.apply_to_object(mutation, current.as_object()?.clone(), generator),
        };
        self.draft(value, self.pointer.to_owned(), remark)
    }

    fn apply_to_object(
        &self,
        mutation: &Mutation,
        mut object: Map<String, Value>,
        generator: &mut Generator<'g>,
    ) -> Option<Draft> {
        let (name, remark) = match mutation {
            Mutation::With(name) => (
                name.clone(),
                generator.add_member(&mut object, self.shape, name).map(|()| "is given")?,
            ),
            Mutation::Without(name) => {
                (name.clone(), object.shift_remove(name).map(|_| "is left out")?)
            }
            Mutation::Extra => {
                let name = generator
                    .new_name(self.shape, object.len())
                    .unwrap_or_else(|| "unexpected".to_owned());
                if generator.add_member(&mut object, self.shape, &name).is_none() {
                    object.insert(name.clone(), json!(true));
                }
                (name, "is a property that the schema does not name")
            }
            _ => {
                for name in self.shape.declared(&mut generator.work) {
                    generator.add_member(&mut object, self.shape, name);
                }
                return self.draft(
                    object.into(),
                    self.pointer.to_owned(),
                    "has every optional property".to_owned(),
                );
            }
        };
        self.draft(object.into(), below(self.pointer, &name), remark.to_owned())
    }

    fn draft(&self, part: Value, pointer: String, remark: String) -> Option<Draft> {
        Some(Draft { value: json::replaced(self.document, self.pointer, part)?, pointer, remark })
    }

    fn text_of_length(&self, current: &Value, length: usize, generator: &mut Generator) -> String {
        let role = generator.role(self.slot);
        let patterned = self.shape.patterns().next().filter(|_| role.is_none());
        let sample =
            patterned.and_then(|pattern| pattern.sample(length, None, &mut generator.work));
        let start = sample.or_else(|| role.map(|role| generator.text_in(role, "a")));
        resize(start.as_deref().or(current.as_str()).unwrap_or_default(), length)
    }

    fn array_of_size(
        &self,
        current: &Value,
        size: usize,
        generator: &mut Generator,
    ) -> Option<Value> {
        let mut items: Vec<Value> = current.as_array()?.iter().take(size).cloned().collect();
        let is_unique =
            self.shape.keywords.iter().any(|keyword| matches!(keyword, Keyword::Unique));
        while items.len() < size {
            let nodes = self.shape.item(items.len(), &mut generator.work);
            let slot = ValueContext { nodes: &nodes, ..self.slot };
            let mut item = None;
            for _ in 0..8 {
                item = generator.varying(is_unique, |generator| generator.value(slot));
                if !is_unique || item.as_ref().is_none_or(|item| !items.contains(item)) {
                    break;
                }
            }
            generator.work.spend(64 + items.len()).then_some(())?;
            items.push(item.unwrap_or(json!(true)));
        }
        Some(items.into())
    }
}
