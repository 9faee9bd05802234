//! Input that comes back to the model as it went in, and input that breaks the schema.

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_wire::{Exchange, List};

use super::injection_points::{InjectionPoint, Meaning, ProbeTarget};
use super::runner::ProbeRunner;
use crate::security::strings::each_string;

/// Any escaping or quoting changes its brackets or its quotes.
pub const MARK: &str = "<mcpassay-mark>\"marked input\"</mcpassay-mark>";
const MAX_PROMPTS: usize = 50;

rules! {
    gate: SECURITY;

    REFLECTED: "security-reflected-input", Note, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/116.html",
        cwe: [116], owasp: [6],
        expects: "Input that is repeated in a prompt or a result is escaped or set apart as data.",
        why: "If the input came from a stranger, the model cannot tell their words from the server's.",
        repair: "Return the input as a JSON string, or escape it and say where it came from.",
    }
}

pub fn is_due(point: &InjectionPoint) -> bool {
    point.probe_target.is_read_only
        && point.probe_target.method == "tools/call"
        && matches!(point.meaning, Meaning::Text | Meaning::Name)
}

pub async fn tool(runner: &ProbeRunner<'_>, point: &InjectionPoint<'_>) -> Option<()> {
    if !runner.recorder.store.has_found(&REFLECTED, &point.probe_target.subject, "") {
        let exchange = runner.send(point, &format!("{} {MARK}", point.valid)).await?;
        check(runner.recorder, &point.probe_target.subject, &point.label, &exchange);
    }
    Some(())
}

/// The prompts that take arguments, each with the names of those.
pub fn prompts<'v>(runner: &ProbeRunner<'v>) -> Vec<(ProbeTarget<'v>, Vec<&'v str>)> {
    let probe_target = |(name, definition): (&'v str, &'v Value)| {
        let arguments = definition["arguments"].as_array()?.iter();
        let names: Vec<_> = arguments.filter_map(|it| it["name"].as_str()).take(4).collect();
        let subject = named("prompt", name);
        Some((
            ProbeTarget { subject, method: "prompts/get", name, definition, is_read_only: true },
            names,
        ))
    };
    runner.cx.listings.named(List::Prompts).filter_map(probe_target).take(MAX_PROMPTS).collect()
}

pub async fn prompt(
    runner: &ProbeRunner<'_>,
    probe_target: &ProbeTarget<'_>,
    names: &[&str],
) -> Option<()> {
    let valid = runner.cx.baseline.working_prompts.get(probe_target.name).cloned()?;
    for name in names {
        let mut arguments = valid.clone();
        arguments[name] = MARK.into();
        let exchange = runner.request(probe_target, probe_target.params(arguments)).await?;
        if check(runner.recorder, &probe_target.subject, name, &exchange) {
            break;
        }
    }
    Some(())
}

/// Tells whether the mark came back. A rejection may quote it, and structured content is data already.
fn check(recorder: &CheckRecorder, subject: &str, label: &str, exchange: &Exchange) -> bool {
    let mut place = None;
    if let Some(result) = exchange.result().filter(|_| is_success(exchange)) {
        each_string(result, &mut |pointer, text| {
            if !pointer.starts_with("/structuredContent") && text.contains(MARK) {
                place.get_or_insert_with(|| format!("/result{pointer}"));
            }
        });
    }
    !recorder.check(&REFLECTED, place.is_none(), || {
        FindingDraft::new(subject, format!("markup in {label} came back unescaped"))
            .evidence(exchange.evidence(place.as_deref().unwrap_or_default()))
    })
}

/// Arguments that are missing, then of the wrong types. Their errors are read for leaks.
pub fn broken(probe_target: &ProbeTarget, valid: &Value) -> Vec<Value> {
    let schema = &probe_target.definition["inputSchema"];
    let wrong = |name: &String| {
        let is_object = schema["properties"][name]["type"] == "object" || valid[name].is_object();
        (name.clone(), if is_object { json!("mcpassay") } else { json!({"mcpassay": []}) })
    };
    let names = schema["properties"].as_object().into_iter().flat_map(|it| it.keys()).take(50);
    let mistyped: serde_json::Map<_, _> = names.map(wrong).collect();
    // To a tool that changes things, no arguments may mean all of them.
    let missing =
        (probe_target.is_read_only && schema["required"].get(0).is_some()).then(|| json!({}));
    (!mistyped.is_empty()).then(|| mistyped.into()).into_iter().chain(missing).collect()
}
