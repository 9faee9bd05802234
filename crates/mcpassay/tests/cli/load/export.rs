//! `--export k6`, with the real k6.

use super::*;
use crate::support::outside::installed;

fn export(dir: &TestDir, server: &TestServer, args: &[&str]) -> RunOutput {
    let out = dir.explore(server, &[&["load", "--export", "k6"], args].concat());
    dir.write("load.js", &out.expect(0, &[]).stdout);
    out
}

/// Gives k6's exit code, and its metrics.
fn k6(dir: &TestDir, variables: &[(&str, &str)]) -> (RunOutput, Value) {
    let mut command = bare(installed("k6/bin/k6"), &dir.path(""));
    command.args([
        "run",
        "--no-usage-report",
        "--address",
        "",
        "--quiet",
        "--summary-export",
        "summary.json",
    ]);
    let out = RunOutput::of(command.arg("load.js").envs(variables.iter().copied()))
        .with_record(&dir.path("summary.json"));
    let metrics = out.record["metrics"].clone();
    (out, metrics)
}

#[test]
fn k6_sends_the_workload_and_applies_the_thresholds() {
    const THRESHOLDS_CROSSED: i32 = 99;
    for (server, pace, threshold, code) in [
        ("--delay 20ms", "--connections=2", "work:p95<60s", 0),
        ("--delay 20ms --legacy --sse", "--rate=20.5", "rps>0.5", 0),
        ("--delay 20ms --legacy", "--churn=both", "work:p50<20ms", THRESHOLDS_CROSSED),
        ("--delay 20ms --fault tool-error", "--connections=2", "max<60s", THRESHOLDS_CROSSED),
    ] {
        let (dir, server) = (TestDir::new(), paced(server));
        let call = ["--call", "work", "--args", r#"{"text":"`${x}` \" {/* the plan */}"}"#];
        export(
            &dir,
            &server,
            &[&call[..], &[pace, "--duration", "2s", "--threshold", threshold]].concat(),
        );
        assert_eq!(tally(&server)["methods"], serde_json::json!({}));
        let (out, metrics) = k6(&dir, &[]);
        assert_eq!(out.code, code, "{out}");
        assert_eq!(metrics["mcp_requests"]["count"], tally(&server)["calls"], "{out}");
        assert_eq!(tally(&server)["inputs"][0], call[3]);
    }
}

#[test]
fn the_script_holds_no_secret_and_takes_them_from_its_environment() {
    let (token, key) = ("t0k3n-for-the-load", "k3y-in-an-argument");
    let (dir, server) =
        (TestDir::new(), TestServer::testbed(&["--transport", "http", "--bearer", token]));
    let project = format!(
        "vars: {{ API_KEY: {key} }}
load:
  warm_up: 300ms
  stages: [{{ duration: 500ms, connections: 2 }}, {{ duration: 1s, connections: 2 }}]
  think_time: 10ms..20ms
  mix:
    - {{ call: region, with: {{ region: 'ø ${{API_KEY}}', shard: 3 }} }}
    - {{ read: 'testbed://readme' }}
    - {{ prompt: greet }}
    - {{ list: tools }}
"
    );
    let (bearer, dir) = (format!("Bearer {token}"), dir.write("mcpassay.yaml", project));
    let exported = export(dir, &server, &["-H", &format!("Authorization: {bearer}")]);
    assert!(!exported.stdout.contains(token) && !exported.stdout.contains(key), "{exported}");
    assert!(
        exported.stderr.contains("MCP_HEADER_AUTHORIZATION")
            && exported.stderr.contains("MCP_SECRET_1")
    );
    let (out, metrics) = k6(dir, &[("MCP_HEADER_AUTHORIZATION", &bearer), ("MCP_SECRET_1", key)]);
    assert_eq!((out.code, &metrics["mcp_errors"]["count"]), (0, &0.into()), "{out}");
    assert!(number(&metrics["mcp_requests"]["count"]) > 0.0);
}

#[test]
fn the_default_workload_is_learned_from_the_server_and_stdio_is_rejected() {
    let dir = TestDir::new();
    export(&dir, &paced(""), &[]).expect(0, &["\"name\": \"quick\"", "\"name\": \"tools/list\""]);
    dir.explore(&paced_on_stdio(""), &["load", "--export", "k6"]).expect(2, &["Streamable HTTP"]);
}

#[test]
fn a_password_among_the_arguments_becomes_a_variable() {
    let args =
        ["--call", "work", "--args", r#"{"password": "hunter2hunter2", "key": "plain-word"}"#];
    let out = export(&TestDir::new(), &paced(""), &args);
    assert!(!out.expect(0, &["MCP_SECRET_1", "plain-word"]).stdout.contains("hunter2"), "{out}");
    assert!(out.stderr.contains("holds no secret"), "{out}");
}

#[test]
fn no_password_is_too_short_and_no_rows_are_too_many_to_take_out() {
    let row = |number| format!("{{\"pwd\": \"z{number}q\", \"pin\": 7391}}\n");
    let dir = TestDir::new();
    dir.write("rows.jsonl", (0..300).map(row).collect::<String>());
    let out = export(&dir, &paced(""), &["--call", "work", "--rows", "rows.jsonl"]);
    out.expect(0, &["MCP_SECRET_301 (the value of pwd)", "holds no secret"]);
    assert!(!["z0q", "z299q", "7391"].iter().any(|it| out.stdout.contains(it)), "{out}");
}
