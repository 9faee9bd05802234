//! The smoke gate: does the server start, and does everything that it lists work once?

mod prompts;
mod resources;
mod start;
pub mod tools;

use mcpassay_model::Gate;
use mcpassay_wire::{Detection, List};

use crate::prelude::*;
use crate::visit::Visit;

pub static RULES: &[&[&Rule]] = &[start::RULES, resources::RULES, prompts::RULES, tools::RULES];

/// Other gates run this too, for its traffic and for the calls that turn out to work.
pub async fn run(visit: &Visit<'_>, detection: &Detection) {
    if visit.is_first {
        start::judge(visit, detection);
        describe(visit, detection);
    }
    resources::read_all(visit).await;
    prompts::get_all(visit).await;
    tools::call_all(visit).await;
    visit.confirm_alive().await;
    // Whoever needs only a few calls takes the first.
    let slow = visit.slow_tools.borrow();
    visit.working_calls.borrow_mut().sort_by_key(|(name, _)| slow.contains(name));
}

fn describe(visit: &Visit, detection: &Detection) {
    let count = |list| visit.offer.entries(list).len();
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
    visit.run.ledger.describe(Gate::Smoke, phrases.join(", "), details);
}

/// Lists a subject as not tested, under the smoke gate.
fn leave_untested(
    visit: &Visit,
    subject: String,
    reason: &str,
    detail: Option<String>,
    help: &str,
) {
    visit.run.ledger.untested(Gate::Smoke, subject, reason, detail, help);
}

/// For a subject that was never reached, because the server kept crashing or hanging.
fn leave_unreached(visit: &Visit, subject: String) {
    leave_untested(
        visit,
        subject,
        "the server had crashed or hung too often",
        None,
        "Mend the faults above, and run again.",
    );
}

/// Says that only the first so many entries of a list were tried.
fn note_sampled(visit: &Visit, list: List) {
    let (listed, limit) =
        (visit.offer.entries(list).len(), visit.run.server.options().limits.reads);
    if listed > limit {
        let subject = text::count(listed - limit, &format!("more {}", list.noun()));
        leave_untested(
            visit,
            subject,
            &format!("only the first {limit} are tried"),
            None,
            "Raise the limit with --limit reads=N.",
        );
    }
}
