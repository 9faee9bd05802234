//! Servers named in the project file or in a host's config.

use serde_json::json;

use crate::support::{Journal, RunOutput, TestDir, TestServer, outside, testbed};

#[test]
fn the_project_file_is_found_from_a_subfolder() {
    let dir = TestDir::new();
    let project = format!(
        "servers:\n  old: {{ command: '{0}', args: [--revisions, '${{REVISION:-2024-11-05}}'] }}\n  new: {{ command: '{0}' }}\n  other: {{ url: '${{UNSET}}' }}\n",
        testbed()
    );
    dir.write("mcpassay.yaml", project).write("src/deep/file", "");
    let list = |args: &[&str]| {
        RunOutput::of(
            dir.command(&["list", "--format", "json"]).args(args).current_dir(dir.path("src/deep")),
        )
    };
    assert_eq!(list(&[]).json()["revisions"], json!(["2024-11-05"]));
    assert_eq!(list(&["--env", "REVISION=2025-06-18"]).json()["revisions"], json!(["2025-06-18"]));
    assert_eq!(list(&["--server", "new"]).json()["revisions"][0], "2026-07-28");
    list(&["--server", "other"]).expect(2, &["mcpassay.yaml:4", "UNSET"]);
    list(&["--server", "nev"]).expect(2, &["new"]);
}

#[test]
fn a_bad_project_file_stops_the_run_before_anything_starts() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    dir.write("mcpassay.yaml", "tools:\n  alow: [x]\n");
    dir.explore(&TestServer::testbed(&["--log", journal.path()]), &["check"])
        .expect(2, &["mcpassay.yaml:2:3", "allow"]);
    assert!(journal.entries().is_empty());
}

#[test]
fn a_command_with_a_url_is_started_awaited_and_stopped() {
    let (dir, port) = (TestDir::new(), outside::free_port());
    let journal = Journal::on(&dir);
    let project = |fault: &str| {
        let args = json!([
            "--transport",
            "http",
            "--port",
            port,
            "--log",
            journal.path(),
            "--fault",
            fault
        ]);
        dir.write("mcpassay.yaml", json!({"servers": {"dev": {"command": testbed(), "args": args, "url": format!("http://127.0.0.1:{port}/mcp")}}}).to_string());
    };
    project("slow-start");
    dir.run(&["smoke"]).expect(0, &["17 tools"]);
    project("crash-on-call");
    dir.run(&["smoke"]).expect(1, &["smoke-no-crash", "tool echo"]);
    project("exit-at-start");
    dir.run(&["smoke"]).expect(3, &["exited with code 7 before it listened", "Traceback"]);
    journal.assert_no_process_left();

    let _squatter = std::net::TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    dir.run(&["smoke"]).expect(3, &["already listening"]);
}

#[test]
fn a_hosts_config_starts_only_the_chosen_server_and_no_helper() {
    let dir = TestDir::new();
    let http = TestServer::testbed(&["--transport", "http"]);
    let touch = |file: &str| format!("touch {}", dir.path(file).display());
    let config = json!({"mcpServers": {
        "neighbour": {"command": "sh", "args": ["-c", touch("started")]},
        "local": {"command": testbed()},
        "remote": {"type": "http", "url": http.target[0], "headersHelper": touch("helped")},
    }});
    dir.write(".mcp.json", format!("\u{feff}// a comment\r\n{config:#}"));
    dir.run(&["smoke", "--from", ".mcp.json", "--server", "local"]).expect(0, &["stdio"]);
    dir.run(&["smoke", "--from", ".mcp.json", "--server", "remote"]).expect(0, &["headersHelper"]);
    dir.run(&["smoke", "--from", ".mcp.json"]).expect(2, &["--server", "neighbour"]);
    assert!(!dir.path("started").exists() && !dir.path("helped").exists());
}

#[test]
fn tools_that_a_host_switches_off_are_not_called() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let config = format!(
        "[mcp_servers.a]\ncommand = '{}'\nargs = ['--log', '{}']\nenabled_tools = ['echo', 'add']\ndisabled_tools = ['add']\n",
        testbed(),
        journal.path()
    );
    dir.write("config.toml", config).run(&["smoke", "--from", "config.toml"]).expect(0, &[]);
    assert_eq!(journal.called_tools(), ["echo", "echo"]);
}
