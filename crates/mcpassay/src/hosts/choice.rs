//! Finding the servers in a host's file, and picking one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mcpassay_config::{FileError, Node, suggest};
use mcpassay_model::text::{nearest, quote};

use super::config::{Config, Dialect};

/// The keys that lead to a mapping of servers. No dialect means that it takes a closer look.
const PLACES: [(&[&str], Option<Dialect>); 9] = [
    (&["mcpServers"], None),
    (&["servers"], Some(Dialect::Braces)),
    (&["mcp_servers"], Some(Dialect::Literal)),
    (&["context_servers"], Some(Dialect::Literal)),
    (&["mcp", "servers"], Some(Dialect::Braces)),
    (&["mcp.servers"], Some(Dialect::Braces)),
    (&["settings", "mcp", "servers"], Some(Dialect::Braces)),
    (&["customizations", "vscode", "mcp", "servers"], Some(Dialect::Braces)),
    (&["mcp"], Some(Dialect::OpenCode)),
];
pub(super) const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];

#[derive(Clone)]
pub(super) struct Candidate {
    pub name: String,
    pub entry: Node,
    /// The mapping that holds the servers, and VS Code's `inputs` beside them.
    pub holder: Node,
    pub dialect: Dialect,
    /// The folder of a Claude Code project, for an entry in its local scope.
    pub project: Option<PathBuf>,
}

impl Candidate {
    pub fn is_enabled(&self) -> bool {
        let says = |key, word| self.entry.get(key).is_some_and(|node| node.scalar() == Some(word));
        !says("enabled", "false") && !says("disabled", "true")
    }

    /// Higher is nearer: other projects, then the user's scope, then the projects around `current`.
    fn nearness(&self, current: &Path) -> usize {
        match &self.project {
            Some(project) if current.starts_with(project) => 1 + project.components().count(),
            Some(_) => 0,
            None => 1,
        }
    }
}

pub(super) fn choose(
    config: &Config,
    name: Option<&str>,
    current: &Path,
) -> Result<Candidate, FileError> {
    let all = candidates(config)?;
    let names_of = |only_enabled: bool| {
        let mut seen = HashSet::new();
        let wanted = all.iter().filter(|candidate| !only_enabled || candidate.is_enabled());
        wanted.map(|candidate| &*candidate.name).filter(|name| seen.insert(*name)).collect()
    };
    let (names, enabled): (Vec<_>, Vec<_>) = (names_of(false), names_of(true));
    let fail =
        |message: String, help: String| FileError::new(config.root.path(), message).help(help);
    let name = match (name, &enabled[..], &names[..]) {
        (_, _, []) => return Err(no_servers(&config.root)),
        (Some(name), _, _) => name,
        (None, [only], _) | (None, [], [only]) => only,
        (None, _, _) => {
            let message = format!("the file has {} servers: {}", names.len(), names.join(", "));
            return Err(fail(message, "pass --server NAME to choose one".to_owned()));
        }
    };
    let named: Vec<_> = all.iter().filter(|candidate| candidate.name == name).collect();
    // Of equals the last wins, as it does in a host that meets a duplicate key.
    match named.iter().max_by_key(|candidate| candidate.nearness(current)) {
        None => {
            Err(fail(format!("there is no server named {}", quote(name)), suggest(name, &names)))
        }
        Some(chosen) if chosen.nearness(current) == 0 && named.len() > 1 => {
            let projects = named.iter().filter_map(|candidate| candidate.project.as_deref());
            let projects: Vec<_> = projects.map(Path::to_string_lossy).collect();
            let message =
                format!("{} is in several projects: {}", quote(name), projects.join(", "));
            Err(fail(message, "run mcpassay in the folder of the one that you mean".to_owned()))
        }
        Some(chosen) => Ok((*chosen).clone()),
    }
}

fn candidates(config: &Config) -> Result<Vec<Candidate>, FileError> {
    let root = &config.root;
    let mut found = Vec::new();
    let mut add =
        |holder: &Node, servers: &Node, dialect: Option<Dialect>, project: Option<&str>| {
            let entries = servers.entries().unwrap_or_default().into_iter();
            // Other values are notes, or settings that share the key `mcp`.
            for (key, entry) in entries.filter(|(_, entry)| entry.is_mapping()) {
                let name = key.scalar().unwrap_or_default().to_owned();
                if dialect == Some(Dialect::OpenCode) && !has_target(&entry) {
                    continue;
                }
                let dialect = dialect.unwrap_or_else(|| config.shared_dialect(&entry));
                let (holder, project) = (holder.clone(), project.map(PathBuf::from));
                found.push(Candidate { name, entry, holder, dialect, project });
            }
        };
    let mut misshapen = None;
    for (keys, dialect) in PLACES {
        let follow = |keys: &[&str]| keys.iter().try_fold(root.clone(), |node, key| node.get(key));
        if let (Some(holder), Some(servers)) = (follow(&keys[..keys.len() - 1]), follow(keys)) {
            // An OpenCode server may itself be named `servers`.
            if !has_target(&servers) || keys.len() == 1 {
                add(&holder, &servers, dialect, None);
            }
            misshapen = misshapen.or(servers.entries().err());
        }
    }
    let projects = root.get("projects").and_then(|projects| projects.entries().ok());
    for (folder, project) in projects.unwrap_or_default() {
        if let Some(servers) = project.get("mcpServers") {
            add(&project, &servers, Some(Dialect::Braces), folder.scalar());
        }
    }
    // The `.mcp.json` of a plugin may be the bare mapping of servers.
    let is_bare = |entries: Vec<(Node, Node)>| entries.iter().all(|(_, entry)| has_target(entry));
    if root.entries().is_ok_and(is_bare) {
        add(root, root, None, None);
    }
    match misshapen {
        Some(error) if found.is_empty() => Err(error),
        _ => Ok(found),
    }
}

fn has_target(entry: &Node) -> bool {
    let mut keys = URL_KEYS.into_iter().chain(["command"]);
    keys.any(|key| entry.get(key).is_some_and(|value| !value.is_mapping()))
}

fn no_servers(root: &Node) -> FileError {
    let top_keys = PLACES.map(|(keys, _)| keys[0]);
    let is_slip = |word: &str| {
        word.to_lowercase().contains("serv")
            && !top_keys.contains(&word)
            && nearest(word, top_keys).is_some()
    };
    let mut keys = root.entries().unwrap_or_default().into_iter().map(|(key, _)| key);
    match keys.find(|key| key.scalar().is_some_and(is_slip)) {
        Some(key) => key.unknown("key", &top_keys),
        None => FileError::new(root.path(), "the file has no MCP servers")
            .help("hosts list them by name under mcpServers, servers, mcp_servers, context_servers or mcp"),
    }
}
