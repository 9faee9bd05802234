//! Running mcpassay and the servers that it is tested against.

mod journal;
mod output;
pub mod outside;
mod server;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use journal::Journal;
pub use output::RunOutput;
pub use server::TestServer;
use tempfile::TempDir;

pub const MCPASSAY: &str = env!("CARGO_BIN_EXE_mcpassay");

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The testbed's binary, which `--workspace` builds beside ours.
pub fn testbed() -> String {
    let path = Path::new(MCPASSAY)
        .with_file_name(format!("mcpassay-testbed{}", std::env::consts::EXE_SUFFIX));
    assert!(
        path.exists(),
        "{} is missing: run scripts/test, or pass --workspace to cargo",
        path.display()
    );
    path.to_str().unwrap().to_owned()
}

/// A command with nothing of our environment but `PATH`.
pub fn bare(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", home);
    command.current_dir(home).stdin(Stdio::null());
    command
}

/// An empty folder in which a user runs mcpassay. It is also that user's home.
pub struct TestDir(TempDir);

impl TestDir {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = bare(MCPASSAY, self.0.path());
        command.args(args);
        command
    }

    /// A script for bash, which finds mcpassay on its `PATH`.
    pub fn shell(&self, script: &str) -> Command {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let ours = Path::new(MCPASSAY).parent().unwrap().to_owned();
        let path = std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&folders)));
        let mut command = bare("bash", self.0.path());
        command.env("PATH", path.unwrap()).args(["-e", "-o", "pipefail", "-c", script]);
        command
    }

    pub fn run(&self, args: &[&str]) -> RunOutput {
        RunOutput::of(&mut self.command(args))
    }

    /// Runs a command that writes no run record on a server.
    pub fn explore(&self, server: &TestServer, args: &[&str]) -> RunOutput {
        RunOutput::of(self.command(args).args(&server.target))
    }

    /// Runs mcpassay on a server, and gives its run record too.
    pub fn on(&self, server: &TestServer, args: &[&str]) -> RunOutput {
        RunOutput::of(
            self.command(args).args(["--output", "json=record.json"]).args(&server.target),
        )
        .with_record(&self.path("record.json"))
    }
}
