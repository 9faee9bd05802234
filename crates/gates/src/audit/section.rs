//! The `audit` section of the project file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpassay_config::parsers::{FilePath, Unread, Whole, folder_of};
use mcpassay_config::schema::{choice, of, string};
use mcpassay_config::{FileError, Node, Parser, Variables, from_node, keys_of, parser};
use mcpassay_engine::Globs;
use mcpassay_model::audit::SignOff;
use mcpassay_source::Place;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Allowed, Permissions, without_dots};

/// The readiness checklist.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AuditSection {
    /// The server's source folder, if it is not the project's.
    #[serde(with = "FilePath")]
    pub source: Option<PathBuf>,
    /// The published package, to compare with the source.
    #[serde(with = "FilePath")]
    pub artifact: Option<PathBuf>,
    /// A shell command that rebuilds the package in a copy of the source.
    pub build: Option<String>,
    /// An export of OSV: a zip, a JSON file or a folder.
    #[serde(with = "FilePath")]
    pub advisories: Option<PathBuf>,
    /// The lowest level of the trust framework that passes.
    #[serde(with = "Whole::<u8, 1, 4>")]
    pub min_level: Option<u8>,
    #[serde(with = "Declared")]
    pub permissions: Option<Permissions>,
    /// Says that the server calls no other service.
    #[serde(rename = "upstream", with = "NoUpstream")]
    pub no_upstream: Option<Place>,
    /// The path of the health route.
    #[serde(with = "Route")]
    pub health: Option<String>,
    /// Manual items that a person has answered.
    #[serde(with = "SignOffs")]
    pub sign_offs: BTreeMap<u8, SignOff>,
}

/// All that the server may touch, as names or globs. `*` allows any, and a key left out allows nothing.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct PermissionLists {
    /// The hosts that it connects to.
    #[serde(with = "Vec::<Unread>")]
    hosts: Vec<Node>,
    /// The files and folders that it reads, besides its own.
    #[serde(with = "Vec::<Unread>")]
    read: Vec<Node>,
    /// The files and folders that it changes.
    #[serde(with = "Vec::<Unread>")]
    write: Vec<Node>,
    /// The programs that it runs.
    #[serde(with = "Vec::<Unread>")]
    programs: Vec<Node>,
}

/// A person's answer to a manual item.
#[derive(Deserialize, JsonSchema)]
struct SignOffEntry {
    /// The item's number.
    #[serde(with = "Whole::<u8, 1, 15>")]
    item: u8,
    /// Who answers for it.
    #[serde(with = "Words")]
    name: String,
    /// When, as 2026-03-31.
    #[serde(with = "Date")]
    date: String,
    /// The answer to the item's question.
    #[serde(with = "Words")]
    reason: String,
}

parser!(Declared -> Permissions, of::<PermissionLists>(), |node, vars| {
    permissions(node, &folder_of(node.path()), &mut |node| vars.text(node))
});
parser!(NoUpstream -> Place, choice(["none"]), |node, vars| no_upstream(node, &vars.text(node)?));
parser!(Route -> String, string(), |node, vars| {
    let path = Some(vars.text(node)?).filter(|path| path.starts_with('/'));
    path.ok_or_else(|| node.error("health must be a path that starts with /, such as /healthz"))
});
parser!(SignOffs -> BTreeMap<u8, SignOff>, of::<Vec<SignOffEntry>>(), |node, vars| {
    let mut sign_offs = BTreeMap::new();
    for entry in node.items()? {
        let SignOffEntry { item, name, date, reason } = from_node(&entry, vars)?;
        if sign_offs.insert(item, SignOff { name, date, reason }).is_some() {
            return Err(entry.error(format!("item {item} is signed off twice")));
        }
    }
    Ok(sign_offs)
});
parser!(Words -> String, string(), |node, vars| match vars.text(node)?.trim() {
    "" => Err(node.error(format!("a sign-off needs a {}", node.name()))),
    words => Ok(words.to_owned()),
});
parser!(Date -> String, string(), |node, vars| {
    let date = Words::read(node, vars)?;
    let parsed = humantime::parse_rfc3339(&format!("{date}T00:00:00Z")).map(|_| date);
    parsed.map_err(|_| node.error_showing("the date must be a real one, written as 2026-03-31"))
});

/// A scalar's text, with or without its variables filled in.
type PermissionText<'a> = &'a mut dyn FnMut(&Node) -> Result<String, FileError>;

/// What a server says of itself, which can run nothing and so may be read from a stranger's file too.
pub fn declarations(
    node: &Node,
    folder: &Path,
    spell: PermissionText,
) -> Result<AuditSection, FileError> {
    let section = node.fields(keys_of::<AuditSection>())?;
    let upstream = section.get("upstream").map(|node| no_upstream(&node, &spell(&node)?));
    let declared = section.get("permissions").map(|node| permissions(&node, folder, spell));
    Ok(AuditSection {
        no_upstream: upstream.transpose()?,
        permissions: declared.transpose()?,
        ..AuditSection::default()
    })
}

fn no_upstream(node: &Node, text: &str) -> Result<Place, FileError> {
    if text != "none" {
        let error = node.error("upstream can only be `none`");
        return Err(error.help("describe an upstream under `mocks`"));
    }
    Ok(place(node, "upstream: none"))
}

fn permissions(
    node: &Node,
    folder: &Path,
    spell: PermissionText,
) -> Result<Permissions, FileError> {
    let lists: PermissionLists = from_node(node, &mut Variables::default())?;
    let mut allowed =
        |items: &[Node], tidy: &dyn Fn(&Node, String) -> Result<String, FileError>| {
            let mut names = Vec::new();
            for item in items {
                let name = spell(item)?;
                Globs::new([&name]).map_err(|problem| item.error(problem))?;
                names.push(if name == "*" { name } else { tidy(item, name)? });
            }
            let is_any = names.iter().any(|name| name == "*");
            Ok::<_, FileError>(if is_any { Allowed::Any } else { Allowed::Only(names) })
        };
    let hosts = allowed(&lists.hosts, &|item, name| match name.contains('/') {
        true => Err(item.error("a host is a name such as api.example.com, not a URL")),
        false => Ok(name.to_lowercase()),
    })?;
    let read = allowed(&lists.read, &|_, name| Ok(absolute(folder, &name)))?;
    let write = allowed(&lists.write, &|_, name| Ok(absolute(folder, &name)))?;
    let programs = allowed(&lists.programs, &|_, name| Ok(name))?;
    // What may be written may be read.
    let read = if write == Allowed::Any { Allowed::Any } else { read };
    Ok(Permissions { hosts, read, write, programs, place: place(node, "") })
}

fn place(node: &Node, text: &str) -> Place {
    let file = node.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
    Place { file, line: Some(node.position().0), text: text.to_owned() }
}

fn absolute(folder: &Path, name: &str) -> String {
    let home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let path = std::path::absolute(home.unwrap_or_else(|| folder.join(name))).unwrap_or_default();
    without_dots(&path).display().to_string()
}
