//! The authorization server, as far as it can be checked without an account.

use mcpassay_engine::declare::HTTP;
use mcpassay_engine::prelude::*;
use mcpassay_model::Revision;
use mcpassay_model::revision::Revisions;
use mcpassay_wire::http::is_loopback;
use mcpassay_wire::oauth::{Agent, Fetched, Grant, Identity, Search};
use url::Url;

use super::AuthChecks;

const EARLY: Revisions = Revisions::only(Revision::V2025_03_26);
const MAX_ISSUERS: usize = 3;
const ENDPOINTS: [&str; 6] = [
    "authorization_endpoint",
    "token_endpoint",
    "registration_endpoint",
    "revocation_endpoint",
    "introspection_endpoint",
    "jwks_uri",
];

rules! {
    gate: CONFORMANCE;
    DEFAULTS: "authserver-metadata-or-defaults", Error, EARLY, HTTP => {
        source: "2025-03-26/basic/authorization#server-metadata-discovery",
        expects: "With no metadata on its origin, a server has `/authorize` and `/token` there.",
        why: "A client of 2025-03-26 has nowhere else to look.",
        repair: "Serve /.well-known/oauth-authorization-server on the MCP server's origin.",
    }
    AT_ORIGIN: "authserver-metadata-at-origin", Warning, EARLY, HTTP => {
        source: "2025-03-26/basic/authorization#server-metadata-discovery",
        expects: "The MCP server's origin has authorization server metadata.",
        why: "Without it, a client of 2025-03-26 has to guess the endpoints and what they support.",
        repair: "Serve /.well-known/oauth-authorization-server on the MCP server's origin.",
    }
    RFC8414: "authserver-metadata-rfc8414", Error, Revisions::only(Revision::V2025_06_18), HTTP => {
        source: "2025-06-18/basic/authorization#overview",
        expects: "The authorization server has metadata at its RFC 8414 URL.",
        why: "Clients of 2025-06-18 do not try OpenID Connect discovery.",
        repair: "Serve the same document at /.well-known/oauth-authorization-server, followed by the issuer's path.",
    }
    PUBLISHED: "authserver-metadata-published", Error, revision::RESOURCE_METADATA, HTTP => {
        source: "2026-07-28/basic/authorization/index#overview",
        expects: "Each authorization server that is named has RFC 8414 or OpenID Connect metadata.",
        why: "A client cannot find the login page or the token endpoint without it.",
        repair: "List the issuer's own URL in `authorization_servers`, not that of its metadata or login page.",
    }
    ISSUER: "authserver-issuer-matches", Error, revision::RESOURCE_METADATA, HTTP => {
        source: "2026-07-28/basic/authorization/authorization-server-discovery#authorization-server-metadata-discovery",
        expects: "The `issuer` in the metadata is the very string under `authorization_servers`.",
        why: "Clients must discard metadata that names another issuer, even one that differs by a final slash.",
        repair: "Copy the authorization server's `issuer` into `authorization_servers` unchanged.",
    }
    HTTPS: "authserver-https", Error, revision::AUTHORIZATION, HTTP => {
        source: "2026-07-28/basic/authorization/security-considerations#communication-security",
        cwe: [319], owasp: [1],
        expects: "The authorization server and its endpoints are https:// URLs, or on loopback beside the server.",
        why: "Passwords, codes and tokens would cross the network in the clear, and clients refuse to send them.",
        repair: "Publish https:// URLs. Behind a proxy that ends TLS, configure the public URL or trust X-Forwarded-Proto.",
    }
    PKCE: "authserver-pkce-advertised", Error, revision::CLIENT_DOCUMENTS, HTTP => {
        source: "2026-07-28/basic/authorization/security-considerations#authorization-code-protection",
        cwe: [1390], owasp: [7],
        expects: "The metadata lists S256 under `code_challenge_methods_supported`.",
        why: "Clients must refuse to log in unless they can see that PKCE is supported.",
        repair: "Turn PKCE on, and add `\"code_challenge_methods_supported\": [\"S256\"]` to the metadata.",
    }
    REGISTERS: "authserver-dcr-supported", Warning, Revisions::between(Revision::V2025_03_26, Revision::V2025_06_18), HTTP => {
        source: "2025-06-18/basic/authorization#dynamic-client-registration",
        expects: "The metadata has a `registration_endpoint`.",
        why: "Otherwise each user of an older host has to obtain a client id by hand.",
        repair: "Turn on dynamic client registration, or tell users which client id to enter.",
    }
    DOCUMENTS: "authserver-cimd-supported", Note, revision::CLIENT_DOCUMENTS, HTTP => {
        source: "2026-07-28/basic/authorization/client-registration#client-id-metadata-documents",
        expects: "The metadata sets `client_id_metadata_document_supported`.",
        why: "It is how current hosts prefer to identify themselves, with no registration.",
        repair: "Accept an https:// URL as a client id, and say so in the metadata.",
    }
    DEAD_REFRESH: "authserver-dead-refresh-token", Warning, revision::AUTHORIZATION, HTTP => {
        source: "https://www.rfc-editor.org/rfc/rfc6749#section-5.2",
        covers: [],
        expects: "A refresh token that is not valid gets the error `invalid_grant`.",
        why: "On that error a client drops the token and logs in again. On others it retries without end.",
        repair: "Answer an unknown, expired or revoked refresh token with 400 and `{\"error\": \"invalid_grant\"}`.",
    }
}

/// What a client of 2025-03-26 finds on the MCP server's own origin.
pub(super) struct Early {
    search: Search,
    has_login_page: bool,
}

impl Early {
    pub async fn find(agent: &Agent) -> Self {
        let search = agent.origin_metadata().await;
        Self { has_login_page: search.is_not_found() && agent.has_default_login().await, search }
    }

    pub fn exists(&self) -> bool {
        self.search.found.is_some() || self.has_login_page
    }
}

pub(super) async fn check(
    auth_checks: &AuthChecks<'_>,
    agent: &Agent,
    resource: Option<&Fetched>,
    early: Option<Early>,
) {
    if let Some(early) = early {
        check_early(auth_checks, agent, &early, resource.is_some()).await;
        if let Some(metadata) = early.search.found.as_ref().filter(|_| resource.is_none()) {
            check_metadata(auth_checks, agent, "authorization server", metadata).await;
        }
    }
    let Some(resource) = resource.filter(|_| RULES.iter().any(|rule| auth_checks.wants(rule)))
    else {
        return;
    };
    let issuers = resource.json["authorization_servers"].as_array().into_iter().flatten();
    for (index, issuer) in issuers.map_while(Value::as_str).take(MAX_ISSUERS).enumerate() {
        let subject = mcpassay_engine::draft::named("authorization server", issuer);
        let listing = || resource.evidence(&format!("/authorization_servers/{index}"));
        if Url::parse(issuer).is_ok()
            && !check_https(auth_checks, agent, &subject, "the issuer", issuer, listing)
        {
            auth_checks
                .not_tested(RULES, "the issuer is not an https:// URL, which is reported above");
            continue;
        }
        let search = agent.issuer_metadata(issuer).await;
        let Some(metadata) = &search.found else {
            auth_checks.not_tested(RULES, &search.account());
            if search.is_conclusive() || Url::parse(issuer).is_err() {
                auth_checks.check(&PUBLISHED, false, || {
                    FindingDraft::new(
                        &subject,
                        format!("no metadata was found: {}", search.account()),
                    )
                    .evidence(listing())
                });
            }
            continue;
        };
        auth_checks.recorder.pass(&PUBLISHED);
        auth_checks.check(&RFC8414, search.misses.is_empty(), || {
            FindingDraft::new(
                &subject,
                format!("there is only OpenID Connect metadata: {}", search.account()),
            )
            .evidence(listing())
        });
        auth_checks.check(&ISSUER, metadata.json["issuer"] == issuer, || {
            let own = text::show(&metadata.json["issuer"]);
            FindingDraft::new(
                &subject,
                format!(
                    "it is listed as {}, but its metadata gives the issuer {own}",
                    text::quote(issuer)
                ),
            )
            .evidence(listing())
            .evidence(metadata.evidence("/issuer"))
        });
        check_metadata(auth_checks, agent, &subject, metadata).await;
    }
}

/// A server with resource metadata has moved on, though its SDK may still agree to 2025-03-26.
async fn check_early(auth_checks: &AuthChecks<'_>, agent: &Agent, early: &Early, is_current: bool) {
    let search = &early.search;
    if search.found.is_none() && !search.is_conclusive() {
        return auth_checks.not_tested(&[&AT_ORIGIN, &DEFAULTS], &search.account());
    }
    let draft = |message: &str| {
        FindingDraft::server(message)
            .evidence([Evidence::observed(search.account())])
            .at_most_if(is_current, Severity::Note)
    };
    let mut can_log_in = early.exists();
    if early.has_login_page && auth_checks.wants(&DEFAULTS) {
        let form = [("content-type", "application/x-www-form-urlencoded")];
        let reply = agent.post(&agent.on_origin("/token"), &form, String::new()).await;
        can_log_in = !reply.is_ok_and(|reply| reply.status == 404);
    }
    if auth_checks.check(&DEFAULTS, can_log_in, || {
        draft("the server's origin has no metadata, and lacks /authorize or /token")
    }) {
        auth_checks.check(&AT_ORIGIN, search.found.is_some(), || {
            draft("the server's origin has no authorization server metadata")
        });
    } else {
        auth_checks
            .not_tested(&[&AT_ORIGIN], "the origin has no way to log in, which is reported above");
    }
}

async fn check_metadata(
    auth_checks: &AuthChecks<'_>,
    agent: &Agent,
    subject: &str,
    metadata: &Fetched,
) {
    let json = &metadata.json;
    let draft = |pointer: &str, message: &str| {
        FindingDraft::new(subject, message).evidence(metadata.evidence(pointer))
    };
    for (key, url) in ENDPOINTS.into_iter().filter_map(|key| Some((key, json[key].as_str()?))) {
        check_https(auth_checks, agent, subject, key, url, || {
            metadata.evidence(&format!("/{key}"))
        });
    }
    // One that serves only client credentials has no login, and no client that is a stranger.
    if json["authorization_endpoint"].is_string() {
        let methods = json["code_challenge_methods_supported"].as_array();
        auth_checks.check(
            &PKCE,
            methods.is_some_and(|methods| methods.iter().any(|method| method == "S256")),
            || {
                draft(
                    "/code_challenge_methods_supported",
                    "the metadata does not list S256 as a code challenge method",
                )
                .at_most_if(
                    !metadata.url.path().contains("openid-configuration"),
                    Severity::Warning,
                )
            },
        );
        let takes_documents = json["client_id_metadata_document_supported"] == true;
        auth_checks.check(&REGISTERS, json["registration_endpoint"].is_string(), || {
            draft("", "the metadata has no registration_endpoint")
                .at_most_if(takes_documents, Severity::Note)
        });
        auth_checks.check(&DOCUMENTS, takes_documents, || {
            draft(
                "/client_id_metadata_document_supported",
                "client ID metadata documents are not advertised",
            )
        });
    }
    let refreshes = json["grant_types_supported"]
        .as_array()
        .is_none_or(|grants| grants.iter().any(|grant| grant == "refresh_token"));
    let endpoint = json["token_endpoint"].as_str().and_then(|url| Url::parse(url).ok());
    if let Some(endpoint) = endpoint.filter(|_| refreshes && auth_checks.wants(&DEAD_REFRESH)) {
        check_dead_refresh(auth_checks, agent, subject, &endpoint).await;
    }
}

fn check_https(
    auth_checks: &AuthChecks,
    agent: &Agent,
    subject: &str,
    what: &str,
    text: &str,
    evidence: impl FnOnce() -> [Evidence; 2],
) -> bool {
    let is_secure = Url::parse(text).is_ok_and(|url| {
        url.scheme() == "https"
            || url.scheme() == "http" && is_loopback(&url) && is_loopback(agent.target())
    });
    auth_checks.check(&HTTPS, is_secure, || {
        FindingDraft::new(
            subject,
            format!("{what} is {}, which is not an https:// URL", text::quote(text)),
        )
        .evidence(evidence())
    })
}

async fn check_dead_refresh(
    auth_checks: &AuthChecks<'_>,
    agent: &Agent,
    subject: &str,
    endpoint: &Url,
) {
    let login =
        auth_checks.server.login().filter(|login| login.token_endpoint == endpoint.as_str());
    // A client that may not refresh is rejected for that, whatever the token.
    let login = login.filter(|login| login.grant == Grant::AuthorizationCode && login.can_renew());
    let is_known = login.is_some();
    let client = login.map_or_else(Identity::invented, |login| login.client);
    let reply = match client.offer_dead_token(agent, endpoint).await {
        Ok(reply) => reply,
        Err(miss) => return auth_checks.not_tested(&[&DEAD_REFRESH], &miss.to_string()),
    };
    let error = &reply.json["error"];
    let words = reply.json["error_description"].as_str().unwrap_or_default().to_lowercase();
    // A stranger may be turned away for being one, before the token is looked at.
    let is_about_token = is_known
        || words.contains("token")
            && !["client", "grant type", "grant_type"].iter().any(|other| words.contains(other));
    if error == "invalid_grant" || error == "invalid_request" && is_about_token {
        auth_checks.check(&DEAD_REFRESH, error == "invalid_grant", || {
            FindingDraft::new(
                subject,
                "sent an unknown refresh token, the token endpoint answered with invalid_request",
            )
            .evidence(reply.evidence("/error"))
        });
    } else {
        auth_checks.not_tested(&[&DEAD_REFRESH], "the token endpoint did not look at the token; `mcpassay login` gives it a client that it knows");
    }
}
