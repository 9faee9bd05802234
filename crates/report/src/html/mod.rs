//! One self-contained page. It loads nothing, and its policy lets no script or style but ours run.

#[macro_use]
mod markup;

mod audit;
mod chart;
mod conformance;
mod eval;
mod findings;
mod lint;
mod load;
mod regression;
mod scenarios;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpassay_model::{GateId, GateOutcome, Outcome, RunRecord};
use sha2::{Digest, Sha256};

use self::markup::{Html, badge, code, each, plain, prose, table};
use crate::summary::{connection, elapsed, gate_counts, joined, server_name, totals, verdict};

/// The part of the style that the web page shares.
pub const STYLES: &str = include_str!("styles.css");
const STYLE: &str = concat!(include_str!("styles.css"), include_str!("report.css"));
const SCRIPT: &str = include_str!("report.js");

/// What the page may do, for a server that sends it with a header of its own.
pub fn content_security_policy() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; base-uri 'none'; form-action 'none'"
    )
}

pub(crate) fn render(record: &RunRecord) -> String {
    let pictures: Vec<_> = record
        .gates
        .iter()
        .filter_map(|gate| Some((gate.name, picture(record, gate.name)?)))
        .collect();
    let sections = each(&pictures, |(gate, (title, body))| section(gate.as_str(), title, body));
    let page = html!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{}: {} · mcpassay</title>
<style>{}</style>
</head>
<body>
{}
<main>{}{}{}{}{}</main>
<footer>{}</footer>
<script>{}</script>
</body>
</html>
"#,
        content_security_policy(),
        verdict(record),
        server_name(&record.server),
        Html(STYLE.to_owned()),
        header(record),
        gates(record, &|gate| pictures.iter().any(|(each, _)| *each == gate)),
        findings::run_error(record),
        findings::all(record),
        findings::untested(record),
        sections,
        joined(
            [
                format!("mcpassay {}", record.mcpassay),
                record.started_at.clone(),
                format!("seed {}", record.seed)
            ],
            " · "
        ),
        Html(SCRIPT.to_owned()),
    );
    page.0
}

/// A gate's own section, with its title.
fn picture(record: &RunRecord, gate: GateId) -> Option<(&'static str, Html)> {
    Some(match gate {
        GateId::CONFORMANCE => ("Conformance", conformance::coverage(record)?),
        GateId::LINT => ("Hosts and score", lint::hosts_and_score(record)?),
        GateId::SECURITY => ("Security", conformance::checks_of(record, gate)?),
        GateId::FUZZ => ("Fuzzing", conformance::fuzzing(record)?),
        GateId::SCENARIOS => ("Scenarios", scenarios::results(record)?),
        GateId::LOAD => ("Load", load::figures_and_charts(record)?),
        GateId::DIFF => ("Changes since the snapshot", regression::diff(record)?),
        GateId::LATENCY => ("Latency", regression::latency(record)?),
        GateId::CANARY => ("Canary", regression::canary(record)?),
        GateId::EVAL => ("Evals", eval::cases(record)?),
        GateId::AUDIT => ("Readiness checklist", audit::checklist(record)?),
        _ => return None,
    })
}

fn section(id: &str, title: &str, body: &Html) -> Html {
    html!("<section id=\"{}\"><h2>{}</h2>{}</section>\n", id, title, body)
}

fn header(record: &RunRecord) -> Html {
    let tone = match record.outcome {
        Outcome::Pass if !record.interrupted => "good",
        Outcome::Fail if !record.interrupted => "bad",
        _ => "warn",
    };
    let server = &record.server;
    let target = (!server.target.is_empty()).then(|| code(&server.target));
    let connection = Some(connection(server)).filter(|it| !it.is_empty());
    let glue = (target.is_some() && connection.is_some()).then_some(" · ");
    html!(
        r#"<header class="{}"><p class="product">mcpassay report</p><h1><span class="verdict">{}</span> {}</h1><p>{}</p><p class="quiet">{}{}{}</p></header>"#,
        tone,
        verdict(record),
        server_name(server),
        totals(record),
        target,
        glue,
        connection,
    )
}

fn gates(record: &RunRecord, has_section: &dyn Fn(GateId) -> bool) -> Html {
    let rows = record.gates.iter().map(|gate| {
        let name = gate.name.as_str();
        let name = if has_section(gate.name) {
            html!(r##"<a href="#{}">{}</a>"##, name, name)
        } else {
            plain(name)
        };
        let outcome = if gate.outcome == GateOutcome::Error {
            "could not test"
        } else {
            crate::summary::gate_outcome(gate)
        };
        let facts = [
            gate.summary.clone(),
            gate_counts(record, gate),
            gate.reason.clone().unwrap_or_default(),
        ];
        let time = (gate.outcome != GateOutcome::Skipped).then(|| elapsed(gate.duration_ms));
        vec![
            html!("<b>{}</b>", name),
            badge(outcome),
            prose(&joined(facts, " · ")),
            html!(r#"<span class="time">{}</span>"#, time),
        ]
    });
    html!(
        r#"<section id="gates">{}</section>"#,
        table("Gates", &["Gate", "Outcome", "Figures", "Time"], rows)
    )
}
