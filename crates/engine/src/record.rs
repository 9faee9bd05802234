//! Turning the finding store into the run record.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use mcpassay_model::{
    Check, CheckOutcome, Finding, GateId, GateOutcome, GateRecord, Outcome, RECORD_FORMAT, Rule,
    RunError, RunRecord, ToolOutcome, fingerprint, text,
};

use crate::reproduce::Trigger;
use crate::store::{Entries, FindingStore, RuleFindings};
use crate::{Plan, RevisionChoice};

/// `scratch_dir` is the name of our temporary folder, which a later command cannot use.
pub fn assemble(
    store: &FindingStore,
    plan: &Plan,
    scratch_dir: &str,
    interrupted: bool,
) -> RunRecord {
    let mut entries = std::mem::take(&mut *store.entries());
    let rules: Vec<_> = plan.rules().into_iter().filter(|rule| store.wants(rule)).collect();
    let mut findings = Vec::new();
    for rule in &rules {
        let found = entries.findings.remove(rule.id).unwrap_or_default();
        findings.extend(finish_findings(rule, found, plan, &entries, scratch_dir));
    }
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.gate));
    let checks = checks(&rules, &entries, plan, interrupted);

    let accepted = plan.accepted.as_ref().map(|it| it.sift(&mut findings));

    for (spec, gate) in plan.planned() {
        gate.summarize(
            plan,
            &rules,
            &checks,
            &mut entries.gates.entry(spec.id).or_default().details,
        );
    }

    let was_reached = !entries.server.revisions.is_empty() || entries.run_error.is_none();
    let has_failed =
        was_reached && findings.iter().any(|finding| plan.fail_on.is_reached_by(finding.severity));
    if !interrupted
        && entries.run_error.is_none()
        && checks.iter().all(|check| check.outcome < CheckOutcome::Pass)
    {
        let help = "None of the selected rules applies to this server. Widen --only or --skip, or see what was not tested.";
        entries.run_error = Some(RunError::new("nothing was tested").help(help));
    }
    let tool_records = store.tools.records();
    let incomplete = plan.needs_working_tool
        && !(has_failed || interrupted || entries.run_error.is_some() || tool_records.is_empty())
        && tool_records.iter().all(|tool| tool.outcome != ToolOutcome::Worked);
    if incomplete {
        entries.run_error = Some(store.tools.none_worked());
    }
    let outcome = match (has_failed, interrupted || entries.run_error.is_some()) {
        (true, _) => Outcome::Fail,
        (false, true) => Outcome::Error,
        (false, false) => Outcome::Pass,
    };

    let names: BTreeSet<_> =
        plan.gates.iter().copied().chain(findings.iter().map(|finding| finding.gate)).collect();
    let gates = names.into_iter().map(|gate| {
        let fails = findings
            .iter()
            .any(|finding| finding.gate == gate && plan.fail_on.is_reached_by(finding.severity));
        let mut record =
            gate_record(gate, fails && was_reached, &checks, &mut entries, plan, interrupted);
        if record.outcome == GateOutcome::Pass && record.reason.is_none() {
            let planned = plan.planned().find(|(spec, _)| spec.id == gate);
            record.reason = planned.and_then(|(_, it)| it.untested_part(store, &record.details));
        }
        record
    });
    let mut gates: Vec<_> = gates.collect();
    let skipped: Vec<_> =
        plan.skipped.iter().filter(|(name, _)| gates.iter().all(|it| it.name != *name)).collect();
    gates.extend(skipped.into_iter().map(|(gate, reason)| GateRecord {
        name: *gate,
        outcome: GateOutcome::Skipped,
        reason: Some((*reason).to_owned()),
        summary: String::new(),
        duration_ms: 0,
        details: Default::default(),
    }));
    gates.sort_by_key(|gate| gate.name);
    let cited: HashSet<_> = findings.iter().map(|finding| finding.rule.as_str()).collect();
    let mut record = RunRecord {
        format: RECORD_FORMAT,
        outcome,
        mcpassay: env!("CARGO_PKG_VERSION").to_owned(),
        started_at: String::new(),
        duration_ms: 0,
        seed: plan.seed,
        fail_on: plan.fail_on,
        interrupted,
        incomplete,
        tools: tool_records,
        error: entries.run_error,
        server: entries.server,
        gates,
        checks,
        rules: rules
            .iter()
            .filter(|rule| cited.contains(rule.id))
            .map(|rule| rule.describe())
            .collect(),
        findings,
        profile: plan.profile.clone(),
        accepted,
        not_tested: entries.untested.into_values().collect(),
    };
    let stale =
        mcpassay_model::accepted::stale(plan.accepted.iter().flat_map(|it| &it.entries), &record);
    if let Some(accepted) = &mut record.accepted {
        accepted.stale = stale.into_iter().cloned().collect();
    }
    record
}

fn finish_findings(
    rule: &Rule,
    found: RuleFindings,
    plan: &Plan,
    entries: &Entries,
    scratch_dir: &str,
) -> Vec<Finding> {
    let detected = entries
        .server
        .revisions
        .first()
        .filter(|_| !matches!(plan.revisions, RevisionChoice::Only(_)));
    let finish = |(mut finding, trigger): (Finding, Trigger)| {
        let revision =
            finding.revisions.first().filter(|revision| Some(*revision) != detected).copied();
        let trigger = match trigger {
            Trigger::Call(call, gate) if call.mentions(scratch_dir) => {
                gate.map_or(Trigger::Rule, Trigger::Gate)
            }
            trigger => trigger,
        };
        finding.reproduce = plan.invocation.reproduce(&finding, &trigger, &plan.gates, revision);
        finding.revisions.sort_by_key(|revision| Reverse(*revision));
        finding
    };
    let mut findings: Vec<_> = found.kept.into_iter().map(finish).collect();
    if let Some((last, severity)) = findings.last().zip(found.surplus_severity) {
        findings.push(Finding {
            severity,
            subject: "server".to_owned(),
            message: format!(
                "the rule is also broken in {}, not listed here",
                text::count(found.surplus.len(), "more place")
            ),
            fingerprint: fingerprint(rule.id, "server", "surplus"),
            occurrences: found.surplus.len() as u64,
            evidence: Vec::new(),
            location: None,
            ..last.clone()
        });
    }
    findings
}

/// One check for each rule and tested revision where the rule applies, whether or not it was reached.
fn checks(
    rules: &[&'static Rule],
    entries: &Entries,
    plan: &Plan,
    interrupted: bool,
) -> Vec<Check> {
    let incidental: HashSet<_> = plan.passive_rules().map(|rule| rule.id).collect();
    let mut checks = Vec::new();
    for rule in rules {
        let unreached = match (interrupted, &entries.run_error) {
            (true, _) => (CheckOutcome::NotTested, "the run was interrupted"),
            (false, Some(_)) => (CheckOutcome::NotTested, "the run could not go on to its end"),
            _ if incidental.contains(rule.id) => {
                (CheckOutcome::NotApplicable, "the server sent nothing that this rule is about")
            }
            _ => (CheckOutcome::NotTested, "an error that is reported above kept it from running"),
        };
        let verdict = |revision| entries.checks.get(&(rule.id, revision)).cloned();
        let mut push = |revision, (outcome, reason)| {
            checks.push(Check {
                rule: rule.id.to_owned(),
                gate: rule.gate_among(&plan.gates),
                revision,
                outcome,
                reason,
            })
        };

        let transport = entries.server.transport;
        let applicable: Vec<_> = entries
            .server
            .revisions
            .iter()
            .copied()
            .filter(|revision| {
                // A saved list has no transport, and only the rules that had something to check.
                let has_verdict = || verdict(Some(*revision)).is_some();
                transport.map_or_else(has_verdict, |transport| rule.applies(*revision, transport))
            })
            .collect();
        // Some gates check the server once, whatever its revisions.
        let is_once = !incidental.contains(rule.id) && verdict(None).is_some();
        for revision in applicable.iter().copied().map(Some) {
            match verdict(revision) {
                Some(verdict) => push(revision, verdict),
                None if is_once => {}
                None => push(revision, (unreached.0, Some(unreached.1.to_owned()))),
            }
        }
        // A failure counts even on a connection that only passed through another revision, or reached none.
        let others = rule
            .revisions
            .iter()
            .filter(|revision| !applicable.contains(revision))
            .map(Some)
            .chain([None]);
        for (revision, verdict) in
            others.filter_map(|revision| Some((revision, verdict(revision)?)))
        {
            if verdict.0 == CheckOutcome::Fail || is_once && revision.is_none() {
                push(revision, verdict);
            }
        }
    }
    checks
}

fn gate_record(
    gate: GateId,
    fails: bool,
    checks: &[Check],
    entries: &mut Entries,
    plan: &Plan,
    interrupted: bool,
) -> GateRecord {
    let entry = entries.gates.remove(&gate).unwrap_or_default();
    let count = |outcome| {
        checks.iter().filter(|check| check.gate == gate && check.outcome == outcome).count()
    };
    let ran = count(CheckOutcome::Pass) + count(CheckOutcome::Fail);
    let is_planned = plan.gates.contains(&gate);
    let (outcome, reason) = match &entries.run_error {
        _ if fails => (GateOutcome::Fail, None),
        _ if interrupted && !entry.has_finished => {
            (GateOutcome::Error, Some("interrupted".to_owned()))
        }
        Some(run_error) if !entry.has_finished => {
            (GateOutcome::Error, Some(run_error.message.clone()))
        }
        _ if ran == 0
            && is_planned
            && checks.iter().all(|check| check.gate != gate)
            && checks.iter().any(|check| check.outcome >= CheckOutcome::Pass) =>
        {
            (
                GateOutcome::Pass,
                Some(
                    "none of its own rules was selected; it only sent the requests that other rules need"
                        .to_owned(),
                ),
            )
        }
        _ if ran == 0 => {
            let mut untested =
                checks.iter().filter(|it| it.gate == gate && it.outcome == CheckOutcome::NotTested);
            let reason = untested.find_map(|check| check.reason.as_deref());
            let reason =
                reason.unwrap_or("none of its rules was selected, or had anything to check");
            (GateOutcome::Skipped, Some(reason.to_owned()))
        }
        _ => (GateOutcome::Pass, None),
    };
    let summary = if is_planned { entry.summary } else { GateRecord::UNPLANNED.to_owned() };
    GateRecord {
        name: gate,
        outcome,
        reason,
        summary,
        duration_ms: entry.duration.as_millis() as u64,
        details: entry.details,
    }
}
