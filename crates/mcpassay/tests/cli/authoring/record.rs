//! `record`, with this test as the host.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{Running, assert_has, call, fetch, read, send};
use crate::support::{MCPASSAY, RunOutput, TestDir, TestServer, testbed};

const HANDSHAKE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"host","version":"1"}}}"#,
    "\n",
);
const INITIALIZED: &str = "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n";
const POST: &str =
    "POST /mcp\ncontent-type: application/json\naccept: application/json, text/event-stream";

fn record(dir: &TestDir, flags: &[&str], server: &[&str]) -> Running {
    let mut command = dir.command(&["record", "--save", "talk.jsonl"]);
    let mut proxy = Running::start(command.args(flags).args(["--", &testbed()]).args(server));
    proxy.send(HANDSHAKE);
    assert_has(&proxy.line(), &["protocolVersion"]);
    proxy.send(INITIALIZED);
    proxy
}

fn ask(proxy: &mut Running, request: &Value) -> String {
    proxy.send(&format!("{request}\n"));
    std::iter::repeat_with(|| proxy.line()).find(|line| !line.contains("notifications/")).unwrap()
}

fn lines(dir: &TestDir) -> Vec<Value> {
    let text = read(dir, "talk.jsonl");
    text.lines()
        .filter(|line| !line.is_empty())
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn any_bytes_pass_unchanged_and_half_a_line_is_not_held_back() {
    let dir = TestDir::new();
    let mut proxy =
        Running::start(&mut dir.command(&["record", "--limit", "message_size=1KiB", "--", "cat"]));
    proxy.send("half");
    let mut half = [0; 4];
    proxy.stdout.read_exact(&mut half).unwrap();
    assert_eq!(&half, b"half");
    let odd = format!(
        " a line\r\n\n{{ \"n\" : 1.10,\t\"é\":\"\\u00e9\"}}\n{}\n\0no newline",
        "x".repeat(5000)
    );
    proxy.send(&odd);
    let out = proxy.finish();
    assert_eq!(out.stdout, odd);
    out.expect(3, &["no conversation was opened", "mcp-recordings"]);
}

#[test]
fn a_recording_keeps_no_credential_that_stands_in_a_text() {
    let dir = TestDir::new();
    let mut proxy = record(&dir, &[], &[]);
    let text = "Authorization: Basic YWRhOnRpZ2Vy\nSet-Cookie: sid=abc; Path=/\npassword: echo\n";
    ask(&mut proxy, &call(1, "echo", json!({"text": text, "cvv": "917", "pwd": "/home/ada"})));
    proxy.signal("-KILL");
    let masked = "Authorization: Basic ***\nSet-Cookie: sid=***; Path=/\npassword: ***\n";
    let params = &lines(&dir)[4]["message"]["params"];
    assert_eq!(params["arguments"], json!({"text": masked, "cvv": "***", "pwd": "/home/ada"}));
    assert_eq!(params["name"], "echo");
}

#[test]
fn a_recording_is_masked_survives_a_kill_and_is_added_to() {
    let dir = TestDir::new();
    let mut proxy = record(&dir, &["--env", "API_KEY=from-the-env"], &[]);
    let text = "from-the-env, pa55-w0rd-1 and ghp_0123456789abcdefghijklmnopqrstuvwxyz";
    ask(
        &mut proxy,
        &call(1, "echo", json!({"text": text, "password": "pa55-w0rd-1", "key": "colour"})),
    );
    assert_has(&ask(&mut proxy, &call(2, "echo", json!({"text": text}))), &[text]);
    proxy.signal("-KILL");

    let recorded = lines(&dir);
    assert_eq!(
        (&recorded[0]["format"], &recorded[0]["kind"]),
        (&json!(1), &json!("mcpassay-recording"))
    );
    assert_eq!(
        recorded[4]["message"]["params"]["arguments"],
        json!({"text": "***, *** and ***", "password": "***", "key": "colour"})
    );
    assert_eq!(
        recorded.last().unwrap()["message"]["result"]["content"][0]["text"],
        "***, *** and ***"
    );

    // As a full disk or a power cut would leave it: in the middle of a character.
    let whole = read(&dir, "talk.jsonl");
    dir.write("talk.jsonl", [whole.as_bytes(), b"{\"from\":\"server\",\"text\":\"\xc3"].concat());
    record(&dir, &[], &[]).finish().expect(0, &["Recorded 3 messages"]);
    assert!(std::fs::read(dir.path("talk.jsonl")).unwrap().starts_with(whole.as_bytes()));
    dir.run(&["record", "--recording", "talk.jsonl"]).expect(0, &["was cut off"]);
}

#[test]
fn secrets_are_masked_in_any_shape_and_number() {
    let dir = TestDir::new();
    let mut proxy = record(&dir, &[], &[]);
    let many: Vec<_> = (0..210).map(|nth| format!("ghp_hidden{nth:030}")).collect();
    let arguments = json!({
        "text": "see /a?access_token=hidden0001&page=visible001, with Bearer hidden0002.",
        "password": 73_519_264, "api_keys": ["hidden0003"], "github_access_token": "hidden-four",
        "secrets": ["visible"], "page_token": "visible002", "max_tokens": 4096,
        "data": format!("logged {}", many.join(" ")),
    });
    ask(&mut proxy, &call(1, "echo", arguments));
    proxy.finish();
    let recorded = read(&dir, "talk.jsonl");
    assert!(!recorded.contains("hidden") && !recorded.contains("73519264"), "{recorded}");
    assert_has(&recorded, &["page=visible001", "[\"visible\"]", "visible002", ":4096"]);
}

#[test]
fn the_passive_rules_check_it_as_it_happens_and_later() {
    let dir = TestDir::new();
    let tool = json!({"name": "count", "inputSchema": {"type": "object"}, "outputSchema": {"type": "object", "required": ["n"]}});
    let canned = json!({"tools": [tool], "results": {"count": {"content": [{"type": "text", "text": "{}"}], "structuredContent": {}}}});
    dir.write("canned.json", canned.to_string());
    let mut proxy = record(&dir, &["--output", "json=live.json"], &["--canned", "canned.json"]);
    ask(&mut proxy, &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
    ask(&mut proxy, &call(2, "count", json!({})));
    let live = proxy.finish().with_record(&dir.path("live.json"));
    assert_eq!(live.expect(1, &[]).stdout, "");
    let later = dir
        .run(&["record", "--recording", "talk.jsonl", "--output", "json=later.json"])
        .with_record(&dir.path("later.json"));
    for out in [live, later] {
        assert_eq!(out.rules("error"), ["tools-structured-conforms"], "{out}");
        assert_eq!(out.record["server"]["revisions"], json!(["2025-11-25"]));
    }
}

#[test]
fn the_server_is_not_blamed_for_the_hosts_mistakes_or_its_leaving() {
    let dir = TestDir::new();
    let mut proxy = record(&dir, &["--fail-on", "warning"], &[]);
    proxy.send("{not json\n{\"id\":5,\"method\":\"ping\"}\n");
    proxy.send(&format!(
        "{}\n{}\n",
        call(1, "slow", json!({"ms": 5000})),
        call(2, "slow", json!({"ms": 5000}))
    ));
    proxy.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":1}}\n");
    proxy.send(&format!("{}\n", call(3, "echo", json!({"text": "the end"}))));
    while !proxy.line().contains("the end") {}
    proxy.signal("-TERM").expect(0, &[]);
}

#[test]
fn a_server_that_dies_ends_the_proxy_and_keeps_its_stderr() {
    let dir = TestDir::new();
    let mut proxy = Running::start(&mut dir.command(&[
        "record",
        "--",
        "sh",
        "-c",
        "echo last words >&2; exit 7",
    ]));
    assert_eq!(proxy.line(), "");
    proxy.finish().expect(3, &["last words", "exited with code 7"]);
}

#[test]
fn no_other_file_is_overwritten_or_misread() {
    let dir = TestDir::new();
    dir.write("notes.txt", "mine")
        .write("new.jsonl", r#"{"format":2,"kind":"mcpassay-recording"}"#);
    dir.run(&["record", "--save", "notes.txt", "--", "cat"]).expect(2, &["is not a recording"]);
    assert_eq!(read(&dir, "notes.txt"), "mine");
    dir.run(&["record", "--recording", "notes.txt"]).expect(2, &["not a recording"]);
    dir.run(&["record", "--recording", "new.jsonl"]).expect(2, &["new.jsonl:1:1", "format 2"]);
}

#[test]
fn an_event_stream_is_passed_on_while_it_is_open() {
    let (dir, upstream) = (TestDir::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let target = format!("http://{}/mcp", upstream.local_addr().unwrap());
    let mut proxy = Running::start(&mut dir.command(&["record", "--save", "talk.jsonl", &target]));
    let url = proxy.line();
    assert_has(&fetch(&url, "GET /mcp\nhost: rebound.invalid", ""), &["403"]);

    let host = send(&url, &format!("{POST}\nauthorization: Bearer the-hosts-token"), HANDSHAKE);
    let (mut server, _) = upstream.accept().unwrap();
    let request: Vec<_> = BufReader::new(&server)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    assert!(request.contains(&"authorization: Bearer the-hosts-token".to_owned()), "{request:?}");
    let event = r#"data:  { "jsonrpc":"2.0", "method":"notifications/message","params":{"level":"info","data":"the-hosts-token"}}"#;
    write!(server, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{event}\n\n")
        .unwrap();
    assert!(BufReader::new(host).lines().any(|line| line.unwrap() == event));
    proxy.signal("-KILL");
    assert_eq!(lines(&dir)[2]["message"]["params"]["data"], "***");
}

#[test]
fn our_own_client_raises_no_alarm_through_the_proxy_on_either_http_transport() {
    for (transport, revisions) in
        [("http", json!(["2026-07-28", "2025-11-25"])), ("sse", json!(["2025-11-25"]))]
    {
        let (dir, server) =
            (TestDir::new(), TestServer::testbed(&["--transport", transport, "--replies", "sse"]));
        let mut proxy = Running::start(
            dir.command(&["record", "--output", "json=live.json", "--fail-on", "warning"])
                .args(&server.target),
        );
        RunOutput::of(dir.command(&["smoke"]).arg(proxy.line().trim())).expect(0, &[]);
        let out = proxy.signal("-INT").with_record(&dir.path("live.json"));
        assert_eq!(out.expect(0, &[]).record["server"]["transport"], transport);
        assert_eq!(out.record["server"]["revisions"], revisions);
    }
}

#[test]
fn a_task_and_its_question_become_one_step_in_either_era() {
    for revision in ["2025-11-25", "2026-07-28"] {
        let dir = TestDir::new();
        let proxy = [MCPASSAY, "record", "--save", "talk.jsonl", "--", &testbed()];
        dir.write("host.yaml", "steps: [{ call: task_ask, task: true, answers: { elicitation: [{ accept: { name: Ada } }] } }]");
        dir.explore(&TestServer::stdio(proxy), &["test", "host.yaml", "--revision", revision])
            .expect(0, &[]);
        dir.run(&["generate", "--convert", "talk.jsonl", "--exact"]).expect(0, &[]);
        let scenario = read(&dir, "mcp-tests/talk.yaml");
        assert_has(&scenario, &["call: task_ask", "name: Ada", "$.text"]);
        assert!(!scenario.contains("tasks/"), "{scenario}");
        dir.explore(&TestServer::testbed::<&str>(&[]), &["test"]).expect(0, &[]);
    }
}
