//! What is sent: the default, mixes, rows, scenarios, stages, and what is rejected.

use serde_json::json;

use super::*;

#[test]
fn the_default_is_the_callable_tools_and_the_listing() {
    let server = paced("--delay 2ms");
    let out = load(&TestDir::new(), &server, "--duration 500ms --deny-tool quick");
    let operations =
        details(out.expect(0, &["tool write: not marked read-only"]))["operations"].clone();
    let names: Vec<_> = operations.as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["work", "tools/list"]);
}

#[test]
fn a_mix_follows_its_weights_and_rows() {
    let (dir, server) = (TestDir::new(), paced(""));
    let project = "load:
  connections: 2
  duration: 2s
  thresholds: ['greeting:errors<1']
  mix:
    - { call: write, rows: data/rows.csv, weight: 6 }
    - { call: quick, rows: data/rows.jsonl, with: { text: 'to ${who}', count: '${n}' } }
    - { read: 'notes://${who}', rows: data/rows.jsonl, name: notes }
    - { prompt: greet, with: { times: 2 }, name: greeting }
    - { list: prompts }
";
    dir.write("mcpassay.yaml", project)
        .write("data/rows.csv", "\u{feff}Text;count;loud\r\n\"a;b\";7.0;TRUE\r\n\r\n007;;false\r\n")
        .write(
            "data/rows.jsonl",
            "{\"who\": \"ada\", \"n\": 1}\n\n{\"who\": \"Tromsø\", \"n\": 2}",
        );
    let out = load(&dir, &server, "");
    assert_clean(&out);
    let tally = tally(&server);
    let inputs = [
        json!("notes://Tromsø"),
        json!("notes://ada"),
        json!({"text": "007", "loud": false}),
        json!({"text": "a;b", "count": 7, "loud": true}),
        json!({"text": "to Tromsø", "count": 2}),
        json!({"text": "to ada", "count": 1}),
        json!({"times": "2"}),
    ];
    assert_eq!(tally["inputs"], json!(inputs.map(|input| input.to_string())));
    assert_eq!(operation(&out, "notes")["requests"], tally["methods"]["resources/read"]);
    let share = number(&operation(&out, "write")["requests"]) / number(&details(&out)["requests"]);
    assert!((0.45..0.75).contains(&share), "{out}");
}

#[test]
fn a_cell_that_does_not_fit_its_type_is_not_blamed_on_the_server() {
    let (dir, server) = (TestDir::new(), paced(""));
    let out = load(
        dir.write("rows.csv", "count\n7\n\"1,200\"\n"),
        &server,
        "--call work --rows rows.csv",
    );
    out.expect(3, &["in row 2", "1,200", "its type is integer"]);
    assert_eq!(tally(&server)["calls"], 0);
}

#[test]
fn arguments_are_sent_as_given_whatever_they_hold() {
    let (server, arguments) = (paced("--delay 5ms"), r#"{"count":1000000000,"text":"1000000000"}"#);
    assert_clean(&load(
        &TestDir::new(),
        &server,
        &format!("--call work --args {arguments} --duration 200ms"),
    ));
    assert_eq!(tally(&server)["inputs"], json!([arguments]));
}

#[test]
fn virtual_users_run_whole_scenarios() {
    let (dir, server) = (TestDir::new(), paced("--legacy --delay 2ms"));
    let scenario = |expected: &str| {
        format!(
            "name: visit
steps:
  - {{ call: work, with: {{ count: '${{n}}' }}, save: {{ said: $.text }} }}
  - {{ call: write, with: {{ text: '${{said}} ${{load.user}}' }}, expect: {{ $.text: {expected} }} }}
"
        )
    };
    dir.write("visit.yaml", scenario("ok")).write("rows.csv", "n\n5\n");
    let args = "--scenario visit.yaml --rows rows.csv -c 2 --duration 500ms --think-time 50ms";
    let out = load(&dir, &server, args);
    assert_clean(&out);
    let (tally, runs) = (tally(&server), number(&operation(&out, "visit")["requests"]));
    assert_eq!(
        tally["inputs"],
        json!([r#"{"count":5}"#, r#"{"text":"ok 1"}"#, r#"{"text":"ok 2"}"#])
    );
    assert_eq!([&tally["calls"], &details(&out)["requests"]].map(number), [runs * 2.0; 2]);
    assert!(runs <= 20.0, "the users did not think\n{out}");

    let out = load(dir.write("visit.yaml", scenario("other")), &server, args);
    out.expect(1, &["expectation", "visit.yaml:4"]);
    assert_eq!(operation(&out, "visit / call work")["errors"], 0);
    assert_eq!(
        operation(&out, "visit")["errors"],
        operation(&out, "visit / call write")["requests"]
    );
}

#[test]
fn stages_ramp_the_rate_or_the_connections() {
    let (dir, server) = (TestDir::new(), paced(""));
    dir.write(
        "mcpassay.yaml",
        "load: { stages: [{ duration: 1s, rate: 40 }, { duration: 1s, rate: 40 }] }",
    );
    let out = load(&dir, &server, "--call work");
    assert_eq!(number(&tally(&server)["calls"]) + number(&details(&out)["unsent"]), 60.0, "{out}");

    // No call ends in time for a second, and the last two users begin theirs while the first two wait.
    let server = paced("--delay 3s");
    dir.write(
        "mcpassay.yaml",
        "load: { stages: [{ duration: 1s, connections: 4 }, { duration: 1s, connections: 4 }] }",
    );
    let out = load(&dir, &server, "--call work");
    assert_eq!(
        (&details(&out)["requests"], &tally(&server)["most_under_way"]),
        (&4.into(), &4.into())
    );
}

#[test]
fn bad_input_is_rejected_before_anything_is_sent() {
    let (dir, server) = (TestDir::new(), paced(""));
    dir.write("short.csv", "a,b\n1,2\n3\n")
        .write("open.csv", "a\n\"x\ny\n")
        .write("bad.jsonl", "{}\n{\"a\":}\n");
    let refused = |args: &str, words: &str| {
        let args: Vec<_> = ["load"].into_iter().chain(args.split_whitespace()).collect();
        dir.explore(&server, &args).expect(2, &[words]);
    };
    refused("--threshold p95<200", "with its unit");
    refused("--threshold speed>1", "cannot be measured");
    refused("--threshold errors<0.01", "such as 1%");
    refused("--call work --threshold wrok:p95<1s", "the operations are work");
    refused("--call work --args [1]", "must be a JSON object");
    refused("--call write --deny-tool w*", "may not be called");
    refused("--rate 0", "a number a second");
    refused("--processes 2", "for a stdio server");
    refused("--call work --rows short.csv", "short.csv:3:1");
    refused("--call work --rows open.csv", "never closed");
    refused("--call work --rows bad.jsonl", "bad.jsonl:2:6");
    for (section, words) in [
        ("{ conections: 2 }", "connections"),
        ("{ mix: [{ call: work, read: 'a:b' }] }", "just one of"),
        ("{ mix: [{ call: work, weight: 0 }] }", "mcpassay.yaml:1:"),
        ("{ rate: 5, think_time: 1s }", "no use at a fixed rate"),
        ("{ stages: [{ duration: 1s, rate: 1 }, { duration: 1s, connections: 1 }] }", "throughout"),
    ] {
        dir.write("mcpassay.yaml", format!("load: {section}"));
        refused("", words);
    }
    assert_eq!(tally(&server)["methods"], json!({}));
}

#[test]
fn a_host_that_is_not_local_needs_a_stated_load_and_is_announced() {
    // The name exists only for the proxy, which is the server itself.
    let (dir, server) = (TestDir::new(), paced("--delay 5ms"));
    let through = |more: &[&str]| {
        let mut command = dir.command(&[
            "load",
            "--call",
            "work",
            "--duration",
            "300ms",
            "http://orders.invalid/mcp",
        ]);
        RunOutput::of(
            command.args(more).env("HTTP_PROXY", server.target[0].trim_end_matches("/mcp")),
        )
    };
    through(&[]).expect(2, &["orders.invalid is not local", "--rate or --connections"]);
    assert_eq!(tally(&server)["methods"], json!({}));
    let out = through(&["--connections", "2"]);
    assert!(
        out.expect(0, &["no errors"]).stderr.starts_with("warning: orders.invalid is not local")
    );
}
