//! Probes of the two HTTP transports.

pub mod access;
pub mod bind;
pub mod concurrent_clients;
pub mod cors;
pub mod mirror;
pub mod parameters;
pub mod probe;
pub mod sessions;
pub mod statuses;
pub mod streams;

use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::Transport;

use self::probe::HttpProbe;

pub async fn run(prober: &Prober<'_>) {
    if prober.recorder.transport == Some(Transport::Stdio) {
        return;
    }
    bind::run(prober);
    let http_probe = &HttpProbe::new(prober);
    access::run(http_probe).await;
    if prober.recorder.transport == Some(Transport::Http) {
        statuses::run(http_probe).await;
        if prober.revision.has(MODERN) {
            mirror::run(http_probe).await;
            parameters::run(http_probe).await;
        }
        streams::ending(http_probe).await;
    }
    // These open further sessions, which a faulty server pays for with the first.
    concurrent_clients::run(http_probe).await;
    cors::run(http_probe).await;
}
