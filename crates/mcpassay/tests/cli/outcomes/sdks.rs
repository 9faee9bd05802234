//! Real exceptions, as the main SDKs report and log them.

use super::verdict;
use crate::support::outside::{free_port, installed};
use crate::support::{Desk, Ran, Served};

fn python(kind: &str, port: Option<&str>) -> Served {
    let (python, script) = (installed("venv/bin/python"), installed("servers/failures.py"));
    let mut server = Served::stdio([python.as_str(), &script, kind].into_iter().chain(port));
    let flags = ["--env=FASTMCP_CHECK_FOR_UPDATES=off", "--timeout=90s"].map(String::from);
    let url = port.map(|port| format!("http://127.0.0.1:{port}/mcp"));
    server.target.splice(..0, flags.into_iter().chain(url));
    server
}

/// Each tool of the script gets the verdict that its name starts with.
fn smoke(server: &Served, script: &str) -> Ran {
    let ran = Desk::new().on(server, &["smoke", "--revision", "2025-11-25"]);
    let source = std::fs::read_to_string(installed(&format!("servers/{script}"))).unwrap();
    let words = source.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    let tools = words.filter_map(|word| Some((word, word.split_once('_')?.0)));
    let tools: Vec<_> = tools
        .filter(|it| ["crashes", "doubtful", "rejects", "lacks", "works"].contains(&it.1))
        .collect();
    assert_eq!(ran.details("smoke")["tools"], tools.len(), "{ran}");
    for (tool, expected) in tools {
        assert_eq!(verdict(&ran, tool), expected, "{tool}\n{ran}");
    }
    ran
}

fn assert_shows_traceback(ran: &Ran) {
    let finding = ran.findings().find(|it| it["subject"] == "tool crashes_on_none").unwrap();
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
    smoke(&Served::stdio(["node", &installed("servers/failures.js")]), "failures.js");
}

#[test]
fn fuzz_and_generate_see_a_masked_crash() {
    let (desk, server) = (Desk::new(), python("fastmcp-masked", None));
    let others =
        "--deny-tool={*_on_own_key,*_division,doubtful_*,lacks_*,*_by_parsing,*_type_error}";
    let ran = desk.on(&server, &["fuzz", "--cases", "25", others]);
    let found = ran.findings().filter(|it| it["rule"] == "fuzz-no-internal-error");
    let found: Vec<_> = found.map(|it| [&it["subject"], &it["severity"]]).collect();
    assert_eq!(
        found,
        [["tool crashes_on_none", "error"], ["tool crashes_on_unknown_id", "error"]],
        "{ran}"
    );
    assert_shows_traceback(&ran);

    let ran = desk.explore(&server, &["generate", others]);
    let output = format!("{}{}", ran.stdout, ran.stderr);
    assert_eq!(output.matches("fails: ").count(), 2, "{ran}");
    ran.expect(ran.code, &["logged TypeError"]);
}
