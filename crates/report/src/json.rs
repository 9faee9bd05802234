//! The run record as JSON, written and read back.

use std::collections::BTreeMap;

use mcpassay_model::text::{kind, one_line, printable_json, shorten, show};
use mcpassay_model::{RECORD_FORMAT, RunRecord};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(crate) fn render(record: &RunRecord) -> String {
    let json = serde_json::to_string_pretty(record).expect("every key of a record is a string");
    format!("{}\n", printable_json(&json))
}

/// Reads what `--format json` wrote. Unknown fields are ignored.
pub fn read_record(text: &str) -> Result<RunRecord, String> {
    if text.trim().is_empty() {
        return Err(no_record("it is empty"));
    }
    // The version comes first: a newer record may have any shape.
    identify(&outline(text).map_err(|error| located("not valid JSON", &error))?)?;
    serde_json::from_str(text).map_err(|error| located("not a valid run record", &error))
}

/// The top of a document, in which each list or object is left empty, so that its size costs nothing.
fn outline(text: &str) -> serde_json::Result<Value> {
    let emptied = |raw: &RawValue| match raw.get().as_bytes().first() {
        Some(b'[') => Ok(json!([])),
        Some(b'{') => Ok(json!({})),
        _ => serde_json::from_str(raw.get()),
    };
    let whole: &RawValue = serde_json::from_str(text)?;
    if !whole.get().starts_with('{') {
        return emptied(whole);
    }
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    members.into_iter().map(|(name, raw)| Ok((name, emptied(raw)?))).collect()
}

fn identify(json: &Value) -> Result<(), String> {
    if !json.is_object() {
        return Err(no_record(&format!("it is {}, not an object", kind(json))));
    }
    let Some(format) = json.get("format") else {
        let is_sarif = json["runs"].is_array() && json["version"].is_string();
        return Err(no_record(if is_sarif { "it is a SARIF log" } else { "it has no \"format\"" }));
    };
    match format.as_u64() {
        Some(number) if number > u64::from(RECORD_FORMAT) => Err(format!(
            "the record has format {number}, and this mcpassay reads format {RECORD_FORMAT}; \
             upgrade mcpassay to read it"
        )),
        None | Some(0) => Err(no_record(&format!("its \"format\" is {}", show(format)))),
        Some(_) if json.get("outcome").is_none() => Err(no_record("it has no \"outcome\"")),
        Some(_) => Ok(()),
    }
}

fn no_record(why: &str) -> String {
    format!("not a run record: {}; a run writes one with --format json", one_line(why))
}

fn located(problem: &str, error: &serde_json::Error) -> String {
    let place = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    // serde quotes the offending value, whatever its length.
    let cause = shorten(message.strip_suffix(&place).unwrap_or(&message), 300);
    format!("{problem}{place}: {}", one_line(&cause))
}
