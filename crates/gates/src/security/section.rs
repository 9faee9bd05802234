//! The `security` section of the project file.

use std::path::{Component, PathBuf};

use mcpassay_config::parsers::{FilePath, HttpUrl, working_folder};
use mcpassay_config::schema::string;
use mcpassay_config::{FileError, Node, Parser, parser};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::HostPattern;

/// The bounds that the security gate checks the server against.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecuritySection {
    /// The folders that the server keeps to. Temporary folders are made in and beside them.
    #[serde(with = "Vec::<Root>")]
    roots: Option<Vec<(PathBuf, Node)>>,
    /// The hosts that it may reach, such as api.example.com, *.example.com or localhost:8080.
    #[serde(with = "Vec::<AllowedHost>")]
    pub hosts: Option<Vec<HostPattern>>,
    /// The issuer URL of an authorization server that is yours to probe.
    #[serde(with = "HttpUrl")]
    pub authorization_server: Option<Url>,
}

impl SecuritySection {
    /// `is_local` if the folders are on this machine, and so must exist.
    pub fn roots(&self, is_local: bool) -> Result<Option<Vec<PathBuf>>, FileError> {
        let check = |(folder, node): &(PathBuf, Node)| match is_local {
            true => working_folder(node, folder.clone()),
            false => Ok(folder.clone()),
        };
        self.roots.as_ref().map(|roots| roots.iter().map(check).collect()).transpose()
    }
}

parser!(
    /// With its node, since only the gate needs it to exist.
    Root -> (PathBuf, Node), string(), |node, vars| {
        let folder = FilePath::read(node, vars)?;
        // The server may know it by its plain name, so links are resolved only to get rid of `..`.
        let has_steps_up = folder.components().any(|step| step == Component::ParentDir);
        Ok((folder.canonicalize().ok().filter(|_| has_steps_up).unwrap_or(folder), node.clone()))
    }
);
parser!(AllowedHost -> HostPattern, string(), |node, vars| {
    HostPattern::parse(&vars.text(node)?).ok_or_else(|| {
        node.error_showing("this is not a host")
            .help("write it with no scheme or path: api.example.com, \"*.example.com\" or localhost:8080")
    })
});
