//! A tool's definition, with its name and description split into words.

use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_engine::words::{Word, words};

pub struct Tool<'a> {
    pub name: &'a str,
    pub definition: &'a Value,
    pub name_words: Vec<Word>,
    /// Empty if there is none.
    pub description: &'a str,
    pub description_words: Vec<Word>,
}

impl<'a> Tool<'a> {
    pub fn new(name: &'a str, definition: &'a Value) -> Self {
        let description = definition["description"].as_str().unwrap_or_default().trim();
        let (name_words, description_words) = (words(name), words(description));
        Self { name, definition, name_words, description, description_words }
    }

    pub fn subject(&self) -> String {
        named("tool", self.name)
    }

    /// A problem at `pointer` into the definition.
    pub fn draft(&self, pointer: &str, message: impl Into<String>) -> FindingDraft<'a> {
        FindingDraft::new(self.subject(), message).entry(self.definition, pointer)
    }
}

/// The top-level arguments of a tool.
pub fn arguments_of(definition: &Value) -> impl Iterator<Item = (&String, &Value)> {
    definition["inputSchema"]["properties"].as_object().into_iter().flatten()
}

/// `"a", "b", "c" and 2 more`.
pub fn quoted_list(names: &[&str]) -> String {
    const SHOWN: usize = 4;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| text::quote(name)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), text::thousands(more)),
    }
}
