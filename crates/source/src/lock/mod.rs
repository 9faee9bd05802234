//! The exact packages that a server is installed with.

mod node;
mod tables;

use std::collections::{HashMap, HashSet};

use crate::manifest::{Requirement, Subject, is_requirements, requirement_lines};
use crate::package::{Registry, parse_json, words};
use crate::tree::{File, Place, Role, Tree};
use crate::version::{Bound, bound};

#[derive(Clone, Debug)]
pub struct Locked {
    pub registry: Registry,
    pub name: String,
    pub version: String,
    /// As the lockfile writes it: `sha512-BASE64`, `sha256:HEX`, `h1:BASE64`.
    pub hash: Option<String>,
    /// Where it is fetched from, if the lockfile says.
    pub origin: Option<String>,
    /// The file that names it.
    pub file: String,
    needs: Vec<String>,
    /// A member of the same workspace.
    is_local: bool,
}

impl Locked {
    fn new(registry: Registry, file: &File, name: &str, version: &str) -> Self {
        Self {
            registry,
            name: registry.spelling(name),
            version: version.to_owned(),
            hash: None,
            origin: None,
            file: file.path.clone(),
            needs: Vec::new(),
            is_local: false,
        }
    }

    /// The line that gives its version, or else one that names it.
    pub fn place(&self, tree: &Tree) -> Place {
        let file = tree.get(&self.file).or(tree.above.iter().find(|it| it.path == self.file));
        let Some(file) = file else {
            return Place { file: self.file.clone(), line: None, text: String::new() };
        };
        let text = file.text();
        let is_entry = |at: &usize| {
            let near = &text[at + self.name.len()..];
            near.starts_with(['"', '@', '=', ' ', '/', '['])
                && text[..*at].chars().next_back().is_none_or(|c| "\"'/ \n\t".contains(c))
                && near.lines().take(2).any(|line| line.contains(&self.version))
        };
        let entries = || text.match_indices(&self.name).map(|(at, _)| at).filter(is_entry);
        let is_own = |at: &usize| !file.around(*at).1.contains(['^', '~']);
        entries()
            .find(is_own)
            .or_else(|| entries().next())
            .map_or_else(|| file.whole(), |at| file.at(at))
    }
}

/// How one ecosystem's requirements are locked.
pub struct Lock {
    pub registry: Registry,
    pub state: State,
}

pub enum State {
    Missing,
    Unreadable(Place, String),
    /// With the requirements that the lockfile lacks.
    Locked(Place, Vec<Requirement>),
}

#[derive(Default)]
pub struct Dependencies {
    /// One for each ecosystem in which something is required.
    pub locks: Vec<Lock>,
    /// What is installed for production, each once. With no lockfile, only what is pinned exactly.
    pub packages: Vec<Locked>,
    /// The names of the workspace's own packages, which no range lets in from outside.
    pub members: HashSet<String>,
}

impl Dependencies {
    pub fn read(tree: &Tree, subject: &Subject) -> Self {
        let mut all = Self::default();
        for description in subject.descriptions.iter().filter(|it| !it.requirements.is_empty()) {
            let Some(registry) = description.registry else { continue };
            let home = &description.file[..description.file.rfind('/').map_or(0, |it| it + 1)];
            let home = if home.ends_with(".dist-info/") { "" } else { home };
            let (state, packages) = resolve(tree, home, registry, &description.requirements);
            let (members, packages): (Vec<_>, Vec<_>) =
                packages.into_iter().partition(|it| it.is_local);
            all.members.extend(members.into_iter().map(|it| it.name));
            all.packages.extend(packages);
            all.locks.push(Lock { registry, state });
        }
        // A pyproject.toml and the requirements.txt beside it are one set of requirements.
        all.locks.dedup_by(|a, b| {
            let place = |lock: &Lock| match &lock.state {
                State::Missing => None,
                State::Unreadable(place, _) | State::Locked(place, _) => Some(place.file.clone()),
            };
            a.registry == b.registry && place(a) == place(b)
        });
        let key = |it: &Locked| (it.registry, it.name.clone(), it.version.clone());
        all.packages.sort_by_key(key);
        all.packages.dedup_by_key(|it| key(it));
        all
    }

    /// Whether [`packages`](Self::packages) is the whole tree.
    pub fn is_whole(&self) -> bool {
        self.locks.iter().all(|lock| matches!(lock.state, State::Locked(..)))
    }
}

fn resolve(
    tree: &Tree,
    home: &str,
    registry: Registry,
    wanted: &[Requirement],
) -> (State, Vec<Locked>) {
    let is_fetched = |it: &&Requirement| !it.range.contains(':');
    let mut candidates: Vec<_> = tree.upwards(home).collect();
    candidates.sort_by_key(|file| is_requirements(file));
    for file in candidates {
        let is_own = file.folder() == home;
        let packages = match parse(tree, file, registry) {
            Some(Ok(packages)) => packages,
            Some(Err(problem)) => return (State::Unreadable(file.whole(), problem), Vec::new()),
            None => continue,
        };
        let names: HashSet<_> = packages.iter().map(|it| it.name.as_str()).collect();
        let fetched = wanted.iter().filter(is_fetched);
        let lacking: Vec<_> =
            fetched.filter(|it| !names.contains(it.name.as_str())).cloned().collect();
        // A lockfile further up that lacks what is wanted belongs to some other package.
        if is_own || lacking.is_empty() {
            return (State::Locked(file.whole(), lacking), for_production(packages, wanted));
        }
    }
    let bundled = bundled(tree, registry);
    if let Some(first) = bundled.first() {
        let place =
            Place { file: first.file.clone(), line: None, text: "shipped inside".to_owned() };
        return (State::Locked(place, Vec::new()), bundled);
    }
    let exact = wanted.iter().filter(is_fetched).filter(|it| is_pinned(it));
    let pinned = exact.filter_map(|it| Some(pin(it, tree.get(&it.place.file)?)));
    (State::Missing, pinned.collect())
}

fn is_pinned(requirement: &Requirement) -> bool {
    bound(requirement.registry, &requirement.range) == Bound::Exact
}

fn pin(requirement: &Requirement, file: &File) -> Locked {
    let version = requirement.range.trim_start_matches(['=', ' ']);
    Locked::new(requirement.registry, file, &requirement.name, version)
}

/// None if the file is no lockfile of that ecosystem.
fn parse(tree: &Tree, file: &File, registry: Registry) -> Option<Result<Vec<Locked>, String>> {
    Some(match (registry, file.name()) {
        (Registry::Npm, "package-lock.json" | "npm-shrinkwrap.json") => node::npm(file),
        (Registry::Npm, "pnpm-lock.yaml") => node::pnpm(file),
        (Registry::Npm, "yarn.lock") => node::yarn(file),
        (Registry::Npm, "bun.lock") => node::bun(file),
        (Registry::Pypi, "uv.lock" | "poetry.lock" | "pdm.lock" | "pylock.toml")
        | (Registry::Cargo, "Cargo.lock") => tables::packages(file, registry),
        (Registry::Pypi, "Pipfile.lock") => tables::pipfile(file),
        (Registry::Go, "go.sum") => {
            let module = format!("{}go.mod", file.folder());
            Ok(tables::go(tree.get(&module)?, file))
        }
        (Registry::Pypi, _) if is_requirements(file) => {
            let lines = requirement_lines(file);
            let pins =
                lines.map(|(it, hash)| is_pinned(&it).then(|| Locked { hash, ..pin(&it, file) }));
            Ok(pins.collect::<Option<Vec<_>>>().filter(|pins| !pins.is_empty())?)
        }
        _ => return None,
    })
}

/// Those that the requirements lead to. Links go by name alone, which may keep a second version too.
fn for_production(packages: Vec<Locked>, wanted: &[Requirement]) -> Vec<Locked> {
    let mut needs: HashMap<&str, Vec<&str>> = HashMap::new();
    for package in &packages {
        needs.entry(&package.name).or_default().extend(package.needs.iter().map(String::as_str));
    }
    let mut reached = HashSet::new();
    let mut next: Vec<_> = wanted.iter().map(|it| it.name.as_str()).collect();
    while let Some(name) = next.pop() {
        if reached.insert(name.to_owned()) {
            next.extend(needs.get(name).into_iter().flatten());
        }
    }
    // Without links, nothing says what is only for development.
    let keeps_all = needs.values().all(Vec::is_empty)
        || wanted
            .iter()
            .any(|it| it.range.starts_with("workspace:") && !needs.contains_key(&*it.name));
    packages.into_iter().filter(|it| keeps_all || reached.contains(&it.name)).collect()
}

/// The libraries inside a bundle.
fn bundled(tree: &Tree, registry: Registry) -> Vec<Locked> {
    let vendored = tree.files.iter().filter(|file| file.role == Role::Vendored);
    let library = |file: &File| match registry {
        Registry::Npm if file.name() == "package.json" => {
            let json = parse_json(file.text()).ok()?;
            let name = words(&json["name"])
                .filter(|it| file.folder().ends_with(&format!("node_modules/{it}/")))?;
            Some(Locked::new(registry, file, name, words(&json["version"])?))
        }
        Registry::Pypi => {
            let stem = file.path.strip_suffix(".dist-info/METADATA")?.rsplit('/').next()?;
            let (name, version) = stem.split_once('-')?;
            Some(Locked::new(registry, file, name, version))
        }
        _ => None,
    };
    vendored.filter_map(library).collect()
}

/// The locked packages whose installed copy npm recorded with another hash. None if it recorded nothing.
pub fn installed_differently(tree: &Tree, home: &str, locked: &[Locked]) -> Option<Vec<String>> {
    let path = format!("{home}node_modules/.package-lock.json");
    let on_disk = tree.folder.as_ref()?.join(&path);
    let bytes = crate::tree::read_plain(
        &on_disk.canonicalize().ok().filter(|it| *it == on_disk)?,
        crate::tree::MAX_FILE_BYTES,
    )?;
    let content = crate::tree::Content::of(bytes);
    let installed = node::npm(&File { path, content, hash: None, role: Role::Vendored }).ok()?;
    let hashes: HashSet<_> = locked.iter().map(|it| (&it.name, &it.hash)).collect();
    let names: HashSet<_> = locked.iter().map(|it| &it.name).collect();
    let differs =
        |it: &&Locked| names.contains(&it.name) && !hashes.contains(&(&it.name, &it.hash));
    Some(installed.iter().filter(differs).map(|it| it.name.clone()).collect())
}
