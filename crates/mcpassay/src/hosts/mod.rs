//! Taking a server from the config file of an MCP host. Nothing in such a file is ever run here.

mod choice;
mod config;
mod env_file;
mod expand;
mod interpret;

use std::path::Path;

use mcpassay_config::{Environment, FileError};

use crate::project::ServerEntry;

/// The server of that name, or else the only enabled one. `given` beats the environment.
pub fn server(
    path: &Path,
    name: Option<&str>,
    given: &[(String, String)],
) -> Result<ServerEntry, FileError> {
    let current = std::env::current_dir().unwrap_or_default();
    server_for(&User { environment: Environment::with(given), current: &current }, path, name)
}

/// Who asks, and from which folder.
struct User<'a> {
    environment: Environment,
    current: &'a Path,
}

impl User<'_> {
    fn home(&self) -> Option<String> {
        self.environment.get("HOME").or_else(|| self.environment.get("USERPROFILE"))
    }
}

fn server_for(user: &User, path: &Path, name: Option<&str>) -> Result<ServerEntry, FileError> {
    let config = config::Config::read(path, user)?;
    let chosen = choice::choose(&config, name, user.current)?;
    interpret::interpret(&config, &chosen, user)
}

#[cfg(test)]
mod tests;
