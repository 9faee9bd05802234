//! Learning the secrets that a server is given, so that they can be masked.

use std::sync::Arc;

use mcpassay_model::Redactor;
use mcpassay_model::secrets::Masker;

use crate::cli::args::TargetArgs;
use crate::cli::target;
use crate::project::{Project, ServerEntry};

/// Learns every secret that the server could have been given, by us or by our own environment.
pub fn redactor(entry: &ServerEntry, args: &TargetArgs, project: Option<&Project>) -> Redactor {
    let mut redactor = Redactor::default();
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    redactor
        .learn_environment(std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))));
    for name in target::own_variables(project) {
        redactor.learn_named(&name, &std::env::var(&name).unwrap_or_default());
    }
    for (name, value) in target::variables(args).unwrap_or_default() {
        redactor.learn_given(&name, &value);
    }
    learn_server(&mut redactor, entry);
    let Some(project) = project else { return redactor };
    project.variables.iter().for_each(|(name, value)| redactor.learn_variable(name, value));
    project.fixtures.tokens.values().for_each(|token| redactor.learn_named("bearer", token));
    // A clone shares what is learned late.
    let mut masker = Masker::new(Arc::new(redactor.clone()));
    for example in project.tool_examples.values().chain(project.prompt_examples.values()).flatten()
    {
        masker.mask_message(&mut example.clone());
    }
    redactor
}

/// Learns the secrets in how one server is started or reached.
fn learn_server(redactor: &mut Redactor, entry: &ServerEntry) {
    entry.variables.iter().for_each(|(name, value)| redactor.learn_variable(name, value));
    entry.oauth.client_secret.iter().for_each(|secret| redactor.learn(secret));
    if let Some(launch) = entry.target.launch() {
        launch.env.iter().for_each(|(name, value)| redactor.learn_given(name, value));
        redactor.learn_command(&launch.program, &launch.args);
    }
    if let Some(endpoint) = entry.target.endpoint() {
        redactor.learn_url(&endpoint.url);
        endpoint.headers.iter().for_each(|(name, value)| redactor.learn_header(name, value));
    }
}
