//! Reading the exception out of a traceback, as Python, Rich, Node, Java, Go and Rust print it.

use std::collections::BTreeSet;

use mcpassay_model::Origin;
use mcpassay_model::security::find_frames;

use super::wording::{self, Pattern};
use crate::prelude::*;

const PYTHON_HEADER: &str = "Traceback (most recent call last)";
const SHOWN_LINES: usize = 14;
const MAX_MESSAGE_LINES: usize = 8;
/// Rich logs in a column that starts at least here, and cuts a word that is wider than the column.
const RICH_INDENT: usize = 18;
const RICH_NARROWEST_COLUMN: usize = 36;

static COLOUR: Pattern = Pattern::new(r"\x1b\[[0-9;]*m");
/// The file and line in a frame, the rest of which may hold the arguments.
static PLACE: Pattern = Pattern::new(r#"[^\s/\\"(]+(", line |\.[A-Za-z]{1,6}(:line |:|\())\d+"#);
static PYTHON_PLACE: Pattern = Pattern::new(r#"[\w-]+\.py(",line|:)\d+"#);
static PYTHON_EXCEPTION: Pattern =
    Pattern::new(r"^(([\w.]*[A-Z]\w*|\w+\.[\w.]+):( |$)|[\w.]*(Error|Exception|StopIteration)$)");
static RAISE: Pattern = Pattern::new(r"\braise\b");
static NAMED_EXCEPTION: Pattern = Pattern::new(r"\b[\w.$]*(Error|Exception)( \[\w+\])?(: |$)");
static PANIC: Pattern = Pattern::new(r"^panic: |http: panic serving |panic recovered|panicked at ");

#[derive(Clone, Default)]
pub struct Traceback {
    /// Without its module, such as `KeyError`.
    pub class: String,
    pub message: String,
    /// The file and line at which it was thrown.
    pub place: String,
    pub origin: Thrower,
    /// Whether it, or an exception that led to it, is about something that could not be reached.
    pub is_unreachable: bool,
    /// The last frames and the exception.
    pub excerpt: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Thrower {
    /// A `raise` statement.
    Author,
    /// Python itself, or a panic.
    Runtime,
    /// The trace shows no source.
    #[default]
    Unknown,
}

impl Traceback {
    /// The exception that ended the handler: the last one, short of those in which an SDK wraps it.
    pub fn find(text: &str) -> Option<Self> {
        if !text.contains(['\n', '\\']) {
            return None;
        }
        let lines = lines(text);
        let mut all = python(&lines);
        if all.is_empty() {
            all = others(&lines);
        }
        let is_unreachable = all.iter().any(|it| wording::UNREACHABLE.matches(&it.summary()));
        let is_wrapper = |it: &Self| {
            it.class.ends_with("ExceptionGroup")
                || wording::SDK_PREFIX.matches(&it.message)
                || it.origin != Thrower::Runtime && wording::is_vague(&it.message)
        };
        let index = all.iter().rposition(|it| !is_wrapper(it)).unwrap_or(0);
        Some(Self { is_unreachable, ..all.into_iter().nth(index)? })
    }

    /// Such as `KeyError: 'total'`.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.class, self.message).trim_end_matches([':', ' ']).to_owned()
    }

    pub fn evidence(&self) -> Evidence {
        Evidence::excerpt(Origin::Stderr, self.excerpt.as_bytes(), None)
    }
}

/// The lines of source that a stack trace names, without their folders. Empty if there is no trace.
pub fn frames(text: &str) -> String {
    let places = find_frames(text).into_iter().filter_map(|frame| PLACE.first(&text[frame]));
    Vec::from_iter(places.collect::<BTreeSet<_>>()).join(" ")
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// Without colours, JSON escapes, the margin of an exception group, and Rich's cuts within words.
fn lines(text: &str) -> Vec<String> {
    let mut text = COLOUR.remove(text);
    if text.contains("\\n  ") {
        text = text.replace("\\n", "\n").replace("\\\"", "\"");
    }
    let (mut lines, mut cut_at) = (Vec::<String>::new(), None);
    for line in text.lines().map(str::trim_end) {
        let (margin, body) = line.split_at(indent(line));
        let is_continued = cut_at == Some(margin.len());
        let is_cut = margin.len() >= RICH_INDENT
            && body.len() > RICH_NARROWEST_COLUMN
            && body.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'^');
        cut_at = is_cut.then_some(margin.len());
        match (lines.last_mut(), body.strip_prefix("| ").or(body.strip_prefix("+ "))) {
            (Some(last), _) if is_continued => *last += body,
            (_, Some(rest)) => lines.push(format!("{margin}  {rest}")),
            _ => lines.push(line.to_owned()),
        }
    }
    lines
}

fn excerpt(lines: &[String]) -> String {
    let margin = lines.iter().filter(|it| !it.is_empty()).map(|it| indent(it)).min().unwrap_or(0);
    Vec::from_iter(lines.iter().map(|line| line.get(margin..).unwrap_or_default())).join("\n")
}

fn python(lines: &[String]) -> Vec<Traceback> {
    let starts: Vec<_> = (0..lines.len()).filter(|at| lines[*at].contains(PYTHON_HEADER)).collect();
    let ends = starts.iter().copied().skip(1).chain([lines.len()]);
    starts.iter().zip(ends).filter_map(|(start, end)| python_one(&lines[*start..end])).collect()
}

/// The first of `lines` is the header.
fn python_one(lines: &[String]) -> Option<Traceback> {
    let column = indent(&lines[0]);
    let is_exception =
        |line: &String| indent(line) <= column && PYTHON_EXCEPTION.matches(line.trim_start());
    let at = 1 + lines[1..].iter().position(is_exception)?;
    // Only Rich indents a traceback, and it wraps the message too.
    let is_wrapped = |line: &&String| {
        column >= RICH_INDENT && indent(line) >= column && !line.trim().starts_with("ERROR ")
    };
    let more = lines[at + 1..].iter().take(MAX_MESSAGE_LINES).take_while(is_wrapped).count();
    let said = Vec::from_iter(lines[at..=at + more].iter().map(|line| line.trim())).join(" ");
    let (class, message) = said.split_once([':', ' ']).unwrap_or((&said, ""));

    let body = &lines[..at];
    let source = match body.iter().rfind(|line| line.contains('❱')) {
        Some(marked) => marked.clone(),
        None => {
            let frame = body.iter().rposition(|line| line.trim_start().starts_with("File"));
            body[frame.unwrap_or(0)..].join(" ")
        }
    };
    let joined: String = body.concat().chars().filter(|c| c.is_ascii_graphic()).collect();
    Some(Traceback {
        class: class.rsplit('.').next().unwrap_or(class).to_owned(),
        message: message.trim().to_owned(),
        place: PYTHON_PLACE.last(&joined).unwrap_or_default().replace("\",line", ":"),
        origin: if RAISE.matches(&source) { Thrower::Author } else { Thrower::Runtime },
        is_unreachable: false,
        excerpt: excerpt(&lines[at.saturating_sub(SHOWN_LINES)..=at + more]),
    })
}

/// These print the exception first, and its frames below it.
fn others(lines: &[String]) -> Vec<Traceback> {
    let read = |at: usize| {
        let (line, shown) = (&lines[at], &lines[at..lines.len().min(at + SHOWN_LINES / 2)]);
        let next = shown.get(1).map_or("", |next| next.trim());
        let (class, message, origin) = match PANIC.range(line) {
            Some(_) if line.ends_with(':') => ("panic", next, Thrower::Runtime),
            Some(found) => ("panic", line.get(found.end..)?, Thrower::Runtime),
            None if next.starts_with("at ") => {
                let found = NAMED_EXCEPTION.range(line)?;
                // A log line may start with "Error: " before the exception's own name.
                let rest = line.get(found.end..)?;
                let inner = NAMED_EXCEPTION.range(rest).filter(|inner| inner.start == 0);
                let (name, message) = match inner {
                    Some(inner) => rest.split_at_checked(inner.end)?,
                    None => (line.get(found)?, rest),
                };
                (name.split([':', ' ']).next()?.rsplit('.').next()?, message, Thrower::Unknown)
            }
            None => return None,
        };
        let excerpt = excerpt(shown);
        let place = find_frames(&excerpt).into_iter().find_map(|it| PLACE.first(&excerpt[it]));
        Some(Traceback {
            class: class.to_owned(),
            message: message.trim().to_owned(),
            place: place.unwrap_or_default().to_owned(),
            origin,
            is_unreachable: false,
            excerpt,
        })
    };
    let mut all: Vec<_> = (0..lines.len()).filter_map(|at| Some((at, read(at)?))).collect();
    // A cause is printed after the exception that it led to.
    all.sort_by_key(|(at, _)| !lines[*at].contains("[cause]") && !lines[*at].contains("Caused by"));
    all.into_iter().map(|(_, traceback)| traceback).collect()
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
