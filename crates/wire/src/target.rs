//! Where a server is, or how to start it.

use std::path::PathBuf;

use mcpassay_model::Transport;
use url::Url;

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
