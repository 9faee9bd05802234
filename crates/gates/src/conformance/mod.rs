//! The conformance gate: probes for what ordinary traffic does not show.
//!
//! Starting a server is the dearest thing that a probe can do, so topics share two connections; see
//! [`Prober`].

pub mod areas;
mod liveness;
mod prober;

pub use self::prober::Prober;
use crate::prelude::*;
use crate::visit::Visit;

#[rustfmt::skip]
pub static RULES: &[&[&Rule]] = &[
    liveness::RULES,
];

/// From the gentlest topic to the most disruptive.
pub async fn run(visit: &Visit<'_>) {
    let prober = &Prober::new(visit);
    liveness::run(prober).await;
    prober.close().await;
}
