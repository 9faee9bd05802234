//! The conformance gate: probes for what ordinary traffic does not show.
//!
//! Starting a server is the dearest thing that a probe can do, so topics share two connections; see
//! [`Prober`].

pub mod areas;
mod features;
mod liveness;
mod prober;

pub use self::prober::Prober;
use crate::prelude::*;
use crate::visit::Visit;

#[rustfmt::skip]
pub static RULES: &[&[&Rule]] = &[
    features::arguments::RULES,
    features::completion::RULES,
    features::cursors::RULES,
    features::lists::RULES,
    features::logging::RULES,
    features::prompts::RULES,
    features::resources::RULES,
    features::tools::RULES,
    liveness::RULES,
];

/// From the gentlest topic to the most disruptive.
pub async fn run(visit: &Visit<'_>) {
    let prober = &Prober::new(visit);
    liveness::run(prober).await;
    features::run(prober).await;
    prober.close().await;
}
