//! Markdown for a pull request comment or a job summary.

mod audit;
mod canary;
mod diff;
mod escape;
mod eval;
mod latency;
mod lint;
mod load;
mod scenarios;

use mcpassay_model::text::{count, one_line, shorten, thousands};
use mcpassay_model::{Evidence, Finding, GateOutcome, Outcome, RunError, RunRecord};

use self::escape::{cell, code, fenced, prose};
use crate::summary::{
    brief_list, by_rule, connection, distinct, elapsed, gate_counts, is_shown, joined, server_name,
    sightings, totals, untested_checks, untested_subjects, verdict, web_link,
};
use crate::terminal::quoted_evidence;

/// GitHub takes 65,536 characters in a comment. The rest is for the closing note, and for whatever
/// a workflow adds.
/// Only a crafted record has more.
const MAX_GATES: usize = 32;
const MAX_BYTES: usize = 60_000;
/// Findings leave this much room for what was not tested.
const UNTESTED_BYTES: usize = 8_000;
const UNFOLDED: usize = 3;
const LISTED: usize = 10;

/// Takes whole blocks while they fit, so that no fence or tag is left open.
struct Document {
    text: String,
    limit: usize,
}

impl Document {
    fn add(&mut self, block: &str) -> bool {
        let fits = self.text.len() + block.len() <= self.limit;
        if fits {
            self.text += block;
        }
        fits
    }

    fn end_block(&mut self) {
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }
}

pub(crate) fn render(record: &RunRecord, verbose: bool) -> String {
    let mut document = Document { text: heading(record), limit: MAX_BYTES - UNTESTED_BYTES };
    if let Some(error) = &record.error {
        document.text += &run_error(record, error);
    }
    let gates = gates(&mut document, record);
    document.add(&areas(record));
    let sections = [
        lint::blocks,
        scenarios::blocks,
        load::blocks,
        diff::blocks,
        latency::blocks,
        canary::blocks,
        eval::blocks,
        audit::blocks,
        accepted,
    ];
    let blocks = sections.iter().flat_map(|blocks| blocks(record));
    let tables = blocks.filter(|block| !document.add(block)).count();
    let findings = findings(&mut document, record, verbose);
    document.limit = MAX_BYTES;
    let untested = untested(&mut document, record);

    let left_out = [
        (gates, "gate"),
        (tables, "section"),
        (findings, "finding"),
        (untested, "not-tested group"),
    ];
    let left_out = left_out.into_iter().filter(|(number, _)| *number > 0);
    let left_out = joined(left_out.map(|(number, noun)| count(number, noun)), ", ");
    if !left_out.is_empty() {
        document.text += &format!("Left out for length: {left_out}. The JSON report has all.");
    }
    format!("{}\n", document.text.trim_end())
}

fn accepted(record: &RunRecord) -> Vec<String> {
    let lines = crate::summary::accepted_lines(record, false);
    let items: Vec<_> =
        lines.iter().take(LISTED).map(|line| format!("- {}\n", prose(line))).collect();
    Vec::from_iter(
        (!items.is_empty()).then(|| format!("### Accepted findings\n\n{}\n", items.concat())),
    )
}

fn heading(record: &RunRecord) -> String {
    let symbol = match record.outcome {
        Outcome::Pass if !record.interrupted => "✅",
        Outcome::Fail if !record.interrupted => "❌",
        _ => "⚠️",
    };
    let server = &record.server;
    let target = if server.target.is_empty() { String::new() } else { code(&server.target) };
    let facts = joined([target, connection(server)], " · ");
    let title = format!("## {symbol} mcpassay: {}", code(&server_name(server)));
    let verdict = format!("**{}:** {}", verdict(record), totals(record));
    joined([title, verdict, facts], "\n\n") + "\n\n"
}

fn areas(record: &RunRecord) -> String {
    let row = |first: String, cells: Vec<String>| format!("| {first} | {} |\n", cells.join(" | "));
    let rows = crate::areas::rows(record).into_iter();
    let rows: String = rows
        .map(|(area, cells)| row(cell(area), cells.into_iter().map(|each| each.text()).collect()))
        .collect();
    if rows.is_empty() {
        return rows;
    }
    let revisions = &record.server.revisions;
    let heading = row(
        format!("Conformance: {}", crate::areas::LEGEND),
        revisions.iter().map(ToString::to_string).collect(),
    );
    format!("{heading}|---|{}\n{rows}\n", "--:|".repeat(revisions.len()))
}

fn run_error(record: &RunRecord, run_error: &RunError) -> String {
    let help = field("Help", run_error.help.as_deref().unwrap_or_default());
    let label = if record.incomplete { "Incomplete" } else { "Could not test" };
    [field(label, &run_error.message), evidence(&run_error.evidence), help].concat()
}

/// Returns how many were left out, as do the sections below.
fn gates(document: &mut Document, record: &RunRecord) -> usize {
    if record.gates.is_empty() {
        return 0;
    }
    document.text += "| Gate | Outcome | Summary | Time |\n|---|---|---|--:|\n";
    let rows = record.gates.iter().take(MAX_GATES).map(|gate| {
        let symbol = match gate.outcome {
            GateOutcome::Pass if gate.is_partial() => "⚠️",
            GateOutcome::Pass => "✅",
            GateOutcome::Fail => "❌",
            GateOutcome::Error => "⚠️",
            GateOutcome::Skipped => "➖",
        };
        let reason = cell(gate.reason.as_deref().unwrap_or_default());
        let facts = joined([cell(&gate.summary), gate_counts(record, gate), reason], " · ");
        let time = elapsed(gate.duration_ms);
        format!(
            "| {} | {symbol} {} | {facts} | {time} |\n",
            gate.name,
            crate::summary::gate_outcome(gate)
        )
    });
    let shown = rows.filter(|row| document.add(row)).count();
    document.end_block();
    record.gates.len() - shown
}

fn findings(document: &mut Document, record: &RunRecord, verbose: bool) -> usize {
    let mut left_out = 0;
    for group in by_rule(&record.findings) {
        let Finding { severity, rule, .. } = group[0];
        let in_full = match group.len() {
            _ if !is_shown(*severity, record.fail_on, verbose) => 0,
            all if verbose || all <= UNFOLDED => all,
            _ => 1,
        };
        let mut title = format!("### {severity}: {}\n\n", code(rule));
        let mut shown = 0;
        for (index, finding) in group.iter().enumerate().take(in_full + LISTED) {
            // One that is too long to show in full may still fit as a line.
            let is_added = (index < in_full && document.add(&(title.clone() + &whole(finding))))
                || document.add(&format!("{title}- {}\n", complaint(finding)));
            if !is_added {
                break;
            }
            title.clear();
            shown += 1;
        }
        if shown > 0 && shown < group.len() {
            document.add(&format!("- and {} more\n", thousands(group.len() - shown)));
        }
        document.end_block();
        left_out += group.len() - shown;
    }
    left_out
}

fn complaint(finding: &Finding) -> String {
    format!("{}: {}", code(&finding.subject), prose(&finding.message))
}

fn whole(finding: &Finding) -> String {
    let mut help = field("Help", &finding.help);
    if let Some(link) = web_link(&finding.reference) {
        help = format!("{} ([reference](<{link}>))\n\n", help.trim_end());
    }
    let mut proof = evidence(&finding.evidence) + &field("Seen", &sightings(finding));
    if !finding.reproduce.is_empty() {
        proof += &fenced("sh", &one_line(&finding.reproduce));
    }
    if !proof.is_empty() {
        proof = format!("<details><summary>Proof</summary>\n\n{proof}</details>\n\n");
    }
    format!("**On** {}\n\n{help}{proof}", complaint(finding))
}

fn evidence(evidence: &[Evidence]) -> String {
    match quoted_evidence(evidence).as_str() {
        "" => String::new(),
        text => fenced("text", &shorten(text, 4000)),
    }
}

fn field(label: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("**{label}:** {}\n\n", prose(text)) }
}

fn untested(document: &mut Document, record: &RunRecord) -> usize {
    let subjects = untested_subjects(record).into_iter().map(|group| {
        let subjects = distinct(group.iter().map(|untested| untested.subject.as_str()));
        let subjects = code(&brief_list(&subjects, LISTED));
        format!(
            "- {subjects}: {}. **Help:** {}\n",
            prose(group[0].reason.trim_end_matches('.')),
            prose(&group[0].help)
        )
    });
    let checks = untested_checks(record).into_iter().map(|group| {
        let rules = code(&brief_list(&group.rules, UNFOLDED));
        format!("- {} ({rules}): {}\n", count(group.checks, "check"), prose(group.reason))
    });
    let items: Vec<_> = subjects.chain(checks).collect();
    if !items.is_empty() {
        document.text += "### Not tested\n\n";
    }
    let left_out = items.iter().filter(|item| !document.add(item)).count();
    document.end_block();
    left_out
}
