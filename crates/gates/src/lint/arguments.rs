//! Whether a model can tell from a tool's schema what to send.

use std::collections::HashSet;

use mcpassay_engine::prelude::*;
use mcpassay_wire::json::pointer;

use super::choices::listed_choices;
use super::descriptions::is_placeholder;
use crate::shared::host_limits::shapes::{COMBINATORS, has_type};
use crate::shared::host_limits::tool::{Tool, arguments_of, quoted_list};

const PROPERTIES: &str = "/inputSchema/properties";
const TYPING: [&str; 9] =
    ["type", "enum", "const", "$ref", "$dynamicRef", "anyOf", "oneOf", "allOf", "properties"];
const OPAQUE_NAMES: &str =
    "arg args data flag input mode obj opt opts options param params val value";

rules! {
    gate: LINT;
    UNDESCRIBED: "lint-argument-undescribed", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "Every argument has a description.",
        why: "A model guesses the unit, format and meaning of an argument from its name alone.",
        repair: "Give each argument a `description` with its meaning, its unit or format, and an example.",
    }
    UNTYPED: "lint-argument-untyped", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "Every argument has a type.",
        why: "Without one, models send numbers, lists and objects as strings.",
        repair: "Give each argument a `type`, or an `anyOf` of the types that it takes.",
    }
    SHAPELESS: "lint-argument-shapeless", Note, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "An argument that is an object says what it holds.",
        why: "A model has to guess the member names, and often sends an empty object.",
        repair: "List the object's members under `properties`, or describe a map's values in `additionalProperties`.",
    }
    REQUIRED_UNDECLARED: "lint-required-undeclared", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "Every name in `required` is one of the `properties`.",
        why: "The model must send an argument that it was told nothing about, and some hosts drop the requirement.",
        repair: "Declare the name under `properties`, correct its spelling, or take it out of `required`.",
    }
    CHOICES_IN_PROSE: "lint-choices-in-prose", Note, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A fixed set of values is an `enum`, and not only a list in a description.",
        why: "Hosts can enforce an `enum`, but not prose, so near misses reach the server.",
        repair: "Put the allowed values in an `enum`.",
    }
}

pub fn check(recorder: &CheckRecorder, tools: &[Tool]) {
    let is_all_lost = is_all_lost(tools);
    for tool in tools {
        let such = |test: &dyn Fn(&Value) -> bool| -> Vec<&str> {
            let schemas = arguments_of(tool.definition).filter(|(_, schema)| schema.is_object());
            schemas.filter(|(_, schema)| test(schema)).map(|(name, _)| name.as_str()).collect()
        };
        let draft = |names: &[&str], lack: &str| {
            let (noun, verb) =
                if names.len() == 1 { ("argument", "has") } else { ("arguments", "have") };
            let message = format!("the {noun} {} {verb} {lack}", quoted_list(names));
            Some(tool.draft(&pointer(PROPERTIES, names.first()?), message))
        };

        let documented = documented(tool.description);
        let (in_docstring, undescribed): (Vec<_>, Vec<_>) =
            such(&|schema| !is_described(tool, schema))
                .into_iter()
                .partition(|name| documented.contains(name));
        let lack = if is_all_lost {
            "no description, nor has any other of the server's"
        } else {
            "no description"
        };
        if let Some(draft) = draft(&undescribed, lack) {
            let misleads = is_all_lost || undescribed.iter().any(|name| is_opaque(name));
            recorder.fail(&UNDESCRIBED, draft.at_most_if(!misleads, Severity::Note));
        } else if let Some(draft) = draft(&in_docstring, "a description only in that of the tool") {
            recorder.fail(&UNDESCRIBED, draft.at_most(Severity::Note));
        }
        let untyped = such(&|schema| TYPING.iter().all(|key| schema.get(key).is_none()));
        draft(&untyped, "no type").into_iter().for_each(|draft| recorder.fail(&UNTYPED, draft));
        if let Some(draft) = draft(&such(&is_shapeless), "the type object, but no properties") {
            recorder.fail(&SHAPELESS, draft);
        }
        check_choices(recorder, tool);
        check_required(recorder, tool);
    }
}

/// Whether no schema describes an argument, and docstrings do not make up for most of that.
fn is_all_lost(tools: &[Tool]) -> bool {
    let (mut all, mut explained) = (0, 0);
    for tool in tools {
        let documented = documented(tool.description);
        for (name, schema) in arguments_of(tool.definition) {
            if is_described(tool, schema) {
                return false;
            }
            all += 1;
            explained += usize::from(documented.contains(name.as_str()));
        }
    }
    2 * explained < all
}

fn is_opaque(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    stem.len() <= 1 || OPAQUE_NAMES.split(' ').any(|opaque| opaque == stem)
}

/// The names that a docstring explains, as in `city (str): ...`, `- city: ...` and `:param str city: ...`.
fn documented(description: &str) -> HashSet<&str> {
    let entries = description.lines().filter_map(|line| {
        let line = line.trim_start().trim_start_matches("Args:");
        let sphinx = line.strip_prefix(":param ");
        let (head, text) = sphinx.unwrap_or(line).split_once(':')?;
        let head = if sphinx.is_some() { head.rsplit(' ').next() } else { head.split('(').next() };
        (!is_placeholder(text.trim())).then_some(head?.trim_matches([' ', '-', '*', '`']))
    });
    entries.collect()
}

/// Generators put the words beside the argument, behind its `$ref`, or on its parts.
fn is_described(tool: &Tool, schema: &Value) -> bool {
    let has_words =
        |schema: &Value| schema["description"].as_str().is_some_and(|text| !is_placeholder(text));
    let mut is_found = has_words(schema);
    if !is_found {
        mcpassay_schema::walk(schema, &mut |_, part| {
            let target = part["$ref"]
                .as_str()
                .and_then(|to| tool.definition["inputSchema"].pointer(to.strip_prefix('#')?));
            is_found |= has_words(part)
                || target.is_some_and(|target| {
                    let mut members = target["properties"].as_object().into_iter().flatten();
                    has_words(target) || members.next().is_some_and(|(_, first)| has_words(first))
                });
        });
    }
    is_found
}

/// Whether its members may be declared somewhere other than its own `properties`.
fn has_other_members(schema: &Value) -> bool {
    COMBINATORS
        .iter()
        .chain(&["$ref", "patternProperties", "if"])
        .any(|key| schema.get(key).is_some())
        || schema["additionalProperties"].as_object().is_some_and(|values| !values.is_empty())
}

fn is_shapeless(schema: &Value) -> bool {
    has_type(schema, "object")
        && schema["properties"].as_object().is_none_or(|members| members.is_empty())
        && !has_other_members(schema)
}

fn check_choices(recorder: &CheckRecorder, tool: &Tool) {
    for (name, schema) in arguments_of(tool.definition) {
        let branches =
            schema["anyOf"].as_array().map_or(std::slice::from_ref(schema), Vec::as_slice);
        let is_free_text = |branch: &Value| {
            has_type(branch, "string")
                && ["enum", "const", "pattern", "format", "oneOf"]
                    .iter()
                    .all(|key| branch.get(key).is_none())
        };
        let description =
            schema["description"].as_str().filter(|_| branches.iter().any(is_free_text));
        if let Some(choices) = description.and_then(listed_choices) {
            let message = format!(
                "the argument {} takes any string, but its description lists {}",
                text::quote(name),
                quoted_list(&choices)
            );
            let place = pointer(PROPERTIES, name) + "/description";
            recorder.fail(&CHOICES_IN_PROSE, tool.draft(&place, message).cause(name));
        }
    }
}

fn check_required(recorder: &CheckRecorder, tool: &Tool) {
    mcpassay_schema::walk(&tool.definition["inputSchema"], &mut |place, schema| {
        let Some(required) = schema["required"].as_array() else { return };
        // A branch or a definition may require what the schema around it declares.
        let is_part = |step| {
            COMBINATORS.contains(&step)
                || matches!(
                    step,
                    "if" | "then" | "else" | "not" | "dependentSchemas" | "dependencies"
                )
        };
        let stands_alone = place.is_empty() || schema.get("properties").is_some();
        if !stands_alone || place.split('/').any(is_part) || has_other_members(schema) {
            return;
        }
        let names = required.iter().filter_map(Value::as_str);
        let undeclared: Vec<_> =
            names.filter(|name| schema["properties"].get(name).is_none()).collect();
        if !undeclared.is_empty() {
            let at = format!("/inputSchema{place}/required");
            let message = format!(
                "{} names {}, which properties lacks",
                text::shorten(&at, 200),
                quoted_list(&undeclared)
            );
            recorder.fail(&REQUIRED_UNDECLARED, tool.draft(&at, message).cause(place));
        }
    });
}
