//! Getting a prompt that is not there, with the wrong arguments, and one that fails.

use mcpassay_engine::prelude::*;
use mcpassay_wire::{List, code};

use super::feature_prober::FeatureProber;

pub const UNKNOWN_NAME: &str = "mcpassay-no-such-prompt";
const GET: &str = "prompts/get";
const NOTHING_FETCHED: &str =
    "no such prompt could be fetched; give one its arguments under prompts.examples";

rules! {
    gate: CONFORMANCE;
    UNKNOWN: "prompts-unknown-name-code", Warning, ALL, ANY => {
        source: "2026-07-28/server/prompts#error-handling",
        expects: "Getting a prompt that does not exist gives error -32602.",
        why: "The code tells a host that its list is stale. Any other makes the server look broken.",
        repair: "Look the name up first, and answer an unknown one with error -32602.",
    }
    MISSING_ARGUMENT: "prompts-missing-argument-code", Warning, ALL, ANY => {
        source: "2026-07-28/server/prompts#error-handling",
        expects: "Getting a prompt without a required argument gives error -32602.",
        why: "The code tells a host to ask the user again. Without it, the user gets a failure or a prompt with a hole in it.",
        repair: "Check the required arguments before rendering, and name the missing one in error -32602.",
    }
    VALIDATED: "prompts-arguments-validated", Warning, ALL, ANY => {
        source: "2026-07-28/server/prompts#implementation-considerations",
        expects: "A prompt argument that is not a string is rejected.",
        why: "Whatever is accepted goes into the model's context, as `[object Object]` or as a structure that the author never foresaw.",
        repair: "Check that every argument is a string, and answer with error -32602 if one is not.",
    }
    INTERNAL: "prompts-internal-error-code", Warning, ALL, ANY => {
        source: "2026-07-28/server/prompts#error-handling",
        expects: "A prompt that fails for the server's own reasons gives error -32603.",
        why: "Under another code the host blames the user's arguments, which no change of theirs will fix.",
        repair: "Answer with error -32603 when the failure is the server's own.",
    }
}

/// The names of a prompt's arguments, each with whether it is required.
pub fn arguments_of(prompt: &Value) -> impl Iterator<Item = (&str, bool)> {
    let arguments = prompt["arguments"].as_array().into_iter().flatten();
    arguments.filter_map(|each| Some((each["name"].as_str()?, each["required"] == true)))
}

pub async fn run(feature_prober: &FeatureProber<'_>) {
    if feature_prober.listings.entries(List::Prompts).is_empty() {
        return feature_prober.recorder.not_applicable_all(RULES, "the server lists no prompts");
    }
    let doubt = feature_prober.baseline.working_prompts.is_empty().then_some(NOTHING_FETCHED);

    let params = json!({"name": UNKNOWN_NAME, "arguments": {}});
    match feature_prober.attempt(&[&UNKNOWN], "asked for an unknown prompt", GET, params).await {
        Some(get) if doubt.is_some() && get.code() == Some(code::METHOD_NOT_FOUND) => {
            feature_prober.recorder.not_tested(&UNKNOWN, NOTHING_FETCHED);
        }
        Some(get) => get.expect(&UNKNOWN, code::INVALID_PARAMS, &[], doubt),
        None => {}
    }

    let action_text = "asked for a prompt without a required argument";
    if let Some(params) = spoiled(feature_prober, &MISSING_ARGUMENT, None)
        && let Some(get) =
            feature_prober.attempt_work(&[&MISSING_ARGUMENT], action_text, GET, params).await
    {
        get.expect(&MISSING_ARGUMENT, code::INVALID_PARAMS, &[], None);
    }

    let action_text = "given an object for a prompt's argument";
    if let Some(params) = spoiled(feature_prober, &VALIDATED, Some(json!({"unexpected": true})))
        && let Some(get) =
            feature_prober.attempt_work(&[&VALIDATED], action_text, GET, params).await
    {
        feature_prober.recorder.check(&VALIDATED, get.is_error(), || get.draft());
    }

    let Some(name) = &feature_prober.run.plan.fixtures.failing_prompt else {
        let reason = "name a prompt that fails under fixtures.failing_prompt in mcpassay.yaml";
        return feature_prober.recorder.not_tested(&INTERNAL, reason);
    };
    let params = json!({"name": name, "arguments": valid_arguments(feature_prober, name)});
    let action_text = "asked for the prompt under fixtures.failing_prompt";
    match feature_prober.attempt_work(&[&INTERNAL], action_text, GET, params).await {
        Some(get) if get.is_error() => get.expect(&INTERNAL, code::INTERNAL_ERROR, &[], doubt),
        Some(_) => feature_prober.recorder.not_tested(
            &INTERNAL,
            "the prompt under fixtures.failing_prompt could be fetched; name one that fails",
        ),
        None => {}
    }
}

/// The parameters of a request that worked, with one argument replaced, or else a required one left out.
fn spoiled(
    feature_prober: &FeatureProber,
    rule: &'static Rule,
    replacement: Option<Value>,
) -> Option<Value> {
    let mut candidates =
        feature_prober.listings.named(List::Prompts).filter_map(|(name, prompt)| {
            let mut arguments = arguments_of(prompt);
            Some((
                name,
                arguments.find(|(_, is_required)| *is_required || replacement.is_some())?.0,
            ))
        });
    let working = &feature_prober.baseline.working_prompts;
    let mut has_candidate = false;
    let found = candidates.find_map(|(name, argument)| {
        has_candidate = true;
        Some((name, argument, working.get(name)?.as_object()?.clone()))
    });
    let Some((name, argument, mut arguments)) = found else {
        if has_candidate {
            feature_prober.recorder.not_tested(rule, NOTHING_FETCHED);
        } else {
            feature_prober.recorder.not_applicable(rule, "no prompt has such an argument");
        }
        return None;
    };
    match replacement {
        Some(value) => arguments.insert(argument.to_owned(), value),
        None => arguments.shift_remove(argument),
    };
    Some(json!({"name": name, "arguments": arguments}))
}

fn valid_arguments(feature_prober: &FeatureProber, name: &str) -> Value {
    let listed = feature_prober.listings.named(List::Prompts).find(|(each, _)| *each == name);
    feature_prober
        .prompt_arguments(name, listed.map_or(&Value::Null, |(_, prompt)| prompt))
        .into_first()
}
