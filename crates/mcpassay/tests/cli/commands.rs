//! The commands around `check`, and what every run promises.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Desk, MCPASSAY, Ran, Served, bare};

fn faulty_demo() -> Served {
    Served::stdio([MCPASSAY, "demo", "serve", "--faulty"])
}

fn fingerprints(ran: &Ran) -> Vec<&Value> {
    ran.findings().map(|finding| &finding["fingerprint"]).collect()
}

#[test]
fn the_demo_is_clean_and_its_faulty_twin_is_not() {
    let desk = Desk::new();
    desk.write("mcpassay.yaml", "this: is about another server");
    // How fast it is depends on what else the machine does.
    let flags = [
        "--fail-on",
        "warning",
        "--skip",
        "{load-generator-keeps-up,load-rate-sustained,canary-latency}",
        "--output",
        "json=run.json",
    ];
    let ran = desk.run(&[&["demo"], &flags[..]].concat()).with_record(&desk.path("run.json"));
    ran.expect(0, &["mcpassay-demo", "Passed", "tool delete_order", "a replay"]);
    let passed =
        ran.record["gates"].as_array().unwrap().iter().filter(|gate| gate["outcome"] == "pass");
    let passed: Vec<_> = passed.map(|gate| gate["name"].as_str().unwrap()).collect();
    assert_eq!(passed, mcpassay_model::Gate::WORDS, "{ran}");
    desk.run(&["demo", "--faulty"])
        .expect(1, &["stdio-stdout-only-messages", "/total is a string", "^^^"]);
}

#[test]
fn the_demo_server_is_clean_over_http_in_every_revision() {
    let desk = Desk::new();
    let server = Served::announcing(&mut desk.command(&["demo", "serve", "--http"]));
    desk.on(&server, &["check", "--revision", "all", "--fail-on", "warning"])
        .expect(0, &["Conformance by revision", "2026-07-28 2025-11-25 2025-06-18", "jsonrpc ✓"]);
}

#[test]
fn every_finding_is_repeated_by_its_own_command_and_keeps_its_fingerprint() {
    let desk = Desk::new();
    let ran = desk.on(&faulty_demo(), &["check"]);
    assert_eq!(fingerprints(&ran), fingerprints(&desk.on(&faulty_demo(), &["check"])));
    assert!(ran.rules("error").len() >= 5, "{ran}");
    for finding in ran.findings().filter(|finding| finding["severity"] != "note") {
        let command = finding["reproduce"].as_str().unwrap().replacen("mcpassay", MCPASSAY, 1);
        let again = Ran::of(bare("sh", &desk.path("")).args(["-c", &command]));
        let heading = format!("[{}]", finding["rule"].as_str().unwrap());
        assert!(
            again.stdout.contains(&heading) || again.stderr.contains(&heading),
            "{command}\n{again}"
        );
    }
}

#[test]
fn rules_can_be_chosen_and_regraded() {
    let (desk, server) = (Desk::new(), faulty_demo());
    assert_eq!(
        desk.on(&server, &["check", "--only", "stdio-*"]).rules("error"),
        ["stdio-stdout-only-messages"]
    );
    desk.on(&server, &["check", "--only", "stdio-*", "--skip", "stdio-stdout-*"]).expect(0, &[]);
    desk.on(&server, &["check", "--fail-on", "never"]).expect(0, &["stdio-stdout-only-messages"]);
    desk.explore(&server, &["check", "--only", "stdio-exit-on-eo"])
        .expect(2, &["did you mean stdio-exit-on-eof?"]);
    desk.on(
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

    desk.write(
        "mcpassay.yaml",
        "rules: { '*': off, 'stdio-*': note, stdio-stdout-only-messages: warning }",
    );
    assert_eq!(
        desk.on(&server, &["check"]).expect(0, &[]).rules("warning"),
        ["stdio-stdout-only-messages"]
    );
    desk.on(&server, &["check", "--fail-on", "warning"]).expect(1, &[]);
}

#[test]
fn a_saved_record_renders_as_the_run_did() {
    let desk = Desk::new();
    let formats = ["human", "junit", "sarif", "markdown", "github"];
    let outputs = formats.map(|format| format!("--output={format}=out/report.{format}"));
    let args: Vec<_> = ["check", "--format", "json"]
        .into_iter()
        .chain(outputs.iter().map(String::as_str))
        .collect();
    desk.write("run.json", &desk.explore(&faulty_demo(), &args).expect(1, &[]).stdout);
    for format in formats {
        let again = desk.run(&["report", "run.json", "--format", format]);
        assert_eq!(
            again.expect(1, &[]).stdout,
            std::fs::read_to_string(desk.path(&format!("out/report.{format}"))).unwrap()
        );
    }
    desk.write("newer.json", r#"{"format": 99}"#)
        .run(&["report", "newer.json"])
        .expect(2, &["newer.json", "99"]);
    desk.run(&["report", "absent.json"]).expect(2, &["absent.json"]);
}

#[test]
fn list_gives_the_same_sorted_bytes_however_the_server_pages() {
    let list = |page_size| {
        Desk::new()
            .explore(&Served::testbed(&["--page-size", page_size]), &["list", "--format", "json"])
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

    let partial = Desk::new().explore(&Served::testbed(&["--fault", "looping-cursor"]), &["list"]);
    assert_eq!(partial.expect(1, &["page-list-ends"]).stdout, "");
}

#[test]
fn the_reference_commands_work_without_a_server() {
    let desk = Desk::new();
    let rules = desk.run(&["rules", "--format", "json"]).json();
    let rule = rules
        .as_array()
        .unwrap()
        .iter()
        .find(|rule| rule["id"] == "tools-structured-conforms")
        .unwrap();
    assert_eq!((&rule["gate"], &rule["severity"]), (&json!("conformance"), &json!("error")));
    assert_eq!(rule["revisions"], json!(["2025-06-18", "2025-11-25", "2026-07-28"]));
    assert_eq!(rule["requirements"], json!(["tools-structured-conforms"]));
    desk.run(&["explain", "rpc-utf8"])
        .expect(0, &["https://modelcontextprotocol.io/specification/"]);
    desk.run(&["explain", "rpc-utf"]).expect(2, &["did you mean rpc-utf8?"]);
    desk.run(&["completions", "bash"]).expect(0, &["--allow-tool"]);
}

#[test]
fn bad_usage_is_exit_2_with_advice() {
    let desk = Desk::new();
    desk.write("file", "");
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
        desk.run(args).expect(2, &[advice]);
    }
}

#[test]
fn the_terminal_report_fits_its_surroundings() {
    let desk = Desk::new();
    let demo = |variables: &[(&str, &str)]| {
        Ran::of(
            desk.command(&["smoke"]).args(&faulty_demo().target).envs(variables.iter().copied()),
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
        desk.command(&["rules"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).expect(0, &[]).stderr, "");
}

#[test]
fn list_and_call_write_their_data_to_files_too() {
    let (desk, server) = (Desk::new(), Served::testbed::<&str>(&[]));
    for command in [&["list"][..], &["call", "echo", "--args", r#"{"text": "tide"}"#]] {
        let flags =
            ["--format", "json", "--output", "json=data.json", "--output", "human=data.txt"];
        let ran = desk.explore(&server, &[command, &flags].concat());
        ran.expect(0, &[]);
        assert_eq!(std::fs::read_to_string(desk.path("data.json")).unwrap(), ran.stdout);
        let shown = desk.explore(&server, command).stdout;
        assert_eq!(std::fs::read_to_string(desk.path("data.txt")).unwrap(), shown);
    }
    desk.explore(&server, &["list", "--output", "junit=a.xml"])
        .expect(2, &["human=PATH or json=PATH"]);
}
