//! What came of one run of mcpassay.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

pub struct RunOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Null unless it was asked for.
    pub record: Value,
}

impl RunOutput {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn with_record(self, path: &Path) -> Self {
        let text = std::fs::read_to_string(path)
            .unwrap_or_else(|_| panic!("no record was written\n{self}"));
        std::fs::remove_file(path).unwrap();
        Self { record: serde_json::from_str(&text).unwrap(), ..self }
    }

    /// What this gate put in the record.
    pub fn details(&self, name: &str) -> &Value {
        let mut gates = self.record["gates"].as_array().unwrap().iter();
        &gates.find(|gate| gate["name"] == name).unwrap_or_else(|| panic!("{self}"))["details"]
    }

    pub fn findings(&self) -> impl Iterator<Item = &Value> {
        self.record["findings"].as_array().unwrap().iter()
    }

    /// The ids of the rules with a finding of this severity, sorted, each once.
    pub fn rules(&self, severity: &str) -> Vec<&str> {
        let found = self.findings().filter(|finding| finding["severity"] == severity);
        let ids: BTreeSet<_> = found.map(|finding| finding["rule"].as_str().unwrap()).collect();
        ids.into_iter().collect()
    }

    /// Asserts the exit code, and that the output has each phrase, wherever its lines are broken.
    #[track_caller]
    pub fn expect(&self, code: i32, phrases: &[&str]) -> &Self {
        assert_eq!(self.code, code, "{self}");
        let output = self
            .stdout
            .split_whitespace()
            .chain(self.stderr.split_whitespace())
            .collect::<Vec<_>>()
            .join(" ");
        for phrase in phrases {
            assert!(output.contains(phrase), "{phrase:?} is missing from\n{self}");
        }
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// The outcomes of a rule's checks, newest revision first.
    pub fn outcomes(&self, rule: &str) -> Vec<&str> {
        let checks = self.record["checks"].as_array().unwrap().iter();
        checks
            .filter(|check| check["rule"] == rule)
            .map(|check| check["outcome"].as_str().unwrap())
            .collect()
    }
}

impl From<Output> for RunOutput {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
            record: Value::Null,
        }
    }
}

impl std::fmt::Display for RunOutput {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let start = |text: &str| text.chars().take(6000).collect::<String>();
        write!(
            f,
            "exit {}\n--- stdout\n{}--- stderr\n{}",
            self.code,
            start(&self.stdout),
            start(&self.stderr)
        )
    }
}
