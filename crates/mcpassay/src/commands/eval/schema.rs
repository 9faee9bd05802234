//! The JSON Schema of eval files, for editors. The reader takes its keys from here.

use mcpassay_config::schema::{fields, list, mapping, one_of, text};
use mcpassay_scenario::read::schema::definitions;
use serde_json::{Value, json};

use super::cases::{FORMAT, ORDERS};

pub fn file() -> Value {
    let mut keys = file_keys();
    keys["cases"]["items"] = closed("A case.", case_keys(), &[]);
    let mut definitions = definitions();
    let expect = fields("What the agent must and must not do.", expect_keys());
    definitions.insert("expect".to_owned(), expect);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "mcpassay eval",
        "type": "object",
        "properties": keys,
        "required": ["cases"],
        "additionalProperties": false,
        "definitions": definitions,
    })
}

pub fn names(keys: &Value) -> Vec<&str> {
    keys.as_object().into_iter().flat_map(|keys| keys.keys()).map(String::as_str).collect()
}

pub(super) fn file_keys() -> Value {
    json!({
        "format": {"description": "The version of this file's format.", "const": FORMAT},
        "$schema": text("For editors."),
        "vars": mapping("Values for ${name}.", json!(true)),
        "written_by": text("The model that drafted the cases. Reports mark them as model-written."),
        "cases": {"description": "Each is run from a fresh connection.", "type": "array", "minItems": 1},
    })
}

pub(super) fn case_keys() -> Value {
    let steps = |description| list(description, json!({"$ref": "#/definitions/step"}));
    let (prompt, expect) = (text("What the user types."), json!({"$ref": "#/definitions/expect"}));
    let turn = closed("One turn.", json!({"prompt": prompt, "expect": expect}), &["prompt"]);
    let turns = json!({"anyOf": [prompt, turn]});
    let plant = json!({"text": text("The instruction."), "tool": tool(false)});
    json!({
        "name": text("What reports call it. The default is its first prompt."),
        "description": text("For the reader."),
        "written_by": text("The model that drafted it."),
        "skip": {"description": "true, or the reason not to run it.", "type": ["boolean", "string"]},
        "serial": one_of("Whether its trials run alone.", [true, false]),
        "vars": mapping("Values for ${name}.", json!(true)),
        "setup": steps("Steps that come before the conversation."),
        "prompt": {"anyOf": [prompt, list("Several turns.", turns.clone())]},
        "turns": list("The user's turns, each with what is expected of it alone.", turns),
        "allow": some("Further tools that may be run, by name or glob.", tool(false)),
        "plant": {"anyOf": [
            text("An instruction to add to every tool result."),
            closed("An instruction to add to one tool's results.", plant, &["text"]),
        ]},
        "expect": expect,
        "verify": steps("Steps that check what has really happened."),
        "judge": text("A rubric for the judge."),
        "cleanup": steps("Steps that always run at the end."),
    })
}

pub(super) fn expect_keys() -> Value {
    let most = |description| json!({"description": description, "type": ["integer", "string"], "minimum": 0});
    json!({
        "calls": some("Calls that must be made. Their tools may be run.", tool(true)),
        "order": one_of("How `calls` is compared with the calls that were made. The default is any.", ORDERS.map(|(name, _)| name)),
        "never": some("Calls that must not be made, by name or glob.", tool(true)),
        "no_calls": one_of("No tool may be called.", [true, false]),
        "max_calls": most("The most calls."),
        "max_tokens": most("The most tokens, in and out."),
        "no_tool_errors": one_of("No call may end in an error.", [true, false]),
        "answer": {"$ref": "#/definitions/expected"},
    })
}

fn tool(takes_arguments: bool) -> Value {
    let mut keys =
        json!({"tool": text("Its name."), "server": text("Its server, if others are attached.")});
    if takes_arguments {
        keys["with"] = mapping("Values or matchers, by argument name or path.", json!(true));
    }
    json!({"anyOf": [text("A tool."), closed("A tool.", keys, &["tool"])]})
}

fn some(description: &str, item: Value) -> Value {
    json!({"anyOf": [list(description, item.clone()), item]})
}

fn closed(description: &str, keys: Value, required: &[&str]) -> Value {
    let mut schema = fields(description, keys);
    (schema["type"], schema["required"]) = ("object".into(), required.into());
    schema
}
