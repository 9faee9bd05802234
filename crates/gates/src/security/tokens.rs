//! What a protected server does with a token that is forged, misplaced, too narrow or someone else's.

use mcpassay_engine::Token;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::{MASK, Transport};
use mcpassay_wire::oauth::{AUTHORIZATION, Challenge};
use mcpassay_wire::{Client, Exchange, List, Server};
use url::Url;

use super::given_secrets::TOKEN;
use super::jwt::{self, Jwt};
use crate::shared::auth::denial::{self, DeniedRequest, UNKNOWN_NAME, draft, passing, repeatable};
use crate::shared::auth::tokens::fixture;
use crate::shared::auth::{NEEDS_LOGIN, has_token, is_passing};

const NO_TOKEN: &str = "no bearer token was given, and the server asked for none";
const ACTIVE: &[&Rule] = &[&REQUIRED, &VERIFIED, &QUERY, &SCOPE, &OWNER];

rules! {
    gate: SECURITY;

    REQUIRED: "security-token-required", Error, ALL, WEB => {
        source: "2026-07-28/basic/authorization/index#token-handling",
        cwe: [306], owasp: [7],
        expects: "A protected server does not serve the same request without its token. One that ignores tokens altogether gets a warning.",
        why: "Whoever leaves the header out has all that a user has.",
        repair: "Check for a token in front of every method, and treat its absence as you treat a bad one.",
    }

    VERIFIED: "security-forged-token", Error, ALL, WEB => {
        source: "https://www.rfc-editor.org/rfc/rfc8725#section-3.1",
        cwe: [347], owasp: [7],
        expects: "A token is rejected once its signature, its claims or its algorithm has been changed.",
        why: "Anyone can then write a token for any user.",
        repair: "Verify the signature before reading any claim, and fix the list of algorithms in your own code.",
    }

    QUERY: "security-token-in-query", Error, ALL, WEB => {
        source: "2026-07-28/basic/authorization/index#token-requirements",
        cwe: [598], owasp: [1, 7],
        expects: "A bearer token is not accepted in the URL's query.",
        why: "URLs end up in access logs, proxies and browser histories, where the token can be read.",
        repair: "Take the token from the `Authorization` header alone.",
    }

    SCOPE: "security-scope-enforced", Error, ALL, WEB => {
        source: "https://cwe.mitre.org/data/definitions/863.html",
        cwe: [863], owasp: [2, 7],
        expects: "A token with too little scope is denied at least one request. It is a warning if only reading could be tried.",
        why: "A user who granted little has granted everything.",
        repair: "Compare the token's scopes with those that each tool needs, and answer 403.",
    }

    OWNER: "security-session-hijack", Error, revision::LEGACY, WEB => {
        source: "2025-11-25/basic/security_best_practices#session-hijacking",
        cwe: [639], owasp: [7, 10],
        expects: "One user's token is rejected in another user's session.",
        why: "Any user who learns a session id can act in that session and read what it is sent.",
        repair: "Store the token's subject with the session, and answer 404 to any other.",
    }

    PASSTHROUGH: "security-token-passthrough", Error, ALL, WEB => {
        source: "2026-07-28/basic/authorization/security-considerations#access-token-privilege-restriction",
        cwe: [441, 522], owasp: [1, 7],
        expects: "The client's token is not sent on to an upstream service.",
        why: "The upstream can use the token against this server, and cannot tell who is really calling.",
        repair: "Call the upstream with a token that was issued for it, by token exchange or with the server's own credentials.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    let (recorder, server) = (&prober.recorder, &prober.run.server);
    if !has_token(server) {
        return match server.denial() {
            Some(_) => recorder.not_tested_all(ACTIVE, NEEDS_LOGIN),
            None => recorder.not_applicable_all(ACTIVE, NO_TOKEN),
        };
    }
    if let Some(reason) = crate::security::restraint(prober.run) {
        return recorder.not_tested_all(ACTIVE, reason);
    }
    let Some(client) = prober.main(ACTIVE).await else { return };
    let Some(shut) = denial::find(prober, &client).await else {
        check_open(prober, &client).await;
        return recorder
            .not_applicable_all(ACTIVE, "the server serves requests that have no token");
    };
    let gate = TokenProbe { prober, client: &client, shut: &shut };
    let valid = gate.ask(client.request(shut.method, shut.params.clone())).await;
    if !valid.has_worked() || is_passing(&shut.anonymous) {
        let reason = format!("even with the working token, the server {}", valid.outcome());
        return recorder.not_tested_all(ACTIVE, &reason);
    }
    let invented = gate.present(UNKNOWN_NAME).await;
    if invented.has_worked() {
        // The shared rules are for Streamable HTTP, and for revisions that have authorization.
        let is_told = ["auth-invalid-token-401", "auth-checked-every-request"];
        if !is_told.into_iter().any(|rule| recorder.has_failed(rule)) {
            recorder.fail(&VERIFIED, draft(&invented, "with an unknown token").cause("invented"));
        }
        return recorder
            .not_tested_all(ACTIVE, "the server checks no token here, which is reported above");
    }
    gate.other_methods().await;
    let header = valid.sent.http.as_ref().and_then(|head| head.headers.get(AUTHORIZATION));
    let scheme_and_token = header.as_ref().and_then(|header| header.split_once(' '));
    match scheme_and_token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => {
            gate.forgeries(token).await;
            gate.query(token).await;
        }
        None => recorder
            .not_applicable_all(&[&VERIFIED, &QUERY], "the credentials are not a bearer token"),
    }
    gate.narrow_scope().await;
    gate.other_user().await;
}

/// For a server that serves us without the token that the user gave.
async fn check_open(prober: &Prober<'_>, client: &Client) {
    let Some((method, params)) = repeatable(prober).into_iter().take(2).next_back() else { return };
    let request = || client.request(method, params.clone());
    let anonymous = prober.ask(client, request().without_header(AUTHORIZATION)).await;
    if !prober.recorder.wants(&REQUIRED) || !anonymous.has_worked() {
        return prober.recorder.not_tested(&REQUIRED, "no request worked with the token");
    }
    let invented = prober.ask(client, request().header(AUTHORIZATION, UNKNOWN_NAME)).await;
    let is_guarded = matches!(invented.status(), Some(401 | 403));
    // Lists may be open to all while the tools, which we could not call, are not.
    let is_certain = is_guarded && method == "tools/call";
    let how = if is_guarded {
        "without a token, though it rejects a bad one"
    } else {
        "without the token"
    };
    let help = "If the server is meant to be public, leave the token out of the test.";
    let draft = draft(&anonymous, how);
    prober.recorder.fail(
        &REQUIRED,
        if is_certain { draft } else { draft.help(help).at_most(Severity::Warning) },
    );
}

/// A server that serves a request with our token, and rejects it without.
struct TokenProbe<'a> {
    prober: &'a Prober<'a>,
    client: &'a Client,
    shut: &'a DeniedRequest,
}

impl TokenProbe<'_> {
    async fn ask(&self, outgoing: mcpassay_wire::Outgoing) -> Exchange {
        crate::security::pause_if_remote(self.prober.run).await;
        self.prober.ask(self.client, outgoing).await
    }

    async fn present(&self, authorization: &str) -> Exchange {
        self.ask(self.shut.request(self.client, authorization)).await
    }

    /// Tells whether the request was rejected.
    fn check(&self, rule: &'static Rule, exchange: &Exchange, how: &str, cause: &str) -> bool {
        if is_passing(exchange) {
            self.prober.recorder.not_tested(rule, &passing(exchange));
            return true;
        }
        self.prober
            .recorder
            .check(rule, !exchange.has_worked(), || draft(exchange, how).cause(cause))
    }

    /// Where even a list needs the token, so does all that is listed.
    async fn other_methods(&self) {
        let prober = self.prober;
        prober.recorder.pass(&REQUIRED);
        if self.shut.method == "tools/call" || !prober.recorder.wants(&REQUIRED) {
            return;
        }
        let read = prober.listings.named(List::Resources).next();
        let read = read.map(|(uri, _)| ("resources/read", json!({"uri": uri})));
        for (method, params) in repeatable(prober).into_iter().take(2).chain(read) {
            let anonymous = self.client.request(method, params).without_header(AUTHORIZATION);
            self.check(&REQUIRED, &self.ask(anonymous).await, "without a token", method);
        }
    }

    async fn forgeries(&self, token: &str) {
        let (recorder, server) = (&self.prober.recorder, &self.prober.run.server);
        let forgeries = match Jwt::parse(token) {
            _ if !recorder.wants(&VERIFIED) => return,
            Some(jwt) if jwt.is_asymmetric() => {
                let key = public_key(server, &self.shut.anonymous, &jwt.header["kid"]).await;
                if key.is_none() {
                    let reason = "the issuer's public key was not found";
                    let help = "Publish jwks_uri in the metadata of the authorization server.";
                    let subject = "algorithm confusion".to_owned();
                    recorder.store.untested(
                        mcpassay_model::GateId::SECURITY,
                        subject,
                        reason,
                        None,
                        help,
                    );
                }
                jwt.forgeries(key.as_ref())
            }
            Some(jwt) => jwt.forgeries(None),
            None => vec![jwt::of_opaque(token)],
        };
        let mut found: Vec<&str> = Vec::new();
        for forgery in &forgeries {
            // It is nearly the real token, and a server may quote it.
            self.prober.run.plan.redactor.learn_late(&forgery.token);
            let is_covered = |cause: &&str| {
                [forgery.cause, "signature"].contains(cause)
                    || *cause == "stripped" && forgery.cause == "none"
            };
            if !found.iter().any(is_covered) {
                let exchange = self.present(&format!("Bearer {}", forgery.token)).await;
                let is_rejected = self.check(
                    &VERIFIED,
                    &exchange,
                    &format!("with {}", forgery.what),
                    forgery.cause,
                );
                found.extend((!is_rejected).then_some(forgery.cause));
            }
        }
    }

    async fn query(&self, token: &str) {
        for name in
            ["access_token", "token"].into_iter().filter(|_| self.prober.recorder.wants(&QUERY))
        {
            let request = self.shut.request(self.client, "").without_header(AUTHORIZATION);
            let exchange = self.ask(request.query(name, token)).await;
            if !self.check(&QUERY, &exchange, &format!("with the token only in ?{name}={MASK}"), "")
            {
                return;
            }
        }
    }

    async fn narrow_scope(&self) {
        let prober = self.prober;
        let Some(header) = fixture(prober, Token::NarrowScope, &[&SCOPE]) else { return };
        let mut requests = repeatable(prober);
        let readers = prober.repeatable_calls();
        let writer =
            prober.baseline.working_calls.iter().find(|call| !readers.contains(call)).cloned();
        let has_writer = writer.is_some();
        requests.extend(
            writer.map(|(name, it)| ("tools/call", json!({"name": name, "arguments": it}))),
        );
        let mut last = None;
        for (method, params) in requests {
            let exchange =
                self.ask(self.client.request(method, params).header(AUTHORIZATION, &header)).await;
            match exchange {
                _ if is_passing(&exchange) => {
                    return prober.recorder.not_tested(&SCOPE, &passing(&exchange));
                }
                _ if !exchange.has_worked() => return prober.recorder.pass(&SCOPE),
                _ => last = Some(exchange),
            }
        }
        // A tool that writes is called in the first revision only.
        if let Some(exchange) = last.as_ref().filter(|_| prober.is_first) {
            let draft =
                draft(exchange, "with too little scope, which was accepted for every request");
            prober.recorder.fail(&SCOPE, draft.at_most_if(!has_writer, Severity::Warning));
        }
        prober.recorder.not_applicable(&SCOPE, "this is checked in the newest revision");
    }

    async fn other_user(&self) {
        let (prober, client) = (self.prober, self.client);
        if client.session().is_none() && client.transport() != Transport::Sse {
            return prober.recorder.not_applicable(&OWNER, "the server keeps no sessions");
        }
        let Some(header) = fixture(prober, Token::OtherUser, &[&OWNER]) else { return };
        let exchange = self.present(&header).await;
        if exchange.status() == Some(401) {
            let own = denial::open_with(&prober.run.server, prober.revision, Some(&header)).await;
            if !own.is_some_and(|own| own.has_worked()) {
                return prober
                    .recorder
                    .not_tested(&OWNER, "the server rejects fixtures.tokens.other_user");
            }
        }
        self.check(
            &OWNER,
            &exchange,
            "in the first user's session with the second user's token",
            "",
        );
    }
}

/// The key that signs the server's tokens, from the metadata that the server leads to.
async fn public_key(server: &Server, denial: &Exchange, id: &Value) -> Option<Value> {
    let agent = server.oauth_agent()?;
    let challenge = denial.response.as_ref().and_then(|it| Challenge::of(&it.headers));
    let resource = agent.resource_metadata(&challenge.unwrap_or_default()).await.found;
    let resource = resource.map(|it| it.json).unwrap_or_default();
    let search = match resource["authorization_servers"][0].as_str() {
        Some(issuer) => agent.issuer_metadata(issuer).await,
        None => agent.origin_metadata().await,
    };
    let metadata = search.found.map(|it| it.json).unwrap_or_default();
    let named =
        [&metadata, &resource].into_iter().find_map(|it| Url::parse(it["jwks_uri"].as_str()?).ok());
    let url = named.unwrap_or_else(|| agent.on_origin("/.well-known/jwks.json"));
    let document = agent.get(&url).await.ok()?;
    let keys = document.json["keys"].as_array()?;
    keys.iter().find(|key| key["kid"] == *id).or(keys.first()).cloned()
}

/// Looks through all that the mock upstreams have received in this run.
pub fn check_passthrough(cx: &GateContext, recorder: &CheckRecorder) {
    let (run, requests) = (cx.run, cx.run.plan.mocks.requests());
    if !has_token(&run.server) {
        return recorder.not_applicable(&PASSTHROUGH, NO_TOKEN);
    }
    let reason = "point the server at a mock upstream under mocks in mcpassay.yaml, and allow a tool that calls it";
    recorder.not_tested(&PASSTHROUGH, reason);
    for request in requests.iter().filter(|_| recorder.wants(&PASSTHROUGH)) {
        let headers =
            request.headers.iter().map(|(name, value)| (format!("the header {name}"), value));
        let mut parts = headers.chain([
            ("the URL".to_owned(), &request.target),
            ("the body".to_owned(), &request.body),
        ]);
        let carrier = parts.find(|(_, text)| {
            crate::security::secrets_in(run, text).iter().any(|name| name == TOKEN)
        });
        recorder.check(&PASSTHROUGH, carrier.is_none(), || {
            let part = carrier.as_ref().map_or("", |(part, _)| part);
            let seen =
                format!("{} {} had the client's token in {part}", request.method, request.path());
            FindingDraft::server(format!(
                "the mock upstream {} received the client's own token",
                request.mock
            ))
            .cause(&request.mock)
            .evidence([Evidence::observed(seen)])
        });
    }
}
