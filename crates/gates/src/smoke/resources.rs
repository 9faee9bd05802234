//! Reading each listed resource, and one from each template.

use mcpassay_model::Gate;
use mcpassay_wire::{Exchange, List, code};

use super::{leave_unreached, leave_untested, note_sampled};
use crate::call_outcome::{self, Diagnosis, Setback};
use crate::fault::named;
use crate::passive::uri_template::Template;
use crate::prelude::*;
use crate::visit::Visit;

const EXAMPLE_HELP: &str = "Put a URI that exists under resources.examples in mcpassay.yaml.";

rules! {
    gate: Smoke;
    RESOURCE_READABLE: "smoke-resource-readable", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#reading-resources",
        expects: "A resource that is listed can be read.",
        why: "A host offers every listed resource to the user, who gets an error on picking this one.",
        repair: "Serve `resources/read` for exactly the URI that you list, or stop listing it.",
    }
}

pub async fn read_all(visit: &Visit<'_>) {
    let limit = visit.run.server.options().limits.reads;
    let examples = &visit.run.plan.examples.resources;
    let listed = visit.offer.named(List::Resources).take(limit).map(|(uri, _)| uri);
    for uri in listed.chain(examples.iter().map(String::as_str)) {
        let subject = named("resource", uri);
        match read(visit, uri).await {
            Some(exchange) => judge(visit, uri, subject, &exchange),
            None => leave_unreached(visit, subject),
        }
    }
    note_sampled(visit, List::Resources);

    for (pattern, _) in visit.offer.named(List::Templates).take(limit) {
        let Ok(template) = Template::parse(pattern) else { continue };
        if examples.iter().any(|uri| template.could_give(uri)) {
            continue;
        }
        let subject = named("template", pattern);
        let values =
            visit.run.sandbox.strings(template.variables().map(|name| (name, &Value::Null)));
        match read(visit, &template.expand(&values)).await {
            Some(exchange) if exchange.result().is_some() => {
                visit.sheet.pass(&RESOURCE_READABLE);
                visit.run.ledger.tested(Gate::Smoke, subject);
            }
            Some(exchange)
                if exchange.error_code() == Some(code::METHOD_NOT_FOUND)
                    || matches!(call_outcome::classify(&exchange), Setback::Bug) =>
            {
                let fault = Fault::new(
                    subject,
                    format!("the template cannot be read: the server {}", exchange.outcome()),
                );
                // The URI is invented, so only a missing method is a certain fault.
                let is_doubtful = exchange.error_code() != Some(code::METHOD_NOT_FOUND);
                visit.sheet.fail(
                    &RESOURCE_READABLE,
                    fault
                        .exchange(&exchange, "/error")
                        .evidence(Diagnosis::of(&exchange).evidence())
                        .milder_if(is_doubtful, Severity::Warning),
                );
            }
            Some(exchange) => leave_untested(
                visit,
                subject,
                "refused the generated URI",
                call_outcome::detail(&exchange),
                EXAMPLE_HELP,
            ),
            None => leave_unreached(visit, subject),
        }
    }
    note_sampled(visit, List::Templates);

    if [List::Resources, List::Templates].iter().all(|list| visit.offer.entries(*list).is_empty()) {
        visit.sheet.not_applicable(&RESOURCE_READABLE, "the server lists no resources");
    } else {
        visit.sheet.not_tested(
            &RESOURCE_READABLE,
            "no resource could be read; name one under resources.examples",
        );
    }
}

async fn read(visit: &Visit<'_>, uri: &str) -> Option<Exchange> {
    visit.step(&format!("reading {uri}"));
    let exchange = visit.call("resources/read", json!({"uri": uri})).await?;
    visit.has_read_resource.update(|has_read| has_read || exchange.result().is_some());
    Some(exchange)
}

fn judge(visit: &Visit, uri: &str, subject: String, exchange: &Exchange) {
    if exchange.result().is_some() {
        return visit.sheet.pass(&RESOURCE_READABLE);
    }
    match call_outcome::classify(exchange) {
        Setback::Unanswered => {}
        Setback::Unavailable => {
            let help = "Give the server what it asks for, with --env or --header.";
            leave_untested(
                visit,
                subject,
                "needs something that this run lacks",
                call_outcome::detail(exchange),
                help,
            );
        }
        _ if uri.starts_with("https://") => {
            leave_untested(
                visit,
                subject,
                "not served, but clients may fetch an https URI themselves",
                None,
                "Check the link yourself.",
            );
        }
        _ => {
            let fault = Fault::new(
                subject,
                format!("the resource cannot be read: the server {}", exchange.outcome()),
            );
            visit.sheet.fail(
                &RESOURCE_READABLE,
                fault.exchange(exchange, "/error").evidence(Diagnosis::of(exchange).evidence()),
            );
        }
    }
}
