//! Completing prompt arguments and template variables.

use mcpassay_engine::call_outcome;
use mcpassay_engine::passive::shapes::SHAPE;
use mcpassay_engine::passive::shapes::results::COMPLETION_SIZE;
use mcpassay_engine::prelude::*;
use mcpassay_engine::uri_template::Template;
use mcpassay_wire::{List, code};

use super::feature_prober::{Attempt, FeatureProber};
use super::prompts::{self, arguments_of};

const COMPLETE: &str = "completion/complete";
/// Of prompt arguments, and again of template variables.
const MAX_COMPLETED: usize = 4;

rules! {
    gate: CONFORMANCE;
    DECLARED: "completion-capability-declared", Error, revision::COMPLETIONS_CAPABILITY, ANY => {
        source: "2026-07-28/server/utilities/completion#capabilities",
        expects: "A server that suggests completions declares the `completions` capability.",
        why: "Clients do not ask for what was not declared, so no user sees the suggestions.",
        repair: "Add `\"completions\": {}` to the server's capabilities.",
    }
    UNSUPPORTED: "completion-unsupported-code", Warning, revision::COMPLETIONS_CAPABILITY, ANY => {
        source: "2026-07-28/server/utilities/completion#error-handling",
        expects: "A server without the `completions` capability answers `completion/complete` with error -32601.",
        why: "On that code a client stops asking. On any other answer it asks again at each keystroke.",
        repair: "Leave the method to the dispatcher's default case, or declare the capability.",
    }
    UNKNOWN_PROMPT: "completion-unknown-prompt-code", Warning, revision::COMPLETIONS_CAPABILITY, ANY => {
        source: "2026-07-28/server/utilities/completion#error-handling",
        expects: "Completing an argument of a prompt that does not exist gives error -32602.",
        why: "Otherwise a client cannot tell a stale prompt from one that has no suggestions.",
        repair: "Look the prompt up first, and answer an unknown one with error -32602.",
    }
    MISSING_ARGUMENT: "completion-missing-argument-code", Warning, revision::COMPLETIONS_CAPABILITY, ANY => {
        source: "2026-07-28/server/utilities/completion#error-handling",
        expects: "A completion request without `argument` gives error -32602.",
        why: "The mistake is the client's, and any other answer hides that from its developer.",
        repair: "Check for `argument.name` and `argument.value` first, and answer with error -32602 if one is missing.",
    }
    VALIDATED: "completion-input-validated", Warning, ALL, ANY => {
        source: "2026-07-28/server/utilities/completion#security",
        expects: "A completion request whose `ref` is of an unknown type is rejected.",
        why: "Completion takes whatever a user types, so a handler that checks nothing is an easy way to probe the data behind it.",
        repair: "Accept only `ref/prompt` and `ref/resource`, and answer any other type with error -32602.",
    }
    INTERNAL: "completion-internal-error-code", Warning, revision::COMPLETIONS_CAPABILITY, ANY => {
        source: "2026-07-28/server/utilities/completion#error-handling",
        expects: "A completion that fails for the server's own reasons gives error -32603.",
        why: "Under another code a client concludes that it asked wrongly, or that completion is not offered.",
        repair: "Answer with error -32603 when the failure is the server's own.",
    }
}

static OF_COMPLETION: &[&Rule] =
    &[&UNKNOWN_PROMPT, &MISSING_ARGUMENT, &VALIDATED, &INTERNAL, &COMPLETION_SIZE];

fn request(reference: Value, argument: &str) -> Value {
    json!({"ref": reference, "argument": {"name": argument, "value": ""}})
}

fn of_prompt(name: &str, argument: &str) -> Value {
    request(json!({"type": "ref/prompt", "name": name}), argument)
}

/// With nothing typed yet, which brings the longest answers.
fn valid_requests(feature_prober: &FeatureProber) -> Vec<Value> {
    let prompts = feature_prober.listings.named(List::Prompts).flat_map(|(name, prompt)| {
        arguments_of(prompt).map(move |(argument, _)| of_prompt(name, argument))
    });
    let templates = feature_prober.listings.named(List::Templates).flat_map(|(pattern, _)| {
        let variables: Vec<_> =
            Template::parse(pattern).iter().flat_map(Template::variables).collect();
        let reference = json!({"type": "ref/resource", "uri": pattern});
        variables.into_iter().map(move |variable| request(reference.clone(), variable))
    });
    prompts.take(MAX_COMPLETED).chain(templates.take(MAX_COMPLETED)).collect()
}

pub async fn run(feature_prober: &FeatureProber<'_>) {
    let is_declared = feature_prober.opening.declares("completions");
    let must_declare = feature_prober.revision.has(revision::COMPLETIONS_CAPABILITY)
        && feature_prober.opening.capabilities.is_object();
    if is_declared {
        feature_prober.recorder.pass(&DECLARED);
        feature_prober.recorder.not_applicable(&UNSUPPORTED, "the server offers completion");
    } else {
        feature_prober
            .recorder
            .not_applicable_all(OF_COMPLETION, "the server does not offer completion");
        if !must_declare {
            feature_prober.recorder.not_tested_all(
                &[&DECLARED, &UNSUPPORTED],
                "the server's capabilities are unknown",
            );
        }
        if feature_prober.ignores_unknown_methods() {
            let reason = "the server ignores methods that it lacks; fix that first";
            return feature_prober.recorder.not_tested_all(&[&DECLARED, &UNSUPPORTED], reason);
        }
    }
    if must_declare && !is_declared {
        return undeclared(feature_prober).await;
    }
    if !feature_prober.needs(OF_COMPLETION) && !feature_prober.wants(&[&SHAPE]) {
        return;
    }
    let mut working = None;
    for params in valid_requests(feature_prober) {
        let Some(client) = feature_prober.session.client().await else { return };
        // Where the revision has no capability for it, a server is free to lack the method.
        let exchange = if is_declared {
            client.call(COMPLETE, params.clone()).await
        } else {
            feature_prober.ask(&client, client.request(COMPLETE, params.clone())).await
        };
        feature_prober.session.note_failure(&exchange).await;
        if exchange.result().is_some() {
            working.get_or_insert(params);
        } else if exchange.failure().is_some()
            || exchange.error_code() == Some(code::METHOD_NOT_FOUND)
        {
            break;
        }
    }
    match working {
        Some(valid) => refusals(feature_prober, valid).await,
        None if is_declared => feature_prober.recorder.not_tested_all(
            OF_COMPLETION,
            "no prompt argument or template variable could be completed",
        ),
        None => {}
    }
}

async fn undeclared(feature_prober: &FeatureProber<'_>) {
    let mut requests = valid_requests(feature_prober);
    if requests.is_empty() {
        requests.push(of_prompt(prompts::UNKNOWN_NAME, "value"));
    }
    let (rules, action_text) =
        (&[&DECLARED, &UNSUPPORTED], "asked for a completion that it never offered");
    let mut last = None;
    for params in requests {
        let Some(attempt) = feature_prober.attempt(rules, action_text, COMPLETE, params).await
        else {
            return;
        };
        if suggests(&attempt) {
            let message =
                "the server suggests completions, but the completions capability is not declared";
            let draft =
                FindingDraft::server(message).exchange(&attempt.exchange, "/result/completion");
            feature_prober.recorder.not_applicable(&UNSUPPORTED, "the server offers completion");
            return feature_prober.recorder.fail(&DECLARED, draft);
        }
        if last.insert(attempt).is_error() {
            break;
        }
    }
    feature_prober.recorder.pass(&DECLARED);
    if feature_prober.recorder.has_failed("rpc-unknown-method-code")
        || feature_prober.recorder.has_failed("rpc-unknown-method-errors")
    {
        let reason = "the server mishandles every method that it lacks; fix that first";
        return feature_prober.recorder.not_tested(&UNSUPPORTED, reason);
    }
    last.iter().for_each(|attempt| attempt.expect(&UNSUPPORTED, code::METHOD_NOT_FOUND, &[], None));
}

fn suggests(attempt: &Attempt) -> bool {
    attempt.exchange.result().is_some_and(|result| result["completion"]["values"].get(0).is_some())
}

async fn refusals(feature_prober: &FeatureProber<'_>, valid: Value) {
    let (action_text, params) =
        ("asked to complete for an unknown prompt", of_prompt(prompts::UNKNOWN_NAME, "value"));
    if let Some(attempt) =
        feature_prober.attempt(&[&UNKNOWN_PROMPT], action_text, COMPLETE, params).await
    {
        attempt.expect(&UNKNOWN_PROMPT, code::INVALID_PARAMS, &[], None);
    }

    let (action_text, params) =
        ("sent a completion request without an argument", json!({"ref": valid["ref"]}));
    if let Some(attempt) =
        feature_prober.attempt(&[&MISSING_ARGUMENT], action_text, COMPLETE, params).await
    {
        attempt.expect(&MISSING_ARGUMENT, code::INVALID_PARAMS, &[], None);
    }

    let mut params = valid;
    params["ref"]["type"] = json!("ref/mcpassay-no-such-type");
    let action_text = "asked to complete for an unknown type of reference";
    if let Some(attempt) =
        feature_prober.attempt(&[&VALIDATED], action_text, COMPLETE, params).await
    {
        feature_prober.recorder.check(&VALIDATED, attempt.is_error(), || attempt.draft());
    }
    failure(feature_prober).await;
}

async fn failure(feature_prober: &FeatureProber<'_>) {
    let reason =
        "name a prompt whose completion fails under fixtures.failing_prompt in mcpassay.yaml";
    feature_prober.recorder.not_tested(&INTERNAL, reason);
    let Some(name) = &feature_prober.run.plan.fixtures.failing_prompt else { return };
    let listed = feature_prober.listings.named(List::Prompts).find(|(each, _)| each == name);
    let argument = listed.and_then(|(_, prompt)| arguments_of(prompt).next());
    let params = of_prompt(name, argument.map_or("value", |(argument, _)| argument));
    let action_text = "asked to complete for the prompt under fixtures.failing_prompt";
    let attempt = feature_prober.attempt_work(&[&INTERNAL], action_text, COMPLETE, params).await;
    // A prompt that fails to render may still complete, or have nothing to complete.
    if let Some(attempt) = attempt.filter(Attempt::is_error)
        && !call_outcome::objects_to_request(&attempt.exchange)
    {
        attempt.expect(&INTERNAL, code::INTERNAL_ERROR, &[], None);
    }
}
