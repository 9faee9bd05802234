//! Our two correct servers, checked by the official conformance suite rather than by us.

use crate::support::{RunOutput, TestDir, TestServer, bare, outside};

/// Every scenario that needs no specially named tool, prompt or resource.
#[rustfmt::skip]
const SCENARIOS: [(&str, &[&str]); 2] = [
    ("2025-11-25", &["server-initialize", "ping", "logging-set-level", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection", "server-sse-multiple-streams"]),
    ("2026-07-28", &["tools-list", "resources-list", "prompts-list", "dns-rebinding-protection", "caching", "http-header-validation", "sep-2164-resource-not-found", "server-sse-multiple-streams", "input-required-result-unsupported-methods"]),
];

fn assert_passes(dir: &TestDir, server: &TestServer) {
    let url = &server.target[0];
    for (revision, scenarios) in SCENARIOS {
        let mut suite = bare(outside::installed("node/bin/node"), &dir.path(""));
        suite.args([&outside::installed("node_modules/.bin/conformance"), "server", "--url", url]);
        // It exits 1 over the scenarios that need named tools, so the verdicts come from its files.
        let out = RunOutput::of(suite.args(["--requirements", revision, "-o", revision]));
        let folders: Vec<_> = std::fs::read_dir(dir.path(revision))
            .unwrap_or_else(|_| panic!("{out}"))
            .map(|entry| entry.unwrap().path())
            .collect();
        for scenario in scenarios {
            let prefix = format!("server-{scenario}-20");
            let folder = folders
                .iter()
                .find(|folder| folder.file_name().unwrap().to_str().unwrap().starts_with(&prefix));
            let checks = std::fs::read_to_string(
                folder
                    .unwrap_or_else(|| panic!("{scenario} did not run in {revision}"))
                    .join("checks.json"),
            )
            .unwrap();
            let checks: Vec<serde_json::Value> = serde_json::from_str(&checks).unwrap();
            let failures: Vec<_> =
                checks.iter().filter(|check| check["status"] == "FAILURE").collect();
            assert!(
                !checks.is_empty() && failures.is_empty(),
                "{scenario} in {revision}: {failures:#?}"
            );
        }
    }
}

#[test]
fn the_testbed_passes_the_official_suite() {
    assert_passes(
        &TestDir::new(),
        &TestServer::testbed(&["--transport", "http", "--replies", "sse"]),
    );
}

#[test]
fn the_demo_server_passes_the_official_suite() {
    let dir = TestDir::new();
    assert_passes(&dir, &TestServer::announcing(&mut dir.command(&["demo", "serve", "--http"])));
}
