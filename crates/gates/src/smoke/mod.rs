//! The smoke gate: does the server start, and does everything that it lists work once?

mod prompts;
mod resources;
mod start;
pub mod tools;

use mcpassay_model::GateId;
use mcpassay_wire::{Detection, List};

use crate::context::GateContext;
use crate::prelude::*;

pub static RULES: &[&[&Rule]] = &[start::RULES, resources::RULES, prompts::RULES, tools::RULES];

/// Other gates run this too, for its traffic and for the calls that turn out to work.
pub async fn run(cx: &GateContext<'_>, detection: &Detection) {
    if cx.is_first {
        start::judge(cx, detection);
        describe(cx, detection);
    }
    resources::read_all(cx).await;
    prompts::get_all(cx).await;
    tools::call_all(cx).await;
    cx.confirm_alive().await;
    // Whoever needs only a few calls takes the first.
    let slow = cx.slow_tools.borrow();
    cx.working_calls.borrow_mut().sort_by_key(|(name, _)| slow.contains(name));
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
        "Mend the faults above, and run again.",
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
