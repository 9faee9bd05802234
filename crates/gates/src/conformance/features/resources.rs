//! Reading what is not there, what is not a URI, and what fails.

use mcpassay_engine::prelude::*;
use mcpassay_engine::uri_template::Template;
use mcpassay_wire::{List, code};

use super::feature_prober::{Attempt, FeatureProber};

const UNKNOWN_NAME: &str = "mcpassay://no-such-resource";
const NOT_A_URI: &str = "mcpassay not a URI";
const NOTHING_READ: &str = "no resource could be read; name one under resources.examples";

rules! {
    gate: CONFORMANCE;
    MISSING_LEGACY: "resources-not-found-legacy-code", Warning, LEGACY, ANY => {
        source: "2025-11-25/server/resources#error-handling",
        expects: "Reading a resource that does not exist gives error -32002.",
        why: "The code is how a client tells a stale link, which it can drop, from a failure that is worth another try.",
        repair: "Answer with error -32002 in sessions before 2026-07-28, and put the URI under `data`.",
    }
    MISSING: "resources-not-found-code", Error, MODERN, ANY => {
        source: "2026-07-28/server/resources#error-handling",
        expects: "Reading a resource that does not exist gives error -32602.",
        why: "The code is how a client tells a stale link, which it can drop, from a failure that is worth another try.",
        repair: "Answer with error -32602, which replaced -32002 in 2026-07-28, and put the URI under `data`.",
    }
    NOT_EMPTY: "resources-not-found-not-empty", Error, MODERN, ANY => {
        source: "2026-07-28/server/resources#error-handling",
        expects: "A resource that does not exist is not passed off as one with no contents.",
        why: "The client takes it for a real, empty resource, and may cache that.",
        repair: "When the lookup finds nothing, answer with error -32602 in place of `\"contents\": []`.",
    }
    URI_VALIDATED: "resources-uri-validated", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#security-considerations",
        expects: "Reading something that is not a URI gives an error.",
        why: "A handler that takes any string hands it on, unchecked, to a file system or a query.",
        repair: "Parse the URI and match it against your resources and templates. Reject all else with error -32602.",
    }
    INTERNAL: "resources-internal-error-code", Warning, ALL, ANY => {
        source: "2026-07-28/server/resources#error-handling",
        expects: "A resource that exists but cannot be served gives error -32603.",
        why: "Under another code a client concludes that the resource is gone or that it asked wrongly, and does not try again.",
        repair: "Answer with error -32603 when the failure is the server's own.",
    }
}

pub async fn run(feature_prober: &FeatureProber<'_>) {
    let is_listing = [List::Resources, List::Templates]
        .iter()
        .any(|list| !feature_prober.listings.entries(*list).is_empty());
    let has_read = feature_prober.baseline.has_read_resource;
    if !is_listing && !has_read {
        return feature_prober.recorder.not_applicable_all(RULES, "the server lists no resources");
    }
    let doubt = (!has_read).then_some(NOTHING_READ);

    let rules = &[&MISSING_LEGACY, &MISSING, &NOT_EMPTY];
    let missing = read(feature_prober, rules, "asked for an unknown resource", UNKNOWN_NAME).await;
    missing.iter().for_each(|missing| check_missing(feature_prober, missing, doubt));

    let action_text = "asked to read a string that is not a URI";
    match read(feature_prober, &[&URI_VALIDATED], action_text, NOT_A_URI).await {
        Some(junk) if junk.is_error() => junk.pass(&URI_VALIDATED, doubt),
        // Serving nothing is the answer to any unknown URI, which is reported above.
        Some(junk) if is_empty(&junk) && missing.as_ref().is_some_and(is_empty) => {
            let reason = "the server answers every unknown URI with no contents; fix that first";
            feature_prober.recorder.not_tested(&URI_VALIDATED, reason);
        }
        Some(junk) => feature_prober.recorder.fail(&URI_VALIDATED, junk.draft()),
        None => {}
    }

    let Some(uri) = &feature_prober.run.plan.fixtures.failing_resource else {
        let reason = "name a resource that fails under fixtures.failing_resource in mcpassay.yaml";
        return feature_prober.recorder.not_tested(&INTERNAL, reason);
    };
    let action_text = "asked for the resource under fixtures.failing_resource";
    match feature_prober
        .attempt_work(&[&INTERNAL], action_text, "resources/read", json!({"uri": uri}))
        .await
    {
        Some(read) if read.is_error() => read.expect(&INTERNAL, code::INTERNAL_ERROR, &[], doubt),
        Some(_) => feature_prober.recorder.not_tested(
            &INTERNAL,
            "the resource under fixtures.failing_resource could be read; name one that fails",
        ),
        None => {}
    }
}

/// None if a catch-all template makes `uri` a fair request, or if reading is not served at all.
async fn read<'a>(
    feature_prober: &'a FeatureProber<'_>,
    rules: &[&'static Rule],
    action_text: &'static str,
    uri: &str,
) -> Option<Attempt<'a>> {
    let mut patterns = feature_prober.listings.named(List::Templates).map(|(pattern, _)| pattern);
    let is_caught = |pattern| {
        Template::parse(pattern)
            .is_ok_and(|template| template.could_give(uri) || pattern.starts_with('{'))
    };
    if patterns.any(is_caught) {
        feature_prober
            .recorder
            .not_applicable_all(rules, "one of the server's templates matches any URI");
        return None;
    }
    let attempt =
        feature_prober.attempt(rules, action_text, "resources/read", json!({"uri": uri})).await?;
    if attempt.code() == Some(code::METHOD_NOT_FOUND) && !feature_prober.baseline.has_read_resource
    {
        feature_prober.recorder.not_tested_all(rules, NOTHING_READ);
        return None;
    }
    Some(attempt)
}

fn is_empty(attempt: &Attempt) -> bool {
    attempt.exchange.result().is_some_and(|result| result["contents"] == json!([]))
}

fn check_missing(feature_prober: &FeatureProber, missing: &Attempt, doubt: Option<&str>) {
    let recorder = &feature_prober.recorder;
    missing.expect(&MISSING_LEGACY, code::RESOURCE_NOT_FOUND, &[code::INVALID_PARAMS], doubt);
    if is_empty(missing) {
        let message = "asked for an unknown resource, the server answered with empty contents";
        let draft = FindingDraft::new("resources/read", message);
        recorder.fail(&NOT_EMPTY, draft.exchange(&missing.exchange, "/result/contents"));
        return recorder
            .not_tested(&MISSING, "the server sent empty contents in place of an error");
    }
    missing.pass(&NOT_EMPTY, doubt);
    if missing.is_error() {
        missing.expect(&MISSING, code::INVALID_PARAMS, &[], doubt);
    } else {
        // It may really have something for every URI, without a template that says so.
        recorder.fail(&MISSING, missing.draft().at_most(Severity::Warning));
    }
}
