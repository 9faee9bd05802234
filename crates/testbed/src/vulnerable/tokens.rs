//! Signed tokens, ways of checking them badly, and an authorization server that approves anyone.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as URL_SAFE, Engine};
use ring::hmac;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Server;
use super::web::{Request, Response};

const REDIRECT: &str = "http://127.0.0.1:53682/callback";

fn key() -> Option<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(&[7; 32]).ok()
}

fn signature(signed: &str) -> String {
    key().map(|key| URL_SAFE.encode(key.sign(signed.as_bytes()))).unwrap_or_default()
}

fn public_key() -> Vec<u8> {
    key().map(|key| key.public_key().as_ref().to_vec()).unwrap_or_default()
}

/// `working`, or a key under `fixtures.tokens`.
pub fn token(kind: &str) -> String {
    let claims = json!({
        "sub": if kind == "other_user" { "second" } else { "first" },
        "aud": if kind == "wrong_audience" { "elsewhere" } else { "vulnerable" },
        "scope": if kind == "narrow_scope" { "" } else { "tools" },
        "exp": if kind == "expired" { 1_u64 } else { 4_000_000_000 },
    });
    let signed =
        [json!({"alg": "EdDSA"}), claims].map(|part| URL_SAFE.encode(part.to_string())).join(".");
    format!("{signed}.{}", signature(&signed))
}

/// The claims of a token that this server believes.
pub fn verify(server: &Server, given: &str) -> Option<Value> {
    if server.has("token-unread") {
        return Some(json!({"sub": "first", "scope": "tools"}));
    }
    let (signed, sent) = given.rsplit_once('.')?;
    let json = |part| serde_json::from_slice::<Value>(&URL_SAFE.decode(part).ok()?).ok();
    let (header, claims) = signed.split_once('.')?;
    let (header, claims) = (json(header)?, json(claims)?);
    let der = [&b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"[..], &public_key()].concat();
    let pem = format!(
        "-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n",
        BASE64_STANDARD.encode(der)
    );
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, pem.as_bytes()), signed.as_bytes());
    let is_signed = sent == signature(signed)
        || server.has("token-unverified")
        || server.has("token-stripped") && sent.is_empty()
        || server.has("token-alg-none") && header["alg"] == "none"
        || server.has("token-claims-unsigned")
            && token("working").ends_with(sent)
            && !sent.is_empty()
        || server.has("token-confused") && header["alg"] == "HS256" && sent == URL_SAFE.encode(tag);
    let is_current = claims["exp"] != 1 || server.has("token-expired");
    let is_ours = claims["aud"] == "vulnerable" || server.has("token-audience");
    (is_signed && is_current && is_ours).then_some(claims)
}

pub fn form(text: &str) -> HashMap<String, String> {
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = text.split('&').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (decode(name), decode(value))).collect()
}

/// None for a path that is not one of OAuth's.
pub fn serve(server: &Server, request: &Request) -> Option<Response> {
    let origin = format!("http://{}", request.header("host"));
    let fields = form(&format!("{}&{}", request.query, String::from_utf8_lossy(&request.body)));
    let field = |name| fields.get(name).map_or("", String::as_str);
    let document = match request.path.as_str() {
        "/.well-known/oauth-protected-resource" => {
            json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})
        }
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "jwks_uri": format!("{origin}/keys"),
            "code_challenge_methods_supported": ["S256"],
        }),
        "/keys" => {
            json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE.encode(public_key())}]})
        }
        "/register" => json!({"client_id": "registered"}),
        "/authorize" => {
            let uri = field("redirect_uri");
            let is_known = uri == REDIRECT
                || server.has("redirect-by-prefix") && uri.starts_with("http://127.0.0.1");
            if !is_known || field("code_challenge_method") != "S256" && !server.has("pkce-optional")
            {
                return Some(Response::new(400, format!("refused {}", request.query)));
            }
            // The code holds the challenge, so that nothing need be remembered.
            let location = format!("{uri}?code=c{}", field("code_challenge"));
            return Some(Response::new(302, "").header("location", location));
        }
        "/token" => {
            let proof = format!("c{}", URL_SAFE.encode(Sha256::digest(field("code_verifier"))));
            if field("code") != proof && field("code") != "c" {
                return Some(Response::new(400, json!({"error": "invalid_grant"})));
            }
            json!({"access_token": token("working"), "token_type": "Bearer"})
        }
        _ => return None,
    };
    Some(Response::new(200, document))
}
