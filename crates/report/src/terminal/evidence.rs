//! The bytes that were exchanged, with carets under the offending ones.

use std::ops::Range;

use mcpassay_model::{Evidence, Origin};
use unicode_width::UnicodeWidthStr;

use super::page::{ACCENT, DIM, PLAIN, Page, Tone, columns, head, inert, keep_end, keep_start};
use crate::summary::elapsed;

/// A line with no mark keeps at least this much: enough for a request's method and arguments.
const UNMARKED_COLUMNS: usize = 150;

/// One line of evidence, ready to print.
struct Line {
    text: String,
    /// An empty range points between two characters, at something missing.
    mark: Option<Range<usize>>,
}

pub fn all(page: &mut Page, indent: &str, evidence: &[Evidence], tone: Tone) {
    let room = page.width - indent.len() - 2;
    for evidence in evidence {
        let label = match evidence.origin {
            Origin::Sent => "→ sent",
            Origin::Received => "← received",
            Origin::Stderr => "← stderr",
            Origin::Observed => "• observed",
        };
        let time = evidence.at_ms.map(|at| format!(" at {}", elapsed(at.round() as u64)));
        let time = time.unwrap_or_default();
        if evidence.origin == Origin::Observed
            && evidence.mark.is_none()
            && !evidence.text.contains('\n')
        {
            let sentence = [(PLAIN, indent), (ACCENT, label), (DIM, &time), (DIM, ": ")];
            page.wrap(indent.len() + 2, &[&sentence[..], &[(PLAIN, &evidence.text)]].concat());
            continue;
        }
        let nothing = if evidence.text.is_empty() { " (empty)" } else { "" };
        page.line(&[(PLAIN, indent), (ACCENT, label), (DIM, &time), (DIM, nothing)]);
        // The cause of a crash may be anywhere in a line of stderr.
        let is_prose = matches!(evidence.origin, Origin::Stderr | Origin::Observed);
        for line in lines(evidence) {
            let is_whole = page.verbose || (is_prose && line.mark.is_none());
            let line = if is_whole { line } else { line.windowed(room) };
            line.print(page, indent, room, tone);
        }
    }
}

fn lines(evidence: &Evidence) -> Vec<Line> {
    let text = evidence.text.as_str();
    let mark = evidence.mark.map(|[start, end]| start..end);
    let mark = mark.filter(|mark| text.get(mark.clone()).is_some());
    let unmarked = |text: &str| inert(&text.replace('\t', "    ")).into_owned();

    let mut lines = Vec::new();
    let mut next = 0;
    for whole in text.split_inclusive('\n') {
        let start = next;
        next += whole.len();
        let body = whole.strip_suffix("\r\n").or(whole.strip_suffix('\n')).unwrap_or(whole);
        let touches = |mark: &&Range<usize>| {
            let is_at_the_end = mark.start == next && next == text.len();
            (start..next).contains(&mark.start)
                || (mark.start < start && start < mark.end)
                || is_at_the_end
        };
        let Some(mark) = mark.as_ref().filter(touches) else {
            lines.push(Line { text: unmarked(body), mark: None });
            continue;
        };
        let (from, to) = (mark.start.saturating_sub(start), mark.end.min(next) - start);
        // A line ending is spelled out only where it is the problem.
        let shown = if mark.start >= start + body.len() && from < to { whole } else { body };
        let (from, to) = (from.min(shown.len()), to.min(shown.len()));
        if from == to && !mark.is_empty() {
            lines.push(Line { text: unmarked(body), mark: None });
            continue;
        }
        let marked = inert(&shown[from..to]);
        lines.push(Line::marked(&unmarked(&shown[..from]), &marked, &unmarked(&shown[to..])));
    }
    while lines.pop_if(|line| line.text.is_empty() && line.mark.is_none()).is_some() {}
    lines
}

impl Line {
    fn marked(before: &str, marked: &str, after: &str) -> Self {
        let mark = before.len()..before.len() + marked.len();
        Self { text: [before, marked, after].concat(), mark: Some(mark) }
    }

    /// Cuts the line to the surroundings of its mark.
    fn windowed(self, room: usize) -> Self {
        let Some(mark) = self.mark.clone() else {
            let text = keep_start(&self.text, UNMARKED_COLUMNS.next_multiple_of(room));
            return Self { text, mark: None };
        };
        let (before, after) = (&self.text[..mark.start], &self.text[mark.end..]);
        let (left, right) = (columns(before), columns(after));
        // What precedes a mark names it, as a key does its value, so that side gets more room.
        let marked = keep_start(&self.text[mark], room - left.min(room / 4) - right.min(1));
        let spare = room - columns(&marked);
        let before = keep_end(before, spare - right.min((spare / 3).max(1)));
        let after = keep_start(after, spare.saturating_sub(columns(&before)));
        Self::marked(&before, &marked, &after)
    }

    fn print(&self, page: &mut Page, indent: &str, room: usize, tone: Tone) {
        let mut start = 0;
        loop {
            let row = head(&self.text[start..], room);
            let end = start + row.len();
            let is_last = end == self.text.len();
            let within = |at: usize| at.clamp(start, end) - start;
            let (from, to) =
                self.mark.as_ref().map_or((0, 0), |mark| (within(mark.start), within(mark.end)));
            let (before, marked, after) = (&row[..from], &row[from..to], &row[to..]);
            let gutter = (DIM, if start == 0 { "│ " } else { "┆ " });
            page.line(&[(PLAIN, indent), gutter, (PLAIN, before), (tone, marked), (PLAIN, after)]);

            let starts_here =
                |mark: &Range<usize>| start <= mark.start && (mark.start < end || is_last);
            if from < to || self.mark.as_ref().is_some_and(starts_here) {
                let offset = " ".repeat(before.width().min(room - 1));
                let carets = "^".repeat(marked.width().max(1));
                page.line(&[(PLAIN, indent), (DIM, "│ "), (PLAIN, &offset), (tone, &carets)]);
            }
            if is_last {
                return;
            }
            start = end;
        }
    }
}
