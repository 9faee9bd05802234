//! The diff gate: what has changed since a snapshot, and whom that breaks.

mod live;
mod rules;
pub mod section;
mod verdict;

use mcpassay_config::SectionSpec;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::surface::SavedSurface;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, profiles};
use mcpassay_model::GateId;

pub use self::live::snapshot;
pub use self::verdict::diff_saved;

static RULES: &[&[&Rule]] = &[rules::RULES];

#[derive(Default)]
pub struct DiffGate {
    pub baseline: Option<SavedSurface>,
}

pub static SPEC: GateSpec = GateSpec {
    purpose: "Compares with the project's snapshot",
    profiles: &[profiles::CHECK, profiles::CI, profiles::RELEASE, profiles::PRODUCTION],
    set_up_help: Some(
        "name a file under `snapshot` in mcpassay.yaml, and save it with `mcpassay snapshot`",
    ),
    section: Some(SectionSpec::parsed_by::<section::Snapshot>("snapshot")),
    ..GateSpec::new::<DiffGate>(GateId::DIFF, Phase::Exercise, RULES)
};

impl Gate for DiffGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(live::run(cx))
    }
}
