//! What the user asked a run to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use mcpassay_model::{FailOn, GateId, Redactor, Revision, Rule, Severity, text};
use serde_json::Value;

use crate::{Budget, CallPlanner, Fixtures, Invocation, LintGate, catalogue};

/// The gates that build on what the smoke gate lists and uses.
pub(crate) const INSPECTING_GATES: [GateId; 3] =
    [GateId::CONFORMANCE, GateId::LINT, GateId::SECURITY];

#[derive(Default)]
pub struct Plan {
    pub gates: Vec<GateId>,
    /// Gates that a profile asks for and the project has not set up, each with the way to do that.
    pub skipped: Vec<(GateId, &'static str)>,
    pub revisions: RevisionChoice,
    pub selection: Selection,
    pub calls: CallPlanner,
    pub examples: Examples,
    pub fixtures: Fixtures,
    pub lint: LintGate,
    pub fuzz: Budget,
    pub security: crate::security::Settings,
    pub scenarios: crate::scenarios::Settings,
    pub load: crate::load::Settings,
    pub diff: crate::diff::Settings,
    pub latency: crate::latency::Settings,
    pub canary: crate::canary::Settings,
    pub eval: crate::eval::Settings,
    pub audit: crate::audit::Settings,
    pub mocks: crate::mock::Mocks,
    /// Whether a run in which no tool worked is incomplete.
    pub needs_working_tool: bool,
    /// The percentage of tools that must work.
    pub min_tools: Option<f64>,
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

impl Plan {
    /// Whether a gate is planned that needs everything listed and used once, in each era.
    pub(crate) fn inspects(&self) -> bool {
        self.gates.iter().any(|gate| *gate == GateId::SMOKE || INSPECTING_GATES.contains(gate))
    }

    /// Sets aside the gates that no selected rule needs, so that they send nothing.
    pub(crate) fn skip_unselected_gates(&mut self) {
        let selected: Vec<_> =
            catalogue::rules().into_iter().filter(|rule| self.selection.includes(rule)).collect();
        let has_rule = |gate| selected.iter().any(|rule| rule.gate_among(&self.gates) == gate);
        // Passive rules need some traffic: that of the only gate, or else the gentlest.
        let carrier = match self.gates[..] {
            _ if !catalogue::incidental().any(|rule| self.selection.includes(rule)) => None,
            [only] => Some(only),
            _ if self.gates.contains(&GateId::CONFORMANCE) && has_rule(GateId::CONFORMANCE) => None,
            _ => self.gates.iter().copied().min(),
        };
        // `lint` reports the smoke rules too.
        let is_needed = |gate: &GateId| {
            has_rule(*gate)
                || carrier == Some(*gate)
                || self.gates == [GateId::LINT] && has_rule(GateId::SMOKE)
        };
        let (kept, unselected): (Vec<_>, Vec<_>) = self.gates.iter().copied().partition(is_needed);
        self.gates = kept;
        self.skipped
            .extend(unselected.into_iter().map(|gate| (gate, "none of its rules was selected")));
    }

    /// Whether the selected rules need everything that is listed to be used once.
    pub(crate) fn needs_first_calls(&self) -> bool {
        let reads_only_definitions = |rule: &Rule| {
            crate::lint::needs_no_calls(rule) || crate::security::needs_no_calls(rule)
        };
        let is_inspected =
            |rule: &Rule| rule.gate == GateId::SMOKE || INSPECTING_GATES.contains(&rule.gate);
        let mut rules = catalogue::rules().into_iter().filter(|rule| is_inspected(rule));
        rules.any(|rule| self.selection.includes(rule) && !reads_only_definitions(rule))
    }

    pub(crate) fn only_fuzzes(&self) -> bool {
        self.gates == [GateId::FUZZ]
    }

    /// Whether our folder may be offered as a root. The user's own arguments name the server's own folders.
    pub(crate) fn offers_root(&self) -> bool {
        (self.inspects() || self.gates.contains(&GateId::FUZZ)) && self.examples.tools.is_empty()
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

/// Arguments and URIs that the user knows to be good.
#[derive(Default)]
pub struct Examples {
    pub tools: BTreeMap<String, Vec<Value>>,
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
    pub(crate) fn includes(&self, rule: &Rule) -> bool {
        self.only
            .as_ref()
            .is_none_or(|only| only.matches(rule.id) || self.only_gates.contains(&rule.gate))
            && !self.skip.matches(rule.id)
            && !self.skip_gates.contains(&rule.gate)
            && self.setting(rule).map_or_else(|| self.ceiling(rule).is_some(), |set| set.is_some())
    }

    /// Whether any rule of the gate is selected.
    pub fn may_run(&self, gate: GateId) -> bool {
        catalogue::rules().iter().any(|rule| rule.gate == gate && self.includes(rule))
    }

    /// None for a rule that is newer than the pinned set.
    pub(crate) fn ceiling(&self, rule: &Rule) -> Option<Severity> {
        self.pinned.as_ref().map_or(Some(rule.severity), |pinned| pinned.get(rule.id).copied())
    }

    pub(crate) fn setting(&self, rule: &Rule) -> Option<Option<Severity>> {
        self.severities
            .iter()
            .rev()
            .find(|(globs, _)| globs.matches(rule.id))
            .map(|(_, severity)| *severity)
    }
}
