//! The `security` section of the project file.

use std::path::PathBuf;

use mcpassay_gates::security::HostPattern;
use serde_json::{Value, json};
use url::Url;

use super::entry;
use super::schema::{fields, list, text};
use super::sections::{Loading, Section};
use crate::files::{FileError, Node};

pub(super) const SECTIONS: &[Section] = &[Section { key: "security", read, schema }];

#[derive(Clone, Debug, Default)]
pub struct SecuritySection {
    /// Each with its node, since only the gate needs it to exist.
    roots: Option<Vec<(PathBuf, Node)>>,
    pub hosts: Option<Vec<HostPattern>>,
    pub authorization_server: Option<Url>,
}

impl SecuritySection {
    /// `is_local` if the folders are on this machine, and so must exist.
    pub fn roots(&self, is_local: bool) -> Result<Option<Vec<PathBuf>>, FileError> {
        let check = |(folder, node): &(PathBuf, Node)| match is_local {
            true => entry::working_folder(node, folder.clone()),
            false => Ok(folder.clone()),
        };
        self.roots.as_ref().map(|roots| roots.iter().map(check).collect()).transpose()
    }
}

fn read(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let section = node.fields(&["roots", "hosts", "authorization_server"])?;
    let (mut roots, mut hosts) = (Vec::new(), Vec::new());
    for item in section.items("roots")? {
        let folder = project.folder().join(vars.text(&item)?);
        // The server may know it by its plain name, so links are resolved only to get rid of `..`.
        let has_steps_up = folder.components().any(|step| step == std::path::Component::ParentDir);
        roots.push((folder.canonicalize().ok().filter(|_| has_steps_up).unwrap_or(folder), item));
    }
    for item in section.items("hosts")? {
        hosts.push(HostPattern::parse(&vars.text(&item)?).ok_or_else(|| {
            item.error_showing("this is not a host")
                .help("write it with no scheme or path: api.example.com, \"*.example.com\" or localhost:8080")
        })?);
    }
    let issuer = section.get("authorization_server");
    project.security = SecuritySection {
        roots: section.get("roots").map(|_| roots),
        hosts: section.get("hosts").map(|_| hosts),
        authorization_server: issuer.map(|it| entry::url(&it, &vars.text(&it)?)).transpose()?,
    };
    Ok(())
}

fn schema() -> Value {
    let string = json!({"type": "string"});
    fields(
        "The bounds that the security gate holds the server to.",
        json!({
            "roots": list("The folders that the server keeps to. Temporary folders are made in and beside them.", string.clone()),
            "hosts": list("The hosts that it may reach, such as api.example.com, *.example.com or localhost:8080.", string),
            "authorization_server": text("The issuer URL of an authorization server that is yours to probe."),
        }),
    )
}
