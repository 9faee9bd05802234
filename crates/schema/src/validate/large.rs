//! Checking JSON text that is too large to parse whole, one member or item at a time.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::children::mark;
use super::{Evaluator, Fit, OUT_OF_WORK, Seen, Step, Validator, Verdict};
use crate::graph::Keyword;
use crate::json;
use crate::work::Work;

/// A container with more text than this is read part by part.
const MAX_PARSED_BYTES: usize = 128 << 10;
const MAX_STEPS: usize = 1_000_000_000;
const STEPS_PER_PART: usize = 30;
/// Keeps the fingerprints for `uniqueItems` under 80 MB.
const STEPS_PER_FINGERPRINT: usize = 200;
/// Short members stay in an object's stand-in, where they tell which branch of a union was meant.
const MAX_SHORT_MEMBERS: usize = 64;
const MAX_SHORT_BYTES: usize = 256;

/// Parses one part. None if it cannot be held.
type Parse<'t> = &'t dyn Fn(&str) -> Option<Value>;

/// An array or object that is still text.
#[derive(Clone, Copy)]
pub(super) struct Large<'t> {
    text: &'t str,
    pub parts: usize,
    parse: Parse<'t>,
}

impl Validator {
    /// Like [`check`](Self::check), in little memory whatever the size of `text`.
    pub fn check_text(&self, text: &str, parse: &dyn Fn(&str) -> Option<Value>) -> Verdict {
        let mut work = Work::new(text.len().saturating_mul(128).clamp(4_000_000, MAX_STEPS));
        let Some((value, large)) = read(text.trim(), parse, &mut work) else {
            return Verdict::Undecided(OUT_OF_WORK.to_owned());
        };
        let mut evaluator = Evaluator::new(&self.graph, self.asserts_formats, work);
        evaluator.large = large.map(|large| (&value, large));
        evaluator.verdict(&value)
    }
}

/// The value, or else a stand-in of the same type and the container that it stands for.
fn read<'t>(
    text: &'t str,
    parse: Parse<'t>,
    work: &mut Work,
) -> Option<(Value, Option<Large<'t>>)> {
    work.spend(STEPS_PER_PART + text.len() / 2).then_some(())?;
    if text.len() <= MAX_PARSED_BYTES || !text.starts_with(['[', '{']) {
        return Some((parse(text)?, None));
    }
    let (mut parts, mut short) = (0, Map::new());
    let is_read = for_each_part(text, |key, part| {
        parts += 1;
        if short.len() < MAX_SHORT_MEMBERS
            && let Some(key) = key.filter(|key| key.len() + part.len() <= MAX_SHORT_BYTES)
            && let Some((Value::String(name), member)) = parse(key).zip(parse(part))
        {
            short.insert(name, member);
        }
        true
    });
    let stand_in = if text.starts_with('[') { Value::Array(Vec::new()) } else { short.into() };
    is_read.then_some((stand_in, Some(Large { text, parts, parse })))
}

/// Whether the keyword needs more of a container than its type and its number of parts.
pub(super) fn looks_inside(keyword: &Keyword, value: &Value) -> bool {
    match keyword {
        Keyword::Choices(_) => true,
        Keyword::Items(_)
        | Keyword::Contains(_)
        | Keyword::Unique
        | Keyword::UnevaluatedItems(_) => value.is_array(),
        Keyword::Members(_)
        | Keyword::PropertyNames(_)
        | Keyword::UnevaluatedProperties(_)
        | Keyword::Required(_)
        | Keyword::DependentRequired(..)
        | Keyword::DependentSchema(..) => value.is_object(),
        _ => false,
    }
}

impl<'g, 'v> Evaluator<'g, 'v> {
    pub(super) fn large_for(&self, value: &Value) -> Option<Large<'v>> {
        self.large.filter(|(stand_in, _)| std::ptr::eq(*stand_in, value)).map(|(_, large)| large)
    }

    /// Applies a keyword that [`looks_inside`] to the container that `value` stands for.
    pub(super) fn inside(
        &mut self,
        large: Large<'v>,
        keyword: &Keyword,
        value: &'v Value,
        mut seen: Seen,
    ) -> Fit {
        match keyword {
            Keyword::Items(items) => self.each_part(large, |inner, at, item| {
                let Some(id) = items.get(at) else { return Fit::Yes };
                mark(&mut seen, at, true);
                inner.part(id, "items", Step::Item(at), item)
            }),
            Keyword::UnevaluatedItems(id) => self.each_part(large, |inner, at, item| {
                match seen.as_mut().is_none_or(|seen| std::mem::replace(&mut seen[at], true)) {
                    true => Fit::Yes,
                    false => inner.part(*id, "unevaluatedItems", Step::Item(at), item),
                }
            }),
            Keyword::Contains(contains) => {
                let (mut surely, mut possibly) = (0, 0);
                let read = self.each_part(large, |inner, at, item| {
                    let fit = inner.fit(contains.schema, item);
                    surely += usize::from(fit == Fit::Yes);
                    possibly += usize::from(fit != Fit::No);
                    mark(&mut seen, at, contains.evaluates && fit != Fit::No);
                    Fit::Yes
                });
                if read == Fit::Yes { self.contained(contains, surely, possibly) } else { read }
            }
            Keyword::Unique => self.unique(large),
            Keyword::Required(names) => self.by_names(large, keyword, names.iter()),
            Keyword::DependentRequired(trigger, names) => {
                self.by_names(large, keyword, names.iter().chain([trigger]))
            }
            Keyword::DependentSchema(trigger, id) => match self.present(large, [trigger]) {
                Some(present) if present.is_empty() => Fit::Yes,
                Some(_) => self.node(*id, value, seen),
                None => Fit::Unknown,
            },
            Keyword::Choices(choices) => {
                let size =
                    |it: &Value| it.as_array().map(Vec::len).or(it.as_object().map(Map::len));
                match choices.values.iter().any(|choice| size(choice) == Some(large.parts)) {
                    true => self.out_of_work(),
                    false => self.unlisted(choices.keyword, choices.values.iter(), value),
                }
            }
            _ => self.each_part(large, |inner, at, object| {
                let mut own = seen.as_ref().map(|seen| vec![seen[at]]);
                let fit = inner.within(keyword, object, own.as_mut());
                mark(&mut seen, at, own.is_some_and(|own| own[0]));
                fit
            }),
        }
    }

    /// Gives `check` each item, or each member as an object of its own, with its position.
    fn each_part(
        &mut self,
        large: Large<'v>,
        mut check: impl for<'p> FnMut(&mut Evaluator<'g, 'p>, usize, &'p Value) -> Fit,
    ) -> Fit {
        let (mut fit, mut at, mut is_settled) = (Fit::Yes, 0, false);
        let is_read = for_each_part(large.text, |key, text| {
            let Some((mut part, inside)) = read(text, large.parse, &mut self.work) else {
                return false;
            };
            if let Some(key) = key {
                let Some(Value::String(name)) = (large.parse)(key) else { return false };
                part = Value::from_iter([(name, part)]);
            }
            let member = key.and_then(|_| part.as_object()?.values().next());
            // A part lives only for this turn, so its address must not be remembered.
            let mut inner = Evaluator {
                honours_nullable: self.honours_nullable,
                depth: self.depth,
                scope: self.scope.clone(),
                doubt: self.doubt.take(),
                explains: self.explains,
                path: self.path.clone(),
                problems: std::mem::take(&mut self.problems),
                large: inside.map(|inside| (member.unwrap_or(&part), inside)),
                ..Evaluator::new(self.graph, self.asserts_formats, self.work)
            };
            let outcome = check(&mut inner, at, &part);
            (self.work, self.doubt, self.problems) = (inner.work, inner.doubt, inner.problems);
            at += 1;
            is_settled = self.settles(&mut fit, outcome);
            !is_settled
        });
        if is_read || is_settled { fit } else { fit.min(self.out_of_work()) }
    }

    fn unique(&mut self, large: Large<'v>) -> Fit {
        let mut prints = Vec::new();
        let read = self.each_part(large, |inner, at, item| {
            inner.work.spend(STEPS_PER_FINGERPRINT);
            let mut hasher = DefaultHasher::new();
            match inner.large_for(item) {
                Some(item) => item.text.hash(&mut hasher),
                None => json::fingerprint(item, &mut inner.work).hash(&mut hasher),
            }
            prints.push((hasher.finish(), at));
            Fit::Yes
        });
        prints.sort_unstable();
        let Some(pair) = prints.windows(2).find(|pair| pair[0].0 == pair[1].0) else { return read };
        let (first, second) = (pair[0].1, pair[1].1);
        self.fail("uniqueItems", || {
            format!("has the same item at {first} and {second}, but its items must be unique")
        })
    }

    /// Applies a keyword that only asks which of these names the object has.
    fn by_names<'n>(
        &mut self,
        large: Large<'v>,
        keyword: &Keyword,
        names: impl Iterator<Item = &'n String>,
    ) -> Fit {
        match self.present(large, names) {
            Some(present) => self.assertion(crate::graph::ROOT, keyword, &present.into()),
            None => Fit::Unknown,
        }
    }

    fn present<'n>(
        &mut self,
        large: Large<'v>,
        names: impl IntoIterator<Item = &'n String>,
    ) -> Option<Map<String, Value>> {
        let names: HashSet<_> = names.into_iter().collect();
        let steps = large.text.len() / 2 + large.parts * STEPS_PER_PART + names.len();
        self.work.spend(steps).then_some(())?;
        let mut present = Map::new();
        for_each_part(large.text, |key, _| {
            if let Some(Value::String(name)) = key.and_then(large.parse)
                && names.contains(&name)
            {
                present.insert(name, Value::Null);
            }
            true
        });
        Some(present)
    }

    fn out_of_work(&mut self) -> Fit {
        self.work.spend(usize::MAX);
        Fit::Unknown
    }
}

/// Gives `take` the text of each key and part, while it returns true. False if any was left.
fn for_each_part<'t>(
    text: &'t str,
    mut take: impl FnMut(Option<&'t str>, &'t str) -> bool,
) -> bool {
    let mut rest = &text[1..];
    let mut next = || {
        let mut values = Deserializer::from_str(rest).into_iter::<&RawValue>();
        let value = values.next()?.ok()?.get();
        let after = rest[values.byte_offset()..].trim_start();
        rest = after.strip_prefix([',', ':']).unwrap_or(after);
        Some(value)
    };
    loop {
        let key = if text.starts_with('{') { next() } else { None };
        let Some(part) = next() else { break };
        if !take(key, part) {
            return false;
        }
    }
    matches!(rest.trim(), "]" | "}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Bounds, Undeclared};

    #[test]
    fn text_gets_the_verdict_of_its_parsed_value() {
        // White space makes each container large without making the test slow.
        let space = " ".repeat(MAX_PARSED_BYTES);
        let texts = [
            r#"[_1,2,{_"a":[_3]}]"#,
            "[_1,1.0]",
            "[_]",
            r#"{_"a":[_1,"x"],"b":2}"#,
            r#"{_"b":"x"}"#,
        ];
        let schemas = [
            json!({"items": {"type": "integer"}}),
            json!({"prefixItems": [true, true], "unevaluatedItems": false}),
            json!({"contains": {"const": 2}, "maxItems": 2}),
            json!({"uniqueItems": true, "minItems": 1}),
            json!({"required": ["a"], "minProperties": 2}),
            json!({"properties": {"a": {"items": {"type": "integer"}}}}),
            json!({"allOf": [{"properties": {"b": true}}], "unevaluatedProperties": false}),
            json!({"propertyNames": {"const": "b"}, "additionalProperties": {"type": "string"}}),
            json!({"dependentRequired": {"a": ["c"]}}),
            json!({"dependentSchemas": {"a": {"maxProperties": 1}}}),
            json!({"oneOf": [{"type": "array"}, {"required": ["a"]}]}),
            json!({"items": {"$ref": "#"}, "additionalProperties": {"$ref": "#"}, "not": {"enum": [3, "x"]}}),
        ];
        let places = |verdict| match verdict {
            Verdict::Invalid(problems) => {
                problems.into_iter().map(|it| format!("{} {}", it.pointer, it.keyword)).collect()
            }
            other => vec![format!("{other:?}")],
        };
        for schema in schemas {
            let validator =
                Validator::new(&schema, Undeclared::Draft2020, Bounds::default()).unwrap();
            for text in texts {
                let value = serde_json::from_str(&text.replace('_', "")).unwrap();
                let parse = |text: &str| serde_json::from_str(text).ok();
                let streamed = validator.check_text(&text.replace('_', &space), &parse);
                assert_eq!(places(streamed), places(validator.check(&value)), "{schema} {text}");
            }
        }
    }
}
