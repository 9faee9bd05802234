//! Against the testbed's authorization server, and its problems.

use std::process::Stdio;
use std::time::Duration;

use mcpassay_testbed::TOKEN;

use super::browser::{log_in, visit};
use super::stored_logins;
use crate::support::{TestDir, TestServer};

fn protected(args: &[&str]) -> TestServer {
    TestServer::testbed(&[&["--transport", "http", "--bearer", TOKEN], args].concat())
}

fn faulty(fault: &str) -> TestServer {
    protected(&["--oauth", "current", "--fault", fault])
}

#[test]
fn a_metadata_document_is_the_client_id() {
    let (dir, server) = (TestDir::new(), protected(&["--oauth", "current"]));
    let args = ["--client-metadata-url", "https://app.invalid/client.json", &server.target[0]];
    let login = log_in(&dir, &args);
    assert!(login.stdout.contains("client_id=https%3A%2F%2Fapp.invalid%2Fclient.json&"), "{login}");
    dir.write("mcpassay.yaml", include_str!("../testbed.yaml"));
    let args = ["check", "--revision", "all", "--only", "auth*", "--fail-on", "note"];
    let out = dir.on(&server, &args);
    assert_eq!(out.code, 0, "{out}");
}

#[test]
fn a_secret_that_is_rejected_in_the_header_is_sent_in_the_body() {
    let (dir, server) = (TestDir::new(), protected(&["--oauth", "current"]));
    let issuer = server.target[0].trim_end_matches("/mcp");
    log_in(
        &dir,
        &[
            "--client-id",
            "testbed-client",
            "--client-secret",
            "tea-for-two",
            "--issuer",
            issuer,
            &server.target[0],
        ],
    );
    assert_eq!(dir.explore(&server, &["list"]).code, 0);
}

#[test]
fn older_servers_can_be_logged_in_to() {
    let servers = [
        protected(&["--oauth", "early"]),
        protected(&["--oauth", "early", "--fault", "authserver-metadata-at-origin"]),
        TestServer::testbed(&["--transport", "sse", "--bearer", TOKEN, "--oauth", "current"]),
    ];
    for server in servers {
        let dir = TestDir::new();
        log_in(&dir, &[&server.target[0]]);
        let out = dir.explore(&server, &["list"]);
        assert_eq!(out.code, 0, "{out}");
    }
}

#[test]
fn the_browser_of_the_environment_is_opened() {
    let (dir, server) = (TestDir::new(), protected(&["--oauth", "current"]));
    dir.write("browser", "printf %s \"$1\" >draft && mv draft opened\n");
    let mut command = dir.command(&["login", "--timeout", "60s", &server.target[0]]);
    let mut login = command
        .env("BROWSER", "sh browser")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !dir.path("opened").exists() && login.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    visit(std::fs::read_to_string(dir.path("opened")).unwrap().parse().unwrap(), str::to_owned);
    assert!(login.wait().unwrap().success());
}

#[test]
fn a_login_stops_at_metadata_that_cannot_be_trusted() {
    for (fault, complaint) in [
        ("auth-resource-metadata-matches", "/mcp/v2"),
        ("authserver-issuer-matches", "identical"),
        ("authserver-pkce-advertised", "PKCE"),
        ("authserver-https", "http://auth.invalid/token"),
        ("auth-http-follows-spec", "--header"),
    ] {
        let out =
            TestDir::new().explore(&faulty(fault), &["login", "--no-browser", "--timeout", "20s"]);
        assert!(
            out.code == 3 && out.stdout.is_empty() && out.stderr.contains(complaint),
            "{fault}: {out}"
        );
    }
}

#[test]
fn a_damaged_or_newer_file_is_rejected_and_left_alone() {
    let (dir, server) = (TestDir::new(), protected(&["--oauth", "current"]));
    log_in(&dir, &[&server.target[0]]);
    let path = &stored_logins(&dir)[0];
    let whole = std::fs::read_to_string(path).unwrap();
    let cases = [
        (whole[..whole.len() - 9].to_owned(), "damaged"),
        (whole.replace("\"format\": 1", "\"format\": 2"), "newer"),
    ];
    for (contents, complaint) in cases {
        std::fs::write(path, &contents).unwrap();
        for args in [&["list"][..], &["login", "--no-browser"], &["login", "--forget"]] {
            let out = dir.explore(&server, args);
            assert!(out.code == 2 && out.stderr.contains(complaint), "{out}");
            assert!(
                out.stderr.contains(path.to_str().unwrap()) && !out.stderr.contains(TOKEN),
                "{out}"
            );
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), contents);
    }
}

#[test]
fn a_login_that_cannot_be_renewed_says_so() {
    let (dir, server) = (TestDir::new(), protected(&["--oauth", "current"]));
    log_in(&dir, &[&server.target[0]]);
    let path = &stored_logins(&dir)[0];
    std::fs::write(path, std::fs::read_to_string(path).unwrap().replace(TOKEN, "revoked-long-ago"))
        .unwrap();
    let out = dir.on(&server, &["check"]);
    assert_eq!(out.code, 3, "{out}");
    assert!(
        out.record["error"]["message"].as_str().unwrap().contains("could not be renewed"),
        "{out}"
    );
}

#[test]
fn without_credentials_the_challenge_and_metadata_are_checked() {
    for (fault, rule, severity) in [
        ("auth-missing-token-401", "auth-missing-token-401", "error"),
        ("auth-invalid-token-401", "auth-invalid-token-401", "error"),
        ("auth-metadata-discoverable", "auth-resource-metadata-served", "error"),
        ("authserver-issuer-matches", "authserver-issuer-matches", "error"),
        ("authserver-metadata-published", "authserver-metadata-published", "error"),
        // Only some of the revisions that it may speak ask for these.
        ("auth-challenge-has-metadata-url", "auth-challenge-has-metadata-url", "note"),
        ("authserver-pkce-advertised", "authserver-pkce-advertised", "warning"),
        // All that is left of it is an API key.
        ("auth-http-follows-spec", "auth-http-follows-spec", "warning"),
    ] {
        let out = TestDir::new().on(&faulty(fault), &["check", "-v"]);
        let found: Vec<_> = out.findings().map(|it| [&it["rule"], &it["severity"]]).collect();
        assert_eq!(found, [[rule, severity]], "{fault}: {out}");
        assert_eq!(out.code, 3, "{out}");
    }
}

#[test]
fn an_open_server_is_not_subject_to_the_rules() {
    let out = TestDir::new().on(&TestServer::testbed(&["--transport", "http"]), &["conformance"]);
    let checks = out.record["checks"].as_array().unwrap().iter();
    let ours: Vec<_> =
        checks.filter(|check| check["rule"].as_str().unwrap().starts_with("auth")).collect();
    assert!(
        !ours.is_empty() && ours.iter().all(|check| check["outcome"] == "not-applicable"),
        "{ours:?}"
    );
}
