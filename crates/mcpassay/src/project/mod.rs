//! The project file, `mcpassay.yaml`.
//!
//! A new top-level key is one more entry in a `SECTIONS` table.

mod adoption;
pub(crate) mod audit;
pub(crate) mod canary;
pub(crate) mod diff;
pub(crate) mod entry;
pub(crate) mod eval;
mod fixtures;
pub(crate) mod latency;
mod lint;
pub(crate) mod load;
pub(crate) mod mocks;
pub(crate) mod monitor;
pub(crate) mod oauth;
pub(crate) mod profiles;
pub(crate) mod scenarios;
pub(crate) mod schema;
mod sections;
pub(crate) mod security;
mod servers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpassay_model::text::quote;
use mcpassay_model::{Limits, Severity};
use serde_json::Value;

pub use entry::ServerEntry;
pub use profiles::Profile;
pub use schema::json_schema;

use crate::files::{Environment, FileError, Node, Variables, read_yaml, suggest};
use sections::Loading;
use servers::Server;

const FORMAT: u64 = 1;
const FILE_NAMES: [&str; 2] = ["mcpassay.yaml", "mcpassay.yml"];

/// The default is a project with no file.
#[derive(Clone, Debug, Default)]
pub struct Project {
    pub path: PathBuf,
    pub allow_tools: Vec<String>,
    pub deny_tools: Vec<String>,
    pub tool_examples: BTreeMap<String, Vec<Value>>,
    /// Objects whose values are all strings.
    pub prompt_examples: BTreeMap<String, Vec<Value>>,
    pub resource_examples: Vec<String>,
    /// By rule id or pattern. None is `off`.
    pub rules: BTreeMap<String, Option<Severity>>,
    pub limits: Limits,
    pub fixtures: mcpassay_gates::Fixtures,
    pub profile: Profile,
    pub accepted: Option<PathBuf>,
    pub rule_set: Option<PathBuf>,
    pub fuzz: mcpassay_gates::Budget,
    pub lint: lint::LintSection,
    pub security: security::SecuritySection,
    pub scenarios: scenarios::ScenariosSection,
    pub mocks: mocks::MocksSection,
    pub load: load::LoadSection,
    pub diff: diff::DiffSection,
    pub latency: latency::LatencySection,
    pub canary: canary::CanarySection,
    pub monitor: monitor::MonitorSection,
    pub eval: eval::EvalSection,
    pub audit: audit::AuditSection,

    /// Every variable that was substituted outside `servers`.
    pub variables: Vec<(String, String)>,
    servers: Vec<Server>,
    scope: Variables,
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
        let keys = sections::all().map(|section| section.key).chain(["format", profiles::KEY]);
        let fields = root.document(FORMAT, &keys.collect::<Vec<_>>())?;
        let (profile, overlay) = profiles::choose(root, profile)?;
        let project = Self { path: root.path().to_owned(), profile, ..Self::default() };
        let mut loading = Loading { project, vars: Variables::new(environment), rule_ids };
        for section in sections::all() {
            let replacement = overlay.as_ref().and_then(|overlay| overlay.get(section.key));
            if let Some(node) = replacement.or_else(|| fields.get(section.key)) {
                (section.read)(&mut loading, &node)?;
            }
        }
        if let Some(overlay) = &overlay {
            profiles::read(&mut loading, overlay)?;
        }
        Ok(Self { variables: loading.vars.used(), scope: loading.vars, ..loading.project })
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
