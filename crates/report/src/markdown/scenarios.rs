//! The scenarios gate's section: the scenarios that did not pass, and what none of them uses.

use mcpassay_model::RunRecord;
use mcpassay_model::scenarios::{Coverage, Details, ScenarioOutcome};
use mcpassay_model::text::{count, thousands};

use super::escape::{cell, code};

const ROWS: usize = 30;
const NAMES: usize = 20;

pub fn blocks(record: &RunRecord) -> Vec<String> {
    let Some(details) = Details::of(record) else { return Vec::new() };
    let coverage = details.coverage.as_ref().filter(|it| it.shares().next().is_some());
    table(&details).into_iter().chain(coverage.map(uncovered)).collect()
}

fn table(details: &Details) -> Option<String> {
    let mut rest: Vec<_> =
        details.scenarios.iter().filter(|it| it.outcome != ScenarioOutcome::Pass).collect();
    rest.sort_by_key(|result| result.outcome);
    let mut table = "| Scenario | File | Outcome | Why |\n|---|---|---|---|\n".to_owned();
    for result in rest.iter().take(ROWS) {
        let symbol = if result.outcome == ScenarioOutcome::Fail { "❌" } else { "➖" };
        let (name, file) = (cell(&result.name), cell(&result.file));
        let reason = cell(result.reason.as_deref().unwrap_or_default());
        table += &format!("| {name} | {file} | {symbol} {} | {reason} |\n", result.outcome);
    }
    if rest.len() > ROWS {
        table += &format!("| and {} more | | | |\n", thousands(rest.len() - ROWS));
    }
    (!rest.is_empty()).then(|| table + "\n")
}

fn uncovered(coverage: &Coverage) -> String {
    let mut block = format!("**Scenario coverage:** {}%\n\n", coverage.percent);
    for (noun, share) in coverage.shares() {
        block += &format!("- {} of {}", thousands(share.covered), count(share.total, noun));
        let names: Vec<_> = share.uncovered.iter().take(NAMES).map(|name| code(name)).collect();
        if !names.is_empty() {
            block += &format!("; no scenario uses {}", names.join(", "));
        }
        if share.uncovered.len() > NAMES {
            block += &format!(" and {} more", thousands(share.uncovered.len() - NAMES));
        }
        block.push('\n');
    }
    block + "\n"
}
