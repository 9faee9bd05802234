use mcpassay_schema::{Bounds, Defect, Undeclared, inspect, walk};
use serde_json::{Map, Value, json};

fn defects(schema: &Value) -> Vec<Defect> {
    inspect(schema, Undeclared::Draft2020, Bounds::default())
}

fn messages(schema: &Value) -> Vec<String> {
    defects(schema).iter().map(|defect| defect.problem().message.clone()).collect()
}

/// Definitions `0..length`, each made by `link` from a reference to the next.
pub fn chain(length: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let linked = (0..length)
        .map(|at| (at.to_string(), link(json!({"$ref": format!("#/$defs/{}", at + 1)}))));
    let definitions: Map<_, _> = linked.chain([(length.to_string(), last)]).collect();
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

#[test]
fn malformed_keywords_are_explained_once_for_each_cause() {
    let schema = json!({"properties": {
        "n": {"type": "int"}, "m": {"type": "int"}, "a/b": {"required": true}, "s": "string",
        "t": {"items": [{}]}, "p": {"pattern": "(a"}, "r": {"$ref": "#/$defs/gone"},
    }});
    assert_eq!(
        messages(&schema),
        [
            r#"/properties/n/type is "int", which is not a JSON Schema type; did you mean "integer"?"#,
            "/properties/a~1b/required is true, but must be an array of names",
            r#"/properties/s is "string", but must be a schema (an object or a boolean)"#,
            "/properties/t/items is [{}], but must be one schema in 2020-12, where a tuple is written with prefixItems",
            r#"/properties/p/pattern is "(a", which is not an ECMA-262 regular expression: a ( is never closed"#,
            r##"/properties/r/$ref points to "#/$defs/gone", but the schema has nothing there"##,
        ]
    );
}

#[test]
fn each_kind_of_defect_is_told_apart() {
    assert!(matches!(
        defects(&json!({"$ref": "https://a.invalid/s"}))[..],
        [Defect::ExternalRef(_)]
    ));
    assert!(matches!(defects(&json!({"$ref": "file:///s.json"}))[..], [Defect::ExternalRef(_)]));
    assert!(matches!(defects(&json!({"$ref": "#nameless"}))[..], [Defect::BrokenRef(_)]));
    assert!(matches!(defects(&json!({"anyOf": [{"$ref": "#"}]}))[..], [Defect::EndlessRef(_)]));
    assert!(matches!(
        defects(&json!({"$schema": "https://a.invalid/s"}))[..],
        [Defect::UnknownDialect(_)]
    ));
    assert!(matches!(defects(&json!({"pattern": "(?i)a"}))[..], [Defect::BadPattern(_)]));
    assert!(matches!(defects(&json!(null))[..], [Defect::Invalid(_)]));
    assert!(matches!(
        defects(&chain(5000, |next| next, json!({"$ref": "#/$defs/0"})))[..],
        [Defect::EndlessRef(_)]
    ));
}

#[test]
fn bombs_are_too_large() {
    for last in [json!({"type": "string"}), json!({"items": {"$ref": "#"}})] {
        assert!(matches!(
            defects(&chain(20, |next| json!({"allOf": [next, next]}), last))[..],
            [Defect::TooLarge(_)]
        ));
    }
    let wide = json!({"anyOf": vec![json!({}); 200]});
    assert!(matches!(
        inspect(&wide, Undeclared::Draft2020, Bounds { max_subschemas: 100 })[..],
        [Defect::TooLarge(_)]
    ));
}

#[test]
fn lawful_schemas_have_no_defect() {
    let everyone: Map<_, _> =
        (0..30).map(|at| (at.to_string(), json!({"$ref": format!("#/$defs/{at}")}))).collect();
    let entangled: Map<_, _> =
        (0..30).map(|at| (at.to_string(), json!({"properties": everyone}))).collect();
    let lawful = [
        json!({"$ref": "#/$defs/0", "$defs": entangled}),
        json!({"$schema": "https://json-schema.org/draft-07/schema", "items": [{}], "additionalItems": false}),
        json!({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 0, "exclusiveMinimum": true}),
        json!({"$schema": "http://json-schema.org/schema#", "properties": {"type": true, "$ref": {}}}),
        json!({"$ref": "#/definitions/A%3CB%3E", "definitions": {"A<B>": {"items": {"$ref": "#"}}}}),
        json!({"$ref": "#/components/schemas/A[b]", "components": {"schemas": {"A[b]": {"nullable": true}}}}),
        json!({"$id": "https://a.invalid/s", "$ref": "t#x", "$defs": {"t": {"$id": "t", "$anchor": "x"}}}),
        json!({"$ref": "http://json-schema.org/draft-07/schema#"}),
        json!({"default": {"$ref": "nowhere", "type": "int"}, "maxLength": 2.0, "format": "uint64"}),
        json!({"pattern": r"^(?!\.)(?<a>[\w-.]+)\k<a>(?<=x)\1[^]\p{L}\/\-{a}]\uD83D\uDE00\cA$"}),
    ];
    for schema in lawful {
        assert_eq!(messages(&schema), [""; 0], "{schema}");
    }
    assert_eq!(
        inspect(&json!({"items": [{}]}), Undeclared::Draft7OrDraft2020, Bounds::default()),
        []
    );
}

#[test]
fn walking_visits_subschemas_but_not_data() {
    let schema = json!({"properties": {"a/b": {"items": true}}, "anyOf": [{"$ref": "#"}], "default": {"items": {}}});
    let mut pointers = Vec::new();
    walk(&schema, &mut |pointer, _| pointers.push(pointer.to_owned()));
    assert_eq!(pointers, ["", "/properties/a~1b", "/properties/a~1b/items", "/anyOf/0"]);
}
