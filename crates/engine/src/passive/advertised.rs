//! Holding the versions that a modern server lists against its answers to the run's own handshakes.

use std::sync::{Arc, LazyLock, Mutex};

use mcpassay_model::{Era, Revision};
use mcpassay_wire::{Event, Exchange, Failure, Opening, Purpose, lock};
use regex::bytes::Regex;

use super::{Scope, Watcher};
use crate::listing::is_denied;
use crate::prelude::*;

static DATE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new("20[0-9]{2}-[0-9]{2}-[0-9]{2}").ok());

rules! {
    gate: CONFORMANCE;
    TRUTHFUL: "discover-versions-truthful", Error, MODERN, ANY => {
        source: "2026-07-28/server/discover#discoverresult",
        expects: "The server speaks every version that it lists in `supportedVersions`.",
        why: "A client picks a version from the list, and has nowhere to go when that one is rejected.",
        repair: "List only the versions that you serve. A legacy version belongs there only if `initialize` agrees to it.",
    }
    NAMES_VERSIONS: "discover-initialize-error-names-versions", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/versioning#backward-compatibility-with-initialization-based-versions",
        expects: "A server that rejects `initialize` names the versions that it does speak.",
        why: "An older host can show its user nothing but this error, which should say that the host needs an upgrade.",
        repair: "Answer `initialize` with an error whose message names your versions.",
    }
}

/// The server's modern opening, and the legacy revisions that have been tried since.
pub type Discovered = Arc<Mutex<Option<(Arc<Opening>, Vec<Revision>)>>>;

pub struct Advertised {
    discovered: Discovered,
    /// Only a connection's first request chooses its era.
    requests: usize,
}

impl Advertised {
    pub fn new(discovered: Discovered) -> Self {
        Self { discovered, requests: 0 }
    }

    fn check(&self, recorder: &CheckRecorder, handshake: &Exchange, asked: Revision) {
        let mut discovered = lock(&self.discovered);
        let Some((opening, tried)) =
            discovered.as_mut().filter(|(_, tried)| !tried.contains(&asked))
        else {
            return;
        };
        tried.push(asked);
        let recorder = CheckRecorder { revision: opening.revision, ..recorder.clone() };
        let body = match &handshake.reply {
            _ if is_denied(handshake) => return,
            Ok(reply) => &reply.raw[..],
            Err(Failure::NoReply(body)) => body.as_ref().map_or(&[][..], |body| &body.raw),
            Err(_) => return,
        };
        let listings = handshake.result().map(|result| &result["protocolVersion"]);
        if opening.supported_versions.iter().any(|version| version == asked.as_str()) {
            recorder.check(
                &TRUTHFUL,
                listings.is_some_and(|listings| listings == asked.as_str()),
                || {
                    let what = listings.map_or_else(
                        || handshake.outcome(),
                        |listings| format!("offered {}", text::show(listings)),
                    );
                    let listing = opening
                        .exchange
                        .iter()
                        .flat_map(|each| each.evidence("/result/supportedVersions"));
                    FindingDraft::server(format!(
                        "discovery lists {asked}, but asked for it in initialize the server {what}"
                    ))
                    .cause(asked.as_str())
                    .evidence(listing)
                    .exchange(
                        handshake,
                        if listings.is_some() { "/result/protocolVersion" } else { "/error" },
                    )
                },
            );
        } else if listings.is_none() && tried.len() == 1 {
            let mut dates = DATE.iter().flat_map(|date| date.find_iter(body));
            recorder.check(
                &NAMES_VERSIONS,
                dates.any(|date| date.as_bytes() != asked.as_str().as_bytes()),
                || {
                    let message = format!(
                        "the server {}, and named no version that it speaks",
                        handshake.outcome()
                    );
                    FindingDraft::new("initialize", message).exchange(handshake, "/error")
                },
            );
        }
    }
}

impl Watcher for Advertised {
    fn event(&mut self, scope: &Scope, event: &Event) {
        match event {
            Event::Opened(opening) if opening.revision.map(Revision::era) == Some(Era::Modern) => {
                lock(&self.discovered).get_or_insert_with(|| (opening.clone(), Vec::new()));
            }
            Event::Sent(_) => self.requests += 1,
            Event::Finished(exchange)
                if self.requests == 1
                    && exchange.sent.method() == "initialize"
                    && exchange.sent.purpose == Purpose::Detection =>
            {
                if let Some(asked) = exchange.sent.revision {
                    self.check(&scope.recorder, exchange, asked);
                }
            }
            _ => {}
        }
    }
}
