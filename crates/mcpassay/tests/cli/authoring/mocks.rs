//! The mock upstream, alone and behind a server.

use std::net::TcpListener;

use serde_json::Value;

use super::{Running, assert_has, fetch, link_packages, read, scenarios};
use crate::support::{RunOutput, TestDir, TestServer, repository, testbed};

const ROUTES: &str = r#"
mocks:
  api:
    env: { API_URL: "${mocks.api.url}/v1", API_KEY: hunter2hunter2 }
    routes:
      - { method: post, path: /orders, when: { json: { item: book } }, reply: { status: 201, json: { id: 7 } } }
      - { path: /private, when: { headers: { X-Role: admin } }, reply: { body: welcome } }
      - { path: "/search?q=a b", reply: { json: { next: "${mocks.api.url}/2" } } }
      - { path: "/orders/{id}", replies: [503, { retry_after: 2s }, { file: order.json }] }
      - { path: /files/**, reply: { body: "<p>", headers: { Content-Type: text/html } } }
      - { path: /reset, reply: reset }
      - { path: /garbage, reply: garbage }
"#;

fn start(dir: &TestDir, args: &[&str]) -> (Running, String) {
    dir.write("mcpassay.yaml", ROUTES).write("order.json", "\u{feff}{\"id\": 7}");
    let mut mock = Running::start(dir.command(&["mock", "--format", "json"]).args(args));
    let announced: Value = serde_json::from_str(&mock.line()).unwrap();
    let url = announced["mocks"]["api"]["url"].as_str().unwrap().to_owned();
    assert_eq!(
        announced["env"],
        serde_json::json!({"API_URL": format!("{url}/v1"), "API_KEY": "***"})
    );
    (mock, url)
}

#[test]
fn routes_match_and_sequences_move_on() {
    let dir = TestDir::new();
    let (mock, url) = start(&dir, &[]);
    for (head, body, expected) in [
        (
            "POST /orders",
            r#"{"item": "book", "count": 2}"#,
            &["201", "application/json", r#"{"id":7}"#][..],
        ),
        ("POST /orders", r#"{"item": "pen"}"#, &["404"]),
        ("GET /orders", r#"{"item": "book"}"#, &["404"]),
        ("GET /private\nx-role: admin", "", &["200 OK", "welcome"]),
        ("GET /private\nx-role: guest", "", &["404 Not"]),
        ("GET /search?page=1&q=a%20b", "", &[&format!("{url}/2")]),
        ("GET /search?q=b", "", &["404 Not"]),
        ("GET /orders/1/items", "", &["404 Not"]),
        ("GET /orders/1", "", &["503 Service"]),
        ("GET /orders/a%2Fb", "", &["429 Too", "retry-after: 2"]),
        ("GET /orders/1/", "", &["200 OK", "\r\n{\"id\": 7}"]),
        ("GET /orders/1", "", &["200 OK"]),
        ("GET /files/a/b.html", "", &["text/html", "<p>"]),
        ("GET /reset", "", &["connection reset"]),
        ("GET /garbage", "", &["200 OK", "application/json", "\u{fffd}"]),
        ("GET /hunter2hunter2?key=unknown-secret", "", &["404 Not"]),
    ] {
        assert_has(&fetch(&url, head, body), expected);
    }
    let out = mock.signal("-INT");
    out.expect(130, &["api POST /orders 201", "api GET /*** 404 (no route)"]);
    assert!(!out.stderr.contains("unknown-secret"), "{out}");
}

#[test]
fn a_fault_strikes_only_its_requests_and_leaves_sequences_alone() {
    let dir = TestDir::new();
    let (_mock, url) = start(&dir, &["api", "--fault", "{status: 500, times: 2, path: /orders/*}"]);
    let statuses = ["/files/a", "/orders/1", "/orders/1", "/orders/1"]
        .map(|path| fetch(&url, &format!("GET {path}"), "")[9..12].to_owned());
    assert_eq!(statuses, ["200", "500", "500", "503"]);
}

#[test]
fn a_mistake_is_rejected_with_its_place() {
    for (mock, phrase) in [
        ("{ rutes: [] }", "did you mean \"routes\"?"),
        ("{ port: 70000 }", "port must be a whole number"),
        ("{ env: \"${API_URL}\" }", "without a $"),
        ("{ fault: hnag }", "did you mean \"hang\"?"),
        ("{ fault: { times: 2 } }", "does nothing"),
        ("{ routes: [{ path: orders, reply: 200 }] }", "must start with /"),
        ("{ routes: [{ path: /a }] }", "has no reply"),
        ("{ routes: [{ path: /a, status: 200 }] }", "goes under `reply`"),
        ("{ routes: [{ path: /a, method: GTE, reply: 200 }] }", "unknown method"),
        ("{ routes: [{ path: /a, reply: 99 }] }", "from 200 to 599"),
        ("{ routes: [{ path: /a, reply: { json: 1, body: a } }] }", "not both"),
        ("{ routes: [{ path: /a, reply: { delay: 5 } }] }", "not a duration"),
        ("{ routes: [{ path: /a, reply: { file: gone.json } }] }", "cannot read"),
    ] {
        let dir = TestDir::new();
        dir.write("mcpassay.yaml", format!("mocks:\n  api: {mock}\n"));
        dir.run(&["list", "--", &testbed()]).expect(2, &["mcpassay.yaml:2:", phrase]);
    }
    TestDir::new().run(&["mock"]).expect(2, &["no mocks to run"]);
}

#[test]
fn a_taken_port_stops_only_a_run_that_starts_its_server() {
    let (dir, taken) = (TestDir::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    dir.write(
        "mcpassay.yaml",
        format!("mocks: {{ api: {{ port: {} }} }}", taken.local_addr().unwrap().port()),
    );
    dir.run(&["list", "--", &testbed()]).expect(3, &["the mock api cannot listen"]);
    dir.explore(&TestServer::testbed(&["--transport", "http"]), &["list"])
        .expect(0, &["goes on without it"]);
}

fn weather() -> TestDir {
    let dir = TestDir::new();
    for name in [
        "package.json",
        "server.js",
        "mcpassay.yaml",
        "mcp-tests/forecast.yaml",
        "mcp-tests/outage.yaml",
    ] {
        dir.write(name, std::fs::read(repository().join("examples/weather").join(name)).unwrap());
    }
    link_packages(&dir);
    dir
}

fn test(dir: &TestDir, args: &[&str]) -> RunOutput {
    let mut command = dir.command(&["test", "--timeout", "90s", "--output", "json=record.json"]);
    RunOutput::of(command.args(args)).with_record(&dir.path("record.json"))
}

#[test]
fn the_weather_example_passes_through_an_outage() {
    let dir = weather();
    assert_eq!(scenarios(test(&dir, &[]).expect(0, &[]), "pass"), 6);

    dir.write("server.js", read(&dir, "server.js").replace("ATTEMPTS = 3", "ATTEMPTS = 1"));
    assert_eq!(
        scenarios(test(&dir, &["mcp-tests/outage.yaml"]).expect(1, &["$.count"]), "fail"),
        3
    );
}

#[test]
fn any_command_gives_its_server_the_mock_in_place_of_the_real_api() {
    let dir = weather();
    let project = read(&dir, "mcpassay.yaml")
        .replace("env: { WEATHER", "env: { WEATHER_API_URL: \"https://real.invalid\", WEATHER");
    dir.write("mcpassay.yaml", project);
    dir.run(&["call", "get_forecast", "--args", r#"{"city": "London"}"#, "--timeout", "90s"])
        .expect(0, &["rain"]);
}
