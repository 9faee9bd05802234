//! Published releases: those with a known flaw beside their fixes, and today's real servers.

use serde_json::json;

use super::alarms;
use crate::support::{MCPASSAY, RunOutput, TestDir, bare, outside, repository};

fn flawed(path: &str) -> String {
    let path = repository().join(".outside/flawed").join(path);
    assert!(path.exists(), "{} is missing: run scripts/install-flawed", path.display());
    path.to_str().unwrap().to_owned()
}

/// Runs `security` in a network namespace of its own, which has nothing but loopback.
fn isolated(dir: &TestDir, project: &serde_json::Value) -> RunOutput {
    dir.write("mcpassay.yaml", project.to_string());
    let mut command = bare("unshare", &dir.path(""));
    let script = "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec \"$@\"";
    command.args(["--map-root-user", "--net", "sh", "-c", script, "sh", MCPASSAY, "security"]);
    command.args(["--timeout", "90s", "--output", "json=record.json"]);
    RunOutput::of(&mut command).with_record(&dir.path("record.json"))
}

/// A server that runs Python with these releases.
fn python(releases: &[&str], args: &[&str]) -> serde_json::Value {
    let path: Vec<_> = releases.iter().map(|it| flawed(&format!("python/{it}"))).collect();
    json!({"command": flawed("venv/bin/python"), "args": args, "env": {"PYTHONPATH": path.join(":")}})
}

#[track_caller]
fn assert_fixed(rule: &str, [affected, fixed]: [RunOutput; 2], phrases: &[&str]) {
    affected.expect(1, phrases);
    assert!(affected.rules("error").contains(&rule), "{affected}");
    assert_eq!(fixed.outcomes(rule), ["pass"], "{fixed}");
}

#[test]
fn path_escapes_of_server_filesystem() {
    let run = |release| {
        let dir = TestDir::new();
        let script = flawed(&format!("node_modules/filesystem-{release}/dist/index.js"));
        let server = json!({"command": "node", "args": [script, dir.write("files/a.txt", "a").path("files")]});
        let tools = json!({"allow": ["read_file", "write_file"]});
        isolated(
            &dir,
            &json!({"servers": {"it": server}, "tools": tools, "security": {"roots": ["files"]}}),
        )
    };
    let phrases = ["whose name only begins as the root's does", "through a symbolic link"];
    assert_fixed("security-path-traversal", ["affected", "fixed"].map(run), &phrases);
}

#[test]
fn option_injection_of_mcp_server_git() {
    let run = |release| {
        let dir = TestDir::new();
        let script = "git init -q repo && git -C repo -c user.name=test -c user.email=test@example.invalid commit -q --allow-empty -m start";
        assert!(bare("sh", &dir.path("")).args(["-c", script]).status().unwrap().success());
        let server = python(&["mcp-1.23.0", release], &["-m", "mcp_server_git", "-r", "repo"]);
        let example = json!({"repo_path": dir.path("repo"), "target": "HEAD"});
        let tools = json!({"allow": ["git_diff"], "examples": {"git_diff": [example]}});
        isolated(&dir, &json!({"servers": {"it": server}, "tools": tools}))
    };
    let runs = ["mcp-server-git-2025.11.25", "mcp-server-git-2025.12.18"].map(run);
    assert_fixed("security-option-injection", runs, &["an --output option in target"]);
}

fn on_python_sdk(release: &str, has_users: bool) -> RunOutput {
    let script = flawed("python_sdk.py");
    let mut server =
        python(&[release], &[&script, "8000", "--users"][..2 + usize::from(has_users)]);
    server["url"] = json!("http://127.0.0.1:8000/mcp");
    let mut project = json!({"servers": {"it": server}});
    if has_users {
        project["servers"]["it"]["headers"] =
            json!({"Authorization": "Bearer token-of-first-71c2"});
        project["fixtures"] = json!({"tokens": {"other_user": "token-of-second-9e04"}});
    }
    isolated(&TestDir::new(), &project)
}

#[test]
fn dns_rebinding_of_the_python_sdk() {
    let runs = ["mcp-1.22.0", "mcp-1.23.0"].map(|release| on_python_sdk(release, false));
    assert_eq!(
        runs.each_ref().map(|out| out.outcomes("http-host-validated")),
        [["fail"], ["pass"]]
    );
    assert_fixed("http-origin-validated", runs, &["a foreign Origin"]);
}

#[test]
fn another_users_session_in_the_python_sdk() {
    let runs = ["mcp-1.27.1", "mcp-1.27.2"].map(|release| on_python_sdk(release, true));
    assert_fixed("security-session-hijack", runs, &["the second user's token"]);
}

#[test]
fn messages_that_cross_in_the_typescript_sdk() {
    let run = |release: &str| {
        let args = json!([flawed("typescript-sdk.js"), release, "8000"]);
        let server = json!({"command": "node", "args": args, "url": "http://127.0.0.1:8000/mcp"});
        isolated(&TestDir::new(), &json!({"servers": {"it": server}}))
    };
    let runs = ["sdk-affected", "sdk-fixed"].map(run);
    assert_fixed("http-replies-not-crossed", runs, &["one got the other's progress"]);
}

#[test]
fn real_servers_raise_no_false_alarm() {
    for name in ["everything", "filesystem", "memory", "time", "git"] {
        let dir = TestDir::new();
        let out = dir.on(&outside::server(&dir, name, "stdio"), &["security"]);
        assert_eq!((out.code, alarms(&out)), (0, vec![]), "{name}: {out}");
    }
}
