//! What a tree says about the server in it: its name, its makers and what it depends on.

mod formats;
mod python;

use serde_json::Value;

pub(crate) use self::formats::go_requirements;
pub(crate) use self::python::{is_requirements, requirement_lines};
use crate::git::web_address;
use crate::package::{Registry, parse_json, words};
use crate::pattern::Pattern;
use crate::tree::{File, Place, Role, Tree};

const MAX_REQUIREMENTS: usize = 2000;

static SDK: Pattern = Pattern::new(concat!(
    r"\A(@modelcontextprotocol/(sdk|server|core|node)|mcp|fastmcp|mcp-framework|xmcp|rmcp|pmcp|rust-mcp-sdk",
    r"|github\.com/(modelcontextprotocol/go-sdk|mark3labs/mcp-go|metoro-io/mcp-golang))\z",
));
static COPYRIGHT: Pattern = Pattern::new(
    r"(?i)^\s*copyright (?:\(c\) |\xC2\xA9 )?\d{4}[-\d, ]*(?:present,? )?([^\n<\[]{2,80})",
);

/// A value, and where it is stated.
#[derive(Clone, Debug)]
pub struct Stated {
    pub value: String,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Requirement {
    pub registry: Registry,
    /// In the registry's own spelling.
    pub name: String,
    pub range: String,
    pub place: Place,
}

impl Requirement {
    pub fn is_sdk(&self) -> bool {
        SDK.is_match(&self.name)
    }
}

/// What one file says.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub file: String,
    /// None for a bundle's manifest and for `server.json`.
    pub registry: Option<Registry>,
    pub name: Option<String>,
    pub version: Option<Stated>,
    /// Whether the build takes the version from elsewhere, such as a tag.
    pub has_derived_version: bool,
    pub repository: Option<Stated>,
    pub publisher: Option<Stated>,
    pub licence: Option<Stated>,
    /// Those needed at run time.
    pub requirements: Vec<Requirement>,
    /// The whole file, if it is JSON or TOML.
    pub json: Value,
}

/// The package that is being audited.
#[derive(Default)]
pub struct Subject {
    /// Its folder within the tree: empty, or ending in `/`.
    pub home: String,
    /// The language's own manifests come first.
    pub descriptions: Vec<Description>,
    /// Manifests that could not be read, and why.
    pub unreadable: Vec<(Place, String)>,
    /// The folders of a monorepo's servers, if it has several and none was singled out.
    pub servers: Vec<String>,
    pub repository: Option<Stated>,
    pub publisher: Option<Stated>,
    pub licence: Option<Stated>,
}

impl Subject {
    /// `script` is the path, within the tree, of the file that the running server was started from.
    pub fn find(tree: &Tree, script: Option<&str>) -> Self {
        let mut subject = Self::default();
        let mut all = Vec::new();
        let is_own = |file: &&File| !matches!(file.role, Role::Vendored | Role::Test | Role::Aside);
        for file in tree.files.iter().filter(is_own) {
            match formats::describe(tree, file) {
                Some(Ok(description)) => all.push((home_of(file), description)),
                Some(Err(problem)) => {
                    subject.unreadable.push((problem_place(file, &problem), problem))
                }
                None => {}
            }
        }
        let homes = |wanted: fn(&Description) -> bool| {
            let mut homes: Vec<_> = all.iter().filter(|it| wanted(&it.1)).map(|it| it.0).collect();
            homes.sort_unstable();
            homes.dedup();
            homes
        };
        let mut servers = homes(|it| it.requirements.iter().any(Requirement::is_sdk));
        if servers.is_empty() {
            let named = homes(|it| it.name.is_some() && !it.is_workspace());
            servers = if named.contains(&"") { vec![""] } else { named };
        }
        let holder = servers.iter().filter(|home| script.is_some_and(|it| it.starts_with(**home)));
        subject.home = match (holder.max_by_key(|home| home.len()), servers.as_slice()) {
            (Some(home), _) | (None, [home]) => (*home).to_owned(),
            _ => String::new(),
        };
        if subject.home.is_empty() && servers.len() > 1 && !servers.contains(&"") {
            subject.servers = servers.iter().map(|home| (*home).to_owned()).collect();
        }
        // npm lets a workspace's member be required as `*`.
        let members: Vec<_> = all.iter().filter_map(|it| it.1.name.clone()).collect();
        let requirements = all.iter_mut().flat_map(|it| &mut it.1.requirements);
        for requirement in requirements.filter(|it| it.range == "*" && members.contains(&it.name)) {
            requirement.range = "workspace:*".to_owned();
        }
        let is_kept =
            |home: &str| home == subject.home || subject.servers.iter().any(|it| it == home);
        let has_none = all.is_empty();
        subject.unreadable.retain(|(place, _)| {
            has_none || is_kept(&place.file[..place.file.rfind('/').map_or(0, |it| it + 1)])
        });
        subject.descriptions = all.into_iter().filter(|it| is_kept(it.0)).map(|it| it.1).collect();
        subject.descriptions.sort_by_key(|it| {
            let has_sdk = it.requirements.iter().any(Requirement::is_sdk);
            let is_member = it.file.trim_start_matches(&subject.home).contains('/')
                && !subject.servers.is_empty();
            (it.registry.is_none(), is_member, it.name.is_none(), !has_sdk)
        });
        subject.identify(tree);
        subject
    }

    pub fn main(&self) -> Option<&Description> {
        self.descriptions.first()
    }

    pub fn name(&self) -> Option<&str> {
        self.descriptions.iter().find_map(|it| it.name.as_deref())
    }

    pub fn version(&self) -> Option<&Stated> {
        self.versions().next()
    }

    /// One that a release's tooling has yet to fill in, such as `${VERSION}`, is none.
    pub fn versions(&self) -> impl Iterator<Item = &Stated> {
        let stated = self.descriptions.iter().filter_map(|it| it.version.as_ref());
        stated.filter(|it| !it.value.contains(['$', '{']))
    }

    /// The `manifest.json` of an MCP bundle.
    pub fn bundle(&self) -> Option<&Description> {
        self.descriptions.iter().find(|it| it.file.ends_with("manifest.json"))
    }

    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.descriptions.iter().flat_map(|it| &it.requirements)
    }

    /// From the manifests, else from a monorepo's own, the licence file and Git.
    fn identify(&mut self, tree: &Tree) {
        let outer = tree.upwards(&self.home).filter(|file| file.folder() != self.home);
        let outer: Vec<_> = outer.filter_map(|file| formats::describe(tree, file)?.ok()).collect();
        let first = |field: fn(&Description) -> &Option<Stated>| {
            self.descriptions.iter().chain(&outer).find_map(|it| field(it).clone())
        };
        let in_wheel = tree.files.iter().filter(|file| file.folder().contains(".dist-info/"));
        let licence_file = tree.upwards(&self.home).chain(in_wheel).find(|file| {
            file.is_named(&["licen", "copying", "unlicense"])
                && !matches!(file.role, Role::Code | Role::Vendored)
                && !file.text().trim().is_empty()
        });
        let holder = licence_file.and_then(|file| {
            let hit =
                COPYRIGHT.first(file.text()).filter(|it| !it.value().contains("Free Software"))?;
            Some(Stated {
                value: hit.value().trim().to_owned(),
                place: file.at(hit.range(1).start),
            })
        });
        let remote =
            tree.repository.as_ref().and_then(|it| it.remote.clone()).map(|value| Stated {
                place: Place { file: ".git/config".to_owned(), line: None, text: value.clone() },
                value,
            });
        let repository = first(|it| &it.repository).or(remote);
        let owner = repository.as_ref().and_then(|it| {
            let (forge, owner) = forge_and_owner(&it.value)?;
            Some(Stated { value: format!("{owner} on {forge}"), place: it.place.clone() })
        });
        let publisher = first(|it| &it.publisher).or(holder).or(owner);
        let licence = first(|it| &it.licence).or(licence_file.map(|file| Stated {
            value: format!("as in {}", file.name()),
            place: file.at(file.text().len() - file.text().trim_start().len()),
        }));
        (self.repository, self.publisher, self.licence) = (repository, publisher, licence);
    }
}

impl Description {
    fn new(file: &File, registry: Option<Registry>) -> Self {
        Self { file: file.path.clone(), registry, ..Self::default() }
    }

    pub fn is_workspace(&self) -> bool {
        self.json.get("workspaces").is_some()
    }
}

/// The host and the account of a repository on a well-known forge.
pub fn forge_and_owner(address: &str) -> Option<(String, String)> {
    let forges = ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht"];
    let address = web_address(address)?;
    let mut steps = address.split('/').skip(2);
    let host =
        steps.next().map(|it| it.trim_start_matches("www.")).filter(|it| forges.contains(it))?;
    Some((host.to_owned(), steps.next().filter(|_| steps.next().is_some())?.to_owned()))
}

fn home_of(file: &File) -> &str {
    if file.is_python_metadata() { "" } else { file.folder() }
}

fn problem_place(file: &File, problem: &str) -> Place {
    let digits = problem.rsplit_once(" at line ").and_then(|(_, rest)| rest.split(' ').next());
    Place { line: digits.and_then(|it| it.parse().ok()), ..file.whole() }
}

fn object(file: &File) -> Result<Value, String> {
    let json = parse_json(file.text())?;
    if json.is_object() { Ok(json) } else { Err("the file is not a JSON object".to_owned()) }
}

/// A string, the `name`, `url`, `text` or `type` of an object, or the first of a list of those.
fn stated(file: &File, key: &str, value: &Value) -> Option<Stated> {
    let value = value.get(0).unwrap_or(value);
    let inner = || ["name", "type", "url", "text", "email", "file"].map(|it| words(&value[it]));
    let is_address = matches!(key, "repository" | "bugs");
    let found = words(value).or(words(&value["url"]).filter(|_| is_address));
    let found = found.or_else(|| inner().into_iter().flatten().next().filter(|_| !is_address))?;
    Some(Stated { value: found.lines().next()?.to_owned(), place: file.key(key) })
}
