//! Whether a target is one of the project's own servers, for which the project's permissions hold.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpassay_wire::http::is_loopback;
use mcpassay_wire::{Launch, Target};
use url::Url;

use crate::cli::args::TargetArgs;
use crate::cli::console;
use crate::project::Project;
use crate::project::ServerEntry;

/// Also gives `entry` the deny patterns of the project's entries for the same command or URL.
pub fn is_own_server(
    entry: &mut ServerEntry,
    args: &TargetArgs,
    project: Option<&Project>,
) -> bool {
    if args.url.is_none() && args.command.is_empty() && args.from.is_none() {
        return true;
    }
    let target = &entry.target;
    let Some(project) = project.filter(|project| !project.server_names().is_empty()) else {
        // A file that names no server is about the one on this machine, or the one named beside it.
        return args.config.is_some()
            || target.launch().is_some()
            || target.endpoint().is_some_and(|it| is_loopback(&it.url));
    };
    let mut is_own = false;
    for own in project.server_names().into_iter().filter_map(|name| project.server(Some(name)).ok())
    {
        if is_same_server(&own.target, target) {
            is_own |= has_variables_of(&own.target, target, project);
            entry.deny_patterns.extend(own.deny_patterns);
        }
    }
    is_own
}

/// With another database in a variable, the same program is another server.
fn has_variables_of(own: &Target, given: &Target, project: &Project) -> bool {
    let (Target::Stdio(own), Target::Stdio(given)) = (own, given) else { return true };
    let given = BTreeMap::from_iter(given.env.clone());
    let value = |name: &String| given.get(name).cloned().or_else(|| std::env::var(name).ok());
    let is_mocked = |name: &String| project.mocks.env.iter().any(|(mocked, _)| mocked == name);
    own.env.iter().all(|(name, own)| is_mocked(name) || value(name).as_ref() == Some(own))
}

/// The project without what it permits or reveals. What it forbids, and how it reports, stay.
pub fn without_permissions(project: &Project) -> Project {
    let mut bare = project.clone();
    bare.allow_tools.clear();
    bare.fixtures = Default::default();
    bare.tool_examples.clear();
    bare.prompt_examples.clear();
    bare.resource_examples.clear();
    let has_lost = |project: &Project| {
        !project.allow_tools.is_empty()
            || project.fixtures != bare.fixtures
            || !(project.tool_examples.is_empty()
                && project.prompt_examples.is_empty()
                && project.resource_examples.is_empty())
    };
    if has_lost(project) {
        console::warn_once(&format!(
            "{} does not name this server, so its tools.allow, examples and fixtures are not used. To use them, add the server under `servers`",
            project.path.display()
        ));
    }
    bare
}

fn is_same_server(own: &Target, given: &Target) -> bool {
    match (own, given) {
        (Target::Stdio(own), Target::Stdio(given)) => is_same_launch(own, given),
        (Target::Http { endpoint: own, .. }, Target::Http { endpoint: given, .. }) => {
            address_of(&own.url) == address_of(&given.url)
        }
        _ => false,
    }
}

/// `npm start` is another server in another folder.
fn is_same_launch(own: &Launch, given: &Launch) -> bool {
    let folder =
        |launch: &Launch| launch.cwd.as_deref().unwrap_or(Path::new(".")).canonicalize().ok();

    let command = command_of(own);
    let names_its_code = own.program.contains(['/', '\\'])
        || command[1..].iter().any(|word| word.is_absolute() && word.is_file());
    command == command_of(given) && (names_its_code || folder(own) == folder(given))
}

/// The words of a command, with each that names a file as that file's full path.
fn command_of(launch: &Launch) -> Vec<PathBuf> {
    let folder = launch.cwd.as_deref().unwrap_or(Path::new("."));
    let program = which::which(&launch.program).unwrap_or_else(|_| launch.program.clone().into());
    let words = [program].into_iter().chain(launch.args.iter().map(PathBuf::from));
    words.map(|word| folder.join(&word).canonicalize().unwrap_or(word)).collect()
}

/// `localhost` and `127.0.0.1` are one host, and a slash at the end changes nothing.
fn address_of(url: &Url) -> (&str, Option<&str>, Option<u16>, &str, Option<&str>) {
    let host = url.host_str().map(|host| if host == "localhost" { "127.0.0.1" } else { host });
    (url.scheme(), host, url.port_or_known_default(), url.path().trim_end_matches('/'), url.query())
}
