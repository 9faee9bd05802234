//! Cancellations that come too late, name nothing, or are malformed.

use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::Transport;

use super::ignored_notifications;

const CANCELLED: &str = "notifications/cancelled";

rules! {
    gate: CONFORMANCE;
    RACE: "cancel-race-tolerated", Error, ALL, ANY => {
        source: "2026-07-28/basic/patterns/cancellation#timing-considerations",
        expects: "Cancelling a request that has already been answered does no harm.",
        why: "A cancellation and a response cross whenever a user presses stop at the last moment.",
        repair: "Look the id up among the running requests, and do nothing if it is not there.",
    }
    INVALID: "cancel-invalid-ignored", Warning, ALL, ANY => {
        source: "2026-07-28/basic/patterns/cancellation#error-handling",
        expects: "A cancellation that is malformed, or names an unknown request, is ignored.",
        why: "One stray notification should not cost the user the whole server.",
        repair: "Check that `requestId` is there and belongs to a running request. Otherwise do nothing, and send nothing back.",
    }
}

/// Marks these rules as not applicable where a request is cancelled by closing its stream.
pub fn is_by_notification(prober: &Prober, rules: &[&'static Rule]) -> bool {
    let is_used =
        prober.revision.has(LEGACY) || prober.recorder.transport == Some(Transport::Stdio);
    for rule in rules.iter().filter(|_| !is_used) {
        prober.recorder.not_applicable(rule, "over HTTP this revision has no cancellation notice");
    }
    is_used
}

pub async fn run(prober: &Prober<'_>) {
    if !is_by_notification(prober, &[&RACE, &INVALID]) {
        return;
    }
    if let Some(client) = prober.main(&[&RACE]).await {
        let finished = prober.ask(&client, prober.heartbeat(&client)).await;
        if let Some(late) = client.cancellation(&finished.sent).filter(|_| finished.reply.is_ok()) {
            let what = "a cancellation of a request that had been answered";
            // To the server, an unknown id is the same case.
            if !ignored_notifications::expect_none(prober, &client, &RACE, what, late).await {
                return;
            }
        }
    }
    // Not the scratch connection: a dual-era server takes a bare notification on an unused one for legacy.
    let Some(client) = prober.main(&[&INVALID]).await else { return };
    for (what, params) in [
        ("a cancellation of an unknown request", json!({"requestId": "mcpassay-no-such-request"})),
        ("a cancellation with no requestId", json!({"reason": "mcpassay left the id out"})),
    ] {
        let notification = client.notification(CANCELLED, params);
        if !ignored_notifications::expect_none(prober, &client, &INVALID, what, notification).await
        {
            return;
        }
    }
}
