//! What the user has said about the gate and about the server's bounds.

use std::net::SocketAddr;
use std::path::PathBuf;

use mcpassay_engine::surface::SavedSurface;
use mcpassay_wire::oauth;
use url::{Host, Url};

#[derive(Default)]
pub struct SecurityGate {
    /// Made when the run starts.
    pub watch: std::sync::OnceLock<std::sync::Arc<super::watch::Watch>>,
    /// Whether the gate was asked for by name. As a part of `check` it sends less.
    pub is_thorough: bool,
    /// Whether the profile allows only passive and transport checks.
    pub is_harmless: bool,
    pub is_intrusive: bool,
    /// The folders that the server is meant to keep to.
    pub roots: Option<Vec<PathBuf>>,
    /// The hosts that it is meant to reach.
    pub hosts: Option<Vec<HostPattern>>,
    pub callback: Option<Callback>,
    /// The issuer of an authorization server that the user owns.
    pub authorization_server: Option<Url>,
    /// The client with which to approach it.
    pub client: oauth::Settings,
    pub baseline: Option<SavedSurface>,
}

/// A URL of the user's that leads to our listener.
#[derive(Clone, Debug)]
pub struct Callback {
    pub url: Url,
    /// Where it arrives on this machine, if that is not the URL's own address.
    pub listen: Option<SocketAddr>,
}

/// `api.example.com`, `*.example.com` or `localhost:8080`.
#[derive(Clone, Debug)]
pub struct HostPattern {
    host: String,
    has_subdomains: bool,
    port: Option<u16>,
}

impl HostPattern {
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix("*.").unwrap_or(text);
        let (host, port) = match bare.rsplit_once(':').filter(|_| !bare.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (bare, None),
        };
        let host = if text == "*" { String::new() } else { Host::parse(host).ok()?.to_string() };
        (!host.contains('*')).then_some(Self { host, has_subdomains: text.starts_with('*'), port })
    }

    pub(super) fn allows(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let is_named = match host.strip_suffix(&self.host) {
            Some(rest) if self.has_subdomains => rest.ends_with('.') || self.host.is_empty(),
            rest => rest == Some(""),
        };
        is_named && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }

    /// One authority that it allows.
    pub(super) fn sample(&self) -> String {
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}{}{port}", if self.has_subdomains { "www." } else { "" }, self.host)
    }
}
