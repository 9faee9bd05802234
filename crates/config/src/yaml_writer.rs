//! Writing YAML for people to edit, in which a server's words stay words.

use mcpassay_model::text::{is_deceptive, one_line};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use serde_saphyr::{DoubleQuoted, FlowMap, FlowSeq};

/// A list or mapping goes on one line if that ends by this column.
const WIDTH: usize = 100;

/// A mapping, with a line or a block for each member.
pub fn document(value: &Value) -> String {
    write(value, Layout::Block { indent: 0 })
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
    for line in write(&json!({key: value}), Layout::Block { indent }).lines() {
        *text += &format!("{:indent$}{line}\n", "");
    }
}

/// An entry of a list. A mapping is written as a block.
pub fn item(text: &mut String, indent: usize, value: &Value) {
    for (index, line) in write(value, Layout::Block { indent: indent + 2 }).lines().enumerate() {
        *text += &format!("{:indent$}{} {line}\n", "", if index == 0 { '-' } else { ' ' });
    }
}

/// On one line.
pub fn flow(value: &Value) -> String {
    write(value, Layout::Line).trim_end_matches('\n').to_owned()
}

fn write(value: &Value, layout: Layout) -> String {
    let options =
        serde_saphyr::ser_options! { compact_list_indent: false, prefer_block_scalars: false };
    // Writing JSON's values to a string cannot fail.
    let text = serde_saphyr::to_string_with_options(&Styled(value, layout), options);
    let mut escaped = String::new();
    for c in text.unwrap_or_default().chars() {
        if is_invisible(c) && escaped.ends_with(ESCAPED_MARK) {
            escaped.truncate(escaped.len() - ESCAPED_MARK.len());
            escaped += &match u32::from(c) {
                code @ 0x10000.. => format!("\\U{code:08x}"),
                code => format!("\\u{code:04x}"),
            };
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// The library leaves invisible characters as they are. This control code before each makes it quote
/// the text, even in a key, so that [`write`] can put an escape in the place of both.
const MARK: char = '\u{1}';
const ESCAPED_MARK: &str = "\\x01";

/// Whether a reader would miss this character, and the library does not escape it.
fn is_invisible(c: char) -> bool {
    let is_escaped = c.is_control() || "\u{2028}\u{2029}\u{FEFF}\u{FFFE}\u{FFFF}".contains(c);
    (is_deceptive(c) || c == '\u{A0}') && !is_escaped
}

fn marked(text: &str) -> String {
    text.chars().flat_map(|c| is_invisible(c).then_some(MARK).into_iter().chain([c])).collect()
}

#[derive(Clone, Copy)]
enum Layout {
    Line,
    /// Inside a list or mapping that is on one line.
    Inline,
    Block {
        indent: usize,
    },
}

impl Layout {
    /// The layout of an entry of a list, or of the value of a key.
    fn of_part(self, key: Option<&str>, value: &Value) -> Self {
        let Self::Block { indent } = self else { return Self::Inline };
        // Each path of an `expect` gets a line of its own, for a failure to point at.
        let is_table = key == Some("expect") && value.as_object().is_some_and(|it| it.len() > 1);
        let fits = indent + key.map_or(0, str::len) + 2 + flow(value).len() <= WIDTH;
        if fits && !is_table { Self::Line } else { Self::Block { indent: indent + 2 } }
    }
}

struct Styled<'a>(&'a Value, Layout);

impl Serialize for Styled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(value, layout), inline) = (self, Self(self.0, Layout::Inline));
        match (value, layout) {
            (Value::Array(_), Layout::Line) => FlowSeq(inline).serialize(serializer),
            (Value::Object(_), Layout::Line) => FlowMap(inline).serialize(serializer),
            (Value::Array(items), _) => {
                serializer.collect_seq(items.iter().map(|it| Styled(it, layout.of_part(None, it))))
            }
            (Value::Object(members), _) => serializer.collect_map(
                members
                    .iter()
                    .map(|(key, it)| (marked(key), Styled(it, layout.of_part(Some(key), it)))),
            ),
            // In quotes, a variable may be moved into `{ }`, and nothing is taken for a number.
            (Value::String(text), _)
                if text.contains("${") || text.starts_with(char::is_numeric) =>
            {
                DoubleQuoted(marked(text)).serialize(serializer)
            }
            (Value::String(text), _) => serializer.serialize_str(&marked(text)),
            _ => value.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::parse_yaml;

    #[test]
    fn short_values_take_one_line_and_long_ones_a_block() {
        let long = "word ".repeat(20) + "end";
        let step = json!({
            "call": "get_order",
            "with": {"id": "${id}", "tags": ["no", "a\u{202e}b"]},
            "expect": {"$.text": long, "$.json.items[0]": {"a": null}},
            "list": [{"a": long, "b": []}, 1.5],
        });
        let mut text = String::new();
        item(&mut text, 2, &step);
        let expected = format!(
            r#"  - call: get_order
    with: {{id: "${{id}}", tags: ["no", "a\u202eb"]}}
    expect:
      $.text: {long}
      "$.json.items[0]": {{a: null}}
    list:
      - a: {long}
        b: []
      - 1.5
"#
        );
        assert_eq!(text, expected);
    }

    fn text() -> impl Strategy<Value = String> {
        prop_oneof![
            "[-+.0-9exo_:]{0,5}",
            "[ -~]{0,6}",
            "(\\\\x01|[a\\\\ :#?,\u{1}\n\t\u{85}\u{A0}\u{202e}\u{2028}\u{3000}\u{FEFF}\u{E0041}]){0,6}",
            "<<|~|null|No|---|\\.inf|[a ]{120}|k{1100}",
            any::<String>(),
        ]
    }

    fn value() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            4 => text().prop_map(Value::from),
            1 => any::<Option<i64>>().prop_map(Value::from),
            1 => any::<f64>().prop_map(Value::from),
        ];
        scalar.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn every_value_reads_back_and_hides_nothing(key in text(), value in value()) {
            let mut text = document(&json!({"document": value})) + "member:\n";
            member(&mut text, 2, &key, &value);
            text += "item:\n";
            item(&mut text, 2, &value);
            text += &format!("flow: {}\n", flow(&value));
            prop_assert!(!text.contains(|c| c != '\n' && is_deceptive(c)), "{text}");
            let read = parse_yaml(Path::new("a.yaml"), &text).and_then(|root| root.literal());
            let expected =
                json!({"document": value, "member": {key: value}, "item": [value], "flow": value});
            prop_assert_eq!(read.map_err(|error| error.to_string()), Ok(expected), "{}", text);
        }
    }
}
