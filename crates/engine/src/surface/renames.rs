//! Telling which of the new entries is an old one under another name.

use std::collections::{BTreeSet, HashSet};

use crate::prelude::*;
use crate::words::words;

/// With more pairs than this, the entries are just reported as removed and added.
const MAX_PAIRS: usize = 250_000;

type Words = BTreeSet<String>;

/// What is compared of one entry.
pub struct Likeness<'v> {
    name: Words,
    description: Words,
    arguments: Words,
    /// A resource's `name`, where its URI is what identifies it.
    label: Option<&'v str>,
}

impl<'v> Likeness<'v> {
    pub fn of(name: &str, entry: &'v Value) -> Self {
        let properties = entry["inputSchema"]["properties"].as_object().into_iter().flatten();
        let arguments = entry["arguments"].as_array().into_iter().flatten();
        let arguments = arguments.filter_map(|argument| argument["name"].as_str());
        let arguments = properties.map(|(name, _)| name.as_str()).chain(arguments).take(64);
        Self {
            name: words_of(name),
            description: words_of(entry["description"].as_str().unwrap_or_default()),
            arguments: arguments.map(|name| Vec::from_iter(words_of(name)).concat()).collect(),
            label: entry["name"].as_str().filter(|label| *label != name),
        }
    }

    /// How sure it is that `other` is this entry renamed, if it is sure enough.
    pub fn score(&self, other: &Self) -> Option<f64> {
        let name = overlap(&self.name, &other.name).unwrap_or(0.0);
        let description = overlap(&self.description, &other.description);
        let arguments = overlap(&self.arguments, &other.arguments);
        let has_same_label = self.label.is_some() && self.label == other.label;
        let is_renamed = match (description, arguments) {
            _ if name == 1.0 || has_same_label => true,
            // Many resources of one kind share their description.
            _ if self.label.is_some() => false,
            (Some(1.0), arguments) => arguments.is_none_or(|share| share > 0.0) || name > 0.3,
            (Some(0.7..), arguments) => arguments.is_none_or(|share| share >= 0.5),
            (_, Some(1.0)) if self.arguments.len() > 2 => name > 0.3,
            (Some(0.4..), Some(1.0)) => name >= 0.5,
            (None, Some(1.0)) => name >= 0.5 || self.arguments.len() > 1,
            _ => false,
        };
        let label = f64::from(u8::from(has_same_label));
        is_renamed.then(|| name + label + description.unwrap_or(0.0) + arguments.unwrap_or(0.0))
    }
}

/// A synonym such as `fetch` for `get` counts as the same word.
pub fn words_of(text: &str) -> Words {
    let meaning = |word: &crate::words::Word| match word.meaning() {
        meaning if meaning == word.text => word.singular().to_owned(),
        meaning => meaning.to_owned(),
    };
    words(text).iter().take(200).map(meaning).collect()
}

/// The share of all the words that both have. None if neither has any.
pub fn overlap(left: &Words, right: &Words) -> Option<f64> {
    let shared = left.intersection(right).count();
    let all = left.len() + right.len() - shared;
    (all > 0).then(|| shared as f64 / all as f64)
}

/// Positions in `gone` and in `come`, the likeliest pairs first and each position once.
pub fn pair<T>(
    gone: &[T],
    come: &[T],
    score: impl Fn(&T, &T) -> Option<f64>,
) -> Vec<(usize, usize)> {
    if gone.len().saturating_mul(come.len()) > MAX_PAIRS {
        return Vec::new();
    }
    let mut scored = Vec::new();
    for (from, old) in gone.iter().enumerate() {
        let candidates = come.iter().enumerate();
        scored.extend(candidates.filter_map(|(to, new)| Some((score(old, new)?, from, to))));
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut left, mut taken) = (HashSet::new(), HashSet::new());
    let mut is_free = |from, to| !left.contains(&from) && taken.insert(to) && left.insert(from);
    scored.into_iter().map(|(_, from, to)| (from, to)).filter(|it| is_free(it.0, it.1)).collect()
}
