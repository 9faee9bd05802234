//! Notifications that a server must shrug off.

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::envelope::NOTIFICATION_UNANSWERED;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Client, Event, Outgoing, Pairing};

/// Sends a notification, and checks that the server neither answers it nor stops working. `what`
/// describes it.
pub async fn expect_none(
    prober: &Prober<'_>,
    client: &Client,
    rule: &'static Rule,
    what: &str,
    notification: Outgoing,
) -> bool {
    let control = prober.ask(client, prober.heartbeat(client)).await;
    if control.result().is_none() {
        prober
            .recorder
            .not_tested(rule, "the server did not serve the request that shows it is alive");
        return false;
    }
    let mut tap = client.tap();
    let reaction = prober.send_optional(client, notification).await;
    let (sent, next) = (&reaction.exchange.sent, &reaction.follow_up);
    if is_denied(next) || is_denied(&reaction.exchange) {
        prober
            .recorder
            .not_tested(rule, "the probe was turned away for its credentials or its rate");
        return false;
    }
    let is_unharmed = prober.recorder.check(rule, next.result().is_some(), || {
        FindingDraft::server(format!("after {what}, the server {}", next.outcome()))
            .evidence([sent.evidence()])
            .exchange(next, "/error")
    });
    let echo = tap.so_far().into_iter().find_map(|event| match event {
        Event::Received(echo) if matches!(&echo.pairing, Pairing::Follows(it) if it.at == sent.at) => {
            Some(echo)
        }
        _ => None,
    });
    let answers_all = prober.run.store.entries().findings.contains_key(NOTIFICATION_UNANSWERED.id);
    if let Some(echo) = echo.filter(|_| !answers_all) {
        let draft =
            FindingDraft::server(format!("{what} got a response")).at_most(Severity::Warning);
        prober.recorder.fail(rule, draft.evidence([sent.evidence()]).at(&echo, ""));
    }
    is_unharmed
}
