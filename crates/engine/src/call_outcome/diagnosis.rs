//! Why a request failed, from its reply and from what the server logged during it.

use std::time::Duration;

use mcpassay_wire::{Exchange, code};

use super::traceback::{Thrower, Traceback, frames};
use super::wording::{self, Pattern};
use super::{argument_strings, leaves, words};
use crate::listing::is_denied;
use crate::prelude::*;

/// Of one text. A stack trace shows itself long before this.
const MAX_TEXT: usize = 16_000;
/// A shorter argument cannot hold any of the phrases that we look for.
const MIN_ECHO: usize = 8;
/// How long after its reply a call's traceback may still arrive, in steps.
const LOG_WAIT_STEP: Duration = Duration::from_millis(10);
const LOG_WAIT_STEPS: usize = 20;

/// Python throws these for a mistake in the code.
static PROGRAMMING_ERROR: Pattern = Pattern::new(concat!(
    r"^((Type|Key|Index|Attribute|Name|UnboundLocal|ZeroDivision|Recursion|Overflow|Import|ModuleNotFound)Error",
    r"|StopIteration|panic)$",
));
/// Before a runtime's words, these show that the tool may be passing on someone else's exception.
static QUOTING: Pattern = Pattern::new(
    r"(?i)\n|\b(api|http|upstream|remote|respon\w+|returned|status|script|page|eval\w*|tests?|output|[45]\d\d)\b",
);
static RUNS_CODE: Pattern =
    Pattern::new(r"(?i)eval|exec|script|repl\b|(^|[_-])(run|test|tests)([_-]|$)");
static VARIABLE_NAME: Pattern = Pattern::new(r"^'[A-Z][A-Z0-9]*(_[A-Z0-9]+)+'$");
/// All that is left of a `KeyError` once an SDK has made a message of it.
static BARE_KEY: Pattern = Pattern::new(r"^Error (calling|executing) tool \S+ '[^' ]*'$");

/// How a request that gave no useful result went.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// No reply. The passive rules report that.
    Unanswered,
    /// It needs credentials, a capability or a service that this run lacks.
    Unavailable,
    /// A validation error, or a rejection that the author meant.
    Refused,
    /// An unhandled exception.
    Bug,
    /// An exception that may be a bug, or a crude way of rejecting the arguments.
    Exception,
    Unclear,
}

pub struct Diagnosis {
    pub failure_kind: FailureKind,
    /// For a bug: whether it is surely the server's own, and not one that it quotes.
    pub is_proven: bool,
    /// Neither the reply nor the log says what went wrong.
    pub is_vague: bool,
    /// The exception on stderr, if the verdict rests on it.
    pub logged: Option<Traceback>,
    /// All the text of the reply, without what it repeats of the request.
    pub text: String,
}

impl Diagnosis {
    pub fn of(exchange: &Exchange) -> Self {
        let (text, log) = (own_text(exchange), exchange.stderr.text());
        let is_vague = wording::is_vague(&text);
        let failure_kind = from_reply(exchange, &text, is_vague);
        let is_proven = failure_kind == FailureKind::Bug && is_own_bug(exchange, &text);
        let mut found = Self { failure_kind, is_proven, is_vague, logged: None, text };
        let is_final = is_denied(exchange) || wording::INVALID_INPUT.matches(&found.text);
        match Traceback::find(&log) {
            _ if is_final => {}
            Some(traceback) => found.weigh(exchange, traceback),
            None if (is_vague || failure_kind == FailureKind::Unclear)
                && exchange.reply.is_ok()
                && wording::UNREACHABLE.matches(&log) =>
            {
                (found.failure_kind, found.is_proven) = (FailureKind::Unavailable, false);
            }
            None => {}
        }
        found
    }

    /// A handler may log an exception that it has dealt with, so a reply that explains itself stands.
    fn weigh(&mut self, exchange: &Exchange, traceback: Traceback) {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let message = squeezed(&traceback.message);
        let is_its_reply = self.is_vague
            || !message.is_empty()
                && squeezed(&words(exchange)).contains(&message[..message.floor_char_boundary(60)]);
        let logged = from_traceback(exchange, &traceback);
        self.failure_kind = match (self.failure_kind, logged) {
            (FailureKind::Unanswered, _) => FailureKind::Unanswered,
            (FailureKind::Bug, FailureKind::Unclear) => FailureKind::Bug,
            (FailureKind::Bug, FailureKind::Refused) if !self.is_vague => return,
            _ if is_its_reply => logged,
            (FailureKind::Unclear, FailureKind::Bug) if !wording::FAILED.matches(&self.text) => {
                FailureKind::Exception
            }
            (FailureKind::Unclear, _)
            | (FailureKind::Bug | FailureKind::Exception, FailureKind::Bug) => logged,
            _ => return,
        };
        self.is_proven =
            self.failure_kind == FailureKind::Bug && (self.is_proven || logged == FailureKind::Bug);
        self.is_vague &= wording::is_vague(&traceback.message);
        self.logged = Some(traceback);
    }

    /// The runtime's phrase for the failure, if the reply has one.
    pub fn runtime_phrase(&self) -> Option<String> {
        let start = |phrase: &str| phrase.split(' ').take(3).collect::<Vec<_>>().join(" ");
        let bug = wording::BUG.first(&self.text).map(start);
        bug.or_else(|| wording::UNCHECKED_VALUE.first(&self.text).map(str::to_owned))
    }

    /// The class of exception that the reply names.
    pub fn class(&self) -> Option<&str> {
        wording::EXCEPTION_CLASS.first(&self.text)
    }

    /// Ends a sentence about the reply, if the log says more than it does.
    pub fn remark(&self) -> String {
        let remark = |it: &Traceback| format!(", and logged {}", text::shorten(&it.summary(), 200));
        self.logged.as_ref().map(remark).unwrap_or_default()
    }

    pub fn evidence(&self) -> Option<Evidence> {
        self.logged.as_ref().map(Traceback::evidence)
    }
}

/// Whether a call failed without saying why, so that a traceback may be on its way.
pub fn awaits_traceback(exchange: &Exchange) -> bool {
    let has_failed = exchange.reply.is_ok() && !super::is_success(exchange);
    has_failed && exchange.stderr.is_captured() && {
        let found = Diagnosis::of(exchange);
        let is_terse =
            found.failure_kind == FailureKind::Unclear && wording::FAILED.matches(&found.text);
        found.logged.is_none()
            && found.failure_kind != FailureKind::Unavailable
            && (found.is_vague || is_terse)
    }
}

/// Gives a log that lags behind the reply a moment. True if it explained the failure.
pub async fn wait_for_traceback(exchange: &Exchange) -> bool {
    for step in 0..LOG_WAIT_STEPS {
        if !awaits_traceback(exchange) {
            return step > 0;
        }
        tokio::time::sleep(LOG_WAIT_STEP).await;
    }
    false
}

fn from_reply(exchange: &Exchange, text: &str, is_vague: bool) -> FailureKind {
    let has_trace = || !frames(text).is_empty();
    let is_unchecked = || {
        // An author may well write "division by zero".
        let is_wrapped = wording::SDK_PREFIX.matches(text)
            || wording::EXCEPTION_CLASS.matches(text)
            || exchange.error_code() == Some(code::INTERNAL_ERROR);
        wording::UNCHECKED_VALUE
            .first(text)
            .is_some_and(|it| is_wrapped || !it.ends_with("by zero"))
    };
    match exchange.error_code() {
        _ if is_denied(exchange) => FailureKind::Unavailable,
        _ if exchange.reply.is_err() => FailureKind::Unanswered,
        // The client lacks a capability, or the user must first visit a page.
        Some(code::MISSING_CAPABILITY | code::URL_ELICITATION_REQUIRED) => FailureKind::Unavailable,
        _ if wording::INVALID_OUTPUT.matches(text) => FailureKind::Bug,
        _ if wording::INVALID_INPUT.matches(text) => FailureKind::Refused,
        error if has_trace() => match Traceback::find(text).map(|it| from_traceback(exchange, &it))
        {
            Some(FailureKind::Unavailable) => FailureKind::Unavailable,
            Some(failure_kind @ (FailureKind::Refused | FailureKind::Exception))
                if error.is_none() =>
            {
                failure_kind
            }
            _ if error.is_some() || wording::BUG.matches(text) => FailureKind::Bug,
            _ => from_words(text).unwrap_or(FailureKind::Exception),
        },
        _ if wording::BUG.matches(text) => FailureKind::Bug,
        Some(code::INTERNAL_ERROR) if is_vague && !wording::SDK_PREFIX.matches(text) => {
            FailureKind::Bug
        }
        Some(code::RESOURCE_NOT_FOUND) => FailureKind::Refused,
        error => match from_words(text) {
            Some(FailureKind::Unavailable) => FailureKind::Unavailable,
            _ if error == Some(code::INVALID_PARAMS) => FailureKind::Refused,
            _ if is_unchecked() => FailureKind::Exception,
            Some(failure_kind) => failure_kind,
            None if wording::EXCEPTION_CLASS.matches(text) || BARE_KEY.matches(text) => {
                FailureKind::Exception
            }
            None => FailureKind::Unclear,
        },
    }
}

fn from_words(text: &str) -> Option<FailureKind> {
    let text = wording::MISLEADING.remove(text);
    if wording::UNREACHABLE.matches(&text) || wording::LACKING.matches(&text) {
        Some(FailureKind::Unavailable)
    } else {
        wording::REJECTION.matches(&text).then_some(FailureKind::Refused)
    }
}

fn from_traceback(exchange: &Exchange, traceback: &Traceback) -> FailureKind {
    let Traceback { class, message, origin, .. } = traceback;
    let (summary, is_echo) = (traceback.summary(), names_argument(exchange, message));
    let is_variable = || VARIABLE_NAME.matches(message) || traceback.excerpt.contains("environ");
    if class == "KeyError" && !is_echo && is_variable() {
        return FailureKind::Unavailable;
    }
    let is_bug = wording::BUG.matches(&summary)
        || wording::INVALID_OUTPUT.matches(message)
        || *origin == Thrower::Runtime && PROGRAMMING_ERROR.matches(class);
    if is_bug {
        // The code in an argument may have thrown it, or a missing service may have led to it.
        let is_doubtful = is_echo && class != "KeyError" || traceback.is_unreachable;
        return if is_doubtful { FailureKind::Exception } else { FailureKind::Bug };
    }
    match (from_words(&summary), origin) {
        _ if traceback.is_unreachable => FailureKind::Unavailable,
        (Some(FailureKind::Unavailable), _) => FailureKind::Unavailable,
        (_, Thrower::Runtime | Thrower::Unknown) if wording::UNCHECKED_VALUE.matches(message) => {
            FailureKind::Exception
        }
        (Some(failure_kind), _) => failure_kind,
        _ if wording::is_vague(message) && *origin != Thrower::Runtime => FailureKind::Unclear,
        (_, Thrower::Author) if matches!(class.as_str(), "RuntimeError" | "Exception") => {
            FailureKind::Unclear
        }
        (_, Thrower::Author) => FailureKind::Refused,
        // A parser that is written in C has no `raise` to show.
        (_, Thrower::Runtime) if is_echo || class == "ValueError" => FailureKind::Refused,
        (_, Thrower::Runtime) => FailureKind::Exception,
        (_, Thrower::Unknown) => FailureKind::Unclear,
    }
}

/// SDKs turn any exception into a result with `isError`, where a tool may also quote someone else's.
fn is_own_bug(exchange: &Exchange, text: &str) -> bool {
    if exchange.error().is_some() || wording::INVALID_OUTPUT.matches(text) {
        return true;
    }
    let name = exchange.sent.params()["name"].as_str().unwrap_or_default();
    let before = wording::BUG.range(text).and_then(|found| text.get(..found.start));
    let lead_in = before.map(|before| before.rsplit_once([':', '\n']).map_or("", |(it, _)| it));
    lead_in.is_some_and(|lead_in| !QUOTING.matches(lead_in.trim()))
        && !RUNS_CODE.matches(name)
        && !names_argument(exchange, &words(exchange))
        && !wording::UNREACHABLE.matches(&exchange.stderr.text())
}

/// Whether a message has the value of an argument as a word of its own.
fn names_argument(exchange: &Exchange, message: &str) -> bool {
    let is_named = |given: &&str| {
        let is_word = |(at, _): (usize, &str)| {
            let is_inside = |c: char| c.is_alphanumeric() || c == '_';
            !message[..at].ends_with(is_inside)
                && !message[at + given.len()..].starts_with(is_inside)
        };
        given.len() > 2 && message.match_indices(given).any(is_word)
    };
    argument_strings(exchange).iter().any(is_named)
}

fn own_text(exchange: &Exchange) -> String {
    let parts = exchange.error().map(leaves).unwrap_or_else(|| {
        let result = exchange.result().unwrap_or(&Value::Null);
        let blocks = result["content"].as_array().into_iter().flatten();
        let texts: Vec<_> = blocks.filter_map(|block| block.get("text")).collect();
        if texts.is_empty() { leaves(&result["structuredContent"]) } else { texts }
    });
    let texts = parts.iter().filter_map(|part| part.as_str()).take(64);
    let mut text = Vec::from_iter(texts.map(|part| text::shorten(part, MAX_TEXT))).join("\n");
    if text.contains('\\') {
        // A trace inside JSON inside a text block.
        text = text.replace("\\n", "\n").replace("\\\"", "\"");
    }
    for echo in argument_strings(exchange).into_iter().filter(|echo| echo.len() >= MIN_ECHO) {
        if text.contains(echo) {
            text = text.replace(echo, "");
        }
    }
    // What was asked for is often quoted, and `docs://tokens` says nothing about credentials.
    let params = exchange.sent.params();
    let asked = [&params["uri"], &params["name"]].into_iter().filter_map(Value::as_str);
    asked.fold(text, |text, asked| match asked.bytes().all(|byte| byte.is_ascii_lowercase()) {
        // A name such as `read` is also a word of "Cannot read properties".
        true => {
            text.replace(&format!("'{asked}'"), "'it'").replace(&format!("tool {asked}"), "tool it")
        }
        false => text.replace(asked, "it"),
    })
}
