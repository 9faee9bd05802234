//! Whether a modern server takes each request by itself, whatever came before it on the connection.

use mcpassay_engine::RevisionChoice;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::advertised::{NAMES_VERSIONS, TRUTHFUL};
use mcpassay_engine::passive::shapes::opening::DISCOVERY;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::{Revision, Transport};
use mcpassay_wire::{Client, Closing, Exchange, List, Outgoing, code, meta};

use crate::shared::UNKNOWN_VERSION;

/// Of the listed versions that we do not know, this many are tried.
const MAX_UNKNOWN_VERSIONS: usize = 3;

rules! {
    gate: CONFORMANCE;
    NO_PRIOR_REQUEST: "stateless-no-prior-request", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#statelessness",
        expects: "Any request can be the first on a connection.",
        why: "Discovery is optional and may be cached, so clients often begin with a list or a call.",
        repair: "Drop the check for an earlier `server/discover` or handshake, and read what you need from the request's `_meta`.",
    }
    UNSUPPORTED_VERSION: "discover-unsupported-version", Error, MODERN, ANY => {
        source: "2026-07-28/basic/versioning#protocol-version-negotiation",
        expects: "A request in an unknown version gets error -32022, with `data.supported` and `data.requested`.",
        why: "With no handshake, this error is the only way for a newer client to find a version that both sides speak.",
        repair: "Check the version in each request's `_meta`, and reject others with -32022, the list of yours, and the one asked for.",
    }
    VERSION_FORGOTTEN: "stateless-version-not-remembered", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#statelessness",
        expects: "Each request is served in the version that it names, not in that of an earlier one.",
        why: "A gateway sends the requests of many clients down one connection, and all of them get the first client's version.",
        repair: "Check the version on every request, and do not store it with the connection.",
    }
    ANY_CONNECTION: "stateless-any-connection", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/index#statelessness",
        expects: "A cursor from one connection or process works on another.",
        why: "A load balancer or a restart can send the next request anywhere, and the client is left with half a list.",
        repair: "Put all that is needed to continue into the cursor, or keep it in a store that every process shares.",
    }
}

/// Comes first, since its fresh process then serves as the scratch connection.
pub async fn begin(prober: &Prober<'_>) {
    if let Some(main) = prober.main(&[&DISCOVERY]).await
        && prober.opening.exchange.is_none()
    {
        let discovery = prober.ask(&main, main.request("server/discover", Value::Null)).await;
        prober.recorder.check(&DISCOVERY, discovery.result().is_some(), || {
            let message =
                format!("the server speaks {}, but {}", prober.revision, discovery.outcome());
            FindingDraft::new("server/discover", message).exchange(&discovery, "/error")
        });
    }

    let Some(main) = prober.main(&[&NO_PRIOR_REQUEST]).await else { return };
    if prober.opening.exchange.is_none() {
        // It was opened by a list, with no discovery before it.
        return prober.recorder.pass(&NO_PRIOR_REQUEST);
    }
    let Some(method) = prober.served_lists().first().map(|list| list.method()) else {
        return prober.recorder.not_applicable(&NO_PRIOR_REQUEST, "the server serves no list");
    };
    let Ok(client) = prober.run.server.connect(prober.revision).await else { return };
    let first = client.exchange(client.request(method, Value::Null).probe()).await;
    if first.result().is_some() {
        prober.recorder.pass(&NO_PRIOR_REQUEST);
    } else if !is_denied(&first)
        && prober.ask(&main, main.request(method, Value::Null)).await.result().is_some()
    {
        let message = format!(
            "{method} works after discovery, but as the first request the server {}",
            first.outcome()
        );
        prober
            .recorder
            .fail(&NO_PRIOR_REQUEST, FindingDraft::server(message).exchange(&first, "/error"));
    }
    if first.reply.is_ok() && client.accept(&client.exchange(client.opener(prober.revision)).await)
    {
        prober.adopt(client).await;
    } else {
        client.close(Closing::Brief).await;
    }
}

pub async fn run(prober: &Prober<'_>) {
    cursor_elsewhere(prober).await;
    listed_versions(prober).await;
    unknown_version(prober).await;
}

fn in_version(prober: &Prober, client: &Client, version: &str) -> Outgoing {
    prober.plain(client, json!({"_meta": {meta::VERSION: version}}))
}

async fn cursor_elsewhere(prober: &Prober<'_>) {
    let Some(main) = prober.main(&[&ANY_CONNECTION]).await else { return };
    let Some(list) = List::ALL.into_iter().find(|list| prober.listings.pages(*list) > Some(1))
    else {
        return prober.recorder.not_applicable(&ANY_CONNECTION, "no list has a second page");
    };
    let Some(other) = prober.scratch(&[&ANY_CONNECTION]).await else { return };
    let first = prober.ask(&main, main.request(list.method(), Value::Null)).await;
    let Some(cursor) = first.result().and_then(|result| result.get("nextCursor")) else { return };
    let next_page = |client: &Client| client.request(list.method(), json!({"cursor": cursor}));
    let elsewhere = prober.ask(&other, next_page(&other)).await;
    if elsewhere.result().is_some() {
        prober.recorder.pass(&ANY_CONNECTION);
    } else if !is_denied(&elsewhere) && prober.ask(&main, next_page(&main)).await.result().is_some()
    {
        let message = format!(
            "a cursor works on the connection that got it, but on another the server {}",
            elsewhere.outcome()
        );
        let draft =
            FindingDraft::new(list.method(), message).exchange(&first, "/result/nextCursor");
        prober.recorder.fail(&ANY_CONNECTION, draft.exchange(&elsewhere, "/error"));
    }
}

/// Legacy versions are checked by the handshakes that the run makes anyway.
async fn listed_versions(prober: &Prober<'_>) {
    let versions = &prober.opening.supported_versions;
    let is_legacy = |version: &&String| version.as_str() <= Revision::NEWEST_LEGACY.as_str();
    let is_confined = matches!(prober.run.plan.revisions, RevisionChoice::Only(_));
    if is_confined {
        let reason = "with --revision, no handshake is tried; run without it";
        prober.recorder.not_tested_all(&[&TRUTHFUL, &NAMES_VERSIONS], reason);
    }
    if !versions.is_empty() && !versions.iter().any(|version| is_legacy(&version)) {
        prober.recorder.pass(&TRUTHFUL);
    }
    let unknown = versions.iter().filter(|version| {
        !is_legacy(version) && version.bytes().all(|byte| byte.is_ascii_graphic())
    });
    let unknown = unknown.filter(|version| version.parse::<Revision>().is_err());
    for version in unknown.take(MAX_UNKNOWN_VERSIONS) {
        let Some(client) = prober.scratch(&[&TRUTHFUL]).await else { return };
        let exchange = prober.ask(&client, in_version(prober, &client, version)).await;
        prober.recorder.check(
            &TRUTHFUL,
            exchange.error_code() != Some(code::UNSUPPORTED_VERSION),
            || {
                let message =
                    format!("discovery lists {}, but the server rejects it", text::quote(version));
                FindingDraft::server(message).cause(version).exchange(&exchange, "/error")
            },
        );
    }
}

async fn unknown_version(prober: &Prober<'_>) {
    let (recorder, rules) = (&prober.recorder, [&UNSUPPORTED_VERSION, &VERSION_FORGOTTEN]);
    let Some(client) = prober.scratch(&rules).await else { return };
    let Some(before) = prober.control(&client, &rules).await else { return };
    let invented = prober.ask(&client, in_version(prober, &client, UNKNOWN_VERSION)).await;
    if invented.result().is_none() {
        check_rejection(prober, &invented);
        if invented.reply.is_ok() {
            let after = prober.ask(&client, prober.plain(&client, Value::Null)).await;
            recorder.check(
                &VERSION_FORGOTTEN,
                after.result().is_some() || is_denied(&after),
                || {
                    let message = format!(
                        "sent a correct request after one in an unknown version, the server {}",
                        after.outcome()
                    );
                    FindingDraft::server(message).exchange(&invented, "").exchange(&after, "/error")
                },
            );
        }
        return;
    }

    // Either it checks no version at all, or only that of a connection's first request.
    let Ok(fresh) = prober.run.server.connect(prober.revision).await else { return };
    let first = fresh.exchange(in_version(prober, &fresh, UNKNOWN_VERSION)).await;
    fresh.close(Closing::Brief).await;
    check_rejection(prober, &first);
    if first.error().is_some() {
        let message = format!(
            "the unknown version {UNKNOWN_VERSION} is rejected in a first request, but served after a request in {}",
            prober.revision
        );
        let draft =
            FindingDraft::server(message).exchange(&before, "").exchange(&invented, "/result");
        // A process has one client as a rule, and the official TypeScript SDK pins the version there.
        let is_stdio = client.transport() == Transport::Stdio;
        recorder.fail(&VERSION_FORGOTTEN, draft.at_most_if(is_stdio, Severity::Warning));
    }
}

fn check_rejection(prober: &Prober, exchange: &Exchange) {
    if is_denied(exchange) {
        return prober
            .recorder
            .not_tested(&UNSUPPORTED_VERSION, "the probe was denied by a gateway");
    }
    let data = exchange.error().map_or(&Value::Null, |error| &error["data"]);
    let is_listed = data["supported"].as_array().is_some_and(|versions| {
        versions.iter().all(Value::is_string)
            && versions.iter().any(|version| version == prober.revision.as_str())
    });
    let (what, pointer) = match exchange.error_code() {
        _ if exchange.result().is_some() => (exchange.outcome(), "/result"),
        code if code != Some(code::UNSUPPORTED_VERSION) => (exchange.outcome(), "/error/code"),
        _ if !is_listed => {
            (format!("gave no data.supported that lists {}", prober.revision), "/error")
        }
        _ if data["requested"] != UNKNOWN_VERSION => {
            ("did not repeat it in data.requested".to_owned(), "/error/data")
        }
        _ => return prober.recorder.pass(&UNSUPPORTED_VERSION),
    };
    let message = format!("sent the unknown version {UNKNOWN_VERSION}, the server {what}");
    prober
        .recorder
        .fail(&UNSUPPORTED_VERSION, FindingDraft::server(message).exchange(exchange, pointer));
}
