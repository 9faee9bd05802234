//! What came of a call: a success, a rejection, a missing service, or a failure of the tool.

mod diagnosis;
mod disguised;
mod traceback;
mod wording;

use mcpassay_wire::{Exchange, Failure, code};

pub use self::diagnosis::{Diagnosis, FailureKind, awaits_traceback, wait_for_traceback};
pub use self::disguised::{is_disguised_failure, is_disguised_rejection};
pub use self::traceback::frames;
pub use self::wording::Pattern;
use crate::prelude::*;

const MAX_REASON: usize = 200;

/// Each `reason` is one short line, with the server's own words.
#[derive(Clone, Debug, PartialEq)]
pub enum CallOutcome {
    Worked,
    Rejected { reason: String, lacks_service: bool },
    Failed { reason: String },
}

/// For a `tools/call` with valid arguments. The exchange's stderr may still grow after its reply:
/// see [`wait_for_traceback`].
pub fn tool_outcome(exchange: &Exchange, is_read_only: bool) -> CallOutcome {
    let rejected =
        |reason: &str| CallOutcome::Rejected { reason: reason.to_owned(), lacks_service: false };
    match exchange.result() {
        _ if exchange.needs_input() => {
            return rejected("it asks for input that mcpassay cannot give");
        }
        Some(result) if result["resultType"] == "task" || result["task"]["taskId"].is_string() => {
            return rejected("it started a task that gave no result");
        }
        _ if is_success(exchange) => return CallOutcome::Worked,
        _ => {}
    }
    let diagnosis = Diagnosis::of(exchange);
    let reason = reason(exchange, &diagnosis);
    match failure_severity(exchange, &diagnosis, is_read_only) {
        Some(_) => CallOutcome::Failed { reason },
        None => CallOutcome::Rejected {
            reason,
            lacks_service: diagnosis.failure_kind == FailureKind::Unavailable,
        },
    }
}

/// Whether a tool has failed on valid arguments: an error if that is proven, and a warning if it is likely.
pub fn failure_severity(
    exchange: &Exchange,
    found: &Diagnosis,
    is_read_only: bool,
) -> Option<Severity> {
    let arguments = exchange.sent.params()["arguments"].as_object();
    // Such a call has no argument to object to, and no change that could be rejected.
    let is_bare_read = is_read_only && arguments.is_none_or(serde_json::Map::is_empty);
    match found.failure_kind {
        FailureKind::Unanswered => matches!(
            exchange.failure(),
            Some(
                Failure::Exited(_)
                    | Failure::TimedOut { .. }
                    | Failure::Broken(_)
                    | Failure::NoReply(_)
            )
        )
        .then_some(Severity::Error),
        _ if is_disowned(exchange) => Some(Severity::Error),
        FailureKind::Bug if found.is_proven => Some(Severity::Error),
        FailureKind::Bug | FailureKind::Exception => Some(Severity::Warning),
        FailureKind::Unclear
            if is_bare_read && (found.is_vague || wording::FAILED.matches(&found.text)) =>
        {
            // The SDK may have masked a missing key, in a log that we cannot see.
            let is_masked = found.logged.is_none() && wording::SDK_PREFIX.matches(&found.text);
            Some(if found.is_vague && !is_masked { Severity::Error } else { Severity::Warning })
        }
        FailureKind::Unclear | FailureKind::Refused | FailureKind::Unavailable => None,
    }
}

/// A result that neither has `isError` nor reports a failure in its text.
pub fn is_success(exchange: &Exchange) -> bool {
    exchange.has_worked() && !is_disguised_failure(exchange)
}

pub fn classify(exchange: &Exchange) -> FailureKind {
    Diagnosis::of(exchange).failure_kind
}

/// Whether the server says that it has no such tool, or no `tools/call` at all.
pub fn is_disowned(exchange: &Exchange) -> bool {
    let lower = words(exchange).to_lowercase();
    let name = exchange.sent.params()["name"].as_str().unwrap_or_default();
    let spaced = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_-/".contains(c));
        format!(" {} ", words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
    };
    let (words, name) = (spaced(&lower), spaced(&name.to_lowercase()));
    let before =
        ["unknown tool", "no such tool", "tool not found", "no tool named", "method not found"];
    let is_named = before.iter().any(|phrase| words.contains(&format!(" {phrase}{name}")))
        || ["not found", "does not exist", "is unknown"]
            .iter()
            .any(|phrase| words.contains(&format!(" tool{name}{phrase} ")));
    // A tool that passes on our rejection of its own request says "method not found" too, but in a result.
    let is_bare = before.contains(&words.trim()) && exchange.error().is_some();
    is_named
        || is_bare
        || exchange.error_code() == Some(code::METHOD_NOT_FOUND) && words.contains(" tools/call ")
}

/// What a failed result says, to complete a sentence that begins "the server".
pub fn tool_error(exchange: &Exchange) -> String {
    let said = text::quote(&words(exchange));
    match exchange.is_tool_error() {
        true => format!("answered with isError and {said}"),
        false => format!("answered with {said}"),
    }
}

/// The error's message, or the first text of a result.
pub fn words(exchange: &Exchange) -> String {
    let blocks =
        exchange.result().and_then(|result| result["content"].as_array()).into_iter().flatten();
    let message = exchange.error().map(|error| &error["message"]);
    let first =
        message.into_iter().chain(blocks.map(|block| &block["text"])).find_map(Value::as_str);
    text::shorten(first.unwrap_or_default(), 4000).into_owned()
}

/// Whether the words, whatever the code, blame what was asked for.
pub fn objects_to_request(exchange: &Exchange) -> bool {
    wording::REJECTION.matches(&words(exchange))
}

/// What happened, as the detail of something that was not tested.
pub fn detail(exchange: &Exchange) -> Option<String> {
    Some(reason(exchange, &Diagnosis::of(exchange)))
}

fn reason(exchange: &Exchange, diagnosis: &Diagnosis) -> String {
    let said = words(exchange);
    let reason = match &diagnosis.logged {
        _ if said.trim().is_empty() && !diagnosis.text.trim().is_empty() => diagnosis.text.clone(),
        _ if said.trim().is_empty() => {
            format!("the server {}{}", exchange.outcome(), diagnosis.remark())
        }
        Some(logged) if !said.contains(&logged.message) || logged.message.is_empty() => {
            format!("{} ({})", text::shorten(&said, MAX_REASON / 2), logged.summary())
        }
        _ => said,
    };
    text::shorten(&Vec::from_iter(reason.split_whitespace()).join(" "), MAX_REASON).into_owned()
}

fn argument_strings(exchange: &Exchange) -> Vec<&str> {
    leaves(&exchange.sent.params()["arguments"]).into_iter().filter_map(Value::as_str).collect()
}

/// Every value that is neither an array nor an object.
pub fn leaves(value: &Value) -> Vec<&Value> {
    let (mut leaves, mut rest) = (Vec::new(), vec![value]);
    while let Some(value) = rest.pop() {
        match value {
            Value::Array(items) => rest.extend(items.iter().rev()),
            Value::Object(members) => rest.extend(members.values().rev()),
            leaf => leaves.push(leaf),
        }
    }
    leaves
}
