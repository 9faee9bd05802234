//! `generate` on live servers.

use serde_json::{Value, json};

use super::{assert_has, read, scenarios};
use crate::support::{Journal, MCPASSAY, TestDir, TestServer, outside};

fn files(dir: &TestDir) -> Vec<String> {
    let entries = std::fs::read_dir(dir.path("mcp-tests")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Generates, and gives how many scenarios have no skipped step.
fn generate(dir: &TestDir, server: &TestServer, flags: &[&str], least: usize) -> usize {
    dir.explore(server, &[&["generate"], flags].concat()).expect(0, &[]);
    let is_whole = |name: &String| !read(dir, &format!("mcp-tests/{name}")).contains("skip:");
    let whole = files(dir).into_iter().filter(is_whole).count();
    assert!(whole >= least, "only {whole} scenarios have no skipped step");
    whole
}

fn passes_twice(dir: &TestDir, server: &TestServer, flags: &[&str], least: usize) {
    let whole = generate(dir, server, flags, least);
    for _ in 0..2 {
        assert!(scenarios(dir.on(server, &["test"]).expect(0, &[]), "pass") >= whole);
    }
}

/// Starting a real server costs far more than its steps do, and over stdio each file starts one. So
/// both runs go into one file. These servers keep their state on disk, or in one HTTP process anyway.
fn passes_twice_on_one_start(dir: &TestDir, server: &TestServer, flags: &[&str], least: usize) {
    let whole = generate(dir, server, flags, least);
    let mut names = files(dir);
    names.sort();
    let mut all = "scenarios:\n".to_owned();
    for run in ["first", "second"] {
        for name in &names {
            let text = read(dir, &format!("mcp-tests/{name}"));
            all += &format!("  - name: {run} {name}\n");
            let lines = text.lines().filter(|line| !line.starts_with("name:"));
            all.extend(lines.map(|line| format!("    {line}\n")));
        }
    }
    let out = dir.write("all.yaml", all).on(server, &["test", "all.yaml"]);
    assert!(scenarios(out.expect(0, &[]), "pass") >= 2 * whole);
}

macro_rules! real_servers {
    ($($test:ident: $name:literal over $transport:literal, $flags:expr, at least $least:literal;)+) => {$(
        #[test]
        fn $test() {
            let dir = TestDir::new();
            let server = outside::server(&dir, $name, $transport);
            passes_twice_on_one_start(&dir, &server, &$flags, $least);
        }
    )+};
}

real_servers! {
    everything: "everything" over "http", [], at least 15;
    filesystem: "filesystem" over "stdio", ["--allow-tool", "write_file"], at least 9;
    memory: "memory" over "stdio", ["--allow-tool", "create_entities"], at least 4;
    time: "time" over "stdio", [], at least 2;
    git: "git" over "stdio", ["--deny-tool", "git_diff*"], at least 2;
    typescript_sdk: "typescript-sdk" over "http", ["--allow-tool", "*"], at least 5;
    python_sdk: "python-sdk" over "sse", ["--allow-tool", "*"], at least 5;
    fastmcp: "fastmcp" over "http", ["--allow-tool", "*"], at least 5;
}

#[test]
fn the_demo_server() {
    passes_twice(
        &TestDir::new(),
        &TestServer::stdio([MCPASSAY, "demo", "serve"]),
        &["--allow-tool", "*"],
        4,
    );
}

#[test]
fn a_tool_that_may_not_be_called_gets_a_skeleton_and_nothing_is_overwritten() {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let server = TestServer::testbed(&["--log", journal.path()]);
    dir.write("mcp-tests/tool-echo.yaml", "steps: [{ request: tools/list }]");
    dir.explore(&server, &["generate", "--deny-tool", "add"])
        .expect(0, &["left 1 file that existed already"]);
    assert_eq!(read(&dir, "mcp-tests/tool-echo.yaml"), "steps: [{ request: tools/list }]");
    assert_has(
        &read(&dir, "mcp-tests/tool-delete_all.yaml"),
        &["skip:", "not marked read-only", "call: delete_all"],
    );
    assert_has(&read(&dir, "mcp-tests/tool-add.yaml"), &["skip:", "denied"]);
    dir.on(&server, &["test"]).expect(0, &[]);
    let called = journal.called_tools();
    assert!(called.iter().any(|name| name == "get_order"));
    assert!(
        called
            .iter()
            .all(|name| !["delete_all", "create_note", "add", "echo"].contains(&name.as_str())),
        "{called:?}"
    );
}

fn canned(dir: &TestDir, tools: Vec<Value>, results: Value) -> TestServer {
    dir.write("canned.json", json!({"tools": tools, "results": results}).to_string());
    TestServer::testbed(&["--canned", dir.path("canned.json").to_str().unwrap()])
}

fn tool(name: &str, argument: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"it": argument}, "required": ["it"]});
    json!({"name": name, "description": format!("{name}\r\nsteps: []"), "inputSchema": schema, "annotations": {"readOnlyHint": true}})
}

#[test]
fn values_may_change_but_a_change_of_structure_fails() {
    let dir = TestDir::new();
    let serving = |order: Value| {
        let result = json!({"content": [{"type": "text", "text": order.to_string()}]});
        canned(&dir, vec![tool("order", json!({"type": "integer"}))], json!({"order": result}))
    };
    passes_twice(&dir, &serving(json!({"id": "a1", "total": {"cents": 5}, "note": null})), &[], 1);
    dir.on(&serving(json!({"id": "b2", "total": {"cents": 7.5}, "note": "new"})), &["test"])
        .expect(0, &[]);
    dir.on(&serving(json!({"id": "b2", "total": {"cents": "7"}})), &["test"])
        .expect(1, &["$.json.total.cents"]);
}

#[test]
fn a_servers_words_stay_words() {
    let dir = TestDir::new();
    let texts = [
        "no",
        "007",
        "1e3",
        "null",
        "~",
        "2026-01-01",
        "${HOME}",
        "$${",
        "a: b # c",
        "- x",
        "*a",
        "\"'\\",
        "a\nb\u{85}\u{2028}\u{e0041}",
        " ",
        "",
    ];
    let names =
        ["../../escape", "a/b", "a:b", "A-b", "${HOME}", "true", "名前", &"long".repeat(100)];
    let mut tools: Vec<_> =
        names.iter().map(|name| tool(name, json!({"type": "boolean"}))).collect();
    tools.push(tool("texts", json!({"const": {"${key}": texts, "<<": 1.0, "no": u64::MAX}})));
    let keys = json!({"content": [{"type": "text", "text": json!({"${x}": 1, "it's": 2, "a-b": 3, "": 4}).to_string()}]});
    let server = canned(&dir, tools, json!({"texts": keys}));
    dir.explore(&server, &["generate"]).expect(0, &["Wrote 9 scenarios"]);
    assert_eq!(files(&dir).len(), 9);
    let out = dir.on(&server, &["test", "--only", "scenario*"]);
    assert_eq!(scenarios(out.expect(0, &[]), "pass"), 9);
    assert!(!read(&dir, "mcp-tests/tool-texts.yaml").contains("skip:"));
}

#[test]
fn examples_are_used_and_their_secrets_and_mock_addresses_stay_variables() {
    let dir = TestDir::new();
    let project = "vars: { API_TOKEN: hunter2hunter2 }\nmocks: { api: {} }\ntools: { examples: { fetch: [{ it: \"${mocks.api.url}/a?t=${API_TOKEN}\" }] } }";
    dir.write("mcpassay.yaml", project);
    passes_twice(
        &dir,
        &canned(&dir, vec![tool("fetch", json!({"type": "string"}))], json!({})),
        &[],
        1,
    );
    assert_has(&read(&dir, "mcp-tests/tool-fetch.yaml"), &["${mocks.api.url}/a?t=${API_TOKEN}"]);
}

#[test]
fn a_tool_that_fails_its_own_example_keeps_a_failing_step() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "tools: { examples: { broken: [{ it: 1 }] } }");
    let failure = json!({"content": [{"type": "text", "text": "It broke."}], "isError": true});
    let server =
        canned(&dir, vec![tool("broken", json!({"type": "integer"}))], json!({"broken": failure}));
    dir.explore(&server, &["generate"]).expect(0, &["1 scenario will fail"]);
    dir.on(&server, &["test"]).expect(1, &["It broke."]);
}

#[test]
fn nothing_is_written_without_a_server() {
    let dir = TestDir::new();
    dir.run(&["generate", "--", "no-such-program"]).expect(3, &["was not found"]);
    assert!(!dir.path("mcp-tests").exists());
}
