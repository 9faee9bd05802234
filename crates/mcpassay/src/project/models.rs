//! The `models` section of the project file.

use std::path::PathBuf;

use mcpassay_agent::{Model, Prices, Provider};
use mcpassay_config::parsers::{HeaderValue, Headers, HttpUrl, Json, Name, Seconds, Text};
use mcpassay_config::schema::{amount, choice};
use mcpassay_config::{Deferred, FileError, Lazy, Mapping, Struct, Variables, parser};
use mcpassay_gates::eval::section::{EvalSettings, Tokens};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::commands::eval::options::Options;

pub type Models = Mapping<Name, Struct<ModelEntry>>;

/// A language model.
// Its variables are filled in only when it is used, so no other command needs a key.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ModelEntry {
    /// The API that it speaks.
    provider: Deferred<ProviderName>,
    /// The provider's name for the model.
    model: Deferred<Text>,
    /// Where that API is. The default is the vendor's own.
    base_url: Option<Deferred<HttpUrl>>,
    /// As a rule ${NAME}. The default is the provider's usual variable.
    api_key: Option<Lazy<HeaderValue>>,
    /// Sent with every request.
    headers: Option<Lazy<Headers>>,
    /// The most that one reply may take.
    max_output_tokens: Option<Lazy<Tokens>>,
    /// For each request, such as 2m. The default is 10m.
    timeout: Option<Lazy<Seconds>>,
    /// Merged into every request's body, such as temperature.
    options: Option<Lazy<Mapping<Name, Json>>>,
    prices: Option<Deferred<Struct<PriceList>>>,
}

/// The price of a million tokens, in any one currency.
#[derive(Deserialize, JsonSchema)]
struct PriceList {
    /// Of input.
    input: Lazy<Price>,
    /// Of input read from the provider's cache. The default is that of input.
    cached_input: Option<Lazy<Price>>,
    /// Of output, reasoning included.
    output: Lazy<Price>,
}

parser!(ProviderName -> Provider, choice(Provider::NAMES), |node, vars| {
    Provider::named(&vars.text(node)?).ok_or_else(|| node.unknown("provider", &Provider::NAMES))
});
parser!(Price -> f64, amount(), flag = price);

impl ModelEntry {
    pub fn resolve(&self, name: &str, vars: &mut Variables) -> Result<Model, FileError> {
        let mut model = Model::new(name, self.provider.resolve(vars)?, &self.model.resolve(vars)?);
        model.base_url = vars.resolve(&self.base_url)?;
        model.key = vars.resolve(&self.api_key)?;
        model.headers = vars.resolve(&self.headers)?.unwrap_or_default();
        model.options.extend(vars.resolve(&self.options)?.unwrap_or_default());
        model.max_output_tokens = vars.resolve(&self.max_output_tokens)?;
        model.timeout = vars.resolve(&self.timeout)?.unwrap_or(model.timeout);
        if let Some(prices) = vars.resolve(&self.prices)? {
            let input = prices.input.resolve(vars)?;
            let cached_input = vars.resolve(&prices.cached_input)?.unwrap_or(input);
            model.prices =
                Some(Prices { input, cached_input, output: prices.output.resolve(vars)? });
        }
        Ok(model)
    }
}

fn price(text: &str) -> Result<f64, String> {
    let price = text.parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0);
    price.ok_or_else(|| "expected the price of a million tokens, such as 2.5".to_owned())
}

/// The `eval` and `models` sections, as the command takes them.
#[derive(Clone, Debug, Default)]
pub struct EvalSection {
    pub models: Vec<(String, ModelEntry)>,
    pub paths: Vec<PathBuf>,
    pub options: Options,
}

impl EvalSection {
    /// The model of that name as the file describes it, if there is one.
    pub fn model(&self, name: &str, vars: &mut Variables) -> Option<Result<Model, FileError>> {
        let (_, entry) = self.models.iter().find(|(each, _)| each == name)?;
        Some(entry.resolve(name, vars))
    }
}

impl From<EvalSettings> for EvalSection {
    fn from(settings: EvalSettings) -> Self {
        let options = Options {
            models: settings.models,
            judge: settings.judge,
            host: settings.host,
            attach: settings.attach,
            trials: settings.trials,
            jobs: settings.jobs,
            min_pass_rate: settings.min_pass_rate,
            max_turns: settings.max_turns,
            max_trial_tokens: settings.max_trial_tokens,
            max_trial_time: settings.max_trial_time,
            replay: settings.replay,
            ..Options::default()
        };
        Self { models: Vec::new(), paths: settings.paths, options }
    }
}
