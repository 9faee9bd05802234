//! The scenario that makes recorded calls again, with the ids of that day replaced by saved values.

use std::collections::{BTreeSet, HashMap, HashSet};

use mcpassay_config::yaml_writer;
use mcpassay_model::MASK;
use mcpassay_model::text::{self, spelling};
use mcpassay_scenario::recording::{Outline, looks_volatile, member_path, view};
use mcpassay_scenario::write::{Scenario, Step};
use mcpassay_wire::List;
use serde_json::{Value, json};

use super::Converted;
use super::calls::{Call, Calls};
use crate::commands::authoring::output;

/// Of each result, this many values are remembered as ones that a later call may use.
const MAX_LEAVES: usize = 2000;
const MAX_ID_LENGTH: usize = 300;
const MIN_ECHO_LENGTH: usize = 4;

/// Where a result had a value.
#[derive(Clone)]
struct Source {
    step: usize,
    key: String,
    /// What `save` takes to get it.
    selector: Value,
    is_number: bool,
}

#[derive(Default)]
struct Replay {
    steps: Vec<Step>,
    is_exact: bool,
    /// By the value's spelling.
    sources: HashMap<String, Source>,
    /// The tokens that results gave, oldest first. They are masked, so only their names tell them apart.
    tokens: Vec<Source>,
    /// What the host came up with by itself.
    invented: HashSet<String>,
    /// The name under which each selector of each step is saved.
    saved: HashMap<(usize, String), String>,
    /// The spellings that a variable stands for.
    replaced: HashSet<String>,
    names: HashSet<String>,
    secrets: BTreeSet<String>,
    has_huge_number: bool,
}

pub fn scenario(name: &str, calls: Calls, is_exact: bool) -> Converted {
    let mut replay = Replay { is_exact, ..Replay::default() };
    let mut listed = HashSet::new();
    let mut unfinished = 0;
    for call in calls.calls.iter().filter(|call| !call.is_housekeeping()) {
        if call.is_unfinished() {
            unfinished += 1;
        } else if List::of_method(&call.method).is_none_or(|list| listed.insert(list)) {
            replay.add(call);
        }
    }
    let mut notes = Vec::new();
    if unfinished > 0 {
        notes.push(format!(
            "left out {} that got no final answer",
            text::count(unfinished, "request")
        ));
    }
    if !replay.secrets.is_empty() {
        let names = Vec::from_iter(replay.secrets).join(", ");
        notes.push(format!("some arguments were masked as secrets; give their values in the environment, as {names}"));
    }
    if replay.has_huge_number {
        notes.push("an argument is a number beyond 64 bits, and may have been rounded".to_owned());
    }
    let mut scenario = Scenario { steps: replay.steps, ..Scenario::named(name) };
    if let Some(revision) =
        calls.legacy.filter(|_| calls.calls.iter().any(|call| !call.answers.is_empty()))
    {
        scenario.comments.push(format!("The host spoke {revision}. If the server asks its questions only there, pass --revision {revision}."));
    }
    Converted { scenario, notes }
}

impl Replay {
    fn add(&mut self, call: &Call) {
        let mut params = self.rewrite("", &call.params);
        if call.method != "resources/read" && call.params["name"].is_string() {
            params["name"] = yaml_writer::literal(&call.params["name"]);
        }
        let mut step = Step::sending(None, &call.method, &params);
        for (key, method) in
            [("elicitation", "elicitation/create"), ("sampling", "sampling/createMessage")]
        {
            let answers = call.answers.iter().filter(|(question, _)| question == method);
            let answers: Vec<_> =
                answers.map(|(_, answer)| self.rewrite("", &without_meta(answer))).collect();
            if !answers.is_empty() {
                step.add("answers", key, answers);
            }
        }
        if let Some(roots) = &call.roots {
            step.add("answers", "roots", yaml_writer::literal(&roots["roots"]));
        }
        let result = call.response.as_ref().map_or(&Value::Null, |response| &response["result"]);
        if call.is_error() {
            step.add("expect", "$.is_error", true);
        } else {
            let outline = self.outline(call, result, &params);
            let is_whole = |matcher: &Value| !matcher.to_string().contains(MASK);
            for (path, matcher) in &outline.0 {
                step.add(
                    "expect",
                    path,
                    if is_whole(matcher) {
                        yaml_writer::literal(matcher)
                    } else {
                        json!({"exists": true})
                    },
                );
            }
            if List::of_method(&call.method).is_none() {
                self.remember(result);
            }
        }
        self.steps.push(step);
    }

    /// A value that the call was given, and gave back, is as stable as the structure.
    fn outline(&self, call: &Call, result: &Value, params: &Value) -> Outline {
        let outline = Outline::of(&call.method, result, &Value::Null);
        let view = view(result);
        let text = view["text"].as_str().unwrap_or_default();
        let is_fleeting = |value: &Value| self.is_fleeting(value);
        if self.is_exact {
            let outline = outline.with_values(result, |key, value| {
                !looks_volatile(key, value) && !is_fleeting(value)
            });
            return if is_fleeting(&view["text"]) { outline } else { outline.with_text(text) };
        }
        // Those that were replaced by a variable will differ next time.
        let given = params["arguments"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| call.params["arguments"][*key] == **value);
        let given: Vec<_> = given.collect();
        let mut outline = outline.with_values(result, |key, value| {
            !value.is_boolean() && given.iter().any(|given| given.0 == key && given.1 == value)
        });
        let mut words = given.iter().filter_map(|(_, value)| value.as_str());
        if let Some(matcher) = outline.0.get_mut("$.text")
            && let Some(echo) = words.find(|word| {
                (MIN_ECHO_LENGTH..=MAX_ID_LENGTH).contains(&word.len()) && text.contains(word)
            })
        {
            *matcher = json!({"contains": echo});
        }
        outline
    }

    /// Whether it holds an id that is saved, and so will differ next time.
    fn is_fleeting(&self, value: &Value) -> bool {
        let text = spelling(value).into_owned();
        self.replaced.contains(&text)
            || text.split(|c| !is_word(c)).any(|word| self.replaced.contains(word))
    }

    /// Notes the values of a result that the server may make anew each time.
    fn remember(&mut self, result: &Value) {
        let view = view(result);
        let mut leaves = Vec::new();
        gather("$.json", "", &view["json"], &mut leaves);
        for (index, block) in
            result["content"].as_array().into_iter().flatten().enumerate().take(MAX_LEAVES)
        {
            gather(&format!("$.result.content[{index}].uri"), "uri", &block["uri"], &mut leaves);
        }
        let mut found: HashMap<String, Source> = HashMap::new();
        let step = self.steps.len();
        for (path, key, value) in leaves {
            let source = Source {
                step,
                key: key.to_owned(),
                selector: path.into(),
                is_number: value.is_number(),
            };
            // Of `{count: 1, id: 1}`, it is the id that is used again.
            if *value == MASK {
                self.tokens.extend(is_token_name(key).then_some(source));
            } else if is_id_name(key)
                && found.get(&*spelling(value)).is_none_or(|known| !is_id_name(&known.key))
            {
                found.insert(spelling(value).into_owned(), source);
            } else if value.as_str().is_some_and(is_token) {
                found.entry(spelling(value).into_owned()).or_insert(source);
            }
        }
        let text = view["text"].as_str().filter(|_| found.is_empty()).unwrap_or_default();
        for (word, pattern) in tokens_in(text) {
            let selector =
                json!({"path": "$.text", "matches": yaml_writer::escape_variables(&pattern)});
            found.entry(word.to_owned()).or_insert(Source {
                step,
                key: "value".to_owned(),
                selector,
                is_number: false,
            });
        }
        for (spelling, source) in found {
            // The first result to have a value made it, unless that was a list and this is the thing itself.
            let is_plainer = |known: &Source| {
                known.selector.to_string().contains('[')
                    && !source.selector.to_string().contains('[')
                    && !self.saved.contains_key(&(known.step, known.selector.to_string()))
            };
            if !self.invented.contains(&spelling)
                && self.sources.get(&spelling).is_none_or(is_plainer)
            {
                self.sources.insert(spelling, source);
            }
        }
    }

    /// The value as the file has it: with variables for ids and secrets, and all else literal.
    fn rewrite(&mut self, key: &str, value: &Value) -> Value {
        match value {
            Value::Array(items) => {
                return items.iter().map(|item| self.rewrite(key, item)).collect();
            }
            Value::Object(members) => {
                return members
                    .iter()
                    .map(|(key, member)| {
                        (yaml_writer::escape_variables(key), self.rewrite(key, member))
                    })
                    .collect();
            }
            Value::Null | Value::Bool(_) => return value.clone(),
            Value::String(_) | Value::Number(_) => {}
        }
        self.has_huge_number |=
            value.is_f64() && value.as_f64().is_some_and(|it| it.abs() >= i64::MAX as f64);
        let whole = spelling(value).into_owned();
        let is_same = |source: &&Source| {
            source.is_number == value.is_number() && (is_token(&whole) || is_id_name(key))
        };
        if let Some(source) = self.sources.get(&whole).filter(is_same).cloned() {
            return self.variable(&whole, &source).into();
        }
        if is_id_name(key) || is_token(&whole) {
            self.invented.insert(whole.clone());
        }
        let Value::String(text) = value else { return value.clone() };
        if let Some(source) = (text == MASK).then(|| self.token_for(key)).flatten() {
            return self.variable(MASK, &source).into();
        }
        if text.contains(MASK)
            && (text == MASK || !text.contains("****") && text.matches(MASK).count() == 1)
        {
            let name = if key.is_empty() {
                "SECRET".to_owned()
            } else {
                output::file_stem(key).replace('-', "_").to_uppercase()
            };
            let name = format!("MCP_{name}");
            self.secrets.insert(name.clone());
            return yaml_writer::escape_variables(text)
                .replace(MASK, &format!("${{{name}:-{MASK}}}"))
                .into();
        }
        // An id may be a part of a URI or a sentence.
        let mut written = String::new();
        for piece in yaml_writer::escape_variables(text).split_inclusive(|c| !is_word(c)) {
            let word = piece.trim_end_matches(|c| !is_word(c));
            let is_id = is_token(word) || key == "uri" && written.ends_with('/');
            match self.sources.get(word).filter(|_| is_id && !written.ends_with('$')).cloned() {
                Some(source) => written += &(self.variable(word, &source) + &piece[word.len()..]),
                None => written += piece,
            }
        }
        written.into()
    }

    /// The latest token of this name, or else the latest one if this is named as a token too.
    fn token_for(&self, key: &str) -> Option<Source> {
        let is_akin = |source: &&Source| {
            let is_refresh = |name: &str| name.to_lowercase().contains("refresh");
            is_token_name(key) && is_refresh(key) == is_refresh(&source.key)
        };
        let named = self.tokens.iter().rfind(|source| source.key == key);
        named.or_else(|| self.tokens.iter().rfind(is_akin)).cloned()
    }

    fn variable(&mut self, spelling: &str, source: &Source) -> String {
        self.replaced.insert(spelling.to_owned());
        let key = (source.step, source.selector.to_string());
        let name = self.saved.get(&key).cloned().unwrap_or_else(|| {
            let base = output::file_stem(if source.key.is_empty() { "value" } else { &source.key });
            let name = if !self.names.insert(base.clone()) {
                format!("{base}_{}", self.saved.len() + 1)
            } else {
                base
            };
            self.steps[source.step].add("save", &name, source.selector.clone());
            name
        });
        self.saved.insert(key, name.clone());
        format!("${{{name}}}")
    }
}

fn without_meta(answer: &Value) -> Value {
    let members = answer
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["_meta", "resultType"].contains(&key.as_str()));
    members.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn gather<'v>(
    path: &str,
    key: &'v str,
    value: &'v Value,
    leaves: &mut Vec<(String, &'v str, &'v Value)>,
) {
    match value {
        _ if leaves.len() >= MAX_LEAVES => {}
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| gather(&format!("{path}[{index}]"), key, item, leaves)),
        Value::Object(members) => {
            for (key, member) in members {
                member_path(path, key).iter().for_each(|path| gather(path, key, member, leaves));
            }
        }
        Value::String(text)
            if text.is_empty()
                || text.len() > MAX_ID_LENGTH
                || text.contains(MASK) && text != MASK => {}
        Value::String(_) | Value::Number(_) => leaves.push((path.to_owned(), key, value)),
        Value::Null | Value::Bool(_) => {}
    }
}

fn is_id_name(key: &str) -> bool {
    let key = key.strip_suffix('s').unwrap_or(key);
    ["id", "ID", "uuid", "handle", "cursor", "number"].contains(&key)
        || ["_id", "Id", "ID", "-id", "_cursor", "Cursor", "_number"]
            .iter()
            .any(|ending| key.ends_with(ending))
}

fn is_token_name(key: &str) -> bool {
    key.to_lowercase().ends_with("token")
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-".contains(c)
}

/// Whether a string looks made by a machine: one word, with digits among its letters.
fn is_token(text: &str) -> bool {
    (5..=MAX_ID_LENGTH).contains(&text.len())
        && !text.contains(char::is_whitespace)
        && text.contains(|c: char| c.is_ascii_digit())
        && text.contains(|c: char| c.is_ascii_alphabetic())
}

/// The ids in a sentence, each with a pattern that finds its successor by the words before it.
fn tokens_in(text: &str) -> Vec<(&str, String)> {
    let text = &text[..text.floor_char_boundary(4000)];
    let words = text.split(|c| !is_word(c)).filter(|word| is_token(word)).take(20);
    let with_pattern = words.filter_map(|word| {
        let at = word.as_ptr().addr() - text.as_ptr().addr();
        let before =
            text[..at].rsplit(|c: char| c.is_ascii_digit() || c == '\n').next().unwrap_or_default();
        let lead = &before[before.ceil_char_boundary(before.len().saturating_sub(24))..];
        let pattern =
            format!("{}{}([A-Za-z0-9_-]+)", if at == 0 { "^" } else { "" }, regex::escape(lead));
        let mut places = text.match_indices(lead).map(|(start, _)| start + lead.len());
        let finds_it = places.find(|place| text[*place..].starts_with(is_word)) == Some(at);
        finds_it.then_some((word, pattern))
    });
    with_pattern.collect()
}
