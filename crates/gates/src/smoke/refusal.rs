//! Telling an honest refusal from a failure.

use std::sync::LazyLock;

use mcpassay_wire::{Exchange, code};
use regex::bytes::{Regex, RegexBuilder};

use crate::prelude::*;
use crate::survey::is_denied;

/// What runtimes print for a bug, as opposed to what an author writes for a user.
pub static BUG: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = concat!(
        r"Traceback \(most recent call last\)|\n\s+at .+:\d+|panicked at |goroutine \d+ \[|nil pointer dereference",
        r"|NullPointerException|NullReferenceException|Cannot read propert(y|ies) .*(undefined|null)|Cannot destructure property",
        r"|is not a function|ReferenceError|' is not defined|'NoneType' object|object has no attribute|list index out of range",
        r"|unsupported operand type|required positional argument|unexpected keyword argument|is not (iterable|subscriptable|callable)",
    );
    RegexBuilder::new(pattern).unicode(false).build().ok()
});

/// How runtimes name an exception that may be a bug, or a crude way of refusing.
const EXCEPTIONS: [&str; 8] = [
    "TypeError",
    "KeyError",
    "IndexError",
    "AttributeError",
    "NameError",
    "SyntaxError",
    "RangeError",
    "ZeroDivisionError",
];

const REFUSING: &[&str] = &[
    "invalid",
    "not valid",
    "not found",
    "no such",
    "unknown",
    "not exist",
    "n't exist",
    "missing",
    "required",
    "must ",
    "expected",
    "denied",
    "not allowed",
    "unsupported",
    "outside",
    "validation",
    "enoent",
    "404",
];
const SURROUNDINGS: &[&str] = &[
    "api key",
    "api_key",
    "apikey",
    "token",
    "unauthori",
    "authenticat",
    "authoriz",
    "oauth",
    "credential",
    "forbidden",
    "401",
    "403",
    "not configured",
    "not set",
    "fetch failed",
    "econn",
    "enotfound",
    "getaddrinfo",
    "resolve",
    "resolution",
    "connection",
    "network",
    "rate limit",
];

/// How a request that gave no useful result went.
pub enum Setback {
    /// No reply. The passive rules report that.
    Unanswered,
    /// It needs credentials, a capability or a service that this run lacks.
    Unavailable,
    /// The words read as an objection to the arguments.
    Refused,
    /// The words show an unhandled exception, or say nothing but that.
    Bug,
    /// The words name an exception, though one that bad arguments could cause.
    Exception,
    Unclear,
}

/// What a result with `isError` says, to complete a sentence that begins "the server".
pub fn tool_error(exchange: &Exchange) -> String {
    format!("answered with isError and {}", text::quote(&words(exchange)))
}

/// The error's message, or the text of a result with `isError`.
pub fn words(exchange: &Exchange) -> String {
    let blocks =
        exchange.result().and_then(|result| result["content"].as_array()).into_iter().flatten();
    let message = exchange.error().map(|error| &error["message"]);
    let first =
        message.into_iter().chain(blocks.map(|block| &block["text"])).find_map(Value::as_str);
    text::shorten(first.unwrap_or_default(), 4000).into_owned()
}

pub fn classify(exchange: &Exchange) -> Setback {
    let words = words(exchange);
    // What was asked for is often quoted, and `docs://tokens` says nothing about credentials.
    let params = exchange.sent.params();
    let asked = [&params["uri"], &params["name"]]
        .into_iter()
        .filter_map(Value::as_str)
        .filter(|asked| asked.len() > 3);
    let own = asked.fold(words.clone(), |words, asked| words.replace(asked, "it"));
    let lower = ["unexpected token", "unexpected", "unknown error"]
        .iter()
        .fold(own.to_lowercase(), |words, phrase| words.replace(phrase, "odd"));
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let is_bare = matches!(
        lower.trim().trim_end_matches('.'),
        "" | "internal error" | "internal server error"
    );
    match exchange.error_code() {
        _ if is_denied(exchange) => Setback::Unavailable,
        _ if exchange.reply.is_err() => Setback::Unanswered,
        // The client lacks a capability, or the user must first visit a page.
        Some(code::MISSING_CAPABILITY | code::URL_ELICITATION_REQUIRED) => Setback::Unavailable,
        _ if BUG.as_ref().is_some_and(|bug| bug.is_match(words.as_bytes())) => Setback::Bug,
        Some(code::INTERNAL_ERROR) if is_bare => Setback::Bug,
        Some(code::RESOURCE_NOT_FOUND) => Setback::Refused,
        _ if mentions(SURROUNDINGS) => Setback::Unavailable,
        Some(code::INVALID_PARAMS) => Setback::Refused,
        _ if EXCEPTIONS.iter().any(|name| words.contains(&format!("{name}:"))) => {
            Setback::Exception
        }
        _ if mentions(REFUSING) => Setback::Refused,
        _ => Setback::Unclear,
    }
}

/// Whether the words, whatever the code, blame what was asked for.
pub fn objects_to_request(exchange: &Exchange) -> bool {
    let words = words(exchange).to_lowercase();
    REFUSING.iter().any(|phrase| words.contains(phrase))
}

/// What happened, as the detail of something that was not tested.
pub fn detail(exchange: &Exchange) -> Option<String> {
    let words = words(exchange);
    Some(if words.is_empty() {
        format!("the server {}", exchange.outcome())
    } else {
        text::shorten(&words, 200).into_owned()
    })
}
