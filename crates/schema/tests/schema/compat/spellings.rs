//! One meaning, as different generators and their versions write it.

use super::*;

#[test]
fn a_respelling_is_no_change() {
    let mut wrong = Vec::new();
    for (one, other, _) in rows(include_str!("spellings.txt")) {
        for (old, new) in [(&one, &other), (&other, &one)] {
            for flow in [Flow::Input, Flow::Output] {
                let found = compare(old, new, flow);
                wrong.extend(found.first().map(|it| format!("{old}\n{new}\n{flow:?} {it:?}")));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn arguments_are_an_object_whether_or_not_that_is_said() {
    let new = json!({"type": "object", "properties": {}, "required": []});
    assert_eq!(compare(&json!({}), &new, Flow::Input), []);
    assert_eq!(compare(&new, &json!({}), Flow::Input), []);
}

#[test]
fn a_recursive_root_may_move_into_a_definition() {
    let node = |target: &str, name: Value| json!({"type": "object", "properties": {"name": name, "children": {"type": "array", "items": {"$ref": target}}}});
    let old = node("#", json!({"type": "string"}));
    let moved =
        |name| json!({"$ref": "#/$defs/Node", "$defs": {"Node": node("#/$defs/Node", name)}});
    assert_eq!(compare(&old, &moved(json!({"type": "string"})), Flow::Input), []);
    let found = compare(&old, &moved(json!({"type": "string", "maxLength": 3})), Flow::Input);
    assert_eq!((found[0].pointer.as_str(), &found[0].impact), ("/name", &Impact::Breaking));
}
