//! The lint gate: will hosts accept these tools, can a model use them, and is the server fit to publish?
//!
//! Every rule here is checked whether or not the user selected it, so that turning one off hides its
//! findings and leaves the score alone.

mod arguments;
mod calls;
mod choices;
pub mod descriptions;
mod effects;
pub mod hosts;
mod package;
mod saved;
mod score;
pub mod section;
mod server_json;
mod similarity;
pub mod tokens;

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use mcpassay_config::SectionSpec;
use mcpassay_engine::context::{self, GateContext};
use mcpassay_engine::prelude::*;
use mcpassay_engine::store::FindingStore;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, Plan, profiles};
use mcpassay_model::GateId;
use mcpassay_model::hosts::Host;
use mcpassay_model::lint::LintDetails;
use mcpassay_wire::{Exchange, List};

pub use self::calls::Calls;
pub use self::package::{Manifest, Package, Registry};
pub use self::saved::lint_saved;
use crate::shared::host_limits::host_rules;
use crate::shared::host_limits::tool::Tool;

static RULES: &[&[&Rule]] = &[
    arguments::RULES,
    calls::RULES,
    descriptions::RULES,
    effects::RULES,
    host_rules::RULES,
    similarity::RULES,
    package::RULES,
    score::RULES,
    tokens::RULES,
];

#[derive(Default)]
pub struct LintGate {
    /// The hosts whose rejections are errors.
    pub hosts: Vec<&'static Host>,
    pub min_score: Option<u8>,
    pub max_tokens: Option<usize>,
    pub package: Option<Package>,
    /// What the calls of this run have shown.
    pub calls: RefCell<Calls>,
}

/// What the newest revision showed. It is checked when the run is over, because only then is it
/// known which problems other rules have reported.
#[derive(Default)]
pub struct LintInput<'a> {
    pub tools: &'a [Value],
    pub is_incomplete: bool,
    pub instructions: Option<String>,
    /// None if there was no server to call.
    pub calls: Option<Calls>,
}

/// Lint checks a server once, whatever its revisions.
fn recorder(store: &Arc<FindingStore>) -> CheckRecorder {
    CheckRecorder { store: store.clone(), revision: None, transport: None }
}

fn check(store: &Arc<FindingStore>, plan: &Plan, input: &LintInput) {
    let (recorder, settings) = (recorder(store), plan.gate::<LintGate>());
    let mut seen = HashSet::new();
    let tool = |definition| {
        let name = Value::get(definition, "name")?.as_str().filter(|name| seen.insert(*name))?;
        Some(Tool::new(name, definition))
    };
    let tools: Vec<_> = input.tools.iter().filter_map(tool).collect();

    // A failure outweighs these marks.
    let of_definitions = [
        arguments::RULES,
        descriptions::RULES,
        effects::RULES,
        similarity::RULES,
        host_rules::RULES,
    ];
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
        tools.iter().filter(|tool| descriptions::check(&recorder, tool)).collect();
    similarity::check(&recorder, &tools, &described);
    arguments::check(&recorder, &tools);
    tools.iter().for_each(|tool| effects::check(&recorder, tool));
    calls::conclude(&recorder, input.calls.as_ref(), !tools.is_empty());
    package::check(&recorder, settings.package.as_ref());

    let mut details = LintDetails::default();
    if !input.tools.is_empty() {
        details.hosts = hosts::check(&recorder, plan, input, &tools);
    }
    tokens::check(&recorder, &tools, settings.max_tokens, &mut details);
    score::check(&recorder, settings, input, tools.len(), &mut details);

    let score = details.score.map(|score| format!("score {score}"));
    let tokens = format!("about {}", text::count(details.tokens, "token"));
    let summary: Vec<_> = score.into_iter().chain((!tools.is_empty()).then_some(tokens)).collect();
    store.describe(GateId::LINT, summary.join(", "), json!(details));
}

pub static SPEC: GateSpec = GateSpec {
    purpose: "Checks that hosts accept the tools and a model can use them",
    profiles: &[
        profiles::CHECK,
        profiles::DEV,
        profiles::CI,
        profiles::RELEASE,
        profiles::PRODUCTION,
    ],
    // The score rests on the smoke rules.
    also_reports: Some(GateId::SMOKE),
    section: Some(SectionSpec::of::<section::LintSection>("lint")),
    ..GateSpec::new::<LintGate>(GateId::LINT, Phase::Inspect, RULES)
};

impl Gate for LintGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(calls::probe(cx))
    }

    fn needs_first_calls(&self, rule: &Rule) -> bool {
        let of_results = [&host_rules::RESULT_SIZE, &host_rules::REFUSES];
        [calls::RULES, score::RULES, &of_results].concat().iter().any(|it| it.id == rule.id)
    }

    fn observe_first_call(
        &self,
        cx: &GateContext,
        tool: &context::Tool,
        arguments: &Value,
        exchange: &Exchange,
    ) {
        calls::observe(cx, tool, arguments, exchange);
    }

    fn counted_rules(&self, plan: &Plan) -> Vec<&'static Rule> {
        if plan.selects(GateId::LINT) { score::scored_rules().collect() } else { Vec::new() }
    }

    fn finish(&self, cx: &GateContext) {
        let input = LintInput {
            tools: cx.listings.entries(List::Tools),
            is_incomplete: cx.listings.is_incomplete(),
            instructions: cx.opening.instructions.clone(),
            calls: Some(self.calls.take()),
        };
        if cx.run.store.is_scoring {
            check(&cx.run.store, &cx.run.plan, &input);
        }
    }
}
