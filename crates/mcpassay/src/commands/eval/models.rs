//! From what the user calls a model to how it is reached.

use std::sync::Arc;

use mcpassay_agent::{Model, Provider};
use mcpassay_config::{Variables, suggest};
use mcpassay_model::{Redactor, text};
use mcpassay_wire::http::Connector;
use url::Url;

use super::options;
use crate::cli::CommandError;
use crate::cli::setup::Setup;
use crate::project::Project;

const NO_MODEL: &str = "no model to use
Give one as PROVIDER:MODEL, or name one under models in mcpassay.yaml:
  --model anthropic:MODEL    with ANTHROPIC_API_KEY set; openai and gemini work alike
  --model openai-compatible:MODEL --base-url http://127.0.0.1:11434/v1";

/// A model of the project, or `provider:model`; with no name, the project's first. The run learns
/// its secrets. A key that is missing is found out when the model is asked.
pub fn resolve(
    name: Option<&str>,
    base_url: Option<&Url>,
    project: Option<&Project>,
    setup: &Setup,
) -> Result<Model, CommandError> {
    let known = project.iter().flat_map(|project| &project.eval.models);
    let known: Vec<_> = known.map(|(name, _)| name.as_str()).collect();
    let name = name.or(known.first().copied()).ok_or_else(|| CommandError::usage(NO_MODEL))?;
    let mut vars = project.map_or_else(Variables::default, Project::scope);
    let mut model = match project.and_then(|project| project.eval.model(name, &mut vars)) {
        Some(model) => model?,
        None => Model { base_url: base_url.cloned(), ..spelled_out(name, &known)? },
    };
    fill_in(&mut model)?;

    setup.redactor.learn_late_with(|secrets| {
        model.base_url.iter().for_each(|url| secrets.learn_url(url));
        vars.used().iter().for_each(|(name, value)| secrets.learn_variable(name, value));
        model.headers.iter().for_each(|(name, value)| secrets.learn_header(name, value));
        model.key.iter().for_each(|key| secrets.learn(key));
    });
    // --insecure is about the server under test. A key goes only to a provider that proves itself.
    let mut trust = setup.trust.clone();
    trust.insecure = false;
    Ok(Model {
        connector: Arc::new(Connector::new(trust)),
        redactor: setup.redactor.clone(),
        ..model
    })
}

/// Has a run's redactor, which is shared already, mask what `secrets` finds in these texts.
pub(super) fn teach(redactor: &Redactor, secrets: &Redactor, texts: Vec<String>) {
    for text in texts {
        secrets.find(&text).into_iter().for_each(|secret| redactor.learn_late(&text[secret]));
    }
}

fn spelled_out(name: &str, known: &[&str]) -> Result<Model, CommandError> {
    let problem = match name.split_once(':').map(|(start, id)| (start, Provider::named(start), id))
    {
        Some((_, Some(provider), id)) if !id.trim().is_empty() => {
            return Ok(Model::new(name, provider, id));
        }
        Some((_, Some(_), _)) => "it has no model after the colon".to_owned(),
        Some((start, None, _)) => {
            format!("{} is no provider; {}", text::quote(start), suggest(start, &Provider::NAMES))
        }
        None if known.is_empty() => {
            format!("write PROVIDER:MODEL, with one of {}", Provider::NAMES.join(", "))
        }
        None => {
            format!("it is neither PROVIDER:MODEL nor in the project; {}", suggest(name, known))
        }
    };
    Err(CommandError::usage(format!("there is no model {}: {problem}", text::quote(name))))
}

/// Takes what is left out from the environment, as the vendors' own SDKs do.
fn fill_in(model: &mut Model) -> Result<(), CommandError> {
    let first_set = |names: &[&'static str]| {
        let value = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        names.iter().find_map(|name| Some((*name, value(name)?.trim().to_owned())))
    };
    let mut key_variables = model.provider.key_variables().to_vec();
    if let Some((name, url)) = first_set(model.provider.url_variables())
        && model.base_url.is_none()
    {
        let url =
            options::base_url(&url).map_err(|why| CommandError::usage(format!("{name}: {why}")))?;
        model.base_url = Some(url);
        // The user has paired these two.
        key_variables.extend((name == "OPENAI_BASE_URL").then_some("OPENAI_API_KEY"));
    }
    model.base_url = model.base_url.take().or_else(|| model.provider.default_url());
    if model.base_url.is_none() {
        return Err(CommandError::usage(format!(
            "the model {} has no base URL\nPass --base-url, set {}, or give the model a base_url in mcpassay.yaml.",
            model.name,
            model.provider.url_variables()[0],
        )));
    }
    let key = model.key.take().or_else(|| Some(first_set(&key_variables)?.1));
    model.key = key.filter(|key| !key.is_empty());
    Ok(())
}
