//! A child and its descendants on Windows, where `taskkill` ends the whole tree.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, ChildStdin, Command};

pub struct ProcessTree(u32);

impl ProcessTree {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.kill_on_drop(true).spawn()?;
        let id = child.id().ok_or_else(|| io::Error::other("the process has no id"))?;
        Ok((child, Self(id)))
    }

    /// A console program cannot be asked politely.
    pub fn terminate(&self) {
        self.kill();
    }

    pub fn kill(&self) {
        let mut taskkill = std::process::Command::new("taskkill");
        taskkill
            .args(["/F", "/T", "/PID", &self.0.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let _ = taskkill.status();
    }

    /// Descendants are not tracked here.
    pub fn members(&self) -> Vec<(u32, String)> {
        Vec::new()
    }
}

pub fn signal_name(_: ExitStatus) -> &'static str {
    "the system"
}

/// Windows does not tell how much of a pipe is unread.
pub struct PipeGauge;

impl PipeGauge {
    pub fn new(_: &ChildStdin) -> Self {
        Self
    }

    pub fn is_empty(&self) -> bool {
        true
    }
}
