//! One call to each tool that may be called.

use mcpassay_model::Gate;
use mcpassay_wire::{Exchange, Failure, code};

use super::refusal::{self, Setback};
use super::{leave_unreached, leave_untested};
use crate::fault::named;
use crate::passive::shapes::tool_results::{HAS_CONTENT, STRUCTURED_CONFORMS, STRUCTURED_PRESENT};
use crate::prelude::*;
use crate::visit::{Tool, Visit};

const MOST_FAILURES_KEPT: usize = 16;
const LARGEST_FAILURE_KEPT: usize = 64 << 10;
pub const EXAMPLE_HELP: &str = "Put arguments that work under tools.examples in mcpassay.yaml.";

rules! {
    gate: Smoke;
    TOOL_WORKS: "smoke-tool-works", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#calling-tools",
        expects: "A listed tool, given arguments that fit its schema, gives a result or an honest refusal.",
        why: "A model will send just such arguments, and can do nothing with an unhandled exception or a tool that is not there.",
        repair: "Mend the handler. Where it cannot serve the arguments, return a result with `isError: true` that says what to change.",
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The user's `tools.examples`.
    User,
    /// The schema's own examples and defaults, or no arguments at all.
    Schema,
    Invented,
}

pub async fn call_all(visit: &Visit<'_>) {
    let tools = visit.tools();
    for tool in &tools {
        let subject = named("tool", tool.name);
        if let Some(ban) = &tool.ban {
            leave_untested(visit, subject, ban.reason, None, ban.help);
        } else if tool.is_read_only || visit.is_first {
            // A tool that changes things is called in one revision only, since a second call may rightly fail.
            call(visit, tool, subject).await;
        }
    }
    let plan = &visit.run.plan;
    let unused_denials = plan.calls.deny.unused();
    for (names, reason) in [
        (
            Vec::from_iter(plan.examples.tools.keys()),
            "in tools.examples, but not listed by the server",
        ),
        (Vec::from_iter(&plan.calls.allowed_names), "allowed, but not listed by the server"),
        (Vec::from_iter(&unused_denials), "denied, but not listed by the server"),
    ] {
        for (name, near) in visit.unlisted(names).filter(|_| visit.is_first) {
            let near = near.map(|near| format!("did you mean {}?", text::quote(near)));
            leave_untested(visit, named("tool", name), reason, near, "Correct the name.");
        }
    }

    if tools.is_empty() && visit.offer.is_incomplete() {
        visit.sheet.not_tested(&TOOL_WORKS, "a list could not be fetched, which is reported above");
    } else if tools.is_empty() {
        visit.sheet.not_applicable(&TOOL_WORKS, "the server has no tools");
    } else {
        let reason = "no tool gave a result; allow one with --allow-tool, or give it arguments under tools.examples";
        visit.sheet.not_tested(&TOOL_WORKS, reason);
        visit.sheet.not_tested(&HAS_CONTENT, reason);
        if tools.iter().any(|tool| tool.definition.get("outputSchema").is_some()) {
            let reason = "no tool with an outputSchema gave a result; allow one with --allow-tool, or give it arguments under tools.examples";
            visit.sheet.leave_all(&[&STRUCTURED_PRESENT, &STRUCTURED_CONFORMS], reason);
        }
    }
}

async fn call(visit: &Visit<'_>, tool: &Tool<'_>, subject: String) {
    let examples =
        visit.run.plan.examples.tools.get(tool.name).filter(|examples| !examples.is_empty());
    let (cases, source) = match examples {
        Some(examples) => (examples.clone(), Source::User),
        None => match visit.run.sandbox.arguments_for(tool.name, &tool.definition["inputSchema"]) {
            Ok(example) => (
                vec![example.value],
                if example.invented { Source::Invented } else { Source::Schema },
            ),
            Err(why) => {
                return leave_untested(
                    visit,
                    subject,
                    "no arguments could be generated",
                    Some(why),
                    EXAMPLE_HELP,
                );
            }
        },
    };
    visit.step(&format!("calling {}", tool.name));
    for arguments in cases {
        let Some(exchange) = visit.call_tool(tool, &arguments).await else {
            return leave_unreached(visit, subject);
        };
        crate::lint::observe(visit, tool, &arguments, &exchange);
        match exchange.result() {
            Some(result) if result["resultType"] == "input_required" => {
                leave_untested(
                    visit,
                    subject.clone(),
                    "asks for input that mcpassay cannot give",
                    None,
                    "Try it in a real host.",
                );
            }
            Some(result) if result["isError"] != true => {
                visit.sheet.pass(&TOOL_WORKS);
                visit.run.ledger.tested(Gate::Smoke, subject.clone());
                if !exchange.sent.allows_task() {
                    visit.working_calls.borrow_mut().push((tool.name.to_owned(), arguments));
                }
            }
            None if matches!(exchange.failure(), Some(Failure::Unfinished(_))) => leave_untested(
                visit,
                subject.clone(),
                "ran as a task that gave no result",
                Some(format!("the server {}", exchange.outcome())),
                "Mend any faults above. If the work takes long, raise --timeout.",
            ),
            _ => judge_setback(visit, tool, subject.clone(), &exchange, source),
        }
    }
}

fn judge_setback(visit: &Visit, tool: &Tool, subject: String, exchange: &Exchange, source: Source) {
    let (outcome, pointer) = match exchange.result() {
        Some(_) => (refusal::tool_error(exchange), "/result/content"),
        None => (exchange.outcome(), "/error"),
    };
    let fault = |message: String| Fault::new(&subject, message).exchange(exchange, pointer);
    let is_internal = exchange.error_code() == Some(code::INTERNAL_ERROR);
    let remember = || {
        let mut failed = visit.failed_calls.borrow_mut();
        let is_small =
            exchange.message().is_none_or(|reply| reply.raw.len() <= LARGEST_FAILURE_KEPT);
        if is_small && failed.len() < MOST_FAILURES_KEPT && !crate::survey::is_denied(exchange) {
            failed.push(exchange.clone());
        }
    };
    let fault = match refusal::classify(exchange) {
        Setback::Unanswered => return visit.run.ledger.tested(Gate::Smoke, subject),
        _ if is_disowned(tool, exchange) => {
            fault(format!("the tool is listed, but the server {outcome}"))
                .help("Serve every tool that you list, under exactly the listed name.")
        }
        _ if source == Source::User && !crate::survey::is_denied(exchange) => {
            fault(format!("given its arguments from tools.examples, the tool {outcome}"))
                .help("Mend the tool, or the example if that is out of date.")
        }
        // SDKs wrap any exception in `isError`, and the tool may only be quoting someone else's.
        Setback::Bug => fault(format!("given valid arguments, the tool {outcome}"))
            .milder_if(exchange.result().is_some(), Severity::Warning),
        Setback::Exception => fault(format!("given valid arguments, the tool {outcome}"))
            .milder_if(
                exchange.result().is_some() || source == Source::Invented,
                Severity::Warning,
            ),
        Setback::Unclear if is_internal => {
            fault(format!("given valid arguments, the tool {outcome}"))
                .milder_if(source == Source::Invented, Severity::Warning)
        }
        Setback::Unavailable => {
            remember();
            let help = "Give the server what it asks for, with --env or --header, or put other arguments under tools.examples.";
            return leave_untested(
                visit,
                subject,
                "needs something that this run lacks",
                refusal::detail(exchange),
                help,
            );
        }
        Setback::Refused | Setback::Unclear => {
            remember();
            return leave_untested(
                visit,
                subject,
                if exchange.sent.params()["arguments"] == json!({}) {
                    "refused a call without arguments"
                } else {
                    "refused the generated arguments"
                },
                refusal::detail(exchange),
                EXAMPLE_HELP,
            );
        }
    };
    if !visit.sheet.wants(&TOOL_WORKS) && !is_disowned(tool, exchange) {
        remember();
    }
    visit.sheet.fail(&TOOL_WORKS, fault);
    visit.run.ledger.tested(Gate::Smoke, subject);
}

/// Whether the server says that it has no such tool, or no `tools/call` at all.
fn is_disowned(tool: &Tool, exchange: &Exchange) -> bool {
    let lower = refusal::words(exchange).to_lowercase();
    let spaced = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_-/".contains(c));
        format!(" {} ", words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
    };
    let (words, name) = (spaced(&lower), spaced(&tool.name.to_lowercase()));
    let before =
        ["unknown tool", "no such tool", "tool not found", "no tool named", "method not found"];
    let is_named = before.iter().any(|phrase| words.contains(&format!(" {phrase}{name}")))
        || ["not found", "does not exist", "is unknown"]
            .iter()
            .any(|phrase| words.contains(&format!(" tool{name}{phrase} ")));
    // A tool that passes on our refusal of its own request says "method not found" too, but in a result.
    let is_bare = before.contains(&words.trim()) && exchange.error().is_some();
    is_named
        || is_bare
        || exchange.error_code() == Some(code::METHOD_NOT_FOUND) && words.contains(" tools/call ")
}
