//! The security gate, on the vulnerable testbed and on published releases.

mod cases;
mod command;
#[cfg(unix)]
mod intent;
mod published;
mod wording;

use serde_json::Value;

use crate::support::{RunOutput, TestServer, testbed};

/// The vulnerable testbed on stdio.
fn vulnerable(args: &[&str]) -> TestServer {
    TestServer::stdio([testbed().as_str(), "vulnerable"].iter().chain(args))
}

fn findings_of<'r>(out: &'r RunOutput, rule: &str) -> Vec<&'r Value> {
    out.findings().filter(|finding| finding["rule"] == rule).collect()
}

/// The rules of the security gate's errors and warnings, one for each finding.
fn alarms(out: &RunOutput) -> Vec<&str> {
    let alarms = out.findings().filter(|it| it["gate"] == "security" && it["severity"] != "note");
    alarms.map(|finding| finding["rule"].as_str().unwrap()).collect()
}
