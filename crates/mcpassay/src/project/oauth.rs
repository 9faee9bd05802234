//! The `oauth` section of a server.

use mcpassay_config::parsers::{Boolean, Text};
use mcpassay_config::schema::string;
use mcpassay_config::{Deferred, FileError, Parser, Variables, parser};
use mcpassay_wire::oauth::Settings;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use url::Url;

/// How to get an OAuth token for this server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(super) struct OAuthSection {
    /// A client that the authorization server already knows.
    client_id: Option<Deferred<Text>>,
    /// That client's secret. Use a variable.
    client_secret: Option<Deferred<Text>>,
    /// The authorization server that issued that client. The secret goes to no other, and is not sent without this.
    issuer: Option<Deferred<Text>>,
    /// The https:// URL of a client ID metadata document.
    client_metadata_url: Option<Deferred<MetadataUrl>>,
    /// Get a token in each run as that client, with no login.
    client_credentials: Option<Deferred<Boolean>>,
    /// The scopes to ask for, with spaces between them.
    scope: Option<Deferred<Text>>,
    /// The port of 127.0.0.1 to which the browser comes back.
    redirect_port: Option<Deferred<Port>>,
}

parser!(MetadataUrl -> Url, string(), |node, vars| {
    metadata_url(&vars.text(node)?).map_err(|problem| node.error(problem))
});
parser!(Port -> u16, json!({"type": ["integer", "string"]}), |node, vars| {
    let port = vars.text(node)?.parse();
    port.map_err(|_| node.error_showing("redirect_port must be a number up to 65535"))
});

impl OAuthSection {
    pub fn resolve(&self, vars: &mut Variables) -> Result<Settings, FileError> {
        Ok(Settings {
            client_id: unless_empty(&self.client_id, vars)?,
            client_secret: unless_empty(&self.client_secret, vars)?,
            issuer: unless_empty(&self.issuer, vars)?,
            client_metadata_url: unless_empty(&self.client_metadata_url, vars)?,
            client_credentials: unless_empty(&self.client_credentials, vars)?.unwrap_or(false),
            scope: unless_empty(&self.scope, vars)?,
            redirect_port: unless_empty(&self.redirect_port, vars)?,
        })
    }
}

/// An empty value, as `${NAME:-}` may give, is none.
fn unless_empty<P: Parser>(
    value: &Option<Deferred<P>>,
    vars: &mut Variables,
) -> Result<Option<P::Value>, FileError> {
    match value {
        Some(node) if vars.text(node)?.is_empty() => Ok(None),
        _ => vars.resolve(value),
    }
}

pub(crate) fn metadata_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "https" && url.path() != "/");
    url.ok_or("expected an https:// URL with a path, such as https://example.com/client.json")
}
