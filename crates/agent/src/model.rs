//! A language model, and how to reach it.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::Redactor;
use mcpassay_model::eval::Usage;
use mcpassay_wire::http::{Connector, Trust};
use serde_json::{Map, Value};
use url::Url;

/// As in the vendors' own SDKs.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Anthropic,
    /// The Responses API.
    OpenAi,
    Gemini,
    /// Chat Completions.
    OpenAiCompatible,
}

impl Provider {
    pub const ALL: [Self; 4] =
        [Self::Anthropic, Self::OpenAi, Self::Gemini, Self::OpenAiCompatible];
    pub const NAMES: [&str; 4] = ["anthropic", "openai", "gemini", "openai-compatible"];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| provider.name() == name)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// The environment variables that may hold a key, the preferred first.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            // Not OpenAI's own key, which would then go to whoever runs the server.
            Self::OpenAiCompatible => &["OPENAI_COMPATIBLE_API_KEY"],
        }
    }

    pub fn url_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_BASE_URL"],
            Self::OpenAi => &["OPENAI_BASE_URL"],
            Self::Gemini => &["GOOGLE_GEMINI_BASE_URL"],
            Self::OpenAiCompatible => &["OPENAI_COMPATIBLE_BASE_URL", "OPENAI_BASE_URL"],
        }
    }

    pub fn default_url(self) -> Option<Url> {
        let url = match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com",
            Self::Gemini => "https://generativelanguage.googleapis.com",
            Self::OpenAiCompatible => return None,
        };
        url.parse().ok()
    }
}

/// For a million tokens, in any currency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub cached_input: f64,
    pub output: f64,
}

impl Prices {
    pub fn of(self, usage: Usage) -> f64 {
        let fresh = usage.input.saturating_sub(usage.cached_input);
        let priced = [
            (fresh, self.input),
            (usage.cached_input, self.cached_input),
            (usage.output, self.output),
        ];
        priced.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }
}

#[derive(Clone)]
pub struct Model {
    /// What the user calls it.
    pub name: String,
    pub provider: Provider,
    /// What the provider calls it.
    pub id: String,
    /// None for a model that is only replayed.
    pub base_url: Option<Url>,
    pub key: Option<String>,
    pub headers: Vec<(String, String)>,
    pub max_output_tokens: Option<u64>,
    /// Merged into every request's body.
    pub options: Map<String, Value>,
    pub timeout: Duration,
    pub prices: Option<Prices>,
    pub connector: Arc<Connector>,
    /// Knows the secrets that its provider must not see.
    pub redactor: Arc<Redactor>,
}

impl Model {
    pub fn new(name: &str, provider: Provider, id: &str) -> Self {
        Self {
            name: name.to_owned(),
            provider,
            id: id.to_owned(),
            base_url: None,
            key: None,
            headers: Vec::new(),
            max_output_tokens: None,
            options: Map::new(),
            timeout: DEFAULT_TIMEOUT,
            prices: None,
            connector: Arc::new(Connector::new(Trust::default())),
            redactor: Arc::default(),
        }
    }

    /// People give a base URL with or without the API's version, and some give the whole endpoint.
    pub(crate) fn endpoint(&self, path: &[String]) -> Option<Url> {
        let mut url = self.base_url.clone()?;
        let given: Vec<_> =
            url.path_segments()?.filter(|it| !it.is_empty()).map(str::to_owned).collect();
        if given.ends_with(path) {
            return Some(url);
        }
        let is_version = |segment: &String| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let lacks_version = match self.provider {
            Provider::Anthropic | Provider::Gemini => !given.iter().any(is_version),
            Provider::OpenAi | Provider::OpenAiCompatible => given.is_empty(),
        };
        let is_alias = self.provider == Provider::Gemini && self.id.ends_with("-latest");
        let version = lacks_version.then_some(if is_alias { "v1beta" } else { "v1" });
        url.path_segments_mut().ok()?.pop_if_empty().extend(version).extend(path);
        Some(url)
    }
}
