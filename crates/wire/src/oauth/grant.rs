//! Who we are to an authorization server, and the tokens that it grants.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpassay_model::{Redactor, RunError, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{AUTHORIZATION, Agent, Fetched, Miss, Provider};

/// A token is renewed this many seconds early, or a quarter of its life if that is less.
const HEAD_START: u64 = 30;

/// What the user has said about logging in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The authorization server that the client is registered with.
    pub issuer: Option<String>,
    pub client_metadata_url: Option<Url>,
    pub client_credentials: bool,
    pub scope: Option<String>,
    pub redirect_port: Option<u16>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub id: String,
    pub secret: Option<String>,
    /// `client_secret_post` rather than `client_secret_basic`.
    pub secret_in_body: bool,
    /// The redirect URI that it was registered with, if we registered it.
    pub registered_for: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    AuthorizationCode,
    ClientCredentials,
}

/// A token for one resource from one issuer, with all that it takes to renew it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub issuer: String,
    pub resource: String,
    pub token_endpoint: String,
    pub grant: Grant,
    pub client: Identity,
    pub scope: Option<String>,
    pub(super) access_token: String,
    refresh_token: Option<String>,
    /// Seconds since 1970.
    pub(super) issued_at: u64,
    expires_at: Option<u64>,
}

impl Identity {
    /// A client that the authorization server already knows, or that is named by a URL.
    pub(super) fn known(id: &str, secret: Option<&str>, provider: &Provider) -> Self {
        let offers = |method| provider.lists("token_endpoint_auth_methods_supported", method);
        Self {
            id: id.to_owned(),
            secret: secret.map(str::to_owned),
            secret_in_body: offers("client_secret_basic") == Some(false)
                && offers("client_secret_post") == Some(true),
            registered_for: None,
        }
    }

    /// A client that no authorization server knows.
    pub fn invented() -> Self {
        Self {
            id: "mcpassay-no-such-client".to_owned(),
            secret: None,
            secret_in_body: false,
            registered_for: None,
        }
    }

    async fn ask(&self, agent: &Agent, url: &Url, form: &[(&str, &str)]) -> Result<Fetched, Miss> {
        let encode =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let mut form = form.to_vec();
        let mut headers = vec![("content-type", "application/x-www-form-urlencoded")];
        // Some servers reject it beside a Basic header, but the SDKs' own, where we register, need it.
        if self.secret.is_none() || self.secret_in_body || self.registered_for.is_some() {
            form.push(("client_id", &self.id));
        }
        let basic;
        match &self.secret {
            Some(secret) if self.secret_in_body => form.push(("client_secret", secret)),
            Some(secret) => {
                let pair = format!("{}:{}", encode(&self.id), encode(secret));
                basic = format!("Basic {}", BASE64_STANDARD.encode(pair));
                headers.push((AUTHORIZATION, &basic));
            }
            None => {}
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        agent.post(url, &headers, body).await
    }

    /// Offers a refresh token that never existed. A server that knows this client says `invalid_grant`.
    pub async fn offer_dead_token(&self, agent: &Agent, url: &Url) -> Result<Fetched, Miss> {
        let form = [("grant_type", "refresh_token"), ("refresh_token", "mcpassay-no-such-token")];
        self.ask(agent, url, &form).await
    }
}

impl Login {
    /// As yet without a token.
    pub(super) fn new(
        provider: &Provider,
        grant: Grant,
        client: Identity,
        scope: Option<String>,
    ) -> Result<Self, RunError> {
        Ok(Self {
            issuer: provider.issuer.clone(),
            resource: provider.resource.clone(),
            token_endpoint: provider.endpoint("token_endpoint")?.into(),
            grant,
            client,
            scope,
            access_token: String::new(),
            refresh_token: None,
            issued_at: 0,
            expires_at: None,
        })
    }

    pub async fn with_client_credentials(
        agent: &Agent,
        provider: &Provider,
        settings: &Settings,
        redactor: &Redactor,
    ) -> Result<Self, RunError> {
        let client = settings.client_at(provider)?;
        let scope = settings.scope.clone().or_else(|| provider.scope.clone());
        Self::new(provider, Grant::ClientCredentials, client, scope)?.renewed(agent, redactor).await
    }

    pub fn can_renew(&self) -> bool {
        self.grant == Grant::ClientCredentials || self.refresh_token.is_some()
    }

    pub(super) fn is_due(&self) -> bool {
        self.expires_at.is_some_and(|end| {
            now() + HEAD_START.min(end.saturating_sub(self.issued_at) / 4) >= end
        })
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| now() >= end)
    }

    pub fn teach(&self, redactor: &Redactor) {
        let secrets =
            [Some(&self.access_token), self.refresh_token.as_ref(), self.client.secret.as_ref()];
        secrets.into_iter().flatten().for_each(|secret| redactor.learn_late(secret));
    }

    pub(super) async fn renewed(
        self,
        agent: &Agent,
        redactor: &Redactor,
    ) -> Result<Self, RunError> {
        let (scope, refresh_token) = (self.scope.clone(), self.refresh_token.clone());
        let mut form = Vec::new();
        match (self.grant, &refresh_token) {
            (Grant::ClientCredentials, _) => {
                form.push(("grant_type", "client_credentials"));
                form.extend(scope.as_deref().map(|scope| ("scope", scope)));
            }
            (_, Some(token)) => {
                form.extend([("grant_type", "refresh_token"), ("refresh_token", token.as_str())])
            }
            (_, None) => {
                return Err(RunError::new("the authorization server gave no refresh token"));
            }
        }
        self.redeem(agent, &form, redactor).await
    }

    /// The reply is never shown as evidence: it may hold secrets under any name.
    pub(super) async fn redeem(
        mut self,
        agent: &Agent,
        form: &[(&str, &str)],
        redactor: &Redactor,
    ) -> Result<Self, RunError> {
        let url = Url::parse(&self.token_endpoint)
            .map_err(|error| RunError::new(format!("the token endpoint is not a URL: {error}")))?;
        let (asked_at, form) = (now(), [form, &[("resource", self.resource.as_str())]].concat());
        let mut reply = self.client.ask(agent, &url, &form).await?;
        // Metadata does not say which way of sending its secret a client was registered with.
        let is_guess = self.access_token.is_empty() && self.client.secret.is_some();
        let is_unrecognized = reply.status == 401 || reply.json["error"] == "invalid_client";
        if is_guess && is_unrecognized && !self.client.secret_in_body {
            self.client.secret_in_body = true;
            reply = self.client.ask(agent, &url, &form).await?;
        }
        let json = &reply.json;
        let Some(token) = json["access_token"].as_str().filter(|_| reply.is_success()) else {
            return Err(RunError::new(format!("the token endpoint {}", rejection(&reply))));
        };
        let is_bearer =
            json["token_type"].as_str().is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"));
        if !is_bearer || token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(RunError::new(
                "the token endpoint gave something other than a bearer token",
            ));
        }
        let life = &json["expires_in"];
        let life =
            life.as_f64().or_else(|| life.as_str()?.parse().ok()).filter(|life| *life >= 1.0);
        self.access_token = token.to_owned();
        // Without a new refresh token, the old one still stands.
        let rotated = json["refresh_token"].as_str().filter(|token| !token.is_empty());
        self.refresh_token = rotated.map(str::to_owned).or(self.refresh_token);
        self.issued_at = asked_at;
        self.expires_at = life.map(|life| asked_at.saturating_add(life as u64));
        self.teach(redactor);
        Ok(self)
    }
}

/// Completes a sentence about an endpoint that did not do as it was asked.
pub(super) fn rejection(reply: &Fetched) -> String {
    let words = |key| reply.json.get(key).and_then(Value::as_str).map(text::quote);
    let words: Vec<_> = ["error", "error_description"].into_iter().filter_map(words).collect();
    match &words[..] {
        [] if reply.is_success() => "answered without what was asked for".to_owned(),
        [] => format!("answered with HTTP {}", reply.status),
        _ => format!("answered with HTTP {} and {}", reply.status, words.join(": ")),
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
