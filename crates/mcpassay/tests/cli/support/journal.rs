//! What the testbed says that it received, from its `--log` file.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::TestDir;

pub struct Journal(PathBuf);

impl Journal {
    pub fn on(dir: &TestDir) -> Self {
        Self(dir.path("journal.jsonl"))
    }

    pub fn path(&self) -> &str {
        self.0.to_str().unwrap()
    }

    pub fn entries(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(&self.0).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn called_tools(&self) -> Vec<String> {
        let calls =
            self.entries().into_iter().filter(|entry| entry["message"]["method"] == "tools/call");
        calls
            .filter_map(|entry| Some(entry["message"]["params"]["name"].as_str()?.to_owned()))
            .collect()
    }

    pub fn wait_for_call(&self, tool: &str) {
        let began = Instant::now();
        while !self.called_tools().iter().any(|called| called == tool) {
            assert!(began.elapsed() < Duration::from_secs(120), "{tool} was never called");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Of every server process and every child that one started.
    #[track_caller]
    pub fn assert_no_process_left(&self) {
        let ids: Vec<_> = self
            .entries()
            .iter()
            .filter_map(|entry| entry["pid"].as_u64().or(entry["child"].as_u64()))
            .collect();
        assert!(!ids.is_empty(), "the server never started");
        for id in ids {
            let state = std::process::Command::new("ps")
                .args(["-o", "stat=", "-p", &id.to_string()])
                .output()
                .unwrap()
                .stdout;
            assert!(
                matches!(state.trim_ascii().first(), None | Some(b'Z')),
                "process {id} is still running"
            );
        }
    }
}
