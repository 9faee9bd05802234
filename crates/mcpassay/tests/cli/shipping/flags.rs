//! A flag or an exit code means the same in every command.

use crate::support::{RunOutput, TestDir};

const DEMO: &str = "-- mcpassay demo serve";

fn run(dir: &TestDir, line: &str) -> RunOutput {
    RunOutput::of(&mut dir.shell(&format!("mcpassay {line}")))
}

#[test]
fn update_changes_only_a_file_of_its_kind_and_force_replaces_any() {
    for (command, target) in [
        ("snapshot", DEMO),
        ("latency --samples 5 --warm-up-samples 0", DEMO),
        ("accept --profile dev", DEMO),
        ("rules", ""),
    ] {
        let dir = TestDir::new();
        let save = |flag| run(&dir, &format!("{command} --save kept {flag} {target}"));
        dir.write("kept", "notes: [of my own]\n");
        save("").expect(2, &["exists already", "--update", "--force"]);
        save("--update").expect(2, &["--force replaces anything"]);
        assert_eq!(std::fs::read_to_string(dir.path("kept")).unwrap(), "notes: [of my own]\n");
        save("--force").expect(0, &[]);
        save("--update").expect(0, &[]);
    }
}

#[test]
fn a_dash_is_standard_output() {
    let dir = TestDir::new();
    assert_eq!(run(&dir, "rules --save -").expect(0, &[]).json()["format"], 1);
    assert_eq!(run(&dir, &format!("smoke --output json=- {DEMO}")).json()["outcome"], "pass");
    assert!(!dir.path("-").exists());
}

#[test]
fn a_flag_that_would_do_nothing_is_rejected() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "profiles: { quick: { gates: [smoke] } }");
    for (line, words) in [
        ("monitor --interval 5s status", "no effect before 'status'"),
        ("demo --output json=run.json serve", "no effect before 'serve'"),
        ("load --export k6 --format json http://127.0.0.1:1/", "cannot be used with"),
        ("generate --convert talk.jsonl -- true", "cannot be used with"),
        ("check --profile quick --min-score 90 -- true", "need the lint gate"),
        ("accept --accepted none -- true", "needs a file"),
    ] {
        run(&dir, line).expect(2, &[words]);
    }
}

#[test]
fn a_run_that_cannot_start_still_has_a_record() {
    let (dir, taken) = (TestDir::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    let assert_recorded = |command: &str, words: &str| {
        let out = run(&dir, &format!("{command} --format json --output html=run.html {DEMO}"));
        let record = out.expect(3, &[words]).json();
        assert_eq!(record["outcome"], "error");
        assert!(record["error"]["message"].as_str().unwrap().contains(words));
        assert!(std::fs::read_to_string(dir.path("run.html")).unwrap().contains(words));
    };
    assert_recorded("eval --model openai-compatible:any", "no eval cases");
    dir.write(
        "mcpassay.yaml",
        format!("mocks: {{ api: {{ port: {port}, env: API, routes: [] }} }}"),
    );
    assert_recorded("smoke", "cannot listen");
}
