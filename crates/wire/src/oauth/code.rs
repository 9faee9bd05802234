//! The authorization code flow, from choosing a client to redeeming the code.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpassay_model::{Redactor, RunError, text};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::grant::rejection;
use super::{Agent, Grant, Identity, Login, Provider, Settings};
use crate::http::JSON;

const NAME_A_CLIENT: &str =
    "Register a client with the authorization server, and pass its id with --client-id.";

/// A login that waits for the user's browser.
pub struct CodeRequest {
    /// Where the user must go. It has passed the guard.
    pub url: Url,
    login: Login,
    redirect_uri: String,
    state: String,
    verifier: String,
    promises_iss: bool,
}

impl CodeRequest {
    /// `earlier` is a client that we registered with this issuer before.
    pub async fn new(
        agent: &Agent,
        provider: &Provider,
        settings: &Settings,
        redirect_uri: &str,
        earlier: Option<Identity>,
        redactor: &Redactor,
    ) -> Result<Self, RunError> {
        if !provider.lists("code_challenge_methods_supported", "S256").unwrap_or(provider.is_early)
        {
            return Err(RunError::new("the authorization server does not advertise PKCE with S256")
                .help("Clients must stop here. List S256 under code_challenge_methods_supported in its metadata."));
        }
        let mut url = provider.endpoint("authorization_endpoint")?;
        // Both are checked before the user is sent anywhere.
        for endpoint in [&url, &provider.endpoint("token_endpoint")?] {
            agent.in_time(endpoint, agent.admit(endpoint)).await?;
        }
        let scope = settings.scope.clone().or_else(|| default_scope(provider));
        let client =
            identify(agent, provider, settings, redirect_uri, scope.as_deref(), earlier).await?;
        let login = Login::new(provider, Grant::AuthorizationCode, client, scope)?;
        login.teach(redactor);

        let (state, verifier) = (unguessable(), unguessable());
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
        let mut parameters = vec![
            ("response_type", "code"),
            ("client_id", &login.client.id),
            ("redirect_uri", redirect_uri),
            ("state", &state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("resource", &login.resource),
        ];
        parameters.extend(login.scope.as_deref().map(|scope| ("scope", scope)));
        // OpenID Connect ignores `offline_access` unless consent is asked for.
        if login.scope.as_deref().is_some_and(is_offline) {
            parameters.push(("prompt", "consent"));
        }
        url.set_fragment(None);
        url.query_pairs_mut().extend_pairs(parameters);
        Ok(Self {
            url,
            login,
            redirect_uri: redirect_uri.to_owned(),
            state,
            verifier,
            promises_iss: provider.metadata["authorization_response_iss_parameter_supported"]
                == true,
        })
    }

    /// `query` is that of the request with which the browser came back.
    pub async fn finish(
        self,
        agent: &Agent,
        query: &str,
        redactor: &Redactor,
    ) -> Result<Login, RunError> {
        let code = code_in(query, &self.state, &self.login.issuer, self.promises_iss)?;
        redactor.learn_late(&code);
        redactor.learn_late(&self.verifier);
        let form = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("code_verifier", &self.verifier),
            ("redirect_uri", &self.redirect_uri),
        ];
        self.login.redeem(agent, &form, redactor).await
    }
}

/// Nothing else in the response is used or shown until `state` and `iss` are right: RFC 9207.
fn code_in(query: &str, state: &str, issuer: &str, promises_iss: bool) -> Result<String, RunError> {
    let all = |wanted: &str| {
        let pairs = form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name == wanted);
        pairs.map(|(_, value)| value.into_owned()).collect::<Vec<_>>()
    };
    if all("state") != [state] {
        return Err(RunError::new(
            "the browser came back with the wrong state, so its answer was not used",
        )
        .help("It may be from an earlier login. Try again."));
    }
    let named = all("iss");
    if named != [issuer] && (promises_iss || !named.is_empty()) {
        let given = named
            .last()
            .map_or_else(|| "no iss".to_owned(), |iss| format!("iss {}", text::quote(iss)));
        return Err(RunError::new(format!(
            "the browser came back with {given}, but the issuer is {}, so its answer was not used",
            text::quote(issuer)
        ))
        .help("The authorization server must send its issuer exactly as its metadata has it."));
    }
    let words: Vec<_> = all("error")
        .iter()
        .chain(&all("error_description"))
        .take(2)
        .map(|word| text::quote(word))
        .collect();
    match all("code").pop() {
        _ if !words.is_empty() => Err(RunError::new(format!(
            "the authorization server rejected the login: {}",
            words.join(": ")
        ))),
        Some(code) => Ok(code),
        None => Err(RunError::new("the browser came back without a code")),
    }
}

/// A pre-registered client, else a metadata document, else dynamic registration.
async fn identify(
    agent: &Agent,
    provider: &Provider,
    settings: &Settings,
    redirect_uri: &str,
    scope: Option<&str>,
    earlier: Option<Identity>,
) -> Result<Identity, RunError> {
    if settings.client_id.is_some() {
        return settings.client_at(provider);
    }
    let takes_documents = provider.metadata["client_id_metadata_document_supported"] == true;
    if let Some(url) = settings.client_metadata_url.as_ref().filter(|_| takes_documents) {
        return Ok(Identity::known(url.as_str(), None, provider));
    }
    // A server under development forgets its clients whenever it restarts.
    if let Some(earlier) =
        earlier.filter(|client| client.registered_for.as_deref() == Some(redirect_uri))
    {
        let reply = earlier.offer_dead_token(agent, &provider.endpoint("token_endpoint")?).await?;
        if reply.json["error"] == "invalid_grant" {
            return Ok(earlier);
        }
    }
    let Ok(url) = provider.endpoint("registration_endpoint") else {
        let help = if takes_documents {
            "Pass --client-id, or the URL of a client ID metadata document with --client-metadata-url."
        } else {
            NAME_A_CLIENT
        };
        return Err(RunError::new(
            "the authorization server does not register clients dynamically",
        )
        .help(help));
    };
    register(agent, provider, &url, redirect_uri, scope).await
}

async fn register(
    agent: &Agent,
    provider: &Provider,
    url: &Url,
    redirect_uri: &str,
    scope: Option<&str>,
) -> Result<Identity, RunError> {
    let method = ["none", "client_secret_basic", "client_secret_post"]
        .into_iter()
        .find(|method| {
            provider.lists("token_endpoint_auth_methods_supported", method) == Some(true)
        })
        .unwrap_or("none");
    let refreshes = provider.lists("grant_types_supported", "refresh_token").unwrap_or(true);
    let grants = &["authorization_code", "refresh_token"][..1 + usize::from(refreshes)];
    let mut request = json!({
        "client_name": "mcpassay",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": grants,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    // Some servers hold a client to the scope that it registered, and refuse to register one that they do not list.
    let is_listed = |word| provider.lists("scopes_supported", word).unwrap_or(true);
    if let Some(scope) = scope.filter(|scope| scope.split(' ').all(is_listed)) {
        request["scope"] = scope.into();
    }
    let reply = agent.post(url, &[("content-type", JSON)], request.to_string()).await?;
    let Some(id) = reply.json["client_id"].as_str().filter(|_| reply.is_success()) else {
        return Err(RunError::new(format!("the registration endpoint {}", rejection(&reply)))
            .help(NAME_A_CLIENT));
    };
    let secret = reply.json["client_secret"].as_str().filter(|secret| !secret.is_empty());
    let granted = reply.json["token_endpoint_auth_method"].as_str();
    let mut client = Identity::known(id, secret.filter(|_| granted != Some("none")), provider);
    client.secret_in_body =
        granted.map_or(client.secret_in_body, |method| method == "client_secret_post");
    client.registered_for = Some(redirect_uri.to_owned());
    Ok(client)
}

/// What the MCP server asks for, and a refresh token where that takes a scope.
fn default_scope(provider: &Provider) -> Option<String> {
    let scope = provider.scope.clone()?;
    let adds =
        provider.lists("scopes_supported", "offline_access") == Some(true) && !is_offline(&scope);
    Some(if adds { scope + " offline_access" } else { scope })
}

fn is_offline(scope: &str) -> bool {
    scope.split(' ').any(|word| word == "offline_access")
}

fn unguessable() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(query: &str, promises_iss: bool) -> Result<String, String> {
        code_in(query, "s", "https://as.example", promises_iss)
            .map_err(|run_error| run_error.message)
    }

    #[test]
    fn a_code_needs_the_right_state_and_issuer() {
        assert_eq!(outcome("code=c&state=s&iss=https%3A%2F%2Fas.example", true).unwrap(), "c");
        assert_eq!(outcome("code=c&state=s", false).unwrap(), "c");
        assert!(outcome("code=c&state=s", true).unwrap_err().contains("no iss"));
        assert!(outcome("code=c&state=s&iss=https://as.example/", false).is_err());
        for query in ["code=c", "code=c&state=t", "code=c&state=s&state=t"] {
            assert!(outcome(query, false).unwrap_err().contains("wrong state"));
        }
    }

    #[test]
    fn the_error_of_another_issuer_is_not_shown() {
        assert!(outcome("error=call_us&state=s", false).unwrap_err().contains("call_us"));
        assert!(
            !outcome("error=call_us&state=s&iss=other", false).unwrap_err().contains("call_us")
        );
    }
}
