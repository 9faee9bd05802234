//! What identifies a failed expectation from one run to the next.

use mcpassay_engine::volatile;
use mcpassay_model::{Redactor, text};

use super::matchers::Mismatch;
use super::template::Saved;

/// Where a value is cut short moves with the length of the ids in it, so only its start is used.
const KEPT_OF_CUT_VALUE: usize = 80;

/// The expectation and what came instead, without what differs from run to run.
pub fn signature(failure: &Mismatch, saved: &Saved, redactor: &Redactor) -> String {
    let saved: Vec<_> = saved.values().filter(|it| it.is_string() || it.is_number()).collect();
    let saved: Vec<_> = saved.into_iter().map(text::spelling).collect();
    let stable = |path: &str, shown: &str| {
        if volatile::is_volatile_name(path.rsplit('.').next().unwrap_or_default()) {
            // Its first character tells its type.
            return shown.chars().take(1).filter(|c| !c.is_ascii_digit()).collect();
        }
        let is_in_word = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        let masked = volatile::mask(&redactor.mask(shown));
        let words = masked.split_inclusive(|c| !is_in_word(c)).map(|word| {
            let bare = word.trim_end_matches(|c| !is_in_word(c));
            // A saved 1 is not what a plain 1 stands for.
            let is_saved = bare != shown && saved.iter().any(|it| it == bare);
            if is_saved { word.replacen(bare, "*", 1) } else { word.to_owned() }
        });
        let words: String = words.collect();
        match words.split_once(text::ELLIPSIS).filter(|(start, _)| start.len() > 1) {
            Some((start, _)) => {
                let start = start.trim_end_matches(|c| is_in_word(c) || ":.".contains(c));
                start.chars().take(KEPT_OF_CUT_VALUE).collect()
            }
            None => words,
        }
    };
    let differences = failure.differences.iter().map(|it| {
        format!(
            "{} {:?}",
            volatile::mask(&it.path),
            it.actual.as_ref().map(|x| stable(&it.path, x))
        )
    });
    let actual = match failure.differences.is_empty() {
        true => stable(&failure.spot.path, &failure.actual),
        false => Vec::from_iter(differences).join("\0"),
    };
    let (line, covered) = failure.place.line();
    let path = volatile::mask(&failure.spot.path);
    format!("{}\0{path}\0{actual}", &line[covered])
}
