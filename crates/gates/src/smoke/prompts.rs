//! Getting each listed prompt.

use mcpassay_model::Gate;
use mcpassay_wire::{List, code};

use super::{leave_unreached, leave_untested, note_sampled};
use crate::call_outcome::{self, Diagnosis, Setback};
use crate::fault::named;
use crate::prelude::*;
use crate::visit::Visit;

rules! {
    gate: Smoke;
    PROMPT_WORKS: "smoke-prompt-works", Error, ALL, ANY => {
        source: "2026-07-28/server/prompts#getting-a-prompt",
        expects: "A listed prompt can be fetched, given its required arguments.",
        why: "A host offers every listed prompt as a command, and the user gets an error on picking this one.",
        repair: "Mend the prompt's handler, and mark each argument that it cannot do without as `required`.",
    }
}

pub async fn get_all(visit: &Visit<'_>) {
    for (name, prompt) in
        visit.offer.named(List::Prompts).take(visit.run.server.options().limits.reads)
    {
        visit.step(&format!("getting {name}"));
        match visit.run.plan.examples.prompts.get(name) {
            Some(examples) => {
                for arguments in examples {
                    get(visit, name, arguments, false).await;
                }
            }
            None => {
                let required = prompt["arguments"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|argument| argument["required"] == true);
                let arguments = visit.run.sandbox.strings(required.filter_map(|argument| {
                    Some((argument["name"].as_str()?, &argument["description"]))
                }));
                let is_invented = !arguments.is_empty();
                get(visit, name, &arguments.into(), is_invented).await;
            }
        }
    }
    note_sampled(visit, List::Prompts);

    if visit.offer.entries(List::Prompts).is_empty() {
        visit.sheet.not_applicable(&PROMPT_WORKS, "the server lists no prompts");
    } else {
        visit.sheet.not_tested(
            &PROMPT_WORKS,
            "no prompt could be fetched; give one its arguments under prompts.examples",
        );
    }
}

async fn get(visit: &Visit<'_>, name: &str, arguments: &Value, is_invented: bool) {
    let subject = named("prompt", name);
    let Some(exchange) =
        visit.call("prompts/get", json!({"name": name, "arguments": arguments})).await
    else {
        return leave_unreached(visit, subject);
    };
    if exchange.result().is_some() {
        visit.sheet.pass(&PROMPT_WORKS);
        visit.working_prompts.borrow_mut().insert(name.to_owned(), arguments.clone());
        return visit.run.ledger.tested(Gate::Smoke, subject);
    }
    let is_unimplemented = exchange.error_code() == Some(code::METHOD_NOT_FOUND);
    let reason = match call_outcome::classify(&exchange) {
        Setback::Unanswered => return,
        Setback::Unavailable => "needs something that this run lacks",
        Setback::Refused | Setback::Unclear if is_invented && !is_unimplemented => {
            "refused the generated arguments"
        }
        _ => {
            let fault = Fault::new(
                subject,
                format!("the prompt cannot be fetched: the server {}", exchange.outcome()),
            );
            // A prompt's arguments have no schema, so invented ones may be far from what it expects.
            let is_doubtful = is_invented && !is_unimplemented;
            return visit.sheet.fail(
                &PROMPT_WORKS,
                fault
                    .exchange(&exchange, "/error")
                    .evidence(Diagnosis::of(&exchange).evidence())
                    .milder_if(is_doubtful, Severity::Warning),
            );
        }
    };
    let help = "Put arguments that work under prompts.examples in mcpassay.yaml.";
    leave_untested(visit, subject, reason, call_outcome::detail(&exchange), help);
}
