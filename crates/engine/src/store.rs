//! All the verdicts of a run, with repeats of one cause folded into one finding.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use mcpassay_model::{
    CheckOutcome, Finding, GateId, Revision, Rule, RunError, ServerSummary, Severity, Untested,
    fingerprint, text,
};
use mcpassay_wire::lock;
use serde_json::{Map, Value};

use crate::draft::FindingDraft;
use crate::planner::outcomes::{MIN_TOOLS, ToolOutcomes};
use crate::reproduce::Trigger;
use crate::{Plan, Selection};

/// Further findings of a rule are only counted.
const FINDINGS_PER_RULE: usize = 100;
const FINDINGS_PER_RULE_WHEN_ALL: usize = 10_000;
const MAX_MESSAGE_LENGTH: usize = 600;
const MAX_UNTESTED: usize = 20_000;

/// An outcome, and the reason if it is neither a pass nor a failure.
type Verdict = (CheckOutcome, Option<String>);

/// Every problem, whatever the user selected or capped: by rule and subject, its own severity and its message.
pub type Tally = HashMap<&'static str, BTreeMap<String, (Severity, String)>>;

pub struct FindingStore {
    /// Whether a gate counts failures, and so a [`Tally`] is kept.
    pub is_scoring: bool,
    pub tools: Arc<ToolOutcomes>,
    scored: HashSet<&'static str>,
    passive: HashSet<&'static str>,
    gates: Vec<GateId>,
    selection: Selection,
    findings_per_rule: usize,
    /// The rules that this run checks, each with the severity that the user set for it, if any.
    wanted: HashMap<&'static str, Option<Severity>>,
    /// Rules whose verdicts are dropped for now, because a gate checks the same things itself.
    suspended: Mutex<&'static [&'static Rule]>,
    /// The gate whose traffic is being sent. None during the listing and the first calls.
    active_gate: Mutex<Option<GateId>>,
    entries: Mutex<Entries>,
}

#[derive(Default)]
pub struct Entries {
    pub server: ServerSummary,
    pub checks: HashMap<(&'static str, Option<Revision>), Verdict>,
    pub findings: BTreeMap<&'static str, RuleFindings>,
    pub untested: BTreeMap<(GateId, String), Untested>,
    pub gates: BTreeMap<GateId, GateEntry>,
    pub run_error: Option<RunError>,
    pub tally: Tally,
    /// Subjects that were tested after all, in another revision.
    tested: HashSet<(GateId, String)>,
}

#[derive(Default)]
pub struct RuleFindings {
    /// In the order in which they were found, each with what brought it out.
    pub kept: Vec<(Finding, Trigger)>,
    /// The fingerprints of those past the cap, and the worst severity among them.
    pub surplus: HashSet<String>,
    pub surplus_severity: Option<Severity>,
}

#[derive(Default)]
pub struct GateEntry {
    pub summary: String,
    pub details: Map<String, Value>,
    pub duration: Duration,
    pub has_finished: bool,
}

impl FindingStore {
    pub fn new(plan: &Plan) -> Self {
        let counted = plan.planned().flat_map(|(_, gate)| gate.counted_rules(plan));
        let scored: HashSet<_> = counted.map(|rule| rule.id).collect();
        let is_scoring = !scored.is_empty();
        let is_minimum = |rule: &Rule| rule.id == MIN_TOOLS.id;
        let deliberate =
            plan.rules().into_iter().filter(|rule| plan.reports(rule.gate_among(&plan.gates)));
        let selected =
            plan.passive_rules().chain(deliberate).filter(|rule| plan.selection.includes(rule));
        // `--min-tools` asks for its rule, whatever else is selected.
        let wanted =
            selected.filter(|rule| !is_minimum(rule)).chain(plan.min_tools.map(|_| &MIN_TOOLS));
        Self {
            is_scoring,
            tools: Arc::new(ToolOutcomes::new(plan.calls.clone())),
            scored,
            passive: plan.passive_rules().map(|rule| rule.id).collect(),
            gates: plan.gates.clone(),
            selection: plan.selection.clone(),
            // Accepted findings must not crowd out a new one.
            findings_per_rule: if plan.lists_all_findings {
                FINDINGS_PER_RULE_WHEN_ALL
            } else {
                FINDINGS_PER_RULE + most_accepted_of_a_rule(plan)
            },
            wanted: wanted.map(|rule| (rule.id, plan.selection.setting(rule).flatten())).collect(),
            suspended: Mutex::default(),
            active_gate: Mutex::default(),
            entries: Mutex::default(),
        }
    }

    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        lock(&self.entries)
    }

    /// The gate that reports the rule in this run.
    pub fn gate_of(&self, rule: &Rule) -> GateId {
        rule.gate_among(&self.gates)
    }

    pub fn wants(&self, rule: &Rule) -> bool {
        self.wanted.contains_key(rule.id)
    }

    pub fn counts(&self, rule: &Rule) -> bool {
        self.wants(rule) || self.scored.contains(rule.id)
    }

    /// Counts a problem for the score and the host table, without reporting it.
    pub fn tally(&self, rule: &'static Rule, draft: &FindingDraft) {
        let mut entries = self.entries();
        let faults = entries.tally.entry(rule.id).or_default();
        let severity = draft.severity_under(rule);
        let is_news = faults
            .get(&draft.subject)
            .map_or(faults.len() < MAX_UNTESTED, |known| severity > known.0);
        if is_news {
            faults.insert(
                draft.subject.clone(),
                (severity, text::shorten(&draft.message, 200).into_owned()),
            );
        }
    }

    /// How badly the subject has broken the rule with this id, if it has.
    pub fn tallied(&self, rule: &str, subject: &str) -> Option<Severity> {
        Some(self.entries().tally.get(rule)?.get(subject)?.0)
    }

    /// In place of those suspended so far.
    pub fn suspend(&self, rules: &'static [&'static Rule]) {
        *lock(&self.suspended) = rules;
    }

    pub fn active_gate(&self) -> Option<GateId> {
        *lock(&self.active_gate)
    }

    pub fn set_active_gate(&self, gate: Option<GateId>) {
        *lock(&self.active_gate) = gate;
    }

    pub fn is_suspended(&self, rule: &Rule) -> bool {
        lock(&self.suspended).iter().any(|suspended| std::ptr::eq(*suspended, rule))
    }

    pub fn has_found(&self, rule: &Rule, subject: &str, cause: &str) -> bool {
        let fingerprint = fingerprint(rule.id, subject, cause);
        self.entries().findings.get(rule.id).is_some_and(|findings| {
            findings.kept.iter().any(|(finding, _)| finding.fingerprint == fingerprint)
        })
    }

    pub fn mark(
        &self,
        rule: &'static Rule,
        revision: Option<Revision>,
        outcome: CheckOutcome,
        reason: Option<&str>,
    ) {
        let verdict = || (outcome, reason.map(str::to_owned));
        let mut entries = self.entries();
        let check = entries.checks.entry((rule.id, revision)).or_insert_with(verdict);
        if outcome > check.0 {
            *check = verdict();
        }
    }

    pub fn fail(&self, rule: &'static Rule, revision: Option<Revision>, draft: FindingDraft) {
        if self.is_scoring {
            self.tally(rule, &draft);
        }
        if !self.wants(rule) {
            return;
        }
        self.mark(rule, revision, CheckOutcome::Fail, None);
        let own =
            draft.severity_under(rule).min(self.selection.ceiling(rule).unwrap_or(rule.severity));
        let severity = self.wanted.get(rule.id).copied().flatten().unwrap_or(own);
        let fingerprint = fingerprint(rule.id, &draft.subject, &draft.cause);

        let mut entries = self.entries();
        let findings = entries.findings.entry(rule.id).or_default();
        let known =
            findings.kept.iter().position(|(finding, _)| finding.fingerprint == fingerprint);
        let (mut revisions, mut occurrences) = (Vec::from_iter(revision), 1);
        if let Some(index) = known {
            let finding = &mut findings.kept[index].0;
            finding.occurrences += 1;
            finding
                .revisions
                .extend(revision.filter(|revision| !finding.revisions.contains(revision)));
            if severity <= finding.severity {
                return;
            }
            // The worse case stands for both.
            let (at_most, _) = findings.kept.remove(index);
            revisions
                .extend(at_most.revisions.into_iter().filter(|other| Some(*other) != revision));
            occurrences = at_most.occurrences;
        } else if findings.kept.len() >= self.findings_per_rule {
            findings.surplus_severity = findings.surplus_severity.max(Some(severity));
            if findings.surplus.len() < MAX_UNTESTED * 10 {
                findings.surplus.insert(fingerprint);
            }
            return;
        }
        let is_passive = self.passive.contains(rule.id);
        let trigger = match (draft.command, draft.call, self.active_gate()) {
            (Some(command), ..) => Trigger::Command(command),
            (_, Some(call), gate) if is_passive => Trigger::Call(call, gate),
            (_, _, Some(gate)) if is_passive || gate != self.gate_of(rule) => Trigger::Gate(gate),
            _ => Trigger::Rule,
        };
        let finding = Finding {
            rule: rule.id.to_owned(),
            gate: self.gate_of(rule),
            severity,
            subject: draft.subject,
            message: text::shorten(&draft.message, MAX_MESSAGE_LENGTH).into_owned(),
            help: draft.help.unwrap_or_else(|| rule.repair.to_owned()),
            reference: rule.reference(),
            fingerprint,
            reproduce: String::new(),
            revisions,
            occurrences,
            evidence: draft.proofs.into_iter().flat_map(|proof| proof()).collect(),
            location: draft.location,
        };
        findings.kept.push((finding, trigger));
    }

    /// Lists a tool, resource or the like as left alone, unless it is [`tested`](Self::tested) elsewhere.
    pub fn untested(
        &self,
        gate: GateId,
        subject: String,
        reason: &str,
        detail: Option<String>,
        help: &str,
    ) {
        let mut entries = self.entries();
        let key = (gate, subject.clone());
        if !entries.tested.contains(&key) && entries.untested.len() < MAX_UNTESTED {
            let untested = Untested {
                gate,
                subject,
                reason: reason.to_owned(),
                detail,
                help: help.to_owned(),
            };
            entries.untested.entry(key).or_insert(untested);
        }
    }

    pub fn tested(&self, gate: GateId, subject: String) {
        let mut entries = self.entries();
        let key = (gate, subject);
        entries.untested.remove(&key);
        entries.tested.insert(key);
    }

    /// Sets a gate's line in the report and its `details`, which must be an object.
    pub fn describe(&self, gate: GateId, summary: String, details: Value) {
        let mut entries = self.entries();
        let entry = entries.gates.entry(gate).or_default();
        entry.summary = summary;
        if let Value::Object(details) = details {
            entry.details.extend(details);
        }
    }

    /// Says why the run cannot go on. The first reason stands.
    pub fn stop_with(&self, run_error: RunError) {
        self.entries().run_error.get_or_insert(run_error);
    }
}

fn most_accepted_of_a_rule(plan: &Plan) -> usize {
    let mut counts = HashMap::<&str, usize>::new();
    for entry in plan.accepted.iter().flat_map(|accepted| &accepted.entries) {
        *counts.entry(&entry.rule).or_default() += 1;
    }
    counts.into_values().max().unwrap_or(0)
}
