//! The `load` section of the project file. Its values are read only when a load is to be run.

use mcpassay_gates::load::Churn;
use mcpassay_wire::List;
use serde_json::{Value, json};

use super::schema::{fields, list, mapping, one_of, text};
use super::sections::{Loading, Section};
use crate::files::{Fields, FileError, Node};

pub(super) const SECTIONS: &[Section] = &[Section { key: "load", read, schema }];

const KEYS: [&str; 11] = [
    "mix",
    "connections",
    "rate",
    "duration",
    "stages",
    "warm_up",
    "think_time",
    "processes",
    "churn",
    "session_length",
    "thresholds",
];
/// An entry of the mix has exactly one of these.
pub const ACTIONS: [&str; 5] = ["call", "read", "prompt", "list", "scenario"];
const ENTRY_KEYS: [&str; 4] = ["with", "rows", "weight", "name"];
const STAGE_KEYS: [&str; 3] = ["duration", "connections", "rate"];

#[derive(Clone, Debug, Default)]
pub struct LoadSection {
    pub fields: Option<Fields>,
}

/// How the project file names a list.
pub fn list_word(list: List) -> &'static str {
    if list == List::Templates { "resource_templates" } else { list.member() }
}

fn read(loading: &mut Loading, node: &Node) -> Result<(), FileError> {
    let section = node.fields(&KEYS)?;
    for entry in section.items("mix")? {
        entry.fields(&[&ACTIONS[..], &ENTRY_KEYS].concat())?;
    }
    for stage in section.items("stages")? {
        stage.fields(&STAGE_KEYS)?;
    }
    loading.project.load.fields = Some(section);
    Ok(())
}

fn schema() -> Value {
    let number = |description: &str| json!({"description": description, "type": ["number", "string"], "minimum": 0});
    let mut entry = fields(
        "One kind of operation.",
        json!({
            "call": text("A tool to call. It need not be marked read-only."),
            "read": text("The URI of a resource to read."),
            "prompt": text("A prompt to get."),
            "list": one_of("A list whose first page is asked for.", List::ALL.map(list_word)),
            "scenario": text("A scenario file, or a folder of them, to run whole."),
            "with": mapping("The arguments. ${column} is a value from the row.", json!(true)),
            "rows": text("A CSV or JSON Lines file, whose rows are used in turn."),
            "weight": number("Its share of the operations, beside the others' weights. The default is 1."),
            "name": text("What reports and thresholds call it."),
        }),
    );
    entry["oneOf"] = ACTIONS.iter().map(|key| json!({"required": [key]})).collect();
    let mut stage = fields(
        "Moves evenly from the level before to this one.",
        json!({
            "duration": number("How long that takes, such as 30s."),
            "connections": number("The connections in use at its end."),
            "rate": number("The operations a second at its end."),
        }),
    );
    stage["required"] = json!(["duration"]);
    stage["oneOf"] = json!([{"required": ["connections"]}, {"required": ["rate"]}]);
    fields(
        "What `mcpassay load` sends, and what it demands.",
        json!({
            "mix": list("The operations. The default is every tool with working arguments, and the listing.", entry),
            "connections": number("The virtual users. With a rate, the most requests under way at once."),
            "rate": number("Operations a second, whatever the server's speed."),
            "duration": number("How long to measure, such as 30s."),
            "stages": list("A load that changes, in place of duration.", stage),
            "warm_up": number("Load before the measuring begins, such as 5s."),
            "think_time": number("The pause after each operation, such as 1s or 500ms..2s."),
            "processes": number("How many processes of a stdio server share the load."),
            "churn": one_of("Keep opening new sessions, and end the old ones this way.", Churn::WORDS.map(|(word, _)| word)),
            "session_length": number("Under churn, the operations in each session. The default is 1."),
            "thresholds": list("Such as p95<200ms, errors<1%, rps>500 or NAME:p99<1s.", json!({"type": "string"})),
        }),
    )
}
