//! Rules and severities, as the project file names them.

use mcpassay_config::parsers::{glob, keyword};
use mcpassay_config::schema::choice;
use mcpassay_config::{FileError, Node, parser};
use mcpassay_model::Severity;
use mcpassay_model::text::nearest;

const SEVERITIES: [(&str, Option<Severity>); 4] = [
    ("error", Some(Severity::Error)),
    ("warning", Some(Severity::Warning)),
    ("note", Some(Severity::Note)),
    ("off", None),
];

parser!(
    pub(super) SeverityOrOff -> Option<Severity>,
    choice(SEVERITIES.map(|(word, _)| word)),
    |node, vars| keyword(node, &vars.text(node)?, "severity", SEVERITIES)
);

/// A rule's id, or a pattern that matches some rule.
pub(super) fn pattern(node: &Node, rule_ids: &[&str]) -> Result<String, FileError> {
    let pattern = node.text()?;
    let matcher = glob(node, pattern)?;
    if rule_ids.iter().any(|id| matcher.is_match(id)) {
        return Ok(pattern.to_owned());
    }
    let error = node.unknown("rule", rule_ids);
    Err(match nearest(pattern, rule_ids.iter().copied()) {
        Some(_) => error,
        None => error.help("`mcpassay rules` lists the rules"),
    })
}
