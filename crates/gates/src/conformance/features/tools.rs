//! Which failures of a tool call are protocol errors, and which are results.

use mcpassay_engine::draft::{named, subject_of};
use mcpassay_engine::fixtures::Role;
use mcpassay_engine::prelude::*;
use mcpassay_wire::{List, code};

use super::feature_prober::FeatureProber;

const UNKNOWN_NAME: &str = "mcpassay-no-such-tool";
pub const NO_WORKING_CALL: &str =
    "no tool gave a result; allow one with --allow-tool, or give it arguments under tools.examples";

rules! {
    gate: CONFORMANCE;
    UNKNOWN: "tools-unknown-is-protocol-error", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "Calling a tool that does not exist gives a JSON-RPC error.",
        why: "A result says that a tool ran. The host then has no sign that its list is stale, and the model tries the same name again.",
        repair: "Look the name up before calling any handler, and answer an unknown one with error -32602.",
    }
    MALFORMED: "tools-malformed-is-protocol-error", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "A `tools/call` without a `name` gives a JSON-RPC error that blames the request.",
        why: "The mistake is the client's. A result or an internal error sends its developer looking in the wrong place.",
        repair: "Check the parameters first, and answer a missing `name` with error -32602.",
    }
    CASE_SENSITIVE: "tools-name-case-sensitive", Warning, revision::TOOL_NAME_RULES, ANY => {
        source: "2026-07-28/server/tools#tool-names",
        expects: "A tool answers only to its name exactly as listed.",
        why: "Hosts and gateways allow or block tools by exact name, and another spelling gets past them.",
        repair: "Compare tool names without changing their case.",
    }
    FAILURE_IN_RESULT: "tools-failure-in-result", Warning, ALL, ANY => {
        source: "2026-07-28/schema#calltoolresult",
        expects: "A tool that fails says so in a result with `isError: true`.",
        why: "Hosts show such a result to the model, which can then recover. Many keep a JSON-RPC error from it.",
        repair: "Catch the failure in the handler, and return its explanation as text with `isError: true`.",
    }
}

pub async fn run(feature_prober: &FeatureProber<'_>) {
    if feature_prober.listings.entries(List::Tools).is_empty() {
        return feature_prober.recorder.not_applicable_all(RULES, "the server has no tools");
    }
    if let Some(skip_reason) = feature_prober.run.plan.calls.skip_reason_if_named(UNKNOWN_NAME) {
        let reason = format!("an unknown tool may not be called: {}", skip_reason.reason);
        feature_prober.recorder.not_tested_all(&[&UNKNOWN, &MALFORMED], &reason);
    } else {
        unknown_and_nameless(feature_prober).await;
    }
    other_case(feature_prober).await;
    failures(feature_prober).await;
}

async fn unknown_and_nameless(feature_prober: &FeatureProber<'_>) {
    let doubt = feature_prober.baseline.working_calls.is_empty().then_some(NO_WORKING_CALL);
    let (action_text, params) =
        ("asked for an unknown tool", json!({"name": UNKNOWN_NAME, "arguments": {}}));
    let mut takes_any_name = false;
    if let Some(unknown) =
        feature_prober.attempt(&[&UNKNOWN], action_text, "tools/call", params).await
    {
        takes_any_name = !unknown.is_error();
        if takes_any_name {
            feature_prober.recorder.fail(&UNKNOWN, unknown.draft());
        } else {
            unknown.pass(&UNKNOWN, doubt);
        }
    }

    let (action_text, params) = ("sent a call without a name", json!({"arguments": {}}));
    let Some(nameless) =
        feature_prober.attempt(&[&MALFORMED], action_text, "tools/call", params).await
    else {
        return;
    };
    if !nameless.is_error() {
        // It takes the missing name for one more unknown name, and that has its warning.
        let is_repeat = takes_any_name && feature_prober.recorder.wants(&UNKNOWN);
        feature_prober
            .recorder
            .fail(&MALFORMED, nameless.draft().at_most_if(is_repeat, Severity::Note));
    } else if matches!(
        nameless.code(),
        Some(code::INVALID_PARAMS | code::INVALID_REQUEST | code::HEADER_MISMATCH)
    ) {
        nameless.pass(&MALFORMED, doubt);
    } else {
        feature_prober.recorder.fail(&MALFORMED, nameless.draft().at_most(Severity::Note));
    }
}

async fn other_case(feature_prober: &FeatureProber<'_>) {
    if !feature_prober.needs(&[&CASE_SENSITIVE]) {
        return;
    }
    let tools = feature_prober.tools();
    let respelled =
        feature_prober.repeatable_calls().into_iter().take(8).find_map(|(name, arguments)| {
            let spellings = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
            let other = spellings.into_iter().find(|other| *other != name)?;
            // The other spelling must not be able to reach any other tool.
            let is_alone =
                tools.iter().filter(|tool| tool.name.eq_ignore_ascii_case(&name)).count() == 1;
            (is_alone && !feature_prober.run.plan.calls.deny.matches(&other))
                .then(|| json!({"name": other, "arguments": arguments}))
        });
    let Some(params) = respelled else {
        let reason = "only a tool marked readOnlyHint is used for this, and none gave a result; give one arguments under tools.examples";
        return feature_prober.recorder.not_tested(&CASE_SENSITIVE, reason);
    };
    let action_text = "asked for a tool with the case of its name changed";
    if let Some(call) =
        feature_prober.attempt_work(&[&CASE_SENSITIVE], action_text, "tools/call", params).await
    {
        feature_prober.recorder.check(
            &CASE_SENSITIVE,
            call.is_error() || call.is_tool_error(),
            || call.draft(),
        );
    }
}

async fn failures(feature_prober: &FeatureProber<'_>) {
    let recorder = &feature_prober.recorder;
    for call in feature_prober.baseline.failed_calls.iter() {
        // These codes blame the request or the client, and so do not show that the tool ran.
        let blames_client = |code| {
            [
                code::INVALID_PARAMS,
                code::INVALID_REQUEST,
                code::METHOD_NOT_FOUND,
                code::URL_ELICITATION_REQUIRED,
            ]
            .contains(&code)
                || (code::UNSUPPORTED_VERSION..=code::HEADER_MISMATCH).contains(&code)
        };
        if !call.error_code().is_some_and(blames_client) {
            recorder.check(&FAILURE_IN_RESULT, call.error().is_none(), || {
                let message = format!("the tool failed, and the server {}", call.outcome());
                FindingDraft::new(subject_of(&call.sent), message).proof(|| call.evidence("/error"))
            });
        }
    }
    if !feature_prober.wants(&[&FAILURE_IN_RESULT]) {
        return;
    }
    for fixture in feature_prober.fixtures(Role::Failing, &[&FAILURE_IN_RESULT]) {
        let params = json!({"name": fixture.tool, "arguments": fixture.arguments});
        let action_text = "asked for the call under fixtures.failing";
        match feature_prober
            .attempt_work(&[&FAILURE_IN_RESULT], action_text, "tools/call", params)
            .await
        {
            Some(call) if call.is_tool_error() => recorder.pass(&FAILURE_IN_RESULT),
            Some(call) if call.is_error() => {
                recorder.fail(&FAILURE_IN_RESULT, call.draft_for(named("tool", &fixture.tool)));
            }
            Some(_) => recorder.not_tested(
                &FAILURE_IN_RESULT,
                "the call under fixtures.failing succeeded; name one that fails",
            ),
            None => {}
        }
    }
}
