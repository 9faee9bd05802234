//! Input that comes back to the model as it went in, and input that breaks the schema.

use mcpassay_wire::{Exchange, List};

use super::bench::Bench;
use super::slots::{Meaning, Site, Slot};
use crate::fault::named;
use crate::habits::is_success;
use crate::prelude::*;
use crate::security::strings::each_string;

/// Any escaping or quoting changes its brackets or its quotes.
pub const MARK: &str = "<mcpassay-mark>\"marked input\"</mcpassay-mark>";
const MOST_PROMPTS: usize = 50;

rules! {
    gate: Security;

    REFLECTED: "security-reflected-input", Note, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/116.html",
        cwe: [116], owasp: [6],
        expects: "Input that is repeated in a prompt or a result is escaped or set apart as data.",
        why: "If the input came from a stranger, the model cannot tell their words from the server's.",
        repair: "Return the input as a JSON string, or escape it and say where it came from.",
    }
}

pub fn is_due(slot: &Slot) -> bool {
    slot.site.is_read_only
        && slot.site.method == "tools/call"
        && matches!(slot.meaning, Meaning::Text | Meaning::Name)
}

pub async fn tool(bench: &Bench<'_>, slot: &Slot<'_>) -> Option<()> {
    if !bench.sheet.ledger.has_found(&REFLECTED, &slot.site.subject, "") {
        let exchange = bench.send(slot, &format!("{} {MARK}", slot.valid)).await?;
        judge(bench.sheet, &slot.site.subject, &slot.label, &exchange);
    }
    Some(())
}

/// The prompts that take arguments, each with the names of those.
pub fn prompts<'v>(bench: &Bench<'v>) -> Vec<(Site<'v>, Vec<&'v str>)> {
    let site = |(name, definition): (&'v str, &'v Value)| {
        let arguments = definition["arguments"].as_array()?.iter();
        let names: Vec<_> = arguments.filter_map(|it| it["name"].as_str()).take(4).collect();
        let subject = named("prompt", name);
        Some((Site { subject, method: "prompts/get", name, definition, is_read_only: true }, names))
    };
    bench.visit.offer.named(List::Prompts).filter_map(site).take(MOST_PROMPTS).collect()
}

pub async fn prompt(bench: &Bench<'_>, site: &Site<'_>, names: &[&str]) -> Option<()> {
    let valid = bench.visit.working_prompts.borrow().get(site.name).cloned()?;
    for name in names {
        let mut arguments = valid.clone();
        arguments[name] = MARK.into();
        let exchange = bench.request(site, site.params(arguments)).await?;
        if judge(bench.sheet, &site.subject, name, &exchange) {
            break;
        }
    }
    Some(())
}

/// Tells whether the mark came back. A refusal may quote it, and structured content is data already.
fn judge(sheet: &Sheet, subject: &str, label: &str, exchange: &Exchange) -> bool {
    let mut place = None;
    if let Some(result) = exchange.result().filter(|_| is_success(exchange)) {
        each_string(result, &mut |pointer, text| {
            if !pointer.starts_with("/structuredContent") && text.contains(MARK) {
                place.get_or_insert_with(|| format!("/result{pointer}"));
            }
        });
    }
    !sheet.check(&REFLECTED, place.is_none(), || {
        Fault::new(subject, format!("markup in {label} came back unescaped"))
            .evidence(exchange.evidence(place.as_deref().unwrap_or_default()))
    })
}

/// Arguments that are missing, then of the wrong types. Their errors are read for leaks.
pub fn broken(site: &Site, valid: &Value) -> Vec<Value> {
    let schema = &site.definition["inputSchema"];
    let wrong = |name: &String| {
        let is_object = schema["properties"][name]["type"] == "object" || valid[name].is_object();
        (name.clone(), if is_object { json!("mcpassay") } else { json!({"mcpassay": []}) })
    };
    let names = schema["properties"].as_object().into_iter().flat_map(|it| it.keys()).take(50);
    let mistyped: serde_json::Map<_, _> = names.map(wrong).collect();
    // To a tool that changes things, no arguments may mean all of them.
    let missing = (site.is_read_only && schema["required"].get(0).is_some()).then(|| json!({}));
    (!mistyped.is_empty()).then(|| mistyped.into()).into_iter().chain(missing).collect()
}
