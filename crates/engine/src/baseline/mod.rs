//! The first calls: using each listed thing once. Every gate that inspects a server builds on them.

pub mod behavior;
mod prompts;
mod resources;
mod start;
pub mod tools;

use std::collections::{HashMap, HashSet};

use mcpassay_model::GateId;
use mcpassay_wire::{Detection, Exchange, List};

use self::behavior::ObservedBehavior;
use crate::context::GateContext;
use crate::prelude::*;

/// The smoke gate reports these.
pub static RULES: &[&[&Rule]] = &[
    start::RULES,
    resources::RULES,
    prompts::RULES,
    tools::RULES,
    crate::planner::outcomes::RULES,
];

/// What the first calls found.
#[derive(Default)]
pub struct Baseline {
    pub is_collected: bool,
    /// Each tool whose plain call was a success, with the arguments that it took. Quick ones come first.
    pub working_calls: Vec<(String, Value)>,
    /// The first few calls that a tool turned down or failed, and that no smoke rule has reported.
    pub failed_calls: Vec<Exchange>,
    /// Each prompt that could be fetched, with the arguments that it took.
    pub working_prompts: HashMap<String, Value>,
    pub has_read_resource: bool,
    pub behavior: ObservedBehavior,
    /// Tools that took too long to be called again and again.
    pub slow_tools: HashSet<String>,
}

impl Baseline {
    pub(crate) async fn collect(cx: &GateContext<'_>, detection: &Detection) -> Self {
        if cx.is_first {
            start::check(cx, detection);
            describe(cx, detection);
        }
        let mut baseline = Self { is_collected: true, ..Self::default() };
        resources::read_all(cx, &mut baseline).await;
        prompts::get_all(cx, &mut baseline).await;
        tools::call_all(cx, &mut baseline).await;
        cx.session.confirm_alive().await;
        baseline.working_calls.sort_by_key(|(name, _)| baseline.slow_tools.contains(name));
        baseline
    }

    /// For a gate that needs working calls in a run that made no first calls.
    pub async fn of_tools(cx: &GateContext<'_>) -> Self {
        let mut baseline = Self::default();
        tools::call_all(cx, &mut baseline).await;
        baseline
    }
}

fn describe(cx: &GateContext, detection: &Detection) {
    let count = |list| cx.listings.entries(list).len();
    let listed = List::ALL.into_iter().filter(|list| *list == List::Tools || count(*list) > 0);
    let mut phrases: Vec<_> = listed.map(|list| text::count(count(list), list.noun())).collect();
    phrases.push(format!("ready in {}", text::duration(detection.startup)));
    let details = json!({
        "tools": count(List::Tools),
        "resources": count(List::Resources),
        "resource_templates": count(List::Templates),
        "prompts": count(List::Prompts),
        "startup_ms": detection.startup.as_millis() as u64,
    });
    cx.run.store.describe(GateId::SMOKE, phrases.join(", "), details);
}

/// Lists a subject as not tested, under the smoke gate.
fn mark_untested(
    cx: &GateContext,
    subject: String,
    reason: &str,
    detail: Option<String>,
    help: &str,
) {
    cx.run.store.untested(GateId::SMOKE, subject, reason, detail, help);
}

/// For a subject that was never reached, because the server kept crashing or hanging.
fn mark_unreached(cx: &GateContext, subject: String) {
    mark_untested(
        cx,
        subject,
        "the server had crashed or hung too often",
        None,
        "Fix the errors above, and run again.",
    );
}

/// Says that only the first so many entries of a list were tried.
fn note_sampled(cx: &GateContext, list: List) {
    let (listed, limit) = (cx.listings.entries(list).len(), cx.run.server.options().limits.reads);
    if listed > limit {
        let subject = text::count(listed - limit, &format!("more {}", list.noun()));
        mark_untested(
            cx,
            subject,
            &format!("only the first {limit} are tried"),
            None,
            "Raise the limit with --limit reads=N.",
        );
    }
}
