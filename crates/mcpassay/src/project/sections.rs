//! The top-level keys of the project file.

use std::collections::BTreeMap;

use globset::{Glob, GlobMatcher};
use mcpassay_model::text::{nearest, quote};
use mcpassay_model::{Limits, Severity};
use serde_json::{Map, Value};

use super::servers::{Server, keyword};
use super::{Project, fixtures, lint, schema};
use crate::files::{Fields, FileError, Node, Variables};

pub(super) struct Section {
    pub key: &'static str,
    /// May keep the node, to expand it later with [`Project::scope`].
    pub read: fn(&mut Loading, &Node) -> Result<(), FileError>,
    pub schema: fn() -> Value,
}

/// They are read in this order, whatever the file's.
pub(super) fn all() -> impl Iterator<Item = &'static Section> {
    [
        &SECTIONS[..1],
        super::mocks::SECTIONS,
        &SECTIONS[1..],
        super::adoption::SECTIONS,
        super::security::SECTIONS,
        super::scenarios::SECTIONS,
        super::load::SECTIONS,
        super::diff::SECTIONS,
        super::latency::SECTIONS,
        super::canary::SECTIONS,
        super::monitor::SECTIONS,
        super::eval::SECTIONS,
        super::audit::SECTIONS,
    ]
    .into_iter()
    .flatten()
}

const SECTIONS: &[Section] = &[
    Section { key: "vars", read: vars, schema: schema::vars },
    Section { key: "servers", read: servers, schema: schema::servers },
    Section { key: "tools", read: tools, schema: schema::tools },
    Section { key: "prompts", read: prompts, schema: schema::prompts },
    Section { key: "resources", read: resources, schema: schema::resources },
    Section { key: "fixtures", read: fixtures::read, schema: fixtures::schema },
    Section { key: "rules", read: rules, schema: schema::rules },
    Section { key: "lint", read: lint::read, schema: lint::schema },
    Section { key: "limits", read: limits, schema: schema::limits },
];

pub(super) const SEVERITIES: [(&str, Option<Severity>); 4] = [
    ("error", Some(Severity::Error)),
    ("warning", Some(Severity::Warning)),
    ("note", Some(Severity::Note)),
    ("off", None),
];

pub(super) struct Loading<'a> {
    pub project: Project,
    pub vars: Variables,
    pub rule_ids: &'a [&'a str],
}

fn vars(loading: &mut Loading, node: &Node) -> Result<(), FileError> {
    loading.vars.define(node)
}

fn servers(loading: &mut Loading, node: &Node) -> Result<(), FileError> {
    for (key, value) in node.entries()? {
        if matches!(key.text()?, "command" | "url") && value.scalar().is_some() {
            let help = "put it under a name, as in `servers: { local: { command: node } }`";
            return Err(key.error("this server has no name").help(help));
        }
        loading.project.servers.push(Server::read(key, &value)?);
    }
    Ok(())
}

fn tools(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let fields = node.fields(&["allow", "deny", "examples"])?;
    for (key, patterns) in [("allow", &mut project.allow_tools), ("deny", &mut project.deny_tools)]
    {
        for item in fields.items(key)? {
            let pattern = vars.text(&item)?;
            glob(&item, &pattern)?;
            patterns.push(pattern);
        }
    }
    project.tool_examples = examples(&fields, |arguments| vars.json(arguments))?;
    Ok(())
}

fn prompts(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    // A prompt's arguments are always strings.
    project.prompt_examples = examples(&node.fields(&["examples"])?, |arguments| {
        let mut object = Map::new();
        for (key, value) in arguments.entries()? {
            object.insert(key.text()?.to_owned(), vars.text(&value)?.into());
        }
        Ok(object.into())
    })?;
    Ok(())
}

fn examples(
    fields: &Fields,
    mut read: impl FnMut(&Node) -> Result<Value, FileError>,
) -> Result<BTreeMap<String, Vec<Value>>, FileError> {
    let mut examples = BTreeMap::new();
    for (name, list) in fields.entries("examples")? {
        let help = "write a list with one mapping of arguments for each call: [{ id: 412 }]";
        let mut calls = Vec::new();
        for item in list.items().map_err(|error| error.help(help))? {
            match read(&item)? {
                arguments if arguments.is_object() && !item.is_null() => calls.push(arguments),
                _ => return Err(item.expected("a mapping").help(help)),
            }
        }
        examples.insert(name.text()?.to_owned(), calls);
    }
    Ok(examples)
}

fn resources(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    for item in node.fields(&["examples"])?.items("examples")? {
        let uri = vars.text(&item)?;
        if !uri.contains(':') {
            let error = item.error("a resource is named by a URI, and this has no scheme");
            return Err(error.help("an example is file:///notes/today.md"));
        }
        project.resource_examples.push(uri);
    }
    Ok(())
}

fn rules(loading: &mut Loading, node: &Node) -> Result<(), FileError> {
    for (key, value) in node.entries()? {
        let pattern = rule_pattern(&key, loading.rule_ids)?;
        let severity = keyword(&value, &loading.vars.text(&value)?, "severity", &SEVERITIES)?;
        loading.project.rules.insert(pattern.to_owned(), severity);
    }
    Ok(())
}

/// A rule's id, or a pattern that matches some rule.
pub(super) fn rule_pattern<'a>(node: &'a Node, rule_ids: &[&str]) -> Result<&'a str, FileError> {
    let pattern = node.text()?;
    let matcher = glob(node, pattern)?;
    if rule_ids.iter().any(|id| matcher.is_match(id)) {
        return Ok(pattern);
    }
    let error = node.unknown("rule", rule_ids);
    Err(match nearest(pattern, rule_ids.iter().copied()) {
        Some(_) => error,
        None => error.help("`mcpassay rules` lists the rules"),
    })
}

fn limits(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let fields = node.fields(&Limits::NAMES)?;
    for name in Limits::NAMES {
        if let Some(value) = fields.get(name) {
            let set = project.limits.set(name, &vars.text(&value)?);
            set.map_err(|problem| value.error_showing(problem))?;
        }
    }
    Ok(())
}

pub(super) fn glob(node: &Node, pattern: &str) -> Result<GlobMatcher, FileError> {
    Glob::new(pattern).map(|glob| glob.compile_matcher()).map_err(|error| {
        let written = quote(node.scalar().unwrap_or_default());
        node.error_showing(format!("{written} is not a valid pattern: {}", error.kind()))
            .help("* matches any text, ? one character, and {a,b} either word")
    })
}
