//! Which OAuth token a command uses, if any.

use mcpassay_wire::Target;
use mcpassay_wire::oauth::{AUTHORIZATION, Settings, Source, Store};

use super::CommandError;

/// Fills in a client that the project file leaves out.
pub fn with_environment(settings: Settings) -> Settings {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    Settings {
        client_id: settings.client_id.or_else(|| variable("MCPASSAY_CLIENT_ID")),
        client_secret: settings.client_secret.or_else(|| variable("MCPASSAY_CLIENT_SECRET")),
        issuer: settings.issuer.or_else(|| variable("MCPASSAY_ISSUER")),
        ..settings
    }
}

pub fn check(settings: &Settings) -> Result<(), CommandError> {
    if settings.client_credentials
        && (settings.client_id.is_none() || settings.client_secret.is_none())
    {
        return Err(CommandError::usage(
            "client credentials need a client id and a secret\nSet MCPASSAY_CLIENT_ID and MCPASSAY_CLIENT_SECRET, or client_id and client_secret in the server's oauth section.",
        ));
    }
    Ok(())
}

/// The user's own `Authorization` comes first, then client credentials, then a stored login.
pub fn source(target: &Target, settings: Settings) -> Result<Option<Source>, CommandError> {
    let Some(endpoint) = target.endpoint() else { return Ok(None) };
    let has_own = endpoint.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(AUTHORIZATION));
    if has_own || !endpoint.url.username().is_empty() || endpoint.url.password().is_some() {
        return Ok(None);
    }
    if settings.client_credentials {
        check(&settings)?;
        return Ok(Some(Source::ClientCredentials(Box::new(settings))));
    }
    let Some(store) = Store::of(&endpoint.url) else { return Ok(None) };
    let login = store.load().map_err(CommandError::usage)?;
    Ok(login.map(|login| Source::Stored(store, Box::new(login))))
}
