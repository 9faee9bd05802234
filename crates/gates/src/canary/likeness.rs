//! How much of NEW's answer agrees with OLD's, leaving out what OLD's own answers disagree on.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use mcpassay_model::canary::Difference;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::diff::shape;
use crate::prelude::*;
use crate::scenarios::view;

const MOST_LISTED: usize = 20;
const LONGEST_SHOWN: usize = 200;
/// Past this, the alignment of two texts is approximate.
const ALIGNMENT_TIME: Duration = Duration::from_secs(2);

/// What a result says.
pub enum Content {
    Json(Value),
    Text(String),
}

#[derive(Default)]
pub struct Likeness {
    pub agreeing: usize,
    pub compared: usize,
    /// `leaf` or `word`.
    pub unit: &'static str,
    pub differences: Vec<Difference>,
    pub difference_count: usize,
    pub masked: Vec<String>,
}

impl Content {
    pub fn of(result: &Value) -> Self {
        let mut view = view::of_result(result);
        let text = view["text"].as_str().unwrap_or_default().to_owned();
        let mut documents = shape::documents(result);
        let blocks = result["content"].as_array().map_or(0, Vec::len);
        let json = match view["json"].take() {
            // Frameworks wrap a tool's string in an object of one member.
            Value::Object(members)
                if members.len() == 1 && members.values().all(|it| *it == text) =>
            {
                serde_json::from_str(&text).unwrap_or_default()
            }
            Value::Null if blocks > 1 && documents.len() == blocks => {
                std::mem::take(&mut documents).into()
            }
            Value::Null
                if ["content", "contents", "messages"].iter().all(|key| result[key].is_null()) =>
            {
                let members = result.as_object().into_iter().flatten();
                members
                    .filter(|(key, _)| *key != "_meta")
                    .map(|(key, it)| (key, it.clone()))
                    .collect()
            }
            json => json,
        };
        match json {
            Value::Object(_) | Value::Array(_) => Self::Json(json),
            Value::Null => Self::Text(text + &attachments(result)),
            scalar => Self::Text(scalar.to_string()),
        }
    }

    /// What a result says to a model apart from its JSON: any other text, and its attachments.
    pub fn beside_json(result: &Value) -> Self {
        let blocks = result["content"].as_array().into_iter().flatten();
        let texts = blocks.filter_map(|block| block["text"].as_str());
        let prose = texts.filter(|text| serde_json::from_str::<Value>(text).is_err());
        Self::Text(Vec::from_iter(prose).join("\n") + &attachments(result))
    }

    fn text(&self) -> String {
        match self {
            Self::Json(json) => format!("{json:#}"),
            Self::Text(text) => text.clone(),
        }
    }

    pub fn json(&self) -> Option<&Value> {
        if let Self::Json(json) = self { Some(json) } else { None }
    }
}

/// A word for each block that is not text, and the words of each embedded text.
fn attachments(result: &Value) -> String {
    let items = |key| result[key].as_array().into_iter().flatten();
    let blocks = items("content").chain(items("messages").map(|message| &message["content"]));
    let word = |block: &Value| {
        if let Some(text) = block["resource"]["text"].as_str() {
            return format!(" {text}");
        }
        let payloads = [&block["data"], &block["blob"], &block["resource"]["blob"], &block["uri"]];
        let payload = payloads.into_iter().find_map(Value::as_str).unwrap_or_default();
        let digest = text::digest(payload, 4);
        format!(" [{}:{digest}]", block["type"].as_str().unwrap_or("blob"))
    };
    blocks.chain(items("contents")).filter(|block| !block["text"].is_string()).map(word).collect()
}

impl Likeness {
    /// `olds` are OLD's answers to the same request, the first of which is the one to match.
    fn of(olds: &[Content], new: &Content) -> Self {
        let mut likeness = Self::default();
        match olds.iter().map(Content::json).collect::<Option<Vec<_>>>().zip(new.json()) {
            Some((olds, new)) => {
                likeness.unit = "leaf";
                likeness.values("$", &olds, Some(new));
            }
            None => {
                likeness.unit = "word";
                likeness.words(&olds.iter().map(Content::text).collect::<Vec<_>>(), &new.text());
            }
        }
        likeness
    }

    /// That of the least similar answer: a canary that is right every other time is wrong.
    pub fn worst(olds: &[Value], news: &[Value], read: fn(&Value) -> Content) -> Option<Self> {
        let olds: Vec<_> = olds.iter().map(read).collect();
        let score = |likeness: &Self| likeness.similarity().unwrap_or(1.0);
        let each = news.iter().map(|new| Self::of(&olds, &read(new)));
        each.min_by(|a, b| score(a).total_cmp(&score(b)))
    }

    /// None if all was noise.
    pub fn similarity(&self) -> Option<f64> {
        match self.compared {
            0 => self.masked.is_empty().then_some(1.0),
            compared => Some(self.agreeing as f64 / compared as f64),
        }
    }

    fn mask(&mut self, path: &str) {
        if self.masked.len() < MOST_LISTED {
            self.masked.push(text::shorten(path, LONGEST_SHOWN).into_owned());
        }
    }

    fn differ(&mut self, path: &str, weight: usize, sides: impl FnOnce() -> [Option<String>; 2]) {
        self.compared += weight;
        self.difference_count += 1;
        if self.differences.len() < MOST_LISTED {
            let short = |side: &str| text::shorten(side, LONGEST_SHOWN).into_owned();
            let [old, new] = from_near_difference(sides()).map(|side| side.as_deref().map(short));
            self.differences.push(Difference { path: short(path), old, new });
        }
    }

    fn values(&mut self, path: &str, olds: &[&Value], new: Option<&Value>) {
        let Some(first) = olds.first().copied() else { return };
        let objects: Option<Vec<_>> = olds.iter().map(|old| old.as_object()).collect();
        let arrays: Option<Vec<_>> = olds.iter().map(|old| old.as_array()).collect();
        match (objects, arrays, new) {
            (Some(olds), _, Some(Value::Object(new))) => self.members(path, &olds, new),
            (_, Some(olds), Some(Value::Array(new))) => self.items(path, &olds, new),
            (None, None, _) if !olds.iter().all(|old| is_same(old, first)) => self.mask(path),
            (.., Some(new)) if is_same(first, new) => {
                (self.agreeing, self.compared) = (self.agreeing + 1, self.compared + 1);
            }
            _ => {
                let weight = leaves(first).max(new.map_or(0, leaves));
                self.differ(path, weight, || [Some(first), new].map(|it| it.map(Value::to_string)));
            }
        }
    }

    fn members(
        &mut self,
        path: &str,
        olds: &[&serde_json::Map<String, Value>],
        new: &serde_json::Map<String, Value>,
    ) {
        let mut has_steady_keys = olds.iter().all(|old| old.len() == olds[0].len());
        for key in olds[0].keys() {
            let below = shape::below(path, key);
            match olds.iter().map(|old| old.get(key)).collect::<Option<Vec<_>>>() {
                Some(members) => self.values(&below, &members, new.get(key)),
                None => {
                    has_steady_keys = false;
                    self.mask(&below);
                }
            }
        }
        // A new field takes nothing from whoever reads the old ones, so it is shown and not counted.
        for (key, added) in
            new.iter().filter(|(key, _)| has_steady_keys && !olds[0].contains_key(*key))
        {
            self.differ(&shape::below(path, key), 0, || [None, Some(added.to_string())]);
        }
    }

    fn items(&mut self, path: &str, olds: &[&Vec<Value>], new: &[Value]) {
        let mut lists: Vec<Vec<_>> =
            olds.iter().map(|old| old.iter().collect()).chain([new.iter().collect()]).collect();
        let is_uneven = olds.iter().any(|old| old.len() != olds[0].len());
        if !is_uneven && olds.iter().any(|old| *old != olds[0]) {
            let mut sorted = lists.clone();
            sorted.iter_mut().for_each(|list| list.sort_by_cached_key(|item| canonical(item)));
            if sorted[..olds.len()].iter().all(|old| *old == sorted[0]) {
                self.mask(&format!("the order of {path}"));
                lists = sorted;
            }
        }
        let Some((new, olds)) = lists.split_last() else { return };
        let steady = olds.iter().map(Vec::len).min().unwrap_or(0);
        for index in 0..steady {
            let items: Vec<_> = olds.iter().map(|old| old[index]).collect();
            self.values(&format!("{path}[{index}]"), &items, new.get(index).copied());
        }
        if is_uneven {
            return self.mask(&format!("{path}[{steady}:]"));
        }
        for (index, extra) in new.iter().enumerate().skip(steady) {
            self.differ(&format!("{path}[{index}]"), leaves(extra), || {
                [None, Some(extra.to_string())]
            });
        }
        if steady == 0 && new.is_empty() {
            (self.agreeing, self.compared) = (self.agreeing + 1, self.compared + 1);
        }
    }

    fn words(&mut self, olds: &[String], new: &str) {
        let Some((first, others)) = olds.split_first() else { return };
        let first: Vec<_> = first.split_whitespace().collect();
        let align = |other: &[&str]| {
            let deadline = Some(Instant::now() + ALIGNMENT_TIME);
            let steps = capture_diff_slices_deadline(Algorithm::Myers, &first, other, deadline);
            steps.into_iter().map(|step| step.as_tag_tuple())
        };
        // The words that vary, and the gaps before words in which others come and go.
        let (mut noisy, mut gaps) = (HashSet::new(), HashSet::new());
        for other in others {
            for (tag, old, new) in align(&other.split_whitespace().collect::<Vec<_>>()) {
                if tag != DiffTag::Equal {
                    if !noisy.contains(&old.start) && !gaps.contains(&old.start) {
                        self.mask(&format!("word {}", old.start + 1));
                    }
                    gaps.extend(
                        (old.len() != new.len())
                            .then_some([old.start, old.end])
                            .into_iter()
                            .flatten(),
                    );
                    noisy.extend(old);
                }
            }
        }
        let words: Vec<_> = new.split_whitespace().collect();
        for (tag, old, new) in align(&words) {
            let steady = old.clone().filter(|index| !noisy.contains(index)).count();
            let is_elastic = gaps.contains(&old.start) || gaps.contains(&old.end);
            let surplus = if is_elastic { 0 } else { new.len().saturating_sub(old.len()) };
            if tag == DiffTag::Equal {
                (self.agreeing, self.compared) = (self.agreeing + steady, self.compared + steady);
            } else if steady + surplus > 0 {
                let phrase = |words: &[&str]| (!words.is_empty()).then(|| words.join(" "));
                let path = format!("word {}", old.start + 1);
                self.differ(&path, steady + surplus, || [phrase(&first[old]), phrase(&words[new])]);
            }
        }
    }
}

/// Two long values that begin alike would look the same once they are cut to fit.
fn from_near_difference(sides: [Option<String>; 2]) -> [Option<String>; 2] {
    const LEAD_IN: usize = 12;
    let [Some(old), Some(new)] = &sides else { return sides };
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    if shared <= LEAD_IN * 2 {
        return sides;
    }
    let rest =
        |side: &str| side.chars().skip(shared - LEAD_IN).take(LONGEST_SHOWN).collect::<String>();
    [old, new].map(|side| Some(format!("{}{}", text::ELLIPSIS, rest(side))))
}

/// `1` and `1.0` are one number, but two large integers are not because a float would round them alike.
fn is_same(left: &Value, right: &Value) -> bool {
    left == right
        || (left.is_f64() || right.is_f64())
            && left.as_f64().is_some()
            && left.as_f64() == right.as_f64()
}

fn leaves(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(leaves).sum::<usize>().max(1),
        Value::Object(members) => members.values().map(leaves).sum::<usize>().max(1),
        _ => 1,
    }
}

fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}
