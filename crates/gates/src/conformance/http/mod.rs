//! Probes of the two HTTP transports.

pub mod access;
pub mod bind;
pub mod cors;
pub mod mirror;
pub mod neighbours;
pub mod parameters;
pub mod sessions;
pub mod statuses;
pub mod streams;
pub mod trial;

use mcpassay_model::Transport;

use self::trial::Trial;
use super::Prober;
use crate::prelude::*;

pub async fn run(prober: &Prober<'_>) {
    if prober.sheet.transport == Some(Transport::Stdio) {
        return;
    }
    bind::run(prober);
    let trial = &Trial::new(prober);
    access::run(trial).await;
    if prober.sheet.transport == Some(Transport::Http) {
        statuses::run(trial).await;
        if prober.revision.has(MODERN) {
            mirror::run(trial).await;
            parameters::run(trial).await;
        }
        streams::ending(trial).await;
    }
    // These open further sessions, which a faulty server pays for with the first.
    neighbours::run(trial).await;
    cors::run(trial).await;
}
