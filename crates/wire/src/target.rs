//! Where a server is, or how to start it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use mcpassay_model::Transport;
use url::Url;

use crate::lock;

/// The variables of this process that hold its own keys. Like the environment, there is one for all runs.
static OWN_VARIABLES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Stdio(Launch),
    /// With a launch, we start the command, wait for the URL, test, and stop the command.
    Http {
        endpoint: Endpoint,
        launch: Option<Launch>,
    },
}

/// A program and its arguments. No shell is involved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    /// Added to the environment that the child inherits. A later entry beats an earlier one.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub url: Url,
    /// Sent with every request. A later entry beats an earlier one of the same name.
    pub headers: Vec<(String, String)>,
    /// `Http` or `Sse`; detected if none.
    pub transport: Option<Transport>,
}

/// Programs that only ask something else to run the server.
const LAUNCHERS: [&str; 7] =
    ["docker", "docker-compose", "podman", "nerdctl", "ssh", "kubectl", "wsl"];

impl Launch {
    /// The program's name, if it runs the server in a container or on another machine.
    pub fn launcher(&self) -> Option<&'static str> {
        let program = Path::new(&self.program).file_stem()?;
        LAUNCHERS.into_iter().find(|name| program == *name)
    }

    /// From now on, no server inherits these variables.
    pub fn withhold(names: impl IntoIterator<Item = String>) {
        lock(&OWN_VARIABLES).extend(names);
    }

    /// The variables of our environment that this server does not get.
    pub fn withheld(&self) -> Vec<String> {
        let is_passed_on = |name: &String| {
            // `docker run -e NAME` takes the value from its own environment.
            let is_named =
                |pair: &[String]| matches!(&*pair[0], "-e" | "--env") && pair[1] == *name;
            self.env.iter().any(|(given, _)| given == name) || self.args.windows(2).any(is_named)
        };
        let is_set = |name: &String| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        lock(&OWN_VARIABLES).iter().filter(|it| is_set(it) && !is_passed_on(it)).cloned().collect()
    }

    /// How to pass on a withheld variable that the server's words mention.
    pub fn withheld_help(&self, words: &str) -> Option<String> {
        let mut names = self.withheld();
        names.retain(|name| words.contains(name));
        withheld_help(&names)
    }
}

pub(crate) fn withheld_help(names: &[String]) -> Option<String> {
    let (first, all) = (names.first()?, names.join(", "));
    Some(format!(
        "mcpassay keeps its own keys from the server, so the server did not get {all}. If it needs one, pass --env {first}, or set it under env in mcpassay.yaml."
    ))
}

impl Target {
    pub fn launch(&self) -> Option<&Launch> {
        match self {
            Self::Stdio(launch) => Some(launch),
            Self::Http { launch, .. } => launch.as_ref(),
        }
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        match self {
            Self::Stdio(_) => None,
            Self::Http { endpoint, .. } => Some(endpoint),
        }
    }
}
