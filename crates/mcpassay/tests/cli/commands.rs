//! The commands around `check`, and what every run promises.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{MCPASSAY, RunOutput, TestDir, TestServer, bare};

fn faulty_demo() -> TestServer {
    TestServer::stdio([MCPASSAY, "demo", "serve", "--faulty"])
}

fn fingerprints(out: &RunOutput) -> Vec<&Value> {
    out.findings().map(|finding| &finding["fingerprint"]).collect()
}

#[test]
fn the_demo_is_clean_and_its_faulty_twin_is_not() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "this: is about another server");
    // How fast it is depends on what else the machine does.
    let flags = [
        "--fail-on",
        "warning",
        "--skip",
        "{load-generator-keeps-up,load-rate-sustained,canary-latency}",
        "--output",
        "json=run.json",
    ];
    let out = dir.run(&[&["demo"], &flags[..]].concat()).with_record(&dir.path("run.json"));
    out.expect(0, &["mcpassay-demo", "Passed", "tool delete_order", "a replay"]);
    let passed =
        out.record["gates"].as_array().unwrap().iter().filter(|gate| gate["outcome"] == "pass");
    let passed: Vec<_> = passed.map(|gate| gate["name"].as_str().unwrap()).collect();
    assert_eq!(
        passed,
        Vec::from_iter(mcpassay_gates::specs().into_iter().map(|gate| gate.id.as_str())),
        "{out}"
    );
    dir.run(&["demo", "--faulty"])
        .expect(1, &["stdio-stdout-only-messages", "/total is a string", "^^^"]);
}

#[test]
fn the_demo_server_is_clean_over_http_in_every_revision() {
    let dir = TestDir::new();
    let server = TestServer::announcing(&mut dir.command(&["demo", "serve", "--http"]));
    dir.on(&server, &["check", "--revision", "all", "--fail-on", "warning"])
        .expect(0, &["Conformance by revision", "2026-07-28 2025-11-25 2025-06-18", "jsonrpc ✓"]);
}

#[test]
fn every_finding_is_repeated_by_its_own_command_and_keeps_its_fingerprint() {
    let dir = TestDir::new();
    let out = dir.on(&faulty_demo(), &["check"]);
    assert_eq!(fingerprints(&out), fingerprints(&dir.on(&faulty_demo(), &["check"])));
    assert!(out.rules("error").len() >= 5, "{out}");
    for finding in out.findings().filter(|finding| finding["severity"] != "note") {
        let command = finding["reproduce"].as_str().unwrap().replacen("mcpassay", MCPASSAY, 1);
        let again = RunOutput::of(bare("sh", &dir.path("")).args(["-c", &command]));
        let heading = format!("[{}]", finding["rule"].as_str().unwrap());
        assert!(
            again.stdout.contains(&heading) || again.stderr.contains(&heading),
            "{command}\n{again}"
        );
    }
}

#[test]
fn rules_can_be_chosen_and_regraded() {
    let (dir, server) = (TestDir::new(), faulty_demo());
    assert_eq!(
        dir.on(&server, &["check", "--only", "stdio-*"]).rules("error"),
        ["stdio-stdout-only-messages"]
    );
    dir.on(&server, &["check", "--only", "stdio-*", "--skip", "stdio-stdout-*"]).expect(0, &[]);
    dir.on(&server, &["check", "--fail-on", "never"]).expect(0, &["stdio-stdout-only-messages"]);
    dir.explore(&server, &["check", "--only", "stdio-exit-on-eo"])
        .expect(2, &["did you mean stdio-exit-on-eof?"]);
    dir.on(
        &server,
        &[
            "check",
            "--only",
            "completion-max-100",
            "--revision",
            "2024-11-05",
            "--skip",
            "completion-*",
        ],
    )
    .expect(3, &["nothing was tested"]);

    dir.write(
        "mcpassay.yaml",
        "rules: { '*': off, 'stdio-*': note, stdio-stdout-only-messages: warning }",
    );
    assert_eq!(
        dir.on(&server, &["check"]).expect(0, &[]).rules("warning"),
        ["stdio-stdout-only-messages"]
    );
    dir.on(&server, &["check", "--fail-on", "warning"]).expect(1, &[]);
}

#[test]
fn a_saved_record_renders_as_the_run_did() {
    let dir = TestDir::new();
    let formats = ["human", "junit", "sarif", "markdown", "github"];
    let outputs = formats.map(|format| format!("--output={format}=out/report.{format}"));
    let args: Vec<_> = ["check", "--format", "json"]
        .into_iter()
        .chain(outputs.iter().map(String::as_str))
        .collect();
    dir.write("run.json", &dir.explore(&faulty_demo(), &args).expect(1, &[]).stdout);
    for format in formats {
        let again = dir.run(&["report", "run.json", "--format", format]);
        assert_eq!(
            again.expect(1, &[]).stdout,
            std::fs::read_to_string(dir.path(&format!("out/report.{format}"))).unwrap()
        );
    }
    dir.write("newer.json", r#"{"format": 99}"#)
        .run(&["report", "newer.json"])
        .expect(2, &["newer.json", "99"]);
    dir.run(&["report", "absent.json"]).expect(2, &["absent.json"]);
}

#[test]
fn list_gives_the_same_sorted_bytes_however_the_server_pages() {
    let list = |page_size| {
        TestDir::new().explore(
            &TestServer::testbed(&["--page-size", page_size]),
            &["list", "--format", "json"],
        )
    };
    let (paged, whole) = (list("1"), list("100"));
    assert_eq!(paged.expect(0, &[]).stdout, whole.stdout);
    let surface = paged.json();
    let names: Vec<_> = surface["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect();
    assert!(names.len() > 10 && names.is_sorted(), "{names:?}");
    assert_eq!(
        (&surface["format"], &surface["revisions"]),
        (&json!(1), &json!(["2026-07-28", "2025-11-25"]))
    );

    let partial =
        TestDir::new().explore(&TestServer::testbed(&["--fault", "looping-cursor"]), &["list"]);
    assert_eq!(partial.expect(1, &["page-list-ends"]).stdout, "");
}

#[test]
fn the_reference_commands_work_without_a_server() {
    let dir = TestDir::new();
    let rules = dir.run(&["rules", "--format", "json"]).json();
    let rule = rules
        .as_array()
        .unwrap()
        .iter()
        .find(|rule| rule["id"] == "tools-structured-conforms")
        .unwrap();
    assert_eq!((&rule["gate"], &rule["severity"]), (&json!("conformance"), &json!("error")));
    assert_eq!(rule["revisions"], json!(["2025-06-18", "2025-11-25", "2026-07-28"]));
    assert_eq!(rule["requirements"], json!(["tools-structured-conforms"]));
    dir.run(&["explain", "rpc-utf8"])
        .expect(0, &["https://modelcontextprotocol.io/specification/"]);
    dir.run(&["explain", "rpc-utf"]).expect(2, &["did you mean rpc-utf8?"]);
    dir.run(&["completions", "bash"]).expect(0, &["--allow-tool"]);
}

#[test]
fn bad_usage_is_exit_2_with_advice() {
    let dir = TestDir::new();
    dir.write("file", "");
    for (args, advice) in [
        (&["check"][..], "no server to test"),
        (&["check", "server.js"], "A command goes after --"),
        (&["check", "localhost:3000/mcp"], "http://"),
        (&["check", "ws://127.0.0.1:1/"], "not ws://"),
        (&["check", "--timeout", "soon", "--", "true"], "such as 500ms"),
        (&["check", "--revision", "2025-01-01", "--", "true"], "2025-11-25"),
        (&["check", "--limit", "page=1", "--", "true"], "did you mean pages?"),
        (&["check", "--transport", "http", "--", "true"], "needs a URL"),
        (&["check", "--output", "json", "--", "true"], "FORMAT=PATH"),
        (&["check", "--output", "json=file/run.json", "--", "true"], "file/run.json"),
    ] {
        dir.run(args).expect(2, &[advice]);
    }
}

#[test]
fn the_terminal_report_fits_its_surroundings() {
    let dir = TestDir::new();
    let demo = |variables: &[(&str, &str)]| {
        RunOutput::of(
            dir.command(&["smoke"]).args(&faulty_demo().target).envs(variables.iter().copied()),
        )
        .stdout
    };
    assert!(!demo(&[]).contains('\u{1b}'));
    assert!(demo(&[("CLICOLOR_FORCE", "1")]).contains('\u{1b}'));
    assert!(!demo(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\u{1b}'));
    let narrow = demo(&[("COLUMNS", "50")]);
    let wide = narrow.lines().find(|line| {
        line.chars().count() > 50 && !line.contains("mcpassay") && !line.contains("https://")
    });
    assert_eq!(wide, None);

    let mut child =
        dir.command(&["rules"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(RunOutput::from(child.wait_with_output().unwrap()).expect(0, &[]).stderr, "");
}

#[test]
fn list_and_call_write_their_data_to_files_too() {
    let (dir, server) = (TestDir::new(), TestServer::testbed::<&str>(&[]));
    for command in [&["list"][..], &["call", "echo", "--args", r#"{"text": "tide"}"#]] {
        let flags =
            ["--format", "json", "--output", "json=data.json", "--output", "human=data.txt"];
        let out = dir.explore(&server, &[command, &flags].concat());
        out.expect(0, &[]);
        assert_eq!(std::fs::read_to_string(dir.path("data.json")).unwrap(), out.stdout);
        let shown = dir.explore(&server, command).stdout;
        assert_eq!(std::fs::read_to_string(dir.path("data.txt")).unwrap(), shown);
    }
    dir.explore(&server, &["list", "--output", "junit=a.xml"])
        .expect(2, &["human=PATH or json=PATH"]);
}
