//! `canary`.

mod writes;

use serde_json::{Value, json};

use crate::latency::drifting::Drifting;
use crate::support::{RunOutput, TestDir, TestServer};

/// Two servers with these tools.
struct Both {
    dir: TestDir,
    old: Drifting,
    new: Drifting,
}

impl Both {
    fn new(old: Value, new: Value) -> Self {
        let dir = TestDir::new();
        let old = Drifting::http(&dir, "old", &json!({"tools": old}));
        let new = Drifting::http(&dir, "new", &json!({"tools": new}));
        Self { dir, old, new }
    }

    fn run(&self, flags: &[&str]) -> RunOutput {
        let has_limit = flags.contains(&"--max-slowdown");
        let patient = if has_limit { &[][..] } else { &["--max-slowdown", "1m"] };
        self.dir.on(&self.new.served, &[&["canary", self.old.url()], flags, patient].concat())
    }
}

fn compare(old: Value, new: Value) -> RunOutput {
    Both::new(json!({"find": old}), json!({"find": new})).run(&["--call", "find"])
}

fn input(out: &RunOutput) -> &Value {
    let mut gates = out.record["gates"].as_array().unwrap().iter();
    &gates.find(|gate| gate["name"] == "canary").unwrap()["details"]["inputs"][0]
}

#[test]
fn what_differs_between_calls_to_old_is_masked() {
    let order =
        json!({"json": {"id": 412, "trace": "$serial", "by": {"$serial": 1}, "items": ["a"]}});
    let out = compare(order.clone(), order);
    out.expect(0, &["masked as noise: $.trace"]);
    assert_eq!(
        (&input(&out)["similarity"], &input(&out)["differences"]),
        (&json!(1.0), &json!([]))
    );
    for rule in ["surface", "errors", "shape", "content", "latency"] {
        assert_eq!(out.outcomes(&format!("canary-{rule}")), ["pass"], "{out}");
    }
    let words = json!({"text": "served as $serial today"});
    assert_eq!(input(&compare(words.clone(), words))["masked"], json!(["word 3"]));
    let noise = json!({"text": "$serial"});
    assert_eq!(compare(noise.clone(), noise).outcomes("canary-content"), ["not-tested"]);
}

#[test]
fn content_is_held_to_the_floor_and_shown_side_by_side() {
    let numbers = |wrong: usize| {
        let numbers: Vec<_> = (0..20).map(|at| if at < wrong { 99 } else { at }).collect();
        json!({"json": {"numbers": numbers, "trace": "$serial"}})
    };
    assert_eq!(input(compare(numbers(0), numbers(3)).expect(0, &[]))["similarity"], 0.85);
    let out = compare(numbers(0), numbers(4));
    out.expect(1, &["16 of 20 JSON leaves agree", "│ OLD │ NEW", "$.numbers[3] │ 3 │ 99"]);
    assert_eq!(out.rules("error"), ["canary-content"]);

    let [old, new] = ["the order has shipped $serial", "the order was lost $serial"];
    compare(json!({"text": old}), json!({"text": new}))
        .expect(1, &["2 of 4 words", "word 3 │ has shipped"]);
    let [old, new] = ["Oslo", "Rome"].map(|city| json!({"json": {"to": "x".repeat(300) + city}}));
    compare(old, new).expect(1, &["xxOslo\" │ …xx"]);
    let out = compare(json!({"json": {"id": 1}}), json!({"json": {"id": 1.0, "note": "new"}}));
    out.expect(0, &["$.note │ (absent) │ \"new\""]);
}

#[test]
fn one_changed_value_among_many_is_a_warning_that_its_command_shows_again() {
    let order = |total| json!({"find": {"json": {"lines": vec![1; 20], "total": total}}});
    let both = Both::new(order(2499), order(0));
    let out = both.run(&[]);
    assert_eq!(out.expect(0, &["$.total was 2499 and is 0"]).rules("warning"), ["canary-content"]);
    let command = out.findings().next().unwrap()["reproduce"].as_str().unwrap();
    RunOutput::of(&mut both.dir.shell(command)).expect(0, &["$.total was 2499 and is 0"]);
}

#[test]
fn with_nothing_to_send_only_the_surface_can_pass() {
    let tools = json!({"charge": {"text": "done", "writes": true}});
    let both = Both::new(tools.clone(), tools);
    both.run(&[]).expect(3, &["no input gave a result to compare"]);
    both.run(&["--only", "canary-surface", "--call", "charge"]).expect(0, &[]);
    assert_eq!((both.old.calls("charge"), both.new.calls("charge")), (0, 0));
}

#[test]
fn what_differs_between_processes_of_old_is_masked() {
    let dir = TestDir::new();
    let tools = json!({"status": {"json": {"worker": "$process", "ok": true}}, "say": {"text": "I am $process"}});
    dir.write("state.json", json!({"tools": tools}).to_string());
    let server = json!({"command": crate::support::testbed(), "args": ["drifting", "state.json"]});
    dir.write("mcpassay.yaml", json!({"servers": {"a": server, "b": server}}).to_string());
    dir.run(&["canary", "a", "b", "--max-slowdown", "1m", "--fail-on", "warning"])
        .expect(0, &["masked as noise: $.worker", "masked as noise: word 3"]);
}

#[test]
fn a_renamed_field_a_new_error_and_a_lost_tool_are_one_error_each() {
    let out = compare(json!({"json": {"total": 5}}), json!({"json": {"sum": 5}}));
    assert_eq!(out.expect(1, &["$.total", "$.sum"]).rules("error"), ["canary-shape"]);
    let (works, fails) = (json!({"text": "ok"}), json!({"error": "no database"}));
    let out = compare(works.clone(), fails.clone());
    assert_eq!(out.expect(1, &["no database"]).rules("error"), ["canary-errors"]);
    assert_eq!(
        compare(fails.clone(), works.clone()).expect(0, &[]).rules("warning"),
        ["canary-errors"]
    );
    compare(fails.clone(), fails).expect(3, &["both rejected it"]);
    let out = Both::new(json!({"find": works, "gone": works}), json!({"find": works})).run(&[]);
    assert_eq!(out.expect(1, &["tool gone"]).rules("error"), ["canary-surface"]);
}

#[test]
fn a_slower_server_fails_and_its_reproduce_names_both() {
    let both =
        Both::new(json!({"find": {"text": "ok"}}), json!({"find": {"text": "ok", "ms": 600}}));
    let out = both.run(&["--max-slowdown", "100ms"]);
    assert_eq!(out.expect(1, &["over 7 pairs"]).rules("error"), ["canary-latency"]);
    let (old, new) = (both.old.url(), both.new.url());
    let command = format!("mcpassay canary {old} --only canary-latency --max-slowdown 100ms {new}");
    assert_eq!(out.findings().next().unwrap()["reproduce"], command);
}

#[test]
fn examples_and_recordings_call_only_what_may_be_called() {
    let tools = json!({"find": {"json": "$args"}, "wipe": {"text": "done", "writes": true}});
    let both = Both::new(tools.clone(), tools);
    both.dir.write(
        "mcpassay.yaml",
        "tools: { examples: { find: [{ id: 1 }, { id: 2 }], wipe: [{}] } }",
    );
    both.dir.write("mcp-tests/wipe.yaml", "name: wiping\nsteps: [{ call: wipe }]");
    both.run(&[]).expect(0, &["tool find (2)", "not marked read-only", "scenario wiping"]);
    let call = |name: &str| {
        let params = json!({"name": name, "arguments": {"id": 3}});
        json!({"from": "client", "message": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}})
    };
    let header = json!({"format": 1, "kind": "mcpassay-recording"});
    both.dir.write("day.jsonl", format!("{header}\n{0}\n{0}\n{1}\n", call("find"), call("wipe")));
    both.run(&["--recording", "day.jsonl"]).expect(0, &["1 request", "not marked read-only"]);
    assert_eq!((both.old.calls("wipe"), both.new.calls("wipe")), (0, 0));
    both.run(&["--recording", "day.jsonl", "--allow-tool", "wipe"]).expect(0, &["2 requests"]);
    assert_eq!((both.old.calls("wipe"), both.new.calls("wipe")), (1, 1));
}

#[test]
fn a_scenario_runs_on_each_with_its_own_saved_values() {
    let tools = |status| {
        let order = json!({"asked": "$args", "status": status, "lines": vec![1; 20]});
        json!({"create": {"json": {"id": "$serial", "ok": true}, "writes": true}, "find": {"json": order}})
    };
    let both = Both::new(tools("paid"), tools("paid"));
    both.dir.write(
        "order.yaml",
        "name: order\nsteps:\n  - { call: create, save: { id: $.json.id } }\n  - call: find\n    with: { id: '${id}' }\n    expect: { $.json.status: paid }\n",
    );
    let out = both.run(&["--scenario", "order.yaml"]);
    assert_eq!(out.expect(0, &["$.asked.id"]).outcomes("canary-scenario"), ["pass"]);
    both.new.change(&json!({"tools": tools("void")}));
    let out = both.run(&["--scenario", "order.yaml"]);
    assert_eq!(out.expect(1, &["step 2: call find"]).rules("error"), ["canary-scenario"]);
}

#[test]
fn servers_go_by_their_names_and_keep_their_secrets() {
    let both = Both::new(
        json!({"find": {"text": "key old-hunter2 of a"}}),
        json!({"find": {"text": "b"}}),
    );
    let (old, new) = (both.old.url(), both.new.url());
    both.dir.write(
        "mcpassay.yaml",
        format!("servers:\n  live: {{ url: '{old}', headers: {{ X-Api-Key: old-hunter2 }} }}\n  next: {{ url: '{new}' }}\n"),
    );
    let out = both.dir.run(&["canary", "live", "next", "--format", "json"]);
    out.expect(1, &["mcpassay canary live --only canary-content --server next"]);
    assert!(!out.stdout.contains("hunter2"), "{out}");
    both.dir.run(&["canary", "live", "nxt"]).expect(2, &["did you mean \"next\"?"]);
    both.dir.run(&["canary", "live"]).expect(2, &["two servers"]);
    both.old.change(&json!({"down": true}));
    both.dir.run(&["canary", "live", "next"]).expect(3, &["OLD (http"]);
}

#[test]
fn two_correct_servers_agree_across_transports() {
    let (old, new) = (
        TestServer::testbed(&["--transport", "http", "--bearer", "hunter2"]),
        TestServer::testbed(&["--transport", "stdio"]),
    );
    let out = TestDir::new().on(
        &new,
        &["canary", &old.target[0], "-H", "Authorization: Bearer hunter2", "--max-slowdown", "1m"],
    );
    assert_eq!((out.code, out.rules("warning").len()), (0, 0), "{out}");
    assert_eq!(out.outcomes("canary-content"), ["pass"]);
}

#[test]
fn other_words_beside_the_same_data_are_a_warning() {
    let answer = |text: &str| json!({"structured": {"id": 1}, "text": text});
    let shipped = answer("the order has shipped $serial");
    let out = compare(shipped.clone(), answer("the order was lost $serial"));
    out.expect(0, &["beside the JSON", "word 3 │ has shipped"]);
    assert_eq!(out.rules("warning"), ["canary-content"]);
    assert!(compare(shipped.clone(), shipped).expect(0, &[]).rules("warning").is_empty());
}

#[test]
fn a_mistyped_call_beside_a_good_one_is_no_pass() {
    let tools = json!({"find": {"text": "ok"}});
    Both::new(tools.clone(), tools)
        .run(&["--call", "fnd", "--call", "find"])
        .expect(3, &["did you mean \"find\"?"]);
}

#[test]
fn secrets_in_arguments_replies_and_scenarios_are_masked() {
    let both = Both::new(
        json!({"login": {"json": {"access_token": "reply-hunter2"}}}),
        json!({"login": {"error": "no database"}}),
    );
    let out = both.run(&["--call", "login", "--args", r#"{"password": "given-hunter2"}"#]);
    out.expect(1, &["access_token", "password"]);
    assert!(!format!("{out}{}", out.record).contains("hunter2"), "{out}");
    both.dir.write(
        "login.yaml",
        "name: login\nvars: { api_token: staged-hunter2 }\nsteps: [{ call: login, with: { as: '${api_token}' } }]",
    );
    let out = both.run(&["--scenario", "login.yaml", "--trace"]);
    assert!(out.stderr.contains(r#""as":"***""#) && !out.stderr.contains("staged-"), "{out}");
}
