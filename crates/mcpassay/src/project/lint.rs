//! The `lint` section of the project file.

use std::path::PathBuf;

use mcpassay_model::hosts::Host;
use serde_json::{Value, json};

use super::schema::{fields, text};
use super::sections::Loading;
use crate::files::{FileError, Node, Variables};

#[derive(Clone, Debug, Default)]
pub struct LintSection {
    pub hosts: Vec<&'static Host>,
    pub min_score: Option<u8>,
    pub max_tokens: Option<usize>,
    pub alias: Option<String>,
    pub package_dir: Option<PathBuf>,
}

pub(super) fn read(
    Loading { project, vars, .. }: &mut Loading,
    node: &Node,
) -> Result<(), FileError> {
    let section = node.fields(&["hosts", "min_score", "max_tokens", "alias", "package_dir"])?;
    let mut hosts = Vec::new();
    for item in section.items("hosts")? {
        hosts.push(
            Host::named(&vars.text(&item)?).ok_or_else(|| item.unknown("host", &Host::names()))?,
        );
    }
    let mut words = |key| section.get(key).map(|node| vars.text(&node)).transpose();
    let (alias, package_dir) = (words("alias")?, words("package_dir")?);
    let mut whole = |key, most| section.get(key).map(|node| number(vars, &node, most)).transpose();
    project.lint = LintSection {
        hosts,
        min_score: whole("min_score", 100)?.map(|score| score as u8),
        max_tokens: whole("max_tokens", 1_000_000_000)?,
        alias,
        package_dir: package_dir.map(|folder| project.folder().join(folder)),
    };
    Ok(())
}

fn number(vars: &mut Variables, node: &Node, most: usize) -> Result<usize, FileError> {
    let number = vars.text(node)?.parse().ok().filter(|number| *number <= most);
    number.ok_or_else(|| {
        node.error(format!("{} must be a whole number from 0 to {most}", node.name()))
    })
}

pub(super) fn schema() -> Value {
    let number = |description: &str| json!({"description": description, "type": ["integer", "string"], "minimum": 0});
    let mut min_score = number("The lowest publishability score that passes.");
    min_score["maximum"] = json!(100);
    let host = json!({"anyOf": [{"enum": Host::names()}, {"type": "string", "pattern": "\\$\\{"}]});
    fields(
        "What the lint gate demands.",
        json!({
            "hosts": {"description": "The hosts whose refusals are errors.", "type": ["array", "null"], "items": host},
            "min_score": min_score,
            "max_tokens": number("The most tokens that the tool definitions may take."),
            "alias": text("What users call the server in a host's config. Hosts put it before each tool's name."),
            "package_dir": text("The folder with the server's manifest, README and server.json."),
        }),
    )
}
