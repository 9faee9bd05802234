//! The scenarios gate: does the server do what the user's scenarios say?

mod acceptance;
mod coverage;
mod finding;
mod gate;
pub mod section;

use std::sync::Arc;

use mcpassay_config::SectionSpec;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, profiles};
use mcpassay_model::Redactor;
use mcpassay_model::secrets::Masker;
use mcpassay_model::{GateId, Rule};
use mcpassay_scenario::{Scenario, Snapshots};

static RULES: &[&[&Rule]] = &[finding::RULES, coverage::RULES];

#[derive(Clone, Default)]
pub struct ScenariosGate {
    /// Those of one file are next to each other.
    pub scenarios: Arc<[Scenario]>,
    /// How many files run at once. Zero counts as one.
    pub jobs: usize,
    pub snapshots: Snapshots,
    /// A percentage.
    pub min_coverage: Option<f64>,
}

pub static SPEC: GateSpec = GateSpec {
    purpose: "Runs the project's scenarios",
    profiles: &[profiles::CHECK, profiles::CI, profiles::RELEASE],
    set_up_help: Some("there are none under mcp-tests/; `mcpassay generate` writes some"),
    section: Some(SectionSpec::of::<section::ScenariosSection>("scenarios")),
    ..GateSpec::new::<ScenariosGate>(GateId::SCENARIOS, Phase::Exercise, RULES)
};

impl Gate for ScenariosGate {
    /// The passwords in the user's scenarios are as secret as those on the command line.
    fn learn_secrets(&self, redactor: &Arc<Redactor>) {
        let mut masker = Masker::new(redactor.clone());
        for request in self.scenarios.iter().flat_map(|scenario| scenario.requests()) {
            masker.mask_message(&mut request.params.unfilled().clone());
        }
    }

    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(gate::run(cx))
    }
}
