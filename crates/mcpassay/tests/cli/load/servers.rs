//! Every transport and era, all that a lawful server may do, and servers that others wrote.

use super::*;
use crate::support::{MCPASSAY, outside};

const BRIEFLY: &str = "--connections 2 --duration 300ms";

fn exemplary(args: &str) -> TestServer {
    TestServer::testbed(&Vec::from_iter(args.split_whitespace()))
}

#[test]
fn every_transport_and_era_gives_no_false_alarm() {
    for transport in ["stdio", "http --replies json", "http --replies sse", "sse"] {
        for revision in ["2026-07-28", "2025-11-25"].iter().skip(usize::from(transport == "sse")) {
            let server = exemplary(&format!("--transport {transport}"));
            let args = format!(
                "{BRIEFLY} --revision {revision} --fail-on warning --skip load-generator-*"
            );
            assert_clean(&load(&TestDir::new(), &server, &args));
        }
    }
}

#[test]
fn questions_tasks_progress_and_mirrored_headers_work_under_load() {
    let (dir, server) = (TestDir::new(), exemplary("--transport http --replies sse"));
    let region = r#"region --args {"region":"Tromsø","shard":3}"#;
    for revision in ["2026-07-28", "2025-11-25"] {
        for call in ["ask_user", "ask_model", "report", "task_only", region] {
            assert_clean(&load(
                &dir,
                &server,
                &format!("{BRIEFLY} --revision {revision} --call {call}"),
            ));
        }
    }
}

#[test]
fn lawful_oddities_of_http_are_no_errors() {
    for (revision, fault) in [
        ("2026-07-28", "redirect-slash"),
        ("2026-07-28", "odd-sse"),
        ("2026-07-28", "http-stream-ends-after-response"),
        ("2025-11-25", "closes-stream-early"),
    ] {
        let server = exemplary(&format!(
            "--transport http --replies sse --revisions {revision} --fault {fault}"
        ));
        let args = format!(r#"{BRIEFLY} --call echo --args {{"text":"a"}} --only load-*"#);
        assert_clean(&load(&TestDir::new(), &server, &args));
    }
}

#[test]
fn tls_and_a_token_are_used_and_the_token_is_not_shown() {
    let (dir, token) = (TestDir::new(), "t0k3n-for-the-load");
    let server = exemplary(&format!(
        "--transport http --bearer {token} --tls {}",
        dir.path("ca.pem").display()
    ));
    let header = format!("Authorization: Bearer {token}");
    let out = dir.on(
        &server,
        &["load", "--ca-cert", "ca.pem", "-H", &header, "--call", "fail", "--duration", "300ms"],
    );
    assert_eq!(details(&out)["errors_by_kind"]["tool"], details(&out)["requests"], "{out}");
    assert!(!format!("{out}{}", out.record).contains(token));
}

#[test]
fn the_demo_server_takes_the_default_load() {
    let dir = TestDir::new();
    let over_http =
        TestServer::announcing(bare(MCPASSAY, &dir.path("")).args(["demo", "serve", "--http"]));
    for server in [TestServer::stdio([MCPASSAY, "demo", "serve"]), over_http] {
        assert_clean(&load(&dir, &server, BRIEFLY));
    }
}

#[test]
fn servers_on_the_official_sdks_take_the_default_load() {
    for (name, transport, revision) in [
        ("typescript-sdk", "http", "2026-07-28"),
        ("typescript-sdk", "stdio", "2025-11-25"),
        ("python-sdk", "http", "2025-11-25"),
        ("python-sdk", "stdio", "2026-07-28"),
    ] {
        let dir = TestDir::new();
        let out = load(
            &dir,
            &outside::server(&dir, name, transport),
            &format!("{BRIEFLY} --revision {revision}"),
        );
        assert_clean(&out);
        assert!(number(&details(&out)["server"]["memory_peak_mib"]) > 10.0, "{out}");
    }
}
