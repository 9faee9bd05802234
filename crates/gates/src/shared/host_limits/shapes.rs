//! Finding in a tool's schemas the lawful shapes that some host rejects.

use mcpassay_engine::prelude::*;
use mcpassay_model::hosts::Shape;
use mcpassay_schema::walk;
use mcpassay_wire::json::pointer;

pub const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// A shape, the first place where a tool has it, and in how many places it does.
pub struct ShapeOccurrence {
    pub shape: Shape,
    pub pointer: String,
    pub places: usize,
}

pub fn has_type(schema: &Value, name: &str) -> bool {
    let types = &schema["type"];
    types == name || types.as_array().is_some_and(|types| types.iter().any(|each| each == name))
}

pub fn sightings(definition: &Value) -> Vec<ShapeOccurrence> {
    let mut found: Vec<ShapeOccurrence> = Vec::new();
    let mut see =
        |shape, pointer: &dyn Fn() -> String| match found.iter_mut().find(|it| it.shape == shape) {
            Some(known) => known.places += 1,
            None => found.push(ShapeOccurrence { shape, pointer: pointer(), places: 1 }),
        };
    walk(&definition["inputSchema"], &mut |place, schema| {
        inspect(schema, place.is_empty(), &mut |shape, below| {
            see(shape, &|| format!("/inputSchema{place}{below}"));
        });
    });
    let output = &definition["outputSchema"];
    if output.is_object() && output["type"] != "object" {
        see(Shape::NonObjectOutput, &|| "/outputSchema".to_owned());
    }
    if output["$schema"].as_str().is_some_and(|dialect| dialect.contains("draft-07")) {
        see(Shape::Draft7Output, &|| "/outputSchema/$schema".to_owned());
    }
    for below in boolean_properties(output) {
        see(Shape::BooleanProperty, &|| format!("/outputSchema{below}"));
    }
    found
}

fn boolean_properties(schema: &Value) -> impl Iterator<Item = String> {
    let members = schema["properties"].as_object().into_iter().flatten();
    members.filter(|(_, member)| member.is_boolean()).map(|(name, _)| pointer("/properties", name))
}

/// Looks at one schema, and not at those within it.
fn inspect(schema: &Value, is_root: bool, see: &mut dyn FnMut(Shape, &str)) {
    let Some(keywords) = schema.as_object() else { return };
    let has = |keyword: &str| keywords.contains_key(keyword);
    for (keyword, value) in keywords {
        let items = || value.as_array().into_iter().flatten();
        let shape = match keyword.as_str() {
            "anyOf" | "oneOf" | "allOf" if is_root => Shape::RootCombinator,
            "oneOf" | "allOf" => Shape::NestedCombinator,
            "anyOf" if items().any(|branch| branch["type"] == "null") => Shape::NullableUnion,
            "items" if *value == true => Shape::BooleanItems,
            "items" if value.is_array() => Shape::TupleItems,
            "$id" if value.as_str().is_some_and(|id| id.trim_end_matches('#').contains('#')) => {
                Shape::FragmentId
            }
            "exclusiveMinimum" | "exclusiveMaximum" if value.is_boolean() => Shape::BooleanBound,
            "const" => Shape::Const,
            "type" if value.is_array() => Shape::TypeList,
            "enum" if items().any(|it| !it.is_string() && !it.is_null()) => Shape::NonStringEnum,
            "exclusiveMinimum" | "exclusiveMaximum" => Shape::ExclusiveBound,
            "$ref"
                if !is_root
                    && keywords
                        .keys()
                        .any(|key| !matches!(key.as_str(), "$ref" | "description" | "default")) =>
            {
                Shape::RefWithSiblings
            }
            "$ref" => Shape::Ref,
            "pattern" => {
                inspect_pattern(value.as_str().unwrap_or_default(), &mut |shape| {
                    see(shape, "/pattern")
                });
                continue;
            }
            _ => continue,
        };
        see(shape, &pointer("", keyword));
    }
    boolean_properties(schema).for_each(|below| see(Shape::BooleanProperty, &below));
    let is_composed = has("$ref") || COMBINATORS.into_iter().any(has);
    if has_type(schema, "array") && !has("items") && !is_composed {
        see(Shape::ArrayWithoutItems, "");
    }
    if has_type(schema, "object") {
        if is_root && !has("properties") && !is_composed {
            see(Shape::RootWithoutProperties, "");
        }
        if schema["additionalProperties"] != false {
            see(Shape::OpenObject, "");
        }
        let required = schema["required"].as_array().map_or(0, Vec::len);
        if schema["properties"].as_object().is_some_and(|members| members.len() > required) {
            see(Shape::OptionalProperty, "");
        }
    }
}

fn inspect_pattern(pattern: &str, see: &mut dyn FnMut(Shape)) {
    let (mut characters, mut is_in_class) = (pattern.chars(), false);
    while let Some(c) = characters.next() {
        let rest = characters.as_str();
        match c {
            '\\' => match characters.next() {
                Some('p' | 'P') if characters.as_str().starts_with('{') => {
                    see(Shape::UnicodeProperty)
                }
                Some('-') if is_in_class => {}
                Some(c)
                    if !c.is_ascii_digit() && !r"^$\.*+?()[]{}|/bBcdDfknrsStuvwWx".contains(c) =>
                {
                    see(Shape::LooseEscape)
                }
                _ => {}
            },
            '[' if is_in_class => see(Shape::BracketInClass),
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            '(' if !is_in_class
                && ["?=", "?!", "?<=", "?<!"].iter().any(|it| rest.starts_with(it)) =>
            {
                see(Shape::Lookaround)
            }
            _ => {}
        }
    }
}

/// Completes a sentence that begins with the place.
pub fn complaint(shape: Shape) -> &'static str {
    match shape {
        Shape::ArrayWithoutItems => "is an array with no items",
        Shape::RootCombinator => "is at the root of the schema",
        Shape::RootWithoutProperties => "has no properties",
        Shape::BooleanProperty | Shape::BooleanItems => "is a boolean in place of a schema",
        Shape::TupleItems => "is a list of schemas, which 2020-12 allows only in prefixItems",
        Shape::BooleanBound => "is a boolean, where later drafts take the bound itself",
        Shape::FragmentId => "has a fragment, which 2020-12 allows only as $anchor",
        Shape::Lookaround => "has a lookaround",
        Shape::UnicodeProperty => r"has a \p{} class",
        Shape::BracketInClass => "has a bare [ inside a class",
        Shape::LooseEscape => "has an escape that is invalid in Unicode mode",
        Shape::TypeList => "is a list of types",
        Shape::NonStringEnum => "has values that are not strings",
        Shape::RefWithSiblings => "has other keywords beside it",
        Shape::NullableUnion => "has a null branch",
        Shape::Const | Shape::Ref | Shape::NestedCombinator | Shape::ExclusiveBound => {
            "is outside the OpenAPI subset"
        }
        Shape::OpenObject => "lacks additionalProperties: false",
        Shape::OptionalProperty => "has properties that are not required",
        Shape::Draft7Output => "declares draft-07",
        Shape::NonObjectOutput => "does not have the type object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_read_with_its_escapes_and_classes() {
        let shapes = |pattern| {
            let mut found = Vec::new();
            inspect_pattern(pattern, &mut |shape| found.push(shape));
            found
        };
        assert_eq!(shapes(r"^\(?=[(?!\[\-]\\p{2}(?<name>a)(?:b)$"), []);
        assert_eq!(
            shapes(r"(?<!a)\p{L}[[]\_"),
            [Shape::Lookaround, Shape::UnicodeProperty, Shape::BracketInClass, Shape::LooseEscape]
        );
    }
}
