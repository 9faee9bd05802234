//! The canary gate's section: each input, and the differences side by side.

use mcpassay_model::RunRecord;
use mcpassay_model::canary::{CanaryDetails, Compared, Difference};

use super::escape::{code, prose};
use super::latency::table;

pub fn blocks(record: &RunRecord) -> Vec<String> {
    let Some(details) = CanaryDetails::of(record) else { return Vec::new() };
    let rows: Vec<_> = details.inputs.iter().map(Compared::cells).collect();
    let title = format!("Canary against {}", code(&details.old.target));
    let differing = details.inputs.iter().filter(|input| !input.differences.is_empty());
    table(&title, &Compared::COLUMNS, &rows)
        .into_iter()
        .chain(differing.map(side_by_side))
        .collect()
}

fn side_by_side(input: &Compared) -> String {
    let mut text =
        format!("Differences in {}:\n\n| Where | OLD | NEW |\n|---|---|---|\n", prose(&input.name));
    let quoted = |text: &str| code(&text.replace('|', "¦"));
    for Difference { path, old, new } in &input.differences {
        let [old, new] = [old, new].map(|side| side.as_deref().map_or("absent".to_owned(), quoted));
        text += &format!("| {} | {old} | {new} |\n", quoted(path));
    }
    match input.difference_count.saturating_sub(input.differences.len()) {
        0 => text + "\n",
        more => format!("{text}| and {more} more | | |\n\n"),
    }
}
