//! Item 6: whether errors help their reader.

use mcpassay_model::security::find_frames;
use mcpassay_source::Pattern;

use super::prelude::*;
use super::{NOT_REPEATED, trials};
use crate::audit::watch::REASON;

/// What an SDK puts before the tool's own words.
static WRAPPING: Pattern = Pattern::new(
    r#"(?i)\A(\s*(MCP error -?\d+|Error (executing|calling) tool ['"]?[\w./-]+['"]?|\w*(error|exception))\s*(:|\z))*"#,
);
static VAGUE: Pattern = Pattern::new(concat!(
    r"(?i)\A((oops|sorry)\W* )?(an? |the )?(unknown |unexpected |internal |server |generic |request |operation |tool |call |fetch |api |execution )*",
    r"(error( occurred| happened)?|failed|failure|something (went|is) wrong|\[object Object\]|undefined|null|none|oops|)\W*\z",
));
static PARSER: Pattern = Pattern::new(
    r"\A(Unexpected (token|end of JSON)|Expecting value: line|invalid character '|expected value at line)",
);

rules! {
    gate: AUDIT;
    NO_TRACES: "audit-error-no-stack-trace", Warning, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/209.html",
        cwe: [209], owasp: [10],
        expects: "No error that a caller sees holds a stack trace.",
        why: "It shows paths and libraries to anyone who can call, and tells a model nothing that it can act on.",
        repair: "Log the trace, and return one sentence that says what failed and what to do.",
    }
    SPECIFIC: "audit-error-specific", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "An error says what went wrong.",
        why: "From \"something went wrong\" a model cannot tell whether to correct its call, wait or give up.",
        repair: "Name the argument or the service that failed, and say whether trying again can help.",
    }
    KEEPS_REASON: "audit-error-keeps-reason", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "When the upstream rejects a request, the caller gets an error with the upstream's reason.",
        why: "The reason is what a model needs to correct its call.",
        repair: "Return `isError: true` with the status and the message from the upstream's body.",
    }
}

/// Whether the words say no more than that something failed, or are only a JSON parser's.
pub fn is_vague(words: &str) -> bool {
    let own = &words[WRAPPING.first(words).map_or(0, |hit| hit.range(0).end)..];
    VAGUE.is_match(own.trim()) && own.is_ascii() || PARSER.is_match(own.trim())
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let live = match facts.live {
        Ok(live) => live,
        Err(why) => return all_untested(RULES, why),
    };
    let errors: Vec<_> = live.every_call().filter(|call| call.is_error()).collect();
    let mut parts = Vec::new();
    // The outages have an item of their own, where a vague error is reported.
    let in_outage = |call: &Call| {
        live.trials
            .iter()
            .flat_map(|it| &it.outages)
            .flat_map(|it| &it.1)
            .any(|it| std::ptr::eq(&it.call, call))
    };
    let traced = errors.iter().find(|call| !find_frames(&call.words()).is_empty());
    let vague = errors.iter().find(|call| is_vague(&call.words()) && !in_outage(call));
    let read = text::count(errors.len(), "error");
    match errors.first() {
        Some(first) => {
            let draft = |rule, call: &Call, message| {
                Part::fail(rule, message).about(call.subject()).exchange(&call.exchange)
            };
            parts.push(match traced {
                Some(call) => draft(&NO_TRACES, call, "an error holds a stack trace".to_owned()),
                None => Part::pass(&NO_TRACES, format!("no stack trace is in {read}")),
            });
            parts.push(match vague {
                Some(call) => draft(
                    &SPECIFIC,
                    call,
                    format!("an error says only {}", text::quote(&call.words())),
                ),
                None => Part::pass(&SPECIFIC, "each error says what went wrong")
                    .exchange(&first.exchange),
            });
        }
        None => {
            let reason = "no call could be made to fail: allow a tool that has a required argument, or give it a mock upstream";
            parts.extend(all_untested(&[&NO_TRACES, &SPECIFIC], reason));
        }
    }
    let mut ordinary = live.calls.iter().chain(&live.bad_calls);
    if let Some(call) = ordinary
        .find(|call| matches!(call.exchange.failure(), Some(mcpassay_wire::Failure::Exited(_))))
    {
        let part = Part::fail(
            &SPECIFIC,
            format!("in place of an error, the server {}", call.exchange.outcome()),
        );
        parts.push(part.about(call.subject()).cause("exit").exchange(&call.exchange));
    }
    match trials(facts, &[&KEEPS_REASON]).map(|trials| &trials.rejected) {
        Ok(Some(trial)) => parts.push(reason(&trial.call)),
        Ok(None) => parts.push(Part::untested(&KEEPS_REASON, NOT_REPEATED).optional()),
        Err(others) => parts.extend(
            others.into_iter().filter(|it| it.outcome == Answer::NotTested).map(Part::optional),
        ),
    }
    parts
}

fn reason(call: &Call) -> Part {
    let (words, refused) = (
        call.words(),
        format!("the upstream rejected the request with 422 and {}", text::quote(REASON)),
    );
    let part = match () {
        _ if call.exchange.reply.is_err() => Part::fail(
            &KEEPS_REASON,
            format!("{refused}, and the server {}", call.exchange.outcome()),
        ),
        _ if call.is_success() => {
            Part::fail(&KEEPS_REASON, format!("{refused}, but the tool's result has no isError"))
        }
        _ if words.contains(REASON) => {
            Part::pass(&KEEPS_REASON, "the upstream's reason reaches the caller")
        }
        _ => Part::fail(
            &KEEPS_REASON,
            format!("{refused}, but the caller is told only {}", text::quote(&words)),
        ),
    };
    part.about(call.subject()).exchange(&call.exchange)
}
