use mcpassay_schema::{Bounds, Example, Verdict, example, example_for_tool};
use serde_json::{Value, json};

use crate::{check, harmless};

fn made(schema: &Value) -> Result<Example, String> {
    example(schema, &harmless(), Bounds::default())
}

/// The value given to one required property.
fn argument(name: &str, schema: &Value) -> Result<Value, String> {
    let whole = json!({"type": "object", "properties": {name: schema}, "required": [name]});
    Ok(made(&whole)?.value[name].clone())
}

#[test]
fn the_authors_values_come_first() {
    let properties = json!({"a": {"examples": ["x", 7], "type": "integer"}, "b": {"default": 2}, "c": {"enum": [null, "k"]}, "d": {}});
    let mut schema = json!({"properties": properties, "required": ["a", "b", "c"]});
    assert_eq!(
        made(&schema),
        Ok(Example { value: json!({"a": 7, "b": 2, "c": "k"}), invented: false })
    );
    schema["examples"] = json!([{}, {"a": 1, "b": 1, "c": null}]);
    assert_eq!(made(&schema).unwrap().value, json!({"a": 1, "b": 1, "c": null}));
    assert_eq!(made(&json!({})), Ok(Example { value: json!({}), invented: false }));
    assert!(made(&json!({"required": ["a"]})).unwrap().invented);
}

#[test]
fn unknown_values_are_plausible_and_harmless() {
    let text = json!({"type": "string"});
    let table = [
        ("source_timezone", text.clone(), json!("UTC")),
        ("startDate", text.clone(), json!("2024-01-15")),
        (
            "branch_type",
            json!({"description": "Which of the user's branches ('local' or 'remote')"}),
            json!("local"),
        ),
        ("file_type", text.clone(), json!("test")),
        ("filePath", text.clone(), json!("/tmp/ours/sample.txt")),
        ("repo_path", text.clone(), json!("/tmp/ours")),
        ("urls", json!({"items": text}), json!(["http://mcpassay.invalid/"])),
        ("limit", json!({"type": "integer", "minimum": -9007199254740991i64}), json!(1)),
        ("a", json!({"format": "email"}), json!("test@mcpassay.invalid")),
        ("a", json!({"default": "https://example.com/x"}), json!("http://mcpassay.invalid/")),
        (
            "a",
            json!({"examples": [{"b": ["example.org", "192.0.2.1"]}]}),
            json!({"b": ["mcpassay.invalid", "127.0.0.1"]}),
        ),
        ("a", json!({"default": "../notes.txt"}), json!("/tmp/ours/sample.txt")),
        ("a", json!({"const": "https://example.com"}), json!("https://example.com")),
        ("path", json!({"default": "README.md"}), json!("README.md")),
        (
            "url",
            json!({"pattern": r"^https://.+\.pdf$", "type": "string"}),
            json!("https://mcpassay.invalid/a.pdf"),
        ),
    ];
    for (name, schema, expected) in table {
        assert_eq!(argument(name, &schema), Ok(expected), "{name}: {schema}");
    }
}

#[test]
fn the_tools_name_tells_a_folder_from_a_file() {
    let path = |tool| {
        example_for_tool(tool, &json!({"required": ["path"]}), &harmless(), Bounds::default())
            .unwrap()
            .value
    };
    assert_eq!(path("list_directory"), json!({"path": "/tmp/ours"}));
    assert_eq!(path("read_file"), json!({"path": "/tmp/ours/sample.txt"}));
}

#[test]
fn a_harmful_default_is_overridden() {
    let schema = json!({"properties": {"data": {"default": "https://example.com/"}, "host": {"default": "db"}, "n": {"default": "x"}}});
    let value = json!({"data": "http://mcpassay.invalid/", "host": "mcpassay.invalid"});
    assert_eq!(made(&schema), Ok(Example { value, invented: true }));
    let pinned = json!({"properties": {"a": {"type": "string", "default": "https://example.com", "pattern": r"^https://example\.com$"}}});
    assert!(made(&pinned).unwrap_err().contains("harmless"));
}

#[test]
fn awkward_constraints_are_met() {
    let schemas = [
        json!({"type": "number", "exclusiveMinimum": 0.1, "exclusiveMaximum": 0.2}),
        json!({"type": "number", "minimum": 1.234, "multipleOf": 0.07}),
        json!({"type": "integer", "exclusiveMinimum": 9007199254740992u64, "maximum": 9007199254740993u64}),
        json!({"type": "string", "pattern": r"^(?=.*[A-Z])(?=.*\d).{8,}$"}),
        json!({"type": "string", "pattern": "^[A-Z]{2}-[0-9]+$", "minLength": 12}),
        json!({"type": "string", "allOf": [{"pattern": "^q-"}, {"pattern": "z$"}, {"pattern": "k"}]}),
        json!({"type": "array", "minItems": 3, "uniqueItems": true, "items": {"enum": [1, 2, 3]}}),
        json!({"type": "object", "minProperties": 2, "propertyNames": {"pattern": "^x[0-9]$"}}),
        json!({"type": "object", "required": ["a"], "dependentRequired": {"a": ["b"]}}),
        json!({"oneOf": [{"type": "integer"}, {"type": "number"}]}),
        json!({"anyOf": [{"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}, {"type": "boolean"}]}),
    ];
    for schema in schemas {
        assert_eq!(
            made(&schema).map(|example| check(&schema, &example.value)),
            Ok(Verdict::Valid),
            "{schema}"
        );
    }
    assert_eq!(argument("n", &json!({"type": "int", "required": true})), Ok(json!(1)));
}

#[test]
fn what_cannot_be_made_is_explained() {
    let many = |items: Value| json!({"type": "array", "minItems": 5000, "items": items});
    let table = [
        (json!({"type": "string", "minLength": 1e9}), "at least 1000000000 characters"),
        (json!({"type": "array", "minItems": 1e9}), "at least 1000000000 items"),
        (many(many(many(json!({})))), "more data or more work"),
        (json!({"type": "string", "pattern": "(a{1000}){1000}"}), "(a{1000}){1000}"),
        (
            json!({"type": "integer", "minimum": 2, "maximum": 1}),
            r#"for "a", no value was found that fits"#,
        ),
        (json!({"$ref": "#"}), "nested without end"),
        (json!({"$ref": "#/gone"}), "nothing there"),
    ];
    for (schema, reason) in table {
        let outcome = argument("a", &schema);
        assert!(
            outcome.as_ref().is_err_and(|error| error.contains(reason)),
            "{schema}: {outcome:?}"
        );
    }
}
