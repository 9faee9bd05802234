//! One call to each tool that may be called.

use std::time::Duration;

use mcpassay_model::GateId;
use mcpassay_wire::{Exchange, Failure};

use super::{Baseline, mark_unreached, mark_untested};
use crate::call_outcome::{self, CallOutcome, Diagnosis, FailureKind, tool_outcome};
use crate::context::{GateContext, Tool};
use crate::draft::named;
use crate::listing::is_denied;
use crate::passive::shapes::tool_results::{HAS_CONTENT, STRUCTURED_CONFORMS, STRUCTURED_PRESENT};
use crate::planner::{Arguments, EXAMPLE_HELP, NO_ARGUMENTS};
use crate::prelude::*;

const SLOW_CALL: Duration = Duration::from_secs(1);
const MAX_FAILURES_KEPT: usize = 16;
const MAX_FAILURE_KEPT_BYTES: usize = 64 << 10;
const SERVICE_HELP: &str = "Give the server what it asks for, with --env or --header, or put other arguments under tools.examples.";

rules! {
    gate: SMOKE;
    TOOL_WORKS: "smoke-tool-works", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#calling-tools",
        expects: "A listed tool, given arguments that fit its schema, gives a result or a clear rejection.",
        why: "A model will send just such arguments, and can do nothing with an unhandled exception or a tool that is not there.",
        repair: "Fix the handler. If it cannot work with the arguments, return a result with `isError: true` that says what to change.",
    }
}

pub async fn call_all(cx: &GateContext<'_>, baseline: &mut Baseline) {
    let tools = cx.tools();
    // A tool that changes things is called in one revision only, since a second call may rightly fail.
    let calls_writers = cx.is_first && cx.run.plan.needs_writing_calls();
    for tool in &tools {
        let subject = named("tool", tool.name);
        if let Some(skip_reason) = &tool.skip_reason {
            mark_untested(cx, subject, skip_reason.reason, None, skip_reason.help);
        } else if tool.is_read_only {
            call(cx, baseline, tool, subject).await;
        } else if calls_writers {
            // So that the `reproduce` of what such a call shows asks for the call again.
            let outer = cx.run.store.active_gate();
            cx.run.store.set_active_gate(outer.or(Some(GateId::SMOKE)));
            call(cx, baseline, tool, subject).await;
            cx.run.store.set_active_gate(outer);
        } else if cx.is_first {
            let help = "To call it all the same, add --only smoke.";
            mark_untested(
                cx,
                subject,
                "it writes, and no selected rule is about tools",
                None,
                help,
            );
        }
    }
    let plan = &cx.run.plan;
    let unused_denials = plan.calls.deny.unused();
    for (names, reason) in [
        (
            Vec::from_iter(plan.calls.examples.keys()),
            "in tools.examples, but not listed by the server",
        ),
        (Vec::from_iter(&plan.calls.allowed_names), "allowed, but not listed by the server"),
        (Vec::from_iter(&unused_denials), "denied, but not listed by the server"),
    ] {
        for (name, near) in cx.unlisted(names).filter(|_| cx.is_first) {
            let near = near.map(|near| format!("did you mean {}?", text::quote(near)));
            mark_untested(cx, named("tool", name), reason, near, "Correct the name.");
        }
    }

    if tools.is_empty() && cx.listings.is_incomplete() {
        cx.recorder.not_tested(&TOOL_WORKS, "a list could not be fetched, which is reported above");
    } else if tools.is_empty() {
        cx.recorder.not_applicable(&TOOL_WORKS, "the server has no tools");
    } else {
        let reason = "no tool gave a result; allow one with --allow-tool, or give it arguments under tools.examples";
        cx.recorder.not_tested(&TOOL_WORKS, reason);
        cx.recorder.not_tested(&HAS_CONTENT, reason);
        if tools.iter().any(|tool| tool.definition.get("outputSchema").is_some()) {
            let reason = "no tool with an outputSchema gave a result; allow one with --allow-tool, or give it arguments under tools.examples";
            cx.recorder.not_tested_all(&[&STRUCTURED_PRESENT, &STRUCTURED_CONFORMS], reason);
        }
    }
}

async fn call(cx: &GateContext<'_>, baseline: &mut Baseline, tool: &Tool<'_>, subject: String) {
    let Arguments { cases, is_from_user } = match cx.arguments(tool.name, tool.definition) {
        Ok(arguments) => arguments,
        Err(why) => return mark_untested(cx, subject, NO_ARGUMENTS, Some(why), EXAMPLE_HELP),
    };
    cx.step(&format!("calling {}", tool.name));
    for arguments in cases {
        let Some(mut tap) = cx.session.client().await.map(|client| client.tap()) else {
            return mark_unreached(cx, subject);
        };
        let Some(exchange) = cx.call_tool(tool, &arguments).await else {
            return mark_unreached(cx, subject);
        };
        if exchange.elapsed > SLOW_CALL {
            baseline.slow_tools.insert(tool.name.to_owned());
        }
        if tool.is_read_only && tool.definition["execution"]["taskSupport"] != "required" {
            baseline.behavior.learn(tool.name, &arguments, &exchange, &tap.so_far());
        }
        call_outcome::wait_for_traceback(&exchange).await;
        for (_, gate) in cx.run.plan.planned() {
            gate.observe_first_call(cx, tool, &arguments, &exchange);
        }
        match exchange.result() {
            Some(result) if result["resultType"] == "input_required" => {
                mark_untested(
                    cx,
                    subject.clone(),
                    "asks for input that mcpassay cannot give",
                    None,
                    "Try it in a real host.",
                );
            }
            Some(_) if call_outcome::is_success(&exchange) => {
                cx.recorder.pass(&TOOL_WORKS);
                cx.run.store.tested(GateId::SMOKE, subject.clone());
                if !exchange.sent.allows_task() {
                    baseline.working_calls.push((tool.name.to_owned(), arguments));
                }
            }
            None if matches!(exchange.failure(), Some(Failure::Unfinished(_))) => mark_untested(
                cx,
                subject.clone(),
                "ran as a task that gave no result",
                Some(format!("the server {}", exchange.outcome())),
                "Fix any errors above. If the work takes long, raise --timeout.",
            ),
            _ => check_failure(cx, baseline, tool, subject.clone(), &exchange, is_from_user),
        }
    }
}

fn check_failure(
    cx: &GateContext,
    baseline: &mut Baseline,
    tool: &Tool,
    subject: String,
    exchange: &Exchange,
    is_example: bool,
) {
    let diagnosis = Diagnosis::of(exchange);
    // The passive rules report a crash or a silence.
    if diagnosis.failure_kind == FailureKind::Unanswered {
        return cx.run.store.tested(GateId::SMOKE, subject);
    }
    let (outcome, pointer) = match exchange.result() {
        Some(_) => (call_outcome::tool_error(exchange), "/result/content"),
        None => (exchange.outcome(), "/error"),
    };
    let outcome = outcome + &diagnosis.remark();
    let draft = |message: String| {
        FindingDraft::new(&subject, message)
            .exchange(exchange, pointer)
            .evidence(diagnosis.evidence())
    };
    let (is_disowned, is_disguised) = (call_outcome::is_disowned(exchange), exchange.has_worked());
    let mut remember = || {
        let failed = &mut baseline.failed_calls;
        let is_small =
            exchange.message().is_none_or(|reply| reply.raw.len() <= MAX_FAILURE_KEPT_BYTES);
        if is_small && failed.len() < MAX_FAILURES_KEPT && !is_denied(exchange) && !is_disguised {
            failed.push(exchange.clone());
        }
    };
    let severity = call_outcome::failure_severity(exchange, &diagnosis, tool.is_read_only);
    let has_arguments = exchange.sent.params()["arguments"] != json!({});
    let draft = match severity {
        _ if is_disowned => draft(format!("the tool is listed, but the server {outcome}"))
            .help("Serve every tool that you list, under exactly the listed name."),
        _ if is_example && !is_denied(exchange) => {
            draft(format!("given its arguments from tools.examples, the tool {outcome}"))
                .help("Fix the tool, or the example if that is out of date.")
                .at_most_if(is_disguised && severity != Some(Severity::Error), Severity::Warning)
        }
        Some(severity) if has_arguments => {
            draft(format!("given valid arguments, the tool {outcome}")).at_most(severity)
        }
        Some(severity) => {
            draft(format!("the tool needs no arguments, but it {outcome}")).at_most(severity)
        }
        None => {
            remember();
            let CallOutcome::Rejected { reason, lacks_service } =
                tool_outcome(exchange, tool.is_read_only)
            else {
                return;
            };
            let (why, help) = match () {
                () if lacks_service => ("needs something that this run lacks", SERVICE_HELP),
                () if has_arguments => ("rejected the generated arguments", EXAMPLE_HELP),
                () => ("rejected a call without arguments", EXAMPLE_HELP),
            };
            return mark_untested(cx, subject, why, Some(reason), help);
        }
    };
    if !cx.recorder.wants(&TOOL_WORKS) && !is_disowned {
        remember();
    }
    cx.recorder.fail(&TOOL_WORKS, draft);
    cx.run.store.tested(GateId::SMOKE, subject);
}
