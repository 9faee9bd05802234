//! Walking the strings of a JSON value.

use std::fmt::Write;

use serde_json::Value;

/// No keyword is as long, so a key of this length is someone's own words.
const TELLING_KEY: usize = 18;

/// Calls `take` with the pointer and text of each string, and of each key that could say something.
pub fn each_string<'a>(value: &'a Value, take: &mut dyn FnMut(&str, &'a str)) {
    descend(value, &mut String::new(), take);
}

fn descend<'a>(value: &'a Value, pointer: &mut String, take: &mut dyn FnMut(&str, &'a str)) {
    let length = pointer.len();
    match value {
        Value::String(text) => take(pointer, text),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let _ = write!(pointer, "/{index}");
                descend(item, pointer, take);
                pointer.truncate(length);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                pointer.push('/');
                if key.contains(['/', '~']) {
                    *pointer += &key.replace('~', "~0").replace('/', "~1");
                } else {
                    *pointer += key;
                }
                if key.len() >= TELLING_KEY && key != "additionalProperties" || !key.is_ascii() {
                    take(pointer, key);
                }
                descend(member, pointer, take);
                pointer.truncate(length);
            }
        }
        _ => {}
    }
}
