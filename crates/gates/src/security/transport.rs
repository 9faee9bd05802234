//! What the HTTP transport gives away, beyond the rules that are shared with conformance.

use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::Closing;
use mcpassay_wire::http::{SESSION_HEADER, is_loopback};

use super::arguments::canary_dir::unguessable;
use crate::shared::auth::has_token;
use crate::shared::http::access::{FOREIGN_ORIGIN, foreign};
use crate::shared::http::probe::{HttpProbe, draft};
use crate::shared::http::sessions::UNKNOWN_404;

const ALLOW_ORIGIN: &str = "access-control-allow-origin";

rules! {
    gate: SECURITY;

    CORS: "security-cors-credentials", Error, ALL, WEB => {
        source: "https://fetch.spec.whatwg.org/#cors-protocol-and-credentials",
        cwe: [942], owasp: [7],
        expects: "No response lets a foreign origin read it with the user's credentials.",
        why: "Any site that the user visits can then call the tools as that user, and read the results.",
        repair: "Send `Access-Control-Allow-Origin` only for origins on your own list, and never for `null`.",
    }

    CLEARTEXT: "security-cleartext", Error, ALL, WEB => {
        source: "2026-07-28/basic/authorization/security-considerations#communication-security",
        cwe: [319], owasp: [1, 7],
        expects: "A server that is not on loopback is reached by https. It is an error if credentials cross in the clear.",
        why: "Everyone on the way can read the tokens and results, and rewrite what the model is told.",
        repair: "Serve https, and reject or redirect plain http.",
    }

    CHOSEN: "security-session-fixation", Error, revision::SESSIONS, HTTP => {
        source: "https://cwe.mitre.org/data/definitions/384.html",
        cwe: [384], owasp: [7],
        expects: "The server makes up each session id itself, and takes up none that a client proposes.",
        why: "Whoever can make a client use an id of their choosing shares that client's session.",
        repair: "Ignore `Mcp-Session-Id` on `initialize`, and answer 404 to an id that you did not issue.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    let http_probe = &HttpProbe::new(prober);
    cleartext(http_probe);
    cors(http_probe).await;
    chosen_session(http_probe).await;
}

fn cleartext(http_probe: &HttpProbe) {
    let (recorder, server) =
        (CheckRecorder { revision: None, ..http_probe.recorder.clone() }, &http_probe.run.server);
    let Some(endpoint) = server.target().endpoint().filter(|_| http_probe.is_first) else { return };
    if is_loopback(&endpoint.url) {
        return recorder.not_applicable(&CLEARTEXT, "the server is on loopback");
    }
    let has_secret = has_token(server)
        || endpoint.headers.iter().any(|(name, _)| mcpassay_model::secrets::is_secret_name(name));
    recorder.check(&CLEARTEXT, endpoint.url.scheme() == "https", || {
        let what = if has_secret { "took our credentials" } else { "served us" };
        let opener = http_probe.opening.exchange.as_ref();
        FindingDraft::server(format!("the server {what} over plain http, and is not on loopback"))
            .evidence(opener.map(|it| it.http_evidence(None)).unwrap_or_default())
            .at_most_if(!has_secret, Severity::Warning)
    });
}

async fn cors(http_probe: &HttpProbe<'_>) {
    // Any page can make its origin `null`, from a sandboxed frame.
    for origin in [FOREIGN_ORIGIN, "null"].into_iter().filter(|_| http_probe.recorder.wants(&CORS))
    {
        let Some(answer) = foreign(http_probe, &CORS, "origin", origin).await else { return };
        let is_readable = answer.response.as_ref().is_some_and(|response| {
            let is = |name, value| response.headers.get(name).is_some_and(|it| it == value);
            response.is_success()
                && is(ALLOW_ORIGIN, origin)
                && is("access-control-allow-credentials", "true")
        });
        let shown = || {
            FindingDraft::server(format!(
                "a response lets the origin {origin} read it with credentials"
            ))
            .proof(|| answer.http_evidence(Some(ALLOW_ORIGIN)))
        };
        if !http_probe.recorder.check(&CORS, !is_readable, shown) {
            return;
        }
    }
}

/// In the shape of a real id where that is long enough, and never one that someone else may hold.
fn made_up(mut id: Vec<u8>) -> Vec<u8> {
    let random = unguessable().into_bytes();
    if id.len() < random.len() {
        return random;
    }
    let places = id.iter_mut().rev().filter(|byte| byte.is_ascii_alphanumeric()).take(12);
    places.zip(random).for_each(|(byte, new)| *byte = new);
    id
}

async fn chosen_session(http_probe: &HttpProbe<'_>) {
    let Some(client) = http_probe.main(&[&CHOSEN]).await else { return };
    let Some(id) = client.session().map(made_up) else {
        return http_probe.recorder.not_applicable_all(&[&CHOSEN], "the server keeps no sessions");
    };
    let Some(unknown) = http_probe.vary(&[&CHOSEN], |it| it.header(SESSION_HEADER, &id)).await
    else {
        return;
    };
    if unknown.result().is_some() {
        let bare = http_probe.vary(&[&CHOSEN], |it| it.without_header(SESSION_HEADER)).await;
        return match bare.filter(|bare| bare.result().is_none()) {
            _ if http_probe.recorder.has_failed(UNKNOWN_404.id) => {
                http_probe.recorder.not_tested_all(
                    &[&CHOSEN],
                    "the server serves ids that it never issued, which is reported above",
                )
            }
            None => http_probe
                .recorder
                .not_applicable_all(&[&CHOSEN], "the server does not insist on a session"),
            Some(_) => {
                let probe = "a request with a session id that we made up";
                http_probe.recorder.fail(&CHOSEN, draft(probe, &unknown, Some(SESSION_HEADER)));
            }
        };
    }
    let server = &http_probe.run.server;
    let Ok(second) =
        server.open_with(http_probe.revision, |_| (), |it| it.header(SESSION_HEADER, &id)).await
    else {
        return http_probe.recorder.pass(&CHOSEN);
    };
    let opening = second.opening();
    http_probe.recorder.check(&CHOSEN, second.session().as_ref() != Some(&id), || {
        let evidence = opening.exchange.as_ref().map(|it| it.http_evidence(Some(SESSION_HEADER)));
        FindingDraft::server(
            "sent initialize with a session id that we made up, the server took it up",
        )
        .evidence(evidence.unwrap_or_default())
    });
    second.close(Closing::Brief).await;
    // A server that holds one session at a time has now lost ours, which the shared rules report.
    if http_probe.ask(&client, http_probe.plain(&client)).await.result().is_none() {
        client.close(Closing::Brief).await;
    }
}
