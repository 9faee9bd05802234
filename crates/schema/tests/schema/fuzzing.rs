use mcpassay_schema::{Bounds, Case, Cases};
use serde_json::{Value, json};

use crate::harmless;

fn cases(schema: &Value, seed: u64) -> Cases {
    Cases::new(schema, &harmless(), Bounds::default(), seed).expect("a schema that can be fuzzed")
}

fn order() -> Value {
    json!({"type": "object", "additionalProperties": false, "required": ["text", "count"], "properties": {
        "text": {"type": "string"},
        "count": {"type": "integer"},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100},
        "code": {"type": "string", "minLength": 2, "maxLength": 4},
        "mode": {"enum": ["fast", "slow", "off"]},
        "when": {"type": "string", "format": "date"},
        "maybe": {"type": "string", "nullable": true},
        "lines": {"type": "array", "default": [], "items": {"anyOf": [
            {"type": "string"},
            {"type": "object", "properties": {"n": {"type": "number", "maximum": 5}}},
        ]}},
    }})
}

#[test]
fn the_walk_covers_each_constraint() {
    let walk: Vec<Case> = cases(&order(), 0).take_while(|case| case.systematic).collect();
    let label = |pointer: &str, part: Option<Value>| {
        walk.iter()
            .find(|case| case.pointer == pointer && case.value.pointer(pointer) == part.as_ref())
            .map(|case| case.valid)
    };
    assert_eq!(walk[0].value, json!({"text": "test", "count": 1}));
    let table = [
        ("/limit", json!([1, 100]), json!([0, 101, 0.5, "text", null])),
        ("/count", json!([9007199254740993u64, -1]), json!([{}])),
        ("/text", json!(["", "naïve_Ж_中文_😀"]), json!([1])),
        ("/code", json!(["te", "test"]), json!(["t", "testa"])),
        ("/mode", json!(["fast", "slow", "off"]), json!(["Not_listed_0"])),
        ("/lines/0", json!(["", {}]), json!([true])),
        ("/lines/0/n", json!([5, 4.999]), json!([5.001, 6])),
        ("/key3", json!([]), json!([true])),
    ];
    for (pointer, valid, invalid) in table {
        for (parts, expected) in [(valid, true), (invalid, false)] {
            for part in parts.as_array().unwrap() {
                assert_eq!(
                    label(pointer, Some(part.clone())),
                    Some(expected),
                    "{pointer} = {part}"
                );
            }
        }
    }
    assert_eq!(label("/text", None), Some(false));
    assert_eq!(label("/when", Some(json!(""))), None, "depends on whether formats are asserted");
    assert_eq!(label("/maybe", Some(Value::Null)), None, "depends on whether nullable is honoured");
    assert!(walk.iter().any(|case| case.description == "/limit is 101, next to its upper bound"));
}

#[test]
fn the_seed_decides_the_random_cases() {
    let run = |seed| cases(&order(), seed).take(500).collect::<Vec<_>>();
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
    let valid = run(1)[400..].iter().filter(|case| case.valid && !case.systematic).count();
    assert!((30..90).contains(&valid), "{valid} of 100 are valid");
}

#[test]
fn no_case_leads_anywhere_else() {
    let text = json!({"type": "string"});
    let schema = json!({"type": "object", "properties": {
        "url": {"type": "string", "default": "https://example.com/", "examples": ["http://localhost:8080/"]},
        "host": {"anyOf": [text, {"type": "null"}], "default": "127.0.0.1"},
        "paths": {"type": "array", "items": text, "examples": [["/srv/a", "../b"]]},
    }});
    for case in cases(&schema, 3).take(1500) {
        let is_ours = |name: &str, is_ours: fn(&str) -> bool| match &case.value[name] {
            Value::String(text) => text.is_empty() || is_ours(text),
            other => other.is_array() || other.is_object(),
        };
        assert!(
            is_ours("url", |url| url.starts_with("http://mcpassay.invalid/")),
            "{}",
            case.value
        );
        assert!(is_ours("host", |host| host.ends_with(".invalid")), "{}", case.value);
        for path in case.value["paths"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            assert!(
                !path.contains("..") && (path.starts_with("/tmp/ours/") || !path.starts_with('/')),
                "{path}"
            );
        }
    }
}

/// Fuzzes, shrinks and avoids as a gate would. Returns each minimal case, with the calls that shrinking took.
fn hunt(fails: impl Fn(&Value) -> bool, only_random: bool) -> Vec<(Case, usize)> {
    let (mut cases, mut found) = (cases(&order(), 7), Vec::new());
    for _ in 0..1200 {
        let case = cases.next().expect("endless cases");
        if case.valid && !(only_random && case.systematic) && fails(&case.value) {
            let (mut shrinker, mut calls) = (cases.shrink(&case), 0);
            while let Some(candidate) = shrinker.propose() {
                assert!(candidate.valid);
                calls += 1;
                if fails(&candidate.value) {
                    shrinker.accept();
                }
            }
            cases.avoid(&shrinker.smallest());
            found.push((shrinker.smallest(), calls));
        }
    }
    found
}

#[test]
fn a_failure_is_shrunk_to_its_cause_and_then_avoided() {
    type Fault = fn(&Value) -> bool;
    let table: [(Fault, &str, Value); 5] = [
        (
            |value| value["count"].as_f64() > Some(999.0),
            "/count",
            json!({"text": "", "count": 1000}),
        ),
        (
            |value| value["text"].as_str().unwrap().chars().count() > 99,
            "/text",
            json!({"text": "a".repeat(100), "count": 0}),
        ),
        (
            |value| value["text"].as_str().unwrap().contains('中'),
            "/text",
            json!({"text": "中", "count": 0}),
        ),
        (|value| value["mode"] == "slow", "/mode", json!({"text": "", "count": 0, "mode": "slow"})),
        (
            |value| {
                value["lines"].as_array().is_some_and(|lines| {
                    lines.iter().any(|line| line["n"].as_f64().is_some_and(|n| n <= -1.0))
                })
            },
            "/lines/0/n",
            json!({"text": "", "count": 0, "lines": [{"n": -1}]}),
        ),
    ];
    for (fails, pointer, minimal) in table {
        for only_random in [false, true] {
            let found = hunt(fails, only_random);
            let [(case, calls)] = &found[..] else {
                panic!("{pointer} was not found exactly once: {found:?}")
            };
            assert_eq!((case.pointer.as_str(), &case.value), (pointer, &minimal));
            assert!(*calls < 70, "{calls} calls for {pointer}");
        }
    }
}

#[test]
fn one_fault_does_not_hide_another_at_the_same_place() {
    let found = hunt(
        |value| value["text"].as_str().is_some_and(|text| text.is_empty() || text.len() > 2000),
        false,
    );
    let lengths: Vec<_> =
        found.iter().map(|(case, _)| case.value["text"].as_str().unwrap().len()).collect();
    assert_eq!(lengths, [0, 2001]);
}

#[test]
fn an_argument_that_always_fails_is_soon_left_out() {
    assert!((1..=5).contains(&hunt(|value| value["maybe"].is_string(), false).len()));
}

#[test]
fn cases_and_shrinkers_can_move_between_threads() {
    let mut cases = cases(&order(), 0);
    let first = cases.next().unwrap();
    let mut shrinker = cases.shrink(&first);
    assert!(
        std::thread::spawn(move || cases.next().and(shrinker.propose())).join().unwrap().is_some()
    );
}

#[test]
fn known_good_arguments_are_the_base() {
    let start = |known: Value| {
        Cases::starting_from(&order(), Some(&known), &harmless(), Bounds::default(), 0).unwrap()
    };
    assert_eq!(
        start(json!({"text": "ada", "count": 412})).next().unwrap().value,
        json!({"text": "ada", "count": 412})
    );
    assert_eq!(start(json!({"text": 1})).base(), &json!({"text": "test", "count": 1}));
}

#[test]
fn a_clearly_invalid_case_is_beyond_coercion() {
    let invalid = |schema: Value| cases(&schema, 0).clearly_invalid().map(|case| case.value);
    assert_eq!(invalid(order()), Some(json!({"count": 1})));
    let defaulted =
        json!({"required": ["a"], "properties": {"a": {"type": "string", "default": "x"}}});
    assert_eq!(invalid(defaulted), Some(json!({"a": {"unexpected": true}})));
    assert_eq!(invalid(json!({"type": "object", "properties": {"a": {}}})), None);
}

#[test]
fn a_schema_that_cannot_be_fuzzed_says_why() {
    let reason =
        |schema: Value| Cases::new(&schema, &harmless(), Bounds::default(), 0).unwrap_err();
    assert!(reason(json!({"type": "int"})).contains("not a JSON Schema type"));
    assert!(reason(json!({"required": ["a"], "properties": {"a": false}})).contains(r#"for "a""#));
}
