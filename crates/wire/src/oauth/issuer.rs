//! Keeping a pre-registered client's secret from every authorization server but its own.
//!
//! The server under test chooses which issuer it names. Trusting the first one seen would not do,
//! since in CI every run is the first. So the user names the issuer.

use mcpassay_model::{RunError, text};

use super::{Identity, Provider, Settings};

impl Settings {
    /// The pre-registered client, if it may be presented to this provider.
    pub(super) fn client_at(&self, provider: &Provider) -> Result<Identity, RunError> {
        let found = text::quote(&provider.issuer);
        match &self.issuer {
            Some(own) if own.trim_end_matches('/') != provider.issuer.trim_end_matches('/') => {
                let own = text::quote(own);
                Err(RunError::new(format!(
                    "this client belongs to {own}, but the server now names {found}, so its credentials were not sent"
                ))
                .help(how_to_name("If you have registered the client there too", provider)))
            }
            None if self.client_secret.is_some() => Err(RunError::new(format!(
                "the client secret was not sent, because its issuer is not set; the server names {found}"
            ))
            .help(how_to_name("If that is where you registered the client", provider))),
            _ => {
                let id = self.client_id.as_deref().unwrap_or_default();
                Ok(Identity::known(id, self.client_secret.as_deref(), provider))
            }
        }
    }
}

fn how_to_name(condition: &str, provider: &Provider) -> String {
    // The user will paste this into a shell or a YAML file, and the server wrote it.
    let is_plain = provider.issuer.len() <= 200
        && provider.issuer.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-%".contains(c));
    let url = if is_plain { &provider.issuer } else { "URL" };
    format!(
        "{condition}, add `issuer: {url}` to the server's oauth section, or set `MCPASSAY_ISSUER={url}`. `login` also takes `--issuer {url}`."
    )
}
