//! mcp-tester's scenario files: their steps and variables.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use mcpassay_config::{Fields, FileError, Node, Variables, yaml_writer};
use mcpassay_model::text::{self, spelling};
use mcpassay_scenario::write::{MAX_FILE_BYTES, Scenario, Step};
use serde_json::{Map, Value, json};

use super::Converted;
use super::tester_checks::{self, Reply};
use crate::commands::authoring::output;

const KEYS: [&str; 8] =
    ["name", "description", "timeout", "stop_on_failure", "variables", "setup", "steps", "cleanup"];
const STEP_KEYS: [&str; 7] = [
    "name",
    "description",
    "operation",
    "timeout",
    "continue_on_failure",
    "store_result",
    "assertions",
];
/// Each with its keys.
const OPERATIONS: [(&str, &[&str]); 9] = [
    ("tool_call", &["tool", "arguments"]),
    ("list_tools", &[]),
    ("list_resources", &[]),
    ("read_resource", &["uri"]),
    ("list_prompts", &[]),
    ("get_prompt", &["name", "arguments"]),
    ("custom", &["method", "params"]),
    ("wait", &["seconds"]),
    ("set_variable", &["name", "value"]),
];
const KINDS: &str = "--convert takes a recording, JSON Lines of request and response pairs, or an mcp-tester scenario";

enum Binding {
    /// An entry of our `vars`, by its name there.
    Variable(String),
    /// What `set_variable` gave, which is written in wherever it is used.
    Set(Value),
    /// The reply to this step.
    Stored(usize, Reply),
}

#[derive(Default)]
pub(super) struct Conversion {
    steps: Vec<Step>,
    bindings: HashMap<String, Binding>,
    /// The bytes that `set_variable` has written in, which a short file could double again and again.
    inlined: usize,
    pub notes: BTreeSet<String>,
}

pub fn convert(path: &Path, text: &str) -> Result<Converted, FileError> {
    if text.len() > MAX_FILE_BYTES {
        return Err(FileError::new(
            path,
            format!("a scenario may be at most {}", text::size(MAX_FILE_BYTES)),
        )
        .help(KINDS));
    }
    let root = if path.extension().is_some_and(|extension| extension == "json") {
        mcpassay_config::parse_json(path, text)?
    } else {
        mcpassay_config::parse_yaml(path, text)?
    };
    let steps = root.get("steps").and_then(|steps| steps.items().ok()).unwrap_or_default();
    if !root.is_mapping() || steps.iter().all(|step| step.get("operation").is_none()) {
        return Err(FileError::new(
            path,
            "this file has no steps with an `operation`, and is not JSON Lines",
        )
        .help(KINDS));
    }
    let fields = root.fields(&KEYS)?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut scenario =
        Scenario::named(fields.get("name").as_ref().map(Node::text).transpose()?.unwrap_or(&stem));
    if let Some(description) = fields.get("description") {
        scenario.comments.extend(description.text()?.lines().map(|line| format!("> {line}")));
    }
    let mut conversion = Conversion::default();
    let mut vars = Map::new();
    for (key, value) in fields.entries("variables")? {
        let name = if mcpassay_config::is_variable_name(key.text()?) {
            key.text()?.to_owned()
        } else {
            output::file_stem(key.text()?)
        };
        vars.insert(name.clone(), yaml_writer::literal(&raw(&value)?));
        conversion.bindings.insert(key.text()?.to_owned(), Binding::Variable(name));
    }
    if !vars.is_empty() {
        scenario.head.insert("vars".to_owned(), vars.into());
    }
    if flag(&fields, "stop_on_failure")? == Some(false) {
        conversion.notes.insert("stop_on_failure: false has no counterpart, so the first step that fails ends the scenario".to_owned());
    }
    let mut ends = Vec::new();
    for key in ["setup", "steps", "cleanup"] {
        for step in fields.items(key)? {
            conversion.step(&step.fields(&STEP_KEYS)?, key == "cleanup")?;
        }
        ends.push(conversion.steps.len());
    }
    scenario.cleanup = conversion.steps.split_off(ends[1]);
    scenario.steps = conversion.steps.split_off(ends[0]);
    scenario.setup = conversion.steps;
    Ok(Converted { scenario, notes: conversion.notes.into_iter().collect() })
}

impl Conversion {
    fn step(&mut self, fields: &Fields, is_cleanup: bool) -> Result<(), FileError> {
        let (kind, operation) = tagged(&fields.require("operation")?, "operation", &OPERATIONS)?;
        let mut required = |key| self.value(&operation.require(key)?);
        let (method, mut params) = match kind {
            "tool_call" => ("tools/call", json!({"name": spelling(&required("tool")?)})),
            "get_prompt" => ("prompts/get", json!({"name": spelling(&required("name")?)})),
            "read_resource" => ("resources/read", json!({"uri": spelling(&required("uri")?)})),
            "list_tools" => ("tools/list", Value::Null),
            "list_resources" => ("resources/list", Value::Null),
            "list_prompts" => ("prompts/list", Value::Null),
            "set_variable" => {
                let value =
                    operation.get("value").map_or(Ok(Value::Null), |value| self.value(&value))?;
                self.bindings
                    .insert(operation.require("name")?.text()?.to_owned(), Binding::Set(value));
                return Ok(());
            }
            "wait" => {
                let mut step = Step::default();
                step.set("wait", seconds(&operation.require("seconds")?)?);
                self.steps.push(step);
                return Ok(());
            }
            _ => (
                "",
                operation.get("params").map_or(Ok(Value::Null), |params| self.value(&params))?,
            ),
        };
        if let Some(arguments) = operation.get("arguments") {
            params["arguments"] = self.value(&arguments)?;
        }
        let name = fields.get("name");
        let mut step = Step::sending(name.as_ref().map(Node::text).transpose()?, method, &params);
        if kind == "custom" {
            step.set("request", spelling(&self.value(&operation.require("method")?)?).into_owned());
        }
        if let Some(timeout) = fields.get("timeout") {
            step.set("timeout", seconds(&timeout)?);
        }
        let reply = if kind == "tool_call" { Reply::Tool } else { Reply::Other };
        let assertions = fields.items("assertions")?;
        let may_fail = flag(fields, "continue_on_failure")? == Some(true);
        if assertions.is_empty() && (may_fail || is_cleanup) {
            step.add("expect", "$.is_error", json!({"type": "boolean"}));
        } else if may_fail {
            self.notes.insert("continue_on_failure has no counterpart, so the assertions of those steps must hold".to_owned());
        }
        for assertion in &assertions {
            tester_checks::add(self, &mut step, reply, assertion)?;
        }
        self.steps.push(step);
        if let Some(list) = kind.strip_prefix("list_") {
            self.bindings
                .entry(list.to_owned())
                .or_insert(Binding::Stored(self.steps.len() - 1, reply));
        }
        if let Some(name) = fields.get("store_result") {
            self.bindings
                .insert(name.text()?.to_owned(), Binding::Stored(self.steps.len() - 1, reply));
        }
        Ok(())
    }

    /// With their variables turned into ours.
    pub fn value(&mut self, node: &Node) -> Result<Value, FileError> {
        let value = self.substitute(&raw(node)?);
        if self.inlined > MAX_FILE_BYTES {
            return Err(
                node.error(format!("variables expand to more than {}", text::size(MAX_FILE_BYTES)))
            );
        }
        Ok(value)
    }

    fn substitute(&mut self, value: &Value) -> Value {
        let mut rest = match value {
            Value::String(text) => text.as_str(),
            Value::Array(items) => return items.iter().map(|item| self.substitute(item)).collect(),
            Value::Object(members) => {
                return members
                    .iter()
                    .map(|(key, member)| {
                        (yaml_writer::escape_variables(key), self.substitute(member))
                    })
                    .collect();
            }
            other => return other.clone(),
        };
        let mut written = String::new();
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, after)| Some((before, after.split_once('}')?)))
        {
            let value = self.reference(name).unwrap_or_else(|| {
                self.notes.insert(format!(
                    "nothing sets ${{{}}}, so it is sent as it stands, as mcp-tester sends it",
                    text::shorten(name, 80)
                ));
                yaml_writer::escape_variables(&format!("${{{name}}}")).into()
            });
            if written.is_empty() && before.is_empty() && after.is_empty() {
                return value;
            }
            written += before;
            written += &spelling(&value);
            rest = after;
        }
        (written + &yaml_writer::escape_variables(rest)).into()
    }

    fn reference(&mut self, name: &str) -> Option<Value> {
        let (base, path) = match name.find(['.', '[']).filter(|_| !self.bindings.contains_key(name))
        {
            Some(at) => (&name[..at], name[at..].trim_start_matches('.')),
            None => (name, ""),
        };
        match self.bindings.get(base)? {
            Binding::Variable(ours) if path.is_empty() => Some(format!("${{{ours}}}").into()),
            Binding::Set(value) if path.is_empty() && self.inlined <= MAX_FILE_BYTES => {
                self.inlined += value.to_string().len();
                Some(value.clone())
            }
            Binding::Stored(step, reply) => {
                let ours = output::file_stem(name).replace('-', "_");
                // `${resources[0].uri}` means the list that the reply holds under that name.
                let path =
                    if path.starts_with('[') && *reply == Reply::Other { name } else { path };
                self.steps[*step].add("save", &ours, tester_checks::path(*reply, path));
                Some(format!("${{{ours}}}").into())
            }
            _ => None,
        }
    }
}

/// A mapping whose `type` says which other keys it may have.
pub(super) fn tagged(
    node: &Node,
    what: &str,
    kinds: &[(&'static str, &[&str])],
) -> Result<(&'static str, Fields), FileError> {
    let tag = node.get("type").ok_or_else(|| node.error(format!("this {what} has no type")))?;
    let Some((kind, keys)) = kinds.iter().find(|(kind, _)| tag.scalar() == Some(kind)) else {
        return Err(tag.unknown(what, &Vec::from_iter(kinds.iter().map(|(kind, _)| *kind))));
    };
    Ok((kind, node.fields(&[&["type", "description", "message"], *keys].concat())?))
}

/// As JSON, with no variable filled in.
pub(super) fn raw(node: &Node) -> Result<Value, FileError> {
    match node.scalar() {
        Some(text) if text.contains("${") => Ok(text.into()),
        Some(_) => Variables::default().json(node),
        None if node.is_list() => node.items()?.iter().map(raw).collect(),
        None => node
            .entries()?
            .iter()
            .map(|(key, value)| Ok((key.text()?.to_owned(), raw(value)?)))
            .collect(),
    }
}

pub(super) fn flag(fields: &Fields, key: &str) -> Result<Option<bool>, FileError> {
    let read = |node: Node| {
        raw(&node)?
            .as_bool()
            .ok_or_else(|| node.error_showing(format!("{key} must be true or false")))
    };
    fields.get(key).map(read).transpose()
}

fn seconds(node: &Node) -> Result<String, FileError> {
    let time =
        node.text()?.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = time.ok_or_else(|| {
        node.error_showing(format!("{} must be a number of seconds", node.name()))
    })?;
    Ok(match time.as_millis().max(1) {
        millis if millis % 1000 == 0 => format!("{}s", millis / 1000),
        millis => format!("{millis}ms"),
    })
}
