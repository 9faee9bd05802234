//! SARIF 2.1.0, within what GitHub code scanning accepts.

use std::collections::HashMap;

use mcpassay_model::text::{one_line, printable_json, shorten};
use mcpassay_model::{Finding, Outcome, RuleDescription, RunRecord, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::summary::{
    INTERRUPTED, by_rule, file_steps, run_error, tools_worked, verdict, web_link,
};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub drops a result that has no file.
const FALLBACK_FILE: &str = "mcpassay.yaml";
/// GitHub rejects a run with more results, or a longer description.
const MAX_RESULTS: usize = 25_000;
const MAX_DESCRIPTION_LENGTH: usize = 1000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn render(record: &RunRecord) -> String {
    let described: HashMap<_, _> = record.rules.iter().map(|rule| (&rule.id, rule)).collect();
    let uri = uri_of(file_steps(&record.server).unwrap_or_else(|| vec![FALLBACK_FILE]));

    let (mut rules, mut results, mut places) = (Vec::new(), Vec::new(), HashMap::new());
    for finding in by_rule(&record.findings).into_iter().flatten().take(MAX_RESULTS) {
        let place = *places.entry(rule_id(finding)).or_insert_with(|| {
            rules.push(rule(finding, described.get(&finding.rule).copied()));
            rules.len() - 1
        });
        results.push(result(finding, place, &uri));
    }
    let mut driver = json!({"name": "mcpassay", "rules": rules});
    if !record.mcpassay.is_empty() {
        driver["version"] = json!(one_line(&record.mcpassay));
    }
    let mut run = json!({"tool": {"driver": driver}, "invocations": [invocation(record)]});
    run["results"] = Value::Array(results);
    let mut log = json!({"$schema": SCHEMA, "version": "2.1.0"});
    log["runs"] = Value::Array(vec![run]);
    format!("{}\n", printable_json(&format!("{log:#}")))
}

fn uri_of<'a>(steps: impl IntoIterator<Item = &'a str>) -> String {
    let steps = steps.into_iter().map(|step| utf8_percent_encode(step, RESERVED).to_string());
    steps.collect::<Vec<_>>().join("/")
}

/// The finding's own place, or else the start of the file that stands for the server.
fn physical_location(finding: &Finding, server_uri: &str) -> Value {
    let own = finding.location.as_ref();
    let uri = own.map_or_else(|| server_uri.to_owned(), |own| uri_of(own.file.split('/')));
    let mut region = json!({"startLine": own.and_then(|own| own.line).unwrap_or(1).max(1)});
    if let Some(column) = own.and_then(|own| own.column) {
        region["startColumn"] = json!(column.max(1));
    }
    json!({"artifactLocation": {"uri": uri}, "region": region})
}

fn rule_id(finding: &Finding) -> String {
    shorten(&one_line(&finding.rule), 250).into_owned()
}

/// A record that does not describe the rule still has the finding's own words.
fn rule(finding: &Finding, described: Option<&RuleDescription>) -> Value {
    let (summary, why, help, reference, severity) = match described {
        Some(rule) => (&rule.summary, &rule.why, &rule.help, &rule.reference, rule.severity),
        None => (&finding.rule, &finding.rule, &finding.help, &finding.reference, finding.severity),
    };
    let description = |text: &str| {
        let text = if text.is_empty() { &finding.rule } else { text };
        // Cut before escaping, which at most doubles the text, so that no escape is split.
        let text = one_line(text);
        let whole = message(&text);
        let fits = whole["text"].as_str().is_some_and(|text| text.len() <= MAX_DESCRIPTION_LENGTH);
        if fits { whole } else { message(&shorten(&text, MAX_DESCRIPTION_LENGTH / 2)) }
    };
    let mut rule = json!({
        "id": rule_id(finding),
        "shortDescription": description(summary),
        "fullDescription": description(why),
        "help": message(if help.is_empty() { summary } else { help }),
        "defaultConfiguration": {"level": level(severity)},
        "properties": {"tags": ["mcp", finding.gate]},
    });
    if let Some(flaw) = described.filter(|rule| !rule.cwe.is_empty()) {
        rule["properties"] = security_properties(finding, flaw);
    }
    if let Some(link) = web_link(reference) {
        rule["helpUri"] = json!(link);
    }
    rule
}

/// GitHub links the `external/cwe` tags, and ranks an alert by `security-severity`.
fn security_properties(finding: &Finding, rule: &RuleDescription) -> Value {
    let mut tags = vec!["mcp".to_owned(), finding.gate.to_string(), "security".to_owned()];
    tags.extend(rule.cwe.iter().map(|id| format!("external/cwe/{}", id.to_lowercase())));
    tags.extend(rule.owasp.iter().map(|id| format!("external/owasp/{id}")));
    tags.dedup();
    let rank = match rule.severity {
        Severity::Error => "8.0",
        Severity::Warning => "5.0",
        Severity::Note => "2.0",
    };
    json!({"tags": tags, "cwe": rule.cwe, "owasp": rule.owasp, "security-severity": rank})
}

fn result(finding: &Finding, rule_index: usize, uri: &str) -> Value {
    json!({
        "ruleId": rule_id(finding),
        "ruleIndex": rule_index,
        "level": level(finding.severity),
        "message": message(&format!("{}: {}", finding.subject, finding.message)),
        "locations": [{
            "physicalLocation": physical_location(finding, uri),
            "logicalLocations": [{"name": one_line(&finding.subject)}],
        }],
        // GitHub tells alerts apart by the second key. Left to itself it would hash the line, which
        // all findings share.
        "partialFingerprints": {
            "mcpassay/v1": finding.fingerprint,
            "primaryLocationLineHash": finding.fingerprint,
        },
        "occurrenceCount": finding.occurrences.max(1),
        "properties": {
            "help": finding.help,
            "reproduce": finding.reproduce,
            "revisions": finding.revisions,
            "evidence": finding.evidence,
        },
    })
}

fn invocation(record: &RunRecord) -> Value {
    let notification = |level: &str, text: &str| json!({"level": level, "message": message(text)});
    let mut notifications = Vec::new();
    if record.interrupted {
        notifications.push(notification("error", INTERRUPTED));
    }
    notifications.extend(run_error(record).map(|it| notification("error", &it.message)));
    if let Some(worked) = tools_worked(record) {
        notifications.push(notification("note", &format!("{}: {worked}", verdict(record))));
    }
    if record.findings.len() > MAX_RESULTS {
        let left_out = record.findings.len() - MAX_RESULTS;
        let text = format!("the {left_out} mildest findings are left out; the JSON report has all");
        notifications.push(notification("warning", &text));
    }
    let mut invocation = json!({
        "executionSuccessful":
            !record.interrupted && record.outcome != Outcome::Error && record.error.is_none(),
        "exitCode": record.exit_code(),
        "toolExecutionNotifications": notifications,
    });
    if let Ok(start) = humantime::parse_rfc3339(&record.started_at) {
        invocation["startTimeUtc"] = json!(humantime::format_rfc3339_millis(start).to_string());
    }
    invocation
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}

/// Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link.
fn message(text: &str) -> Value {
    let mut escaped = String::new();
    for c in one_line(text).chars() {
        match c {
            '{' | '}' => escaped.push(c),
            '[' | ']' | '\\' => escaped.push('\\'),
            _ => {}
        }
        escaped.push(c);
    }
    json!({"text": escaped})
}
