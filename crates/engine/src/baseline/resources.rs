//! Reading each listed resource, and one from each template.

use mcpassay_model::GateId;
use mcpassay_wire::{Exchange, List, code};

use super::{Baseline, mark_unreached, mark_untested, note_sampled};
use crate::call_outcome::{self, Diagnosis, FailureKind};
use crate::context::GateContext;
use crate::draft::named;
use crate::prelude::*;
use crate::uri_template::Template;

const EXAMPLE_HELP: &str = "Put a URI that exists under resources.examples in mcpassay.yaml.";

rules! {
    gate: SMOKE;
    RESOURCE_READABLE: "smoke-resource-readable", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#reading-resources",
        expects: "A resource that is listed can be read.",
        why: "A host offers every listed resource to the user, who gets an error on picking this one.",
        repair: "Serve `resources/read` for exactly the URI that you list, or stop listing it.",
    }
}

pub async fn read_all(cx: &GateContext<'_>, baseline: &mut Baseline) {
    let limit = cx.run.server.options().limits.reads;
    let examples = &cx.run.plan.examples.resources;
    let listed = cx.listings.named(List::Resources).take(limit).map(|(uri, _)| uri);
    for uri in listed.chain(examples.iter().map(String::as_str)) {
        let subject = named("resource", uri);
        match read(cx, baseline, uri).await {
            Some(exchange) => check(cx, uri, subject, &exchange),
            None => mark_unreached(cx, subject),
        }
    }
    note_sampled(cx, List::Resources);

    for (pattern, _) in cx.listings.named(List::Templates).take(limit) {
        let Ok(template) = Template::parse(pattern) else { continue };
        if examples.iter().any(|uri| template.could_give(uri)) {
            continue;
        }
        let subject = named("template", pattern);
        let values =
            cx.run.scratch_dir.strings(template.variables().map(|name| (name, &Value::Null)));
        match read(cx, baseline, &template.expand(&values)).await {
            Some(exchange) if exchange.result().is_some() => {
                cx.recorder.pass(&RESOURCE_READABLE);
                cx.run.store.tested(GateId::SMOKE, subject);
            }
            Some(exchange)
                if exchange.error_code() == Some(code::METHOD_NOT_FOUND)
                    || matches!(call_outcome::classify(&exchange), FailureKind::Bug) =>
            {
                let draft = FindingDraft::new(
                    subject,
                    format!("the template cannot be read: the server {}", exchange.outcome()),
                );
                // The URI is generated, so only a missing method is a certain problem.
                let is_doubtful = exchange.error_code() != Some(code::METHOD_NOT_FOUND);
                cx.recorder.fail(
                    &RESOURCE_READABLE,
                    draft
                        .exchange(&exchange, "/error")
                        .evidence(Diagnosis::of(&exchange).evidence())
                        .at_most_if(is_doubtful, Severity::Warning),
                );
            }
            Some(exchange) => mark_untested(
                cx,
                subject,
                "rejected the generated URI",
                call_outcome::detail(&exchange),
                EXAMPLE_HELP,
            ),
            None => mark_unreached(cx, subject),
        }
    }
    note_sampled(cx, List::Templates);

    if [List::Resources, List::Templates].iter().all(|list| cx.listings.entries(*list).is_empty()) {
        cx.recorder.not_applicable(&RESOURCE_READABLE, "the server lists no resources");
    } else {
        cx.recorder.not_tested(
            &RESOURCE_READABLE,
            "no resource could be read; name one under resources.examples",
        );
    }
}

async fn read(cx: &GateContext<'_>, baseline: &mut Baseline, uri: &str) -> Option<Exchange> {
    cx.step(&format!("reading {uri}"));
    let exchange = cx.call("resources/read", json!({"uri": uri})).await?;
    baseline.has_read_resource |= exchange.result().is_some();
    Some(exchange)
}

fn check(cx: &GateContext, uri: &str, subject: String, exchange: &Exchange) {
    if exchange.result().is_some() {
        return cx.recorder.pass(&RESOURCE_READABLE);
    }
    match call_outcome::classify(exchange) {
        FailureKind::Unanswered => {}
        FailureKind::Unavailable => {
            let help = "Give the server what it asks for, with --env or --header.";
            mark_untested(
                cx,
                subject,
                "needs something that this run lacks",
                call_outcome::detail(exchange),
                help,
            );
        }
        _ if uri.starts_with("https://") => {
            mark_untested(
                cx,
                subject,
                "not served, but clients may fetch an https URI themselves",
                None,
                "Check the link yourself.",
            );
        }
        _ => {
            let draft = FindingDraft::new(
                subject,
                format!("the resource cannot be read: the server {}", exchange.outcome()),
            );
            cx.recorder.fail(
                &RESOURCE_READABLE,
                draft.exchange(exchange, "/error").evidence(Diagnosis::of(exchange).evidence()),
            );
        }
    }
}
