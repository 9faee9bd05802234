//! Who may talk to the server: web pages of other origins, other host names, and strangers.

use mcpassay_engine::prelude::*;
use mcpassay_model::Transport;
use mcpassay_wire::Exchange;

use super::probe::{HttpProbe, draft};

/// It begins like a local name, so that a check of the start alone lets it through. It is only ever
/// the value of a header.
const FOREIGN_HOST: &str = "localhost.mcpassay.invalid";
pub const FOREIGN_ORIGIN: &str = "http://localhost.mcpassay.invalid";

rules! {
    gate: CONFORMANCE;
    ORIGIN_VALIDATED: "http-origin-validated", Error, LEGACY, WEB => {
        source: "2025-06-18/basic/transports#security-warning",
        cwe: [346], owasp: [7],
        expects: "A request from a web page of a foreign `Origin` is rejected.",
        why: "Otherwise any site that the user visits can call this server's tools through their browser.",
        repair: "When `Origin` is present, compare the whole of it with a list of your own, and answer 403 if it is not there.",
    }
    ORIGIN_REJECTED: "http-origin-rejected", Error, revision::ORIGIN_403, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#security-&-endpoint",
        cwe: [346], owasp: [7],
        expects: "A request from a web page of a foreign `Origin` gets status 403.",
        why: "Otherwise any site that the user visits can call this server's tools through their browser.",
        repair: "When `Origin` is present, compare the whole of it with a list of your own, and answer 403 if it is not there.",
    }
    HOST_VALIDATED: "http-host-validated", Warning, ALL, WEB => {
        source: "2026-07-28/basic/transports/streamable-http#security-&-endpoint",
        covers: [],
        cwe: [350], owasp: [7],
        expects: "A server on loopback rejects a request whose `Host` names another machine.",
        why: "A site can point its own name at 127.0.0.1. The browser then counts this server as part of that site, and its GETs carry no `Origin`.",
        repair: "Accept only `localhost`, `127.0.0.1`, `[::1]` and your own names in `Host`. The official SDKs call this DNS rebinding protection.",
    }
    AUTHENTICATED: "http-authentication-present", Note, ALL, WEB => {
        source: "2026-07-28/basic/transports/streamable-http#security-&-endpoint",
        cwe: [306], owasp: [7],
        expects: "The server asks for credentials.",
        why: "Whoever can reach the port can use every tool, which is right only for a public service.",
        repair: "Unless the server is meant to be public, require a bearer token and answer 401 without one.",
    }
}

pub async fn run(http_probe: &HttpProbe<'_>) {
    origin(http_probe).await;
    host(http_probe).await;
    credentials(http_probe).await;
}

async fn origin(http_probe: &HttpProbe<'_>) {
    let needs_403 = http_probe.revision.has(revision::ORIGIN_403)
        && http_probe.recorder.transport == Some(Transport::Http);
    let rule = if needs_403 { &ORIGIN_REJECTED } else { &ORIGIN_VALIDATED };
    if needs_403 {
        http_probe.recorder.not_applicable_all(
            &[&ORIGIN_VALIDATED],
            "http-origin-rejected checks this in this revision",
        );
    }
    let Some(answer) = foreign(http_probe, rule, "origin", FOREIGN_ORIGIN).await else {
        return;
    };
    let is_served = answer.result().is_some();
    let is_lenient = !needs_403 || http_probe.recorder.is_for_security(rule);
    let holds = !is_served && (is_lenient || answer.status() == Some(403));
    http_probe.recorder.check(rule, holds, || {
        // Which origins a public server trusts is its own affair.
        draft("a request with a foreign Origin", &answer, Some("origin"))
            .cause(if is_served { "served" } else { "status" })
            .at_most_if(!http_probe.is_loopback(), Severity::Warning)
    });
}

async fn host(http_probe: &HttpProbe<'_>) {
    if !http_probe.is_loopback() {
        return http_probe
            .recorder
            .not_applicable_all(&[&HOST_VALIDATED], "the server is not on loopback");
    }
    if let Some(answer) = foreign(http_probe, &HOST_VALIDATED, "host", FOREIGN_HOST).await {
        http_probe.recorder.check(&HOST_VALIDATED, answer.result().is_none(), || {
            draft("a request with a foreign Host", &answer, Some("host"))
        });
    }
}

pub async fn foreign(
    http_probe: &HttpProbe<'_>,
    rule: &'static Rule,
    header: &str,
    value: &str,
) -> Option<Exchange> {
    let answer = http_probe
        .send_even_if_denied(&[rule], |client| http_probe.plain(client).header(header, value))
        .await?;
    if answer.status() == Some(403) {
        Some(answer)
    } else {
        http_probe.unless_denied(&[rule], answer)
    }
}

async fn credentials(http_probe: &HttpProbe<'_>) {
    let rules = &[&AUTHENTICATED];
    let (Some(control), Some(endpoint)) =
        (http_probe.control(rules).await, http_probe.run.server.target().endpoint())
    else {
        return;
    };
    if endpoint.url.query().is_some() {
        return http_probe
            .recorder
            .not_tested_all(rules, "the URL has a query, which may hold the credentials");
    }
    let given = || endpoint.headers.iter().map(|(name, _)| name.as_str()).chain(["authorization"]);
    let head = control.sent.http.as_ref();
    let answer = if given().any(|name| head.is_some_and(|head| head.headers.bytes(name).is_some()))
    {
        let bare = |client: &mcpassay_wire::Client| {
            given()
                .fold(client.request("tools/list", Value::Null), |it, name| it.without_header(name))
        };
        http_probe.send_even_if_denied(rules, bare).await
    } else {
        Some(control.clone())
    };
    match answer {
        Some(answer) if answer.result().is_some() => http_probe
            .recorder
            .fail(&AUTHENTICATED, draft("a request without credentials", &answer, None)),
        Some(answer) if matches!(answer.status(), Some(401 | 403)) => {
            http_probe.recorder.pass(&AUTHENTICATED)
        }
        Some(answer) => http_probe.recorder.not_tested_all(
            rules,
            &format!("without credentials, the server {}", answer.outcome()),
        ),
        None => {}
    }
}
