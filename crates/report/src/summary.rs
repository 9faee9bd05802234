//! What the formats say alike: names, counts, groups and the verdict. Nothing here is escaped.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use mcpassay_model::text::{count, duration, shorten, thousands};
use mcpassay_model::{
    CheckOutcome, FailOn, Finding, GateOutcome, GateRecord, Outcome, Revision, RunError, RunRecord,
    ServerSummary, Severity, ToolOutcome, Untested,
};

pub const INTERRUPTED: &str = "the run was interrupted, so this report is partial";

/// Groups in the order of their first members.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut places = HashMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(item);
    }
    groups
}

/// The findings of each rule and severity, most severe first.
pub fn by_rule(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut groups = group_by(findings, |finding| (finding.severity, finding.rule.as_str()));
    groups.sort_by_key(|group| Reverse(group[0].severity));
    groups
}

/// Notes are only counted, unless they are asked for or fail the run.
pub fn is_shown(severity: Severity, fail_on: FailOn, verbose: bool) -> bool {
    verbose || severity > Severity::Note || fail_on.is_reached_by(severity)
}

/// The subjects that were left alone for the same reason, with the same remedy.
pub fn untested_subjects(record: &RunRecord) -> Vec<Vec<&Untested>> {
    group_by(&record.not_tested, |untested| (untested.reason.as_str(), untested.help.as_str()))
}

/// Checks that did not run for one reason.
pub struct UntestedChecks<'a> {
    pub reason: &'a str,
    pub checks: usize,
    pub rules: Vec<&'a str>,
}

pub fn untested_checks(record: &RunRecord) -> Vec<UntestedChecks<'_>> {
    let checks = record.checks.iter().filter(|check| check.outcome == CheckOutcome::NotTested);
    group_by(checks, |check| check.reason.as_deref())
        .into_iter()
        .map(|group| UntestedChecks {
            reason: group[0].reason.as_deref().unwrap_or("no reason was recorded"),
            checks: group.len(),
            rules: distinct(group.iter().map(|check| check.rule.as_str())),
        })
        .collect()
}

pub fn distinct<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    group_by(words, |word| *word).into_iter().map(|same| same[0]).collect()
}

/// `a, b and 12 more`.
pub fn brief_list(words: &[&str], most: usize) -> String {
    let shown: Vec<_> = words.iter().take(most).map(|word| shorten(word, 200)).collect();
    match words.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {} more", shown.join(", "), thousands(rest)),
    }
}

pub fn revision_list(revisions: &[Revision]) -> String {
    distinct(revisions.iter().map(|revision| revision.as_str())).join(", ")
}

/// `orders 2.1.0`, if the server said who it is.
pub fn identity(name: Option<&str>, version: Option<&str>) -> Option<String> {
    let name = shorten(name.filter(|name| !name.trim().is_empty())?, 120);
    Some(match version {
        Some(version) => format!("{name} {}", shorten(version, 60)),
        None => name.into_owned(),
    })
}

pub fn server_name(server: &ServerSummary) -> String {
    identity(server.name.as_deref(), server.version.as_deref())
        .unwrap_or_else(|| "MCP server".to_owned())
}

/// `stdio · 2026-07-28, 2025-11-25`.
pub fn connection(server: &ServerSummary) -> String {
    let transport = server.transport.map(|transport| transport.to_string()).unwrap_or_default();
    joined([transport, revision_list(&server.revisions)], " · ")
}

/// Joins the parts that are not empty.
pub fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

pub fn elapsed(milliseconds: u64) -> String {
    duration(Duration::from_millis(milliseconds))
}

/// `3 times in 2026-07-28`; empty if there is nothing to say.
pub fn sightings(finding: &Finding) -> String {
    let times = match finding.occurrences {
        0 | 1 => String::new(),
        times => count(usize::try_from(times).unwrap_or(usize::MAX), "time"),
    };
    match revision_list(&finding.revisions).as_str() {
        "" => times,
        revisions => joined([times, format!("in {revisions}")], " "),
    }
}

/// `41 checks passed, 2 errors`, leaving out what is zero.
pub fn gate_counts(record: &RunRecord, gate: &GateRecord) -> String {
    let checks = record.checks.iter().filter(|check| check.gate == gate.name);
    let passed = checks.filter(|check| check.outcome == CheckOutcome::Pass).count();
    let passed = (passed > 0).then(|| format!("{} passed", count(passed, "check")));
    let found = Severity::ALL.iter().rev().filter_map(|&severity| {
        let is_counted = |found: &&Finding| found.gate == gate.name && found.severity == severity;
        let number = record.findings.iter().filter(is_counted).count();
        (number > 0).then(|| count(number, severity.as_str()))
    });
    joined(passed.into_iter().chain(found), ", ")
}

/// A gate's outcome as people read it.
pub fn gate_outcome(gate: &GateRecord) -> &'static str {
    if gate.is_partial() { "partial" } else { gate.outcome.as_str() }
}

pub fn verdict(record: &RunRecord) -> &'static str {
    match record.outcome {
        _ if record.interrupted => "Interrupted",
        Outcome::Pass => "Passed",
        Outcome::Fail => "Failed",
        Outcome::Error if record.incomplete => "Incomplete",
        Outcome::Error => "Could not test",
    }
}

/// `3 of 5 tools worked`. None if no tool was listed.
pub fn tools_worked(record: &RunRecord) -> Option<String> {
    let listed = Some(record.tools.len()).filter(|listed| *listed > 0)?;
    let share = format!("{} of {} worked", thousands(record.tools_worked()), count(listed, "tool"));
    let none_called = record.tools.iter().all(|tool| tool.outcome == ToolOutcome::NotCalled);
    Some(if none_called { share + " (none was called)" } else { share })
}

/// What goes before the message of the record's `error`.
pub fn error_label(record: &RunRecord) -> &'static str {
    if record.incomplete { "incomplete" } else { "could not test" }
}

/// `3 of 5 tools worked, 41 checks passed, 2 errors, 0 warnings, 1 note in 1.2 s`.
pub fn totals(record: &RunRecord) -> String {
    let checks = |outcome| record.checks.iter().filter(|check| check.outcome == outcome).count();
    let mut parts = vec![format!("{} passed", count(checks(CheckOutcome::Pass), "check"))];
    if let untested @ 1.. = checks(CheckOutcome::NotTested) {
        parts.push(format!("{} not tested", thousands(untested)));
    }
    let severities = Severity::ALL.iter().rev();
    parts.extend(severities.map(|&severity| count(record.count(severity), severity.as_str())));
    let accepted = record.accepted.as_ref().map_or(0, |accepted| accepted.matched.len());
    parts.extend((accepted > 0).then(|| format!("{} accepted", thousands(accepted))));
    if record.checks.is_empty() && record.findings.is_empty() {
        parts = vec!["no check ran".to_owned()];
    }
    parts.splice(..0, tools_worked(record));
    let mut totals = format!("{} in {}", parts.join(", "), elapsed(record.duration_ms));
    if let Some(profile) = &record.profile {
        totals += &format!(" (--profile {profile})");
    }
    if record.fail_on != FailOn::default() {
        totals += &format!(" (--fail-on {})", record.fail_on);
    }
    if record.interrupted {
        totals += "; results are partial";
    }
    totals
}

/// A line for each accepted finding that needs the user's attention, or for all of them.
pub fn accepted_lines(record: &RunRecord, wants_all: bool) -> Vec<String> {
    let Some(accepted) = &record.accepted else { return Vec::new() };
    let line = |entry: &mcpassay_model::accepted::Entry, news: String| {
        format!("{}, {}: {news}", entry.rule, entry.subject)
    };
    let expired = accepted.expired.iter().map(|entry| {
        let day = entry.expires.as_deref().unwrap_or_default();
        line(entry, format!("expired after {day}, so it counts again"))
    });
    let stale = accepted.stale.iter().map(|entry| {
        line(
            entry,
            "stale, since it is no longer found; `mcpassay accept --update` removes it".to_owned(),
        )
    });
    let matched = accepted.matched.iter().filter(|_| wants_all).map(|entry| {
        line(entry, entry.reason.clone().unwrap_or_else(|| "no reason given".to_owned()))
    });
    expired.chain(stale).chain(matched).collect()
}

/// Why the run did not get to the end, for formats that must give a cause.
pub fn run_error(record: &RunRecord) -> Option<RunError> {
    let from_gates = || {
        let stopped = record.gates.iter().filter(|gate| gate.outcome == GateOutcome::Error);
        let reason = stopped.filter_map(|gate| gate.reason.as_deref()).next();
        RunError::new(reason.unwrap_or("nothing could be tested"))
    };
    let is_unexplained = record.outcome == Outcome::Error && !record.interrupted;
    record.error.clone().or_else(|| is_unexplained.then(from_gates))
}

/// The address, if it is safe to offer as a link.
pub fn web_link(address: &str) -> Option<&str> {
    (address.starts_with("https://") && fluent_uri::Uri::parse(address).is_ok()).then_some(address)
}

/// The steps from the repository's root to the server's file. Of a path that lies elsewhere only
/// the name is kept, since code hosts reject the rest.
pub fn file_steps(server: &ServerSummary) -> Option<Vec<&str>> {
    let file = server.file.as_deref()?;
    let mut steps: Vec<_> =
        file.split(['/', '\\']).filter(|step| !matches!(*step, "" | ".")).collect();
    if file.starts_with(['/', '\\']) || steps.first()?.ends_with(':') || steps.contains(&"..") {
        steps = vec![steps.pop().filter(|name| *name != "..")?];
    }
    Some(steps)
}
