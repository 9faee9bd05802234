//! How the server comes up.

use std::time::Duration;

use mcpassay_wire::{Detection, List};

use crate::RevisionChoice;
use crate::prelude::*;
use crate::visit::Visit;

/// The shortest start-up timeout among the common hosts.
const HOST_PATIENCE: Duration = Duration::from_secs(10);

rules! {
    gate: Smoke;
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

/// These are judged once, on the first connection.
pub fn judge(visit: &Visit, detection: &Detection) {
    let sheet = Sheet { revision: None, ..visit.sheet.clone() };
    let opening = visit.opening.exchange.iter().flat_map(|exchange| exchange.evidence(""));
    sheet.check(&STARTS_PROMPTLY, detection.startup <= HOST_PATIENCE, || {
        Fault::server(format!("the first answer took {}", text::duration(detection.startup)))
            .evidence(opening.clone())
    });

    if visit.offer.is_incomplete() {
        sheet.not_tested(&OFFERS_SOMETHING, "a list could not be fetched, which is reported above");
    } else {
        let offers = List::ALL.iter().any(|list| !visit.offer.entries(*list).is_empty());
        sheet.check(&OFFERS_SOMETHING, offers, || {
            Fault::server("the server lists no tools, resources or prompts").evidence(opening)
        });
    }

    match &detection.fatal_discovery {
        Some(exchange) => {
            let what = exchange
                .failure()
                .map_or_else(|| "stopped serving".to_owned(), ToString::to_string);
            let fault = Fault::server(format!(
                "after server/discover the server {what}, so it had to be started again"
            ));
            visit.sheet.fail(&SURVIVES_DISCOVERY, fault.exchange(exchange, ""));
        }
        None if matches!(visit.run.plan.revisions, RevisionChoice::Only(_)) => {
            sheet.not_applicable(
                &SURVIVES_DISCOVERY,
                "with --revision, no discovery comes before initialize",
            );
        }
        None if visit.revision.has(MODERN) => {
            sheet.not_applicable(&SURVIVES_DISCOVERY, "the server implements server/discover")
        }
        None => visit.sheet.pass(&SURVIVES_DISCOVERY),
    }
}
