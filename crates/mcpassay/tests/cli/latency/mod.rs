//! `latency`. The margins are wide, so that a busy machine changes no verdict.

pub mod drifting;
pub mod simulation;

use serde_json::{Value, json};

use self::drifting::Drifting;
use crate::support::{TestDir, TestServer};

fn waiting(ms: u64) -> Value {
    json!({"tools": {"find": {"json": "$args", "ms": ms}, "broken": {"error": "no database"}}})
}

fn stored(dir: &TestDir) -> Value {
    serde_json::from_slice(&std::fs::read(dir.path("base.json")).unwrap()).unwrap()
}

/// A baseline in which the call always took this long, and the rest a minute.
fn write_baseline(dir: &TestDir, ms: f64) {
    let operation = |name: &str, ms: f64| {
        let percentiles = json!({"p50": ms, "p95": ms, "p99": ms});
        json!({"name": name, "latency_ms": percentiles, "samples_ms": vec![ms; 200]})
    };
    let mut call = operation("tool find", ms);
    call["call"] = json!({"tool": "find", "arguments": {"id": 1}});
    let baseline = json!({
        "format": 1, "saved_at": "", "pace_ms": 0,
        "server": {"transport": "http", "revisions": []},
        "operations": [operation("handshake", 60_000.0), operation("tools/list", 60_000.0), call],
    });
    dir.write("base.json", baseline.to_string());
}

const QUICK: [&str; 5] = ["latency", "--samples", "80", "--pace", "0"];

#[test]
fn a_saved_baseline_holds_each_operation_and_catches_a_slowdown() {
    let dir = TestDir::new();
    let server = Drifting::http(&dir, "server", &waiting(2));
    let call = ["--call", "find", "--args", r#"{"price": 1.10}"#, "--save", "base.json"];
    let save = [&QUICK[..], &call].concat();
    dir.on(&server.served, &save).expect(0, &["Saved the baseline", "tool find 80"]);
    assert!(server.calls("find") > 80, "the warm-up comes on top of the samples");
    let operations = stored(&dir)["operations"].as_array().unwrap().clone();
    let names: Vec<_> = operations.iter().map(|operation| &operation["name"]).collect();
    assert_eq!(names, ["handshake", "tools/list", "tool find"]);
    let [p50, p95, p99] =
        ["p50", "p95", "p99"].map(|key| operations[2]["latency_ms"][key].as_f64().unwrap());
    assert!(2.0 <= p50 && p50 <= p95 && p95 <= p99);
    assert!(std::fs::read_to_string(dir.path("base.json")).unwrap().contains("1.10"));
    dir.explore(&server.served, &save).expect(2, &["exists already", "--force"]);

    server.change(&waiting(p50 as u64 * 4 + 250));
    let against = ["latency", "--against", "base.json", "--floor", "200ms", "--samples", "12"];
    let out = dir.on(&server.served, &against);
    out.expect(1, &["times the baseline's", "95% confidence", "--against base.json"]);
    let is_about_call = |it: &&Value| it["subject"] == "tool find";
    assert_eq!(out.findings().find(is_about_call).unwrap()["rule"], "latency-no-regression");
}

#[test]
fn enough_samples_pass_and_too_few_are_inconclusive() {
    let dir = TestDir::new();
    let server = Drifting::http(&dir, "server", &waiting(0));
    write_baseline(&dir, 60_000.0);
    let out = dir.on(&server.served, &["latency", "--against", "base.json", "--duration", "5m"]);
    assert_eq!((out.code, out.findings().count()), (0, 0), "{out}");
    assert_eq!(out.outcomes("latency-no-regression"), ["pass"]);
    assert!((72..200).contains(&server.calls("find")), "it stops once it has decided");

    let out = dir.on(&server.served, &["latency", "--against", "base.json", "--samples", "20"]);
    out.expect(0, &["inconclusive: p95"]);
    assert_eq!(out.rules("warning"), ["latency-inconclusive"]);
    assert_eq!(out.outcomes("latency-no-regression"), ["not-tested"]);
}

#[test]
fn a_failing_call_is_not_a_fast_one() {
    let dir = TestDir::new();
    let server = Drifting::http(&dir, "server", &waiting(0));
    let calls = ["--call", "broken", "--call", "fnd", "--save", "base.json"];
    let out = dir.on(&server.served, &[&QUICK[..], &calls].concat());
    out.expect(1, &["no database", "did you mean \"find\"?", "was not written"]);
    assert_eq!(out.rules("error"), ["latency-call-works"]);
    assert!(!dir.path("base.json").exists());
}

#[test]
fn the_project_names_calls_and_baseline_and_its_secret_is_not_stored() {
    let dir = TestDir::new();
    let server = Drifting::http(&dir, "server", &waiting(0));
    dir.write(
        "mcpassay.yaml",
        "vars: { API_TOKEN: hunter2hunter2 }\nlatency:\n  baseline: base.json\n  floor: 1m\n  calls: [{ call: find, with: { token: '${API_TOKEN}' } }]\n",
    );
    dir.on(&server.served, &[&QUICK[..], &["--update"]].concat()).expect(0, &[]);
    assert_eq!(stored(&dir)["operations"][2]["call"]["arguments"], json!({"token": "***"}));
    let out = dir.on(&server.served, &QUICK);
    assert_eq!(out.outcomes("latency-no-regression"), ["pass"], "{out}");
    dir.write("mcpassay.yaml", "latency: { baseline: base.json }");
    dir.explore(&server.served, &QUICK).expect(2, &["held a secret"]);
}

#[test]
fn a_stdio_server_is_started_for_each_handshake_and_a_denied_tool_is_left_alone() {
    let (dir, server) = (TestDir::new(), TestServer::testbed(&["--transport", "stdio"]));
    let few = ["latency", "--samples", "8", "--warm-up-samples", "1"];
    let call = ["--call", "echo", "--args", r#"{"text": "a"}"#, "--save", "base.json"];
    dir.on(&server, &[&few[..], &call].concat()).expect(0, &["handshake 8", "inconclusive"]);
    let against = ["--against", "base.json", "--floor", "1m", "--deny-tool", "echo"];
    let out = dir.on(&server, &[&few[..], &against].concat());
    assert_eq!(out.record["not_tested"][0]["subject"], "tool echo", "{out}");

    let stored = std::fs::read(dir.path("base.json")).unwrap();
    dir.on(&server, &[&few[..], &against, &["--update"]].concat()).expect(3, &["was not written"]);
    assert!(std::fs::read(dir.path("base.json")).unwrap() == stored);
}

#[test]
fn bad_input_is_rejected_before_anything_is_sent() {
    let dir = TestDir::new();
    let server = Drifting::http(&dir, "server", &waiting(0));
    write_baseline(&dir, 1.0);
    dir.write("newer.json", r#"{"format": 2}"#).write("cut.json", "{\"format\": 1,\n\"a");
    dir.write("other.json", r#"{"format": 1, "tools": []}"#);
    for (args, phrase) in [
        (&["--against", "newer.json"][..], "newer.json: this file has format 2"),
        (&["--against", "cut.json"], "cut.json:2:"),
        (&["--against", "other.json"], "not a latency baseline"),
        (&["--against", "base.json", "--call", "broken"], "no call of \"broken\""),
        (&["--call", "find", "--args", "[]"], "must be a JSON object"),
        (&["--call", "find", "--no-calls"], "was not called"),
        (&["--max-ratio", "0.5"], "above 1"),
        (&["--floor", "5"], "with its unit"),
    ] {
        dir.explore(&server.served, &[&["latency"], args].concat()).expect(2, &[phrase]);
    }
    dir.run(&["latency", "--against", "base.json", "--", "node"]).expect(2, &["over http"]);
    assert_eq!(server.calls("find"), 0);
}

#[test]
fn a_password_among_the_arguments_is_not_stored() {
    let dir = TestDir::new();
    let server = Drifting::http(&dir, "server", &waiting(0));
    let call = ["--call", "find", "--args", r#"{"password": "hunter2hunter2"}"#, "--floor", "1m"];
    dir.on(&server.served, &[&QUICK[..], &call, &["--save", "base.json"]].concat()).expect(0, &[]);
    assert_eq!(stored(&dir)["operations"][2]["call"]["arguments"], json!({"password": "***"}));
    let out = dir.on(&server.served, &[&QUICK[..], &call, &["--against", "base.json"]].concat());
    assert_eq!(out.outcomes("latency-no-regression"), ["pass"], "{out}");
}
