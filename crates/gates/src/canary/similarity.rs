//! How much of NEW's answer agrees with OLD's, leaving out what is noise.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use mcpassay_engine::prelude::*;
use mcpassay_engine::surface::shape;
use mcpassay_engine::volatile;
use mcpassay_model::canary::Difference;
use mcpassay_schema::equal_json;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::content::Content;
use super::noise::{Noise, Significance, ValuePair};

const MAX_LISTED: usize = 20;
const MAX_SHOWN_LENGTH: usize = 200;
const MAX_PLACES: usize = 10_000;
/// Past this, the alignment of two texts is approximate.
const ALIGNMENT_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Likeness {
    pub agreeing: usize,
    pub compared: usize,
    /// `leaf` or `word`.
    pub unit: &'static str,
    pub differences: Vec<Difference>,
    pub difference_count: usize,
    /// The first few differences other than a new field, and how many there are.
    pub changes: Vec<Difference>,
    pub change_count: usize,
    /// The places that were left out as noise.
    pub masked: Vec<String>,
    /// The paths in OLD's answer of members whose key is an id that NEW made differently.
    pub generated_keys: Vec<String>,
    pub pairs: Vec<ValuePair>,
}

struct Walk<'a> {
    noise: &'a Noise<'a>,
    found: Likeness,
}

impl Likeness {
    /// `olds` are OLD's answers to the same request, the first of which is the one to match.
    pub fn of(olds: &[Content], new: &Content, noise: &Noise) -> Self {
        let mut walk = Walk { noise, found: Self::default() };
        match olds.iter().map(Content::json).collect::<Option<Vec<_>>>().zip(new.json()) {
            Some((olds, new)) => {
                walk.found.unit = "leaf";
                walk.values("$", "", &olds, Some(new));
            }
            None => {
                walk.found.unit = "word";
                let masked = |content: &Content| noise.mask(&content.text());
                walk.words(&olds.iter().map(masked).collect::<Vec<_>>(), &masked(new));
            }
        }
        walk.found
    }

    /// That of the least similar answer: a canary that is right every other time is wrong.
    pub fn worst<'r>(
        olds: &[&'r Value],
        news: &[&'r Value],
        read: fn(&'r Value) -> Content<'r>,
        noise: &Noise,
    ) -> Option<Self> {
        let olds: Vec<_> = olds.iter().copied().map(read).collect();
        let score = |likeness: &Self| likeness.similarity().unwrap_or(1.0);
        let each = news.iter().map(|new| Self::of(&olds, &read(new), noise));
        each.min_by(|a, b| score(a).total_cmp(&score(b)).then(b.change_count.cmp(&a.change_count)))
    }

    /// None if all was noise.
    pub fn similarity(&self) -> Option<f64> {
        match self.compared {
            0 => (self.masked.is_empty() && self.change_count == 0).then_some(1.0),
            compared => Some(self.agreeing as f64 / compared as f64),
        }
    }

    /// The first few of [`masked`](Self::masked), to be shown.
    pub fn first_masked(&self) -> Vec<String> {
        let first = self.masked.iter().take(MAX_LISTED);
        first.map(|path| text::shorten(path, MAX_SHOWN_LENGTH).into_owned()).collect()
    }

    /// Whether anything differs that is counted in the similarity.
    pub fn has_real_change(&self) -> bool {
        self.agreeing < self.compared
    }
}

impl Walk<'_> {
    fn mask(&mut self, path: &str) {
        if self.found.masked.len() < MAX_PLACES {
            self.found.masked.push(text::shorten(path, 5 * MAX_SHOWN_LENGTH).into_owned());
        }
    }

    fn agree(&mut self, count: usize) {
        self.found.agreeing += count;
        self.found.compared += count;
    }

    /// `weight` is None for a new field, which takes nothing from whoever reads the old ones.
    fn differ(
        &mut self,
        path: &str,
        weight: Option<usize>,
        sides: impl FnOnce() -> [Option<String>; 2],
    ) {
        let found = &mut self.found;
        found.compared += weight.unwrap_or(0);
        found.difference_count += 1;
        found.change_count += usize::from(weight.is_some());
        let is_listed_change = weight.is_some() && found.changes.len() < MAX_LISTED;
        if found.differences.len() < MAX_LISTED || is_listed_change {
            let short = |side: &str| text::shorten(side, MAX_SHOWN_LENGTH).into_owned();
            let [old, new] = from_near_difference(sides()).map(|side| side.as_deref().map(short));
            let difference = Difference { path: short(path), old, new };
            found.changes.extend(is_listed_change.then(|| difference.clone()));
            found.differences.extend((found.differences.len() < MAX_LISTED).then_some(difference));
        }
    }

    fn differ_in_value(&mut self, path: &str, weight: Option<usize>, sides: [Option<&Value>; 2]) {
        // Secrets are masked before the text is cut, which could leave a part of one.
        let secrets = self.noise.secrets;
        let shown = |value: &Value| {
            let mut value = value.clone();
            secrets.iter().for_each(|it| it.mask_json(&mut value));
            value.to_string()
        };
        self.differ(path, weight, || sides.map(|side| side.map(shown)));
    }

    fn significance(&mut self, path: &str, name: &str, old: &Value, new: &Value) -> Significance {
        match self.noise.per_process.contains(path) {
            true => Significance::Noise,
            false if [old, new].iter().any(|it| it.is_array() || it.is_object()) => {
                Significance::Real
            }
            false => self.noise.weigh(name, old, new, &mut self.found.pairs),
        }
    }

    /// `name` is the key of the nearest member.
    fn values(&mut self, path: &str, name: &str, olds: &[&Value], new: Option<&Value>) {
        let Some(first) = olds.first().copied() else { return };
        let objects: Option<Vec<_>> = olds.iter().map(|old| old.as_object()).collect();
        let arrays: Option<Vec<_>> = olds.iter().map(|old| old.as_array()).collect();
        match (objects, arrays, new) {
            (Some(olds), _, Some(Value::Object(new))) => self.members(path, &olds, new),
            (_, Some(olds), Some(Value::Array(new))) => self.items(path, name, &olds, new),
            (None, None, _) if !olds.iter().all(|old| equal_json(old, first)) => self.mask(path),
            (.., Some(new)) if equal_json(first, new) => self.agree(1),
            _ => {
                let weight = match new.map(|new| self.significance(path, name, first, new)) {
                    Some(Significance::Noise) => return self.mask(path),
                    Some(Significance::Doubtful) => 0,
                    _ => leaves(first).max(new.map_or(0, leaves)),
                };
                self.differ_in_value(path, Some(weight), [Some(first), new]);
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
        let is_added = |key: &&String| !olds[0].contains_key(*key);
        let (mut added, mut paired) = (new.keys().filter(is_added).peekable(), HashSet::new());
        for key in olds[0].keys() {
            let below = shape::below(path, key);
            let Some(members) = olds.iter().map(|old| old.get(key)).collect::<Option<Vec<_>>>()
            else {
                has_steady_keys = false;
                self.mask(&below);
                continue;
            };
            let member = new.get(key).or_else(|| {
                while added.next_if(|other| paired.contains(other)).is_some() {}
                let known = self
                    .noise
                    .history
                    .ids
                    .get(key)
                    .filter(|it| is_added(it) && new.contains_key(*it));
                let other =
                    known.or_else(|| added.next_if(|it| self.are_own_ids(&below, key, it)))?;
                paired.insert(other);
                self.found.generated_keys.push(below.clone());
                new.get(other)
            });
            self.values(&below, key, &members, member);
        }
        for key in added.filter(|key| has_steady_keys && !paired.contains(key)) {
            self.differ_in_value(&shape::below(path, key), None, [None, new.get(key)]);
        }
    }

    /// Whether two keys are the ids that each server made for the same record.
    fn are_own_ids(&mut self, path: &str, old: &str, new: &str) -> bool {
        self.significance(path, "", &old.into(), &new.into()) == Significance::Noise
    }

    fn items(&mut self, path: &str, name: &str, olds: &[&Vec<Value>], new: &[Value]) {
        let mut lists: Vec<Vec<_>> =
            olds.iter().map(|old| old.iter().collect()).chain([new.iter().collect()]).collect();
        let is_uneven = olds.iter().any(|old| old.len() != olds[0].len());
        let order = format!("the order of {path}");
        let is_shuffled = || {
            olds.iter().any(|old| *old != olds[0])
                && have_same_items(&lists[..olds.len()], canonical)
        };
        // A list that is sorted by generated ids has another order on each server.
        let is_by_own_ids = || {
            let stable = |list: &[Value]| Vec::from_iter(list.iter().map(without_volatile));
            self.noise.is_after_write()
                && new.len() == olds[0].len()
                && olds[0][..] != *new
                && !have_same_items(&lists, canonical)
                && stable(olds[0]) != stable(new)
                && have_same_items(&lists, without_volatile)
        };
        let key: Option<fn(&Value) -> String> = match is_uneven {
            false if self.noise.per_process.contains(&order) || is_shuffled() => Some(canonical),
            false if is_by_own_ids() => Some(without_volatile),
            _ => None,
        };
        if let Some(key) = key {
            self.mask(&order);
            lists.iter_mut().for_each(|list| list.sort_by_cached_key(|item| key(item)));
        }
        let Some((new, olds)) = lists.split_last() else { return };
        let steady = olds.iter().map(Vec::len).min().unwrap_or(0);
        for index in 0..steady {
            let items: Vec<_> = olds.iter().map(|old| old[index]).collect();
            self.values(&format!("{path}[{index}]"), name, &items, new.get(index).copied());
        }
        if is_uneven {
            return self.mask(&format!("{path}[{steady}:]"));
        }
        for (index, extra) in new.iter().enumerate().skip(steady) {
            self.differ_in_value(
                &format!("{path}[{index}]"),
                Some(leaves(extra)),
                [None, Some(extra)],
            );
        }
        if steady == 0 && new.is_empty() {
            self.agree(1);
        }
    }

    fn words(&mut self, olds: &[String], new: &str) {
        let Some((first, others)) = olds.split_first() else { return };
        let first: Vec<_> = volatile::words(first);
        let align = |other: &[&str]| {
            let deadline = Some(Instant::now() + ALIGNMENT_TIME);
            let steps = capture_diff_slices_deadline(Algorithm::Myers, &first, other, deadline);
            steps.into_iter().map(|step| step.as_tag_tuple())
        };
        // The words that vary, and the gaps before words in which others come and go.
        let (mut noisy, mut gaps) = (HashSet::new(), HashSet::new());
        for other in others {
            for (tag, old, new) in align(&volatile::words(other)) {
                if tag != DiffTag::Equal {
                    for index in old.start..old.end.max(old.start + 1) {
                        if !noisy.contains(&index) && !gaps.contains(&index) {
                            self.mask(&format!("word {}", index + 1));
                        }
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
        let words: Vec<_> = volatile::words(new);
        for (tag, old, new) in align(&words) {
            let steady = Vec::from_iter(old.clone().filter(|index| !noisy.contains(index)));
            if tag == DiffTag::Equal {
                self.agree(steady.len());
                continue;
            }
            let is_elastic = gaps.contains(&old.start) || gaps.contains(&old.end);
            let surplus = if is_elastic { 0 } else { new.len().saturating_sub(old.len()) };
            let (mut weight, mut is_changed) = (surplus, surplus > 0);
            for index in steady {
                let path = format!("word {}", index + 1);
                let significance = if old.len() == new.len() {
                    let before = index.checked_sub(1).map_or("", |before| first[before]);
                    let other = words[new.start + index - old.start];
                    self.significance(&path, before, &first[index].into(), &other.into())
                } else {
                    Significance::Real
                };
                if significance == Significance::Noise {
                    self.mask(&path);
                }
                weight += usize::from(significance == Significance::Real);
                is_changed |= significance != Significance::Noise;
            }
            if is_changed {
                let phrase = |words: &[&str]| (!words.is_empty()).then(|| words.join(" "));
                let path = format!("word {}", old.start + 1);
                self.differ(&path, Some(weight), || [phrase(&first[old]), phrase(&words[new])]);
            }
        }
    }
}

fn have_same_items(lists: &[Vec<&Value>], key: fn(&Value) -> String) -> bool {
    let sorted = |list: &Vec<&Value>| {
        let mut keys = Vec::from_iter(list.iter().map(|item| key(item)));
        keys.sort_unstable();
        keys
    };
    let first = sorted(&lists[0]);
    lists[1..].iter().all(|list| sorted(list) == first)
}

fn without_volatile(value: &Value) -> String {
    volatile::mask(&canonical(value))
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
        |side: &str| side.chars().skip(shared - LEAD_IN).take(MAX_SHOWN_LENGTH).collect::<String>();
    [old, new].map(|side| Some(format!("{}{}", text::ELLIPSIS, rest(side))))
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
