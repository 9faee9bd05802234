//! Credentials reach the server and nothing else.

use crate::support::{Desk, Ran, Served};

const SECRET: &str = "s3cret/v4lue+0f=the-key";
/// Parts of its plain, percent-encoded and base64 spellings.
const TRACES: [&str; 4] = ["s3cret", "v4lue", "the-key", "czNjcmV0L3Y0"];
const FORMATS: [&str; 6] = ["human", "json", "junit", "sarif", "markdown", "github"];

fn assert_masked(desk: &Desk, server: &Served, flags: &[&str], inherited: &[(&str, &str)]) {
    let outputs = FORMATS.map(|format| format!("--output={format}=report.{format}"));
    let check =
        ["check", "-v", "--trace"].into_iter().chain(outputs.iter().map(String::as_str)).collect();
    for args in [
        check,
        vec!["call", "echo", "--args", r#"{"text":"a"}"#, "--format", "json"],
        vec!["list", "--trace"],
    ] {
        let ran = Ran::of(
            desk.command(&args).args(flags).args(&server.target).envs(inherited.iter().copied()),
        );
        let files = FORMATS
            .map(|format| std::fs::read_to_string(desk.path(&format!("report.{format}"))).unwrap());
        assert!(files[1].contains("***"), "the server leaked nothing\n{ran}");
        for text in files.iter().chain([&ran.stdout, &ran.stderr]) {
            let leak = text.lines().find(|line| TRACES.iter().any(|trace| line.contains(trace)));
            assert_eq!(leak, None, "{args:?}");
        }
    }
}

#[test]
fn variables_are_masked_whether_given_or_inherited() {
    let server = Served::testbed(&["--fault", "leaks-secrets"]);
    assert_masked(&Desk::new(), &server, &["--env", &format!("TESTBED_API_KEY={SECRET}")], &[]);
    assert_masked(&Desk::new(), &server, &[], &[("TESTBED_API_KEY", SECRET)]);
}

#[test]
fn headers_are_masked() {
    let server =
        Served::testbed(&["--transport", "http", "--bearer", SECRET, "--fault", "leaks-secrets"]);
    assert_masked(
        &Desk::new(),
        &server,
        &["--header", &format!("Authorization: Bearer {SECRET}")],
        &[],
    );
}

#[test]
fn secrets_in_the_url_are_masked() {
    let mut server = Served::testbed(&["--transport", "http", "--fault", "leaks-secrets"]);
    let encoded = "s3cret%2Fv4lue%2B0f%3Dthe-key";
    server.target[0] = format!(
        "{}?api_key={encoded}",
        server.target[0].replace("://", &format!("://ada:{encoded}@"))
    );
    assert_masked(&Desk::new(), &server, &[], &[]);
}

#[test]
fn a_usage_error_does_not_repeat_a_secret() {
    for flags in [
        ["--header", &format!("Bearer {SECRET}")],
        ["--header", &format!("Authorization: {SECRET}\nX: y")],
        ["--env", "s3cret"],
    ] {
        let ran = Desk::new().run(&[&["check", "http://127.0.0.1:1/mcp"], &flags[..]].concat());
        assert!(!ran.expect(2, &[flags[0]]).stderr.contains("s3cret"), "{ran}");
    }
}
