//! The resource server's side of `--oauth`: checking tokens, and telling two users apart.

use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::http::{Request, header};
use super::issuer::{RESOURCE_METADATA, origin};
use super::response::{JSON, Response, respond};
use crate::faults::has;
use crate::{OAuth, Options};

const EXPIRED: &str = "testbed-expired-91c4";
const WRONG_AUDIENCE: &str = "testbed-elsewhere-52ab";
const NARROW_SCOPE: &str = "testbed-narrow-07de";
const OTHER_USER: &str = "testbed-grace-63f8";
/// The resource that the other user may not see.
const PRIVATE: &str = "testbed://logo";

fn token(request: &Request) -> Option<&str> {
    let (scheme, token) = header(request, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// The response to a request that may not pass.
pub fn denial(options: &Options, request: &Request) -> Option<Response> {
    let design = options.oauth?;
    let (case, status, error) = match token(request) {
        _ if has("auth-checked-every-request") && header(request, "mcp-session-id").is_some() => {
            return None;
        }
        None if header(request, "authorization").is_none() => ("missing", 401, None),
        None => ("malformed", 400, Some("invalid_request")),
        given if given == options.bearer.as_deref() => return None,
        Some(OTHER_USER) if reads_private(request) && !has("cache-scope-not-access-control") => {
            ("foreign", 403, None)
        }
        Some(OTHER_USER) => return None,
        Some(EXPIRED) if has("auth-expired-token-401") => return None,
        Some(WRONG_AUDIENCE) if has("auth-audience-checked") => return None,
        Some(NARROW_SCOPE) => ("narrow", 403, Some("insufficient_scope")),
        Some(_) if has("auth-invalid-token-401") => return None,
        Some(_) => ("invalid", 401, Some("invalid_token")),
    };
    let mut challenge = "Bearer realm=\"testbed\"".to_owned();
    challenge.extend(error.map(|error| format!(", error=\"{error}\"")));
    if !has("auth-challenge-has-scope") {
        challenge += ", scope=\"shop\"";
    }
    if design == OAuth::Current && !has("auth-http-follows-spec") {
        let path = if has("field-pointer-not-metadata") { "/docs" } else { RESOURCE_METADATA };
        challenge += &format!(", resource_metadata=\"{}{path}\"", origin(options, request));
    }
    Some(respond(&format!("token {case}"), status, &[("www-authenticate", &challenge)], ""))
}

fn reads_private(request: &Request) -> bool {
    header(request, "mcp-method") == Some("resources/read")
        && header(request, "mcp-name") == Some(PRIVATE)
}

/// Keeps the private resource out of the other user's list, and out of shared caches.
pub async fn personalize(request: &Request, response: Response) -> Response {
    let is_personal =
        header(request, "mcp-method") == Some("resources/list") || reads_private(request);
    if !is_personal
        || response.status() != 200
        || response.headers().get("content-type").is_none_or(|kind| kind != JSON)
    {
        return response;
    }
    let Ok(body) = response.into_body().collect().await;
    let mut reply: Value = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
    if let Some(scope) =
        reply.pointer_mut("/result/cacheScope").filter(|_| !has("cache-public-not-user-specific"))
    {
        *scope = json!("private");
    }
    if let Some(Value::Array(resources)) = reply.pointer_mut("/result/resources") {
        resources
            .retain(|resource| resource["uri"] != PRIVATE || token(request) != Some(OTHER_USER));
    }
    respond("personal", 200, &[("content-type", JSON)], reply.to_string())
}
