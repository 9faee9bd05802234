//! The project file's keys for audit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpassay_gates::Globs;
use mcpassay_gates::audit::{Allowed, Permissions, without_dots};
use mcpassay_model::audit::SignOff;
use mcpassay_source::Place;
use serde_json::{Value, json};

use super::schema::{fields, list, one_of, text};
use super::sections::{Loading, Section};
use crate::files::{FileError, Node, Variables};

pub(super) const SECTIONS: &[Section] = &[Section { key: "audit", read, schema }];

const KEYS: [&str; 9] = [
    "source",
    "artifact",
    "build",
    "advisories",
    "min_level",
    "permissions",
    "upstream",
    "health",
    "sign_offs",
];

#[derive(Clone, Debug, Default)]
pub struct AuditSection {
    pub source: Option<PathBuf>,
    pub artifact: Option<PathBuf>,
    pub build: Option<String>,
    pub advisories: Option<PathBuf>,
    pub min_level: Option<u8>,
    pub permissions: Option<Permissions>,
    pub no_upstream: Option<Place>,
    pub health: Option<String>,
    pub sign_offs: BTreeMap<u8, SignOff>,
}

/// A scalar's text, with or without its variables filled in.
type Spell<'a> = &'a mut dyn FnMut(&Node) -> Result<String, FileError>;

fn read(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let (section, folder) = (node.fields(&KEYS)?, project.folder());
    let declared = declarations(node, &folder, &mut |node| vars.text(node))?;
    let mut words = |key| section.get(key).map(|node| vars.text(&node)).transpose();
    let mut path = |key| Ok::<_, FileError>(words(key)?.map(|path| folder.join(path)));
    let (source, artifact, advisories) = (path("source")?, path("artifact")?, path("advisories")?);
    let (build, health) = (words("build")?, words("health")?);
    if let Some(node) =
        section.get("health").filter(|_| health.as_ref().is_some_and(|it| !it.starts_with('/')))
    {
        return Err(node.error("health must be a path that starts with /, such as /healthz"));
    }
    let min_level = section.get("min_level").map(|node| number(vars, &node, 4)).transpose()?;
    let mut sign_offs = BTreeMap::new();
    for entry in section.items("sign_offs")? {
        let (item, sign_off) = sign_off(vars, &entry)?;
        if sign_offs.insert(item, sign_off).is_some() {
            return Err(entry.error(format!("item {item} is signed off twice")));
        }
    }
    project.audit = AuditSection {
        source,
        artifact,
        build,
        advisories,
        min_level,
        health,
        sign_offs,
        ..declared
    };
    Ok(())
}

/// What a server says of itself, which can run nothing and so may be read from a stranger's file too.
pub fn declarations(node: &Node, folder: &Path, spell: Spell) -> Result<AuditSection, FileError> {
    let section = node.fields(&KEYS)?;
    let place = |node: &Node| {
        let file = node.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        Place { file, line: Some(node.position().0), text: String::new() }
    };
    let mut declared = AuditSection::default();
    if let Some(node) = section.get("upstream") {
        if spell(&node)? != "none" {
            return Err(node
                .error("upstream can only be `none`")
                .help("describe an upstream under `mocks`"));
        }
        declared.no_upstream = Some(Place { text: "upstream: none".to_owned(), ..place(&node) });
    }
    if let Some(node) = section.get("permissions") {
        let kinds = node.fields(&["hosts", "read", "write", "programs"])?;
        let mut allowed = |key: &str| {
            let mut names = Vec::new();
            for item in kinds.items(key)? {
                let name = spell(&item)?;
                Globs::new([&name]).map_err(|problem| item.error(problem))?;
                if key == "hosts" && name.contains('/') {
                    return Err(item.error("a host is a name such as api.example.com, not a URL"));
                }
                names.push(match key {
                    "read" | "write" if name != "*" => absolute(folder, &name),
                    "hosts" => name.to_lowercase(),
                    _ => name,
                });
            }
            Ok(if names.iter().any(|name| name == "*") {
                Allowed::Any
            } else {
                Allowed::Only(names)
            })
        };
        let (hosts, read, write) = (allowed("hosts")?, allowed("read")?, allowed("write")?);
        let programs = allowed("programs")?;
        // What may be written may be read.
        let read = if write == Allowed::Any { Allowed::Any } else { read };
        declared.permissions =
            Some(Permissions { hosts, read, write, programs, place: place(&node) });
    }
    Ok(declared)
}

fn absolute(folder: &Path, name: &str) -> String {
    let home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let path = std::path::absolute(home.unwrap_or_else(|| folder.join(name))).unwrap_or_default();
    without_dots(&path).display().to_string()
}

fn number(vars: &mut Variables, node: &Node, most: u8) -> Result<u8, FileError> {
    let number = vars.text(node)?.parse().ok().filter(|number| (1..=most).contains(number));
    number.ok_or_else(|| {
        node.error(format!("{} must be a whole number from 1 to {most}", node.name()))
    })
}

fn sign_off(vars: &mut Variables, node: &Node) -> Result<(u8, SignOff), FileError> {
    let entry = node.fields(&["item", "name", "date", "reason"])?;
    let item = number(vars, &entry.require("item")?, 15)?;
    let mut words = |key| {
        let node = entry.require(key)?;
        let words = vars.text(&node)?.trim().to_owned();
        if words.is_empty() {
            Err(node.error(format!("a sign-off needs a {key}")))
        } else {
            Ok(words)
        }
    };
    let (name, date, reason) = (words("name")?, words("date")?, words("reason")?);
    if humantime::parse_rfc3339(&format!("{date}T00:00:00Z")).is_err() {
        return Err(entry
            .require("date")?
            .error_showing("the date must be a real one, written as 2026-03-31"));
    }
    Ok((item, SignOff { name, date, reason }))
}

fn schema() -> Value {
    let number = |description: &str, most: u8| json!({"description": description, "type": ["integer", "string"], "minimum": 1, "maximum": most});
    let names = |description| list(description, text("A name or a glob. `*` alone allows any."));
    let mut sign_off = fields(
        "A person's answer to a manual item.",
        json!({
            "item": number("The item's number.", 15),
            "name": text("Who answers for it."),
            "date": text("When, as 2026-03-31."),
            "reason": text("The answer to the item's question."),
        }),
    );
    sign_off["required"] = json!(["item", "name", "date", "reason"]);
    let permissions = json!({
        "hosts": names("The hosts that it connects to."),
        "read": names("The files and folders that it reads, besides its own."),
        "write": names("The files and folders that it changes."),
        "programs": names("The programs that it runs."),
    });
    fields(
        "The readiness checklist.",
        json!({
            "source": text("The server's source folder, if it is not the project's."),
            "artifact": text("The published package, to compare with the source."),
            "build": text("A shell command that rebuilds the package in a copy of the source."),
            "advisories": text("An export of OSV: a zip, a JSON file or a folder."),
            "min_level": number("The lowest level of the trust framework that passes.", 4),
            "permissions": fields("All that the server may touch. A key that is left out allows nothing.", permissions),
            "upstream": one_of("Says that the server calls no other service.", ["none"]),
            "health": text("The path of the health route."),
            "sign_offs": list("Manual items that a person has answered.", sign_off),
        }),
    )
}
