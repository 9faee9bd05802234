//! Against the testbed's authorization server, and its faults.

use std::process::Stdio;
use std::time::Duration;

use mcpassay_testbed::TOKEN;

use super::browser::{log_in, visit};
use super::stored_logins;
use crate::support::{Desk, Served};

fn protected(args: &[&str]) -> Served {
    Served::testbed(&[&["--transport", "http", "--bearer", TOKEN], args].concat())
}

fn faulty(fault: &str) -> Served {
    protected(&["--oauth", "current", "--fault", fault])
}

#[test]
fn a_metadata_document_is_the_client_id() {
    let (desk, server) = (Desk::new(), protected(&["--oauth", "current"]));
    let args = ["--client-metadata-url", "https://app.invalid/client.json", &server.target[0]];
    let login = log_in(&desk, &args);
    assert!(login.stdout.contains("client_id=https%3A%2F%2Fapp.invalid%2Fclient.json&"), "{login}");
    desk.write("mcpassay.yaml", include_str!("../testbed.yaml"));
    let args = ["check", "--revision", "all", "--only", "auth*", "--fail-on", "note"];
    let ran = desk.on(&server, &args);
    assert_eq!(ran.code, 0, "{ran}");
}

#[test]
fn a_secret_that_is_refused_in_the_header_is_sent_in_the_body() {
    let (desk, server) = (Desk::new(), protected(&["--oauth", "current"]));
    let issuer = server.target[0].trim_end_matches("/mcp");
    log_in(
        &desk,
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
    assert_eq!(desk.explore(&server, &["list"]).code, 0);
}

#[test]
fn older_servers_can_be_logged_in_to() {
    let servers = [
        protected(&["--oauth", "early"]),
        protected(&["--oauth", "early", "--fault", "authserver-metadata-at-origin"]),
        Served::testbed(&["--transport", "sse", "--bearer", TOKEN, "--oauth", "current"]),
    ];
    for server in servers {
        let desk = Desk::new();
        log_in(&desk, &[&server.target[0]]);
        let ran = desk.explore(&server, &["list"]);
        assert_eq!(ran.code, 0, "{ran}");
    }
}

#[test]
fn the_browser_of_the_environment_is_opened() {
    let (desk, server) = (Desk::new(), protected(&["--oauth", "current"]));
    desk.write("browser", "printf %s \"$1\" >draft && mv draft opened\n");
    let mut command = desk.command(&["login", "--timeout", "60s", &server.target[0]]);
    let mut login = command
        .env("BROWSER", "sh browser")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !desk.path("opened").exists() && login.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    visit(std::fs::read_to_string(desk.path("opened")).unwrap().parse().unwrap(), str::to_owned);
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
        let ran =
            Desk::new().explore(&faulty(fault), &["login", "--no-browser", "--timeout", "20s"]);
        assert!(
            ran.code == 3 && ran.stdout.is_empty() && ran.stderr.contains(complaint),
            "{fault}: {ran}"
        );
    }
}

#[test]
fn a_damaged_or_newer_file_is_refused_and_left_alone() {
    let (desk, server) = (Desk::new(), protected(&["--oauth", "current"]));
    log_in(&desk, &[&server.target[0]]);
    let path = &stored_logins(&desk)[0];
    let whole = std::fs::read_to_string(path).unwrap();
    let cases = [
        (whole[..whole.len() - 9].to_owned(), "damaged"),
        (whole.replace("\"format\": 1", "\"format\": 2"), "newer"),
    ];
    for (contents, complaint) in cases {
        std::fs::write(path, &contents).unwrap();
        for args in [&["list"][..], &["login", "--no-browser"], &["login", "--forget"]] {
            let ran = desk.explore(&server, args);
            assert!(ran.code == 2 && ran.stderr.contains(complaint), "{ran}");
            assert!(
                ran.stderr.contains(path.to_str().unwrap()) && !ran.stderr.contains(TOKEN),
                "{ran}"
            );
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), contents);
    }
}

#[test]
fn a_login_that_cannot_be_renewed_says_so() {
    let (desk, server) = (Desk::new(), protected(&["--oauth", "current"]));
    log_in(&desk, &[&server.target[0]]);
    let path = &stored_logins(&desk)[0];
    std::fs::write(path, std::fs::read_to_string(path).unwrap().replace(TOKEN, "revoked-long-ago"))
        .unwrap();
    let ran = desk.on(&server, &["check"]);
    assert_eq!(ran.code, 3, "{ran}");
    assert!(
        ran.record["error"]["message"].as_str().unwrap().contains("could not be renewed"),
        "{ran}"
    );
}

#[test]
fn without_credentials_the_challenge_and_metadata_are_judged() {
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
        let ran = Desk::new().on(&faulty(fault), &["check", "-v"]);
        let found: Vec<_> = ran.findings().map(|it| [&it["rule"], &it["severity"]]).collect();
        assert_eq!(found, [[rule, severity]], "{fault}: {ran}");
        assert_eq!(ran.code, 3, "{ran}");
    }
}

#[test]
fn an_open_server_is_not_subject_to_the_rules() {
    let ran = Desk::new().on(&Served::testbed(&["--transport", "http"]), &["conformance"]);
    let checks = ran.record["checks"].as_array().unwrap().iter();
    let ours: Vec<_> =
        checks.filter(|check| check["rule"].as_str().unwrap().starts_with("auth")).collect();
    assert!(
        !ours.is_empty() && ours.iter().all(|check| check["outcome"] == "not-applicable"),
        "{ours:?}"
    );
}
