//! What the user asked a run to do.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use mcpassay_model::{FailOn, GateId, Redactor, Revision, Rule, Severity, text};
use serde_json::Value;

use crate::interruption::Interruption;
use crate::recorder::CheckRecorder;
use crate::{CallPlanner, Fixtures, Gate, GateSpec, Invocation, Phase, catalogue};

#[derive(Default)]
pub struct Plan {
    pub all_gates: AllGates,
    /// The gates to run.
    pub gates: Vec<GateId>,
    /// Gates that a profile asks for and the project has not set up, each with the way to do that.
    pub skipped: Vec<(GateId, &'static str)>,
    pub revisions: RevisionChoice,
    pub selection: Selection,
    pub calls: CallPlanner,
    pub examples: Examples,
    /// What users call the server in a host's config.
    pub alias: Option<String>,
    pub fixtures: Fixtures,
    pub mocks: mcpassay_mock::Mocks,
    /// Whether a run in which no tool worked is incomplete.
    pub needs_working_tool: bool,
    /// The percentage of tools that must work.
    pub min_tools: Option<f64>,
    pub interruption: Interruption,
    pub fail_on: FailOn,
    pub seed: u64,
    pub profile: Option<String>,
    pub accepted: Option<crate::Accepted>,
    /// Lists every finding of a rule, where a report would only count most of them.
    pub lists_all_findings: bool,
    pub invocation: Invocation,
    /// Knows the secrets that the server was given.
    pub redactor: Arc<Redactor>,
}

/// Every gate that there is, each with its settings, in the order in which they run.
#[derive(Default)]
pub struct AllGates(Vec<(&'static GateSpec, Box<dyn Gate>)>);

impl Plan {
    /// A plan that runs nothing yet, and in which each of these gates has its default settings.
    pub fn new(gates: &[&'static GateSpec]) -> Self {
        let all_gates = AllGates(gates.iter().map(|spec| (*spec, (spec.new)())).collect());
        Self { all_gates, ..Self::default() }
    }

    pub fn configure_gates(&mut self, project: &mcpassay_config::Sections) {
        self.all_gates.0.iter_mut().for_each(|(_, gate)| gate.configure(project));
    }

    pub fn gate<G: Gate>(&self) -> &G {
        let mut gates = self.all_gates.0.iter().map(|(_, gate)| &**gate as &dyn Any);
        gates.find_map(<dyn Any>::downcast_ref).expect("every gate is in the list of gates")
    }

    pub fn gate_mut<G: Gate>(&mut self) -> &mut G {
        let mut gates = self.all_gates.0.iter_mut().map(|(_, gate)| &mut **gate as &mut dyn Any);
        gates.find_map(<dyn Any>::downcast_mut).expect("every gate is in the list of gates")
    }

    pub(crate) fn every_gate(&self) -> impl Iterator<Item = (&'static GateSpec, &dyn Gate)> {
        self.all_gates.0.iter().map(|(spec, gate)| (*spec, &**gate))
    }

    /// The gates to run, in that order.
    pub(crate) fn planned(&self) -> impl Iterator<Item = (&'static GateSpec, &dyn Gate)> {
        self.every_gate().filter(|(spec, _)| self.gates.contains(&spec.id))
    }

    /// Every rule of every gate, planned or not.
    pub fn rules(&self) -> Vec<&'static Rule> {
        catalogue::rules(&Vec::from_iter(self.every_gate().map(|(spec, _)| spec)))
    }

    /// The rules that check whatever happens in a run.
    pub(crate) fn passive_rules(&self) -> impl Iterator<Item = &'static Rule> {
        let of_gates = self.every_gate().flat_map(|(spec, _)| spec.passive_rules).copied();
        catalogue::passive_rules().chain(of_gates)
    }

    /// Whether the rules of this gate are reported.
    pub(crate) fn reports(&self, gate: GateId) -> bool {
        self.planned().any(|(spec, _)| spec.id == gate || spec.also_reports == Some(gate))
    }

    /// Whether any rule of the gate is selected.
    pub fn selects(&self, gate: GateId) -> bool {
        self.rules().iter().any(|rule| rule.gate == gate && self.selection.includes(rule))
    }

    /// Whether a gate is planned that needs everything listed and used once, in each revision.
    pub fn inspects(&self) -> bool {
        self.planned().any(|(spec, _)| spec.phase == Phase::Inspect)
    }

    /// Sets aside the gates that no selected rule needs, so that they send nothing.
    pub fn skip_unselected_gates(&mut self) {
        let selected: Vec<_> =
            self.rules().into_iter().filter(|rule| self.selection.includes(rule)).collect();
        let has_rule = |gate| selected.iter().any(|rule| rule.gate_among(&self.gates) == gate);
        // Passive rules need some traffic: that of the only gate, or else the gentlest.
        let carrier = match self.gates[..] {
            _ if !self.passive_rules().any(|rule| self.selection.includes(rule)) => None,
            [only] => Some(only),
            _ if self.gates.contains(&GateId::CONFORMANCE) && has_rule(GateId::CONFORMANCE) => None,
            _ => self.gates.iter().copied().min(),
        };
        let reported_by = |gate| {
            let spec = self.planned().find(|(spec, _)| spec.id == gate);
            spec.and_then(|(spec, _)| spec.also_reports).filter(|it| !self.gates.contains(it))
        };
        let probes_for_other = |gate| {
            self.planned().any(|(spec, _)| {
                spec.id == gate && spec.also_probes.iter().any(|rule| self.selection.includes(rule))
            })
        };
        let is_needed = |gate: &GateId| {
            has_rule(*gate)
                || probes_for_other(*gate)
                || carrier == Some(*gate)
                || reported_by(*gate).is_some_and(has_rule)
        };
        let (kept, unselected): (Vec<_>, Vec<_>) = self.gates.iter().copied().partition(is_needed);
        self.gates = kept;
        self.skipped
            .extend(unselected.into_iter().map(|gate| (gate, "none of its rules was selected")));
    }

    /// Whether the first calls include the allowed tools that write. Conformance rules from other
    /// parts of the specification can do without them.
    pub fn needs_writing_calls(&self) -> bool {
        let is_about_tools =
            |rule: &Rule| rule.gate != GateId::CONFORMANCE || rule.source.contains("tool");
        let mut selected = self.rules().into_iter().filter(|rule| self.selection.includes(rule));
        !self.inspects()
            || self.min_tools > Some(0.0)
            || selected.any(|rule| self.builds_on_first_calls(rule) && is_about_tools(rule))
    }

    /// Whether a rule that `recorder` wants needs everything that is listed to be used once.
    pub fn needs_first_calls(&self, recorder: &CheckRecorder) -> bool {
        self.rules()
            .into_iter()
            .any(|rule| recorder.wants(rule) && self.builds_on_first_calls(rule))
    }

    fn builds_on_first_calls(&self, rule: &Rule) -> bool {
        let mut inspecting = self.every_gate().filter(|(spec, _)| spec.phase == Phase::Inspect);
        inspecting.any(|(spec, gate)| spec.id == rule.gate && gate.needs_first_calls(rule))
    }

    pub fn needs_only_tools(&self) -> bool {
        self.gates.len() == 1 && self.planned().all(|(spec, _)| spec.needs_only_tools)
    }

    /// Whether our folder may be offered as a root. The user's own arguments name the server's own folders.
    pub fn offers_root(&self) -> bool {
        (self.inspects() || self.planned().any(|(spec, _)| spec.generates_arguments))
            && self.calls.examples.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RevisionChoice {
    /// The newest revision of each era that the server speaks.
    #[default]
    Newest,
    Only(Revision),
    All,
}

/// Prompt arguments and URIs that the user knows to be good. Those of tools are the planner's.
#[derive(Default)]
pub struct Examples {
    pub prompts: BTreeMap<String, Vec<Value>>,
    pub resources: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Globs(GlobSet);

impl Globs {
    pub fn new<S: AsRef<str>>(patterns: impl IntoIterator<Item = S>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let glob = GlobBuilder::new(pattern.as_ref()).backslash_escape(true).build();
            set.add(glob.map_err(|error| {
                format!("{} is not a valid glob: {}", text::quote(pattern.as_ref()), error.kind())
            })?);
        }
        set.build().map(Self).map_err(|error| error.to_string())
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// Which rules run, and how severe they are.
#[derive(Clone, Default)]
pub struct Selection {
    pub only: Option<Globs>,
    pub skip: Globs,
    /// The gates that `--only` and `--skip` name, each of which stands for all its rules.
    pub only_gates: Vec<GateId>,
    pub skip_gates: Vec<GateId>,
    /// A later entry beats an earlier one. No severity turns the rules off.
    pub severities: Vec<(Globs, Option<Severity>)>,
    /// If the rule set is pinned, its rules, each with the highest severity that it may report.
    pub pinned: Option<BTreeMap<String, Severity>>,
}

impl Selection {
    pub fn includes(&self, rule: &Rule) -> bool {
        self.only
            .as_ref()
            .is_none_or(|only| only.matches(rule.id) || self.only_gates.contains(&rule.gate))
            && !self.skip.matches(rule.id)
            && !self.skip_gates.contains(&rule.gate)
            && self.setting(rule).map_or_else(|| self.ceiling(rule).is_some(), |set| set.is_some())
    }

    /// None for a rule that is newer than the pinned set.
    pub fn ceiling(&self, rule: &Rule) -> Option<Severity> {
        self.pinned.as_ref().map_or(Some(rule.severity), |pinned| pinned.get(rule.id).copied())
    }

    pub fn setting(&self, rule: &Rule) -> Option<Option<Severity>> {
        self.severities
            .iter()
            .rev()
            .find(|(globs, _)| globs.matches(rule.id))
            .map(|(_, severity)| *severity)
    }
}
