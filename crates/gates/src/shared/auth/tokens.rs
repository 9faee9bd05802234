//! Tokens that are real, but wrong for the request.

use mcpassay_engine::Token;
use mcpassay_engine::declare::HTTP;
use mcpassay_engine::prelude::*;
use mcpassay_wire::Client;
use mcpassay_wire::oauth::{AUTHORIZATION, CHALLENGE_HEADER, Challenge};

use super::denial::{
    DeniedRequest, EVERY_REQUEST, INVALID, UNKNOWN_NAME, draft, passing, repeatable,
};
use super::{Prober, is_passing};

rules! {
    gate: CONFORMANCE;
    EXPIRED: "auth-expired-token-401", Error, revision::AUTHORIZATION, HTTP => {
        source: "2026-07-28/basic/authorization/index#token-handling",
        cwe: [613], owasp: [1, 7],
        expects: "An expired token is answered with HTTP 401.",
        why: "If it is accepted, a stolen token works for ever. On another status, hosts do not refresh it.",
        repair: "Check `exp` on every request, and answer 401 with `error=\"invalid_token\"`.",
    }
    AUDIENCE: "auth-audience-checked", Error, revision::RESOURCE_METADATA, HTTP => {
        source: "2026-07-28/basic/authorization/index#token-handling",
        cwe: [863], owasp: [7],
        expects: "A token that was issued for another resource is answered with HTTP 401.",
        why: "Otherwise every service that shares the authorization server can act here as its users.",
        repair: "Require the token's `aud` to hold this server's resource URL.",
    }
    NARROW: "auth-insufficient-scope-403", Error, revision::AUTHORIZATION, HTTP => {
        source: "2026-07-28/basic/authorization/index#error-handling",
        expects: "A valid token with too little scope is answered with HTTP 403.",
        why: "A 403 has a host ask for more scope. On a 401 it logs in for the same scope, again and again.",
        repair: "Answer 403 with `error=\"insufficient_scope\"` when only the scope is lacking.",
    }
    SCOPE_CHALLENGE: "auth-scope-challenge", Warning, revision::SCOPE_CHALLENGES, HTTP => {
        source: "2026-07-28/basic/authorization/index#runtime-insufficient-scope-errors",
        expects: "A 403 for too little scope has a Bearer challenge that says so and names the scope.",
        why: "A host cannot ask the user for a scope that nobody has named.",
        repair: "Send `WWW-Authenticate: Bearer error=\"insufficient_scope\", scope=\"...\", resource_metadata=\"URL\"`.",
    }
}

/// The header for a token that the user has named. With none, these rules are marked as not tested.
pub fn fixture(prober: &Prober, token: Token, rules: &[&'static Rule]) -> Option<String> {
    let named = prober.run.plan.fixtures.tokens.get(&token);
    if named.is_none() {
        let reason = format!(
            "give {} under fixtures.tokens.{} in mcpassay.yaml",
            token.description(),
            token.key()
        );
        prober.recorder.not_tested_all(rules, &reason);
    }
    named.filter(|_| prober.wants(rules)).map(|token| format!("Bearer {token}"))
}

pub(super) async fn check(
    prober: &Prober<'_>,
    client: &Client,
    shut: &DeniedRequest,
    is_oauth: bool,
) {
    let recorder = &prober.recorder;
    if [&INVALID, &EVERY_REQUEST].iter().any(|rule| recorder.has_failed(rule.id))
        && prober.ask(client, shut.request(client, UNKNOWN_NAME)).await.has_worked()
    {
        let reason = "the server accepts any token, which is reported above";
        return recorder.not_tested_all(RULES, reason);
    }
    for (rule, token) in [(&EXPIRED, Token::Expired), (&AUDIENCE, Token::WrongAudience)] {
        let Some(header) = fixture(prober, token, &[rule]) else { continue };
        let exchange = prober.ask(client, shut.request(client, &header)).await;
        if is_passing(&exchange) {
            recorder.not_tested(rule, &passing(&exchange));
        } else {
            let needs_401 = is_oauth && !recorder.is_for_security(rule);
            let holds =
                if needs_401 { exchange.status() == Some(401) } else { !exchange.has_worked() };
            recorder
                .check(rule, holds, || draft(&exchange, &format!("with {}", token.description())));
        }
    }
    if is_oauth {
        check_narrow(prober, client).await;
    }
}

async fn check_narrow(prober: &Prober<'_>, client: &Client) {
    let (recorder, rules) = (&prober.recorder, [&NARROW, &SCOPE_CHALLENGE]);
    let Some(header) = fixture(prober, Token::NarrowScope, &rules) else { return };
    let reason = "fixtures.tokens.narrow_scope was accepted for everything that may be tried; give a token with less scope";
    for (method, params) in repeatable(prober) {
        let request = || client.request(method, params.clone());
        let exchange = prober.ask(client, request().header(AUTHORIZATION, &header)).await;
        if exchange.has_worked()
            || is_passing(&exchange)
            || !prober.ask(client, request()).await.has_worked()
        {
            continue;
        }
        let Some(response) = &exchange.response else { continue };
        // The token may have expired since it was named, and later revisions also call this a SHOULD.
        let is_clear = response.status != 401 && !prober.revision.has(revision::SCOPE_CHALLENGES);
        if !recorder.check(&NARROW, response.status == 403, || {
            draft(&exchange, "with too little scope").at_most_if(!is_clear, Severity::Warning)
        }) {
            return recorder
                .not_tested(&SCOPE_CHALLENGE, "the server gave no 403, which is reported above");
        }
        let challenge = Challenge::of(&response.headers).unwrap_or_default();
        let lacks = [
            ("error=\"insufficient_scope\"", challenge.get("error") != Some("insufficient_scope")),
            ("scope", challenge.get("scope").is_none()),
            ("resource_metadata", challenge.get("resource_metadata").is_none()),
        ];
        let lacks: Vec<_> =
            lacks.into_iter().filter_map(|(name, is_lacking)| is_lacking.then_some(name)).collect();
        recorder.check(&SCOPE_CHALLENGE, lacks.is_empty(), || {
            FindingDraft::server(format!(
                "the 403 for too little scope has no challenge with {}",
                lacks.join(" and ")
            ))
            .proof(|| exchange.http_evidence(Some(CHALLENGE_HEADER)))
        });
        return;
    }
    rules.into_iter().for_each(|rule| recorder.not_tested(rule, reason));
}
