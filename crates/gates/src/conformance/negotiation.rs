//! The legacy handshake: which version is agreed, and what the server does before it is complete.

use std::time::Duration;

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::{Era, Revision};
use mcpassay_wire::{Client, Closing, Event, Exchange, Received, Tap};

use crate::shared::UNKNOWN_VERSION;

/// How long a ping gets in the middle of the handshake, where some servers hold it back.
const EARLY_PING: Duration = Duration::from_millis(300);
const VERSION: &str = "/result/protocolVersion";

rules! {
    gate: CONFORMANCE;
    ECHOED: "life-version-echoed", Error, LEGACY, ANY => {
        source: "2025-11-25/basic/lifecycle#version-negotiation",
        expects: "Asked for a version that it supports, the server agrees to that very version.",
        why: "A client that is offered another version may not speak it, and disconnects from a server that it could have used.",
        repair: "If `params.protocolVersion` is among your versions, return it unchanged.",
    }
    COUNTEROFFER: "life-version-counteroffer", Error, LEGACY, ANY => {
        source: "2025-11-25/basic/lifecycle#version-negotiation",
        expects: "Asked for a version that it does not know, the server offers one of its own.",
        why: "A newer client takes an echo for a promise and uses features that are not there. After an error it cannot fall back.",
        repair: "Keep a list of the versions that you implement, and answer any other with the newest on the list.",
    }
    OFFERS_NEWEST: "life-version-counteroffer-latest", Warning, LEGACY, ANY => {
        source: "2025-11-25/basic/lifecycle#version-negotiation",
        expects: "The version offered in place of an unknown one is the server's newest.",
        why: "Clients newer than the server end up on an old revision, and lose features that both sides have.",
        repair: "Fall back to the newest version on your list, not to a fixed default.",
    }
    NO_EARLY_REQUESTS: "life-no-early-requests", Warning, LEGACY, ANY => {
        source: "2025-11-25/basic/lifecycle#initialization",
        expects: "The server asks the client for nothing but a ping before `notifications/initialized`.",
        why: "The client is not ready yet, and may reject the request or never answer it.",
        repair: "Ask for roots, sampling or input from the handler of `notifications/initialized`, or later.",
    }
}

/// A fresh connection whose `initialize` has been answered, and no more.
struct InitializedConnection {
    client: Client,
    tap: Tap,
    exchange: Exchange,
}

pub async fn run(prober: &Prober<'_>) {
    let Some(opening) = &prober.opening.exchange else { return };
    let mut is_watched = false;
    if prober.main(&[&COUNTEROFFER, &OFFERS_NEWEST, &ECHOED]).await.is_some()
        && let Some(greeting) = greet(prober, UNKNOWN_VERSION).await
    {
        let invented = greeting.exchange.clone();
        is_watched = complete(prober, greeting).await;
        let listings = check_counteroffer(&prober.recorder, &invented, opening);
        // Without a counter-offer, the first handshake is all that tells what the server supports.
        let listings = listings.unwrap_or(opening);
        match answered(listings) {
            Some(version) if asked(opening) == version => check_echo(prober, listings, opening),
            Some(version) if prober.recorder.wants(&ECHOED) => {
                if let Some(greeting) = greet(prober, version).await {
                    check_echo(prober, listings, &greeting.exchange);
                    is_watched |= complete(prober, greeting).await;
                }
            }
            _ => {}
        }
    }
    if !is_watched
        && prober.main(&[&NO_EARLY_REQUESTS]).await.is_some()
        && let Some(greeting) = greet(prober, prober.revision.as_str()).await
    {
        complete(prober, greeting).await;
    }
}

fn asked(handshake: &Exchange) -> &str {
    handshake.sent.params()["protocolVersion"].as_str().unwrap_or_default()
}

fn answered(handshake: &Exchange) -> Option<&str> {
    handshake.result()?["protocolVersion"].as_str()
}

async fn greet(prober: &Prober<'_>, version: &str) -> Option<InitializedConnection> {
    let client = prober.run.server.connect(prober.revision).await.ok()?;
    let tap = client.tap();
    let initialize = client.opener(prober.revision).probe();
    let initialize = initialize.edit(|json| json["params"]["protocolVersion"] = version.into());
    let exchange = client.exchange(initialize).await;
    client.accept(&exchange);
    Some(InitializedConnection { client, tap, exchange })
}

/// If the revision under test was agreed, watches for early requests and keeps the connection as scratch.
async fn complete(
    prober: &Prober<'_>,
    InitializedConnection { client, mut tap, exchange }: InitializedConnection,
) -> bool {
    if answered(&exchange) != Some(prober.revision.as_str()) {
        client.close(Closing::Brief).await;
        return false;
    }
    if prober.wants(&[&NO_EARLY_REQUESTS]) {
        // What the server sends on its own straight after `initialize` is here before this answer.
        client.send(client.heartbeat()).within(EARLY_PING).await;
        let is_early = |message: &Received| {
            message.json().get("id").is_some()
                && message.method().is_some_and(|method| method != "ping")
        };
        let events = tap.so_far();
        let early = events.iter().find_map(|event| match event {
            Event::Received(message) if is_early(message) => Some(message),
            _ => None,
        });
        match early {
            Some(request) => {
                let method = text::shorten(request.method().unwrap_or_default(), 80);
                let message = format!("the server sent {method} before notifications/initialized");
                let draft =
                    FindingDraft::server(message).exchange(&exchange, "").at(request, "/method");
                prober.recorder.fail(&NO_EARLY_REQUESTS, draft);
            }
            None => prober.recorder.pass(&NO_EARLY_REQUESTS),
        }
    }
    super::roots::confirm(prober, &client).await;
    prober.adopt(client).await;
    true
}

/// Gives the exchange back if it offers a legacy revision.
fn check_counteroffer<'a>(
    recorder: &CheckRecorder,
    invented: &'a Exchange,
    opening: &Exchange,
) -> Option<&'a Exchange> {
    let draft = |what: &str, pointer| {
        let message = format!("asked for the unknown version {UNKNOWN_VERSION}, the server {what}");
        FindingDraft::new("initialize", message).exchange(invented, pointer)
    };
    match answered(invented) {
        _ if is_denied(invented) => {
            recorder.not_tested(&COUNTEROFFER, "a second handshake was denied; try again later");
        }
        Some(UNKNOWN_VERSION) => recorder.fail(&COUNTEROFFER, draft("agreed to it", VERSION)),
        _ if invented.result().is_some() => {}
        _ => {
            // The specification itself shows an error for this case.
            let is_rejection = invented.error().is_some() || invented.status() == Some(400);
            let draft = draft(&invented.outcome(), "/error");
            recorder.fail(&COUNTEROFFER, draft.at_most_if(is_rejection, Severity::Warning));
        }
    }
    let listings = answered(invented).and_then(|version| version.parse::<Revision>().ok());
    let Some(listings) = listings.filter(|listings| listings.era() == Era::Legacy) else {
        let reason = "the server offered no known version in place of an unknown one";
        recorder.not_tested_all(&[&COUNTEROFFER, &OFFERS_NEWEST], reason);
        return None;
    };
    recorder.pass(&COUNTEROFFER);
    let agreed = opening.agreed_revision().unwrap_or(listings);
    recorder.check(&OFFERS_NEWEST, listings >= agreed, || {
        draft(&format!("offered {listings}, although it also speaks {agreed}"), VERSION)
            .exchange(opening, VERSION)
    });
    Some(invented)
}

/// `repeat` asked for the version that the server named in `listings`.
fn check_echo(prober: &Prober, listings: &Exchange, repeat: &Exchange) {
    if is_denied(repeat) {
        return prober
            .recorder
            .not_tested(&ECHOED, "a second handshake was denied; try again later");
    }
    prober.recorder.check(&ECHOED, answered(repeat) == Some(asked(repeat)), || {
        let what = answered(repeat)
            .map_or_else(|| repeat.outcome(), |other| format!("offered {}", text::quote(other)));
        let version = text::quote(asked(repeat));
        FindingDraft::new(
            "initialize",
            format!("the server offers {version}, but when asked for it {what}"),
        )
        .exchange(listings, VERSION)
        .exchange(repeat, VERSION)
    });
}
