//! An official SDK's client talks through `record`, and what it said becomes a scenario that passes.

use super::{Running, assert_has, link_packages, read, scenarios};
use crate::support::{Desk, MCPASSAY, Ran, Served, bare, outside};

const RECORD: [&str; 5] = ["record", "--save", "talk.jsonl", "--output", "json=live.json"];

/// Gives the scenario.
fn converse(desk: &Desk, host: [&str; 2], server: &Served, revision: &str) -> String {
    let mut command = bare(host[0], &desk.path(""));
    command.arg(host[1]);
    let ran = if server.target.iter().any(|word| word.starts_with("http://")) {
        let mut proxy = Running::start(desk.command(&RECORD).args(&server.target));
        Ran::of(command.arg(proxy.line().trim())).expect(0, &[]);
        proxy.signal("-INT").with_record(&desk.path("live.json"))
    } else {
        Ran::of(command.arg(MCPASSAY).args(RECORD).args(&server.target)).expect(0, &[]);
        // A host does not wait long for its server to end, so the verdict is taken from the file.
        desk.run(&["record", "--recording", "talk.jsonl", "--output", "json=later.json"])
            .with_record(&desk.path("later.json"))
    };
    assert_eq!(ran.expect(0, &[]).record["server"]["revisions"][0], revision, "{ran}");

    desk.run(&["generate", "--convert", "talk.jsonl"]).expect(0, &["mcp-tests/talk.yaml"]);
    assert_eq!(scenarios(desk.on(server, &["test"]).expect(0, &[]), "pass"), 1);
    read(desk, "mcp-tests/talk.yaml")
}

#[test]
fn the_typescript_client_with_server_everything() {
    for transport in ["stdio", "http"] {
        let desk = Desk::new();
        link_packages(desk.write("host.mjs", include_str!("host.js")));
        let scenario = converse(
            &desk,
            ["node", "host.mjs"],
            &outside::server(&desk, "everything", transport),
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
        let desk = Desk::new();
        desk.write("host.py", include_str!("host.py"));
        let python = outside::installed("venv/bin/python");
        let scenario = converse(
            &desk,
            [&python, "host.py"],
            &Served::testbed(&["--transport", transport]),
            "2026-07-28",
        );
        assert_has(&scenario, &["action: decline", "$.json.sum"]);
        assert_eq!(scenario.matches("call: ask_user").count(), 1, "{scenario}");
    }
}
