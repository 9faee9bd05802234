//! Reading the keywords of one subschema, with the checks that its meta-schema would make.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Compiler, Dialect};
use crate::graph::{Bound, Choices, Contains, Id, Items, Keyword, Measure, Members};
use crate::json::{Types, below};
use crate::number;
use crate::pattern::Pattern;
use crate::problem::{Defect, quote, show};

type Object = Map<String, Value>;
/// A keyword if there is something to enforce, or else what its value must be.
type Reading = Result<Option<Keyword>, &'static str>;

/// Keywords that only mean something together.
#[derive(Default)]
struct Parts {
    named: Vec<(String, Id)>,
    patterned: Vec<(Arc<Pattern>, Id)>,
    other_members: Option<Id>,
    prefix: Vec<Id>,
    items: Option<Id>,
    additional_items: Option<Id>,
    contains: Option<Id>,
    min_contains: Option<usize>,
    max_contains: Option<usize>,
    condition: Option<Id>,
    then: Option<Id>,
    otherwise: Option<Id>,
}

impl<'s> Compiler<'s> {
    pub(super) fn read(&mut self, id: Id) {
        let site = &self.sites[id];
        let takes_booleans =
            site.dialect > Dialect::Draft4 || site.steps.starts_with("/additional");
        let schema = match site.value {
            Value::Object(schema) => schema,
            Value::Bool(true) if takes_booleans => return,
            Value::Bool(false) if takes_booleans => return self.add(id, Keyword::Never),
            other => {
                let expected = if takes_booleans {
                    "an object or a boolean"
                } else {
                    "an object, in draft-04"
                };
                let complaint = format!("is {}, but must be a schema ({expected})", show(other));
                let keyword = site.steps.split('/').nth(1).unwrap_or("type").to_owned();
                return self.report(Defect::Invalid, id, "", &keyword, &complaint);
            }
        };
        self.identify(id, schema);
        let dialect = self.sites[id].dialect;
        let mut parts = Parts::default();
        for (name, value) in schema.iter().filter(|(name, _)| dialect.knows(name)) {
            match self.assertion(id, schema, name, value, &mut parts) {
                Ok(keyword) => self.graph.nodes[id].keywords.extend(keyword),
                Err(expected) => self.must_be(id, name, value, expected),
            }
        }
        self.assemble(id, parts);
        if dialect <= Dialect::Draft7 && schema.get("$ref").is_some_and(Value::is_string) {
            self.graph.nodes[id].keywords.clear();
        }
    }

    fn assertion(
        &mut self,
        id: Id,
        schema: &Object,
        name: &str,
        value: &'s Value,
        parts: &mut Parts,
    ) -> Reading {
        let is_draft4 = self.sites[id].dialect == Dialect::Draft4;
        let bound = |upper, exclusive| match value {
            Value::Number(limit) => {
                Ok(Keyword::Bound(Bound { limit: limit.clone(), upper, exclusive }))
            }
            _ => Err("a number"),
        };
        let flagged = |flag| is_draft4 && schema.get(flag) == Some(&Value::Bool(true));
        Ok(Some(match name {
            "type" => return self.types(id, value),
            "const" => Keyword::Choices(Box::new(Choices::new("const", vec![self.copy(value)]))),
            "enum" if !value.is_array() => return Err("an array"),
            "enum" => match self.copy(value) {
                Value::Array(values) => Keyword::Choices(Box::new(Choices::new("enum", values))),
                _ => return Ok(None),
            },
            "minimum" => bound(false, flagged("exclusiveMinimum"))?,
            "maximum" => bound(true, flagged("exclusiveMaximum"))?,
            "exclusiveMinimum" | "exclusiveMaximum" if is_draft4 => {
                return value.as_bool().map(|_| None).ok_or("true or false in draft-04");
            }
            "exclusiveMinimum" | "exclusiveMaximum" if value.is_boolean() => {
                return Err("a number; true and false belong to draft-04 and OpenAPI 3.0");
            }
            "exclusiveMinimum" => bound(false, true)?,
            "exclusiveMaximum" => bound(true, true)?,
            "multipleOf" => {
                let step = value.as_number().filter(|step| number::float(step) > 0.0);
                Keyword::MultipleOf(step.ok_or("a number above 0")?.clone())
            }
            "minLength" => Keyword::AtLeast(Measure::Length, count(value)?),
            "maxLength" => Keyword::AtMost(Measure::Length, count(value)?),
            "minItems" => Keyword::AtLeast(Measure::Items, count(value)?),
            "maxItems" => Keyword::AtMost(Measure::Items, count(value)?),
            "minProperties" => Keyword::AtLeast(Measure::Properties, count(value)?),
            "maxProperties" => Keyword::AtMost(Measure::Properties, count(value)?),
            "pattern" => Keyword::Pattern(self.pattern(id, "/pattern", name, text(value)?)),
            "format" => Keyword::Format(text(value)?.to_owned()),
            "uniqueItems" => return Ok(flag(value)?.then_some(Keyword::Unique)),
            "required" => Keyword::Required(names(value)?),
            _ => return self.applicator(id, name, value, parts),
        }))
    }

    fn applicator(&mut self, id: Id, name: &str, value: &'s Value, parts: &mut Parts) -> Reading {
        let takes_tuples = self.sites[id].dialect < Dialect::Draft2020;
        let mut one = || self.subschema(id, below("", name), value);
        match name {
            "not" => return Ok(Some(Keyword::Not(one()))),
            "propertyNames" => return Ok(Some(Keyword::PropertyNames(one()))),
            "unevaluatedProperties" => return Ok(Some(Keyword::UnevaluatedProperties(one()))),
            "unevaluatedItems" => return Ok(Some(Keyword::UnevaluatedItems(one()))),
            "allOf" => return Ok(Some(Keyword::AllOf(self.list(id, name, value)?))),
            "anyOf" => return Ok(Some(Keyword::AnyOf(self.list(id, name, value)?))),
            "oneOf" => return Ok(Some(Keyword::OneOf(self.list(id, name, value)?))),
            "additionalProperties" => parts.other_members = Some(one()),
            "additionalItems" => parts.additional_items = Some(one()),
            "contains" => parts.contains = Some(one()),
            "minContains" => parts.min_contains = Some(count(value)?),
            "maxContains" => parts.max_contains = Some(count(value)?),
            "if" => parts.condition = Some(one()),
            "then" => parts.then = Some(one()),
            "else" => parts.otherwise = Some(one()),
            "contentSchema" => drop(one()),
            "items" if !value.is_array() => parts.items = Some(one()),
            "items" if !takes_tuples => {
                return Err("one schema in 2020-12, where a tuple is written with prefixItems");
            }
            "items" | "prefixItems" => parts.prefix = self.list(id, name, value)?,
            "$defs" | "definitions" => drop(self.map(id, name, value)?),
            "properties" => {
                parts.named = self
                    .map(id, name, value)?
                    .into_iter()
                    .map(|(name, id)| (name.to_owned(), id))
                    .collect();
            }
            "patternProperties" => {
                for (source, member) in self.map(id, name, value)? {
                    parts.patterned.push((self.pattern(member, "", name, source), member));
                }
            }
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                self.dependencies(id, name, value)?
            }
            "$ref" | "$dynamicRef" | "$recursiveRef" => {
                self.references.expect(id, name, text(value)?)
            }
            _ => self.annotation(id, name, value)?,
        }
        Ok(None)
    }

    fn annotation(&mut self, id: Id, name: &str, value: &Value) -> Result<(), &'static str> {
        match name {
            "description" => {
                self.graph.nodes[id].description = text(value)?.chars().take(200).collect()
            }
            "default" => self.graph.nodes[id].default = Some(Box::new(self.copy(value))),
            "examples" => {
                let examples = value.as_array().ok_or("an array of examples")?;
                self.graph.nodes[id].examples =
                    examples.iter().take(8).map(|example| self.copy(example)).collect();
            }
            "nullable" => self.graph.nodes[id].nullable = value == &Value::Bool(true),
            "title" | "$comment" | "$schema" | "$id" | "id" | "$anchor" | "$dynamicAnchor"
            | "contentEncoding" | "contentMediaType" => drop(text(value)?),
            "readOnly" | "writeOnly" | "deprecated" | "$recursiveAnchor" => drop(flag(value)?),
            _ => {}
        }
        Ok(())
    }

    fn assemble(&mut self, id: Id, parts: Parts) {
        let is_2020 = self.sites[id].dialect == Dialect::Draft2020;
        if !parts.named.is_empty() || !parts.patterned.is_empty() || parts.other_members.is_some() {
            self.add(
                id,
                Keyword::Members(Box::new(Members::new(
                    parts.named,
                    parts.patterned,
                    parts.other_members,
                ))),
            );
        }
        if parts.items.is_some() || !parts.prefix.is_empty() {
            self.add(
                id,
                Keyword::Items(Items {
                    prefix: parts.prefix,
                    rest: parts.items.or(parts.additional_items),
                }),
            );
        }
        if let Some(schema) = parts.contains {
            let (at_least, at_most) =
                (parts.min_contains.unwrap_or(1), parts.max_contains.unwrap_or(usize::MAX));
            self.add(
                id,
                Keyword::Contains(Contains { schema, at_least, at_most, evaluates: is_2020 }),
            );
        }
        if let Some(condition) = parts.condition {
            self.add(id, Keyword::If(condition, parts.then, parts.otherwise));
        }
    }

    fn types(&mut self, id: Id, value: &Value) -> Reading {
        let listed = match value {
            Value::String(_) => std::slice::from_ref(value),
            Value::Array(listed) if !listed.is_empty() => listed,
            _ => return Err("the name of a type, or an array of them that is not empty"),
        };
        let mut types = Types::NONE;
        for (at, name) in listed.iter().enumerate() {
            let Some(named) = name.as_str().and_then(Types::named) else {
                let steps =
                    if value.is_array() { format!("/type/{at}") } else { "/type".to_owned() };
                let advice = meant_type(name)
                    .map(|meant| format!("; did you mean \"{meant}\"?"))
                    .unwrap_or_default();
                let complaint =
                    format!("is {}, which is not a JSON Schema type{advice}", show(name));
                self.report(Defect::Invalid, id, &steps, "type", &complaint);
                return Ok(meant_type(name)
                    .and_then(Types::named)
                    .filter(|_| value.is_string())
                    .map(Keyword::Type));
            };
            if listed[..at].contains(name) {
                return Err("free of repeats");
            }
            types = types.or(named);
        }
        Ok(Some(Keyword::Type(types)))
    }

    fn list(&mut self, id: Id, name: &str, value: &'s Value) -> Result<Vec<Id>, &'static str> {
        let items = value
            .as_array()
            .filter(|items| !items.is_empty())
            .ok_or("an array of at least one schema")?;
        let items = items.iter().enumerate().take(self.bounds.max_subschemas);
        Ok(items.map(|(at, item)| self.subschema(id, format!("/{name}/{at}"), item)).collect())
    }

    fn map(
        &mut self,
        id: Id,
        name: &str,
        value: &'s Value,
    ) -> Result<Vec<(&'s str, Id)>, &'static str> {
        let members = value
            .as_object()
            .ok_or("an object of schemas")?
            .iter()
            .take(self.bounds.max_subschemas);
        let steps = below("", name);
        Ok(members
            .map(|(key, member)| (key.as_str(), self.subschema(id, below(&steps, key), member)))
            .collect())
    }

    fn dependencies(&mut self, id: Id, name: &str, value: &'s Value) -> Result<(), &'static str> {
        for (trigger, needs) in value.as_object().ok_or("an object")? {
            let keyword =
                if name == "dependentRequired" || (name == "dependencies" && needs.is_array()) {
                    let needs = names(needs)
                        .map_err(|_| "an object whose members are arrays of distinct names")?;
                    Keyword::DependentRequired(trigger.clone(), needs)
                } else {
                    Keyword::DependentSchema(
                        trigger.clone(),
                        self.subschema(id, below(&below("", name), trigger), needs),
                    )
                };
            self.add(id, keyword);
        }
        Ok(())
    }

    fn pattern(&mut self, id: Id, steps: &str, keyword: &str, source: &'s str) -> Arc<Pattern> {
        let parse = || Arc::new(Pattern::new(source, &mut self.pattern_memory));
        let pattern = Arc::clone(self.patterns.entry(source).or_insert_with(parse));
        if let Some(fault) = pattern.fault {
            let verb = if steps.is_empty() { "is named" } else { "is" };
            let complaint = format!(
                "{verb} {}, which is not an ECMA-262 regular expression: {fault}",
                quote(source)
            );
            self.report(Defect::BadPattern, id, steps, keyword, &complaint);
        }
        pattern
    }
}

fn text(value: &Value) -> Result<&str, &'static str> {
    value.as_str().ok_or("a string")
}

fn flag(value: &Value) -> Result<bool, &'static str> {
    value.as_bool().ok_or("true or false")
}

fn count(value: &Value) -> Result<usize, &'static str> {
    let whole = value.as_f64().filter(|count| *count >= 0.0 && count.fract() == 0.0);
    whole.map(|count| count as usize).ok_or("a whole number, 0 or more")
}

fn names(value: &Value) -> Result<Vec<String>, &'static str> {
    let mut seen = HashSet::new();
    let listed =
        value.as_array().ok_or("an array of names")?.iter().map(|name| match name.as_str() {
            Some(name) if seen.insert(name) => Ok(name.to_owned()),
            Some(_) => Err("free of repeats"),
            None => Err("an array of names"),
        });
    listed.collect()
}

/// The JSON Schema type for a programming language's name of it.
fn meant_type(name: &Value) -> Option<&'static str> {
    let name = if name.is_null() { "null" } else { name.as_str()? };
    Some(match name.to_ascii_lowercase().as_str() {
        "integer" | "int" | "int32" | "int64" | "uint" | "long" | "bigint" => "integer",
        "number" | "float" | "float32" | "float64" | "double" | "decimal" | "num" => "number",
        "string" | "str" | "text" | "date" | "datetime" | "uuid" => "string",
        "boolean" | "bool" => "boolean",
        "object" | "dict" | "map" | "record" | "hash" => "object",
        "array" | "list" | "tuple" | "set" => "array",
        "null" | "none" | "nil" | "nonetype" => "null",
        _ => return None,
    })
}
