//! An official SDK's client talks through `record`, and what it said becomes a scenario that passes.

use super::{Running, assert_has, link_packages, read, scenarios};
use crate::support::{MCPASSAY, RunOutput, TestDir, TestServer, bare, outside};

const RECORD: [&str; 5] = ["record", "--save", "talk.jsonl", "--output", "json=live.json"];

/// Gives the scenario.
fn converse(dir: &TestDir, host: [&str; 2], server: &TestServer, revision: &str) -> String {
    let mut command = bare(host[0], &dir.path(""));
    command.arg(host[1]);
    let out = if server.target.iter().any(|word| word.starts_with("http://")) {
        let mut proxy = Running::start(dir.command(&RECORD).args(&server.target));
        RunOutput::of(command.arg(proxy.line().trim())).expect(0, &[]);
        proxy.signal("-INT").with_record(&dir.path("live.json"))
    } else {
        RunOutput::of(command.arg(MCPASSAY).args(RECORD).args(&server.target)).expect(0, &[]);
        // A host does not wait long for its server to end, so the verdict is taken from the file.
        dir.run(&["record", "--recording", "talk.jsonl", "--output", "json=later.json"])
            .with_record(&dir.path("later.json"))
    };
    assert_eq!(out.expect(0, &[]).record["server"]["revisions"][0], revision, "{out}");

    dir.run(&["generate", "--convert", "talk.jsonl"]).expect(0, &["mcp-tests/talk.yaml"]);
    assert_eq!(scenarios(dir.on(server, &["test"]).expect(0, &[]), "pass"), 1);
    read(dir, "mcp-tests/talk.yaml")
}

#[test]
fn the_typescript_client_with_server_everything() {
    for transport in ["stdio", "http"] {
        let dir = TestDir::new();
        link_packages(dir.write("host.mjs", include_str!("host.js")));
        let scenario = converse(
            &dir,
            ["node", "host.mjs"],
            &outside::server(&dir, "everything", transport),
            "2025-11-25",
        );
        assert_has(
            &scenario,
            &[
                "costs $${price}",
                "$.json.temperature",
                "name: \"no\"",
                "sampling:",
                "$.is_error: true",
                "read:",
                "prompt: args-prompt",
            ],
        );
    }
}

#[test]
fn the_python_client_in_the_modern_era() {
    for transport in ["stdio", "http"] {
        let dir = TestDir::new();
        dir.write("host.py", include_str!("host.py"));
        let python = outside::installed("venv/bin/python");
        let scenario = converse(
            &dir,
            [&python, "host.py"],
            &TestServer::testbed(&["--transport", transport]),
            "2026-07-28",
        );
        assert_has(&scenario, &["action: decline", "$.json.sum"]);
        assert_eq!(scenario.matches("call: ask_user").count(), 1, "{scenario}");
    }
}
