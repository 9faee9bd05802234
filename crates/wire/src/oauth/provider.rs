//! The authorization server of an MCP server, once discovery has shown that it can be used.

use mcpassay_model::{RunError, text};
use serde_json::{Value, json};
use url::Url;

use super::discovery::canonical;
use super::{Agent, Challenge, Fetched, covers};

pub struct Provider {
    pub issuer: String,
    /// What tokens are asked for: RFC 8707.
    pub resource: String,
    pub(super) metadata: Value,
    /// What the MCP server asks for, if the user names no scope.
    pub(super) scope: Option<String>,
    /// Found as in 2025-03-26, whose servers need not advertise PKCE.
    pub(super) is_early: bool,
}

impl Provider {
    pub async fn discover(agent: &Agent) -> Result<Self, RunError> {
        let challenge = agent.challenge().await?;
        let search = agent.resource_metadata(&challenge.clone().unwrap_or_default()).await;
        let Some(document) = &search.found else {
            return Self::early(agent, challenge).await.map_err(|run_error| RunError {
                message: format!("{}: {}", run_error.message, search.account()),
                ..run_error
            });
        };
        let resource = &document.json["resource"];
        let Some(resource) = resource.as_str().filter(|name| covers(name, agent.target())) else {
            let message = format!(
                "the server's metadata is for the resource {}, not for {}",
                text::show(resource),
                canonical(agent.target())
            );
            return Err(RunError::new(message)
                .help("A token for another resource must not be sent here. Use that URL as the target, or correct the metadata.")
                .evidence(document.evidence("/resource")));
        };
        let Some(issuer) = document.json["authorization_servers"][0].as_str() else {
            return Err(RunError::new("the server's metadata names no authorization server")
                .evidence(document.evidence("/authorization_servers")));
        };
        let search = agent.issuer_metadata(issuer).await;
        let Some(metadata) = &search.found else {
            let message = format!("the authorization server has no metadata: {}", search.account());
            return Err(RunError::new(message));
        };
        if metadata.json["issuer"] != issuer {
            return Err(other_issuer(issuer, metadata));
        }
        let listed = document.json["scopes_supported"].as_array().into_iter().flatten();
        let listed = listed.filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
        let asked = challenge.as_ref().and_then(|challenge| challenge.get("scope"));
        Ok(Self {
            issuer: issuer.to_owned(),
            resource: resource.to_owned(),
            metadata: metadata.json.clone(),
            scope: Some(asked.map_or(listed, str::to_owned)).filter(|scope| !scope.is_empty()),
            is_early: false,
        })
    }

    /// 2025-03-26: metadata on the server's own origin, or else fixed paths there.
    async fn early(agent: &Agent, challenge: Option<Challenge>) -> Result<Self, RunError> {
        let origin = agent.target().origin().ascii_serialization();
        let points = |challenge: &Challenge| challenge.get("resource_metadata").is_some();
        let search = agent.origin_metadata().await;
        let may_guess = search.is_not_found();
        let metadata = match (search.found, &challenge) {
            (Some(found), _) => match found.json["issuer"].as_str() {
                Some(issuer) if issuer.trim_end_matches('/') == origin => found.json,
                _ => return Err(other_issuer(&origin, &found)),
            },
            (None, None) => {
                return Err(RunError::new(
                    "the server asks for no login, and has no OAuth metadata",
                )
                .help("Test it as it is, or check the path in the URL."));
            }
            (None, Some(challenge))
                if may_guess && !points(challenge) && agent.has_default_login().await =>
            {
                json!({
                    "authorization_endpoint": agent.on_origin("/authorize").as_str(),
                    "token_endpoint": agent.on_origin("/token").as_str(),
                    "registration_endpoint": agent.on_origin("/register").as_str(),
                })
            }
            (None, Some(_)) => {
                return Err(RunError::new(
                    "the server wants credentials, but has no OAuth metadata",
                )
                .help(
                    "If it takes an API key, pass that with --header 'Authorization: Bearer KEY'.",
                ));
            }
        };
        Ok(Self {
            issuer: metadata["issuer"].as_str().map_or(origin, str::to_owned),
            resource: canonical(agent.target()),
            metadata,
            scope: challenge.and_then(|challenge| challenge.get("scope").map(str::to_owned)),
            is_early: true,
        })
    }

    pub(super) fn endpoint(&self, key: &str) -> Result<Url, RunError> {
        let url = self.metadata[key].as_str().and_then(|url| Url::parse(url).ok());
        url.ok_or_else(|| {
            RunError::new(format!("the authorization server's metadata has no URL under {key}"))
        })
    }

    /// Whether a list in the metadata has this entry. None if there is no such list.
    pub(super) fn lists(&self, key: &str, entry: &str) -> Option<bool> {
        Some(self.metadata[key].as_array()?.iter().any(|each| each == entry))
    }
}

impl Agent {
    /// Whether `/authorize` on the server's origin reacts as an authorization endpoint would.
    pub async fn has_default_login(&self) -> bool {
        let page = self.get_once(&self.on_origin("/authorize")).await;
        page.is_ok_and(|page| matches!(page.status, 200 | 302 | 303 | 400 | 422))
    }
}

fn other_issuer(expected: &str, metadata: &Fetched) -> RunError {
    let message = format!(
        "the metadata of the authorization server {} gives its issuer as {}",
        text::quote(expected),
        text::show(&metadata.json["issuer"])
    );
    RunError::new(message)
        .help("The two must be identical, down to a final slash, or clients cannot tell whose metadata it is.")
        .evidence(metadata.evidence("/issuer"))
}
