//! The audit gate's section: a page that a reviewer can file.

use mcpassay_model::RunRecord;
use mcpassay_model::audit::{Answer, AuditDetails, Item, Trust};
use mcpassay_model::text::{count, shorten};

use super::escape::{cell, code, prose};

const PARTS: usize = 12;
const PROOFS: usize = 3;

pub fn blocks(record: &RunRecord) -> Vec<String> {
    let Some(details) = AuditDetails::of(record) else { return Vec::new() };
    let mut blocks = vec![overview(record, &details)];
    blocks.extend(details.items.iter().map(item));
    blocks.push(trust(&details.trust));
    blocks
}

fn symbol(answer: Answer) -> &'static str {
    match answer {
        Answer::Pass => "✅",
        Answer::NotTested => "➖",
        Answer::Manual => "❓",
        Answer::Fail => "❌",
    }
}

fn overview(record: &RunRecord, details: &AuditDetails) -> String {
    let mut text = format!("### Readiness checklist\n\n**{}**\n\n", details.conclusion());
    text += &format!(
        "- Audited at {} with mcpassay {}\n",
        code(&record.started_at),
        code(&record.mcpassay)
    );
    if let Some(source) = &details.source {
        let commit = details.commit.as_ref().map(|it| format!(", at commit {}", code(it)));
        text += &format!(
            "- Source: {}, {}{}\n",
            code(source),
            count(details.files, "file"),
            commit.unwrap_or_default()
        );
    }
    text += "- A failure in items 1 to 5 blocks deployment. An attested item rests on a person's word, not on a measurement.\n";
    text += "\n| # | Item | Outcome |\n|--:|---|---|\n";
    for item in &details.items {
        let symbol = if item.attested.is_some() { "✍️" } else { symbol(item.outcome) };
        text += &format!("| {} | {} | {symbol} {} |\n", item.number, cell(&item.name), item.word());
    }
    text + "\n"
}

fn item(item: &Item) -> String {
    let mut text = format!("#### {}. {}: {}\n\n", item.number, prose(&item.name), item.word());
    if let Some(it) = &item.attested {
        text += &format!(
            "Attested by {} on {}: {}\n\n",
            prose(&it.name),
            prose(&it.date),
            prose(&it.reason)
        );
    }
    for part in item.parts.iter().take(PARTS) {
        text += &format!(
            "- {} **{}:** {}\n",
            symbol(part.outcome),
            part.outcome.word(),
            prose(&part.message)
        );
        for proof in part.evidence.iter().take(PROOFS) {
            let quoted = if proof.text.is_empty() {
                String::new()
            } else {
                format!(": {}", code(&shorten(&proof.text, 200)))
            };
            text += &format!("  - {}{quoted}\n", code(&proof.label()));
        }
    }
    if item.parts.len() > PARTS {
        text += &format!("- {} more, which the JSON report has\n", item.parts.len() - PARTS);
    }
    text + "\n"
}

fn trust(trust: &Trust) -> String {
    let mut text = format!(
        "#### Trust framework: level {} by self-assessment\n\nA control that was not tested counts towards no level.\n\n\
         | Control | Level | Outcome | Reason |\n|---|--:|---|---|\n",
        trust.level
    );
    for it in &trust.controls {
        let name = cell(&format!("{} {}", it.id, it.name));
        text += &format!(
            "| {name} | {} | {} {} | {} |\n",
            it.level,
            symbol(it.outcome),
            it.outcome.word(),
            cell(&it.reason)
        );
    }
    text + "\n"
}
