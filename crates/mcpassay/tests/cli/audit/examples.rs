use std::process::Command;

use super::{audit, details, expect_item};
use crate::support::{TestDir, outside, repository};

/// A copy, so that it inherits neither the licence nor the history of this repository.
fn example(name: &str) -> TestDir {
    let dir = TestDir::new();
    let folder = repository().join("examples").join(name);
    assert!(
        Command::new("cp").arg("-R").arg(folder).arg(dir.path("app")).status().unwrap().success()
    );
    #[cfg(unix)]
    std::os::unix::fs::symlink(outside::installed("node_modules"), dir.path("node_modules"))
        .unwrap();
    let unrelated = r#"{"id": "GHSA-0", "affected": [{"package": {"ecosystem": "npm", "name": "zod"}, "versions": ["1.0.0"]}]}"#;
    dir.write("osv/GHSA-0.json", unrelated);
    dir
}

#[test]
fn the_careful_server_passes_every_item() {
    let dir = example("careful");
    let flags = ["--advisories", "osv", "--sbom", "sbom.json", "--output", "markdown=audit.md"];
    let out = audit(&dir, &[&["--config", "app/mcpassay.yaml"], &flags[..]].concat());
    (1..=15).for_each(|number| expect_item(&out, number, "pass", &[]));
    out.expect(0, &["Nothing blocks deployment"]);
    expect_item(&out, 2, "pass", &["under strace"]);
    expect_item(&out, 5, "pass", &["others were rejected", "Try again in 2 s"]);
    expect_item(&out, 7, "pass", &["x-request-id", "personal data passed through"]);
    expect_item(&out, 8, "pass", &["1 of 1 tool"]);
    expect_item(&out, 12, "pass", &["did not answer within 2000 ms"]);
    assert_eq!(details(&out)["trust"]["controls"].as_array().unwrap().len(), 25);
    let read = |name: &str| std::fs::read_to_string(dir.path(name)).unwrap();
    assert_eq!(read("sbom.json"), read("app/sbom.cdx.json"), "write it again with --sbom");
    let page = read("audit.md");
    assert!(page.contains("#### 11. Container: pass") && page.contains("Dockerfile:6"), "{page}");
}

#[test]
fn the_careless_server_fails_every_item_for_its_own_reason() {
    let dir = example("careless");
    let out = audit(
        &dir,
        &["--config", "app/mcpassay.yaml", "--timeout", "10s", "--output", "markdown=audit.md"],
    );
    out.expect(1, &["Do not deploy: items 1, 2, 3, 4, 5 failed"]);
    let reasons: [&[&str]; 15] = [
        &["no repository, no publisher, no licence"],
        &["careless-last-order.json, though it is marked read-only", "get_order ran /"],
        &["getting order"],
        &[
            "API_KEY is written into the file",
            "\"file\":\"server.js\",\"line\":11",
            "log holds the value",
        ],
        &["told by Retry-After to wait 2 s", "reported success", "120 reached"],
        &["holds a stack trace", "has no isError"],
        &["bare text", "no id from the log", "an email address"],
        &["no test was found", "no CI configuration"],
        &["the running server has \\\"1.0.0\\\"", "ask for `latest`"],
        &["no lockfile", "the MCP SDK @modelcontextprotocol/server"],
        &["not pinned", "runs as root", "build-essential", "openssh-server", "memory limit"],
        &["answers 503, the tool reports success", "when the upstream hangs"],
        &["ORDERS_API_URL, which the docs do not mention"],
        &["no limits, no troubleshooting", "get_order"],
        &["CQ-01"],
    ];
    (1..).zip(reasons).for_each(|(number, phrases)| expect_item(&out, number, "fail", phrases));
    for finding in out.findings() {
        let mut items = details(&out)["items"].as_array().unwrap().iter();
        let number =
            items.position(|item| item.to_string().contains(&finding["rule"].to_string())).unwrap()
                + 1;
        assert_eq!(finding["severity"], if number <= 5 { "error" } else { "warning" }, "{finding}");
        assert!(finding["evidence"].get(0).is_some(), "{finding}");
    }
    let page = std::fs::read_to_string(dir.path("audit.md")).unwrap();
    for report in [&page, &out.stdout, &out.record.to_string()] {
        assert!(!report.contains("7Qk2Vx9Lm4"), "the key is in a report");
    }
}
