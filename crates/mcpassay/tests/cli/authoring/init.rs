//! `init`.

use super::{assert_has, read};
use crate::support::{Journal, RunOutput, TestDir, TestServer, testbed};

#[test]
fn the_file_reaches_the_same_server_and_is_not_overwritten() {
    let dir = TestDir::new();
    dir.run(&["init"]).expect(2, &["mcpassay init -- node server.js"]);
    let log = "no: ${log} #1";
    dir.run(&["init", "--deny-tool", "slow", "--", &testbed(), "--page-size", "007", "--log", log])
        .expect(0, &["Wrote mcpassay.yaml"]);
    let written = read(&dir, "mcpassay.yaml");
    assert_has(&written, &["# Not marked read-only:", "delete_all", "deny: [slow]"]);
    std::fs::remove_file(dir.path(log)).unwrap();
    dir.run(&["list"]).expect(0, &["echo"]);
    assert!(dir.path(log).exists());

    dir.run(&["init", "--", "other"]).expect(2, &["exists already"]);
    assert_eq!(read(&dir, "mcpassay.yaml"), written);
    dir.run(&["init", "--force", "--", "other"]).expect(0, &["could not be reached"]);
    assert_has(&read(&dir, "mcpassay.yaml"), &["command: other"]);
}

#[test]
fn its_commented_examples_are_valid() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    dir.run(&["init", "--", &testbed(), "--log", journal.path()]).expect(0, &[]);
    assert!(journal.called_tools().is_empty());
    let written = read(&dir, "mcpassay.yaml");
    let (head, examples) = written.split_once("tools:\n").unwrap();
    let is_prose = |line: &str| line.ends_with('.');
    let live: String = examples
        .lines()
        .filter(|line| !is_prose(line))
        .map(|line| line.replacen("# ", "", 1) + "\n")
        .collect();
    assert_has(&live, &["\n  examples:", "\nrules:", "\nmocks:"]);
    dir.write("mcpassay.yaml", format!("{head}tools:\n{live}")).run(&["list"]).expect(0, &[]);
}

#[test]
fn secrets_become_variables() {
    let (dir, server) = (
        TestDir::new(),
        TestServer::testbed(&["--transport", "http", "--bearer", "hunter2hunter2"]),
    );
    dir.explore(&server, &["init", "--header", "Authorization: Bearer hunter2hunter2"])
        .expect(0, &["set MCP_TOKEN"]);
    assert_has(&read(&dir, "mcpassay.yaml"), &["Bearer ${MCP_TOKEN}"]);
    RunOutput::of(dir.command(&["list"]).env("MCP_TOKEN", "hunter2hunter2")).expect(0, &["echo"]);

    let config = serde_json::json!({"mcpServers": {"shop": {"command": testbed(), "args": ["--bearer", "t0ken-in-args"], "env": {"API_KEY": "key-in-env", "MODE": "on"}}}});
    dir.write(".mcp.json", config.to_string())
        .run(&["init", "--force", "--from", ".mcp.json"])
        .expect(0, &["API_KEY and BEARER"]);
    assert_has(
        &read(&dir, "mcpassay.yaml"),
        &["shop:", "\"${BEARER}\"", "API_KEY: \"${API_KEY}\"", "MODE: \"on\""],
    );
}
