//! What providers demand of a conversation, and no SDK type can check.

use serde_json::Value;

use super::shapes::{Api, signature};

/// How many turns of the model's the conversation holds. Each must have its reasoning state, and
/// each call its result, in order.
pub fn earlier_turns(api: Api, body: &Value) -> Result<usize, String> {
    let (list, state_key) = match api {
        Api::Messages => ("messages", "signature"),
        Api::Responses => ("input", "encrypted_content"),
        Api::Completions => ("messages", "reasoning_content"),
        Api::Gemini => ("contents", "thoughtSignature"),
    };
    let mut objects = Vec::new();
    collect(&body[list], &mut objects);
    let states: Vec<_> = objects.iter().filter_map(|it| it[state_key].as_str()).collect();
    let (calls, results): (Vec<_>, Vec<_>) = (
        objects.iter().filter_map(|it| call_id(it)).collect(),
        objects.iter().filter_map(|it| result_id(it)).collect(),
    );
    if calls != results {
        return Err(format!("the calls are {calls:?}, but the results are for {results:?}"));
    }
    let has_state = |id: &&str| {
        let turn = id.split('_').nth(1).and_then(|turn| turn.parse().ok());
        turn.is_some_and(|turn| states.get(turn) == Some(&signature(turn).as_str()))
    };
    if !calls.iter().all(has_state) {
        return Err("a turn came back without its reasoning state".to_owned());
    }
    Ok(states.len())
}

fn call_id(object: &Value) -> Option<&str> {
    match object["type"].as_str() {
        Some("tool_use" | "function") => object["id"].as_str(),
        Some("function_call") => object["call_id"].as_str(),
        _ => object["functionCall"]["id"].as_str(),
    }
}

fn result_id(object: &Value) -> Option<&str> {
    match object["type"].as_str() {
        Some("tool_result") => object["tool_use_id"].as_str(),
        Some("function_call_output") => object["call_id"].as_str(),
        _ => object["tool_call_id"].as_str().or(object["functionResponse"]["id"].as_str()),
    }
}

fn collect<'v>(value: &'v Value, objects: &mut Vec<&'v Value>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, objects)),
        Value::Object(members) => {
            objects.push(value);
            members.values().for_each(|member| collect(member, objects));
        }
        _ => {}
    }
}
