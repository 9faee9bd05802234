//! Untrusted text as Markdown that shows it and does nothing else.
//!
//! Backslashes are not enough: GitHub finds mentions, issue numbers and addresses after it has
//! rendered the page. It leaves code alone, so whatever is not a plain word becomes code.

use mcpassay_model::text::{one_line, shorten};

const MAX_LENGTH: usize = 600;

/// For use after words of ours on the same line, where it cannot open a list.
pub fn prose(text: &str) -> String {
    let text = one_line(&shorten(text, MAX_LENGTH)).into_owned();
    let mut words = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        // What is already in backticks stays in one piece.
        let quoted =
            rest.strip_prefix('`').and_then(|inner| inner.find('`')).map_or(0, |at| at + 2);
        let end = rest[quoted..].find(' ').map_or(rest.len(), |at| quoted + at);
        words.push(word(&rest[..end]));
        rest = rest[end..].trim_start();
    }
    words.join(" ")
}

/// A table's cell ends at a `|` even inside code, and parsers differ on how to escape one there.
pub fn cell(text: &str) -> String {
    prose(&text.replace('|', "¦"))
}

fn word(word: &str) -> String {
    let opened = word.trim_start_matches(['(', '"']);
    let core = opened.trim_end_matches([')', '"', ',', '.', ';', ':', '?', '!']);
    if is_plain(core) {
        return word.to_owned();
    }
    let (before, after) = (&word[..word.len() - opened.len()], &opened[core.len()..]);
    let unquoted = core.strip_prefix('`').and_then(|core| core.strip_suffix('`'));
    format!("{before}{}{after}", code(unquoted.filter(|inner| !inner.is_empty()).unwrap_or(core)))
}

fn is_plain(word: &str) -> bool {
    let is_number = word.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ','));
    let is_spelled =
        word.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '\'' | '·' | '…'));
    let is_commit = |part: &str| part.len() >= 7 && part.chars().all(|c| c.is_ascii_hexdigit());
    let is_reference = word.to_lowercase().contains("gh-")
        || word.split(|c: char| !c.is_ascii_alphanumeric()).any(is_commit);
    (is_number || is_spelled) && !is_reference && !word.starts_with('-')
}

pub fn code(text: &str) -> String {
    let text = one_line(&shorten(text, MAX_LENGTH)).into_owned();
    let ticks = "`".repeat(longest_backtick_run(&text) + 1);
    let space = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// A block of printable text, in a fence longer than any inside it.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", text.trim_end())
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_words_stay_and_all_else_becomes_code() {
        for (text, expected) in [
            ("it isn't 1.5 s (yet).", "it isn't 1.5 s (yet)."),
            ("pass `--allow-tool GLOB`, then", "pass `--allow-tool GLOB`, then"),
            (
                "ask @ada about #12, GH-3 or deadbeef",
                "ask `@ada` about `#12`, `GH-3` or `deadbeef`",
            ),
            ("[x](https://a.invalid) www.a.invalid", "`[x](https://a.invalid`) `www.a.invalid`"),
            ("<b> **x** :tada: $x$", "`<b>` `**x**` `:tada`: `$x$`"),
            ("a`b ``` `", "`` a`b `` `` ` `` `` ` ``"),
        ] {
            assert_eq!(prose(text), expected);
        }
    }

    #[test]
    fn a_fence_outruns_its_content() {
        assert_eq!(fenced("text", "````\n"), "`````text\n````\n`````\n\n");
    }
}
