//! Recognising an unhandled exception in a reply or on stderr, and telling one from another.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcpassay_model::security::find_frames;
use mcpassay_wire::{Exchange, code};
use regex::bytes::{Regex, RegexBuilder};

use super::NO_INTERNAL_ERROR;
use super::symptom::{Symptom, leaves};
use crate::prelude::*;
use crate::smoke::refusal::{self, BUG, Setback};

/// Of one text. A stack trace shows itself long before this.
const LONGEST_READ: usize = 16_000;
/// A shorter argument cannot hold any of the words that we look for.
const SHORTEST_ECHO: usize = 8;

/// The file and line in a frame, the rest of which may hold the arguments.
static PLACE: LazyLock<Option<Regex>> =
    LazyLock::new(|| compile(r#"[^\s/\\"(]+(", line |\.[A-Za-z]{1,6}(:line |:|\())\d+"#));

/// What runtimes say when unusual values reach code that did not expect them.
static MISHAP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compile(concat!(
        r"division by zero|modulo by zero|index out of (range|bounds)|unsupported operand type|is not iterable",
        r"|is not subscriptable|not supported between instances|codec can't (en|de)code|invalid literal for int",
        r"|maximum recursion depth|Maximum call stack size|Invalid (array|string) length|Invalid count value",
        r"|too large to convert to|Cannot set propert(y|ies) of|Cannot convert undefined or null",
    ))
});

/// Authors throw some of these on purpose, so they count only where the words are no refusal.
static CLASS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compile(concat!(
        r"\b(Type|Range|Key|Index|Attribute|Name|UnboundLocal|ZeroDivision|Overflow|Recursion|Memory|Assertion",
        r"|Runtime|Unicode[A-Za-z]*)Error\b|\b(IndexOutOf[A-Za-z]+|Arithmetic|ClassCast)Exception\b",
    ))
});

fn compile(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).unicode(false).build().ok()
}

fn first(pattern: &Option<Regex>, text: &str) -> Option<String> {
    Some(String::from_utf8_lossy(pattern.as_ref()?.find(text.as_bytes())?.as_bytes()).into_owned())
}

/// The lines of source that a stack trace names, without their folders. Empty if there is no trace.
pub fn frames(text: &str) -> String {
    let places = find_frames(text).into_iter().filter_map(|frame| first(&PLACE, &text[frame]));
    Vec::from_iter(places.collect::<BTreeSet<_>>()).join(" ")
}

/// For an error, or a result with `isError`. Its key has only words of the runtime's, never of the arguments.
pub fn symptom(exchange: &Exchange, arguments: &Value, is_valid: bool) -> Option<Symptom> {
    let words = own_words(exchange, arguments);
    let (is_error, setback) = (exchange.error().is_some(), refusal::classify(exchange));
    let is_internal = exchange.error_code() == Some(code::INTERNAL_ERROR);
    let is_refusal = matches!(setback, Setback::Refused | Setback::Unavailable);
    let (frames, class) = (frames(&words), first(&CLASS, &words));
    // An author may well write "division by zero" under the code for bad arguments.
    let mishap =
        first(&MISHAP, &words).filter(|_| exchange.error_code() != Some(code::INVALID_PARAMS));
    let is_deliberate = |phrase: &String| {
        phrase.ends_with("by zero")
            && !is_internal
            && class.is_none()
            && !words.contains("executing tool")
    };
    // Without a frame, this alternative of the smoke gate's is as likely to be a time of day.
    let bug = first(&BUG, &words).filter(|phrase| !phrase.starts_with('\n'));
    let phrase = bug.map(|phrase| phrase.split(' ').take(3).collect::<Vec<_>>().join(" "));
    let phrase = phrase.or(mishap.filter(|phrase| !is_deliberate(phrase)));
    let lower = words.to_lowercase();
    let says_internal = lower.contains("internal error") || lower.contains("internal server error");

    let is_certain = match &setback {
        _ if !frames.is_empty() => true,
        // SDKs wrap any exception in `isError`, and the tool may only be quoting someone else's.
        _ if phrase.is_some() => is_error,
        _ if is_refusal => return None,
        _ if class.is_some() => is_error,
        _ if says_internal => is_error && is_valid,
        // Some SDKs give this code to whatever a handler throws, so it may be a refusal of what is invalid.
        _ if is_internal && is_valid => words.trim().is_empty(),
        _ => return None,
    };
    let what = match exchange.result() {
        Some(_) => refusal::tool_error(exchange),
        None => exchange.outcome(),
    };
    let key = format!("{} {} {frames}", class.unwrap_or_default(), phrase.unwrap_or_default());
    let trace = if frames.is_empty() { "" } else { ", with a stack trace" };
    Some(Symptom {
        is_distinct: !frames.is_empty(),
        mark: if is_error { "/error" } else { "/result/content" }.to_owned(),
        ..Symptom::new(&NO_INTERNAL_ERROR, &key, format!("the server {what}{trace}"))
            .milder_if(!is_certain, Severity::Warning)
    })
}

/// All the text of a failure, without what it only repeats of our arguments.
fn own_words(exchange: &Exchange, arguments: &Value) -> String {
    let parts = exchange.error().map(leaves).unwrap_or_else(|| {
        let blocks = exchange.result().and_then(|result| result["content"].as_array());
        blocks.into_iter().flatten().map(|block| &block["text"]).collect()
    });
    let texts = parts.iter().filter_map(|part| part.as_str()).take(64);
    let mut words =
        texts.map(|part| text::shorten(part, LONGEST_READ)).collect::<Vec<_>>().join("\n");
    if words.contains('\\') {
        // A trace inside JSON inside a text block.
        words = words.replace("\\n", "\n").replace("\\\"", "\"");
    }
    for echo in leaves(arguments).iter().filter_map(|leaf| leaf.as_str()) {
        if echo.len() >= SHORTEST_ECHO && words.contains(echo) {
            words = words.replace(echo, "");
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::frames;

    #[test]
    fn frames_name_lines_of_source_and_nothing_else() {
        let python = "Traceback:\n  File \"/srv/app/server.py\", line 12, in add\nKeyError: 'a'";
        assert_eq!(frames(python), "server.py\", line 12");
        let node = "Error: x\n    at run (/srv/a.js:3:9)\n    at tick (node:internal/queues:95:5)";
        assert_eq!(frames(node), "a.js:3");
        assert_eq!(frames("The shop opens\n  at 10:30"), "");
        assert_eq!(frames("File \"<string>\", line 1\nSyntaxError"), "");
    }
}
