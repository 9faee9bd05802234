//! Patterns of our own, compiled when first used.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

/// Classes and word boundaries are ASCII, which keeps the search fast, and `^` and `$` match at lines.
pub struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

pub struct Hit<'t> {
    text: &'t str,
    captures: Captures<'t>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self { source, compiled: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let built = RegexBuilder::new(self.source).unicode(false).multi_line(true).build();
            built.expect("a pattern written into the program is valid")
        })
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    pub fn first<'t>(&self, text: &'t str) -> Option<Hit<'t>> {
        self.all(text).next()
    }

    pub fn all<'t>(&self, text: &'t str) -> impl Iterator<Item = Hit<'t>> {
        self.regex().captures_iter(text.as_bytes()).map(move |captures| Hit { text, captures })
    }
}

impl<'t> Hit<'t> {
    pub fn start(&self) -> usize {
        self.range(0).start
    }

    pub fn range(&self, group: usize) -> Range<usize> {
        self.captures.get(group).map(|found| found.range()).unwrap_or_default()
    }

    /// Empty if the group took no part.
    pub fn group(&self, group: usize) -> &'t str {
        self.text.get(self.range(group)).unwrap_or_default()
    }

    /// The first group that took part, for a pattern with one in each alternative.
    pub fn value(&self) -> &'t str {
        let groups = (1..self.captures.len()).map(|group| self.group(group));
        groups.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
    }
}
