//! JUnit XML: a suite per gate, and a case per check or scenario. It is red exactly when the exit
//! code is not 0.

use std::collections::BTreeMap;
use std::time::Duration;

use mcpassay_model::scenarios::{self, Details, ScenarioOutcome, ScenarioResult};
use mcpassay_model::text::{one_line, thousands};
use mcpassay_model::{
    CheckOutcome, Finding, GateId, GateOutcome, GateRecord, Revision, RunRecord, Untested,
};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::Style;
use crate::summary::{INTERRUPTED, joined, run_error, server_name, tools_worked, totals, verdict};
use crate::terminal::{self, quoted_finding};

/// The suite for what concerns the run as a whole.
const RUN: &str = "run";

/// One rule in one revision.
struct Case<'a> {
    gate: GateId,
    outcome: CheckOutcome,
    reason: Option<&'a str>,
    findings: Vec<&'a Finding>,
}

pub(crate) fn render(record: &RunRecord) -> String {
    let mut cases = BTreeMap::<GateId, Vec<TestCase>>::new();
    let results = Details::of(record).map(|details| details.scenarios).unwrap_or_default();
    let is_repeated = results.windows(2).any(|pair| pair[0].revision != pair[1].revision);
    for result in &results {
        cases.entry(GateId::SCENARIOS).or_default().push(scenario_case(
            record,
            result,
            is_repeated,
        ));
    }
    let has_own_case =
        |finding: &&Finding| results.iter().any(|it| it.findings.contains(&finding.fingerprint));
    for ((rule, revision), mut case) in match_findings(record) {
        if rule == scenarios::RULE && !results.is_empty() {
            case.findings.retain(|finding| !has_own_case(finding) && finding.subject != "server");
            if case.findings.is_empty() {
                continue;
            }
        }
        let name = revision.map_or(rule.to_owned(), |revision| format!("{rule} ({revision})"));
        cases.entry(case.gate).or_default().push(check_case(record, &name, &case));
    }
    let is_scenario = |untested: &Untested| {
        untested.gate == GateId::SCENARIOS && untested.subject.starts_with("scenario ")
    };
    for untested in record.not_tested.iter().filter(|untested| !is_scenario(untested)) {
        cases.entry(untested.gate).or_default().push(untested_case(untested));
    }
    for gate in &record.gates {
        let cases = cases.entry(gate.name).or_default();
        let has_gap = matches!(gate.outcome, GateOutcome::Error | GateOutcome::Skipped);
        if cases.is_empty() || has_gap || gate.is_partial() {
            cases.push(gate_case(gate));
        }
    }

    let mut report = Report::new(format!("mcpassay: {}", one_line(&server_name(&record.server))));
    report.timestamp = record.started_at.parse().ok();
    report.set_time(Duration::from_millis(record.duration_ms));
    for (gate, cases) in cases {
        let mut suite = suite(gate.as_str(), cases);
        let gate = record.gates.iter().find(|each| each.name == gate);
        suite.time = gate.map(|gate| Duration::from_millis(gate.duration_ms));
        report.add_test_suite(suite);
    }
    let whole: Vec<_> =
        tools_case(record).into_iter().chain(run_case(record, report.failures > 0)).collect();
    if !whole.is_empty() {
        report.add_test_suite(suite(RUN, whole));
    }
    let xml = report.to_string().expect("writing XML to memory cannot fail");
    format!("{}\n", xml.trim_end())
}

/// Gives each finding to the checks that it belongs to, making up a case where there is none.
fn match_findings(record: &RunRecord) -> BTreeMap<(&str, Option<Revision>), Case<'_>> {
    let new = |gate, outcome| Case { gate, outcome, reason: None, findings: Vec::new() };
    let mut cases = BTreeMap::new();
    for check in &record.checks {
        let key = (check.rule.as_str(), check.revision);
        let case = cases.entry(key).or_insert_with(|| new(check.gate, check.outcome));
        if check.outcome >= case.outcome {
            (case.outcome, case.reason) = (check.outcome, check.reason.as_deref());
        }
    }
    for finding in &record.findings {
        let rule = finding.rule.as_str();
        let is_seen_in = |revision: &Revision| match finding.revisions[..] {
            [] => cases
                .get(&(rule, Some(*revision)))
                .is_some_and(|case: &Case| case.outcome == CheckOutcome::Fail),
            _ => finding.revisions.contains(revision),
        };
        let mut revisions: Vec<_> =
            Revision::KNOWN.into_iter().filter(is_seen_in).map(Some).collect();
        if revisions.is_empty() {
            revisions.push(None);
        }
        for revision in revisions {
            let case = cases.entry((rule, revision));
            case.or_insert_with(|| new(finding.gate, CheckOutcome::Fail)).findings.push(finding);
        }
    }
    cases
}

fn check_case(record: &RunRecord, name: &str, case: &Case) -> TestCase {
    let fails = |finding: &&Finding| {
        record.exit_code() != 0 && record.fail_on.is_reached_by(finding.severity)
    };
    let (failing, milder): (Vec<&Finding>, Vec<_>) = case.findings.iter().copied().partition(fails);
    let because = |words: &str| skipped([words, case.reason.unwrap_or_default()]);
    let status = match (failing.first(), case.outcome) {
        (Some(first), _) => {
            let mut message = format!("{}: {}", first.subject, first.message);
            if failing.len() > 1 {
                message += &format!(" (and {} more)", thousands(failing.len() - 1));
            }
            let mut status = red(NonSuccessKind::Failure, first.severity.as_str(), &message);
            status.set_description(in_full(&failing));
            status
        }
        (None, CheckOutcome::NotTested) => because("not tested"),
        (None, CheckOutcome::NotApplicable) => because("not applicable"),
        (None, CheckOutcome::Pass | CheckOutcome::Fail) => TestCaseStatus::success(),
    };
    let mut test = TestCase::new(one_line(name), status);
    if !milder.is_empty() {
        test.set_system_out(in_full(&milder));
    }
    test
}

fn scenario_case(record: &RunRecord, result: &ScenarioResult, is_repeated: bool) -> TestCase {
    let of_rule = || record.findings.iter().filter(|finding| finding.rule == scenarios::RULE);
    let mut findings: Vec<_> =
        of_rule().filter(|finding| result.findings.contains(&finding.fingerprint)).collect();
    let outcome = match result.outcome {
        ScenarioOutcome::Pass => CheckOutcome::Pass,
        // Past the cap on a rule's findings, the last one stands for all the rest.
        ScenarioOutcome::Fail if findings.is_empty() => {
            findings.extend(of_rule().next_back().filter(|last| last.subject == "server"));
            CheckOutcome::Fail
        }
        ScenarioOutcome::Fail => CheckOutcome::Fail,
        ScenarioOutcome::Skipped => CheckOutcome::NotTested,
    };
    let case =
        Case { gate: GateId::SCENARIOS, outcome, reason: result.reason.as_deref(), findings };
    let revision = if is_repeated { format!(" ({})", result.revision) } else { String::new() };
    let mut test = check_case(record, &format!("{}{revision}", result.name), &case);
    test.set_time(Duration::from_millis(result.duration_ms));
    test.extra.insert("file".into(), one_line(&result.file).into());
    test.extra.insert("line".into(), result.line.to_string().into());
    test
}

fn untested_case(untested: &Untested) -> TestCase {
    let mut status = skipped(["not tested", &untested.reason]);
    let lines = [untested.detail.as_deref().unwrap_or_default(), &untested.help];
    status.set_description(joined(lines.map(|line| one_line(line).into_owned()), "\n"));
    TestCase::new(one_line(&untested.subject), status)
}

/// Stands for a gate that has no checks, or did not get through them. Only findings and the run's
/// own case turn the report red.
fn gate_case(gate: &GateRecord) -> TestCase {
    let reason = gate.reason.as_deref().unwrap_or_default();
    let status = match gate.outcome {
        GateOutcome::Pass if gate.is_partial() => skipped(["partly tested", reason]),
        GateOutcome::Pass => TestCaseStatus::success(),
        GateOutcome::Fail => skipped(["failed without a check", reason]),
        GateOutcome::Error => skipped(["could not test", reason]),
        GateOutcome::Skipped => skipped(["skipped", reason]),
    };
    TestCase::new(gate.name.as_str(), status)
}

/// Carries the verdict. Its name is the same in every run, since CI systems track cases by name.
fn tools_case(record: &RunRecord) -> Option<TestCase> {
    let worked = tools_worked(record)?;
    let status = match record.tools_worked() {
        0 => skipped([&worked, ""]),
        _ => TestCaseStatus::success(),
    };
    let mut case = TestCase::new("tools", status);
    case.set_system_out(format!("{}: {}", verdict(record), one_line(&totals(record))));
    Some(case)
}

fn run_case(record: &RunRecord, has_failures: bool) -> Option<TestCase> {
    if record.exit_code() == 0 {
        return None;
    }
    let run_error = run_error(record);
    let mut status = match &run_error {
        _ if record.interrupted => red(NonSuccessKind::Error, "interrupted", INTERRUPTED),
        Some(run_error) if record.incomplete => {
            red(NonSuccessKind::Error, "incomplete", &run_error.message)
        }
        Some(run_error) => red(NonSuccessKind::Error, "could-not-test", &run_error.message),
        None if has_failures => return None,
        None => red(NonSuccessKind::Failure, "failed", &totals(record)),
    };
    if let Some(run_error) = &run_error {
        status.set_description(terminal::run_error(run_error, Style::QUOTED));
    }
    Some(TestCase::new(RUN, status))
}

fn suite(name: &str, mut cases: Vec<TestCase>) -> TestSuite {
    for case in &mut cases {
        case.set_classname(format!("mcpassay.{name}"));
    }
    let mut suite = TestSuite::new(name);
    suite.add_test_cases(cases);
    suite
}

fn red(kind: NonSuccessKind, label: &str, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(label).set_message(one_line(message));
    status
}

fn skipped(words: [&str; 2]) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(one_line(&joined(words.map(str::to_owned), ": ")));
    status
}

fn in_full(findings: &[&Finding]) -> String {
    joined(findings.iter().map(|finding| quoted_finding(finding)), "\n")
}
