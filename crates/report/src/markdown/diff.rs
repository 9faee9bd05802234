//! The diff gate's section: the bump that is due, a table of changes, and changed texts as diffs.

use mcpassay_model::RunRecord;
use mcpassay_model::diff::{Change, Class, DiffDetails};
use mcpassay_model::text::{count, printable, printable_json, shorten, thousands};

use super::escape::{cell, code, fenced, prose};

/// For each block, so that the findings have room too.
const MAX_BYTES: usize = 12_000;

/// Whole blocks, the most useful first.
pub fn blocks(record: &RunRecord) -> Vec<String> {
    let Some(details) = DiffDetails::of(record).filter(|it| !it.changes.is_empty()) else {
        return Vec::new();
    };
    let (compatible, others): (Vec<_>, Vec<_>) =
        details.changes.iter().partition(|change| change.class == Class::Compatible);
    let (file, advice) = (code(&details.old), prose(&details.advice()));
    let heading = format!("### Changes since {file}\n\n**Version bump due:** {advice}\n\n");
    let mut blocks =
        vec![heading + &table(&others, details.breaking.saturating_add(details.risky))];
    if !compatible.is_empty() {
        let table = table(&compatible, details.compatible);
        let title = count(details.compatible, "compatible change");
        blocks.push(if others.is_empty() { table } else { folded(&title, &table) });
    }
    let texts = fitting(others.iter().filter_map(|change| rewording(change)));
    if !texts.is_empty() {
        blocks.push(folded("Changed texts", &texts.concat()));
    }
    blocks
}

fn folded(title: &str, body: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{body}</details>\n\n")
}

fn fitting(pieces: impl Iterator<Item = String>) -> Vec<String> {
    let mut used = 0;
    let fits = |piece: &String| {
        used += piece.len();
        used <= MAX_BYTES
    };
    pieces.take_while(fits).collect()
}

fn table(changes: &[&Change], total: usize) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let has_examples = changes.iter().any(|change| change.example.is_some());
    let code_cell = |text: &str| code(&text.replace('|', "¦"));
    let rows = fitting(changes.iter().map(|change| {
        let symbol = match change.class {
            Class::Breaking => "❌",
            Class::Risky => "⚠️",
            Class::Compatible => "✅",
        };
        let (subject, message) = (code_cell(&change.subject), cell(&change.message));
        let example = change
            .example
            .as_ref()
            .map(|example| code_cell(&shorten(&printable_json(&example.to_string()), 200)));
        let example = if has_examples {
            format!(" {} |", example.unwrap_or_default())
        } else {
            String::new()
        };
        format!("| {symbol} {} | {subject} | {message} |{example}\n", change.class)
    }));
    let (column, rule) = if has_examples { (" Example |", "---|") } else { ("", "") };
    let more = match total.saturating_sub(rows.len()) {
        0 => String::new(),
        more => format!("And {} more. The JSON report has them.\n\n", thousands(more)),
    };
    format!("| Class | Subject | Change |{column}\n|---|---|---|{rule}\n{}\n{more}", rows.concat())
}

fn rewording(change: &Change) -> Option<String> {
    let marked = |mark: &str, text: &str| {
        Vec::from_iter(printable(text).lines().map(|line| format!("{mark} {line}\n"))).concat()
    };
    let lines = marked("-", change.before.as_ref()?) + &marked("+", change.after.as_ref()?);
    Some(format!(
        "In {}, {}:\n\n{}",
        code(&change.subject),
        code(&change.path),
        fenced("diff", &lines)
    ))
}
