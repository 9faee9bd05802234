//! The metadata of `--oauth`, and an authorization server that says yes to everyone.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::http::{Request, header};
use super::response::{JSON, Response, refusal, respond};
use crate::faults::{edited, has};
use crate::{OAuth, Options};

pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const REGISTERED: &str = "testbed-client";

pub fn origin(options: &Options, request: &Request) -> String {
    let scheme = if options.tls.is_some() { "https" } else { "http" };
    format!("{scheme}://{}", header(request, "host").unwrap_or_default())
}

/// None for a path that is not one of OAuth's.
pub fn serve(options: &Options, request: &Request) -> Option<Response> {
    let design = options.oauth.filter(|_| !has("auth-http-follows-spec"))?;
    let origin = origin(options, request);
    let resource = format!(
        "{origin}/{}",
        if options.transport == crate::Transport::Sse { "sse" } else { "mcp" }
    );
    Some(match request.uri().path() {
        RESOURCE_METADATA if design == OAuth::Current => document(
            "resource",
            200,
            json!({"resource": resource, "authorization_servers": [origin], "scopes_supported": ["shop"]}),
        ),
        "/.well-known/oauth-authorization-server" => {
            document("issuer rfc8414", 200, metadata(&origin))
        }
        "/.well-known/openid-configuration" => document("issuer openid", 200, metadata(&origin)),
        "/register" => document("client", 201, json!({"client_id": REGISTERED})),
        "/authorize" => authorize(&origin, &form(request.uri().query().unwrap_or_default())),
        "/token" => {
            let form = form(&String::from_utf8_lossy(request.body()));
            let field = |name| form.get(name).map_or("", String::as_str);
            // The code is the PKCE challenge, so that nothing need be remembered.
            let proof = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(field("code_verifier")));
            if header(request, "authorization").is_some() {
                // Its clients are public, or were registered to send their secret in the body.
                document("token", 401, json!({"error": "invalid_client"}))
            } else if field("code") == proof && field("resource") == resource {
                document(
                    "token",
                    200,
                    json!({"access_token": options.bearer, "token_type": "Bearer"}),
                )
            } else {
                let refusal = json!({"error": "invalid_grant", "error_description": "No such code or token."});
                document("token", 400, edited("oauth refusal", refusal))
            }
        }
        _ => return None,
    })
}

fn metadata(origin: &str) -> Value {
    json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "response_types_supported": ["code"],
        "token_endpoint_auth_methods_supported": ["none"],
        "code_challenge_methods_supported": ["S256"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    })
}

/// A client's metadata document is taken on trust, since the testbed makes no requests.
fn authorize(origin: &str, query: &HashMap<String, String>) -> Response {
    let field = |name| query.get(name).map_or("", String::as_str);
    let is_client = field("client_id") == REGISTERED || field("client_id").starts_with("https://");
    if !is_client || !field("redirect_uri").starts_with("http://127.0.0.1:") {
        return refusal("oauth authorize", 400, "Unknown client or redirect URI.");
    }
    let [code, state, iss] = [field("code_challenge"), field("state"), origin]
        .map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
    let location = format!("{}?code={code}&state={state}&iss={iss}", field("redirect_uri"));
    respond("oauth authorize", 302, &[("location", &location)], "")
}

fn document(name: &str, status: u16, json: Value) -> Response {
    let label = format!("oauth {name}");
    respond(&label, status, &[("content-type", JSON)], edited(&label, json).to_string())
}

fn form(text: &str) -> HashMap<String, String> {
    let decode =
        |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let pairs = text.split('&').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (decode(name), decode(value))).collect()
}
