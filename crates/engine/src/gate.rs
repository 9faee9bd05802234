//! What a gate is: a description that the engine and the command line read, and the work that it does.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;

use mcpassay_config::{SectionSpec, Sections};
use mcpassay_model::{Check, GateId, Redactor, Rule};
use mcpassay_wire::{Exchange, Observer, Target};
use serde_json::{Map, Value};

use crate::context::{GateContext, Tool};
use crate::store::FindingStore;
use crate::{Plan, Run};

/// The built-in profiles.
pub mod profiles {
    /// Plain `check`, with no profile.
    pub const CHECK: &str = "";
    pub const DEV: &str = "dev";
    pub const CI: &str = "ci";
    pub const RELEASE: &str = "release";
    pub const PRODUCTION: &str = "production";
    pub const NAMED: [&str; 4] = [DEV, CI, RELEASE, PRODUCTION];
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Builds on the baseline, on the same connection, in each revision that is tested.
    Inspect,
    /// Changes the server's state or strains it, so it runs once the inspection is over.
    Exercise,
}

/// One entry in the list of gates.
pub struct GateSpec {
    pub id: GateId,
    /// What it does, in a few words.
    pub purpose: &'static str,
    pub phase: Phase,
    /// The built-in profiles under which `check` runs it.
    pub profiles: &'static [&'static str],
    pub rules: &'static [&'static [&'static Rule]],
    /// Those of its rules that its observer checks in every run, planned or not.
    pub passive_rules: &'static [&'static Rule],
    /// Other gates' rules for which it sends probes of its own.
    pub also_probes: &'static [&'static Rule],
    /// The gate with its default settings.
    pub new: fn() -> Box<dyn Gate>,
    /// Its key in the project file.
    pub section: Option<SectionSpec>,
    /// For a command that runs only this gate. None if it has a command with flags of its own.
    pub command: Option<CommandHelp>,
    /// If it runs only with files of the project's, how to set those up.
    pub set_up_help: Option<&'static str>,
    /// Whether a server that others are using can bear it.
    pub is_harmless: bool,
    /// Whether it needs a second server, so that no profile can have it.
    pub needs_second_server: bool,
    /// Whether it makes up paths, for which the server may be offered the scratch folder as a root.
    pub generates_arguments: bool,
    /// Whether, run alone, it needs only the tools of the newest revision.
    pub needs_only_tools: bool,
    /// A gate whose rules are reported with it, even when that gate is not run.
    pub also_reports: Option<GateId>,
}

pub struct CommandHelp {
    pub about: &'static str,
    pub example: &'static str,
}

impl GateSpec {
    /// A harmless gate that is in no profile.
    pub const fn new<G: Gate + Default>(
        id: GateId,
        phase: Phase,
        rules: &'static [&'static [&'static Rule]],
    ) -> Self {
        Self {
            id,
            purpose: "",
            phase,
            profiles: &[],
            rules,
            passive_rules: &[],
            also_probes: &[],
            new: || Box::new(G::default()),
            section: None,
            command: None,
            set_up_help: None,
            is_harmless: true,
            needs_second_server: false,
            generates_arguments: false,
            needs_only_tools: false,
            also_reports: None,
        }
    }
}

pub type GateFuture<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// A gate with its settings, for one run. Only [`run`](Self::run) is required.
pub trait Gate: Any {
    /// Takes what it needs from the project file, before any flag is applied.
    fn configure(&mut self, _project: &Sections) {}

    /// Called once for each revision that is tested.
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a>;

    /// Called in place of `run` if no connection could be opened, as when the server wants a login.
    fn run_unconnected<'a>(&'a self, _run: &'a Run) -> GateFuture<'a> {
        Box::pin(async {})
    }

    /// Teaches the run the secrets in the gate's own settings, before anything is sent.
    fn learn_secrets(&self, _redactor: &Arc<Redactor>) {}

    /// An observer of all traffic. Every gate is asked, planned or not.
    fn observer(
        &self,
        _plan: &Plan,
        _target: &Target,
        _store: &Arc<FindingStore>,
    ) -> Option<Arc<dyn Observer>> {
        None
    }

    /// Whether this rule of the gate's needs each tool, prompt and resource to have been used once.
    fn needs_first_calls(&self, _rule: &Rule) -> bool {
        true
    }

    /// Sees each of the first calls, whose replies are too large to keep.
    fn observe_first_call(
        &self,
        _cx: &GateContext,
        _tool: &Tool,
        _arguments: &Value,
        _exchange: &Exchange,
    ) {
    }

    /// The rules whose failures it counts, whether or not the user selected them.
    fn counted_rules(&self, _plan: &Plan) -> Vec<&'static Rule> {
        Vec::new()
    }

    /// Called when the server has been stopped, with the context of its newest revision.
    fn finish(&self, _newest: &GateContext) {}

    /// Adds to the gate's `details`, once the outcome of every check is known.
    fn summarize(
        &self,
        _plan: &Plan,
        _rules: &[&'static Rule],
        _checks: &[Check],
        _details: &mut Map<String, Value>,
    ) {
    }

    /// What the gate is mainly for, if its `details` show that none of that was tested.
    fn untested_part(&self, _run: &FindingStore, _details: &Map<String, Value>) -> Option<String> {
        None
    }
}
