//! mcp-tester's assertions, as our paths and matchers.

use mcpassay_config::{Fields, FileError, Node, yaml_writer};
use mcpassay_model::text::spelling;
use mcpassay_scenario::recording::member_path;
use mcpassay_scenario::write::Step;
use serde_json::{Value, json};

use super::tester::{Conversion, flag, raw, tagged};

const COMPARED: &[&str] = &[
    "path",
    "equals",
    "not_equals",
    "greater_than",
    "greater_than_or_equal",
    "less_than",
    "less_than_or_equal",
    "between",
];
const ASSERTIONS: [(&str, &[&str]); 10] = [
    ("success", &[]),
    ("failure", &[]),
    ("equals", &["path", "value", "ignore_case"]),
    ("contains", &["path", "value", "ignore_case"]),
    ("matches", &["path", "pattern"]),
    ("exists", &["path"]),
    ("not_exists", &["path"]),
    ("array_length", COMPARED),
    ("numeric", COMPARED),
    ("jsonpath", &["expression", "expected"]),
];

/// mcp-tester wraps a tool's reply as `{success, result, parsed, error}`, with the text in `result`.
#[derive(Clone, Copy, PartialEq)]
pub enum Reply {
    Tool,
    Other,
}

/// Our path for one of theirs, such as `parsed.items[0].id`.
pub fn path(reply: Reply, theirs: &str) -> String {
    let is_standard = theirs.starts_with('$');
    let theirs = theirs.strip_prefix("$.").or(theirs.strip_prefix('$')).unwrap_or(theirs);
    let (first, rest) = theirs.split_at(theirs.find(['.', '[']).unwrap_or(theirs.len()));
    let is_of_result = |path: &str| {
        ["content[", "structuredContent", "isError"].iter().any(|member| path.starts_with(member))
    };
    let (base, rest) = match (reply, first) {
        (_, "error") if rest.is_empty() => ("$.text", ""),
        (_, "error") => ("$.error", rest),
        (Reply::Tool, "result" | "") if rest.is_empty() => ("$.text", ""),
        (Reply::Tool, "result") if is_of_result(&rest[1..]) => ("$.result", rest),
        (Reply::Tool, "result" | "parsed") => ("$.json", rest),
        (Reply::Tool, _) if first != "content" && !is_of_result(theirs) => ("$.json", theirs),
        (_, "result") => ("$.result", rest),
        _ => ("$.result", theirs),
    };
    if is_standard || rest.contains(['*', '?']) {
        let dot = if rest.is_empty() || rest.starts_with(['.', '[']) { "" } else { "." };
        return yaml_writer::escape_variables(&format!("{base}{dot}{rest}"));
    }
    let parts = rest.split('.').filter(|part| !part.is_empty());
    parts.fold(base.to_owned(), |path, part| {
        let (key, indexes) = part.split_at(part.find('[').unwrap_or(part.len()));
        let quoted =
            || format!("{path}[{}]", yaml_writer::escape_variables(&Value::from(key).to_string()));
        (if key.is_empty() { path.clone() } else { member_path(&path, key).unwrap_or_else(quoted) })
            + indexes
    })
}

pub fn add(
    conversion: &mut Conversion,
    step: &mut Step,
    reply: Reply,
    assertion: &Node,
) -> Result<(), FileError> {
    let (kind, fields) = tagged(assertion, "assertion", &ASSERTIONS)?;
    if let "success" | "failure" = kind {
        expect(step, "$.is_error", (kind == "failure").into());
        return Ok(());
    }
    let place = fields.require(if kind == "jsonpath" { "expression" } else { "path" })?;
    let theirs = place.text()?;
    let mut operand =
        |key| fields.get(key).map_or(Ok(Value::Null), |value| conversion.value(&value));
    let is_loose = flag(&fields, "ignore_case")? == Some(true);
    let matcher = match kind {
        "equals" | "contains" if is_loose && operand("value")?.is_string() => {
            let pattern = regex::escape(&spelling(&raw(&fields.require("value")?)?));
            json!({"matches": if kind == "equals" { format!("(?i)^{pattern}$") } else { format!("(?i){pattern}") }})
        }
        "equals" => json!({"equals": operand("value")?}),
        "contains" => json!({"contains": spelling(&conversion.value(&fields.require("value")?)?)}),
        "matches" => {
            let pattern = fields.require("pattern")?;
            regex::Regex::new(pattern.text()?)
                .map_err(|_| pattern.error_showing("this is not a valid pattern"))?;
            json!({"matches": yaml_writer::escape_variables(pattern.text()?)})
        }
        "jsonpath" if fields.get("expected").is_some() => json!({"equals": operand("expected")?}),
        "jsonpath" => json!({"exists": true}),
        "exists" => json!({"exists": true, "not": {"type": "null"}}),
        "not_exists" => json!({"exists": false}),
        "array_length" => json!({"type": "array", "length": comparison(assertion, &fields)?}),
        _ => comparison(assertion, &fields)?,
    };
    // Their `success` and `error` stand for what we call `is_error`.
    match (theirs.trim_start_matches("$."), &matcher["equals"], &matcher["exists"]) {
        ("success", Value::Bool(is_success), _) => expect(step, "$.is_error", (!is_success).into()),
        ("success", _, Value::Bool(true)) => {}
        ("success", ..) => {
            return Err(place.error_showing("success can only be compared with true or false"));
        }
        ("error", _, Value::Bool(is_error)) => expect(step, "$.is_error", (*is_error).into()),
        ("error", ..) if matcher == json!({"equals": null}) => {
            expect(step, "$.is_error", false.into())
        }
        ("error", ..) => {
            expect(step, "$.is_error", true.into());
            expect(step, "$.text", matcher);
        }
        _ => {
            let ours = path(reply, theirs);
            serde_json_path::JsonPath::parse(&ours)
                .map_err(|_| place.error_showing("this is not a path that we can convert"))?;
            expect(step, &ours, matcher);
        }
    }
    Ok(())
}

fn comparison(assertion: &Node, fields: &Fields) -> Result<Value, FileError> {
    let number = |node: Node| match raw(&node)? {
        number @ Value::Number(_) => Ok(number),
        _ => Err(node.error_showing(format!("{} must be a number", node.name()))),
    };
    let mut matchers = json!({});
    for (theirs, ours) in COMPARED[1..].iter().zip(["equals", "not", "gt", "gte", "lt", "lte"]) {
        if let Some(bound) = fields.get(theirs) {
            matchers[ours] = number(bound)?;
        }
    }
    if let Some(between) = fields.get("between") {
        let between = between.fields(&["min", "max"])?;
        (matchers["gte"], matchers["lte"]) =
            (number(between.require("min")?)?, number(between.require("max")?)?);
    }
    if matchers == json!({}) {
        return Err(assertion
            .error("this assertion compares with nothing")
            .help(format!("add one of {}", COMPARED[1..].join(", "))));
    }
    Ok(matchers)
}

/// Adds to whatever the step expects at this path already.
fn expect(step: &mut Step, path: &str, matcher: Value) {
    let spelled_out =
        |matcher: Value| if matcher.is_object() { matcher } else { json!({"equals": matcher}) };
    let earlier =
        step.keys.get_mut("expect").and_then(|expect| expect.get_mut(path)).map(Value::take);
    let merged = match (earlier.map(spelled_out), spelled_out(matcher)) {
        (None, matcher) => matcher,
        (Some(Value::Object(mut earlier)), Value::Object(later)) => {
            for (name, operand) in later {
                match earlier.get(&name) {
                    None => drop(earlier.insert(name, operand)),
                    Some(same) if *same == operand => {}
                    Some(_) => {
                        let more = earlier.entry("all_of").or_insert(json!([]));
                        more.as_array_mut()
                            .into_iter()
                            .for_each(|more| more.push(json!({&name: operand})));
                    }
                }
            }
            earlier.into()
        }
        (Some(earlier), _) => earlier,
    };
    let bare = merged.get("equals").filter(|value| {
        !value.is_object()
            && !value.is_array()
            && !value.is_null()
            && merged.as_object().is_some_and(|all| all.len() == 1)
    });
    step.add("expect", path, bare.cloned().unwrap_or(merged));
}
