//! The project file, `mcpassay.yaml`.
//!
//! A key is a documented field of a struct, from which both the reader and the editor's schema derive.

pub mod entry;
mod examples;
mod fixtures;
mod limits;
pub mod models;
pub(crate) mod monitor;
pub mod oauth;
pub(crate) mod profiles;
mod rules;
pub mod schema;
mod servers;

use std::any::Any;
use std::collections::BTreeMap;
use std::mem::take;
use std::path::{Path, PathBuf};

use mcpassay_config::parsers::Unread;
use mcpassay_config::{
    Environment, FileError, Lazy, Mapping, Node, Parser, Sections, Variables, from_lookup, keys_of,
    parser, read_yaml, suggest,
};
use mcpassay_gates::eval::section::EvalSettings;
use mcpassay_mock::section;
use mcpassay_model::text::quote;
use mcpassay_model::{Limits, Severity};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::entry::ServerEntry;
pub use self::profiles::Profile;
pub use self::schema::json_schema;
use self::servers::Server;

const FORMAT: u64 = 1;
const FILE_NAMES: [&str; 2] = ["mcpassay.yaml", "mcpassay.yml"];

parser!(Format -> (), json!({"const": FORMAT}), |_, _| Ok(()));
parser!(Vars -> (), json!({"type": "object"}), |node, vars| vars.define(node));
parser!(FileName -> PathBuf, schema::string(), |node, vars| match vars.text(node)? {
    name if name.is_empty() => Err(node.expected("the name of a file")),
    name => Ok(entry::folder_of(node.path()).join(name)),
});

/// The servers that mcpassay tests, and how it tests them.
// The default is a project with no file. Keys are read in this order, so `vars` and `mocks`, which
// define variables, come before the keys that use them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Project {
    /// The version of this file's format.
    #[serde(rename = "format", with = "Format")]
    _format: (),
    /// Values for ${name}. They beat environment variables.
    #[serde(rename = "vars", with = "Vars")]
    _vars: (),
    /// Stubs for the HTTP APIs behind the server, by name.
    #[serde(with = "section::MockEntries")]
    pub mocks: section::MocksSection,
    /// The servers to test, by name. The first is the default.
    #[serde(with = "servers::Servers")]
    servers: Vec<Server>,
    tools: examples::Tools,
    prompts: examples::Prompts,
    resources: examples::Resources,
    /// What lets more conformance rules be tested.
    #[serde(with = "fixtures::FixturesSection")]
    pub fixtures: mcpassay_engine::Fixtures,
    /// Severities, by rule id or pattern.
    #[serde(rename = "rules", with = "Mapping::<Unread, rules::SeverityOrOff>")]
    rule_entries: Vec<(Node, Option<Severity>)>,
    /// How much a server may send: counts, or sizes such as 128MiB.
    #[serde(with = "limits::LimitsSection")]
    pub limits: Limits,
    /// The file of accepted findings. The default is mcpassay-accepted.yaml.
    #[serde(with = "FileName")]
    pub accepted: Option<PathBuf>,
    /// A file from `mcpassay rules --save`. Rules that are newer than it do not run.
    #[serde(with = "FileName")]
    pub rule_set: Option<PathBuf>,
    pub monitor: monitor::MonitorSection,
    /// Language models, by name. The first is the default.
    #[serde(with = "models::Models")]
    models: Vec<(String, models::ModelEntry)>,
    /// Profiles for --profile, by name: dev, ci, release, production, or new ones.
    #[serde(rename = "profiles")]
    _profiles: Option<Lazy<profiles::Profiles>>,

    #[serde(skip)]
    pub gates: GateSections,
    #[serde(skip)]
    pub eval: models::EvalSection,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub allow_tools: Vec<String>,
    #[serde(skip)]
    pub deny_tools: Vec<String>,
    #[serde(skip)]
    pub tool_examples: BTreeMap<String, Vec<Value>>,
    /// Objects whose values are all strings.
    #[serde(skip)]
    pub prompt_examples: BTreeMap<String, Vec<Value>>,
    #[serde(skip)]
    pub resource_examples: Vec<String>,
    /// By rule id or pattern. None is `off`.
    #[serde(skip)]
    pub rules: BTreeMap<String, Option<Severity>>,
    #[serde(skip)]
    pub profile: Profile,
    /// Every variable that was substituted outside `servers`.
    #[serde(skip)]
    pub variables: Vec<(String, String)>,
    #[serde(skip)]
    scope: Variables,
}

#[derive(Clone, Debug)]
pub struct GateSections(pub Sections);

impl Default for GateSections {
    fn default() -> Self {
        Self(Sections::defaults(mcpassay_gates::sections()))
    }
}

/// The mocks that a scenario may name.
pub fn mocks_of(project: Option<&Project>) -> Option<&mcpassay_mock::Mocks> {
    project.map(|project| &project.mocks.mocks)
}

/// Every key at the top of the file.
fn keys() -> Vec<&'static str> {
    let of_gates = mcpassay_gates::sections().map(|section| section.key);
    keys_of::<Project>().iter().copied().chain(of_gates).collect()
}

impl Project {
    /// The nearest project file in `from` or above it.
    pub fn find(from: &Path) -> Option<PathBuf> {
        let from = std::path::absolute(from).ok()?;
        let mut files =
            from.ancestors().flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
        // A broken link counts, so that it is reported instead of passed over for another project.
        files.find(|file| file.symlink_metadata().is_ok())
    }

    pub fn load(path: &Path, rule_ids: &[&str]) -> Result<Self, FileError> {
        Self::load_with(path, rule_ids, Environment::default())
    }

    pub fn load_with(
        path: &Path,
        rule_ids: &[&str],
        environment: Environment,
    ) -> Result<Self, FileError> {
        Self::load_under(None, path, rule_ids, environment)
    }

    /// As this profile has it.
    pub fn load_under(
        profile: Option<&str>,
        path: &Path,
        rule_ids: &[&str],
        environment: Environment,
    ) -> Result<Self, FileError> {
        Self::read(&read_yaml(path)?, profile, rule_ids, environment)
    }

    fn read(
        root: &Node,
        profile: Option<&str>,
        rule_ids: &[&str],
        environment: Environment,
    ) -> Result<Self, FileError> {
        root.document(FORMAT, &keys())?;
        let mut vars = Variables::new(environment);
        let (mut profile, entry) = profiles::choose(root, profile)?;
        let lookup = |key: &str| entry.as_ref().and_then(|it| it.node.get(key)).or(root.get(key));
        let mut project: Self = from_lookup(root, &mut vars, &lookup)?;
        project.gates =
            GateSections(Sections::read(mcpassay_gates::sections(), lookup, &mut vars)?);
        project.eval = project.section::<EvalSettings>().clone().into();
        for (key, severity) in take(&mut project.rule_entries) {
            project.rules.insert(rules::pattern(&key, rule_ids)?, severity);
        }
        let servers = project.servers.iter().map(|server| server.name.as_str());
        project.monitor.choose_servers(&servers.collect::<Vec<_>>(), &mut vars)?;
        project.eval.models = take(&mut project.models);
        if let Some(entry) = entry {
            entry.apply(&mut profile, &mut vars, rule_ids)?;
        }
        Ok(Self {
            path: root.path().to_owned(),
            allow_tools: take(&mut project.tools.allow),
            deny_tools: take(&mut project.tools.deny),
            tool_examples: project.tools.examples.drain(..).collect(),
            prompt_examples: project.prompts.examples.drain(..).collect(),
            resource_examples: take(&mut project.resources.examples),
            profile,
            variables: vars.used(),
            scope: vars,
            ..project
        })
    }

    /// A gate's own part of the file.
    pub fn section<T: Any>(&self) -> &T {
        self.gates.0.get()
    }

    /// Where the file's relative paths start.
    pub fn folder(&self) -> PathBuf {
        entry::folder_of(&self.path)
    }

    /// The project's `vars` over the environment, for expanding nodes later or in other files.
    pub fn scope(&self) -> Variables {
        self.scope.clone()
    }

    /// In the file's order.
    pub fn server_names(&self) -> Vec<&str> {
        self.servers.iter().map(|server| server.name.as_str()).collect()
    }

    /// The server of that name, or else the profile's or the first, with its variables filled in.
    pub fn server(&self, name: Option<&str>) -> Result<ServerEntry, FileError> {
        let Some(first) = self.servers.first() else {
            return Err(FileError::new(&self.path, "the project has no servers")
                .help("add one under `servers`, or name a target: a URL, or `-- COMMAND`"));
        };
        let name = name.or(self.profile.server.as_deref()).unwrap_or(&first.name);
        match self.servers.iter().find(|server| server.name == name) {
            Some(server) => server.resolve(&self.folder(), self.scope()),
            None => Err(first
                .key
                .error(format!("there is no server named {}", quote(name)))
                .help(suggest(name, &self.server_names()))),
        }
    }
}

#[cfg(test)]
mod tests;
