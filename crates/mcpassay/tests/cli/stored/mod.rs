//! A sample of each stored format, as the first release wrote it. Later releases must open them, so
//! they are never rewritten: a new version of a format gets a new sample beside the old.

use std::path::Path;

use mcpassay_testbed::TOKEN;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::{RunOutput, TestDir, TestServer, repository};

fn dir() -> TestDir {
    fn copy(dir: &TestDir, root: &Path, folder: &Path) {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            match path.strip_prefix(root).unwrap().to_str().unwrap() {
                _ if path.is_dir() => copy(dir, root, &path),
                name => _ = dir.write(name, std::fs::read(&path).unwrap()),
            }
        }
    }
    let (dir, samples) =
        (TestDir::new(), repository().join("crates/mcpassay/tests/cli/stored/samples"));
    copy(&dir, &samples, &samples);
    dir
}

fn run(dir: &TestDir, line: &str) -> RunOutput {
    RunOutput::of(&mut dir.shell(&format!("mcpassay {line}")))
}

#[test]
fn a_project_opens_with_its_scenarios_snapshot_rule_set_and_accepted_findings() {
    let dir = dir();
    run(&dir, "test").expect(0, &["4 passed"]);
    let out = run(&dir, "diff snapshot.json snapshot.json");
    out.expect(0, &["no change"]);
    run(&dir, "lint --snapshot snapshot.json").expect(0, &["5 tools"]);
    run(&dir, "smoke --profile ci --server faulty --only tools-structured-conforms")
        .expect(0, &["1 accepted"]);
}

#[test]
fn a_latency_baseline_opens() {
    let out =
        run(&dir(), "latency --against latency.json --duration 1s --fail-on never --format json");
    let record = out.expect(0, &[]).json();
    let gate = record["gates"].as_array().unwrap().iter().find(|gate| gate["name"] == "latency");
    let call = &gate.unwrap()["details"]["operations"][2];
    assert_eq!(
        (&call["name"], &call["comparison"]["baseline_samples"]),
        (&"tool get_order".into(), &80.into())
    );
}

#[test]
fn evals_and_their_replies_open() {
    run(&dir(), "eval --replay replies.json --fail-on never")
        .expect(0, &["refund by order id", "smollm2"]);
}

#[test]
fn a_recording_opens() {
    let dir = dir();
    run(&dir, "record --recording recording.jsonl").expect(0, &["mcpassay-demo"]);
    run(&dir, "generate --convert recording.jsonl").expect(0, &[]);
}

/// Its name is part of the format, and is made from the URL, which has another port each time.
#[test]
fn a_login_opens() {
    let (dir, server) = (dir(), TestServer::testbed(&["--transport", "http", "--bearer", TOKEN]));
    let url = &server.target[0];
    let origin = url.trim_end_matches("/mcp");
    let digest = |text: &str| -> String {
        Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
    };
    dir.explore(&server, &["list"]).expect(3, &["401"]);
    let login = std::fs::read_to_string(dir.path("login.json")).unwrap();
    let name = format!(".local/state/mcpassay/oauth/{}-{}.json", digest(url), digest(origin));
    dir.write(&name, login.replace("http://127.0.0.1:48080", origin));
    dir.explore(&server, &["list"]).expect(0, &["echo"]);
}

#[test]
fn a_history_opens() {
    let out = run(&dir(), "monitor status --db history.db --since 3650d --format json");
    assert_eq!(out.expect(0, &["sample deploy"]).json()["servers"][0]["probes"], 2);
}

#[test]
fn a_run_record_opens_whole_in_every_format() {
    let dir = dir();
    let saved: Value =
        serde_json::from_slice(&std::fs::read(dir.path("run.json")).unwrap()).unwrap();
    let written = run(&dir, "report run.json --format json").expect(1, &[]).json();
    for (field, value) in saved.as_object().unwrap() {
        assert_eq!(written[field], *value, "{field}");
    }
    for format in ["human", "junit", "sarif", "markdown", "html", "github"] {
        run(&dir, &format!("report run.json --format {format}"))
            .expect(1, &["tools-structured-conforms"]);
    }
    let page = run(&dir, "report run.json --format html").stdout;
    for gate in mcpassay_gates::specs()
        .into_iter()
        .map(|gate| gate.id.as_str())
        .filter(|gate| *gate != "smoke")
    {
        assert!(
            page.contains(&format!("<section id=\"{gate}\"")),
            "the details of {gate} were not read"
        );
    }
}
