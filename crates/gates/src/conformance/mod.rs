//! The conformance gate: probes for what ordinary traffic does not show.
//!
//! Starting a server is the dearest thing that a probe can do, so topics share two connections; see
//! [`Prober`].

mod absent;
pub mod areas;
mod bad_input;
mod batches;
mod cancellation;
mod changes;
pub mod coverage;
mod features;
mod ids;
mod ignored_notifications;
mod input;
mod liveness;
mod negotiation;
mod overlap;
mod request_meta;
mod roots;
mod slow_calls;
mod stateless;
mod subscriptions;
mod tasks;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, Plan, RevisionChoice, Run, profiles};
use mcpassay_model::{Check, GateId};
use serde_json::Map;

use crate::shared::{auth, http};

#[rustfmt::skip]
static RULES: &[&[&Rule]] = &[
    absent::RULES,
    bad_input::RULES,
    batches::RULES,
    cancellation::RULES,
    changes::RULES,
    features::arguments::RULES,
    features::completion::RULES,
    features::cursors::RULES,
    features::lists::RULES,
    features::logging::RULES,
    features::prompts::RULES,
    features::resources::RULES,
    features::tools::RULES,
    http::access::RULES,
    http::bind::RULES,
    http::cors::RULES,
    http::mirror::RULES,
    http::concurrent_clients::RULES,
    http::parameters::RULES,
    http::sessions::RULES,
    http::statuses::RULES,
    http::streams::RULES,
    http::probe::RULES,
    ids::RULES,
    input::ANSWER_RULES,
    input::ROUND_RULES,
    input::STATE_RULES,
    auth::authserver::RULES,
    auth::denial::RULES,
    auth::metadata::RULES,
    auth::tokens::RULES,
    auth::users::RULES,
    liveness::RULES,
    negotiation::RULES,
    overlap::RULES,
    request_meta::RULES,
    roots::RULES,
    slow_calls::RULES,
    stateless::RULES,
    subscriptions::RULES,
    tasks::CANCELLING,
    tasks::FOLLOWING,
    tasks::METHODS,
    tasks::OUTCOMES,
];

pub static SPEC: GateSpec = GateSpec {
    purpose: "Checks the server against the protocol",
    profiles: &[profiles::CHECK, profiles::DEV, profiles::CI, profiles::RELEASE],
    is_harmless: false,
    command: Some(mcpassay_engine::CommandHelp {
        about: "Check a server against every requirement of the protocol that can be seen from outside",
        example: "mcpassay conformance --revision all http://127.0.0.1:3000/mcp",
    }),
    ..GateSpec::new::<ConformanceGate>(GateId::CONFORMANCE, Phase::Inspect, RULES)
};

#[derive(Default)]
struct ConformanceGate;

impl Gate for ConformanceGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(run(cx))
    }

    fn run_unconnected<'a>(&'a self, run: &'a Run) -> GateFuture<'a> {
        Box::pin(auth::run_locked_out(run))
    }

    fn summarize(
        &self,
        plan: &Plan,
        rules: &[&'static Rule],
        checks: &[Check],
        details: &mut Map<String, Value>,
    ) {
        details.insert("requirements".to_owned(), coverage::by_revision(rules, checks));
        if plan.revisions == RevisionChoice::All {
            details.insert("areas".to_owned(), areas::table(checks));
        }
    }
}

/// From the gentlest topic to the most disruptive.
async fn run(cx: &GateContext<'_>) {
    let prober = &Prober::new(cx);
    prober.try_heartbeat().await;
    negotiation::run(prober).await;
    stateless::begin(prober).await;
    liveness::run(prober).await;
    features::run(prober).await;
    auth::run(prober).await;
    absent::run(prober).await;
    tasks::run(prober).await;
    overlap::run(prober).await;
    stateless::run(prober).await;
    roots::run(prober).await;
    subscriptions::run(prober).await;
    input::run(prober).await;
    slow_calls::run(prober).await;
    cancellation::run(prober).await;
    request_meta::run(prober).await;
    ids::run(prober).await;
    batches::run(prober).await;
    bad_input::run(prober).await;
    // These stay last: the first alters the lists, and the others end the scratch process.
    changes::run(prober).await;
    let left_open = subscriptions::leave_one_open(prober).await;
    overlap::end(prober).await;
    subscriptions::check_end(prober, left_open).await;
    http::run(prober).await;
    prober.close().await;
    // Those probes may have cost the main connection its session, which is one bug and already reported.
    if cx.recorder.has_failed("http-clients-independent") {
        cx.session.close().await;
    }
}
