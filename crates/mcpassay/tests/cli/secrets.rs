//! Credentials reach the server and nothing else.

use serde_json::{Value, json};

use crate::support::{Desk, Ran, Served, testbed};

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

const KEY: &str = "Zq81kfMw02pLx7";

/// A server with one read-only tool, `postgres_query`.
fn answering(desk: &Desk, result: Value) -> Served {
    let engine = json!({"type": "string", "enum": ["postgres"], "default": "postgres"});
    let tool = json!({
        "name": "postgres_query",
        "description": "Queries postgres, as in postgres://app:postgres@db/shop.",
        "inputSchema": {"type": "object", "properties": {"postgres": engine}, "required": ["postgres"]},
        "annotations": {"readOnlyHint": true},
    });
    let canned = json!({"tools": [tool], "results": {"postgres_query": result}});
    desk.write("canned.json", canned.to_string());
    Served::testbed(&["--canned", "canned.json"])
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn read(desk: &Desk, name: &str) -> String {
    std::fs::read_to_string(desk.path(name)).unwrap()
}

/// The same server behind a script, which gets `arguments` and is not disturbed by them.
fn behind(script: &str, arguments: &[&str]) -> Served {
    let script = format!("{script}; exec {} --canned canned.json", testbed());
    Served::stdio(["sh", "-c", &script, "server"].iter().chain(arguments))
}

#[test]
fn reproduce_holds_no_given_value_and_runs_once_its_variables_are_set() {
    let desk = Desk::new();
    answering(&desk, json!({"content": "not a list"}));
    let connection = format!("Server=db;Password={KEY}");
    let server =
        behind(r#"echo "$ODD $CONN $*" > seen"#, &["-p", "swordfish", "host=db password=it's"]);
    let flags = ["smoke", "--env", "ODD=two words", "--env", &format!("CONN={connection}")];
    let mut command = desk.command(&flags);
    command.args(["--output=json=record.json"]).args(&server.target).env("MY_DB", &connection);
    let ran = Ran::of(&mut command).with_record(&desk.path("record.json"));
    for secret in [KEY, "two words", "swordfish"] {
        assert!(!ran.record.to_string().contains(secret), "{secret}\n{ran}");
    }
    let seen = read(&desk, "seen");
    std::fs::remove_file(desk.path("seen")).unwrap();

    let finding = ran.findings().find(|finding| finding["severity"] == "error").unwrap();
    let help = finding["help"].as_str().unwrap();
    assert!(help.contains("first set ODD, MCP_SECRET") && !help.contains("MY_DB"), "{ran}");
    let mut shell = desk.shell(finding["reproduce"].as_str().unwrap());
    shell.envs([
        ("MY_DB", &*connection),
        ("ODD", "two words"),
        ("MCP_SECRET", "swordfish"),
        ("MCP_PASSWORD", "it's"),
    ]);
    Ran::of(&mut shell).expect(1, &[finding["rule"].as_str().unwrap()]);
    assert_eq!(read(&desk, "seen"), seen);
}

#[test]
fn a_header_of_any_name_and_a_password_argument_stay_out_of_the_trace() {
    let server = Served::testbed(&["--transport", "http"]);
    let arguments = r#"{"text": "a", "pwd": "tiger", "pin": 739182}"#;
    let ran = Desk::new().explore(
        &server,
        &["call", "echo", "--args", arguments, "--trace", "-H", "X-Door: sesame"],
    );
    assert!(ran.stderr.contains("x-door: ***"), "{ran}");
    assert!(!["sesame", "tiger", "739182"].iter().any(|it| ran.stderr.contains(it)), "{ran}");
}

#[test]
fn secrets_inside_inherited_variables_reach_no_report() {
    let desk = Desk::new();
    let variables = [
        ("ALERTS", "https://hooks.invalid/services/T0/B0/unseen01aa"),
        ("STORAGE", "AccountName=a;AccountKey=unseen02bb=="),
        ("SSHPASS", "unseen-03"),
    ];
    let mut command =
        desk.command(&["check", "--trace", "--", "sh", "-c", "echo $ALERTS $STORAGE $SSHPASS >&2"]);
    let ran = Ran::of(command.envs(variables));
    ran.expect(3, &["T0/B0/*** AccountName=a;AccountKey=*** ***"]);
    assert!(!ran.to_string().contains("unseen0"), "{ran}");
}

#[test]
fn a_password_that_is_an_ordinary_word_changes_no_file_and_no_verdict() {
    let desk = Desk::new();
    let server = answering(&desk, text(r#"{"engine": "postgres"}"#));
    let with = |args: &[&str]| {
        Ran::of(desk.command(args).args(&server.target).env("POSTGRES_PASSWORD", "postgres"))
    };
    with(&["snapshot", "--save", "with.json"]).expect(0, &[]);
    desk.explore(&server, &["snapshot", "--save", "without.json"]).expect(0, &[]);
    assert_eq!(
        read(&desk, "with.json"),
        read(&desk, "without.json").replace("app:postgres@", "app:***@")
    );
    desk.explore(&server, &["diff", "with.json"]).expect(0, &["no change"]);
    with(&["diff", "without.json"]).expect(0, &["no change"]);
    desk.run(&["diff", "without.json", "with.json"]).expect(0, &["no change"]);

    with(&["generate"]).expect(0, &["postgres"]);
    desk.write(
        "mcp-tests/it.yaml",
        "steps: [{ call: postgres_query, with: { postgres: postgres }, snapshot: true }]",
    );
    desk.explore(&server, &["test", "--update"]).expect(0, &[]);
    with(&["test"]).expect(0, &[]);
}

#[test]
fn a_reply_that_holds_the_servers_key_fails_every_command() {
    let desk = Desk::new();
    let server = answering(&desk, text(&format!("used {KEY} as postgres, password=postgres")));
    desk.write("it.yaml", "steps: [{ call: postgres_query, with: { postgres: postgres } }]");
    let call = ["call", "postgres_query", "--args", r#"{"postgres": "postgres"}"#];
    for command in [&["test", "it.yaml"][..], &["smoke"], &call, &["generate"]] {
        let run = |variable: &str| desk.explore(&server, &[command, &["--env", variable]].concat());
        let ran = run(&format!("API_KEY={KEY}"));
        ran.expect(1, &["security-secret-leak", "the variable API_KEY"]);
        assert!(!ran.stdout.contains(KEY) && !ran.stderr.contains(KEY), "{ran}");
        std::fs::remove_dir_all(desk.path("mcp-tests")).ok();
        let ran = run("DB_PASSWORD=postgres");
        assert!(!ran.expect(0, &[]).to_string().contains("security-secret-leak"), "{ran}");
    }
}

#[test]
fn our_own_keys_reach_a_server_only_when_they_are_passed_on() {
    let desk = Desk::new();
    answering(&desk, text("ok"));
    desk.write(
        "mcpassay.yaml",
        "models: { own: { provider: openai, model: m, api_key: '${LLM}' } }",
    );
    let ours = [
        ("OPENAI_API_KEY", "a"),
        ("LLM", "b"),
        ("MCPASSAY_CLIENT_SECRET", "c"),
        ("OTHER_KEY", "d"),
    ];
    let list = |flags: &[&str], server: &Served| {
        Ran::of(desk.command(&["list"]).args(flags).args(&server.target).envs(ours))
    };
    let server = behind("echo $OPENAI_API_KEY$LLM$MCPASSAY_CLIENT_SECRET$OTHER_KEY > seen", &[]);
    list(&[], &server).expect(0, &[]);
    assert_eq!(read(&desk, "seen"), "d\n");
    list(&["--env", "OPENAI_API_KEY", "--env", "LLM=e"], &server).expect(0, &[]);
    assert_eq!(read(&desk, "seen"), "aed\n");

    let needy = behind(": ${OPENAI_API_KEY:?}", &[]);
    list(&[], &needy).expect(3, &["--env OPENAI_API_KEY"]);
    list(&["--env", "OPENAI_API_KEY"], &needy).expect(0, &[]);

    let mut refusal = text("OPENAI_API_KEY is not set");
    refusal["isError"] = true.into();
    let late = answering(&desk, refusal);
    let ran = Ran::of(desk.command(&["smoke", "--format=json"]).args(&late.target).envs(ours));
    assert!(ran.json()["not_tested"].to_string().contains("--env OPENAI_API_KEY"), "{ran}");
}

#[test]
fn a_generated_test_sends_the_passwords_of_the_examples() {
    let desk = Desk::new();
    let mut server = answering(&desk, text("ok"));
    let example = "{ postgres: postgres, password: '${DB_PASSWORD}', pin: '739182' }";
    desk.write(
        "mcpassay.yaml",
        format!("tools: {{ examples: {{ postgres_query: [{example}] }} }}"),
    );
    let run = |name, server: &Served| {
        Ran::of(desk.command(&[name]).args(&server.target).env("DB_PASSWORD", "postgres"))
    };
    run("generate", &server).expect(0, &[]);
    let written = read(&desk, "mcp-tests/tool-postgres_query.yaml");
    assert_eq!(written.matches("${DB_PASSWORD}").count(), written.matches("password:").count());

    server.target.extend(["--log", "sent.jsonl"].map(String::from));
    run("test", &server).expect(0, &[]);
    let sent = read(&desk, "sent.jsonl");
    assert!(sent.contains(r#""password":"postgres""#) && !sent.contains("***"), "{sent}");
}
