//! Learning the secrets that a server is given, so that they can be masked.

use mcpassay_model::Redactor;

use crate::cli::args::TargetArgs;
use crate::project::{Project, ServerEntry};

/// Learns every secret that the server could have been given, by us or by our own environment.
pub fn redactor(entry: &ServerEntry, args: &TargetArgs, project: Option<&Project>) -> Redactor {
    let mut redactor = Redactor::default();
    for (name, value) in std::env::vars_os() {
        redactor.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    for (name, value) in project.into_iter().flat_map(|project| &project.variables) {
        redactor.learn_variable(name, value);
    }
    args.env
        .iter()
        .filter_map(|pair| pair.split_once('='))
        .for_each(|(name, value)| redactor.learn_variable(name, value));
    let tokens = project.into_iter().flat_map(|project| project.fixtures.tokens.values());
    tokens.for_each(|secret| redactor.learn(secret));
    learn_server(&mut redactor, entry);
    redactor
}

/// Learns the secrets in how one server is started or reached.
fn learn_server(redactor: &mut Redactor, entry: &ServerEntry) {
    let given = entry.target.launch().into_iter().flat_map(|launch| &launch.env);
    given.chain(&entry.variables).for_each(|(name, value)| redactor.learn_variable(name, value));
    entry.oauth.client_secret.iter().for_each(|secret| redactor.learn(secret));
    if let Some(launch) = entry.target.launch() {
        redactor.learn_arguments(&launch.args);
    }
    if let Some(endpoint) = entry.target.endpoint() {
        redactor.learn_url(&endpoint.url);
        endpoint.headers.iter().for_each(|(name, value)| redactor.learn_header(name, value));
    }
}
