//! The `lint` section of the project file.

use std::path::PathBuf;

use mcpassay_config::parsers::{FilePath, Whole};
use mcpassay_config::schema::choice;
use mcpassay_config::{Parser, parser};
use mcpassay_model::hosts::Host;
use schemars::JsonSchema;
use serde::Deserialize;

/// What the lint gate demands.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LintSection {
    /// The hosts whose rejections are errors.
    #[serde(with = "Vec::<HostName>")]
    pub hosts: Vec<&'static Host>,
    /// The lowest publishability score that passes.
    #[serde(with = "Whole::<u8, 0, 100>")]
    pub min_score: Option<u8>,
    /// The most tokens that the tool definitions may take.
    #[serde(with = "Whole::<usize, 0, 1_000_000_000>")]
    pub max_tokens: Option<usize>,
    /// What users call the server in a host's config. Hosts put it before each tool's name.
    pub alias: Option<String>,
    /// The folder with the server's manifest, README and server.json.
    #[serde(with = "FilePath")]
    pub package_dir: Option<PathBuf>,
}

parser!(HostName -> &'static Host, choice(Host::names()), |node, vars| {
    Host::named(&vars.text(node)?).ok_or_else(|| node.unknown("host", &Host::names()))
});
