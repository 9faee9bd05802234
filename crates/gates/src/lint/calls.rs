//! What calls show: whether a model can act on a failure, and whether a result fits in a host.

use std::time::Duration;

use mcpassay_engine::call_outcome::{self, FailureKind};
use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_engine::words::{mentions, words};
use mcpassay_schema::Cases;
use mcpassay_wire::json::key_of;
use mcpassay_wire::{Exchange, code};

use crate::shared::host_limits::host_rules::RESULT_SIZE;
use crate::shared::host_limits::tokens::estimate;
use crate::shared::host_limits::tool::{arguments_of, quoted_list};
use crate::shared::host_limits::violation::LargeResult;

/// The conformance rule that reports accepted input too, where it runs.
pub const VALIDATED: &str = "tools-input-validated";
const MAX_PROBED: usize = 5;
/// A tool that took longer is not called again.
const SLOW: Duration = Duration::from_secs(2);
/// No host objects to fewer characters.
const SMALL_RESULT: usize = 20_000;
const MAX_LARGE_RESULTS: usize = 200;

rules! {
    gate: LINT;
    VAGUE: "lint-error-vague", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "The rejection of a bad argument names that argument.",
        why: "A model corrects its call from the error's words. Without the name it repeats the call or gives up.",
        repair: "Say in the error which argument is wrong, and what it should be.",
    }
    FAILURE_AS_SUCCESS: "lint-failure-as-success", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "A call that failed has `isError: true`.",
        why: "Hosts, retries and monitoring go by the flag, and a model may pass the error's text on as the answer.",
        repair: "Set `isError: true` on every result that reports a failure.",
    }
    ACCEPTED: "lint-invalid-input-accepted", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#security-considerations",
        expects: "A tool rejects arguments that plainly break its schema.",
        why: "The model gets an answer to a question that it did not ask, and no sign of its mistake.",
        repair: "Validate arguments against the tool's `inputSchema` before using them.",
    }
    LOOSE_SCHEMA: "lint-schema-too-loose", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A tool demands no argument that its schema does not.",
        why: "A model sends what the schema asks for and is rejected. A schema that a library upgrade has emptied looks like this.",
        repair: "Declare every argument that the tool needs, and list it in `required`. State an either-or rule in the description.",
    }
}

#[derive(Default)]
pub struct Calls {
    pub has_result: bool,
    pub has_rejection: bool,
    pub large: Vec<LargeResult>,
    /// The first few read-only tools that worked promptly, and the arguments that they took.
    candidates: Vec<(String, Value)>,
}

/// A problem that `mcpassay call` would not report, and so is reproduced by the gate.
fn draft<'a>(tool: &Tool, exchange: &'a Exchange, message: String) -> FindingDraft<'a> {
    let pointer = if exchange.result().is_some() { "/result/content" } else { "/error" };
    FindingDraft::new(named("tool", tool.name), message).proof(move || exchange.evidence(pointer))
}

fn success(exchange: &Exchange) -> Option<&Value> {
    exchange.result().filter(|result| !exchange.is_tool_error() && result["content"].is_array())
}

/// Checks one of the smoke gate's calls.
pub fn observe(cx: &GateContext, tool: &Tool, arguments: &Value, exchange: &Exchange) {
    if !cx.is_first || !cx.run.store.is_scoring {
        return;
    }
    let recorder = super::recorder(&cx.run.store);
    let Some(result) = success(exchange) else {
        return check_demands(&recorder, tool, arguments, exchange);
    };
    let mut calls = cx.run.plan.gate::<super::LintGate>().calls.borrow_mut();
    calls.has_result = true;
    if calls.large.len() < MAX_LARGE_RESULTS {
        calls.large.extend(measure(tool, result, exchange));
    }
    let has_failed = call_outcome::is_disguised_failure(exchange);
    recorder.check(&FAILURE_AS_SUCCESS, !has_failed, || dressed_up(tool, exchange));
    let has_arguments = arguments_of(tool.definition).next().is_some();
    let is_new = calls.candidates.iter().all(|(name, _)| name != tool.name);
    let is_fit = tool.is_read_only && has_arguments && !has_failed && exchange.elapsed < SLOW;
    if is_fit && is_new && calls.candidates.len() < MAX_PROBED {
        calls.candidates.push((tool.name.to_owned(), arguments.clone()));
    }
}

fn dressed_up<'a>(tool: &Tool, exchange: &'a Exchange) -> FindingDraft<'a> {
    let said = text::quote(&call_outcome::detail(exchange).unwrap_or_default());
    draft(tool, exchange, format!("the result says {said}, but isError is not set"))
}

/// Hosts give the model either the text or the structure, so the larger counts.
fn measure(tool: &Tool, result: &Value, exchange: &Exchange) -> Option<LargeResult> {
    exchange.message().filter(|message| message.raw.len() > SMALL_RESULT)?;
    let blocks = result["content"].as_array().into_iter().flatten();
    let text: String =
        blocks.filter_map(|it| it["text"].as_str().or(it["resource"]["text"].as_str())).collect();
    let structure = result.get("structuredContent").map(Value::to_string).unwrap_or_default();
    let text = if text.len() >= structure.len() { text } else { structure };
    Some(LargeResult {
        tool: tool.name.to_owned(),
        characters: text.chars().count(),
        tokens: estimate(&text),
        evidence: exchange.evidence(""),
    })
}

/// For valid arguments that were rejected.
fn check_demands(recorder: &CheckRecorder, tool: &Tool, sent: &Value, exchange: &Exchange) {
    if matches!(
        call_outcome::classify(exchange),
        FailureKind::Unanswered | FailureKind::Unavailable | FailureKind::Bug
    ) {
        return;
    }
    let said = call_outcome::words(exchange);
    let (lower, prose) = (said.to_lowercase(), words(&said));
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let is_demand = says(&[
        "required",
        "missing",
        "received undefined",
        "must provide",
        "must specify",
        "at least one of",
        "exactly one of",
        "either ",
    ]);
    let declared: Vec<_> = arguments_of(tool.definition).map(|(name, _)| name.as_str()).collect();
    let is_wanted =
        |name: &&str| sent.get(name).is_none() && name.len() > 1 && mentions(&prose, name);
    let wanted: Vec<_> = declared.iter().copied().take(200).filter(is_wanted).collect();
    let has_required = tool.definition["inputSchema"]["required"].get(0).is_some();
    let is_emptied = declared.is_empty()
        && !has_required
        && !says(&["environment", "config"])
        && (says(&["argument", "param", "field", "input", "propert", "undefined", "is required"])
            || exchange.error_code() == Some(code::INVALID_PARAMS));
    recorder.check(&LOOSE_SCHEMA, !is_demand || wanted.is_empty() && !is_emptied, || {
        let schema = match wanted.as_slice() {
            [] => "declares no arguments".to_owned(),
            names => format!("does not require {}", quoted_list(names)),
        };
        let description = words(tool.definition["description"].as_str().unwrap_or_default());
        let is_stated = wanted.len() > 1 && wanted.iter().all(|name| mentions(&description, name));
        let message = format!(
            "the schema {schema}, but the tool rejected the call with {}",
            text::quote(&said)
        );
        draft(tool, exchange, message).at_most_if(is_stated, Severity::Note)
    });
}

/// Makes one plainly invalid call to each of a few tools that have just worked.
pub async fn probe(cx: &GateContext<'_>) {
    let candidates =
        std::mem::take(&mut cx.run.plan.gate::<super::LintGate>().calls.borrow_mut().candidates);
    let (recorder, scratch_dir, tools) =
        (super::recorder(&cx.run.store), &cx.run.scratch_dir, cx.tools());
    for (name, good) in &candidates {
        let Some(tool) = tools.iter().find(|tool| tool.name == name) else { continue };
        let schema = &tool.definition["inputSchema"];
        let cases =
            Cases::starting_from(schema, Some(good), &scratch_dir.harmless, scratch_dir.bounds, 0);
        let Some(case) = cases.ok().and_then(|cases| cases.clearly_invalid()) else { continue };
        cx.step(&format!("calling {name} with a bad argument"));
        // The passive rules report a crash or a silence, and one is enough.
        let exchange = cx.call_tool(tool, &case.value).await;
        let Some(exchange) = exchange.filter(|exchange| exchange.reply.is_ok()) else { return };
        if !mcpassay_engine::listing::is_denied(&exchange) {
            cx.run.plan.gate::<super::LintGate>().calls.borrow_mut().has_rejection = true;
            let argument = key_of(case.pointer.trim_start_matches('/'));
            check_rejection(&recorder, tool, &argument, &case.description, &exchange);
        }
    }
}

fn check_rejection(
    recorder: &CheckRecorder,
    tool: &Tool,
    argument: &str,
    mistake: &str,
    exchange: &Exchange,
) {
    let said = call_outcome::words(exchange);
    if success(exchange).is_some() {
        let schema = &tool.definition["inputSchema"];
        let (rule, draft) = if call_outcome::is_disguised_rejection(exchange, schema) {
            recorder.pass(&ACCEPTED);
            (&FAILURE_AS_SUCCESS, dressed_up(tool, exchange))
        } else {
            (&ACCEPTED, draft(tool, exchange, format!("{mistake}, yet the call succeeded")))
        };
        if recorder.store.tallied(VALIDATED, &draft.subject).is_some() {
            recorder.not_applicable(rule, "tools-input-validated has reported it");
            recorder.store.tally(rule, &draft);
        } else {
            recorder.fail(rule, draft);
        }
    } else if let Some(refused) =
        exchange.error().or(exchange.result().filter(|_| exchange.is_tool_error()))
    {
        recorder.pass(&ACCEPTED);
        let mut all = said.clone();
        let blocks = refused["content"].as_array().into_iter().flatten().skip(1);
        let extras = [&refused["data"], &refused["structuredContent"]];
        for part in blocks.map(|block| &block["text"]).chain(extras).filter(|part| !part.is_null())
        {
            all += &format!(" {}", text::spelling(part));
        }
        recorder.check(&VAGUE, mentions(&words(&all), argument), || {
            draft(
                tool,
                exchange,
                format!("{mistake}, but the rejection does not name it: {}", text::quote(&said)),
            )
        });
    }
}

/// Says why a rule that no call reached was not checked.
pub fn conclude(recorder: &CheckRecorder, calls: Option<&Calls>, has_tools: bool) {
    let reason = match calls {
        None => "a saved list cannot be called; lint the running server",
        Some(calls) if calls.has_result => {
            "no read-only tool with arguments gave a result; give one arguments under tools.examples"
        }
        Some(_) => {
            "no tool gave a result; allow one with --allow-tool, or give it arguments under tools.examples"
        }
    };
    for rule in RULES.iter().copied().chain([&RESULT_SIZE]) {
        let needs_rejection = [VAGUE.id, ACCEPTED.id].contains(&rule.id);
        match calls {
            _ if !has_tools => recorder.not_applicable(rule, "the server has no tools"),
            Some(calls) if needs_rejection && calls.has_rejection => {
                recorder.not_applicable(rule, "no tool rejected anything")
            }
            Some(calls) if !needs_rejection && calls.has_result => recorder.pass(rule),
            _ => recorder.not_tested(rule, reason),
        }
    }
}
