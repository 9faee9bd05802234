//! The findings with their exchanges, and what was not tested.

use mcpassay_model::text::{count, shorten};
use mcpassay_model::{Evidence, Finding, Origin, RunRecord, Severity};

use super::markup::{Html, badge, code, each, left_out, list, plain, prose, table};
use super::section;
use crate::summary::{self, brief_list, distinct, is_shown, sightings, web_link};

/// So many of the first findings that fail the run start out open.
const OPEN: usize = 3;
const MAX_FINDINGS: usize = 3000;

pub fn run_error(record: &RunRecord) -> Option<Html> {
    let run_error = summary::run_error(record)?;
    let help = run_error.help.as_ref().map(|help| html!("<p>{}</p>", prose(help)));
    let body =
        html!("<p><b>{}</b></p>{}{}", run_error.message, exchange(&run_error.evidence), help);
    let title = if record.incomplete { "Why the run is incomplete" } else { "Why the run stopped" };
    Some(section("problem", title, &body))
}

pub fn all(record: &RunRecord) -> Html {
    let accepted = list("Accepted findings", summary::accepted_lines(record, true));
    if record.findings.is_empty() {
        // "None" would read as good news.
        if record.error.is_some() {
            return Html::default();
        }
        return section(
            "findings",
            "Findings",
            &html!(r#"<p class="quiet">There are none.</p>{}"#, accepted),
        );
    }
    let present = Severity::ALL.iter().rev().filter(|severity| record.count(**severity) > 0);
    let boxes = each(present, |&severity| {
        let is_alone = record.count(severity) == record.findings.len();
        let checked = (is_alone || is_shown(severity, record.fail_on, false)).then_some("checked");
        let label = count(record.count(severity), severity.as_str());
        html!(
            r#"<label><input type="checkbox" name="severity" value="{}" {}> {}</label>"#,
            severity.as_str(),
            checked,
            label
        )
    });
    let gates = each(distinct(record.findings.iter().map(|it| it.gate.as_str())), |gate| {
        html!("<option>{}</option>", gate)
    });
    let filters = html!(
        r#"<form id="filters" hidden>{}<select name="gate" aria-label="Gate"><option value="">Every gate</option>{}</select><input type="search" name="words" placeholder="Filter by rule, subject or words" aria-label="Filter findings"><output aria-live="polite"></output></form>"#,
        boxes,
        gates,
    );
    let findings = each(record.findings.iter().take(MAX_FINDINGS).enumerate(), |(index, it)| {
        finding(record, it, index < OPEN && record.fail_on.is_reached_by(it.severity))
    });
    let more = left_out(record.findings.len(), MAX_FINDINGS);
    section("findings", "Findings", &html!("{}{}{}{}", filters, findings, more, accepted))
}

fn finding(record: &RunRecord, finding: &Finding, is_open: bool) -> Html {
    let rule = record.rules.iter().find(|rule| rule.id == finding.rule);
    let given = |text: &str| !text.is_empty();
    let classes = rule.map(|rule| [rule.cwe.as_slice(), &rule.owasp].concat().join(", "));
    let link = web_link(&finding.reference)
        .map(|url| html!(r#"<a href="{}" target="_blank" rel="noreferrer">{}</a>"#, url, url));
    let facts = [
        ("Where", finding.location.as_ref().map(|location| code(&location.to_string()))),
        ("Why it matters", rule.map(|rule| prose(&rule.why))),
        ("Repair", Some(prose(&finding.help))),
        (
            "Reproduce",
            given(&finding.reproduce)
                .then(|| html!(r#"<code class="command">{}</code>"#, finding.reproduce)),
        ),
        ("Seen", Some(sightings(finding)).filter(|seen| given(seen)).map(plain)),
        ("Class", classes.filter(|classes| given(classes)).map(plain)),
        ("Source", link),
    ];
    let facts = each(facts, |(label, fact)| {
        each(fact, |fact| html!("<dt>{}</dt><dd>{}</dd>", label, fact))
    });
    html!(
        r#"<details class="finding" data-severity="{}" data-gate="{}" {}><summary>{} <b>{}</b> {}<span class="message">{}</span></summary><div class="inside">{}<dl class="facts">{}</dl></div></details>"#,
        finding.severity.as_str(),
        finding.gate.as_str(),
        is_open.then_some("open"),
        badge(finding.severity.as_str()),
        finding.subject,
        code(&finding.rule),
        finding.message,
        exchange(&finding.evidence),
        facts,
    )
}

fn exchange(evidence: &[Evidence]) -> Html {
    each(evidence, |it| {
        let who = match it.origin {
            Origin::Sent => "→ sent",
            Origin::Received => "← received",
            Origin::Stderr => "stderr",
            Origin::Observed => "observed",
        };
        let when = it.at_ms.map(|at| format!(" at {at:.0} ms"));
        let parts = it.mark.and_then(|[start, end]| {
            Some((it.text.get(..start)?, it.text.get(start..end)?, it.text.get(end..)?))
        });
        let text = parts.map_or_else(
            || plain(&it.text),
            |(before, marked, after)| html!("{}<mark>{}</mark>{}", before, marked, after),
        );
        match it.origin {
            Origin::Observed => {
                html!(r#"<pre class="observed" title="{}{}">{}</pre>"#, who, when, text)
            }
            _ => {
                html!(r#"<div class="bytes"><span>{}{}</span><pre>{}</pre></div>"#, who, when, text)
            }
        }
    })
}

pub fn untested(record: &RunRecord) -> Option<Html> {
    let subjects = summary::untested_subjects(record).into_iter().map(|group| {
        let names = distinct(group.iter().map(|it| it.subject.as_str()));
        let details = group.iter().filter_map(|it| it.detail.as_deref()).take(3);
        let details = each(details, |detail| {
            html!(r#"<span class="message">{}</span>"#, &*shorten(detail, 300))
        });
        vec![
            plain(brief_list(&names, 30)),
            html!("{}{}", group[0].reason, details),
            prose(&group[0].help),
        ]
    });
    let checks = summary::untested_checks(record).into_iter().map(|group| {
        vec![
            prose(group.reason),
            html!(r#"<span class="quiet">{}</span>"#, brief_list(&group.rules, 12)),
        ]
    });
    let body = html!(
        "{}{}",
        table("Left out", &["What", "Why not", "To test it"], subjects),
        table("Rules that did not run", &["Why not, and how to turn them on", "Rules"], checks),
    );
    (!body.0.is_empty()).then(|| section("not-tested", "Not tested", &body))
}
