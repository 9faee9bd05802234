//! The load gate: how fast the server answers under load, how much it can take, and what breaks.

mod blocking;
mod capacity;
mod cells;
pub mod k6;
mod metrics;
mod pacer;
mod profile;
mod rate;
mod request_error;
mod results;
mod round;
mod scenario_iteration;
pub mod section;
mod settings;
mod shared_state;
mod tally;
mod threshold;
mod usage;
mod user;
mod verdicts;
mod worker;
pub mod workload;

use std::sync::Arc;

use mcpassay_config::SectionSpec;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, profiles};
use mcpassay_model::GateId;
use mcpassay_model::ToolOutcome;

use self::profile::Profile;
use self::results::LoadResults;
pub use self::scenario_iteration::{TURN_VARIABLE, USER_VARIABLE};
pub use self::settings::{Action, Churn, LoadGate, Operation, Pace, Request, Stage, Watcher};
use self::shared_state::SharedLoadState;
pub use self::shared_state::check_open_files;
pub use self::threshold::Threshold;
pub use self::workload::{check_thresholds, workload};

static RULES: &[&[&Rule]] =
    &[verdicts::RULES, rate::RULES, usage::RULES, blocking::RULES, capacity::RULES];

pub static SPEC: GateSpec = GateSpec {
    purpose: "Sends many requests at once",
    profiles: &[profiles::RELEASE],
    is_harmless: false,
    section: Some(SectionSpec::of::<section::LoadSection>("load")),
    ..GateSpec::new::<LoadGate>(GateId::LOAD, Phase::Exercise, RULES)
};

impl Gate for LoadGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(run(cx))
    }
}

/// The speed at which a server turns every call down says nothing about its work.
fn require_working_tool(cx: &GateContext) {
    let tools = cx.run.store.tools.records();
    let has = |outcome| tools.iter().any(|tool| tool.outcome == outcome);
    let was_called = has(ToolOutcome::Rejected) || has(ToolOutcome::Failed);
    if cx.run.plan.gates == [GateId::LOAD] && was_called && !has(ToolOutcome::Worked) {
        cx.run.store.stop_with(cx.run.store.tools.none_worked());
    }
}

async fn run(cx: &GateContext<'_>) {
    if !cx.is_first {
        let reason = "only the newest revision is put under load; choose another with --revision";
        let rules = RULES.iter().copied().flatten();
        return rules.for_each(|rule| cx.recorder.not_applicable(rule, reason));
    }
    let shared_state = match SharedLoadState::gather(cx).await {
        Ok(shared_state) => Arc::new(shared_state),
        Err(run_error) => return cx.run.store.stop_with(run_error),
    };
    let settings = cx.run.plan.gate::<LoadGate>();
    // It writes the report when it is dropped, which an interruption does too.
    let mut results = LoadResults::open(cx, shared_state.clone());
    if settings.finds_capacity {
        capacity::search(&mut results).await;
    } else {
        results.play(Profile::of(settings), "").await;
        cx.recorder.not_applicable(&capacity::RECOVERS, "only --find-capacity overloads a server");
    }
    require_working_tool(cx);
    if verdicts::check_survival(&results).await {
        blocking::probe(&results).await;
    }
    drop(results);
    shared_state.close_connections().await;
}
