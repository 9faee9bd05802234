//! The deny patterns, and finding one that protects nothing.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use mcpassay_model::{RunError, text};
use mcpassay_wire::lock;

use crate::Globs;

#[derive(Clone, Default)]
pub struct DenyList {
    /// The user's patterns, each followed by the alternatives in its braces.
    patterns: Vec<Pattern>,
    /// A host's config may list tools that are long gone, so these need not match.
    disabled_by_host: HashSet<String>,
    /// The texts of the patterns that have matched a listed tool.
    matched: Arc<Mutex<HashSet<String>>>,
}

#[derive(Clone)]
struct Pattern {
    text: String,
    glob: Globs,
    /// For one alternative of `{a,b}`, the pattern as the user wrote it.
    part_of: Option<String>,
}

impl DenyList {
    pub fn new<'a>(
        patterns: impl IntoIterator<Item = &'a String>,
        disabled_by_host: &[String],
    ) -> Result<Self, String> {
        let mut list = Self {
            disabled_by_host: disabled_by_host.iter().cloned().collect(),
            ..Self::default()
        };
        for text in patterns {
            list.patterns.push(Pattern {
                text: text.clone(),
                glob: Globs::new([text])?,
                part_of: None,
            });
            for part in alternatives(text) {
                if let Ok(glob) = Globs::new([&part]) {
                    list.patterns.push(Pattern { text: part, glob, part_of: Some(text.clone()) });
                }
            }
        }
        Ok(list)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.disabled_by_host.contains(name) || self.patterns.iter().any(|it| it.glob.matches(name))
    }

    /// The user's patterns that match no tool that has been listed.
    pub fn unused(&self) -> Vec<String> {
        let matched = lock(&self.matched);
        let whole = self.patterns.iter().filter(|it| it.part_of.is_none());
        whole.filter(|it| !matched.contains(&it.text)).map(|it| it.text.clone()).collect()
    }

    pub(super) fn share_matches(&mut self, other: &Self) {
        self.matched = other.matched.clone();
    }

    pub(super) fn note_matches<'a>(&self, names: impl Iterator<Item = &'a String> + Clone) {
        let used =
            self.patterns.iter().filter(|it| names.clone().any(|name| it.glob.matches(name)));
        lock(&self.matched).extend(used.map(|it| it.text.clone()));
    }

    /// Names a pattern that matches no tool. `{delete,remove}_*` may well cover more than exists, so
    /// one alternative counts only if it is a slip away from one of the `writers`.
    pub(super) fn unmatched(&self, writers: &[&str]) -> Option<RunError> {
        let matched = lock(&self.matched).clone();
        let exposed = || writers.iter().copied().filter(|name| !self.matches(name));
        self.patterns.iter().filter(|it| !matched.contains(&it.text)).find_map(|pattern| {
            let slip = exposed().find(|name| is_slip_for(&pattern.text, name));
            let quoted = text::quote(&pattern.text);
            let what = match &pattern.part_of {
                Some(whole) => {
                    slip.map(|_| format!("{quoted} in the deny pattern {}", text::quote(whole)))?
                }
                None => format!("the deny pattern {quoted}"),
            };
            let near = slip.or_else(|| text::nearest(&pattern.text, exposed()));
            let hint = match near {
                _ if pattern.text.contains(',') && !pattern.text.contains('{') => {
                    "Give each pattern by itself, or write {a,b}. ".to_owned()
                }
                Some(near) => format!("Did you mean to deny {}? ", text::quote(near)),
                None => String::new(),
            };
            let message = format!("{what} matches no tool, so no tool that writes was called");
            let help = format!("{hint}Correct or remove the pattern in --deny-tool or tools.deny. If it is meant for one server, move it to `deny` in that server's entry.");
            Some(RunError::new(message).help(help))
        })
    }
}

/// `a{b,c}d` gives `abd` and `acd`. Only the first pair of braces is opened.
fn alternatives(pattern: &str) -> Vec<String> {
    let Some((start, rest)) = pattern.split_once('{') else { return Vec::new() };
    let Some((choices, end)) = rest.split_once('}') else { return Vec::new() };
    choices.split(',').map(|choice| format!("{start}{choice}{end}")).collect()
}

/// Whether the pattern would match the name but for its case, or for one or two characters.
fn is_slip_for(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.to_lowercase(), text::shorten(name, 200).to_lowercase());
    let (written, name): (&str, String) = match pattern.strip_suffix('*') {
        Some(start) => (start, name.chars().take(start.chars().count()).collect()),
        None => (&pattern, name),
    };
    text::edit_distance(written, &name) <= (written.len() / 3).min(2)
}
