//! The manual's examples, run as written, but on the demo server in place of the reader's.

use std::path::Path;

use mcpassay_config::parse_yaml;
use serde_json::{Value, json};

use super::manual::{blocks, pages};
use crate::support::{MCPASSAY, RunOutput, TestDir, TestServer, repository};

/// An example with one of these needs something of the reader's, or does not end by itself.
#[rustfmt::skip]
const NOT_RUN: [&str; 12] = [
    "mcpassay eval", "mcpassay login", "--online", "day.jsonl", "--config", "completions",
    "mcpassay monitor h", "--listen", "mcpassay record", "mcpassay ui", "--find-capacity", "--upstream-env",
];

fn desk_of_a_reader() -> TestDir {
    let (dir, demo) = (TestDir::new(), json!({"command": MCPASSAY, "args": ["demo", "serve"]}));
    let brief = json!({"duration": "1s"});
    let project = json!({
        "servers": {"production": demo, "staging": demo},
        "fuzz": brief, "load": brief, "latency": brief,
    });
    dir.write("mcpassay.yaml", project.to_string());
    dir.write(".vscode/mcp.json", json!({"servers": {"orders": demo}}).to_string());
    let codex = format!("[mcp_servers.orders]\ncommand = '{MCPASSAY}'\nargs = ['demo', 'serve']");
    dir.write(".codex/config.toml", codex);
    let snapshot = repository().join("crates/mcpassay/tests/cli/stored/samples/snapshot.json");
    for name in ["old.json", "new.json", "tools.json"] {
        dir.write(name, std::fs::read(&snapshot).unwrap());
    }
    dir
}

#[test]
fn the_commands_run() {
    let server = TestServer::announcing(&mut TestDir::new().command(&["demo", "serve", "--http"]));
    let stand_ins = [
        ("node server.js", "mcpassay demo serve"),
        ("python server.py", "mcpassay demo serve"),
        ("https://example.com/mcp", &server.target[0]),
        ("http://127.0.0.1:3000/mcp", &server.target[0]),
        ("--duration 10s", "--duration 1s"),
        ("mcpassay init", "mcpassay init --force"),
    ];
    let mut count = 0;
    for (_, page) in pages().iter().filter(|(path, _)| !path.ends_with("tutorial.md")) {
        let dir = desk_of_a_reader();
        let lines = blocks(page, "sh").flat_map(str::lines);
        let lines = lines.filter(|line| line.starts_with("mcpassay "));
        for line in lines.filter(|line| !NOT_RUN.iter().any(|words| line.contains(words))) {
            let line = stand_ins.iter().fold(line.to_owned(), |line, (a, b)| line.replace(a, b));
            assert!(!line.replace(&server.target[0], "").contains("://"), "{line}");
            let mut shell = dir.shell(&line);
            let out = RunOutput::of(
                shell
                    .envs([("TOKEN", "made-up"), ("OPENAI_API_KEY", "made-up")])
                    .env("GITHUB_STEP_SUMMARY", "summary.md"),
            );
            // An empty folder fails the checklist, and a busy machine may fail a limit on time.
            let may_fail =
                ["audit", "--threshold", "--against", "canary"].iter().any(|it| line.contains(it));
            assert!(out.code == 0 || may_fail && out.code == 1, "{line}: {out}");
            count += 1;
        }
    }
    assert!(count > 35, "only {count} ran");
}

#[test]
fn the_files_fit_their_schemas() {
    let schemas = ["project", "scenario", "eval", "accepted"].map(|name| {
        let path = repository().join(format!("docs/schemas/{name}.json"));
        let schema: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        jsonschema::validator_for(&schema).unwrap()
    });
    let mut count = 0;
    // The page on CI has the files of other programs.
    for (path, page) in pages().iter().filter(|(path, _)| !path.ends_with("ci.md")) {
        for block in blocks(page, "yaml").filter(|block| !block.starts_with(' ')) {
            let part = parse_yaml(Path::new("example.yaml"), block).unwrap().literal().unwrap();
            let step = |key: &str, value: &Value| json!({"steps": [{"call": "a", key: value}]});
            let wholes = [
                part.clone(),
                json!({"steps": part}),
                step("expect", &part),
                step("snapshot", &part["snapshot"]),
            ];
            let is_of_a_step = part.get("snapshot").is_some();
            let mut wholes = wholes.iter().take(if is_of_a_step { 4 } else { 3 });
            let fits = wholes.any(|whole| schemas.iter().any(|schema| schema.is_valid(whole)));
            assert!(fits, "{}:\n{block}", path.display());
            count += 1;
        }
    }
    assert!(count > 20, "only {count} were read");
}
