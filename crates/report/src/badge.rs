//! An SVG badge: the lint score, or the run's outcome if it has no score. No server's text gets in.

use mcpassay_model::lint::LintDetails;
use mcpassay_model::{Outcome, RunRecord};

const GREEN: &str = "#2e7d32";
const AMBER: &str = "#9a6700";
const RED: &str = "#c62828";
const GREY: &str = "#6e7781";
const LABEL_WIDTH: usize = 68;

pub(crate) fn render(record: &RunRecord) -> String {
    let score = LintDetails::of(record).and_then(|details| details.score);
    let (value, color) = match (record.outcome, score) {
        (Outcome::Error, _) if record.incomplete => ("incomplete".to_owned(), GREY),
        (Outcome::Error, _) => ("not tested".to_owned(), GREY),
        (Outcome::Fail, None) => ("failing".to_owned(), RED),
        (Outcome::Pass, None) => ("passing".to_owned(), GREEN),
        (Outcome::Fail, Some(score)) => (format!("{score}/100, failing"), RED),
        (Outcome::Pass, Some(score @ 90..)) => (format!("{score}/100"), GREEN),
        (Outcome::Pass, Some(score @ 70..)) => (format!("{score}/100"), AMBER),
        (Outcome::Pass, Some(score)) => (format!("{score}/100"), RED),
    };
    let value = match record.tools.len() {
        0 => value,
        listed => format!("{value}, {} of {listed} tools worked", record.tools_worked()),
    };
    let value_width = value.len() * 7 + 10;
    let width = LABEL_WIDTH + value_width;
    let (label_middle, value_middle) = (LABEL_WIDTH / 2, LABEL_WIDTH + value_width / 2);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img" aria-label="mcpassay: {value}">
  <title>mcpassay: {value}</title>
  <clipPath id="round"><rect width="{width}" height="20" rx="3"/></clipPath>
  <g clip-path="url(#round)">
    <rect width="{LABEL_WIDTH}" height="20" fill="#555"/>
    <rect x="{LABEL_WIDTH}" width="{value_width}" height="20" fill="{color}"/>
  </g>
  <g fill="#fff" text-anchor="middle" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
    <text x="{label_middle}" y="14">mcpassay</text>
    <text x="{value_middle}" y="14">{value}</text>
  </g>
</svg>
"##
    )
}
