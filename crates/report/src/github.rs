//! Workflow commands that GitHub Actions shows as annotations.

use mcpassay_model::text::{one_line, printable};
use mcpassay_model::{Location, RunRecord, Severity};

use crate::summary::{
    INTERRUPTED, by_rule, error_label, file_steps, is_shown, joined, run_error, totals, verdict,
};
use crate::terminal::quoted_evidence;

pub(crate) fn render(record: &RunRecord, verbose: bool) -> String {
    let server_file = file_steps(&record.server).map(|steps| Location {
        file: steps.join("/"),
        line: None,
        column: None,
    });
    let mut lines = String::new();
    // GitHub shows only the first few annotations of a step, so the gravest come first.
    if record.interrupted {
        lines += &annotation("error", None, "mcpassay: interrupted", INTERRUPTED);
    }
    if let Some(run_error) = run_error(record) {
        let parts = [
            one_line(&run_error.message).into_owned(),
            quoted_evidence(&run_error.evidence).trim_end().to_owned(),
            labelled("help", run_error.help.as_deref().unwrap_or_default()),
        ];
        lines += &annotation(
            "error",
            None,
            &format!("mcpassay: {}", error_label(record)),
            &joined(parts, "\n"),
        );
    }
    let findings = by_rule(&record.findings).into_iter().flatten();
    for finding in findings.filter(|finding| is_shown(finding.severity, record.fail_on, verbose)) {
        let level = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "notice",
        };
        let parts = [
            labelled(&one_line(&finding.subject), &finding.message),
            quoted_evidence(&finding.evidence).trim_end().to_owned(),
            labelled("help", &finding.help),
            labelled("reference", &finding.reference),
            labelled("reproduce", &finding.reproduce),
        ];
        let title = format!("mcpassay: {}", finding.rule);
        let location = finding.location.as_ref().or(server_file.as_ref());
        lines += &annotation(level, location, &title, &joined(parts, "\n"));
    }
    let level = if record.exit_code() == 0 { "notice" } else { "error" };
    lines + &annotation(level, None, "mcpassay", &labelled(verdict(record), &totals(record)))
}

fn labelled(label: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{label}: {}", one_line(text)) }
}

fn annotation(level: &str, location: Option<&Location>, title: &str, message: &str) -> String {
    let mut place = String::new();
    if let Some(Location { file, line, column }) = location {
        place += &format!("file={},", property(file));
        place.extend(line.map(|line| format!("line={line},")));
        place.extend(column.map(|column| format!("col={column},")));
    }
    format!("::{level} {place}title={}::{}\n", property(title), data(message))
}

/// Runners also know an older form of command, which starts with `##[` anywhere in a line.
fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A").replace("##[", "##\\[")
}

fn property(text: &str) -> String {
    data(&one_line(text)).replace(':', "%3A").replace(',', "%2C")
}
