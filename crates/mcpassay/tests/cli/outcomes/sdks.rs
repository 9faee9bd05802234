//! Real exceptions, as the main SDKs report and log them.

use super::verdict;
use crate::support::outside::{free_port, installed};
use crate::support::{RunOutput, TestDir, TestServer};

fn python(kind: &str, port: Option<&str>) -> TestServer {
    let (python, script) = (installed("venv/bin/python"), installed("servers/failures.py"));
    let mut server = TestServer::stdio([python.as_str(), &script, kind].into_iter().chain(port));
    let flags = ["--env=FASTMCP_CHECK_FOR_UPDATES=off", "--timeout=90s"].map(String::from);
    let url = port.map(|port| format!("http://127.0.0.1:{port}/mcp"));
    server.target.splice(..0, flags.into_iter().chain(url));
    server
}

/// Each tool of the script gets the verdict that its name starts with.
fn smoke(server: &TestServer, script: &str) -> RunOutput {
    let out = TestDir::new().on(server, &["smoke", "--revision", "2025-11-25"]);
    let source = std::fs::read_to_string(installed(&format!("servers/{script}"))).unwrap();
    let words = source.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    let tools = words.filter_map(|word| Some((word, word.split_once('_')?.0)));
    let tools: Vec<_> = tools
        .filter(|it| ["crashes", "doubtful", "rejects", "lacks", "works"].contains(&it.1))
        .collect();
    assert_eq!(out.details("smoke")["tools"], tools.len(), "{out}");
    for (tool, expected) in tools {
        assert_eq!(verdict(&out, tool), expected, "{tool}\n{out}");
    }
    out
}

fn assert_shows_traceback(out: &RunOutput) {
    let finding = out.findings().find(|it| it["subject"] == "tool crashes_on_none").unwrap();
    let logged = finding["evidence"].as_array().unwrap().last().unwrap()["text"].as_str().unwrap();
    assert!(logged.contains("orders.get(order)") && logged.contains("TypeError"), "{logged}");
}

#[test]
fn fastmcp() {
    assert_shows_traceback(&smoke(&python("fastmcp", None), "failures.py"));
}

#[test]
fn fastmcp_with_masked_errors_over_http() {
    assert_shows_traceback(&smoke(&python("fastmcp-masked", Some(&free_port())), "failures.py"));
}

#[test]
fn the_python_sdk() {
    assert_shows_traceback(&smoke(&python("sdk", None), "failures.py"));
}

#[test]
fn the_typescript_sdk() {
    smoke(&TestServer::stdio(["node", &installed("servers/failures.js")]), "failures.js");
}

#[test]
fn fuzz_and_generate_see_a_masked_crash() {
    let (dir, server) = (TestDir::new(), python("fastmcp-masked", None));
    let others =
        "--deny-tool={*_on_own_key,*_division,doubtful_*,lacks_*,*_by_parsing,*_type_error}";
    let out = dir.on(&server, &["fuzz", "--cases", "25", others]);
    let found = out.findings().filter(|it| it["rule"] == "fuzz-no-internal-error");
    let found: Vec<_> = found.map(|it| [&it["subject"], &it["severity"]]).collect();
    assert_eq!(
        found,
        [["tool crashes_on_none", "error"], ["tool crashes_on_unknown_id", "error"]],
        "{out}"
    );
    assert_shows_traceback(&out);

    let out = dir.explore(&server, &["generate", others]);
    let output = format!("{}{}", out.stdout, out.stderr);
    assert_eq!(output.matches("fails: ").count(), 2, "{out}");
    out.expect(out.code, &["logged TypeError"]);
}
