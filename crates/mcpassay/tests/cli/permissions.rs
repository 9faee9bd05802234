//! No call is sent that nobody permitted: misspelt deny patterns, other servers, skipped gates.

use serde_json::json;

use crate::support::{Journal, TestDir, TestServer, testbed};

/// A project whose two servers are testbeds that share one journal.
fn project(dir: &TestDir, rest: &str) -> Journal {
    let journal = Journal::on(dir);
    let server = json!({"command": testbed(), "args": ["--log", journal.path()]});
    dir.write(
        "mcpassay.yaml",
        format!("servers: {}\n{rest}", json!({"old": server, "new": server})),
    );
    dir.write("mcp-tests/wipe.yaml", "steps:\n- call: delete_all\n");
    journal
}

fn has_called(journal: &Journal, tool: &str) -> bool {
    journal.called_tools().iter().any(|called| called == tool)
}

#[test]
fn a_deny_pattern_that_matches_nothing_stops_every_command_before_it_writes() {
    for command in [
        "smoke",
        "check",
        "conformance",
        "lint",
        "security",
        "fuzz --cases 20",
        "test",
        "load --call delete_all --duration 200ms",
        "latency --call delete_all",
        "call delete_all",
        "canary old new",
        "snapshot --shapes --save s.json",
        "generate --out generated",
    ] {
        let dir = TestDir::new();
        let journal = project(&dir, "");
        let flags = ["--allow-tool", "*", "--deny-tool", "delete_al"];
        let args: Vec<_> = command.split(' ').chain(flags).collect();
        dir.run(&args).expect(3, &["\"delete_al\" matches no tool", "deny \"delete_all\"?"]);
        assert!(
            !has_called(&journal, "delete_all") && !has_called(&journal, "create_note"),
            "{command}"
        );
    }
}

#[test]
fn each_kind_of_misspelt_pattern_is_named() {
    for pattern in ["delete-*", "Delete_*", "delet_*", "delete_all,change", "{delete_al,change}"] {
        let dir = TestDir::new();
        let journal = project(&dir, "");
        dir.run(&["test", "--deny-tool", pattern]).expect(3, &[pattern, "matches no tool"]);
        assert!(!has_called(&journal, "delete_all"), "{pattern}");
    }
}

#[test]
fn a_spare_deny_pattern_is_no_obstacle_when_nothing_could_be_written() {
    let dir = TestDir::new();
    let journal = project(&dir, "");
    dir.run(&["smoke", "--deny-tool", "drop_*"]).expect(0, &["denied, but not listed"]);
    dir.run(&["smoke", "--allow-tool", "*_*", "--deny-tool", "{delete,remove,task}_*"])
        .expect(0, &[]);
    assert!(has_called(&journal, "create_note") && !has_called(&journal, "delete_all"));
}

#[test]
fn a_project_permits_nothing_on_a_server_that_it_does_not_name() {
    let dir = TestDir::new();
    let rest = "tools: { allow: [create_note] }\nfixtures: { change: change, tokens: { other_user: of-the-project-63f8 } }\nload: { mix: [{ call: delete_all }] }";
    let own = project(&dir, rest);
    let elsewhere = TestDir::new();
    let journal = Journal::on(&elsewhere);
    let other = TestServer::testbed(&["--transport", "http", "--log", journal.path()]);
    let below = |args: &[&str]| {
        let mut command = dir.command(args);
        crate::support::RunOutput::of(
            command.args(&other.target).current_dir(dir.path("mcp-tests")),
        )
    };
    below(&["check"]).expect(0, &["does not name this server", "skipped scenarios"]);
    below(&["load", "--duration", "200ms"]).expect(3, &["only on its own servers"]);
    for writer in ["create_note", "delete_all", "change"] {
        assert!(!has_called(&journal, writer), "{writer}");
    }
    assert!(!std::fs::read_to_string(journal.path()).unwrap().contains("of-the-project"));

    // The command line still gets what it asks for.
    below(&["smoke", "--allow-tool", "create_note"]).expect(0, &[]);
    below(&["test"]).expect(0, &[]);
    assert!(has_called(&journal, "create_note") && has_called(&journal, "delete_all"));

    // The project's own server is known however it is given.
    dir.run(&["smoke", "--", &testbed(), "--log", own.path()]).expect(0, &[]);
    assert!(has_called(&own, "create_note"));
}

#[test]
fn other_variables_make_another_server_even_beside_config() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let server =
        json!({"command": testbed(), "args": ["--log", journal.path()], "env": {"DB": "test"}});
    dir.write(
        "mcpassay.yaml",
        format!("servers: {{ a: {server} }}\ntools: {{ allow: [create_note] }}"),
    );
    let smoke = |flags: &[&str]| {
        dir.run(&[&["smoke"], flags, &["--", &testbed(), "--log", journal.path()]].concat())
    };
    for flags in [&[][..], &["--config", "mcpassay.yaml"], &["--env", "DB=live"]] {
        smoke(flags).expect(0, &["does not name this server"]);
    }
    assert!(!has_called(&journal, "create_note"));
    smoke(&["--env", "DB=test"]).expect(0, &[]);
    assert!(has_called(&journal, "create_note"));
}

#[test]
fn a_server_has_deny_patterns_of_its_own() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let server =
        json!({"command": testbed(), "args": ["--log", journal.path()], "deny": ["delete_*"]});
    dir.write("mcpassay.yaml", format!("servers: {{ a: {server} }}"));
    for target in [&[][..], &["--", &testbed(), "--log", journal.path()]] {
        dir.run(&[&["smoke", "--allow-tool", "{create_note,delete_all}"], target].concat())
            .expect(0, &[]);
    }
    assert!(has_called(&journal, "create_note") && !has_called(&journal, "delete_all"));
}

#[test]
fn a_rule_that_is_not_about_tools_calls_none_that_writes() {
    let dir = TestDir::new();
    let journal = project(&dir, "tools: { allow: ['*'] }");
    dir.run(&["check", "--only", "prompts-*"]).expect(0, &[]);
    assert!(!has_called(&journal, "create_note") && !has_called(&journal, "delete_all"));
}

#[test]
fn a_gate_that_is_skipped_sends_nothing() {
    let dir = TestDir::new();
    let journal = project(&dir, "tools: { allow: ['*'] }");
    let args =
        ["check", "--profile", "release", "--only", "lint-description-*", "--format", "json"];
    let record = dir.run(&args).expect(0, &[]).json();
    assert_eq!(journal.called_tools(), [""; 0]);
    for gate in record["gates"].as_array().unwrap() {
        assert_eq!(gate["outcome"] == "skipped", gate["name"] != "lint", "{gate}");
    }

    dir.run(&["check", "--profile", "ci", "--only", "scenarios"]).expect(0, &["skipped fuzz"]);
    assert_eq!(journal.called_tools(), ["delete_all"]);
}
