//! Credentials reach the server and nothing else.

use serde_json::{Value, json};

use crate::support::{RunOutput, TestDir, TestServer, testbed};

const SECRET: &str = "s3cret/v4lue+0f=the-key";
/// Parts of its plain, percent-encoded and base64 spellings.
const TRACES: [&str; 4] = ["s3cret", "v4lue", "the-key", "czNjcmV0L3Y0"];
const FORMATS: [&str; 6] = ["human", "json", "junit", "sarif", "markdown", "github"];

fn assert_masked(dir: &TestDir, server: &TestServer, flags: &[&str], inherited: &[(&str, &str)]) {
    let outputs = FORMATS.map(|format| format!("--output={format}=report.{format}"));
    let check =
        ["check", "-v", "--trace"].into_iter().chain(outputs.iter().map(String::as_str)).collect();
    for args in [
        check,
        vec!["call", "echo", "--args", r#"{"text":"a"}"#, "--format", "json"],
        vec!["list", "--trace"],
    ] {
        let out = RunOutput::of(
            dir.command(&args).args(flags).args(&server.target).envs(inherited.iter().copied()),
        );
        let files = FORMATS
            .map(|format| std::fs::read_to_string(dir.path(&format!("report.{format}"))).unwrap());
        assert!(files[1].contains("***"), "the server leaked nothing\n{out}");
        for text in files.iter().chain([&out.stdout, &out.stderr]) {
            let leak = text.lines().find(|line| TRACES.iter().any(|trace| line.contains(trace)));
            assert_eq!(leak, None, "{args:?}");
        }
    }
}

#[test]
fn variables_are_masked_whether_given_or_inherited() {
    let server = TestServer::testbed(&["--fault", "leaks-secrets"]);
    assert_masked(&TestDir::new(), &server, &["--env", &format!("TESTBED_API_KEY={SECRET}")], &[]);
    assert_masked(&TestDir::new(), &server, &[], &[("TESTBED_API_KEY", SECRET)]);
}

#[test]
fn headers_are_masked() {
    let server = TestServer::testbed(&[
        "--transport",
        "http",
        "--bearer",
        SECRET,
        "--fault",
        "leaks-secrets",
    ]);
    assert_masked(
        &TestDir::new(),
        &server,
        &["--header", &format!("Authorization: Bearer {SECRET}")],
        &[],
    );
}

#[test]
fn secrets_in_the_url_are_masked() {
    let mut server = TestServer::testbed(&["--transport", "http", "--fault", "leaks-secrets"]);
    let encoded = "s3cret%2Fv4lue%2B0f%3Dthe-key";
    server.target[0] = format!(
        "{}?api_key={encoded}",
        server.target[0].replace("://", &format!("://ada:{encoded}@"))
    );
    assert_masked(&TestDir::new(), &server, &[], &[]);
}

#[test]
fn a_usage_error_does_not_repeat_a_secret() {
    for flags in [
        ["--header", &format!("Bearer {SECRET}")],
        ["--header", &format!("Authorization: {SECRET}\nX: y")],
        ["--env", "s3cret"],
    ] {
        let out = TestDir::new().run(&[&["check", "http://127.0.0.1:1/mcp"], &flags[..]].concat());
        assert!(!out.expect(2, &[flags[0]]).stderr.contains("s3cret"), "{out}");
    }
}

const KEY: &str = "Zq81kfMw02pLx7";

/// A server with one read-only tool, `postgres_query`.
fn answering(dir: &TestDir, result: Value) -> TestServer {
    let engine = json!({"type": "string", "enum": ["postgres"], "default": "postgres"});
    let tool = json!({
        "name": "postgres_query",
        "description": "Queries postgres, as in postgres://app:postgres@db/shop.",
        "inputSchema": {"type": "object", "properties": {"postgres": engine}, "required": ["postgres"]},
        "annotations": {"readOnlyHint": true},
    });
    let canned = json!({"tools": [tool], "results": {"postgres_query": result}});
    dir.write("canned.json", canned.to_string());
    TestServer::testbed(&["--canned", "canned.json"])
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn read(dir: &TestDir, name: &str) -> String {
    std::fs::read_to_string(dir.path(name)).unwrap()
}

/// The same server behind a script, which gets `arguments` and is not disturbed by them.
fn behind(script: &str, arguments: &[&str]) -> TestServer {
    let script = format!("{script}; exec {} --canned canned.json", testbed());
    TestServer::stdio(["sh", "-c", &script, "server"].iter().chain(arguments))
}

#[test]
fn reproduce_holds_no_given_value_and_runs_once_its_variables_are_set() {
    let dir = TestDir::new();
    answering(&dir, json!({"content": "not a list"}));
    let connection = format!("Server=db;Password={KEY}");
    let server =
        behind(r#"echo "$ODD $CONN $*" > seen"#, &["-p", "swordfish", "host=db password=it's"]);
    let flags = ["smoke", "--env", "ODD=two words", "--env", &format!("CONN={connection}")];
    let mut command = dir.command(&flags);
    command.args(["--output=json=record.json"]).args(&server.target).env("MY_DB", &connection);
    let out = RunOutput::of(&mut command).with_record(&dir.path("record.json"));
    for secret in [KEY, "two words", "swordfish"] {
        assert!(!out.record.to_string().contains(secret), "{secret}\n{out}");
    }
    let seen = read(&dir, "seen");
    std::fs::remove_file(dir.path("seen")).unwrap();

    let finding = out.findings().find(|finding| finding["severity"] == "error").unwrap();
    let help = finding["help"].as_str().unwrap();
    assert!(help.contains("first set ODD, MCP_SECRET") && !help.contains("MY_DB"), "{out}");
    let mut shell = dir.shell(finding["reproduce"].as_str().unwrap());
    shell.envs([
        ("MY_DB", &*connection),
        ("ODD", "two words"),
        ("MCP_SECRET", "swordfish"),
        ("MCP_PASSWORD", "it's"),
    ]);
    RunOutput::of(&mut shell).expect(1, &[finding["rule"].as_str().unwrap()]);
    assert_eq!(read(&dir, "seen"), seen);
}

#[test]
fn a_header_of_any_name_and_a_password_argument_stay_out_of_the_trace() {
    let server = TestServer::testbed(&["--transport", "http"]);
    let arguments = r#"{"text": "a", "pwd": "tiger", "pin": 739182}"#;
    let out = TestDir::new().explore(
        &server,
        &["call", "echo", "--args", arguments, "--trace", "-H", "X-Door: sesame"],
    );
    assert!(out.stderr.contains("x-door: ***"), "{out}");
    assert!(!["sesame", "tiger", "739182"].iter().any(|it| out.stderr.contains(it)), "{out}");
}

#[test]
fn secrets_inside_inherited_variables_reach_no_report() {
    let dir = TestDir::new();
    let variables = [
        ("ALERTS", "https://hooks.invalid/services/T0/B0/unseen01aa"),
        ("STORAGE", "AccountName=a;AccountKey=unseen02bb=="),
        ("SSHPASS", "unseen-03"),
    ];
    let mut command =
        dir.command(&["check", "--trace", "--", "sh", "-c", "echo $ALERTS $STORAGE $SSHPASS >&2"]);
    let out = RunOutput::of(command.envs(variables));
    out.expect(3, &["T0/B0/*** AccountName=a;AccountKey=*** ***"]);
    assert!(!out.to_string().contains("unseen0"), "{out}");
}

#[test]
fn a_password_that_is_an_ordinary_word_changes_no_file_and_no_verdict() {
    let dir = TestDir::new();
    let server = answering(&dir, text(r#"{"engine": "postgres"}"#));
    let with = |args: &[&str]| {
        RunOutput::of(dir.command(args).args(&server.target).env("POSTGRES_PASSWORD", "postgres"))
    };
    with(&["snapshot", "--save", "with.json"]).expect(0, &[]);
    dir.explore(&server, &["snapshot", "--save", "without.json"]).expect(0, &[]);
    assert_eq!(
        read(&dir, "with.json"),
        read(&dir, "without.json").replace("app:postgres@", "app:***@")
    );
    dir.explore(&server, &["diff", "with.json"]).expect(0, &["no change"]);
    with(&["diff", "without.json"]).expect(0, &["no change"]);
    dir.run(&["diff", "without.json", "with.json"]).expect(0, &["no change"]);

    with(&["generate"]).expect(0, &["postgres"]);
    dir.write(
        "mcp-tests/it.yaml",
        "steps: [{ call: postgres_query, with: { postgres: postgres }, snapshot: true }]",
    );
    dir.explore(&server, &["test", "--update"]).expect(0, &[]);
    with(&["test"]).expect(0, &[]);
}

#[test]
fn a_reply_that_holds_the_servers_key_fails_every_command() {
    let dir = TestDir::new();
    let server = answering(&dir, text(&format!("used {KEY} as postgres, password=postgres")));
    dir.write("it.yaml", "steps: [{ call: postgres_query, with: { postgres: postgres } }]");
    let call = ["call", "postgres_query", "--args", r#"{"postgres": "postgres"}"#];
    for command in [&["test", "it.yaml"][..], &["smoke"], &call, &["generate"]] {
        let run = |variable: &str| dir.explore(&server, &[command, &["--env", variable]].concat());
        let out = run(&format!("API_KEY={KEY}"));
        out.expect(1, &["security-secret-leak", "the variable API_KEY"]);
        assert!(!out.stdout.contains(KEY) && !out.stderr.contains(KEY), "{out}");
        std::fs::remove_dir_all(dir.path("mcp-tests")).ok();
        let out = run("DB_PASSWORD=postgres");
        assert!(!out.expect(0, &[]).to_string().contains("security-secret-leak"), "{out}");
    }
}

#[test]
fn our_own_keys_reach_a_server_only_when_they_are_passed_on() {
    let dir = TestDir::new();
    answering(&dir, text("ok"));
    dir.write(
        "mcpassay.yaml",
        "models: { own: { provider: openai, model: m, api_key: '${LLM}' } }",
    );
    let ours = [
        ("OPENAI_API_KEY", "a"),
        ("LLM", "b"),
        ("MCPASSAY_CLIENT_SECRET", "c"),
        ("OTHER_KEY", "d"),
    ];
    let list = |flags: &[&str], server: &TestServer| {
        RunOutput::of(dir.command(&["list"]).args(flags).args(&server.target).envs(ours))
    };
    let server = behind("echo $OPENAI_API_KEY$LLM$MCPASSAY_CLIENT_SECRET$OTHER_KEY > seen", &[]);
    list(&[], &server).expect(0, &[]);
    assert_eq!(read(&dir, "seen"), "d\n");
    list(&["--env", "OPENAI_API_KEY", "--env", "LLM=e"], &server).expect(0, &[]);
    assert_eq!(read(&dir, "seen"), "aed\n");

    let needy = behind(": ${OPENAI_API_KEY:?}", &[]);
    list(&[], &needy).expect(3, &["--env OPENAI_API_KEY"]);
    list(&["--env", "OPENAI_API_KEY"], &needy).expect(0, &[]);

    let mut rejection = text("OPENAI_API_KEY is not set");
    rejection["isError"] = true.into();
    let late = answering(&dir, rejection);
    let out = RunOutput::of(dir.command(&["smoke", "--format=json"]).args(&late.target).envs(ours));
    assert!(out.json()["not_tested"].to_string().contains("--env OPENAI_API_KEY"), "{out}");
}

#[test]
fn a_generated_test_sends_the_passwords_of_the_examples() {
    let dir = TestDir::new();
    let mut server = answering(&dir, text("ok"));
    let example = "{ postgres: postgres, password: '${DB_PASSWORD}', pin: '739182' }";
    dir.write("mcpassay.yaml", format!("tools: {{ examples: {{ postgres_query: [{example}] }} }}"));
    let run = |name, server: &TestServer| {
        RunOutput::of(dir.command(&[name]).args(&server.target).env("DB_PASSWORD", "postgres"))
    };
    run("generate", &server).expect(0, &[]);
    let written = read(&dir, "mcp-tests/tool-postgres_query.yaml");
    assert_eq!(written.matches("${DB_PASSWORD}").count(), written.matches("password:").count());

    server.target.extend(["--log", "sent.jsonl"].map(String::from));
    run("test", &server).expect(0, &[]);
    let sent = read(&dir, "sent.jsonl");
    assert!(sent.contains(r#""password":"postgres""#) && !sent.contains("***"), "{sent}");
}

#[test]
fn a_credential_in_a_tools_error_reaches_no_message() {
    let dir = TestDir::new();
    let said = "cannot connect with password=t1ger-Zq81kfMw";
    let server =
        answering(&dir, json!({"content": [{"type": "text", "text": said}], "isError": true}));
    let out = dir.explore(&server, &["smoke", "--format", "json"]).to_string();
    assert!(out.contains("password=***") && !out.contains("t1ger"), "{out}");
}
