//! The eval gate's section: cases by models, and what to fix.

use mcpassay_model::RunRecord;
use mcpassay_model::eval::EvalDetails;

use super::escape::{cell, prose};
use crate::terminal::eval::words::{self, Standing};

const LISTED: usize = 20;

/// Whole blocks, the most useful first.
pub fn blocks(record: &RunRecord) -> Vec<String> {
    let Some(details) = &EvalDetails::of(record) else { return Vec::new() };
    let changes = details.host_changes.iter().map(|it| format!("{}: {}", it.subject, it.change));
    let mut lists = vec![
        ("Tools chosen wrongly", details.confusions.iter().map(words::confusion).collect()),
        ("Invalid arguments", details.invalid_arguments.iter().map(words::invalid).collect()),
        ("Changed by the host", changes.collect::<Vec<_>>()),
    ];
    if let Some(suggestions) = details.suggestions.as_ref().filter(|it| !it.cases.is_empty()) {
        let words = suggestions.descriptions.iter().map(|it| format!("{}: {}", it.tool, it.after));
        lists.push(("Suggested descriptions (model-written)", words.collect()));
        lists.push(("Trials passed, with those swapped in", words::rerun(details, suggestions)));
    }
    lists.push(("Token use", details.models.iter().map(|it| words::usage(it, details)).collect()));
    let block = |(title, lines): (&str, Vec<String>)| {
        let items = lines.iter().take(LISTED).map(|line| format!("- {}\n", prose(line)));
        (!lines.is_empty()).then(|| format!("**{title}**\n\n{}\n", items.collect::<String>()))
    };
    [table(details)].into_iter().chain(lists.into_iter().filter_map(block)).collect()
}

fn table(details: &EvalDetails) -> String {
    let (models, rows) = words::table(&details.cases);
    let mut text = "### Evals\n\n".to_owned();
    let setting = words::setting(details);
    if !setting.is_empty() {
        text += &format!("{}\n\n", prose(&setting));
    }
    let head: String = models.iter().map(|model| format!(" {} |", cell(model))).collect();
    text += &format!("| Case |{head}\n|---|{}\n", "---|".repeat(models.len()));
    for (name, results) in rows {
        text += &format!("| {} |", cell(&name));
        for case in results {
            let symbol = match words::standing(case, details) {
                Standing::Passed => "✅",
                Standing::Failed => "❌",
                Standing::Mixed => "⚠️",
            };
            text += &format!(" {symbol} {} |", cell(&words::cell(case)));
        }
        text.push('\n');
    }
    text + "\n"
}
