//! What a protected server says about itself: its challenge and its resource metadata.

use mcpassay_engine::declare::HTTP;
use mcpassay_engine::prelude::*;
use mcpassay_model::Revision;
use mcpassay_model::revision::Revisions;
use mcpassay_wire::http::{Response, is_loopback};
use mcpassay_wire::oauth::{CHALLENGE_HEADER, Challenge, Fetched, Search, covers};
use url::Url;

use super::denial::shown;
use super::{AuthChecks, authserver};

rules! {
    gate: CONFORMANCE;
    SCHEME: "auth-http-follows-spec", Warning, revision::AUTHORIZATION, HTTP => {
        source: "2026-07-28/basic/authorization/index#protocol-requirements",
        expects: "A server that wants credentials offers an OAuth login.",
        why: "API keys are allowed, but hosts that cannot be given a header have no way in. If OAuth is meant, its metadata is missing.",
        repair: "Serve /.well-known/oauth-protected-resource and point at it from the 401. For an API key by design, turn this rule off.",
    }
    SERVED: "auth-resource-metadata-served", Error, revision::RESOURCE_METADATA, HTTP => {
        source: "2026-07-28/basic/authorization/authorization-server-discovery#protected-resource-metadata-discovery-requirements",
        covers: ["auth-resource-metadata-served", "auth-metadata-discoverable"],
        expects: "Protected resource metadata is found where the 401 points, or at a well-known URL.",
        why: "It is the only way in which a client learns where to log in.",
        repair: "Serve JSON with `resource` and `authorization_servers`, without asking for a token, at the absolute URL in `resource_metadata`.",
    }
    SERVERS: "auth-resource-metadata-servers", Error, revision::RESOURCE_METADATA, HTTP => {
        source: "2026-07-28/basic/authorization/authorization-server-discovery#authorization-server-location",
        expects: "The resource metadata names an authorization server.",
        why: "Without one, a client knows that it needs a token and not who gives them out.",
        repair: "Make `authorization_servers` an array that holds your issuer's URL.",
    }
    MATCHES: "auth-resource-metadata-matches", Error, revision::RESOURCE_METADATA, HTTP => {
        source: "2026-07-28/basic/authorization/authorization-server-discovery#authorization-server-location",
        expects: "The metadata's `resource` is the URL that clients connect to, or a parent of it.",
        why: "Clients reject metadata about another resource, since it would have them hand over that resource's tokens.",
        repair: "Set `resource` to the endpoint's public URL. Behind a proxy, do not build it from the inner request.",
    }
    NO_SLASH: "auth-resource-no-trailing-slash", Warning, revision::RESOURCE_METADATA, HTTP => {
        source: "2026-07-28/basic/authorization/index#canonical-server-uri",
        expects: "The metadata's `resource` ends in a slash only if the endpoint does.",
        why: "Resources and audiences are compared as strings, so the slash gets logins or tokens rejected.",
        repair: "Take the final slash off `resource`.",
    }
    POINTS: "auth-challenge-has-metadata-url", Error, Revisions::only(Revision::V2025_06_18), HTTP => {
        source: "2025-06-18/basic/authorization#authorization-server-location",
        expects: "The challenge of a 401 has `resource_metadata`.",
        why: "Clients of 2025-06-18 need not try the well-known URLs.",
        repair: "Add `resource_metadata=\"URL\"` to the Bearer challenge.",
    }
    HAS_SCOPE: "auth-challenge-has-scope", Note, revision::SCOPE_CHALLENGES, HTTP => {
        source: "2026-07-28/basic/authorization/index#scope-selection-strategy",
        expects: "A server that has scopes names the ones that it needs in its challenge.",
        why: "Otherwise clients ask the user for every scope in `scopes_supported`.",
        repair: "Add `scope=\"...\"` to the Bearer challenge, with the least that a client needs to begin.",
    }
    NO_OFFLINE: "auth-no-offline-access", Warning, MODERN, HTTP => {
        source: "2026-07-28/basic/authorization/index#refresh-tokens",
        expects: "Neither the challenge nor the resource metadata asks for `offline_access`.",
        why: "Refresh tokens are a matter between client and authorization server, and a client that may not have one is rejected.",
        repair: "List `offline_access` only in the authorization server's metadata.",
    }
}

/// `has_key` if the user's own credentials work, which shows that the other scheme is meant.
pub(super) fn check_scheme(
    auth_checks: &AuthChecks,
    denial: &Response,
    search: &Search,
    is_oauth: bool,
    has_key: bool,
) {
    // A 403 with no sign of OAuth may be a firewall's.
    if is_oauth || has_key || denial.status == 401 {
        auth_checks.check(&SCHEME, is_oauth, || {
            FindingDraft::server(
                "the server wants credentials, and has no OAuth metadata to log in by",
            )
            .evidence(shown(denial, Some(CHALLENGE_HEADER)))
            .evidence([Evidence::observed(search.account())])
            .at_most_if(has_key, Severity::Note)
        });
    }
}

pub(super) fn check(
    auth_checks: &AuthChecks,
    target: &Url,
    denial: &Response,
    challenge: &Challenge,
    search: &Search,
) {
    let in_challenge = |message: &str| {
        FindingDraft::server(message).evidence(shown(denial, Some(CHALLENGE_HEADER)))
    };
    let points = challenge.get("resource_metadata").is_some();
    let Some(document) = &search.found else {
        auth_checks.check(&SERVED, false, || {
            in_challenge(&format!("no protected resource metadata was found: {}", search.account()))
                .at_most_if(!search.is_conclusive(), Severity::Warning)
        });
        let rules = [&SERVERS, &MATCHES, &NO_SLASH, &POINTS, &HAS_SCOPE, &NO_OFFLINE];
        let reason = "the server has no resource metadata, which is reported above";
        auth_checks.not_tested(&rules, reason);
        if points {
            auth_checks.not_tested(authserver::RULES, reason);
        }
        return;
    };
    if let Some(miss) = search.misses.first().filter(|_| points) {
        auth_checks.check(&SERVED, false, || {
            let message = format!(
                "the metadata is at {}, but the 401 points elsewhere: {miss}",
                document.url
            );
            in_challenge(&message).cause("pointer").at_most(Severity::Warning)
        });
    }
    let resource = document.json["resource"].as_str();
    auth_checks.check(&SERVED, resource.is_some(), || {
        in_document(document, "/resource", "the resource metadata has no `resource` string")
    });
    match resource {
        Some(resource) => check_resource(auth_checks, target, document, resource),
        None => auth_checks.not_tested(
            &[&MATCHES, &NO_SLASH],
            "the metadata has no resource, which is reported above",
        ),
    }
    if !auth_checks.check(&SERVERS, document.json["authorization_servers"][0].is_string(), || {
        in_document(
            document,
            "/authorization_servers",
            "the resource metadata lists no authorization server",
        )
    }) {
        auth_checks.not_tested(
            authserver::RULES,
            "no authorization server is named, which is reported above",
        );
    }

    let listed = document.json["scopes_supported"].as_array().map_or(&[][..], Vec::as_slice);
    let is_asked = challenge
        .get("scope")
        .is_some_and(|scope| scope.split(' ').any(|word| word == "offline_access"));
    match listed.iter().position(|scope| scope == "offline_access") {
        Some(index) => auth_checks.check(&NO_OFFLINE, false, || {
            in_document(
                document,
                &format!("/scopes_supported/{index}"),
                "the resource metadata lists the scope offline_access",
            )
        }),
        None => auth_checks.check(&NO_OFFLINE, !is_asked, || {
            in_challenge("the challenge asks for the scope offline_access")
        }),
    };
    if denial.status != 401 || Challenge::of(&denial.headers).is_none() {
        return auth_checks.not_tested(
            &[&POINTS, &HAS_SCOPE],
            "there is no 401 with a challenge, which is reported above",
        );
    }
    auth_checks.check(&POINTS, points, || in_challenge("the challenge has no resource_metadata"));
    if challenge.get("scope").is_some() || !listed.is_empty() {
        auth_checks.check(&HAS_SCOPE, challenge.get("scope").is_some(), || {
            in_challenge("the server has scopes, and its challenge names none")
        });
    }
}

fn check_resource(auth_checks: &AuthChecks, target: &Url, document: &Fetched, resource: &str) {
    let parsed = Url::parse(resource).ok();
    auth_checks.check(&MATCHES, covers(resource, target), || {
        // Under test, a server is often reached by another name than its public one.
        let is_alias = is_loopback(target)
            && parsed.as_ref().is_some_and(|named| {
                let is_same_place = named.host() != target.host()
                    && (!is_loopback(named) || named.port() == target.port());
                is_same_place
                    && target.join(named.path()).is_ok_and(|here| covers(here.as_str(), target))
            });
        let endpoint = &target[..url::Position::AfterPath];
        let message = format!(
            "the metadata is for the resource {}, but the endpoint is {endpoint}",
            text::quote(resource)
        );
        in_document(document, "/resource", &message).at_most_if(is_alias, Severity::Warning)
    });
    let path = parsed.as_ref().map_or("", Url::path);
    auth_checks.check(&NO_SLASH, !resource.ends_with('/') || path == target.path(), || {
        // URL libraries put one after a bare origin, so the SDKs do.
        in_document(
            document,
            "/resource",
            &format!("the resource {} ends in a slash", text::quote(resource)),
        )
        .at_most_if(path == "/", Severity::Note)
    });
}

fn in_document(document: &Fetched, pointer: &str, message: &str) -> FindingDraft<'static> {
    FindingDraft::server(message).evidence(document.evidence(pointer))
}
