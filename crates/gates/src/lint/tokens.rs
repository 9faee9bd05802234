//! What the tool definitions cost of a model's context.

use std::cmp::Reverse;

use mcpassay_engine::prelude::*;
use mcpassay_model::lint::{LintDetails, ToolTokens};

use crate::shared::host_limits::tokens::estimate;
use crate::shared::host_limits::tool::Tool;

const HEAVY: usize = 2000;
const VERY_HEAVY: usize = 5000;
const CORE: [&str; 3] = ["name", "description", "inputSchema"];
/// These are for the host alone.
const UNSEEN: [&str; 2] = ["icons", "_meta"];

rules! {
    gate: LINT;
    TOOL_HEAVY: "lint-tool-heavy", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "One tool's definition takes at most about 2,000 tokens.",
        why: "Hosts send definitions with every request, where they cost money and crowd out the conversation.",
        repair: "Trim the definition: drop rarely used arguments and long enums, and move reference text into a resource.",
    }
    BUDGET: "lint-token-budget", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#listing-tools",
        expects: "The tool definitions fit the budget set with `--max-tokens` or `lint.max_tokens`.",
        why: "Definitions grow unnoticed, and every conversation pays for them.",
        repair: "Shorten or remove the heaviest tools, or raise the budget.",
    }
}

/// The tokens of a definition as compact JSON: all of them, and those of its core.
fn weigh(definition: &Value) -> (usize, usize) {
    let members = definition.as_object().into_iter().flatten();
    members.filter(|(key, _)| !UNSEEN.contains(&key.as_str())).fold(
        (0, 0),
        |(all, core), (key, value)| {
            let tokens = estimate(&format!("{key}\":{value},\""));
            (all + tokens, core + if CORE.contains(&key.as_str()) { tokens } else { 0 })
        },
    )
}

pub fn check(
    recorder: &CheckRecorder,
    tools: &[Tool],
    budget: Option<usize>,
    details: &mut LintDetails,
) {
    recorder.not_applicable(&TOOL_HEAVY, "the server has no tools");
    for tool in tools {
        let (tokens, core) = weigh(tool.definition);
        details.tokens += tokens;
        details.core_tokens += core;
        details
            .tool_tokens
            .push(ToolTokens { tool: text::shorten(tool.name, 160).into_owned(), tokens });
        recorder.check(&TOOL_HEAVY, tokens <= HEAVY, || {
            let message = format!("the definition takes about {} tokens", text::thousands(tokens));
            tool.draft("", message).at_most_if(core <= VERY_HEAVY, Severity::Note)
        });
    }
    details.tool_tokens.sort_by_key(|tool| Reverse(tool.tokens));
    let Some(budget) = budget else {
        return recorder.not_applicable(&BUDGET, "no budget is set with --max-tokens");
    };
    recorder.check(&BUDGET, details.tokens <= budget, || {
        let (total, budget) = (text::thousands(details.tokens), text::thousands(budget));
        let heaviest = details.tool_tokens.iter().take(3);
        FindingDraft::server(format!(
            "the tools take about {total} tokens, and the budget is {budget}"
        ))
        .evidence(
            heaviest.map(|it| Evidence::observed(format!("{}: {} tokens", it.tool, it.tokens))),
        )
    });
}
