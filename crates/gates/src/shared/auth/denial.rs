//! Requests with no token, or with one that nobody issued.

use mcpassay_engine::declare::HTTP;
use mcpassay_engine::prelude::*;
use mcpassay_model::{GateId, Revision};
use mcpassay_wire::http::Response;
use mcpassay_wire::oauth::{AUTHORIZATION, CHALLENGE_HEADER, Challenge};
use mcpassay_wire::{Client, Closing, Exchange, List, Outgoing, Server};

use super::{AuthChecks, NEEDS_LOGIN, Prober, is_passing};

pub const UNKNOWN_NAME: &str = "Bearer mcpassay-no-such-token";
const MAX_CALLS: usize = 8;

rules! {
    gate: CONFORMANCE;
    MISSING: "auth-missing-token-401", Error, revision::AUTHORIZATION, HTTP => {
        source: "2026-07-28/basic/authorization/index#error-handling",
        expects: "A protected request that has no token is answered with HTTP 401.",
        why: "Only a 401 makes a host start a login. On any other answer the user sees a broken server.",
        repair: "Check for a token before anything else, and answer its absence with 401 and a challenge.",
    }
    INVALID: "auth-invalid-token-401", Error, revision::AUTHORIZATION, HTTP => {
        source: "2026-07-28/basic/authorization/index#token-handling",
        cwe: [287], owasp: [7],
        expects: "A token that nobody issued is answered with HTTP 401.",
        why: "A server that accepts it is open to everyone. One that gives another status leaves hosts stuck with a bad token.",
        repair: "Verify each token's signature, or ask its issuer, and turn every failure of that into a 401.",
    }
    EVERY_REQUEST: "auth-checked-every-request", Error, revision::SESSIONS, HTTP => {
        source: "2025-11-25/basic/authorization#token-handling",
        cwe: [306], owasp: [7],
        expects: "Within a session, a request without the token is still rejected.",
        why: "Session ids end up in logs and proxies. If one is enough, whoever reads it is logged in.",
        repair: "Put the token check in front of every request, not only `initialize`.",
    }
    CHALLENGE: "auth-401-has-challenge", Error, revision::AUTHORIZATION, HTTP => {
        source: "2026-07-28/basic/authorization/index#token-handling",
        expects: "A 401 has a `WWW-Authenticate` header with a Bearer challenge.",
        why: "That header tells a client to use OAuth, where the metadata is, and which scopes to ask for.",
        repair: "Send `WWW-Authenticate: Bearer resource_metadata=\"URL\"` with every 401, and see that no gateway renames it.",
    }
    MALFORMED: "auth-malformed-400", Warning, revision::AUTHORIZATION, HTTP => {
        source: "2026-07-28/basic/authorization/index#error-handling",
        expects: "`Authorization: Bearer` with nothing after it is answered with HTTP 400 or 401.",
        why: "An unset variable in a user's config gives this header, and any other answer hides the cause.",
        repair: "Check that the header has two parts before using the second.",
    }
}

/// A request that works with our token, and what came of it without.
pub struct DeniedRequest {
    pub method: &'static str,
    pub params: Value,
    pub anonymous: Exchange,
    /// The same within an authorized session, where `anonymous` is an attempt to open one.
    in_session: Option<Exchange>,
}

impl DeniedRequest {
    pub fn request(&self, client: &Client, authorization: &str) -> Outgoing {
        client.request(self.method, self.params.clone()).header(AUTHORIZATION, authorization)
    }
}

/// Requests that have worked in this run and can be repeated: a list, then calls of read-only tools.
pub fn repeatable(prober: &Prober) -> Vec<(&'static str, Value)> {
    let list = List::ALL.into_iter().find(|list| prober.opening.declares(list.capability()));
    let tools = prober.tools();
    let is_harmless = |name: &str| {
        tools
            .iter()
            .any(|tool| tool.name == name && tool.is_read_only && tool.skip_reason.is_none())
    };
    let working = &prober.baseline.working_calls;
    let calls = working.iter().filter(|(name, _)| is_harmless(name)).take(MAX_CALLS);
    let calls = calls
        .map(|(name, arguments)| ("tools/call", json!({"name": name, "arguments": arguments})));
    [(list.unwrap_or(List::Tools).method(), Value::Null)].into_iter().chain(calls).collect()
}

/// None if the server serves us just as well without the token.
pub async fn find(prober: &Prober<'_>, client: &Client) -> Option<DeniedRequest> {
    let mut opening = None;
    if client.session().is_some() {
        opening = open_with(&prober.run.server, prober.revision, None)
            .await
            .filter(|it| !it.has_worked());
    }
    for (method, params) in repeatable(prober).into_iter().take(2) {
        let request = || client.request(method, params.clone());
        let anonymous = prober.ask(client, request().without_header(AUTHORIZATION)).await;
        if let Some(opening) = opening.take() {
            return Some(DeniedRequest {
                method,
                params,
                anonymous: opening,
                in_session: Some(anonymous),
            });
        }
        if !anonymous.has_worked() && prober.ask(client, request()).await.has_worked() {
            let in_session = client.session().map(|_| anonymous.clone());
            return Some(DeniedRequest { method, params, anonymous, in_session });
        }
    }
    None
}

/// The first request of a new connection, with this `Authorization` or none.
pub async fn open_with(
    server: &Server,
    revision: Revision,
    authorization: Option<&str>,
) -> Option<Exchange> {
    let client = server.connect(revision).await.ok()?;
    let opener = client.opener(revision).probe().without_header(AUTHORIZATION);
    let opener =
        authorization.into_iter().fold(opener, |opener, value| opener.header(AUTHORIZATION, value));
    let exchange = client.exchange(opener).await;
    // So that a session which it has opened is ended.
    if authorization.is_none() {
        client.accept(&exchange);
    }
    client.close(Closing::Brief).await;
    Some(exchange)
}

pub(super) async fn check(
    auth_checks: &AuthChecks<'_>,
    prober: &Prober<'_>,
    client: &Client,
    shut: &DeniedRequest,
    is_oauth: bool,
) {
    if let Some(response) = shut.anonymous.response.as_ref().filter(|_| is_oauth) {
        check_anonymous(
            auth_checks,
            response,
            shut.method != "tools/call" || shut.in_session.is_some(),
        );
    }
    match &shut.in_session {
        Some(exchange) if is_passing(exchange) => {
            auth_checks.not_tested(&[&EVERY_REQUEST], &passing(exchange))
        }
        Some(exchange) => {
            auth_checks.check(&EVERY_REQUEST, !exchange.has_worked(), || {
                draft(exchange, "with the session id and no token").at_most_if(
                    !is_oauth && !prober.run.plan.gates.contains(&GateId::SECURITY),
                    Severity::Warning,
                )
            });
            if exchange.has_worked() {
                let reason = "the server checks no token within a session, which is reported above";
                return auth_checks.not_tested(&[&INVALID, &MALFORMED], reason);
            }
        }
        None => auth_checks.recorder.not_applicable(&EVERY_REQUEST, "the server has no sessions"),
    }
    if prober.wants(&[&INVALID, &CHALLENGE, &MALFORMED]) {
        let exchange = prober.ask(client, shut.request(client, UNKNOWN_NAME)).await;
        if exchange.has_worked() {
            auth_checks.check(&INVALID, false, || draft(&exchange, "with an unknown token"));
            return auth_checks.not_tested(
                &[&MALFORMED],
                "the server accepts any token, which is reported above",
            );
        }
        if auth_checks.recorder.is_for_security(&INVALID) && !is_passing(&exchange) {
            auth_checks.recorder.pass(&INVALID);
        } else if is_oauth {
            check_status(auth_checks, &INVALID, &exchange, "with an unknown token", &[401]);
        }
    }
    if is_oauth && prober.wants(&[&MALFORMED]) {
        let exchange = prober.ask(client, shut.request(client, "Bearer")).await;
        check_status(
            auth_checks,
            &MALFORMED,
            &exchange,
            "with `Authorization: Bearer` and no token",
            &[400, 401],
        );
    }
}

/// With no good token to compare with, a rejection proves nothing; but a crash or a welcome does.
pub(super) async fn check_without_token(auth_checks: &AuthChecks<'_>, denial: &Response) {
    auth_checks.not_tested(&[&INVALID, &MALFORMED, &EVERY_REQUEST], NEEDS_LOGIN);
    // Where opening needs no token, any will do for it.
    if !matches!(denial.request.method(), "initialize" | "server/discover") {
        return;
    }
    let probes = [
        (&INVALID, UNKNOWN_NAME, "with an unknown token"),
        (&MALFORMED, "Bearer", "with an empty token"),
    ];
    for (rule, header, how) in probes.into_iter().filter(|(rule, ..)| auth_checks.wants(rule)) {
        for revision in [Revision::NEWEST_LEGACY, Revision::NEWEST] {
            let Some(exchange) = open_with(auth_checks.server, revision, Some(header)).await else {
                return;
            };
            let has_crashed =
                exchange.status() == Some(500) && !auth_checks.recorder.is_for_security(rule);
            if exchange.has_worked() || has_crashed {
                auth_checks.check(rule, false, || draft(&exchange, how));
                return;
            }
            if exchange.status() == Some(denial.status) {
                break;
            }
        }
    }
}

/// `is_certain` if nothing but the lack of a token can have caused this response.
pub(super) fn check_anonymous(auth_checks: &AuthChecks, response: &Response, is_certain: bool) {
    let is_certain = is_certain || Challenge::of(&response.headers).is_some();
    let is_401 = auth_checks.check(&MISSING, response.status == 401, || {
        let (method, status) = (response.request.method(), response.status_line());
        FindingDraft::server(format!(
            "sent {method} without a token, the server rejected it with HTTP {status}"
        ))
        .evidence(shown(response, None))
        .at_most_if(!is_certain, Severity::Warning)
    });
    if is_401 {
        check_challenge(auth_checks, response);
    } else {
        auth_checks.not_tested(&[&CHALLENGE], "the server gave no 401, which is reported above");
    }
}

fn check_challenge(auth_checks: &AuthChecks, response: &Response) {
    auth_checks.check(&CHALLENGE, Challenge::of(&response.headers).is_some(), || {
        let message = match response.headers.get(CHALLENGE_HEADER) {
            Some(header) => {
                format!("a 401 has the challenge {}, and none for Bearer", text::quote(&header))
            }
            None => "a 401 has no WWW-Authenticate header".to_owned(),
        };
        FindingDraft::server(message).evidence(shown(response, Some(CHALLENGE_HEADER)))
    });
}

fn check_status(
    auth_checks: &AuthChecks,
    rule: &'static Rule,
    exchange: &Exchange,
    how: &str,
    allowed: &[u16],
) {
    let Some(response) = exchange.response.as_ref().filter(|_| !is_passing(exchange)) else {
        return auth_checks.not_tested(&[rule], &passing(exchange));
    };
    auth_checks.check(rule, allowed.contains(&response.status), || {
        // A server that expects a JWT may take our invention for a malformed request.
        draft(exchange, how).at_most_if(response.status == 400, Severity::Warning)
    });
    if response.status == 401 {
        check_challenge(auth_checks, response);
    }
}

pub fn draft<'a>(exchange: &'a Exchange, how: &str) -> FindingDraft<'a> {
    FindingDraft::server(format!(
        "sent {} {how}, the server {}",
        exchange.sent.method(),
        exchange.outcome()
    ))
    .proof(|| exchange.http_evidence(None))
}

pub fn passing(exchange: &Exchange) -> String {
    format!("the server {}; try again", exchange.outcome())
}

pub(super) fn shown(response: &Response, header: Option<&str>) -> [Evidence; 2] {
    [response.request.full_evidence(None), response.evidence(header)]
}
