//! Reading steps.

use std::collections::BTreeSet;
use std::time::Duration;

use mcpassay_config::{Fields, FileError, Node, is_variable_name};
use mcpassay_engine::LOG_LEVELS;
use mcpassay_mock::section;
use mcpassay_model::text::quote;
use serde_json::{Map, Value, json};

use super::reader::{Reader, require_value};
use crate::{Action, Matcher, MockOrder, Request, Retry, Save, Selector, Step, Template, view};

const ANY_STEP: &[&str] = &["name", "description", "skip"];
const JUDGED: &[&str] = &["expect", "save"];
const SENT: &[&str] = &["timeout", "retry", "snapshot", "answers", "cancel_after", "log_level"];
const HEARD: &[&str] = &["ms", "notifications", "progress", "logs"];

/// A kind of step: the key that makes it one, its other keys, and the members of its view.
pub struct Form {
    pub verb: &'static str,
    keys: &'static [&'static [&'static str]],
    members: &'static [&'static str],
}

pub const FORMS: [Form; 8] = [
    Form { verb: "call", keys: &[&["with", "task"], JUDGED, SENT], members: &view::MEMBERS },
    Form { verb: "read", keys: &[JUDGED, SENT], members: &view::MEMBERS },
    Form { verb: "prompt", keys: &[&["with"], JUDGED, SENT], members: &view::MEMBERS },
    Form { verb: "request", keys: &[&["with"], JUDGED, SENT], members: &view::MEMBERS },
    Form { verb: "wait", keys: &[JUDGED, &["timeout"]], members: HEARD },
    Form { verb: "subscribe", keys: &[], members: &[] },
    Form { verb: "parallel", keys: &[&["connections"], JUDGED], members: &["results", "ms"] },
    Form {
        verb: "mock",
        keys: &[&["fault", "clear", "retry"], JUDGED],
        members: &["count", "requests", "most_in_flight"],
    },
];
/// What other tools call our keys.
const SYNONYMS: [(&str, &str); 12] = [
    ("tool", "call"),
    ("resource", "read"),
    ("method", "request"),
    ("sleep", "wait"),
    ("args", "with"),
    ("arguments", "with"),
    ("params", "with"),
    ("input", "with"),
    ("assert", "expect"),
    ("assertions", "expect"),
    ("capture", "save"),
    ("until", "retry"),
];

const MAX_ATTEMPTS: usize = 10_000;
const MAX_BRANCHES: usize = 64;
const DEFAULT_PAUSE: Duration = Duration::from_millis(200);

impl Form {
    pub fn keys(&self) -> Vec<&'static str> {
        [&[self.verb], ANY_STEP, &self.keys.concat()].concat()
    }
}

impl Reader {
    pub fn steps(&mut self, list: &Node) -> Result<Vec<Step>, FileError> {
        let items = list
            .items()
            .map_err(|error| error.help("start each step with `- `, as in `- call: get_order`"))?;
        items.iter().map(|item| self.step(item)).collect()
    }

    fn step(&mut self, node: &Node) -> Result<Step, FileError> {
        let (form, key, subject) = form_of(node)?;
        let fields = node.fields(&form.keys())?;
        let action = match form.verb {
            "wait" => Action::Wait(self.duration(&subject)?),
            "subscribe" => Action::Subscribe(self.text(&subject)?),
            "parallel" => self.parallel(&subject, &fields)?,
            "mock" => Action::Mock(self.mock(&subject, &fields)?),
            verb => Action::Send(self.request(verb, &subject, &fields)?),
        };
        let place = if subject.scalar().is_some() {
            self.place_of_entry(&key, &subject)
        } else {
            self.place(&key)
        };
        let mut step = Step::new(place, action);
        step.name = fields
            .get("name")
            .map(|name| self.text(&name))
            .transpose()?
            .map(|name| Template::written(name.unfilled()));
        step.skip = self.skip(fields.get("skip"))?;
        step.timeout = fields.get("timeout").map(|node| self.duration(&node)).transpose()?;
        step.retry = fields.get("retry").map(|node| self.retry(&node)).transpose()?;
        if let Some(expect) = fields.get("expect") {
            self.expect(&mut step, &expect, form.members)?;
        }
        if let Some(snapshot) = fields.get("snapshot") {
            let label = step.name.clone().unwrap_or(format!("{} {}", form.verb, subject.text()?));
            step.snapshot = self.snapshot(&snapshot, &label)?;
        }
        for (name, path) in fields.entries("save")? {
            let save = self.save(&name, &path, form.members)?;
            step.mentions.insert(member_of(&save.selector));
            step.save.push(save);
        }
        self.saves.extend(step.save.iter().map(|save| save.name.clone()));
        self.vars.deferred.extend(step.save.iter().map(|save| save.name.clone()));
        Ok(step)
    }

    fn expect(&mut self, step: &mut Step, node: &Node, members: &[&str]) -> Result<(), FileError> {
        let help = "write paths and what is expected of each, as in { $.json.status: paid }";
        // A list of mappings lets one path appear twice.
        for mapping in super::reader::one_or_more(node)? {
            for (key, value) in mapping.entries().map_err(|error| error.help(help))? {
                let check = self.expectation(&key, &value, Some(members))?;
                if let Matcher::At(selector, _) = &check.matcher {
                    step.mentions.insert(member_of(selector));
                }
                step.expect.push(check);
            }
        }
        step.tolerates_error = step.decides_on_errors();
        Ok(())
    }

    fn save(&mut self, name: &Node, path: &Node, members: &[&str]) -> Result<Save, FileError> {
        if !is_variable_name(name.text()?) {
            let error = name.error_showing("this cannot be the name of a variable");
            return Err(error.help("write the name first, as in save: { id: $.json.id }"));
        }
        require_value(name, path)?;
        let (mut pattern, mut is_number, mut path) = (None, false, path.clone());
        if path.is_mapping() {
            let fields = path.fields(&["path", "matches", "as"])?;
            pattern = fields.get("matches").map(|node| self.fixed_pattern(&node)).transpose()?;
            if let Some(node) = fields.get("as").filter(|node| node.scalar() != Some("number")) {
                return Err(node.unknown("type", &["number"]));
            }
            (is_number, path) = (fields.get("as").is_some(), fields.require("path")?);
        }
        let (selector, place) = (self.path_into(&path, Some(members))?, self.place(&path));
        Ok(Save { name: name.text()?.to_owned(), selector, pattern, is_number, place })
    }

    fn request(
        &mut self,
        verb: &str,
        subject: &Node,
        fields: &Fields,
    ) -> Result<Request, FileError> {
        let name = self.text(subject)?.unfilled().clone();
        if name == "" {
            return Err(subject.error(format!("{verb} names nothing")));
        }
        let with =
            fields.get("with").map(|with| self.arguments(&with, verb == "prompt")).transpose()?;
        let (method, params) = match (verb, with) {
            ("call", with) => {
                ("tools/call".into(), json!({"name": name, "arguments": with.unwrap_or(json!({}))}))
            }
            ("prompt", Some(with)) => {
                ("prompts/get".into(), json!({"name": name, "arguments": with}))
            }
            ("prompt", None) => ("prompts/get".into(), json!({"name": name})),
            ("read", _) => ("resources/read".into(), json!({"uri": name})),
            (_, with) => (self.word(subject)?, with.unwrap_or_default()),
        };
        let log_level = fields.get("log_level").map(|node| {
            let level = self.word(&node)?;
            if LOG_LEVELS.contains(&level.as_str()) {
                Ok(level)
            } else {
                Err(node.unknown("level", &LOG_LEVELS))
            }
        });
        Ok(Request {
            method,
            params: Template::new(params),
            is_raw: verb == "request",
            log_level: log_level.transpose()?,
            answers: fields
                .get("answers")
                .map(|node| self.answers(&node))
                .transpose()?
                .unwrap_or_default(),
            cancel_after: fields
                .get("cancel_after")
                .map(|node| self.duration(&node))
                .transpose()?,
            as_task: fields
                .get("task")
                .map(|node| self.flag(&node))
                .transpose()?
                .unwrap_or_default(),
        })
    }

    /// A prompt's arguments are strings, so `1.10` keeps its spelling there.
    fn arguments(&mut self, node: &Node, are_strings: bool) -> Result<Value, FileError> {
        if are_strings && node.is_mapping() {
            let mut arguments = Map::new();
            for (key, value) in node.entries()? {
                require_value(&key, &value)?;
                arguments.insert(self.vars.text(&key)?, self.text(&value)?.unfilled().clone());
            }
            return Ok(arguments.into());
        }
        let arguments = self.template(node)?;
        match arguments.fixed() {
            Some(fixed) if !fixed.is_object() => {
                Err(node.expected("a mapping").help("write with: { name: value }"))
            }
            _ => Ok(arguments.unfilled().clone()),
        }
    }

    /// A number of attempts, a duration, or a mapping with either or both.
    fn retry(&mut self, node: &Node) -> Result<Retry, FileError> {
        let mut retry = Retry { attempts: None, within: None, every: DEFAULT_PAUSE };
        if node.is_mapping() {
            let fields = node.fields(&["attempts", "within", "every"])?;
            retry.attempts =
                fields.get("attempts").map(|it| self.count(&it, MAX_ATTEMPTS)).transpose()?;
            retry.within = fields.get("within").map(|it| self.duration(&it)).transpose()?;
            retry.every = fields.get("every").map_or(Ok(DEFAULT_PAUSE), |it| self.duration(&it))?;
        } else if self.word(node)?.parse::<f64>().is_ok() {
            retry.attempts = Some(self.count(node, MAX_ATTEMPTS)?);
        } else {
            let help = "write retry: 5s, or retry: { attempts: 10, every: 200ms }";
            retry.within = Some(self.duration(node).map_err(|error| error.help(help))?);
        }
        if retry.attempts.is_none() && retry.within.is_none() {
            return Err(node
                .error("this retry would never end")
                .help("add attempts: 10 or within: 5s"));
        }
        Ok(retry)
    }

    fn mock(&mut self, subject: &Node, fields: &Fields) -> Result<MockOrder, FileError> {
        let name = self.word(subject)?;
        if self.mocks.is_empty() {
            let error = subject.error_showing("the project has no mocks");
            return Err(error.help("describe this one under `mocks` in mcpassay.yaml"));
        }
        if !self.mocks.contains(&name) {
            return Err(
                subject.unknown("mock", &self.mocks.iter().map(String::as_str).collect::<Vec<_>>())
            );
        }
        // A fault is made when the file is read, before anything is saved.
        let deferred = std::mem::take(&mut self.vars.deferred);
        let fault = fields.get("fault").map(|node| section::fault(&node, &mut self.vars));
        self.vars.deferred = deferred;
        let clears_requests =
            fields.get("clear").map(|it| self.flag(&it)).transpose()?.unwrap_or_default();
        if let Some(retry) = fields.get("retry").filter(|_| clears_requests || fault.is_some()) {
            return Err(retry
                .error("a step that changes a mock cannot be retried")
                .help("make it two steps"));
        }
        if fault.is_none() && !clears_requests && JUDGED.iter().all(|key| fields.get(key).is_none())
        {
            let help = "add expect, clear: true, or a fault, which is `none` to end one";
            return Err(subject.error_showing("this step does nothing with the mock").help(help));
        }
        Ok(MockOrder { name, fault: fault.transpose()?, clears_requests })
    }

    /// A branch is a step, or `steps` with a list. It sees what was saved before the block and in itself.
    fn parallel(&mut self, list: &Node, fields: &Fields) -> Result<Action, FileError> {
        let is_apart = match fields.get("connections") {
            None => false,
            Some(node) => match self.word(&node)?.as_str() {
                "shared" => false,
                "separate" => true,
                _ => return Err(node.unknown("choice", &["shared", "separate"])),
            },
        };
        let items = list.items()?;
        if !(1..=MAX_BRANCHES).contains(&items.len()) {
            return Err(list.error(format!("parallel takes from 1 to {MAX_BRANCHES} branches")));
        }
        let (before, mut saves) = (self.vars.deferred.clone(), BTreeSet::new());
        let mut branches: Vec<Vec<Step>> = Vec::new();
        for item in &items {
            self.vars.deferred = before.clone();
            self.saves.clear();
            let steps = match item.get("steps") {
                Some(_) => self.steps(&item.fields(&["steps"])?.require("steps")?)?,
                None => vec![self.step(item)?],
            };
            if steps.is_empty()
                || steps.iter().any(|step| matches!(step.action, Action::Parallel { .. }))
            {
                return Err(item.error("a branch needs steps, and none of them can be parallel"));
            }
            if let Some(name) = self.saves.intersection(&saves).next() {
                return Err(item
                    .error(format!("two branches save {name}"))
                    .help("give each its own name"));
            }
            if !is_apart
                && steps.iter().any(Step::converses)
                && branches.iter().flatten().any(Step::converses)
            {
                let error = item
                    .error("on one connection, it cannot be told which branch a question is for");
                return Err(error.help("add connections: separate"));
            }
            saves.append(&mut self.saves);
            branches.push(steps);
        }
        self.vars.deferred = &before | &saves;
        Ok(Action::Parallel { branches, is_apart })
    }
}

fn member_of(selector: &Selector) -> String {
    selector.first_member().unwrap_or_else(|| "*".to_owned())
}

/// The kind of a step, with the key that tells it and that key's value.
fn form_of(node: &Node) -> Result<(&'static Form, Node, Node), FileError> {
    let verbs = FORMS.map(|form| form.verb).join(", ");
    if !node.is_mapping() {
        return Err(node
            .error("this is not a step")
            .help(format!("a step is a mapping with one of {verbs}")));
    }
    let known: Vec<_> =
        FORMS.iter().flat_map(Form::keys).collect::<BTreeSet<_>>().into_iter().collect();
    let (entries, mut found) = (node.entries()?, None::<(&Form, Node, Node)>);
    for (key, value) in &entries {
        let name = key.text()?;
        if !known.contains(&name) {
            return Err(unknown_key(key, name, &known));
        }
        require_value(key, value)?;
        match (FORMS.iter().find(|form| form.verb == name), &found) {
            (Some(_), Some((first, ..))) => {
                let error = key.error(format!(
                    "a step does one thing, and this one has {} already",
                    first.verb
                ));
                return Err(error.help("start another step with `- `"));
            }
            (Some(form), None) => found = Some((form, key.clone(), value.clone())),
            (None, _) => {}
        }
    }
    let help = format!("give it one of {verbs}; if it belongs to the step above, remove its `-`");
    let found = found.ok_or_else(|| node.error("this step does nothing").help(help))?;
    let keys = found.0.keys();
    match entries.iter().find(|(key, _)| !keys.contains(&key.scalar().unwrap_or_default())) {
        Some((key, _)) => Err(key
            .error(format!("a {} step cannot have {}", found.0.verb, key.text()?))
            .help(format!("it can have {}", keys[1..].join(", ")))),
        None => Ok(found),
    }
}

fn unknown_key(key: &Node, name: &str, known: &[&str]) -> FileError {
    let error = key.unknown("key", known);
    match SYNONYMS.into_iter().find(|(synonym, _)| *synonym == name) {
        Some((_, ours)) => error.help(format!("did you mean {}?", quote(ours))),
        None if name.starts_with('$') => error.help("indent it under `expect:`"),
        None => error,
    }
}
