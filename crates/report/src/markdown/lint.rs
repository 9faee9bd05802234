//! The lint gate's section: the score, hosts and tokens.

use mcpassay_model::RunRecord;
use mcpassay_model::lint::{HostOutcome, LintDetails};

use super::escape::{cell, code, prose};
use crate::lint;

/// Whole blocks, the most useful first.
pub fn blocks(record: &RunRecord) -> Vec<String> {
    let Some(details) = LintDetails::of(record) else { return Vec::new() };
    let mut blocks = Vec::from_iter(details.score.map(|total| score(total, &details)));
    if !details.hosts.is_empty() {
        blocks.push(hosts(&details));
        let (tokens, heaviest) = (lint::tokens(&details), code(&lint::heaviest(&details, 3)));
        blocks.push(format!("**Tokens:** {tokens}. The heaviest: {heaviest}\n\n"));
    }
    blocks
}

fn score(total: u8, details: &LintDetails) -> String {
    let mut text =
        format!("### Score: {total}/100\n\n| Axis | Score | Not measured |\n|---|--:|---|\n");
    for axis in &details.axes {
        let reason = cell(axis.reason.as_deref().unwrap_or_default());
        text += &format!("| {} | {} | {reason} |\n", cell(&axis.name), lint::axis_score(axis));
    }
    if !details.deductions.is_empty() {
        text += "\nChanges worth most:\n\n";
    }
    for it in details.deductions.iter().take(lint::BEST_CHANGES) {
        let (help, rule) = (prose(&it.help), code(&it.rule));
        text += &format!("- **{}** {help} ({rule}, {})\n", lint::gain(it), lint::reach(it));
    }
    text + "\n"
}

fn hosts(details: &LintDetails) -> String {
    let mut text = "### Hosts\n\n| Host | Outcome | Cause |\n|---|---|---|\n".to_owned();
    for host in lint::troubled(details) {
        let symbol = if host.outcome == HostOutcome::Refused { "❌" } else { "⚠️" };
        let (name, causes) = (cell(&host.name), cell(&lint::causes(host, 2)));
        text += &format!("| {name} | {symbol} {} | {causes} |\n", host.outcome);
    }
    let content = lint::content(details);
    if !content.is_empty() {
        text += &format!("| {} | ✅ works | |\n", cell(&content));
    }
    text + "\n"
}
