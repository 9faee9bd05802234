//! The report of a whole run.

use mcpassay_model::{GateOutcome, GateRecord, Outcome, RunRecord};

use super::page::{BOLD, DIM, ERROR, GOOD, PLAIN, Page, WARNING};
use super::{findings, lint, untested};
use crate::Style;
use crate::summary::{
    connection, elapsed, error_label, gate_counts, gate_outcome, joined, server_name, totals,
    verdict,
};

pub fn run(record: &RunRecord, style: Style) -> String {
    Page::write(style, |page| {
        heading(page, record);
        gates(page, record);
        // A gate that draws its `details`, as a table or a chart, adds its section here.
        super::areas::section(page, record, style.width);
        findings::all(page, &record.findings, record.fail_on);
        lint::section(page, record);
        super::scenarios::section(page, record);
        super::load::section(page, record);
        super::diff::section(page, record);
        super::latency::section(page, record);
        super::canary::section(page, record);
        super::eval::section(page, record);
        super::audit::section(page, record);

        if let Some(run_error) = &record.error {
            findings::run_error(page, error_label(record), run_error);
        }
        untested::section(page, record);
        accepted(page, record);
        last_line(page, record);
    })
}

fn heading(page: &mut Page, record: &RunRecord) {
    let server = &record.server;
    page.wrap(2, &[(BOLD, &server_name(server)), (PLAIN, "  "), (DIM, &connection(server))]);
    if !server.target.is_empty() {
        page.line(&[(DIM, &server.target)]);
    }
}

fn gates(page: &mut Page, record: &RunRecord) {
    let longest = |length: fn(&GateRecord) -> usize| record.gates.iter().map(length).max();
    let name_width = longest(|gate| gate.name.as_str().len()).unwrap_or(0);
    let outcome_width = longest(|gate| gate_outcome(gate).len()).unwrap_or(0);
    page.gap();
    for gate in &record.gates {
        let (tone, symbol) = match gate.outcome {
            GateOutcome::Pass if gate.is_partial() => (WARNING, '~'),
            GateOutcome::Pass => (GOOD, '✓'),
            GateOutcome::Fail => (ERROR, '✗'),
            GateOutcome::Error => (WARNING, '!'),
            GateOutcome::Skipped => (DIM, '-'),
        };
        let outcome = format!("  {symbol} {:outcome_width$}  ", gate_outcome(gate));
        let name = format!("{:name_width$}  ", gate.name);
        // The run error gets a block of its own below.
        let is_news =
            |reason: &String| record.error.as_ref().is_none_or(|it| it.message != *reason);
        let reason = gate.reason.clone().filter(is_news).unwrap_or_default();
        let facts = joined([gate.summary.clone(), gate_counts(record, gate), reason], " · ");
        let time = match gate.outcome {
            GateOutcome::Skipped => String::new(),
            _ => format!("({})", elapsed(gate.duration_ms)),
        };
        if page.is_narrow() {
            page.wrap(4, &[(tone, &outcome), (BOLD, &name), (DIM, &time)]);
            page.paragraph(4, PLAIN, &facts);
        } else {
            let facts = if facts.is_empty() { facts } else { facts + " " };
            let hang = outcome.chars().count() + name.len();
            page.wrap(hang, &[(tone, &outcome), (BOLD, &name), (PLAIN, &facts), (DIM, &time)]);
        }
    }
}

fn accepted(page: &mut Page, record: &RunRecord) {
    let lines = crate::summary::accepted_lines(record, page.verbose);
    let Some(accepted) = record.accepted.as_ref().filter(|_| !lines.is_empty()) else { return };
    page.gap();
    page.line(&[(BOLD, "Accepted findings  "), (DIM, &accepted.file)]);
    let shown = page.at_most(10);
    for line in lines.iter().take(shown) {
        page.wrap(4, &[(DIM, "  - "), (PLAIN, line)]);
    }
    if lines.len() > shown {
        page.paragraph(4, DIM, &format!("{} more, shown with -v", lines.len() - shown));
    }
}

fn last_line(page: &mut Page, record: &RunRecord) {
    let tone = match record.outcome {
        _ if record.interrupted => WARNING,
        Outcome::Pass => GOOD,
        Outcome::Fail | Outcome::Error => ERROR,
    };
    page.gap();
    page.wrap(2, &[(tone, &format!("{}: ", verdict(record))), (PLAIN, &totals(record))]);
}
