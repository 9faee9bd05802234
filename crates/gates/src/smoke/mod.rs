//! The smoke gate: does the server start, and does everything that it lists work once?
//!
//! The engine sends that traffic as the baseline of every inspecting gate. This gate reports on it.

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::store::FindingStore;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, baseline, profiles};
use mcpassay_model::{GateId, ToolOutcome};
use serde_json::Map;

pub static SPEC: GateSpec = GateSpec {
    purpose: "Lists everything and uses each thing once",
    profiles: &[
        profiles::CHECK,
        profiles::DEV,
        profiles::CI,
        profiles::RELEASE,
        profiles::PRODUCTION,
    ],
    ..GateSpec::new::<SmokeGate>(GateId::SMOKE, Phase::Inspect, baseline::RULES)
};

#[derive(Default)]
struct SmokeGate;

impl Gate for SmokeGate {
    fn run<'a>(&'a self, _cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(async {})
    }

    fn untested_part(&self, store: &FindingStore, _: &Map<String, Value>) -> Option<String> {
        let tools = store.tools.records();
        let none_worked = tools.iter().all(|tool| tool.outcome != ToolOutcome::Worked);
        (none_worked && !tools.is_empty()).then(|| "no tool worked".to_owned())
    }
}
