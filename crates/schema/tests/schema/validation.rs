use mcpassay_schema::{Bounds, Undeclared, Validator, Verdict};
use serde_json::{Value, json};

use crate::check;
use crate::inspection::chain;

fn messages(schema: &Value, value: &Value) -> Vec<String> {
    match check(schema, value) {
        Verdict::Invalid(problems) => problems.into_iter().map(|problem| problem.message).collect(),
        other => panic!("{value} is {other:?}"),
    }
}

fn nested(depth: usize, innermost: Value) -> Value {
    (0..depth)
        .fold(innermost, |inner, _| Value::Object([("a".to_owned(), inner)].into_iter().collect()))
}

#[test]
fn problems_name_the_place_in_plain_words() {
    let schema = json!({"required": ["id"], "additionalProperties": false, "properties": {
        "total": {"type": "integer"}, "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "pet": {"oneOf": [
            {"properties": {"kind": {"const": "cat"}}, "required": ["kind"]},
            {"properties": {"kind": {"const": "dog"}, "age": {"minimum": 0}}, "required": ["kind"]},
        ]},
    }});
    assert_eq!(
        messages(
            &schema,
            &json!({"total": "12", "note": 1, "pet": {"kind": "dog", "age": -1}, "more": 1})
        ),
        [
            r#"the value lacks the required property "id""#,
            r#"/total is a string ("12"), but the schema says integer"#,
            "/note is a number (1), but the schema says string or null",
            "/pet/age is -1, but must be at least 0",
            "/more is not a property that the schema allows",
        ]
    );
}

#[test]
fn numbers_are_exact() {
    assert_eq!(check(&json!({"type": "integer", "enum": [1]}), &json!(1.0)), Verdict::Valid);
    assert_eq!(check(&json!({"multipleOf": 0.01}), &json!(19.99)), Verdict::Valid);
    assert_eq!(messages(&json!({"multipleOf": 0.01}), &json!(19.995)).len(), 1);
    assert_eq!(
        messages(&json!({"maximum": 9007199254740992u64}), &json!(9007199254740993u64)).len(),
        1
    );
    assert!(matches!(check(&json!({"multipleOf": 0.1}), &json!(0.1 + 0.2)), Verdict::Undecided(_)));
}

#[test]
fn formats_are_asserted_only_on_request() {
    let (schema, value) = (json!({"format": "date"}), json!("2023-02-30"));
    assert_eq!(check(&schema, &value), Verdict::Valid);
    let strict =
        Validator::asserting_formats(&schema, Undeclared::Draft2020, Bounds::default()).unwrap();
    assert!(matches!(strict.check(&value), Verdict::Invalid(_)));
}

#[test]
fn patterns_follow_javascript() {
    let table = [
        (r"^(?=.*\d)(?!.*\.\.)[\w.]{3,}$", "a.1", "a..1"),
        (r"(?<!a)b(?<=^cb)", "cb", "ab"),
        (r"^(a|b)+?-\1$", "ab-b", "ab-a"),
        (r"^\d$", "1", "١"),
        (r"^a$", "a", "a\n"),
        (r"^(?i:[a-c]x)\b.\p{Lu}$", "Bx É", "Bx é"),
        (r"^(a*)*(b{2}){2}$", "aabbbb", "aabbb"),
    ];
    for (pattern, matching, other) in table {
        let schema = json!({"pattern": pattern});
        assert_eq!(check(&schema, &json!(matching)), Verdict::Valid, "{pattern}");
        assert_eq!(messages(&schema, &json!(other)).len(), 1, "{pattern}");
    }
}

#[test]
fn costly_patterns_end() {
    let text = json!("a".repeat(5000) + "!");
    for pattern in ["^(a+)+$", "(a{1000}){1000}", "((){999999}){999999}", &"(".repeat(100_000)] {
        assert!(matches!(check(&json!({"pattern": pattern}), &text), Verdict::Undecided(_)));
    }
    assert_eq!(messages(&json!({"pattern": "^(a+)+$", "maxLength": 9}), &text).len(), 1);
}

#[test]
fn work_that_doubles_with_the_depth_of_the_value_ends() {
    let branch = json!({"type": "object", "properties": {"a": {"$ref": "#"}}});
    assert_eq!(check(&json!({"allOf": [branch, branch]}), &nested(200, json!({}))), Verdict::Valid);
    for schema in [
        json!({"anyOf": [branch, branch]}),
        json!({"oneOf": [branch, branch], "unevaluatedProperties": false}),
    ] {
        assert_eq!(messages(&schema, &nested(100, json!(1))).len().min(1), 1);
    }
    let dynamic = json!({"$dynamicAnchor": "a", "allOf": [branch, branch]});
    assert!(matches!(check(&dynamic, &nested(200, json!({}))), Verdict::Undecided(_)));
}

#[test]
fn depth_does_not_overflow_the_stack() {
    assert_eq!(
        check(&chain(20_000, |next| next, json!({"type": "null"})), &Value::Null),
        Verdict::Valid
    );
    let links: [fn(Value) -> Value; 3] = [
        |next| json!({"anyOf": [next]}),
        |next| json!({"if": next}),
        |next| json!({"allOf": [next]}),
    ];
    for link in links {
        assert!(matches!(
            check(&chain(5000, link, json!({})), &Value::Null),
            Verdict::Undecided(_)
        ));
    }
    let tree = json!({"type": "object", "properties": {"a": {"anyOf": [{"allOf": [{"$ref": "#"}]}, {"type": "null"}]}}});
    assert_eq!(check(&tree, &nested(256, Value::Null)), Verdict::Valid);
    assert_eq!(messages(&tree, &nested(256, json!(1))).len(), 1);
}

#[test]
fn large_values_are_decided() {
    let many: Value = (0..30_000).collect();
    assert_eq!(
        check(&json!({"uniqueItems": true, "items": {"enum": many}}), &many),
        Verdict::Valid
    );
    assert_eq!(messages(&json!({"items": {"type": "string"}}), &many).len(), 10);
}
