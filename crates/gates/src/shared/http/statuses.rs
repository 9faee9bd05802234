//! The statuses that go with versions, unknown methods, notifications and what older clients send.

use mcpassay_engine::passive::http::LAST_EVENT_ID;
use mcpassay_engine::passive::http::acknowledgements::{NOTIFICATION_202, REJECTION_STATUS};
use mcpassay_engine::prelude::*;
use mcpassay_model::Revision;
use mcpassay_wire::http::{Method, SESSION_HEADER, VERSION_HEADER};
use mcpassay_wire::{Client, Outgoing, code, meta};

use super::probe::{HttpProbe, draft};
use crate::shared::UNKNOWN_VERSION;

rules! {
    gate: CONFORMANCE;
    BAD_VERSION: "http-version-header-bad-400", Error, revision::VERSION_HEADER.while_legacy(), HTTP => {
        source: "2025-11-25/basic/transports#protocol-version-header",
        expects: "A request whose `MCP-Protocol-Version` the server does not speak gets status 400.",
        why: "A newer client otherwise takes the answer for agreement, and reads it by rules that the server never followed.",
        repair: "Compare the header with the versions that you support before handling the request.",
    }
    DEFAULT_VERSION: "http-version-header-default", Warning, revision::VERSION_HEADER.while_legacy(), HTTP => {
        source: "2025-11-25/basic/transports#protocol-version-header",
        expects: "A server that speaks 2025-03-26 serves a request without `MCP-Protocol-Version`.",
        why: "Clients of that revision do not know the header, so they fail right after the handshake.",
        repair: "Without the header, use the session's version, or else 2025-03-26.",
    }
    UNSUPPORTED_400: "http-unsupported-version-400", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#protocol-version-header",
        expects: "The error for an unsupported version comes with status 400.",
        why: "Clients and gateways look for the list of supported versions only in the body of a 400.",
        repair: "Send error -32022 as a JSON body with status 400, before opening any stream.",
    }
    UNKNOWN_404: "http-unknown-method-404", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#protocol-version-header",
        expects: "A request for a method that does not exist gets error -32601 with status 404.",
        why: "Gateways and monitors go by the status, and would count the request as served.",
        repair: "Send error -32601 as a JSON body with status 404, before opening any stream.",
    }
    GET_DELETE_405: "http-modern-get-delete-405", Warning, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#earlier-streamable-http-revisions",
        expects: "A server that speaks no earlier revision answers GET and DELETE with status 405.",
        why: "Older clients send both, and 405 is the one answer that they take as a plain no.",
        repair: "Answer every method but POST with 405 and `Allow: POST`.",
    }
    SESSION_IGNORED: "http-modern-session-id-ignored", Warning, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#earlier-streamable-http-revisions",
        expects: "A server that speaks no earlier revision neither reads nor sends `Mcp-Session-Id`.",
        why: "This revision has no sessions. The header makes clients and load balancers act as if there were one.",
        repair: "Remove the code that checks, issues or echoes the header.",
    }
    RESUMPTION_IGNORED: "http-modern-last-event-id-ignored", Warning, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#earlier-streamable-http-revisions",
        expects: "A server that speaks no earlier revision pays no heed to `Last-Event-ID`.",
        why: "SSE libraries add the header by themselves when they retry, and the retry then fails.",
        repair: "Serve the request as if the header were not there.",
    }
}

pub async fn run(http_probe: &HttpProbe<'_>) {
    notifications(http_probe).await;
    version_header(http_probe).await;
    error_statuses(http_probe).await;
    leftovers(http_probe).await;
}

/// The passive rules check what these get.
async fn notifications(http_probe: &HttpProbe<'_>) {
    let invented =
        |client: &Client| client.notification("notifications/mcpassay/no-such-event", Value::Null);
    // A legacy handshake has already sent one.
    if http_probe.revision.has(MODERN) {
        http_probe.send(&[&NOTIFICATION_202], invented).await;
    }
    http_probe
        .send(&[&REJECTION_STATUS], |client| invented(client).edit(|it| it["params"] = json!(7)))
        .await;
}

async fn version_header(http_probe: &HttpProbe<'_>) {
    let (recorder, header) = (&http_probe.recorder, Some(VERSION_HEADER));
    let claim = |version: &'static str| move |it: Outgoing| it.header(VERSION_HEADER, version);
    if let Some(answer) = http_probe.vary(&[&BAD_VERSION], claim("1999-01-01")).await {
        recorder.check(&BAD_VERSION, answer.status() == Some(400), || {
            draft("a request with an unknown MCP-Protocol-Version", &answer, header)
        });
    }

    let rules = &[&DEFAULT_VERSION];
    let Some(answer) = http_probe.vary(rules, |it| it.without_header(VERSION_HEADER)).await else {
        return;
    };
    if answer.result().is_some() {
        return recorder.pass(&DEFAULT_VERSION);
    }
    match http_probe.vary(rules, claim(Revision::V2025_03_26.as_str())).await {
        Some(older) if older.result().is_some() => recorder
            .fail(&DEFAULT_VERSION, draft("a request without MCP-Protocol-Version", &answer, None)),
        Some(_) => http_probe
            .recorder
            .not_applicable_all(rules, "the server does not take 2025-03-26 here"),
        None => {}
    }
}

/// Whether the errors themselves are right is for the rules of discovery and of JSON-RPC to say.
async fn error_statuses(http_probe: &HttpProbe<'_>) {
    let invent = |it: Outgoing| {
        it.header(VERSION_HEADER, UNKNOWN_VERSION)
            .edit(|json| json["params"]["_meta"][meta::VERSION] = UNKNOWN_VERSION.into())
    };
    let unsupported = http_probe.vary(&[&UNSUPPORTED_400], invent).await;
    let unknown = http_probe
        .send(&[&UNKNOWN_404], |it| it.request("mcpassay/no-such-method", Value::Null))
        .await;
    for (rule, probe, answer, code, status) in [
        (&UNSUPPORTED_400, "an unknown version", unsupported, code::UNSUPPORTED_VERSION, 400),
        (&UNKNOWN_404, "an unknown method", unknown, code::METHOD_NOT_FOUND, 404),
    ] {
        match answer {
            Some(answer) if answer.error_code() == Some(code) => {
                http_probe
                    .recorder
                    .check(rule, answer.status() == Some(status), || draft(probe, &answer, None));
            }
            // Here alone the code is a MUST.
            Some(answer) if rule.id == UNKNOWN_404.id && answer.error_code().is_some() => {
                http_probe.recorder.fail(rule, draft(probe, &answer, None));
            }
            Some(_) => http_probe
                .recorder
                .not_tested_all(&[rule], &format!("the server did not answer with error {code}")),
            None => {}
        }
    }
}

async fn leftovers(http_probe: &HttpProbe<'_>) {
    for verb in [Method::GET, Method::DELETE] {
        if let Some(answer) =
            http_probe.send(&[&GET_DELETE_405], |it| it.bodiless(verb.clone())).await
        {
            let holds = answer.status() == Some(405);
            unless_dual_era(
                http_probe,
                &GET_DELETE_405,
                holds,
                draft(&format!("a {verb}"), &answer, None),
            )
            .await;
        }
    }
    for (rule, header) in [(&SESSION_IGNORED, SESSION_HEADER), (&RESUMPTION_IGNORED, LAST_EVENT_ID)]
    {
        let Some(answer) =
            http_probe.vary(&[rule], |it| it.header(header, "mcpassay-invented")).await
        else {
            continue;
        };
        let is_sent_back = header == SESSION_HEADER
            && answer.response.as_ref().is_some_and(|it| it.headers.bytes(header).is_some());
        let mut draft =
            draft(&format!("a request with an unknown {header}"), &answer, Some(header));
        if is_sent_back {
            draft.message += " and a session id";
        }
        unless_dual_era(http_probe, rule, answer.result().is_some() && !is_sent_back, draft).await;
    }
}

async fn unless_dual_era(
    http_probe: &HttpProbe<'_>,
    rule: &'static Rule,
    holds: bool,
    draft: FindingDraft<'_>,
) {
    if !holds && http_probe.has_legacy().await {
        http_probe
            .recorder
            .not_applicable_all(&[rule], "the server also speaks an earlier revision");
    } else {
        http_probe.recorder.check(rule, holds, || draft);
    }
}
