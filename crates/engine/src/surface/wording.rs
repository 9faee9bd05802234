//! Changes to the words that a model reads.

use mcpassay_model::diff::{Change, Kind};

use crate::prelude::*;

const CONTEXT_WORDS: usize = 3;
const MAX_KEPT_LENGTH: usize = 2000;

/// `what` is such as `the description`. Indentation and line breaks are no change.
pub fn change(subject: &str, path: &str, what: &str, old: &str, new: &str) -> Option<Change> {
    if old.split_whitespace().eq(new.split_whitespace()) {
        return None;
    }
    let [before, after] = [old, new].map(|text| text.split_whitespace().collect::<Vec<_>>());
    let start = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let ends = before[start..].iter().rev().zip(after[start..].iter().rev());
    let end = ends.take_while(|(a, b)| a == b).count();
    let excerpt = |words: &[&str]| {
        let (from, to) =
            (start.saturating_sub(CONTEXT_WORDS), words.len() - end.saturating_sub(CONTEXT_WORDS));
        let cut = |is_cut: bool| if is_cut { "…" } else { "" };
        text::quote(&format!(
            "{}{}{}",
            cut(from > 0),
            words[from..to].join(" "),
            cut(to < words.len())
        ))
    };
    let message = match (before.is_empty(), after.is_empty()) {
        (true, _) => format!("{what} is new: {}", excerpt(&after)),
        (_, true) => format!("{what} is gone; it was {}", excerpt(&before)),
        _ => format!("{what} changed from {} to {}", excerpt(&before), excerpt(&after)),
    };
    let kept = |text| Some(text::shorten(text, MAX_KEPT_LENGTH).into_owned());
    Some(Change {
        before: kept(old),
        after: kept(new),
        ..Change::new(Kind::Wording, subject, path, message)
    })
}
