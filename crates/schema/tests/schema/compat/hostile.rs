//! Schemas that are made to cost work. Each comparison ends, and none calls a loss compatible.

use serde_json::Map;

use super::*;

/// Each level refers twice to the next, in the way that `level` writes.
fn bomb(level: fn(Value) -> Value, leaf: Value) -> Value {
    let next = |at: usize| json!({"$ref": format!("#/$defs/d{}", at + 1)});
    let mut levels: Map<_, _> = (0..40).map(|at| (format!("d{at}"), level(next(at)))).collect();
    levels.insert("d40".to_owned(), leaf);
    around(&json!({"$ref": "#/$defs/d0", "$defs": levels}))
}

#[test]
fn bombs_of_references_are_decided() {
    let levels: [fn(Value) -> Value; 3] = [
        |next| json!({"allOf": [next, next]}),
        |next| json!({"anyOf": [next, next]}),
        |next| json!({"type": "object", "properties": {"a": next, "b": next}}),
    ];
    for level in levels {
        let [wide, narrow] = ["number", "integer"].map(|name| bomb(level, json!({"type": name})));
        assert!(is_compatible(&compare(&narrow, &wide, Flow::Input)));
        let found = compare(&wide, &narrow, Flow::Input);
        assert!(found.len() <= 8 && found[0].impact == Impact::Breaking, "{found:?}");
    }
}

#[test]
fn unions_that_multiply_are_undecided_unless_they_are_unchanged() {
    let schema = |limit: u32, other: &str| {
        let either =
            |at| json!({"anyOf": [{"required": [format!("a{at}")]}, {"maxProperties": limit}]});
        let all = Vec::from_iter((0..40).map(either));
        json!({"properties": {"x": {"allOf": all}, "y": {"type": other}}})
    };
    assert!(is_compatible(&compare(&schema(5, "integer"), &schema(5, "number"), Flow::Input)));
    let found = compare(&schema(5, "integer"), &schema(4, "integer"), Flow::Input);
    assert_eq!((found.len(), &found[0].impact), (1, &Impact::Undecided));
}

#[test]
fn a_change_among_definitions_that_all_refer_to_each_other_is_found() {
    let web = |prefix: &str, last: &str| {
        let link = |at| (format!("p{at}"), json!({"$ref": format!("#/$defs/{prefix}{at}")}));
        let node = |at| {
            let mut properties: Map<_, _> = (0..20).map(link).collect();
            properties.insert(
                "value".to_owned(),
                json!({"type": if at == 19 { last } else { "number" }}),
            );
            (format!("{prefix}{at}"), json!({"type": "object", "properties": properties}))
        };
        json!({"$ref": format!("#/$defs/{prefix}0"), "$defs": Map::from_iter((0..20).map(node))})
    };
    assert_eq!(compare(&web("a", "number"), &web("b", "number"), Flow::Input), []);
    let (old, new) = (web("a", "number"), web("b", "integer"));
    let found = compare(&old, &new, Flow::Input);
    assert!(found.len() <= 8 && found[0].example.is_some(), "{found:?}");
    assert_examples_hold(&old, &new, Flow::Input, &found);
}

#[test]
fn endless_and_very_deep_schemas_are_undecided() {
    let endless = around(&json!({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}}));
    assert_eq!(compare(&around(&json!({})), &endless, Flow::Input)[0].impact, Impact::Undecided);

    let chain = |leaf: &str| {
        let link = |at: usize| {
            (format!("d{at}"), json!({"items": {"$ref": format!("#/$defs/d{}", at + 1)}}))
        };
        let mut levels: Map<_, _> = (0..3000).map(link).collect();
        levels.insert("d3000".to_owned(), json!({"type": leaf}));
        around(&json!({"$ref": "#/$defs/d0", "$defs": levels}))
    };
    assert_eq!(
        compare(&chain("number"), &chain("integer"), Flow::Input)[0].impact,
        Impact::Undecided
    );
}

#[test]
fn wide_unions_and_long_lists_are_decided() {
    let tagged =
        |at| json!({"type": "object", "properties": {"k": {"const": at}}, "required": ["k"]});
    let union = |count: u32| around(&json!({"oneOf": Vec::from_iter((0..count).map(tagged))}));
    let list =
        |count: u32| around(&json!({"enum": Vec::from_iter((0..count).map(|it| it.to_string()))}));
    for (more, fewer) in [(union(100), union(99)), (list(20_000), list(19_999))] {
        assert!(is_compatible(&compare(&fewer, &more, Flow::Input)));
        let found = compare(&more, &fewer, Flow::Input);
        assert!(found.len() == 1 && found[0].example.is_some(), "{found:?}");
    }
}
