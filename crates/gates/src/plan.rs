//! What the user asked a run to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use mcpassay_model::{FailOn, Gate, Redactor, Revision, Rule, Severity, text};
use serde_json::Value;

use crate::{Budget, Fixtures, Invocation, LintSettings};

/// The gates that build on what the smoke gate lists and uses.
pub(crate) const INSPECTING_GATES: [Gate; 3] = [Gate::Conformance, Gate::Lint, Gate::Security];

#[derive(Default)]
pub struct Plan {
    pub gates: Vec<Gate>,
    /// Gates that a profile asks for and the project has not set up, each with the way to do that.
    pub skipped: Vec<(Gate, &'static str)>,
    pub revisions: RevisionChoice,
    pub selection: Selection,
    pub calls: CallPolicy,
    pub examples: Examples,
    pub fixtures: Fixtures,
    pub lint: LintSettings,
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
        self.gates.iter().any(|gate| *gate == Gate::Smoke || INSPECTING_GATES.contains(gate))
    }

    pub(crate) fn only_fuzzes(&self) -> bool {
        self.gates == [Gate::Fuzz]
    }

    /// Whether our folder may be offered as a root. The user's own arguments name the server's own folders.
    pub(crate) fn offers_root(&self) -> bool {
        (self.inspects() || self.gates.contains(&Gate::Fuzz)) && self.examples.tools.is_empty()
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
    /// A later entry beats an earlier one. No severity turns the rules off.
    pub severities: Vec<(Globs, Option<Severity>)>,
    /// If the rule set is pinned, its rules, each with the highest severity that it may report.
    pub pinned: Option<BTreeMap<String, Severity>>,
}

impl Selection {
    pub(crate) fn includes(&self, rule: &Rule) -> bool {
        self.only.as_ref().is_none_or(|only| only.matches(rule.id))
            && !self.skip.matches(rule.id)
            && self.setting(rule).map_or_else(|| self.ceiling(rule).is_some(), |set| set.is_some())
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

/// Which tools may be called.
#[derive(Clone, Default)]
pub struct CallPolicy {
    pub allow: Globs,
    pub deny: Globs,
    /// The patterns of each that are plain names, and so may be misspelt.
    pub allowed_names: Vec<String>,
    pub denied_names: Vec<String>,
    /// If a host's config switches on only some tools, their names.
    pub enabled: Option<Vec<String>>,
    pub no_calls: bool,
}

/// Why a tool is left uncalled, and how to change that.
pub struct Ban {
    pub reason: &'static str,
    pub help: &'static str,
}

impl CallPolicy {
    /// For a tool that the user names, which needs no permission but can still be forbidden.
    pub fn ban_on_request(&self, name: &str) -> Option<Ban> {
        if self.no_calls {
            Some(Ban { reason: "--no-calls was given", help: "Leave out --no-calls." })
        } else {
            let help =
                "Take it out of --deny-tool, tools.deny or the host's list of disabled tools.";
            let is_disabled = self
                .enabled
                .as_ref()
                .is_some_and(|enabled| enabled.iter().all(|each| each != name));
            (is_disabled || self.deny.matches(name)).then_some(Ban { reason: "denied", help })
        }
    }

    /// For a call on our own initiative.
    pub(crate) fn ban(&self, name: &str, is_read_only: bool) -> Option<Ban> {
        self.ban_on_request(name).or((!is_read_only && !self.allow.matches(name)).then_some(Ban {
            reason: "not marked read-only",
            help: "If a call is safe, pass --allow-tool NAME. If the tool changes nothing, give it the annotation readOnlyHint: true.",
        }))
    }
}
