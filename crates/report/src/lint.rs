//! The words for the lint gate's details, which the terminal and Markdown reports share.

use mcpassay_model::lint::{Axis, Deduction, HostOutcome, HostVerdict, LintDetails};
use mcpassay_model::text::{count, shorten, thousands};

use crate::summary::joined;

/// How many changes are recommended.
pub const BEST_CHANGES: usize = 3;

pub fn axis_score(axis: &Axis) -> String {
    axis.score.map_or_else(|| "left out".to_owned(), |score| score.to_string())
}

pub fn gain(deduction: &Deduction) -> String {
    format!("+{:.1}", deduction.points)
}

/// `3 places`, and whether their findings are hidden.
pub fn reach(deduction: &Deduction) -> String {
    let skipped = if deduction.skipped { ", rule turned off" } else { "" };
    format!("{}{skipped}", count(deduction.subjects, "place"))
}

pub fn troubled(details: &LintDetails) -> Vec<&HostVerdict> {
    let mut hosts: Vec<_> =
        details.hosts.iter().filter(|host| host.outcome != HostOutcome::Works).collect();
    hosts.sort_by_key(|host| std::cmp::Reverse(host.outcome));
    hosts
}

/// The names of the hosts that have no complaint.
pub fn content(details: &LintDetails) -> String {
    let hosts = details.hosts.iter().filter(|host| host.outcome == HostOutcome::Works);
    joined(hosts.map(|host| host.name.clone()), ", ")
}

/// A host's first `most` causes, and how many more it has.
pub fn causes(host: &HostVerdict, most: usize) -> String {
    let shown = host.causes.iter().take(most);
    let more = host.cause_count.saturating_sub(shown.len());
    let shown = shown.map(|cause| format!("{}: {}", cause.subject, cause.message));
    joined(shown.chain((more > 0).then(|| format!("and {} more", thousands(more)))), "; ")
}

pub fn tokens(details: &LintDetails) -> String {
    format!(
        "about {} for {}, {} of them in names, descriptions and input schemas",
        thousands(details.tokens),
        count(details.tool_tokens.len(), "tool"),
        thousands(details.core_tokens)
    )
}

pub fn heaviest(details: &LintDetails, most: usize) -> String {
    let tools = details.tool_tokens.iter().take(most);
    joined(tools.map(|it| format!("{} {}", shorten(&it.tool, 80), thousands(it.tokens))), ", ")
}
