//! Arguments that break a tool's `inputSchema`, each one step away from a call that worked.

use std::collections::HashMap;

use mcpassay_engine::call_outcome;
use mcpassay_engine::context::Tool;
use mcpassay_engine::draft::named;
use mcpassay_engine::passive::shapes::schemas::undeclared;
use mcpassay_engine::prelude::*;
use mcpassay_schema::{Cases, Validator, Verdict};
use mcpassay_wire::code;

use super::feature_prober::{Attempt, FeatureProber};
use super::tools::NO_WORKING_CALL;

/// The fuzz gate tries every tool. Here a few show whether the server validates at all.
const MAX_TOOLS: usize = 6;
/// How many tools are looked at to find those, and how many arguments of each.
const MAX_CONSIDERED: usize = 32;
/// A result with one of these may be a rejection, so it does not prove that the arguments were used.
const OBJECTIONS: [&str; 5] = ["error", "invalid", "required", "missing", "must "];

rules! {
    gate: CONFORMANCE;
    VALIDATED: "tools-input-validated", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#security-considerations",
        expects: "A call whose arguments break the tool's `inputSchema` is rejected.",
        why: "Models do send such arguments and hosts need not check them. The tool then acts on nonsense, and reports success.",
        repair: "Validate the arguments against `inputSchema` before the handler runs, and return `isError: true` with what is wrong.",
    }
    IN_RESULT: "tools-invalid-input-in-result", Warning, revision::ARGUMENT_ERRORS_IN_RESULTS, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "Bad arguments are rejected in a result with `isError: true`, not with a JSON-RPC error.",
        why: "The model reads such a result and corrects its call. Many hosts keep a JSON-RPC error from it.",
        repair: "Return the validator's complaint as text, with `isError: true`.",
    }
    DEFAULT_DIALECT: "schema-default-dialect-applied", Error, revision::DEFAULT_DIALECT, ANY => {
        source: "2026-07-28/basic/index#implementation-requirements",
        expects: "Arguments are validated as JSON Schema 2020-12, unless the schema declares another dialect.",
        why: "A draft-07 validator skips newer keywords without a word, so the limits that they state are not enforced.",
        repair: "Use your validator's 2020-12 mode, such as `Ajv2020` or `Draft202012Validator`.",
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    /// No lenient reading could make sense of the arguments.
    Hopeless,
    /// A server could turn the value into a string, or drop it.
    Coercible,
    /// A server could clamp the value, or use a default.
    OutOfRange,
}

struct Subject<'a> {
    tool: &'a Tool<'a>,
    valid: &'a Value,
    validator: Validator,
}

impl Subject<'_> {
    fn schema(&self) -> &Value {
        &self.tool.definition["inputSchema"]
    }

    fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema()["properties"].as_object().into_iter().flatten().take(MAX_CONSIDERED)
    }

    fn with(&self, name: &str, value: Value) -> Value {
        let mut arguments = self.valid.as_object().cloned().unwrap_or_default();
        arguments.insert(name.to_owned(), value);
        arguments.into()
    }

    /// What is wrong with these arguments, if anything is.
    fn complaint(&self, arguments: &Value) -> Option<String> {
        let Verdict::Invalid(problems) = self.validator.check(arguments) else { return None };
        problems.into_iter().next().map(|problem| problem.message)
    }

    /// The clearest first.
    fn flawed(&self, feature_prober: &FeatureProber) -> Vec<(Flaw, Value)> {
        let (schema, scratch_dir) = (self.schema(), &feature_prober.run.scratch_dir);
        let cases = Cases::starting_from(
            schema,
            Some(self.valid),
            &scratch_dir.harmless,
            scratch_dir.bounds,
            0,
        );
        let incomplete = cases.ok().and_then(|cases| cases.clearly_invalid());
        let incomplete = incomplete.filter(|case| case.value.pointer(&case.pointer).is_none());
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|all| all.contains(&name.into()))
        };
        let mistyped = self.properties().filter_map(|(name, property)| {
            let is_hopeless = is_required(name)
                && matches!(property["type"].as_str(), Some("integer" | "number"));
            let flaw = if is_hopeless { Flaw::Hopeless } else { Flaw::Coercible };
            let arguments = self.with(name, json!({"unexpected": true}));
            self.complaint(&arguments).map(|_| (flaw, arguments))
        });
        let mistyped = mistyped.min_by_key(|(flaw, _)| *flaw != Flaw::Hopeless);
        let out_of_range = self.properties().find_map(|(name, property)| {
            let arguments = self.with(name, beyond(property)?);
            self.complaint(&arguments).map(|_| (Flaw::OutOfRange, arguments))
        });
        let incomplete = incomplete.map(|case| (Flaw::Hopeless, case.value));
        [incomplete, mistyped, out_of_range].into_iter().flatten().collect()
    }
}

/// A value of the right type just outside the property's range. A low one asks for less work.
fn beyond(property: &Value) -> Option<Value> {
    let bound = |key: &str, step: i64| Some(json!(property[key].as_i64()?.checked_add(step)?));
    let word = property["enum"][0].is_string().then(|| json!("mcpassay-no-such-value"));
    word.or_else(|| bound("minimum", -1))
        .or_else(|| bound("exclusiveMinimum", 0))
        .or_else(|| bound("maximum", 1))
}

pub async fn run(feature_prober: &FeatureProber<'_>) {
    let tools = feature_prober.tools();
    if tools.is_empty() {
        return feature_prober.recorder.not_applicable_all(RULES, "the server has no tools");
    }
    if !feature_prober.needs(RULES) {
        return;
    }
    let mut by_name: HashMap<_, _> = tools.iter().map(|tool| (tool.name, tool)).collect();
    let calls = feature_prober.baseline.working_calls.clone();
    let mut working: Vec<_> = calls
        .iter()
        .filter_map(|(name, valid)| Some((by_name.remove(name.as_str())?, valid)))
        .filter(|(tool, _)| tool.definition["inputSchema"].get("properties").is_some())
        .collect();
    working.sort_by_key(|(tool, _)| (!tool.is_read_only, tuple_of(tool).is_none()));

    let mut tried = 0;
    for (tool, valid) in working.into_iter().take(MAX_CONSIDERED) {
        // A tool that changes things gets one call, and only if no other could be tried.
        if tried >= if tool.is_read_only { MAX_TOOLS } else { 1 } {
            break;
        }
        let (schema, bounds) =
            (&tool.definition["inputSchema"], feature_prober.run.scratch_dir.bounds);
        let Ok(validator) = Validator::new(schema, undeclared(feature_prober.revision), bounds)
        else {
            continue;
        };
        let subject = Subject { tool, valid, validator };
        let mut flawed = subject.flawed(feature_prober);
        flawed.truncate(if tool.is_read_only { usize::MAX } else { 1 });
        tried += usize::from(!flawed.is_empty());
        if rejects_all(feature_prober, &subject, flawed).await && tool.is_read_only {
            newer_keyword(feature_prober, &subject).await;
        }
    }

    let reason = if calls.is_empty() {
        NO_WORKING_CALL
    } else {
        "no working tool rejected arguments that break its schema; allow a tool that has required arguments with --allow-tool"
    };
    feature_prober.recorder.not_tested_all(&[&VALIDATED, &IN_RESULT], reason);
    if tools.iter().any(|tool| tuple_of(tool).is_some()) {
        let reason = "no read-only tool with prefixItems both worked and validated its arguments";
        feature_prober.recorder.not_tested(&DEFAULT_DIALECT, reason);
    } else {
        feature_prober
            .recorder
            .not_applicable(&DEFAULT_DIALECT, "no tool has an argument with prefixItems");
    }
}

async fn call<'a>(
    feature_prober: &'a FeatureProber<'_>,
    tool: &Tool<'_>,
    arguments: &Value,
) -> Option<Attempt<'a>> {
    let params = json!({"name": tool.name, "arguments": arguments});
    let action_text = "given arguments that break the tool's schema";
    let attempt = feature_prober.attempt_work(RULES, action_text, "tools/call", params).await;
    attempt.filter(|attempt| attempt.code() != Some(code::HEADER_MISMATCH))
}

async fn rejects_all(
    feature_prober: &FeatureProber<'_>,
    subject: &Subject<'_>,
    cases: Vec<(Flaw, Value)>,
) -> bool {
    for (flaw, arguments) in cases {
        let Some(attempt) = call(feature_prober, subject.tool, &arguments).await else { continue };
        if !attempt.is_error() && !attempt.is_tool_error() {
            let exchange = &attempt.exchange;
            let words = call_outcome::words(exchange);
            let draft = if call_outcome::is_disguised_rejection(exchange, subject.schema()) {
                let message = format!(
                    "a failure is reported as a success: given invalid arguments, the result says {}, but isError is not set",
                    text::quote(&words)
                );
                FindingDraft::new(named("tool", subject.tool.name), message)
                    .exchange(exchange, "/result")
                    .at_most(Severity::Warning)
                    .help("Set `isError: true` on every result that reports a failure.")
            } else if OBJECTIONS.iter().any(|word| words.to_lowercase().contains(word)) {
                let help = "If this text is a rejection, set isError: true on the result.";
                accepted(subject, &arguments, &attempt).at_most(Severity::Warning).help(help)
            } else {
                accepted(subject, &arguments, &attempt)
                    .at_most_if(flaw != Flaw::Hopeless, Severity::Warning)
            };
            feature_prober.recorder.fail(&VALIDATED, draft);
            return false;
        }
        feature_prober.recorder.pass(&VALIDATED);
        // The specification also has -32602 for arguments that do not fit, but never for a value.
        let is_arguable = attempt.code() == Some(code::INVALID_PARAMS) && flaw != Flaw::OutOfRange;
        feature_prober.recorder.check(&IN_RESULT, attempt.is_tool_error(), || {
            attempt.draft().at_most_if(is_arguable, Severity::Note)
        });
    }
    true
}

fn accepted<'a>(subject: &Subject, arguments: &Value, attempt: &'a Attempt) -> FindingDraft<'a> {
    let complaint = subject.complaint(arguments).unwrap_or_default();
    let message = format!("the call succeeded, though its arguments are invalid: {complaint}");
    FindingDraft::new(named("tool", subject.tool.name), message)
        .exchange(&attempt.exchange, "/result")
}

/// An argument whose items only a 2020-12 validator checks.
fn tuple_of<'a>(tool: &Tool<'a>) -> Option<(&'a String, &'a Value)> {
    let mut properties = tool.definition["inputSchema"]["properties"].as_object()?.iter();
    properties.find(|(_, property)| property["prefixItems"].is_array())
}

async fn newer_keyword(feature_prober: &FeatureProber<'_>, subject: &Subject<'_>) {
    let Some((name, tuple)) = tuple_of(subject.tool) else { return };
    let items = tuple["prefixItems"].as_array().into_iter().flatten().take(MAX_CONSIDERED);
    let examples =
        items.map(|item| feature_prober.run.scratch_dir.example(item).map(|example| example.value));
    let Ok(mut items) = examples.collect::<Result<Vec<_>, _>>() else { return };
    let valid = subject.with(name, items.clone().into());
    // A string could be made of any value.
    let Some(item) = items.iter_mut().find(|item| item.is_number() || item.is_boolean()) else {
        return;
    };
    *item = json!({"unexpected": true});
    let invalid = subject.with(name, items.into());
    let is_telling = subject.complaint(&valid).is_none() && subject.complaint(&invalid).is_some();
    if !is_telling || !feature_prober.wants(&[&DEFAULT_DIALECT]) {
        return;
    }
    let is_rejected = |attempt: &Attempt| attempt.is_error() || attempt.is_tool_error();
    if call(feature_prober, subject.tool, &valid)
        .await
        .is_some_and(|control| !is_rejected(&control))
        && let Some(attempt) = call(feature_prober, subject.tool, &invalid).await
    {
        feature_prober.recorder.check(&DEFAULT_DIALECT, is_rejected(&attempt), || {
            accepted(subject, &invalid, &attempt)
        });
    }
}
