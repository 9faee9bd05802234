//! The conformance gate: probes for what ordinary traffic does not show.
//!
//! Starting a server is the dearest thing that a probe can do, so topics share two connections; see
//! [`Prober`].

mod absent;
pub mod areas;
pub mod auth;
mod bad_input;
mod batches;
mod cancellation;
mod changes;
pub mod coverage;
mod features;
mod harm;
pub mod http;
mod ids;
mod input;
mod liveness;
mod negotiation;
mod overlap;
mod prober;
mod request_meta;
mod roots;
mod slow_calls;
mod stateless;
mod subscriptions;
mod tasks;

pub use self::prober::Prober;
use crate::context::GateContext;
use crate::prelude::*;

#[rustfmt::skip]
pub static RULES: &[&[&Rule]] = &[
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
    http::neighbours::RULES,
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

/// From the gentlest topic to the most disruptive.
pub async fn run(cx: &GateContext<'_>) {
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
    subscriptions::judge_end(prober, left_open).await;
    http::run(prober).await;
    prober.close().await;
}
