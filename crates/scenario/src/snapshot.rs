//! Golden results: a step's result without what varies, held against the one that is stored.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use mcpassay_engine::volatile;
use mcpassay_schema::equal_json;
use mcpassay_wire::lock;
use regex::Regex;
use serde_json::{Map, Value};

use super::compare::{differences, show};
use super::context::ScenarioContext;
use super::matchers::{Mismatch, MismatchKind};
use super::place::Place;
use super::selector::{Selector, ValuePath};
use super::template::Saved;
use super::view;
use crate::recording::Masker;

const MASKED: &str = "[masked]";
/// Members of a result that belong to a revision, or that the snapshot has under another name.
const NOT_STORED: [&str; 6] =
    ["_meta", "resultType", "ttlMs", "cacheScope", "isError", "structuredContent"];

/// What a run does with steps that have a snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Snapshots {
    #[default]
    Compare,
    Update,
    Ignore,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Its name in the store.
    pub key: String,
    pub place: Place,
    pub masks: Vec<(Selector, Place)>,
    /// What these match in any string is masked.
    pub patterns: Vec<Regex>,
    pub masks_timestamps: bool,
    pub masks_uuids: bool,
    pub store: Arc<Store>,
}

/// The snapshots of one scenario file.
#[derive(Debug, Default)]
pub struct Store {
    pub path: PathBuf,
    pub scenario_file: PathBuf,
    pub entries: Mutex<Entries>,
}

#[derive(Debug, Default)]
pub struct Entries {
    pub stored: Map<String, Value>,
    /// The keys that the file's steps have, whether or not they are run.
    pub declared: BTreeSet<String>,
    /// Those that this run has taken. Another revision is held against them.
    pub taken: BTreeSet<String>,
    /// Those of them that are new or changed, and not yet written.
    pub changed: BTreeSet<String>,
    /// How many keys have been tried for each name.
    tried: HashMap<String, usize>,
}

impl Entries {
    /// A key that no other step has: the name, numbered from its second use on.
    pub fn declare(&mut self, name: &str) -> String {
        let nth = self.tried.entry(name.to_owned()).or_default();
        loop {
            *nth += 1;
            let key = if *nth == 1 { name.to_owned() } else { format!("{name} #{nth}") };
            if self.declared.insert(key.clone()) {
                return key;
            }
        }
    }
}

fn without_secrets(mut value: Value, scenario_context: &ScenarioContext) -> Value {
    scenario_context.redactor.mask_json(&mut value);
    // It starts anew, so that a snapshot does not depend on the steps before it.
    Masker::new(Arc::default()).mask_message(&mut value);
    value
}

impl Snapshot {
    /// `is_sound` tells whether the step has passed so far. One that has not is never stored.
    pub(super) fn check(
        &self,
        view: &Value,
        saved: &Saved,
        scenario_context: &ScenarioContext,
        is_sound: bool,
    ) -> Option<Mismatch> {
        if scenario_context.snapshots == Snapshots::Ignore
            || scenario_context.snapshots == Snapshots::Update && !is_sound
        {
            return None;
        }
        let mut actual = match self.masked(view, saved) {
            Ok(masked) => without_secrets(essence(masked), scenario_context),
            Err(mismatch) => return Some(*mismatch),
        };
        self.mask_volatile(&mut actual);

        let mut entries = lock(&self.store.entries);
        let is_taking = scenario_context.snapshots == Snapshots::Update
            && entries.taken.insert(self.key.clone());
        let mismatch = |expected: String| {
            Mismatch::new(&self.place, MismatchKind::Snapshot, expected, show(&actual))
        };
        match entries.stored.get(&self.key) {
            Some(stored) if equal_json(stored, &actual) => None,
            // It may have been stored by a run that knew fewer secrets.
            Some(stored)
                if !is_taking
                    && equal_json(&without_secrets(stored.clone(), scenario_context), &actual) =>
            {
                None
            }
            _ if is_taking => {
                entries.stored.insert(self.key.clone(), actual);
                entries.changed.insert(self.key.clone());
                None
            }
            Some(stored) => {
                let differences = differences(stored, &actual);
                Some(Mismatch { differences, ..mismatch(format!("the snapshot {}", show(stored))) })
            }
            None => Some(mismatch(format!(
                "a snapshot in {}",
                self.store.path.file_name().unwrap_or_default().display()
            ))),
        }
    }

    /// `text` and `json` are made from `result`, so its masks come first and they are made again.
    fn masked(&self, view: &Value, saved: &Saved) -> Result<Value, Box<Mismatch>> {
        let (root, mut pointers) = (ValuePath::root(), Vec::new());
        for (selector, place) in &self.masks {
            let matched = selector.select(view, &root, saved).map_err(|problem| {
                Box::new(
                    Mismatch::new(place, MismatchKind::Unfit, "a value to mask", "none")
                        .hint(problem),
                )
            })?;
            if matched.is_empty() && selector.is_singular() {
                let absent = Mismatch::new(
                    place,
                    MismatchKind::Absent,
                    "a value to mask",
                    "nothing at this path",
                );
                let hint = selector.nearest(view, &root, saved);
                return Err(Box::new(Mismatch { spot: selector.below(&root), hint, ..absent }));
            }
            pointers.extend(matched.into_iter().map(|(spot, _)| spot.pointer));
        }
        let mut masked = view.clone();
        let parsed = view["text"].as_str().and_then(view::parsed);
        let is_repeated =
            parsed.zip(view.get("json")).is_some_and(|(text, json)| equal_json(&text, json));
        let mask = |view: &mut Value| {
            for pointer in &pointers {
                view.pointer_mut(pointer).into_iter().for_each(|value| *value = MASKED.into());
            }
        };
        mask(&mut masked);
        if pointers.iter().any(|pointer| pointer.starts_with("/result")) {
            masked = view::of_result(&masked["result"]);
            mask(&mut masked);
        }
        if is_repeated && masked.get("json").is_some() {
            masked["text"] = "".into();
        }
        Ok(masked)
    }

    fn mask_volatile(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.steady(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_volatile(item)),
            Value::Object(members) => {
                for (key, mut member) in std::mem::take(members) {
                    self.mask_volatile(&mut member);
                    // Two keys may differ in nothing but what is masked.
                    let mut key = self.steady(&key);
                    if members.contains_key(&key) {
                        key = format!("{key} {}", members.len());
                    }
                    members.insert(key, member);
                }
            }
            _ => {}
        }
    }

    fn steady(&self, text: &str) -> String {
        let text = if self.masks_uuids { volatile::mask_uuids(text) } else { text.into() };
        let text =
            if self.masks_timestamps { volatile::mask_timestamps(&text) } else { (*text).into() };
        let mask = |text: String, pattern: &Regex| pattern.replace_all(&text, MASKED).into();
        self.patterns.iter().fold(text.into_owned(), mask)
    }
}

/// The parts of a view that are the same in every revision, each once and under its own path.
fn essence(mut view: Value) -> Value {
    let mut take = |key| view.as_object_mut().and_then(|view| view.shift_remove(key));
    let (mut result, error, is_error) = (take("result"), take("error"), take("is_error"));
    let (json, mut text) =
        (take("json"), take("text").filter(|text| text != "" && error.is_none()));
    if let Some(Value::Object(members)) = &mut result {
        members.retain(|key, _| !NOT_STORED.contains(&key.as_str()));
        if members.contains_key("messages") {
            text = None;
        }
        for key in ["content", "contents"] {
            let blocks = members.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten();
            for block in blocks.filter_map(Value::as_object_mut) {
                if key == "contents" || block.get("type").is_some_and(|kind| kind == "text") {
                    block.shift_remove("text");
                }
            }
        }
        let is_bare = |block: &Value| {
            block["type"] == "text" && block.as_object().is_some_and(|it| it.len() == 1)
        };
        if members.get("content").and_then(Value::as_array).is_some_and(|it| it.iter().all(is_bare))
        {
            members.shift_remove("content");
        }
    }
    let result =
        result.filter(|result| result.as_object().is_none_or(|members| !members.is_empty()));
    let is_error = is_error.filter(|flag| flag == true);
    let parts = [
        ("is_error", is_error),
        ("error", error),
        ("json", json),
        ("text", text),
        ("result", result),
    ];
    parts.into_iter().filter_map(|(key, part)| Some((key, part?))).collect()
}
