//! A server that OAuth protects, and its authorization server.

use serde_json::json;

use super::{Fault, fault};
use crate::Need::{Fixture, Token};
use crate::Revision::{Jun2025, Mar2025};
use crate::TOKEN;

const RESOURCE: &str = "oauth resource";
const ISSUER: &str = "oauth issuer";

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    let protected = |name, design| fault(name).http().needs(Token).given("--bearer", TOKEN).given("--oauth", design);
    let oauth = |name| protected(name, "current");
    let early = |name| protected(name, "early").at(Mar2025);
    let with_tokens = |name| oauth(name).needs(Fixture("tokens"));
    vec![
        oauth("auth-http-follows-spec"),
        oauth("auth-missing-token-401").on("http token missing").status(403),
        oauth("auth-invalid-token-401"),
        oauth("auth-checked-every-request").legacy(),
        oauth("auth-401-has-challenge").on("http token").header("www-authenticate", ""),
        oauth("auth-malformed-400").on("http token malformed").status(500),
        oauth("auth-resource-metadata-served").on(RESOURCE).remove("/resource"),
        oauth("auth-metadata-discoverable").on("http oauth resource").status(404),
        oauth("field-pointer-not-metadata"),
        oauth("auth-resource-metadata-servers").on(RESOURCE).set("/authorization_servers", json!([])),
        oauth("auth-resource-metadata-matches").on(RESOURCE).edit(|json| append(json, "/resource", "/v2")),
        oauth("auth-resource-no-trailing-slash").on(RESOURCE).edit(|json| append(json, "/resource", "/")),
        oauth("auth-challenge-has-metadata-url").at(Jun2025).on("http token").header("www-authenticate", "Bearer scope=\"shop\""),
        oauth("auth-challenge-has-scope"),
        oauth("auth-no-offline-access").on(RESOURCE).set("/scopes_supported/-", "offline_access"),
        with_tokens("auth-expired-token-401"),
        with_tokens("auth-audience-checked"),
        with_tokens("auth-insufficient-scope-403").on("http token narrow").status(401),
        with_tokens("auth-scope-challenge").on("http token narrow").header("www-authenticate", "Bearer"),
        with_tokens("cache-public-not-user-specific"),
        with_tokens("cache-scope-not-access-control"),
        early("authserver-metadata-or-defaults").on("http oauth issuer").status(404).on("http oauth token").status(404),
        early("authserver-metadata-at-origin").on("http oauth issuer").status(404),
        oauth("authserver-metadata-rfc8414").at(Jun2025).on("http oauth issuer rfc8414").status(404),
        oauth("authserver-metadata-published").on("http oauth issuer").status(404),
        oauth("authserver-issuer-matches").on(ISSUER).edit(|json| append(json, "/issuer", "/")),
        oauth("authserver-https").on(ISSUER).set("/token_endpoint", "http://auth.invalid/token"),
        oauth("authserver-pkce-advertised").on(ISSUER).remove("/code_challenge_methods_supported"),
        oauth("authserver-dcr-supported").at(Jun2025).on(ISSUER).remove("/registration_endpoint"),
        oauth("authserver-cimd-supported").on(ISSUER).remove("/client_id_metadata_document_supported"),
        oauth("authserver-dead-refresh-token").on("oauth refusal").set("/error", "invalid_request"),
    ]
}

fn append(json: &mut serde_json::Value, pointer: &str, tail: &str) {
    if let Some(serde_json::Value::String(text)) = json.pointer_mut(pointer) {
        text.push_str(tail);
    }
}
