//! How the server comes up.

use std::time::Duration;

use mcpassay_wire::{Detection, List};

use crate::RevisionChoice;
use crate::context::GateContext;
use crate::prelude::*;

/// The shortest start-up timeout among the common hosts.
const HOST_TIMEOUT: Duration = Duration::from_secs(10);

rules! {
    gate: SMOKE;
    STARTS_PROMPTLY: "smoke-starts-promptly", Warning, ALL, ANY => {
        source: "2025-11-25/basic/lifecycle#timeouts",
        expects: "The server answers its first request within 10 seconds of being started.",
        why: "Hosts give up on a server after 10 to 30 seconds, and a user's cold machine is slower than yours.",
        repair: "Answer first, and load models, indexes and connections on first use or in the background.",
    }
    SURVIVES_DISCOVERY: "smoke-survives-discovery", Warning, LEGACY, STDIO => {
        source: "2026-07-28/basic/versioning#backward-compatibility-with-initialization-based-versions",
        expects: "A legacy server still accepts `initialize` after it has been sent `server/discover`.",
        why: "Current clients open with `server/discover` and fall back on the same pipe, where they find this server dead.",
        repair: "Answer an unknown first request with error -32601 and keep reading. Upgrading the SDK usually does it.",
    }
    OFFERS_SOMETHING: "smoke-offers-something", Warning, ALL, ANY => {
        source: "2026-07-28/server/index",
        expects: "The server lists at least one tool, resource or prompt.",
        why: "A host shows it as connected, and it can do nothing. Usually something failed to register.",
        repair: "Register tools, resources and prompts before serving, and check the settings that switch them on.",
    }
}

/// These are checked once, on the first connection.
pub fn check(cx: &GateContext, detection: &Detection) {
    let recorder = CheckRecorder { revision: None, ..cx.recorder.clone() };
    let opening = cx.opening.exchange.iter().flat_map(|exchange| exchange.evidence(""));
    recorder.check(&STARTS_PROMPTLY, detection.startup <= HOST_TIMEOUT, || {
        FindingDraft::server(format!("the first answer took {}", text::duration(detection.startup)))
            .evidence(opening.clone())
    });

    if cx.listings.is_incomplete() {
        recorder
            .not_tested(&OFFERS_SOMETHING, "a list could not be fetched, which is reported above");
    } else {
        let offers = List::ALL.iter().any(|list| !cx.listings.entries(*list).is_empty());
        recorder.check(&OFFERS_SOMETHING, offers, || {
            FindingDraft::server("the server lists no tools, resources or prompts")
                .evidence(opening)
        });
    }

    match &detection.fatal_discovery {
        Some(exchange) => {
            let what = exchange
                .failure()
                .map_or_else(|| "stopped serving".to_owned(), ToString::to_string);
            let draft = FindingDraft::server(format!(
                "after server/discover the server {what}, so it had to be started again"
            ));
            cx.recorder.fail(&SURVIVES_DISCOVERY, draft.exchange(exchange, ""));
        }
        None if matches!(cx.run.plan.revisions, RevisionChoice::Only(_)) => {
            recorder.not_applicable(
                &SURVIVES_DISCOVERY,
                "with --revision, no discovery comes before initialize",
            );
        }
        None if cx.revision.has(MODERN) => {
            recorder.not_applicable(&SURVIVES_DISCOVERY, "the server implements server/discover")
        }
        None => cx.recorder.pass(&SURVIVES_DISCOVERY),
    }
}
