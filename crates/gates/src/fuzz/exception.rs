//! An unhandled exception as a symptom, with a key that tells it from the tool's others.

use mcpassay_engine::call_outcome::{self, Diagnosis, FailureKind, frames};
use mcpassay_engine::prelude::*;
use mcpassay_wire::{Exchange, code};

use super::NO_INTERNAL_ERROR;
use super::failure::FuzzFailure;

/// For a reply that reports a failure. Its key has only words of the runtime's, never of the arguments.
pub fn fuzz_failure(exchange: &Exchange, is_valid: bool) -> Option<FuzzFailure> {
    let found = Diagnosis::of(exchange);
    let (frames, is_error) = (frames(&found.text), exchange.error().is_some());
    let (class, phrase) = (found.class(), found.runtime_phrase());
    let lower = found.text.to_lowercase();
    let says_internal = lower.contains("internal error") || lower.contains("internal server error");
    let is_certain = match found.failure_kind {
        // Whatever its cause, a stack trace does not belong in a reply.
        _ if !frames.is_empty() => true,
        FailureKind::Bug if phrase.is_some() => found.is_proven && (is_valid || is_error),
        FailureKind::Bug => found.is_proven && is_valid,
        FailureKind::Exception => is_error && (class.is_some() || phrase.is_some()),
        FailureKind::Unclear if says_internal => is_error && is_valid,
        // Some SDKs give this code to whatever a handler throws, so it may be a rejection.
        FailureKind::Unclear if exchange.error_code() == Some(code::INTERNAL_ERROR) && is_valid => {
            false
        }
        _ => return None,
    };
    let what = match exchange.result() {
        Some(_) => call_outcome::tool_error(exchange),
        None => exchange.outcome(),
    };
    let is_in_reply = class.is_some() || phrase.is_some() || !frames.is_empty();
    let logged = found.logged.as_ref().filter(|_| !is_in_reply);
    let key = match logged {
        Some(logged) => format!("{} {}", logged.class, logged.place),
        None => format!("{} {} {frames}", class.unwrap_or_default(), phrase.unwrap_or_default()),
    };
    let trace = if frames.is_empty() { found.remark() } else { ", with a stack trace".to_owned() };
    Some(FuzzFailure {
        is_distinct: !frames.is_empty() || logged.is_some_and(|it| !it.place.is_empty()),
        mark: if is_error { "/error" } else { "/result/content" }.to_owned(),
        traceback: found.evidence(),
        ..FuzzFailure::new(&NO_INTERNAL_ERROR, &key, format!("the server {what}{trace}"))
            .at_most_if(!is_certain, Severity::Warning)
    })
}
