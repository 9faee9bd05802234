//! Getting each listed prompt.

use mcpassay_model::GateId;
use mcpassay_wire::{List, code};

use super::{Baseline, mark_unreached, mark_untested, note_sampled};
use crate::call_outcome::{self, Diagnosis, FailureKind};
use crate::context::GateContext;
use crate::draft::named;
use crate::planner::Arguments;
use crate::prelude::*;

rules! {
    gate: SMOKE;
    PROMPT_WORKS: "smoke-prompt-works", Error, ALL, ANY => {
        source: "2026-07-28/server/prompts#getting-a-prompt",
        expects: "A listed prompt can be fetched, given its required arguments.",
        why: "A host offers every listed prompt as a command, and the user gets an error on picking this one.",
        repair: "Fix the prompt's handler, and mark each argument that it cannot do without as `required`.",
    }
}

pub async fn get_all(cx: &GateContext<'_>, baseline: &mut Baseline) {
    for (name, prompt) in
        cx.listings.named(List::Prompts).take(cx.run.server.options().limits.reads)
    {
        cx.step(&format!("getting {name}"));
        let Arguments { cases, is_from_user } = cx.prompt_arguments(name, prompt);
        for arguments in cases {
            let is_generated = !is_from_user && arguments != json!({});
            get(cx, baseline, name, &arguments, is_generated).await;
        }
    }
    note_sampled(cx, List::Prompts);

    if cx.listings.entries(List::Prompts).is_empty() {
        cx.recorder.not_applicable(&PROMPT_WORKS, "the server lists no prompts");
    } else {
        cx.recorder.not_tested(
            &PROMPT_WORKS,
            "no prompt could be fetched; give one its arguments under prompts.examples",
        );
    }
}

async fn get(
    cx: &GateContext<'_>,
    baseline: &mut Baseline,
    name: &str,
    arguments: &Value,
    is_generated: bool,
) {
    let subject = named("prompt", name);
    let Some(exchange) =
        cx.call("prompts/get", json!({"name": name, "arguments": arguments})).await
    else {
        return mark_unreached(cx, subject);
    };
    if exchange.result().is_some() {
        cx.recorder.pass(&PROMPT_WORKS);
        baseline.working_prompts.insert(name.to_owned(), arguments.clone());
        return cx.run.store.tested(GateId::SMOKE, subject);
    }
    let is_unimplemented = exchange.error_code() == Some(code::METHOD_NOT_FOUND);
    let reason = match call_outcome::classify(&exchange) {
        FailureKind::Unanswered => return,
        FailureKind::Unavailable => "needs something that this run lacks",
        FailureKind::Refused | FailureKind::Unclear if is_generated && !is_unimplemented => {
            "rejected the generated arguments"
        }
        _ => {
            let draft = FindingDraft::new(
                subject,
                format!("the prompt cannot be fetched: the server {}", exchange.outcome()),
            );
            // A prompt's arguments have no schema, so generated ones may be far from what it expects.
            let is_doubtful = is_generated && !is_unimplemented;
            return cx.recorder.fail(
                &PROMPT_WORKS,
                draft
                    .exchange(&exchange, "/error")
                    .evidence(Diagnosis::of(&exchange).evidence())
                    .at_most_if(is_doubtful, Severity::Warning),
            );
        }
    };
    let help = "Put arguments that work under prompts.examples in mcpassay.yaml.";
    mark_untested(cx, subject, reason, call_outcome::detail(&exchange), help);
}
