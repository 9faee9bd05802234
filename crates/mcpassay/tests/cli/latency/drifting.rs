//! The testbed's drifting server, which the tests of `canary` and `monitor` use too.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{TestDir, TestServer, bare, testbed};

pub struct Drifting {
    pub served: TestServer,
    state: PathBuf,
}

impl Drifting {
    pub fn http(dir: &TestDir, name: &str, state: &Value) -> Self {
        let file = dir.path(&format!("{name}.state"));
        std::fs::write(&file, state.to_string()).unwrap();
        let mut command = bare(testbed(), &dir.path(""));
        command.args(["drifting", "--http", "--log"]).arg(file.with_extension("calls")).arg(&file);
        Self { served: TestServer::announcing(&mut command), state: file }
    }

    pub fn url(&self) -> &str {
        &self.served.target[0]
    }

    pub fn change(&self, state: &Value) {
        mcpassay_config::write_atomically(&self.state, state.to_string().as_bytes()).unwrap();
    }

    /// How often the tool has been called.
    pub fn calls(&self, tool: &str) -> usize {
        let log = std::fs::read_to_string(self.state.with_extension("calls")).unwrap_or_default();
        log.lines().filter(|line| *line == tool).count()
    }
}
