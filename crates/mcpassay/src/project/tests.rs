use std::fs;
use std::time::Duration;

use mcpassay_config::parse_yaml;
use mcpassay_gates::lint::section::LintSection;
use mcpassay_model::{Revision, Transport};
use mcpassay_wire::Target;
use serde_json::json;

use super::*;

const RULES: [&str; 2] = ["tools-name-length", "life-ping-answered"];
const SAMPLE: &str = r#"
servers:
  local: { command: node, args: [build/index.js], env: { API_KEY: "${API_KEY}" } }
  staging: { url: "https://staging.example.com/mcp", headers: { Authorization: "Bearer ${TOKEN}" } }
  dev: { command: node, args: [build/http.js], url: "http://127.0.0.1:3000/mcp" }  # both
tools:
  allow: [create_order]
  deny: ["delete_*"]
  examples: { get_order: [{ id: 412 }] }
rules: { tools-name-length: note }
models:
  local: { provider: openai-compatible, base_url: "http://127.0.0.1:8080/v1", model: smollm2 }
"#;

fn folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn load(text: &str) -> Result<Project, FileError> {
    let environment = Environment::only(&[("API_KEY", "k-123"), ("DIR", "my dir"), ("CMD", "a b")]);
    Project::read(&parse_yaml(&folder().join("mcpassay.yaml"), text)?, None, &RULES, environment)
}

fn server(fields: &str) -> Result<ServerEntry, FileError> {
    load(&format!("servers:\n  a: {{ {fields} }}"))?.server(None)
}

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

#[test]
fn only_the_chosen_server_is_expanded() {
    let project = load(SAMPLE).unwrap();
    assert_eq!([&project.allow_tools[..], &project.deny_tools], [["create_order"], ["delete_*"]]);
    assert_eq!(project.tool_examples["get_order"], [json!({"id": 412})]);
    assert_eq!(project.rules["tools-name-length"], Some(Severity::Note));

    let local = project.server(None).unwrap();
    let Target::Stdio(launch) = &local.target else { panic!("{local:?}") };
    assert_eq!((&*local.name, &*launch.program), ("local", "node"));
    assert_eq!(launch.cwd.as_deref(), Some(folder()));
    assert_eq!(launch.env, pairs(&[("API_KEY", "k-123")]));
    assert_eq!(local.variables, launch.env);

    let dev = project.server(Some("dev")).unwrap().target;
    assert_eq!(dev.launch().unwrap().args, ["build/http.js"]);
    assert_eq!(dev.endpoint().unwrap().url.port(), Some(3000));

    let error = |name| project.server(Some(name)).unwrap_err().to_string();
    assert!(error("staging").contains(":4:80: the variable TOKEN is not set"));
    assert!(error("stagin").contains("did you mean \"staging\"?"));
}

#[test]
fn scalars_reach_the_server_as_written() {
    let entry =
        server("command: a, args: [--port, 010, no, 1.10, null, ''], env: {A: 007, B: True, C: }");
    let Target::Stdio(launch) = entry.unwrap().target else { panic!() };
    assert_eq!(launch.args, ["--port", "010", "no", "1.10", "null", ""]);
    assert_eq!(launch.env, pairs(&[("A", "007"), ("B", "True"), ("C", "")]));
}

#[test]
fn a_command_may_be_a_whole_line() {
    let local = |path: &str| folder().join(path).to_string_lossy().into_owned();
    for (fields, expected) in [
        ("command: node 'my server.js', args: [-v]", vec!["node", "my server.js", "-v"]),
        ("command: 'node ${DIR}/a.js'", vec!["node", "my dir/a.js"]),
        ("command: 'node ${NO:-a b}'", vec!["node", "a", "b"]),
        ("command: '${CMD}'", vec!["a", "b"]),
        ("command: ./My Tools/server", vec![&local("My Tools/server")]),
        ("command: ./server --stdio, cwd: src", vec![&local("src/server"), "--stdio"]),
    ] {
        let Target::Stdio(launch) = server(fields).unwrap().target else { panic!() };
        assert_eq!([vec![launch.program], launch.args].concat(), expected, "{fields}");
    }
}

#[test]
fn reads_the_settings_of_an_http_server() {
    let entry = server(
        "url: 'https://a.test/sse', transport: sse, revision: 2024-11-05, timeout: '${T:-1m 30s}', \
         ca_cert: ca.pem, insecure: true, headers: {X-Key: '${API_KEY}'}",
    );
    let entry = entry.unwrap();
    let endpoint = entry.target.endpoint().unwrap();
    assert_eq!(endpoint.transport, Some(Transport::Sse));
    assert_eq!(endpoint.headers, pairs(&[("X-Key", "k-123")]));
    assert_eq!(entry.revision, Some(Revision::V2024_11_05));
    assert_eq!(entry.timeout, Some(Duration::from_secs(90)));
    assert_eq!((entry.ca_cert, entry.insecure), (Some(folder().join("ca.pem")), true));
}

#[test]
fn reads_the_other_sections() {
    let project = load(
        "prompts: {examples: {greet: [{n: 1.10, key: '${API_KEY}'}]}}
resources: {examples: ['order://${id}']}
tools: {examples: {get: [{id: '${id}'}, {}]}}
rules: {'life-*': off}
limits: {message_size: 128MiB, pages: 5}
vars: {id: 9007199254740993}
format: 1",
    );
    let project = project.unwrap();
    assert_eq!(project.prompt_examples["greet"], [json!({"n": "1.10", "key": "k-123"})]);
    assert_eq!(project.resource_examples, ["order://9007199254740993"]);
    assert_eq!(project.tool_examples["get"], [json!({"id": 9007199254740993_u64}), json!({})]);
    assert_eq!(project.rules["life-*"], None);
    assert_eq!((project.limits.message_size, project.limits.pages), (128 << 20, 5));
    assert_eq!(project.variables, pairs(&[("API_KEY", "k-123"), ("id", "9007199254740993")]));
}

#[test]
fn an_empty_file_is_an_empty_project() {
    for text in ["", "# nothing yet\n", "---\n", "servers:\ntools:\n  allow:\n"] {
        let error = load(text).unwrap().server(None).unwrap_err();
        assert!(error.to_string().contains("the project has no servers"));
    }
}

#[test]
fn mistakes_are_named_on_loading() {
    for (text, place, advice) in [
        ("new: 1\nformat: 2", ":2:9: this file has format 2", "upgrade"),
        ("format: one", ":1:9: format must be", "format: 1"),
        ("- a", ":1:1: the file must be a mapping, not a list", "is written"),
        ("server: {}", ":1:1: unknown key \"server\"", "\"servers\"?"),
        ("servers: {command: node}", ":1:11: this server has no name", "under a name"),
        ("servers: {a: {}}", ":1:11: the server \"a\" has neither", "a command to start"),
        ("servers: {a: {comand: x}}", ":1:15: unknown key", "\"command\"?"),
        ("servers: {a: {command: x, args: b}}", ":1:33: args must be a list", "is written"),
        ("servers: {a: {command: x, args: [b: c]}}", "each entry of args must be", "quotes"),
        ("servers: {a: {command: x, headers: {}}}", "headers has no effect without a url", "add"),
        ("servers: {a: {command: x, transport: sse}}", ":1:38: this transport needs", "detected"),
        ("servers: {a: {url: 'http://a', transport: stdio}}", "cannot use stdio", "detected"),
        ("servers: {a: {command: x, transport: stdi}}", "unknown transport", "\"stdio\"?"),
        ("servers: {a: {command: x, revision: 2025-11-26}}", "revision", "\"2025-11-25\"?"),
        ("servers: {a: {command: x, timeout: 30}}", ":1:36: \"30\" is not a duration", "30s"),
        ("servers: {a: {command: x, timeout: 0s}}", "timeout must be above 0", "24h"),
        ("servers: {a: {url: 'localhost:80'}}", ":1:20: url must start with http", "example"),
        ("servers: {a: {url: 'http://a:x'}}", "not a valid URL", "port"),
        ("servers: {a: {url: 'http://a', insecure: no}}", ":1:42: insecure", "true or false"),
        ("servers: {a: {url: 'http://a', headers: {a b: c}}}", ":1:42: this is not", "no space"),
        ("tools: {deny: ['a[']}", ":1:16: \"a[\" is not a valid pattern", "* matches"),
        ("tools: {examples: {a: {id: 1}}}", ":1:23: a must be a list", "[{ id: 412 }]"),
        ("tools: {examples: {a: [1]}}", ":1:24: each entry of a must be a mapping", "id: 412"),
        ("resources: {examples: [a.md]}", ":1:24: a resource is named by a URI", "file:///"),
        ("rules: {tools-name-lenght: off}", ":1:9: unknown rule", "\"tools-name-length\"?"),
        ("rules: {'zz-*': off}", "unknown rule", "`mcpassay rules`"),
        ("rules: {'life-*': warn}", ":1:19: unknown severity", "\"warning\"?"),
        ("limits: {page: 1}", ":1:10: unknown key", "\"pages\"?"),
        ("limits: {pages: lots}", ":1:17: pages must be a positive number", "5000"),
        ("models: {a: {provider: openai}}", ":1:13:", "a has no model"),
    ] {
        let error = load(text).unwrap_err().to_string();
        assert!(error.contains(place) && error.contains(advice), "{text}\n{error}");
    }
}

#[test]
fn mistakes_of_the_chosen_server_are_named_without_its_secrets() {
    for (fields, expected) in [
        ("command: a, cwd: nowhere, env: {A: hunter2}", "there is no folder"),
        ("command: a hunter2 && b", "needs a shell"),
        ("command: A=hunter2 b", "needs a shell"),
        ("command: a 'hunter2", "open quote"),
        ("command: ''", "command is empty"),
        ("command: a\u{A0}hunter2", "no-break space"),
        ("command: a, timeout: 1\u{A0}x", "no-break space"),
        ("command: a, enviroment: {A: hunter2}", "unknown key"),
        ("command: a, env: {A=hunter2}", "name of an environment variable"),
        ("command: a, env: [A=hunter2]", "env must be a mapping"),
        ("command: a, args: [--key, hunter2", "invalid YAML"),
        ("command: a, args: [-u, 'hunter2:', \"x hunter2: y\"], timeout: 1", "not a duration"),
        ("command: a, token:hunter2", "unknown key \"token:…\""),
        ("command: a, timeout: '${API_KEY}'", "not a duration"),
        ("url: 'ws://a/?key=hunter2'", "a ws:// URL is not supported"),
        ("url: '${API_KEY}'", "must start with http"),
        ("url: 'http://a', headers: {A: \"hunter2\\nB: c\"}", "line break"),
    ] {
        let error = server(fields).unwrap_err().to_string();
        assert!(error.contains(expected), "{fields}\n{error}");
        assert!(!error.contains("hunter2") && !error.contains("k-123"), "{error}");
    }
}

#[test]
fn finds_the_nearest_file_above() {
    let top = tempfile::tempdir().unwrap();
    let deep = top.path().join("a/b");
    fs::create_dir_all(&deep).unwrap();
    for name in ["mcpassay.yaml", "a/mcpassay.yml", "a/mcpassay.yaml"] {
        fs::write(top.path().join(name), "").unwrap();
        assert_eq!(Project::find(&deep), Some(top.path().join(name)));
    }
}

#[test]
fn the_schema_and_the_reader_agree() {
    let validator = jsonschema::validator_for(&json_schema()).unwrap();
    for (text, is_good) in [
        (SAMPLE, true),
        ("servers:\ntools:\n  allow:\nlint:\nvars:\nmocks:\nprofiles:", true),
        ("latency: {calls: [a, {call: b, with: {c: 1}}], floor: 5ms, max_ratio: '${R:-2}'}", true),
        (
            "fixtures: {slow: a, task: [a, {call: b}], tokens: {expired: c}, input_timeout: 1s}",
            true,
        ),
        ("monitor: {webhooks: ['${URL}', {url: '${URL}', format: slack}], listen: 9464}", true),
        ("mocks: {a: {routes: [{path: /a, when: {json: 1}, replies: [503, {body: b}]}]}}", true),
        ("mocks: {a: {fault: {status: 500, times: 2, method: GET}}}", true),
        ("load: {mix: [{call: a, weight: 2}], stages: [{duration: 1s, rate: 5}]}", true),
        ("profiles: {a: {gates: [smoke], fail_on: never, lint: {min_score: 80}}}", true),
        ("audit: {sign_offs: [{item: 1, name: a, date: 2026-03-31, reason: b}]}", true),
        ("path: a", false),
        ("servers: {a: {command: a, oauth: {}}}", false),
        ("servers: {a: {url: 'http://a', oauth: {client: a}}}", false),
        ("latency: {calls: [{with: {}}]}", false),
        ("lint: {min_score: 101}", false),
        ("fixtures: {tokens: {old: a}}", false),
        ("monitor: {webhooks: [{format: json}]}", false),
        ("mocks: {a: {routes: [{reply: 200}]}}", false),
        ("load: {mix: [{cal: a}]}", false),
        ("models: {a: {provider: openai}}", false),
        ("profiles: {a: {servers: {}}}", false),
        ("audit: {sign_offs: [{item: 1}]}", false),
    ] {
        let json = parse_yaml(Path::new("a"), text).unwrap().literal().unwrap();
        assert_eq!((load(text).is_ok(), validator.is_valid(&json)), (is_good, is_good), "{text}");
    }
}

#[test]
fn what_is_not_in_use_needs_no_variables() {
    let text = "models: {a: {provider: '${NO}', model: '${NO}', api_key: '${NO}'}}
load: {rate: '${NO}', mix: [{call: a, with: {id: '${NO}'}}]}
monitor: {webhooks: ['${NO}']}
lint: {alias: '${NO}'}
profiles: {a: {lint: {alias: b}}, b: {server: '${NO}', tools: {allow: ['${NO}']}}}";
    let root = parse_yaml(Path::new("a"), text).unwrap();
    let under = |profile| Project::read(&root, profile, &RULES, Environment::only(&[]));
    let project = under(Some("a")).unwrap();
    assert_eq!(project.section::<LintSection>().alias.as_deref(), Some("b"));
    for error in [
        under(None).unwrap_err(),
        project.monitor.webhooks(project.scope()).unwrap_err(),
        project.eval.model("a", &mut project.scope()).unwrap().err().unwrap(),
    ] {
        assert!(error.to_string().contains("the variable NO is not set"), "{error}");
    }
}

#[test]
fn the_manuals_example_loads() {
    let manual = include_str!("../../../../docs/project-file.md");
    let example = manual.split("```").nth(1).unwrap().strip_prefix("yaml").unwrap();
    let root = parse_yaml(Path::new("mcpassay.yaml"), example).unwrap();
    let project =
        Project::read(&root, None, &["tools-structured-conforms"], Environment::only(&[]));
    assert_eq!(project.unwrap().server_names(), ["local", "staging", "dev"]);
}
