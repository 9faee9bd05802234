//! The `oauth` section of a server.

use mcpassay_wire::oauth::Settings;
use serde_json::{Value, json};
use url::Url;

use super::schema::{fields, one_of, text};
use super::servers::{boolean, literal};
use crate::files::{FileError, Node, Variables};

const KEYS: [&str; 7] = [
    "client_id",
    "client_secret",
    "issuer",
    "client_metadata_url",
    "client_credentials",
    "scope",
    "redirect_port",
];

/// As far as that can be done without variables.
pub(super) fn check(section: &Node) -> Result<(), FileError> {
    let fields = section.fields(&KEYS)?;
    KEYS.into_iter()
        .filter_map(|key| fields.get(key))
        .try_for_each(|node| node.text().map(drop))?;
    literal(fields.get("client_metadata_url"), document_url)?;
    literal(fields.get("client_credentials"), boolean)?;
    literal(fields.get("redirect_port"), port).map(drop)
}

/// An empty value, as `${NAME:-}` may give, is none.
pub(super) fn read(section: &Node, vars: &mut Variables) -> Result<Settings, FileError> {
    let (fields, mut settings) = (section.fields(&KEYS)?, Settings::default());
    for (key, node) in KEYS.into_iter().filter_map(|key| Some((key, fields.get(key)?))) {
        let text = vars.text(&node)?;
        match key {
            _ if text.is_empty() => {}
            "client_id" => settings.client_id = Some(text),
            "client_secret" => settings.client_secret = Some(text),
            "issuer" => settings.issuer = Some(text),
            "client_metadata_url" => {
                settings.client_metadata_url = Some(document_url(&node, &text)?)
            }
            "client_credentials" => settings.client_credentials = boolean(&node, &text)?,
            "redirect_port" => settings.redirect_port = Some(port(&node, &text)?),
            _ => settings.scope = Some(text),
        }
    }
    Ok(settings)
}

pub(crate) fn metadata_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "https" && url.path() != "/");
    url.ok_or("expected an https:// URL with a path, such as https://example.com/client.json")
}

fn document_url(node: &Node, text: &str) -> Result<Url, FileError> {
    metadata_url(text).map_err(|problem| node.error(problem))
}

fn port(node: &Node, text: &str) -> Result<u16, FileError> {
    text.parse().map_err(|_| node.error_showing("redirect_port must be a number up to 65535"))
}

pub(super) fn schema() -> Value {
    fields(
        "How to get an OAuth token for this server.",
        json!({
            "client_id": text("A client that the authorization server already knows."),
            "client_secret": text("That client's secret. Use a variable."),
            "issuer": text("The authorization server that issued that client. The secret goes to no other, and is not sent without this."),
            "client_metadata_url": text("The https:// URL of a client ID metadata document."),
            "client_credentials": one_of("Get a token in each run as that client, with no login.", [true, false]),
            "scope": text("The scopes to ask for, with spaces between them."),
            "redirect_port": {"description": "The port of 127.0.0.1 to which the browser comes back.", "type": ["integer", "string"]},
        }),
    )
}
