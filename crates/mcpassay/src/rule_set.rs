//! The file that pins a project's rules, so that an upgrade brings no new failure.

use std::collections::BTreeMap;
use std::path::Path;

use mcpassay_config::{FileError, parse_json, read_text};
use mcpassay_model::Severity;
use serde_json::{Value, json};

const FORMAT: u64 = 1;
const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn render() -> String {
    let rules: BTreeMap<_, _> =
        mcpassay_gates::rules().iter().map(|rule| (rule.id, rule.severity)).collect();
    let file: Value =
        json!({"format": FORMAT, "mcpassay": env!("CARGO_PKG_VERSION"), "rules": rules});
    format!("{file:#}\n")
}

/// Rules that this version does not know are kept, and do nothing.
pub fn read(path: &Path) -> Result<BTreeMap<String, Severity>, FileError> {
    let root = parse_json(path, &read_text(path, MAX_FILE_BYTES)?)?;
    let rules = root.document(FORMAT, &["format", "mcpassay", "rules"])?.require("rules")?;
    let entry = |(id, severity): (mcpassay_config::Node, mcpassay_config::Node)| {
        let parsed =
            severity.text()?.parse().map_err(|_| severity.unknown("severity", Severity::WORDS))?;
        Ok((id.text()?.to_owned(), parsed))
    };
    rules.entries()?.into_iter().map(entry).collect()
}
