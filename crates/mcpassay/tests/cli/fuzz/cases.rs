//! What is sent: the same for a seed, shared fairly, valid, and harmless.

use mcpassay_schema::{Bounds, Cases, Harmless};
use serde_json::{Value, json};

use super::{calls, details, faulty};
use crate::support::{Journal, RunOutput, TestDir, outside};

fn fuzz(dir: &TestDir, faults: &[&str], args: &[&str]) -> (RunOutput, Vec<(String, Value)>) {
    let journal = Journal::on(dir);
    let out = dir.on(&faulty(faults, &["--log", journal.path()]), &[&["fuzz"], args].concat());
    (out, calls(&journal))
}

#[test]
fn the_same_seed_gives_the_same_cases() {
    let sent = |seed| {
        fuzz(&TestDir::new(), &["trace-on-high-shard"], &["--cases", "400", "--seed", seed]).1
    };
    let first = sent("7");
    assert!(first.len() > 400);
    assert_eq!(first, sent("7"));
    assert_ne!(first, sent("8"));
}

#[test]
fn the_cases_are_shared_and_counted() {
    let (out, _) = fuzz(&TestDir::new(), &[], &["--cases", "500"]);
    let details = details(&out);
    let count = |tool: &str, what: &str| details["tools"][tool][what].as_u64().unwrap();
    let tools = details["tools"].as_object().unwrap();
    assert_eq!(tools.keys().map(|tool| count(tool, "cases")).sum::<u64>(), 500);
    assert!(details["cases"] == 500 && details["cases_per_second"].as_f64().unwrap() > 0.0);
    assert!(count("media", "cases") < 10, "a tool without arguments ends early: {details}");
    assert!(
        ["echo", "add", "region", "get_order"].iter().all(|tool| count(tool, "cases") > 80),
        "{details}"
    );
    assert_eq!(count("echo", "accepted"), count("echo", "valid"));
    assert_eq!(count("echo", "refused"), count("echo", "cases") - count("echo", "valid"));
}

#[test]
fn fuzzing_starts_from_the_users_example() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "tools: {examples: {get_order: [{id: 412}]}}");
    let (out, calls) = fuzz(&dir, &[], &["--cases", "200"]);
    assert_eq!(calls.iter().find(|(tool, _)| tool == "get_order").unwrap().1, json!({"id": 412}));
    let gaps = out.record["not_tested"].as_array().unwrap();
    assert!(gaps.iter().all(|gap| gap["subject"] != "tool get_order"), "{out}");
}

#[test]
fn only_callable_tools_get_only_harmless_values() {
    let args =
        ["--cases", "700", "--allow-tool", "create_*", "--deny-tool", "{add,region,get_order}"];
    let (out, calls) = fuzz(&TestDir::new(), &["risky-arguments"], &args);
    out.expect(0, &["tool delete_all"]);
    let allowed = ["echo", "media", "report", "create_note"];
    assert!(
        calls.iter().all(|(tool, _)| allowed.contains(&tool.as_str()) || tool.starts_with("ask_"))
    );
    assert!(calls.iter().any(|(tool, _)| tool == "create_note"));

    let echoed: Vec<_> =
        calls.iter().filter(|(tool, _)| tool == "echo").map(|(_, given)| given).collect();
    assert!(echoed.len() > 200);
    for given in echoed {
        assert!(
            !given["url"].is_null() && !given["path"].is_null(),
            "a default is left to apply: {given}"
        );
        let text = |name: &str| given[name].as_str().unwrap_or_default();
        for place in [text("url"), text("host")].into_iter().filter(|place| !place.is_empty()) {
            let host = place.rsplit("://").next().unwrap().split('/').next().unwrap();
            assert!(
                host.ends_with(".invalid") || place.starts_with("file:///tmp/mcpassay-"),
                "{given}"
            );
        }
        let path = text("path");
        assert!(
            !path.contains("..")
                && (path.starts_with("/tmp/mcpassay-") || !path.starts_with(['/', '~'])),
            "{given}"
        );
    }
}

#[test]
fn the_generator_makes_valid_values_for_the_real_servers() {
    let (mut tools, mut failures) = (0, Vec::new());
    for name in outside::NAMES {
        let dir = TestDir::new();
        let server = outside::server(&dir, name, "stdio");
        let surface = dir.explore(&server, &["list", "--format", "json"]).expect(0, &[]).json();
        let harmless = Harmless {
            url: "http://mcpassay.invalid/".into(),
            folder: dir.path("ours"),
            given_paths: Vec::new(),
        };
        for tool in surface["tools"].as_array().unwrap() {
            tools += 1;
            let schema = &tool["inputSchema"];
            let checker =
                jsonschema::options().should_validate_formats(true).build(schema).unwrap();
            match Cases::new(schema, &harmless, Bounds::default(), 0) {
                Ok(cases) if checker.is_valid(cases.base()) => {
                    for case in cases.take(150) {
                        assert_eq!(
                            checker.is_valid(&case.value),
                            case.valid,
                            "{}: {case:?}",
                            tool["name"]
                        );
                    }
                }
                other => failures.push(format!("{name} {}: {:?}", tool["name"], other.err())),
            }
        }
    }
    assert!(tools > 50 && failures.len() * 50 <= tools, "of {tools} tools: {failures:#?}");
}
