//! The lint gate: will hosts accept these tools, can a model use them, and is the server fit to publish?
//!
//! Every rule here is judged whether or not the user selected it, so that turning one off hides its
//! findings and leaves the score alone.

mod arguments;
pub mod as_host;
mod calls;
mod choices;
mod descriptions;
mod effects;
mod host_rules;
mod hosts;
mod likeness;
mod package;
mod saved;
mod score;
mod server_json;
mod shapes;
mod tokens;
mod violation;
pub mod words;

use std::collections::HashSet;
use std::sync::Arc;

use mcpassay_model::GateId;
use mcpassay_model::hosts::Host;
use mcpassay_model::lint::LintDetails;
use mcpassay_wire::List;

pub use self::calls::{Calls, observe, probe};
pub use self::package::{Manifest, Package, Registry};
pub use self::saved::lint_saved;
pub use self::score::scored_rules;
use self::words::{Word, words};
use crate::context::GateContext;
use crate::draft::named;
use crate::prelude::*;
use crate::store::FindingStore;

pub static RULES: &[&[&Rule]] = &[
    arguments::RULES,
    calls::RULES,
    descriptions::RULES,
    effects::RULES,
    host_rules::RULES,
    likeness::RULES,
    package::RULES,
    score::RULES,
    tokens::RULES,
];

/// Whether the rule reads only the definitions and the package.
pub fn needs_no_calls(rule: &Rule) -> bool {
    let needs_calls =
        [calls::RULES, score::RULES, &[&host_rules::RESULT_SIZE, &host_rules::REFUSES]];
    rule.gate == GateId::LINT && needs_calls.iter().copied().flatten().all(|it| it.id != rule.id)
}

#[derive(Clone, Debug, Default)]
pub struct LintGate {
    /// The hosts whose refusals are errors.
    pub hosts: Vec<&'static Host>,
    pub min_score: Option<u8>,
    pub max_tokens: Option<usize>,
    /// What users call the server in a host's config.
    pub alias: Option<String>,
    pub package: Option<Package>,
}

/// What the newest revision showed. It is judged when the run is over, because only then is it
/// known which faults other rules have reported.
#[derive(Default)]
pub struct LintInput {
    pub tools: Vec<Value>,
    pub is_incomplete: bool,
    pub instructions: Option<String>,
    /// None if there was no server to call.
    pub calls: Option<Calls>,
}

impl LintInput {
    pub fn of(mut cx: GateContext) -> Self {
        Self {
            is_incomplete: cx.listings.is_incomplete(),
            tools: cx.listings.take(List::Tools),
            instructions: cx.opening.instructions.clone(),
            calls: Some(cx.lint_calls.take()),
        }
    }
}

struct Tool<'a> {
    name: &'a str,
    definition: &'a Value,
    name_words: Vec<Word>,
    /// Empty if there is none.
    description: &'a str,
    description_words: Vec<Word>,
}

impl<'a> Tool<'a> {
    fn new(name: &'a str, definition: &'a Value) -> Self {
        let description = definition["description"].as_str().unwrap_or_default().trim();
        let (name_words, description_words) = (words(name), words(description));
        Self { name, definition, name_words, description, description_words }
    }

    fn subject(&self) -> String {
        named("tool", self.name)
    }

    /// A fault at `pointer` into the definition.
    fn draft(&self, pointer: &str, message: impl Into<String>) -> FindingDraft<'a> {
        FindingDraft::new(self.subject(), message).entry(self.definition, pointer)
    }
}

/// The top-level arguments of a tool.
fn arguments_of(definition: &Value) -> impl Iterator<Item = (&String, &Value)> {
    definition["inputSchema"]["properties"].as_object().into_iter().flatten()
}

/// `"a", "b", "c" and 2 more`.
fn quoted_list(names: &[&str]) -> String {
    const SHOWN: usize = 4;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| text::quote(name)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), text::thousands(more)),
    }
}

/// Lint judges a server once, whatever its revisions.
fn recorder(store: &Arc<FindingStore>) -> CheckRecorder {
    CheckRecorder { store: store.clone(), revision: None, transport: None }
}

pub fn judge(store: &Arc<FindingStore>, settings: &LintGate, input: &LintInput) {
    let recorder = recorder(store);
    let mut seen = HashSet::new();
    let tool = |definition| {
        let name = Value::get(definition, "name")?.as_str().filter(|name| seen.insert(*name))?;
        Some(Tool::new(name, definition))
    };
    let tools: Vec<_> = input.tools.iter().filter_map(tool).collect();

    // A failure outweighs these marks.
    let of_definitions =
        [arguments::RULES, descriptions::RULES, effects::RULES, likeness::RULES, host_rules::RULES];
    for rule in of_definitions.into_iter().flatten() {
        if !tools.is_empty() {
            if host_rules::is_about_definitions(rule) {
                recorder.pass(rule);
            }
        } else if input.is_incomplete {
            recorder.not_tested(rule, "the list of tools did not arrive, which is reported above");
        } else {
            recorder.not_applicable(rule, "the server has no tools");
        }
    }
    let described: Vec<_> =
        tools.iter().filter(|tool| descriptions::judge(&recorder, tool)).collect();
    likeness::judge(&recorder, &tools, &described);
    arguments::judge(&recorder, &tools);
    tools.iter().for_each(|tool| effects::judge(&recorder, tool));
    calls::conclude(&recorder, input.calls.as_ref(), !tools.is_empty());
    package::judge(&recorder, settings.package.as_ref());

    let mut details = LintDetails::default();
    if !input.tools.is_empty() {
        details.hosts = hosts::judge(&recorder, settings, input, &tools);
    }
    tokens::judge(&recorder, &tools, settings.max_tokens, &mut details);
    score::judge(&recorder, settings, input, tools.len(), &mut details);

    let score = details.score.map(|score| format!("score {score}"));
    let tokens = format!("about {}", text::count(details.tokens, "token"));
    let summary: Vec<_> = score.into_iter().chain((!tools.is_empty()).then_some(tokens)).collect();
    store.describe(GateId::LINT, summary.join(", "), json!(details));
}
