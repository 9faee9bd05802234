//! Each matcher on a value that meets it and on one that does not, and how failures are shown.

use mcpassay_scenario::compare::{differences, is_subset};
use mcpassay_schema::equal_json as equal;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{FILE, canned, outcomes, structured};
use crate::support::TestDir;

fn order() -> Value {
    structured(json!({
        "id": 9_007_199_254_740_993_u64, "total": 12.5, "count": 2, "status": "paid", "gift": false,
        "note": null, "code": "007", "seven": 7, "day": "2026-01-01", "answer": "no", "é": "日本語",
        "tags": ["new", "notebook"], "none": [], "rows": [{"cells": []}, {"cells": [1]}],
        "buyer": {"name": "ada", "address": {"zip": "0150", "city": "Oslo"}},
        "lines": [{"sku": "AB-1", "price": 5, "type": "book"}, {"sku": "CD-2", "price": 7.5, "type": "pen"}],
    }))
}

/// A path, an expectation that holds there, and one that does not.
const PAIRS: &[(&str, &str, &str)] = &[
    ("$.json.status", "paid", "Paid"),
    ("$.json.count", "2.0", "'2'"),
    ("$.json.id", "9007199254740993", "9007199254740992"),
    ("$.json.id", "{ gt: 9007199254740992 }", "{ gt: 9007199254740993 }"),
    ("$.json.note", "null", "''"),
    ("$.json.code", "007", "7"),
    ("$.json.day", "2026-01-01", "2026-01-02"),
    ("$.json.answer", "no", "false"),
    ("$.json.tags", "[new, notebook]", "[notebook, new]"),
    ("$.json.buyer.address", "{ equals: { city: Oslo, zip: 0150 } }", "{ equals: { city: Oslo } }"),
    ("$.json.status", "{ not: open }", "{ not: paid }"),
    ("$.json.status", "{ not: { contains: x } }", "{ not: { contains: ai } }"),
    (
        "$.json.count",
        "{ not: { all_of: [{ gt: 1 }, { lt: 2 }] } }",
        "{ not: { all_of: [{ gt: 1 }, { lt: 3 }] } }",
    ),
    ("$.json.tags", "{ contains: new }", "{ contains: book }"),
    ("$.text", "{ contains: 12.5 }", "{ contains: 12.50 }"),
    ("$.json.status", "{ matches: '^p.+d$' }", "{ matches: '^aid' }"),
    ("$.json.count", "{ type: integer }", "{ type: string }"),
    ("$.json.total", "{ type: number }", "{ type: integer }"),
    ("$.json.note", "{ type: [string, null] }", "{ type: object }"),
    ("$.json.note", "{ exists: true }", "{ exists: false }"),
    ("$.json.absent", "{ exists: false }", "{ exists: true }"),
    ("$.json['é']", "{ length: 3 }", "{ length: 9 }"),
    ("$.json.lines", "{ length: { gte: 2 } }", "{ length: { gt: 2 } }"),
    ("$.json.total", "{ gte: 12.5, lte: 12.5 }", "{ gt: 0, lt: 12.5 }"),
    ("$.json.status", "{ one_of: [open, paid] }", "{ one_of: [open, void] }"),
    (
        "$.json",
        "{ subset: { buyer: { address: { city: Oslo } } } }",
        "{ subset: { buyer: { age: null } } }",
    ),
    (
        "$.json.lines",
        "{ subset: [{}, { sku: AB-1 }] }",
        "{ subset: [{ sku: AB-1 }, { price: 5 }] }",
    ),
    ("$.json.tags", "{ each: { type: string } }", "{ each: new }"),
    ("$.json.lines", "{ each: { $.price: { gte: 5 } } }", "{ each: { $.price: { gt: 5 } } }"),
    ("$.json.none", "{ each: 1, length: { gte: 0 } }", "{ each: 1 }"),
    ("$.json.rows", "{ each: { $.cells: { each: 1 } } }", "{ each: { $.cells: { each: 2 } } }"),
    ("$.json.buyer", "{ schema: { required: [name] } }", "{ schema: { required: [age] } }"),
    (
        "$.json.lines",
        "{ in_order: [{ sku: AB-1 }, { sku: CD-2 }] }",
        "{ in_order: [{ sku: CD-2 }, { sku: AB-1 }] }",
    ),
    // A path that can match several values.
    ("$.json.lines[*].price", "{ gte: 5 }", "{ gt: 5 }"),
    ("$.json.lines[*].price", "[5, 7.5]", "5"),
    ("$.json.lines[*].type", "{ not: lamp }", "{ not: pen }"),
    ("$.json..sku", "{ length: 2, contains: CD-2 }", "{ length: 4 }"),
    ("$..sku", "[AB-1, CD-2]", "{ length: 4 }"),
    ("$..structuredContent.count", "2", "3"),
    ("$.json.lines[?@.price > 6].type", "pen", "book"),
    ("$.json.lines[?@.price > 9]", "{ exists: false }", "{ each: { type: object } }"),
    // Under `not`, whatever cannot be applied or may be meant otherwise still fails.
    ("$.json.absent", "{ not: { exists: true } }", "{ not: paid }"),
    ("$.json.count", "{ not: 3 }", "{ not: { contains: x } }"),
    ("$.json.status", "{ not: 1 }", "{ not: { gt: 1 } }"),
    ("$.json.gift", "{ not: true }", "{ not: no }"),
    ("$.json.seven", "{ not: 8 }", "{ not: 007 }"),
    ("$.json.tags[*]", "{ not: { contains: pen } }", "{ not: { contains: book } }"),
    ("$.json.tags", "{ not: { subset: [old] } }", "{ not: { contains: [new] } }"),
    ("$.json.lines", "{ not: { contains: { sku: X } } }", "{ not: { contains: { sku: AB-1 } } }"),
];

#[test]
fn each_matcher_holds_where_it_should_and_nowhere_else() {
    let dir = TestDir::new();
    let (mut file, mut expected) = ("scenarios:\n".to_owned(), Vec::new());
    for (index, (path, holding, failing)) in PAIRS.iter().enumerate() {
        for (matchers, outcome) in [(holding, "pass"), (failing, "fail")] {
            let name = format!("{index} {path} {matchers}");
            let step = format!("{{ call: get, expect: {{ {}: {matchers} }} }}", json!(path));
            file += &format!("  - {{ name: {}, steps: [{step}] }}\n", json!(name));
            expected.push((name, outcome));
        }
    }
    let out = dir.write(FILE, file).on(&canned(&dir, &order()), &["test"]);
    let actual = outcomes(&out);
    assert_eq!(actual.len(), expected.len());
    let wrong: Vec<_> = expected.iter().zip(actual).filter(|(want, got)| want.1 != got.1).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn all_of_a_steps_failures_are_shown_at_their_lines_with_a_diff() {
    let dir = TestDir::new();
    let scenario = "\
steps:
  - call: get
    expect:
      $.json.status: refunded
      $.json.count: 2
      $.json.totl: { gt: 0 }
      $.json.buyer:
        equals: { name: grace, address: { city: Oslo }, age: 3 }
  - call: get
";
    let out = dir.write(FILE, scenario).on(
        &canned(&dir, &order()),
        &["test", "--output", "github=notes", "--output", "sarif=sarif"],
    );
    out.expect(
        1,
        &[
            "mcp-tests/it.yaml:4:22: call get: $.json.status: expected \"refunded\", got \"paid\" (and 2 more failures)",
            "4 | $.json.status: refunded │ ^^^^^^^^ │ path: $.json.status │ expected: \"refunded\" │ actual: \"paid\"",
            "mcp-tests/it.yaml:6:7",
            "did you mean \"total\"?",
            "- $.json.buyer.name: \"grace\" │ + $.json.buyer.name: \"ada\" │ + $.json.buyer.address.zip: \"0150\" │ - $.json.buyer.age: 3",
        ],
    );
    let [finding] = out.findings().collect::<Vec<_>>()[..] else { panic!("{out}") };
    assert_eq!(finding["location"], json!({"file": FILE, "line": 4, "column": 22}));
    assert!(
        finding["reproduce"].as_str().unwrap().starts_with("mcpassay test mcp-tests/it.yaml -- ")
    );
    assert_eq!(super::arguments(&dir).len(), 1, "the step after a failure is not run");
    let notes = std::fs::read_to_string(dir.path("notes")).unwrap();
    assert!(notes.starts_with("::error file=mcp-tests/it.yaml,line=4,col=22,"), "{notes}");
    let sarif: Value = serde_json::from_slice(&std::fs::read(dir.path("sarif")).unwrap()).unwrap();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&json!(FILE), &json!(4))
    );

    let moved =
        dir.write(FILE, format!("# A comment.\n{scenario}")).on(&canned(&dir, &order()), &["test"]);
    assert_eq!(moved.findings().next().unwrap()["fingerprint"], finding["fingerprint"]);
}

#[test]
fn a_saved_value_stays_a_value_in_patterns_and_paths() {
    let dir = TestDir::new();
    let sly = "a' || @.name != '.*${HOME}";
    let result = structured(json!({"sly": sly, "all": [{"name": sly}, {"name": "other"}]}));
    let scenario = r#"
steps:
  - { call: get, save: { sly: $.json.sly } }
  - call: get
    with: { text: "<${sly}>" }
    expect:
      $.json.all[?@.name == '${sly}']: { length: 1 }
      $.json.all[0].name: { matches: '^${sly}$' }
      $.json.all[1].name: { not: { matches: '${sly}' } }
"#;
    dir.write(FILE, scenario).on(&canned(&dir, &result), &["test"]).expect(0, &[]);
    assert_eq!(super::arguments(&dir)[1], json!({"text": format!("<{sly}>")}));
}

#[test]
fn long_keys_above_many_matches_fail_the_step_and_do_not_fill_the_memory() {
    let dir = TestDir::new();
    let result = structured(json!({"k".repeat(100_000): vec![0; 10_000]}));
    let scenario = "steps: [{ call: get, expect: { '$.json.*[*]': { exists: false } } }]";
    dir.write(FILE, scenario).on(&canned(&dir, &result), &["test"]).expect(1, &["too much"]);
}

#[test]
fn an_expectation_that_does_not_say_what_it_seems_to_is_pointed_out() {
    let dir = TestDir::new();
    let expect = "{ '$.json.lines[?@.price > 9]': { length: 0 } }";
    dir.write(FILE, format!("steps: [{{ call: get, expect: {expect} }}]"));
    dir.on(&canned(&dir, &order()), &["test"]).expect(1, &["to expect that a path"]);
}

fn small_values() -> impl Strategy<Value = Value> {
    let leaves = prop::sample::select(vec![json!(null), json!(1), json!(1.0), json!("1")]);
    leaves.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("[ab]", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn the_diff_and_subset_agree_with_equality(left in small_values(), right in small_values()) {
        prop_assert_eq!(differences(&left, &right).is_empty(), equal(&left, &right));
        prop_assert!(is_subset(&json!([left, right]), &json!([right, 7, left])));
        prop_assert!(!is_subset(&json!([left, left]), &json!([left])));
    }
}
