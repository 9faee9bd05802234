//! The fuzz gate.

mod cases;
mod findings;
mod recovery;

use serde_json::Value;

use crate::support::{Journal, RunOutput, TestServer};

/// The testbed with these problems, and any other arguments.
fn faulty(faults: &[&str], args: &[&str]) -> TestServer {
    let faults = faults.iter().flat_map(|fault| ["--fault", fault]);
    TestServer::testbed(&faults.chain(args.iter().copied()).collect::<Vec<_>>())
}

/// Errors and warnings.
fn complaints(out: &RunOutput) -> Vec<&Value> {
    out.findings().filter(|finding| finding["severity"] != "note").collect()
}

#[track_caller]
fn only_complaint(out: &RunOutput) -> &Value {
    let complaints = complaints(out);
    assert_eq!(complaints.len(), 1, "{out}");
    complaints[0]
}

/// The arguments of the call that a finding shows.
#[track_caller]
fn arguments(finding: &Value) -> Value {
    let sent: Value =
        serde_json::from_str(finding["evidence"][0]["text"].as_str().unwrap()).unwrap();
    sent["params"]["arguments"].clone()
}

fn details(out: &RunOutput) -> &Value {
    out.details("fuzz")
}

/// Each tool that the server was called with, and the arguments.
fn calls(journal: &Journal) -> Vec<(String, Value)> {
    let entries = journal.entries();
    let calls = entries.iter().map(|entry| &entry["message"]);
    let calls = calls.filter(|message| message["method"] == "tools/call");
    let call =
        |params: &Value| (params["name"].as_str().unwrap().to_owned(), params["arguments"].clone());
    calls.map(|message| call(&message["params"])).collect()
}
