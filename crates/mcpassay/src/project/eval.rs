//! The project file's keys for evals.

use std::path::{Path, PathBuf};

use mcpassay_agent::{Model, Prices, Provider};
use mcpassay_gates::eval::Profile;
use serde_json::{Value, json};

use super::entry;
use super::schema::{amount, fields, list, mapping, one_of, scalar, text};
use super::sections::{Loading, Section};
use super::servers::literal;
use crate::cli::args::duration;
use crate::commands::eval::options::{self, Options};
use crate::commands::eval::schema::names;
use crate::files::{Fields, FileError, Node, Variables};

pub(super) const SECTIONS: &[Section] = &[
    Section { key: "models", read: models, schema: models_schema },
    Section { key: "eval", read: eval, schema: eval_schema },
];

const MODEL_KEYS: [&str; 9] = [
    "provider",
    "model",
    "base_url",
    "api_key",
    "headers",
    "max_output_tokens",
    "timeout",
    "options",
    "prices",
];
const PRICE_KEYS: [&str; 3] = ["input", "cached_input", "output"];

#[derive(Clone, Debug, Default)]
pub struct EvalSection {
    /// By name. Their variables are filled in only when they are used, so no other command needs a key.
    pub models: Vec<(String, Fields)>,
    pub paths: Vec<PathBuf>,
    pub options: Options,
}

impl EvalSection {
    /// The model of that name as the file describes it, if there is one.
    pub fn model(&self, name: &str, vars: &mut Variables) -> Option<Result<Model, FileError>> {
        let (_, fields) = self.models.iter().find(|(each, _)| each == name)?;
        Some(model(name, fields, vars))
    }
}

fn models(loading: &mut Loading, node: &Node) -> Result<(), FileError> {
    for (name, model) in node.entries()? {
        let fields = model.fields(&MODEL_KEYS)?;
        fields.require("model")?.text()?;
        literal(Some(fields.require("provider")?), provider)?;
        literal(fields.get("base_url"), entry::url)?;
        fields.get("prices").map(|prices| prices.fields(&PRICE_KEYS)).transpose()?;
        loading.project.eval.models.push((name.text()?.to_owned(), fields));
    }
    Ok(())
}

fn provider(node: &Node, name: &str) -> Result<Provider, FileError> {
    Provider::named(name).ok_or_else(|| node.unknown("provider", &Provider::NAMES))
}

/// The value of a key, read as the flag of the same meaning is.
fn parsed<T>(
    node: Option<Node>,
    vars: &mut Variables,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, FileError> {
    let read = |node: Node| {
        let error = |problem| node.error_showing(format!("{}: {problem}", node.name()));
        parse(&vars.text(&node)?).map_err(error)
    };
    node.map(read).transpose()
}

fn model(name: &str, fields: &Fields, vars: &mut Variables) -> Result<Model, FileError> {
    let node = fields.require("provider")?;
    let provider = provider(&node, &vars.text(&node)?)?;
    let mut model = Model::new(name, provider, &vars.text(&fields.require("model")?)?);
    if let Some(node) = fields.get("base_url") {
        model.base_url = Some(entry::url(&node, &vars.text(&node)?)?);
    }
    if let Some(node) = fields.get("api_key") {
        model.key = Some(entry::header_value(&node, &vars.text(&node)?)?);
    }
    for (key, value) in fields.entries("headers")? {
        let value = entry::header_value(&value, &vars.text(&value)?)?;
        model.headers.push((entry::header_name(&key)?, value));
    }
    for (key, value) in fields.entries("options")? {
        model.options.insert(key.text()?.to_owned(), vars.json(&value)?);
    }
    model.max_output_tokens = parsed(fields.get("max_output_tokens"), vars, options::tokens)?;
    model.timeout = parsed(fields.get("timeout"), vars, duration)?.unwrap_or(model.timeout);
    if let Some(prices) = fields.get("prices") {
        let prices = prices.fields(&PRICE_KEYS)?;
        let input = parsed(Some(prices.require("input")?), vars, price)?.unwrap_or_default();
        model.prices = Some(Prices {
            input,
            cached_input: parsed(prices.get("cached_input"), vars, price)?.unwrap_or(input),
            output: parsed(Some(prices.require("output")?), vars, price)?.unwrap_or_default(),
        });
    }
    Ok(model)
}

fn price(text: &str) -> Result<f64, String> {
    let price = text.parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0);
    price.ok_or_else(|| "expected the price of a million tokens, such as 2.5".to_owned())
}

fn eval(loading: &mut Loading, node: &Node) -> Result<(), FileError> {
    let fields = node.fields(&names(&eval_schema()["properties"]))?;
    let (folder, vars) = (loading.project.folder(), &mut loading.vars);
    let mut words = |key| -> Result<Vec<_>, FileError> {
        fields.items(key)?.iter().map(|item| vars.text(item)).collect()
    };
    let (paths, models, attach) = (words("paths")?, words("models")?, words("attach")?);
    let section = &mut loading.project.eval;
    section.paths = paths.iter().map(|path| folder.join(Path::new(path))).collect();
    section.options = Options {
        models,
        attach,
        judge: fields.get("judge").map(|judge| vars.text(&judge)).transpose()?,
        host: parsed(fields.get("host"), vars, options::host)?,
        trials: parsed(fields.get("trials"), vars, options::count)?,
        jobs: parsed(fields.get("jobs"), vars, options::jobs)?,
        min_pass_rate: parsed(fields.get("min_pass_rate"), vars, crate::cli::values::share)?,
        max_turns: parsed(fields.get("max_turns"), vars, options::count)?,
        max_trial_tokens: parsed(fields.get("max_trial_tokens"), vars, options::tokens)?,
        max_trial_time: parsed(fields.get("max_trial_time"), vars, duration)?,
        replay: parsed(fields.get("replay"), vars, |path| Ok(PathBuf::from(path)))?
            .map(|path| folder.join(path)),
        ..Options::default()
    };
    Ok(())
}

fn models_schema() -> Value {
    let mut prices = fields(
        "The price of a million tokens, in any one currency.",
        json!({
            "input": amount("Of input."),
            "cached_input": amount("Of input read from the provider's cache. The default is that of input."),
            "output": amount("Of output, reasoning included."),
        }),
    );
    prices["required"] = json!(["input", "output"]);
    let mut model = fields(
        "A language model.",
        json!({
            "provider": one_of("The API that it speaks.", Provider::NAMES),
            "model": text("The provider's name for the model."),
            "base_url": text("Where that API is. The default is the vendor's own."),
            "api_key": text("As a rule ${NAME}. The default is the provider's usual variable."),
            "headers": mapping("Sent with every request.", scalar()),
            "max_output_tokens": amount("The most that one reply may take."),
            "timeout": text("For each request, such as 2m. The default is 10m."),
            "options": mapping("Merged into every request's body, such as temperature.", json!(true)),
            "prices": prices,
        }),
    );
    model["required"] = json!(["provider", "model"]);
    mapping("Language models, by name. The first is the default.", model)
}

fn eval_schema() -> Value {
    let words = |description| list(description, json!({"type": "string"}));
    fields(
        "How evals are run. Each key but paths is the default of a flag.",
        json!({
            "paths": words("Eval files and folders. The default is mcp-evals."),
            "models": words("The models to test: names from models, or provider:model."),
            "judge": text("The model that judges and suggests. The default is the first."),
            "host": one_of("The host to approximate.", Profile::names()),
            "attach": words("Servers to connect beside the one under test."),
            "trials": amount("How often to run each case on each model."),
            "jobs": amount("How many trials may run at once."),
            "min_pass_rate": amount("The share of a case's trials that must pass, from 0 to 1."),
            "max_turns": amount("Replies of the model to one turn of the user's."),
            "max_trial_tokens": amount("Tokens in one trial."),
            "max_trial_time": text("The length of one trial's conversation, such as 5m."),
            "replay": text("Replies to use in place of live models, unless a flag asks for those."),
        }),
    )
}
