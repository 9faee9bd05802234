//! `mcpassay list`: what a server offers. Any entry may be JSON of any shape.

use std::collections::HashSet;

use mcpassay_model::Surface;
use mcpassay_model::text::{shorten, show, thousands};
use serde_json::Value;

use super::page::{ACCENT, BOLD, DIM, GOOD, PLAIN, Page, WARNING, columns, inert};
use crate::Style;
use crate::summary::{brief_list, distinct, identity, joined, revision_list};

const MAX_NAME_WIDTH: usize = 24;
const CHOICES: usize = 6;
const MAX_TYPE_DEPTH: usize = 3;

struct Argument<'a> {
    name: &'a str,
    is_required: bool,
    kind: String,
    description: &'a Value,
}

pub fn surface(surface: &Surface, style: Style) -> String {
    Page::write(style, |page| {
        let name = identity(surface.server["name"].as_str(), surface.server["version"].as_str());
        let name = name.as_deref().unwrap_or("MCP server");
        page.wrap(2, &[(BOLD, name), (PLAIN, "  "), (DIM, &revision_list(&surface.revisions))]);
        description(page, 0, surface.instructions.as_deref());

        let lists = [
            ("Tools", &surface.tools, "name", tool as fn(&mut Page, &str, &Value)),
            ("Prompts", &surface.prompts, "name", prompt),
            ("Resources", &surface.resources, "uri", resource),
            ("Resource templates", &surface.resource_templates, "uriTemplate", resource),
        ];
        if lists.iter().all(|list| list.1.is_empty()) {
            page.gap();
            page.paragraph(0, PLAIN, "It lists no tools, prompts or resources.");
        }
        for (title, entries, key, print) in lists.into_iter().filter(|list| !list.1.is_empty()) {
            page.gap();
            page.line(&[(BOLD, title), (DIM, &format!(" ({})", thousands(entries.len())))]);
            for entry in entries {
                match entry[key].as_str() {
                    Some(name) => print(page, name, entry),
                    None => {
                        page.gap();
                        let fault = format!("  malformed, with no {key}: ");
                        page.wrap(
                            4,
                            &[(WARNING, &fault), (DIM, &shorten(&entry.to_string(), 120))],
                        );
                    }
                }
            }
        }
    })
}

fn tool(page: &mut Page, name: &str, tool: &Value) {
    let hints = &tool["annotations"];
    let mark = match (hints["readOnlyHint"].as_bool(), hints["destructiveHint"].as_bool()) {
        (Some(true), _) => (GOOD, "read-only"),
        (_, Some(true)) => (WARNING, "destructive"),
        _ => (PLAIN, ""),
    };
    page.gap();
    page.wrap(4, &[(PLAIN, "  "), (ACCENT.bold(), name), (PLAIN, "  "), mark]);
    description(page, 4, tool["description"].as_str());

    let schema = &tool["inputSchema"];
    let required: HashSet<_> = items(&schema["required"]).filter_map(Value::as_str).collect();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let listed = properties.map(|(name, property)| Argument {
        name,
        is_required: required.contains(name.as_str()),
        kind: type_name(property, MAX_TYPE_DEPTH),
        description: &property["description"],
    });
    arguments(page, listed.collect());
}

fn prompt(page: &mut Page, name: &str, prompt: &Value) {
    page.gap();
    page.paragraph(2, ACCENT.bold(), name);
    description(page, 4, prompt["description"].as_str());
    let listed = items(&prompt["arguments"]).map(|argument| Argument {
        name: argument["name"].as_str().unwrap_or("(no name)"),
        is_required: argument["required"] == true,
        kind: String::new(),
        description: &argument["description"],
    });
    arguments(page, listed.collect());
}

fn resource(page: &mut Page, uri: &str, resource: &Value) {
    let facts = ["name", "mimeType"].map(|key| resource[key].as_str().unwrap_or("").to_owned());
    page.gap();
    page.line(&[(PLAIN, "  "), (ACCENT.bold(), uri)]);
    page.paragraph(4, DIM, &joined(facts, " · "));
    description(page, 4, resource["description"].as_str());
}

fn arguments(page: &mut Page, mut arguments: Vec<Argument>) {
    arguments.sort_by_key(|argument| !argument.is_required);
    let widths = arguments.iter().map(|argument| columns(&inert(argument.name)));
    let widest = widths.filter(|width| *width <= MAX_NAME_WIDTH).max().unwrap_or(0);
    for Argument { name, is_required, kind, description: words } in arguments {
        let padding = " ".repeat(widest.saturating_sub(columns(&inert(name))) + 2);
        let need = if is_required { (PLAIN, "required  ") } else { (DIM, "optional  ") };
        page.wrap(8, &[(DIM, "    - "), (BOLD, name), (PLAIN, &padding), need, (ACCENT, &kind)]);
        if page.verbose {
            description(page, 8, words.as_str());
        }
    }
}

/// The first line, or every line when verbose.
fn description(page: &mut Page, indent: usize, text: Option<&str>) {
    let lines = text.unwrap_or("").lines().map(str::trim).filter(|line| !line.is_empty());
    for line in lines.take(page.at_most(1)) {
        page.paragraph(indent, PLAIN, &shorten(line, page.at_most(240)));
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// `string`, `array of integer`, `"open" | "paid"`.
fn type_name(schema: &Value, depth: usize) -> String {
    let either = |choices: Vec<String>| {
        let choices = distinct(choices.iter().map(String::as_str));
        if choices.len() <= CHOICES { choices.join(" | ") } else { brief_list(&choices, CHOICES) }
    };
    let branches = ["anyOf", "oneOf"].into_iter().find(|key| depth > 0 && schema[key].is_array());
    if let Some(constant) = schema.get("const") {
        show(constant)
    } else if schema["enum"].is_array() {
        either(items(&schema["enum"]).map(show).collect())
    } else if let Some(key) = branches {
        either(items(&schema[key]).map(|branch| type_name(branch, depth - 1)).collect())
    } else if let Some(reference) = schema["$ref"].as_str() {
        shorten(reference.rsplit('/').next().unwrap_or(reference), 60).into_owned()
    } else {
        match &schema["type"] {
            Value::String(name) if name == "array" && depth > 0 && schema["items"].is_object() => {
                format!("array of {}", type_name(&schema["items"], depth - 1))
            }
            Value::String(name) => shorten(name, 60).into_owned(),
            Value::Array(names) => {
                either(names.iter().filter_map(Value::as_str).map(str::to_owned).collect())
            }
            _ => "any".to_owned(),
        }
    }
}
