//! `monitor`: what it alerts on. Each probe is a process of its own, so all state comes from the history.

mod durability;
mod full_disk;
pub mod rig;
mod signals;
mod slowness;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use self::rig::{Hook, Running, eventually, get};
use crate::latency::drifting::Drifting;
use crate::support::{RunOutput, TestDir};

/// So that a busy machine raises no alert about speed.
const CALM: [&str; 2] = ["--floor", "1h"];

fn healthy() -> Value {
    json!({"tools": {"find": {"json": {"status": "paid"}}, "other": {"text": "ok"}}})
}

fn changed(edit: impl FnOnce(&mut Value)) -> Value {
    let mut state = healthy();
    edit(&mut state);
    state
}

fn status(dir: &TestDir) -> Value {
    dir.run(&["monitor", "status", "--format", "json"]).expect(0, &[]).json()
}

struct Watched {
    dir: TestDir,
    server: Drifting,
}

impl Watched {
    fn new(section: &str) -> Self {
        let dir = TestDir::new();
        let server = Drifting::http(&dir, "server", &healthy());
        let url = server.url();
        dir.write(
            "mcpassay.yaml",
            format!("servers: {{ shop: {{ url: '{url}' }} }}\nmonitor: {{ {section} }}"),
        );
        Self { dir, server }
    }

    /// The alerts of so many probes of the server in this state.
    fn probe(&self, state: &Value, count: usize) -> Vec<Value> {
        self.server.change(state);
        let args = [&["monitor", "--once", "--format", "json"][..], &CALM].concat();
        let once = |_| {
            let out = self.dir.run(&args);
            assert!(out.code < 2, "{out}");
            out.stdout
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect::<Vec<Value>>()
        };
        (0..count).flat_map(once).collect()
    }

    /// The same, each as its status, kind and subject.
    fn alerts(&self, state: &Value, count: usize) -> Vec<String> {
        let words = |it: &Value| {
            ["status", "kind", "subject"].map(|key| it[key].as_str().unwrap()).join(" ")
        };
        self.probe(state, count).iter().map(|alert| words(alert).trim().to_owned()).collect()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn an_outage_alerts_once_after_three_probes_names_its_deploy_and_recovers() {
    let hook = Hook::answering(&[]);
    let watched = Watched::new(&format!("calls: [find], webhooks: ['{}']", hook.url));
    let (dir, down) = (&watched.dir, json!({"down": true}));
    for (state, count) in [(&healthy(), 1), (&down, 2), (&healthy(), 1), (&down, 2)] {
        assert_eq!(watched.alerts(state, count), NONE);
    }
    for text in ["v1", "v2 '); --"] {
        dir.run(&["monitor", "mark", text]).expect(0, &["Noted"]);
    }
    assert_eq!(watched.alerts(&down, 3), ["firing down"]);
    dir.run(&["monitor", "status"]).expect(0, &["shop down", "open shop is down", "HTTP 503"]);
    assert_eq!(watched.alerts(&healthy(), 1), NONE);
    assert_eq!(watched.alerts(&healthy(), 2), ["resolved down"]);

    let [firing, resolved] = &hook.received()[..] else { panic!("{:?}", hook.received()) };
    assert_eq!(
        (&firing["server"], &firing["deploy"]["text"]),
        (&json!("shop"), &json!("v2 '); --"))
    );
    assert!(firing["text"].as_str().unwrap().ends_with("earlier: v2 '); --"), "{firing}");
    assert!(firing["incident"] == resolved["incident"] && firing["id"] != resolved["id"]);
    let status = status(dir);
    let shop = &status["servers"][0];
    assert_eq!([&shop["probes"], &shop["probes_up"]], [12, 5]);
    assert_eq!((&shop["uptime_percent"], &shop["state"]), (&json!(41.666), &json!("up")));
    assert_eq!(shop["operations"][2]["name"], "tool find");
    assert_eq!(status["deploys"].as_array().unwrap().len(), 2);
    let history = std::fs::read(dir.path(".mcpassay/monitor.db")).unwrap();
    assert!(!String::from_utf8_lossy(&history).contains("s3cret"), "a webhook's URL is a secret");
}

#[test]
fn a_failed_call_and_a_failed_scenario_alert() {
    let watched =
        Watched::new("calls: [other], scenarios: [paid.yaml], alert_after: 2, recover_after: 1");
    watched
        .dir
        .write("paid.yaml", "name: paid\nsteps: [{ call: find, expect: { $.json.status: paid } }]");
    watched.dir.run(&["monitor", "--once"]).expect(0, &["up shop: handshake"]);
    let void = changed(|state| state["tools"]["find"]["json"]["status"] = json!("void"));
    assert_eq!(watched.alerts(&void, 3), ["firing scenario paid"]);
    watched.dir.run(&["monitor", "--once"]).expect(1, &["failing", "void"]);
    let broken = changed(|state| state["tools"]["other"] = json!({"error": "no database"}));
    assert_eq!(watched.alerts(&broken, 2), ["resolved scenario paid", "firing call tool other"]);
}

#[test]
fn a_server_may_have_calls_of_its_own_and_a_denied_tool_is_left_alone() {
    let watched = Watched::new("calls: [find], servers: [{ server: shop, calls: [other] }]");
    watched.probe(&healthy(), 1);
    watched
        .dir
        .run(&["monitor", "--once", "--deny-tool", "other"])
        .expect(0, &["not called on shop"]);
    assert_eq!((watched.server.calls("find"), watched.server.calls("other")), (0, 1));
}

#[test]
fn drift_alerts_again_only_if_it_gets_worse_and_can_be_accepted() {
    let watched = Watched::new("alert_after: 2, recover_after: 1");
    assert_eq!(watched.alerts(&healthy(), 1), NONE);
    let grown = changed(|state| state["tools"]["extra"] = json!({"description": "Tidies up."}));
    assert_eq!(watched.alerts(&grown, 3), ["firing drift compatible"]);
    assert_eq!(watched.alerts(&healthy(), 1), ["resolved drift compatible"]);
    let shrunk = changed(|state| drop(state["tools"].as_object_mut().unwrap().remove("other")));
    let alerts = watched.probe(&shrunk, 3);
    assert_eq!((alerts.len(), &alerts[0]["subject"]), (1, &json!("breaking")));
    assert!(alerts[0]["message"].as_str().unwrap().contains("tool other"));
    watched
        .dir
        .run(&["monitor", "accept", "--server", "shp"])
        .expect(2, &["did you mean \"shop\"?"]);
    watched.dir.run(&["monitor", "accept"]).expect(0, &["1 server"]);
    assert_eq!(watched.alerts(&shrunk, 3), ["resolved drift breaking"]);
}

#[test]
fn a_fixed_limit_alerts_and_slack_gets_text_that_commands_nothing_after_retries() {
    let hook = Hook::answering(&[500, 429]);
    let webhook = format!("{{ url: '{}', format: slack }}", hook.url);
    let watched = Watched::new(&format!("calls: [find], max_p95: 50ms, webhooks: [{webhook}]"));
    watched.dir.run(&["monitor", "mark", "<!channel> & co"]).expect(0, &[]);
    let slow = changed(|state| state["tools"]["find"]["ms"] = json!(80));
    assert!(watched.alerts(&slow, 3).contains(&"firing latency tool find".to_owned()));
    let received = hook.received();
    assert!(received[0] == received[1] && received[1] == received[2], "{received:?}");
    let text = received[0]["text"].as_str().unwrap();
    assert!(
        text.contains("fixed limit of 50") && text.ends_with("&lt;!channel&gt; &amp; co"),
        "{text}"
    );
    assert_eq!(status(&watched.dir)["undelivered"], 0);
}

#[test]
fn promtool_accepts_the_metrics_which_are_served_on_loopback() {
    let dir = TestDir::new();
    let [up, down] = [("up", healthy()), ("down", json!({"down": true}))]
        .map(|(name, state)| Drifting::http(&dir, name, &state));
    let (up, down) = (up.url(), down.url());
    dir.write(
        "mcpassay.yaml",
        format!("servers: {{ 'a\"b\\c': {{ url: '{up}' }}, dead: {{ url: '{down}' }} }}"),
    );
    let _monitor =
        Running::start(&dir, &["--interval", "200ms", "--listen", "0", "--call", "find"]);
    let address = eventually("the address", || {
        let log = std::fs::read_to_string(dir.path("monitor.log")).ok()?;
        Some(log.split_once("Serving http://")?.1.split_once("/metrics")?.0.to_owned())
    });
    assert!(address.starts_with("127.0.0.1:"));
    let lines = [
        r#"mcpassay_up{server="a\"b\\c"} 1"#,
        r#"mcpassay_up{server="dead"} 0"#,
        r#"mcpassay_open_incidents{server="dead",kind="down"} 1"#,
        r#"operation="tool find",le="+Inf"}"#,
    ];
    let page = eventually("the metrics", || {
        Some(get(&address, &address, "/metrics").1)
            .filter(|page| lines.iter().all(|it| page.contains(it)))
    });
    let mut promtool = Command::new("promtool");
    promtool
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let promtool =
        promtool.spawn().expect("promtool is missing: it comes with Debian's prometheus");
    promtool.stdin.as_ref().unwrap().write_all(page.as_bytes()).unwrap();
    RunOutput::from(promtool.wait_with_output().unwrap()).expect(0, &[]);

    assert_eq!(
        get(&address, &address, "/healthz"),
        ("HTTP/1.1 200 OK".to_owned(), "ok\n".to_owned())
    );
    assert!(get(&address, &address, "/status").1.contains(r#""state":"down""#));
    assert!(get(&address, "elsewhere.invalid", "/status").0.contains("421"));
    dir.run(&["monitor", "--once"]).expect(2, &["another monitor"]);
}

#[test]
fn bad_settings_are_rejected_before_anything_is_made() {
    let dir = TestDir::new();
    for (section, phrase) in [
        ("intervl: 5s", "did you mean \"interval\"?"),
        ("retention: 30", "such as 12h or 30d"),
        ("servers: [shp]", "did you mean \"shop\"?"),
        ("webhooks: ['${HOOK}']", "HOOK"),
        ("scenarios: [nowhere]", "no such file"),
        ("listen: nowhere", "expected a port"),
    ] {
        dir.write(
            "mcpassay.yaml",
            format!("servers: {{ shop: {{ command: none }} }}\nmonitor: {{ {section} }}"),
        );
        dir.run(&["monitor", "--once"]).expect(2, &[phrase]);
    }
    dir.write("mcpassay.yaml", "");
    dir.run(&["monitor", "status"]).expect(2, &["no history"]);
    assert!(!dir.path(".mcpassay").exists());
}

#[test]
fn a_scenario_that_cannot_be_run_is_named_once() {
    let Watched { dir, .. } = &Watched::new("interval: 10ms, scenarios: [paid.yaml]");
    dir.write("paid.yaml", "name: paid\nsteps: [{ call: find }]");
    let out = dir.run(&["monitor", "--count", "3", "--deny-tool", "find"]);
    let warning = "the scenario \"paid\" is not run on shop: it calls find";
    assert_eq!((out.code, out.stderr.matches(warning).count()), (3, 1), "{out}");
    let out = dir.run(&["monitor", "--once"]);
    assert!(!out.stderr.contains("is not run"), "{out}");
}

#[test]
fn a_mistyped_subcommand_is_not_taken_for_a_server() {
    TestDir::new().run(&["monitor", "stauts"]).expect(2, &["did you mean `monitor status`?"]);
}
