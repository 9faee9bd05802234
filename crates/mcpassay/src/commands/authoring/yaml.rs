//! Writing YAML for people to edit, in which a server's words stay words.

use std::fmt::Write;

use mcpassay_model::text::{is_deceptive, one_line};
use serde_json::Value;

/// A list or mapping goes on one line if that ends by this column.
const WIDTH: usize = 100;
/// Some YAML reader takes each of these for something other than text.
const RESERVED: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

/// A mapping, with a line or a block for each member.
pub fn document(value: &Value) -> String {
    let mut text = String::new();
    for (key, value) in value.as_object().into_iter().flatten() {
        member(&mut text, 0, key, value);
    }
    text
}

/// The same value, with each `${` written so that it is not taken for a variable.
pub fn literal(value: &Value) -> Value {
    map_text(value, &escape_variables)
}

pub fn escape_variables(text: &str) -> String {
    text.replace("${", "$${")
}

/// Changes every string and every key.
pub fn map_text(value: &Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_text(item, change)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (change(key), map_text(member, change))).collect()
        }
        other => other.clone(),
    }
}

pub fn comment(indent: usize, words: &str) -> String {
    format!("{:indent$}# {}\n", "", one_line(words))
}

pub fn member(text: &mut String, indent: usize, key: &str, value: &Value) {
    let key = string(key);
    let line = format!("{:indent$}{key}: {}", "", flow(value));
    // Each path of an `expect` gets a line of its own, for a failure to point at.
    let is_table = key == "expect" && value.as_object().is_some_and(|paths| paths.len() > 1);
    if !is_table && fits(&line, value) {
        let _ = writeln!(text, "{line}");
    } else {
        let _ = writeln!(text, "{:indent$}{key}:", "");
        block(text, indent + 2, value);
    }
}

/// An entry of a list. A mapping is written as a block.
pub fn item(text: &mut String, indent: usize, value: &Value) {
    let start = text.len();
    if is_filled(value) {
        block(text, indent + 2, value);
        text.replace_range(start + indent..start + indent + 1, "-");
    } else {
        let _ = writeln!(text, "{:indent$}- {}", "", flow(value));
    }
}

fn block(text: &mut String, indent: usize, value: &Value) {
    for (key, value) in value.as_object().into_iter().flatten() {
        member(text, indent, key, value);
    }
    for value in value.as_array().into_iter().flatten() {
        let line = format!("{:indent$}- {}", "", flow(value));
        if fits(&line, value) {
            let _ = writeln!(text, "{line}");
        } else {
            item(text, indent, value);
        }
    }
}

fn fits(line: &str, value: &Value) -> bool {
    line.len() <= WIDTH || !is_filled(value)
}

fn is_filled(value: &Value) -> bool {
    value.get(0).is_some() || value.as_object().is_some_and(|members| !members.is_empty())
}

/// On one line.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Object(members) if !members.is_empty() => {
            let members =
                members.iter().map(|(key, member)| format!("{}: {}", string(key), flow(member)));
            format!("{{ {} }}", members.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Without quotes only where no reader could take it for anything else.
fn string(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || "_/$".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./$ ".contains(c))
        && !text.ends_with(' ')
        && !RESERVED.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\t' | '\r' => quoted.extend(c.escape_default()),
            '\u{10000}'.. if is_deceptive(c) => drop(write!(quoted, "\\U{:08x}", u32::from(c))),
            _ if is_deceptive(c) => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
