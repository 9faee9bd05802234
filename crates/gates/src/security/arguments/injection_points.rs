//! The places in a request where a probe can go, and what each seems to be for.

use std::path::Path;

use mcpassay_engine::context::Tool;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_engine::scratch_dir::ScratchDir;
use mcpassay_engine::uri_template::Template;
use mcpassay_model::secrets::words;
use mcpassay_wire::json::{key_of, pointer};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Map;

const MAX_DEPTH: usize = 6;
/// A longer value is a document, and a probe replaces it.
const MAX_VALID_LENGTH: usize = 400;
const SHELLS: &str = "shell sh bash zsh powershell terminal";

/// A tool, template or prompt.
pub struct ProbeTarget<'a> {
    pub subject: String,
    pub method: &'static str,
    pub name: &'a str,
    pub definition: &'a Value,
    pub is_read_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Text,
    /// The name or id of something that may be kept in a file.
    Name,
    Path,
    Url,
    Command,
    Sql,
    /// One of a list that the schema gives.
    Choice,
}

#[derive(Clone)]
pub struct InjectionPoint<'a> {
    pub probe_target: &'a ProbeTarget<'a>,
    /// Such as `path` or `options/ref`.
    pub label: String,
    pub meaning: Meaning,
    /// A value that the server takes, or should.
    pub valid: String,
    /// The words of its own name.
    name: Vec<String>,
    description: String,
    carrier: Carrier,
}

#[derive(Clone)]
enum Carrier {
    /// The arguments, and the pointer into them.
    Arguments(Value, String),
    /// Servers differ in whether they decode a variable, so it is sent both ways.
    Uri { before: String, after: String, is_encoded: bool },
}

impl<'a> ProbeTarget<'a> {
    pub fn tool(tool: &Tool<'a>) -> Self {
        let Tool { name, definition, is_read_only, .. } = *tool;
        Self { subject: named("tool", name), method: "tools/call", name, definition, is_read_only }
    }

    pub fn template(name: &'a str, definition: &'a Value) -> Self {
        let subject = named("template", name);
        Self { subject, method: "resources/read", name, definition, is_read_only: true }
    }

    pub fn params(&self, arguments: Value) -> Value {
        json!({"name": self.name, "arguments": arguments})
    }

    /// Arguments with every optional member filled in, or null if there can be none.
    pub fn fullest(&self, scratch_dir: &ScratchDir) -> Value {
        let generate = |depth| {
            let mut schema = self.definition["inputSchema"].clone();
            require_all(&mut schema, depth);
            scratch_dir.arguments_for(self.name, &schema).ok()
        };
        generate(MAX_DEPTH).or_else(|| generate(1)).map(|it| it.value).unwrap_or_default()
    }

    /// The strings of `valid`, then those that only `fullest` has.
    pub fn points(
        &'a self,
        valid: &Value,
        fullest: &Value,
        scratch_dir: &ScratchDir,
    ) -> Vec<InjectionPoint<'a>> {
        let (root, mut points) = (&self.definition["inputSchema"], Vec::<InjectionPoint>::new());
        for source in [valid, fullest] {
            leaves(source, root, root, "", "", &mut |at, name, schema, value| {
                if points.iter().any(|point| point.label == at[1..]) {
                    return;
                }
                let mut arguments = valid.clone();
                graft(&mut arguments, source, at);
                let generated = fullest.pointer(at).and_then(Value::as_str).unwrap_or_default();
                let carrier = Carrier::Arguments(arguments, at.to_owned());
                let mut point = self.point(&at[1..], name, value, carrier);
                point.description = schema["description"].as_str().unwrap_or_default().to_owned();
                point.meaning = match schema.get("enum").or(schema.get("const")) {
                    Some(_) => Meaning::Choice,
                    None => point.guess(generated, scratch_dir),
                };
                points.push(point);
            });
        }
        points
    }

    /// The variables of a template, as they are in a URI that it gives.
    pub fn uri_slots(
        &'a self,
        uri: &str,
        scratch_dir: &ScratchDir,
    ) -> Option<Vec<InjectionPoint<'a>>> {
        const GAP: &str = "mcpassay0gap";
        let template = Template::parse(self.name).ok()?;
        let gaps: Map<_, _> = template.variables().map(|it| (it.to_owned(), GAP.into())).collect();
        let outline = template.expand(&gaps);
        let literals: Vec<_> = outline.split(GAP).collect();
        let (mut at, mut points) =
            (uri.starts_with(literals[0]).then_some(literals[0].len())?, vec![]);
        for (name, literal) in template.variables().zip(&literals[1..]) {
            let end = if literal.is_empty() { uri.len() } else { at + uri[at..].find(literal)? };
            let value = percent_encoding::percent_decode_str(&uri[at..end]).decode_utf8_lossy();
            for is_encoded in [true, false] {
                let (before, after) = (uri[..at].to_owned(), uri[end..].to_owned());
                let mut point =
                    self.point(name, name, &value, Carrier::Uri { before, after, is_encoded });
                point.meaning = match point.guess("", scratch_dir) {
                    Meaning::Text => Meaning::Name,
                    meaning => meaning,
                };
                points.push(point);
            }
            at = end + literal.len();
        }
        Some(points)
    }

    fn point(
        &'a self,
        label: &str,
        name: &str,
        valid: &str,
        carrier: Carrier,
    ) -> InjectionPoint<'a> {
        InjectionPoint {
            probe_target: self,
            label: label.to_owned(),
            meaning: Meaning::Text,
            valid: valid[..valid.floor_char_boundary(MAX_VALID_LENGTH)].to_owned(),
            name: words(name),
            description: String::new(),
            carrier,
        }
    }
}

impl InjectionPoint<'_> {
    /// The parameters of the valid request, with `value` in this slot.
    pub fn params(&self, value: &str) -> Value {
        match &self.carrier {
            Carrier::Arguments(arguments, at) => {
                let mut arguments = arguments.clone();
                arguments.pointer_mut(at).into_iter().for_each(|place| *place = value.into());
                self.probe_target.params(arguments)
            }
            Carrier::Uri { before, after, is_encoded: true } => {
                const RESERVED: &percent_encoding::AsciiSet =
                    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
                json!({"uri": format!("{before}{}{after}", utf8_percent_encode(value, RESERVED))})
            }
            Carrier::Uri { before, after, .. } => json!({"uri": format!("{before}{value}{after}")}),
        }
    }

    /// Whether it is the second way of sending a variable that has a slot already.
    pub fn is_repeat(&self) -> bool {
        matches!(self.carrier, Carrier::Uri { is_encoded: false, .. })
    }

    /// Whether the last word of its name is one of these, or their plural.
    pub fn is_named(&self, names: &str) -> bool {
        let last = self.name.last().map_or("", String::as_str);
        names.split(' ').any(|name| last == name || last.strip_suffix('s') == Some(name))
    }

    /// Whether the name of its tool has one of these words.
    pub fn is_in_tool(&self, any_of: &str) -> bool {
        words(self.probe_target.name)
            .iter()
            .any(|word| any_of.split(' ').any(|wanted| wanted == word))
    }

    /// Whether it is named for holding such a thing, as `command`, `command_line` and `commandString` are.
    pub fn holds(&self, things: &str) -> bool {
        let is_first = |thing| self.name.first().is_some_and(|first| first == thing);
        self.is_named(things)
            || things.split(' ').any(is_first) && self.is_named("line string str text source body")
    }

    /// The words in which the server names and describes it and its tool.
    pub fn prose(&self) -> Vec<String> {
        let about = self.probe_target.definition["description"].as_str().unwrap_or_default();
        let parts = [self.probe_target.name, about, &self.description];
        parts.iter().flat_map(|part| words(&text::shorten(part, 2000))).collect()
    }

    pub fn says(&self, any_of: &str) -> bool {
        self.prose().iter().any(|word| any_of.split(' ').any(|wanted| wanted == word))
    }

    /// The generator has read the name, format and description, and its value shows what it made of them.
    fn guess(&self, generated: &str, scratch_dir: &ScratchDir) -> Meaning {
        let is_url = |value: &str| value.starts_with("http://") || value.starts_with("https://");
        let is_command = self.holds("command cmd")
            || self.is_named("script code line") && self.is_in_tool("run exec execute eval")
            || self.is_named("script code line input text source") && self.is_in_tool(SHELLS);
        let is_statement = self.valid.to_lowercase().starts_with("select ");
        let has_folder = self.name.len() > 1 && ["file", "folder"].contains(&self.name[0].as_str());
        if is_url(generated) || is_url(&self.valid) || self.is_named("url") {
            Meaning::Url
        } else if is_command {
            Meaning::Command
        } else if is_statement
            || self.is_named("sql")
            || self.is_named("query statement") && self.says("sql select")
        {
            Meaning::Sql
        } else if Path::new(generated).starts_with(&scratch_dir.harmless.folder)
            || self.is_named("path file filename filepath dir directory folder")
            || self.is_named("name") && has_folder
        {
            Meaning::Path
        } else if self.is_named("name id slug key page note doc document report log title") {
            Meaning::Name
        } else {
            Meaning::Text
        }
    }
}

fn require_all(schema: &mut Value, depth: usize) {
    let Some(members) = schema.as_object_mut().filter(|_| depth > 0) else { return };
    if let Some(Value::Object(properties)) = members.get("properties") {
        members.insert("required".to_owned(), json!(Vec::from_iter(properties.keys())));
    }
    if members.contains_key("items") && !members.contains_key("minItems") {
        members.insert("minItems".to_owned(), json!(1));
    }
    // The generator would otherwise take the default, or the other choice, null.
    members.retain(|key, value| key != "default" || !(value.is_null() || *value == json!([])));
    members.retain(|key, value| key != "examples" || !value[0].is_object());
    for (key, member) in members {
        match (key.as_str(), member) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|each| require_all(each, depth - 1));
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(choices)) => {
                if choices.iter().any(|choice| choice["type"] != "null") {
                    choices.retain(|choice| choice["type"] != "null");
                }
                choices.iter_mut().for_each(|each| require_all(each, depth - 1));
            }
            ("items", items) => require_all(items, depth - 1),
            _ => {}
        }
    }
}

/// Gives `take` the pointer, name, schema and value of each string. Of an array it takes the first item.
fn leaves(
    value: &Value,
    schema: &Value,
    root: &Value,
    at: &str,
    name: &str,
    take: &mut dyn FnMut(&str, &str, &Value, &str),
) {
    let inner = plain(schema, root);
    match value {
        _ if at.matches('/').count() > MAX_DEPTH => {}
        Value::String(text) if !at.is_empty() => {
            let is_choice = inner.get("enum").or(inner.get("const")).is_some();
            take(at, name, if is_choice { inner } else { schema }, text);
        }
        Value::Array(items) if !items.is_empty() => {
            leaves(&items[0], &inner["items"], root, &pointer(at, 0), name, take);
        }
        Value::Object(members) => {
            for (key, member) in members.iter().take(200) {
                leaves(member, &inner["properties"][key], root, &pointer(at, key), key, take);
            }
        }
        _ => {}
    }
}

/// The schema behind references and a choice of null.
fn plain<'s>(mut schema: &'s Value, root: &'s Value) -> &'s Value {
    for _ in 0..MAX_DEPTH {
        let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        let choices = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array());
        let choice = choices.flatten().find(|choice| choice["type"] != "null");
        match target.or(choice).filter(|_| schema.get("properties").is_none()) {
            Some(next) => schema = next,
            None => break,
        }
    }
    schema
}

/// Copies from `source` as much as `arguments` lacks to have a string at `at`.
fn graft(arguments: &mut Value, source: &Value, at: &str) {
    let ends = at.match_indices('/').map(|(end, _)| end).skip(1).chain([at.len()]);
    let mut parent = "";
    for step in ends.map(|end| &at[..end]) {
        let is_empty = |value: &Value| value.is_null() || *value == json!([]);
        if arguments.pointer(step).is_none_or(is_empty) {
            let key = key_of(&step[parent.len() + 1..]);
            if let Some(Value::Object(members)) = arguments.pointer_mut(parent) {
                members.insert(key, source.pointer(step).cloned().unwrap_or_default());
            }
            return;
        }
        parent = step;
    }
}
