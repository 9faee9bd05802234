//! Going on after a crash or a slow call, and stopping cleanly where that cannot be done.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::{arguments, calls, complaints, details, faulty, only_complaint};
use crate::support::{Journal, RunOutput, TestDir, TestServer, outside, testbed};

const CRASH: &str = "crash-on-long-text";

#[test]
fn a_server_that_we_started_is_restarted_and_its_trigger_avoided() {
    let port = outside::free_port();
    let url = format!("http://127.0.0.1:{port}/mcp");
    for over_http in [false, true] {
        let dir = TestDir::new();
        let journal = Journal::on(&dir);
        let mut server = TestServer::stdio([&testbed(), "--fault", CRASH, "--log", journal.path()]);
        if over_http {
            server.target.insert(0, url.clone());
            server.target.extend(["--transport", "http", "--port", &port].map(String::from));
        }
        let out = dir.on(&server, &["fuzz", "--cases", "800"]);
        assert_eq!(arguments(only_complaint(&out)), json!({"text": "a".repeat(100)}));
        assert_eq!(details(&out)["cases"], 800, "{out}");
        let later = calls(&journal).into_iter().rev().take(400).filter(|(tool, _)| tool == "echo");
        let lengths: Vec<_> =
            later.filter_map(|(_, given)| given["text"].as_str().map(str::len)).collect();
        assert!(lengths.len() > 20 && lengths.iter().all(|length| *length < 100), "{lengths:?}");
        journal.assert_no_process_left();
    }
}

#[test]
fn the_death_of_a_server_that_we_did_not_start_ends_the_run() {
    let out =
        TestDir::new().on(&faulty(&[CRASH], &["--transport", "http"]), &["fuzz", "--cases", "800"]);
    let finding = only_complaint(out.expect(1, &["could not be reached again"]));
    assert_eq!([&finding["rule"], &finding["subject"]], ["fuzz-no-crash", "tool echo"]);
    assert!(finding["evidence"][0]["text"].as_str().unwrap().contains(&"a".repeat(100)), "{out}");
}

#[test]
fn a_crash_after_the_reply_is_blamed_on_the_call_that_caused_it() {
    let out =
        TestDir::new().on(&faulty(&["crash-after-answering"], &[]), &["fuzz", "--cases", "100"]);
    let finding = only_complaint(&out);
    assert_eq!([&finding["rule"], &finding["subject"]], ["fuzz-no-crash", "tool region"], "{out}");
    assert_eq!(arguments(finding)["shard"], 0);
}

#[test]
fn waiting_or_working_as_asked_is_no_hang() {
    let args =
        ["fuzz", "--cases", "70", "--allow-tool", "slow", "--deny-tool", "{echo,add,get_order}"];
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let out = dir.on(&faulty(&["works-in-proportion"], &["--log", journal.path()]), &args);
    assert!(complaints(out.expect(0, &[])).is_empty(), "{out}");
    let calls = calls(&journal);
    assert!(calls.iter().any(|(_, given)| given["ms"] == 600_000));
    assert!(calls.iter().any(|(_, given)| given["shard"] == 1000));
}

#[test]
fn an_interrupt_keeps_what_was_found() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let server = faulty(&["internal-error-on-call"], &["--log", journal.path()]);
    let mut command = dir.command(&["fuzz", "--duration", "10m", "--output", "json=record.json"]);
    let child =
        command.args(&server.target).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    journal.wait_for_call("get_order");
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();

    let out =
        RunOutput::from(child.wait_with_output().unwrap()).with_record(&dir.path("record.json"));
    assert_eq!(only_complaint(out.expect(130, &[]))["rule"], "fuzz-no-internal-error");
    assert!(details(&out)["cases"].as_u64().unwrap() > 0);
    journal.assert_no_process_left();
}

#[test]
fn with_nothing_to_call_it_could_not_test() {
    let dir = TestDir::new();
    dir.on(&faulty(&[], &[]), &["fuzz", "--no-calls"])
        .expect(3, &["nothing to fuzz", "--no-calls"]);
    dir.on(&faulty(&[], &["--tools", "0"]), &["fuzz"]).expect(3, &["lists no tools"]);
    dir.explore(&faulty(&[], &[]), &["fuzz", "--cases", "0"]).expect(2, &["--cases"]);
}
