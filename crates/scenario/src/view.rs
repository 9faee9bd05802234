//! The one view of a reply that a step's paths are applied to. It is the same in every revision.

use mcpassay_model::Limits;
use mcpassay_wire::{Exchange, json};
use serde_json::{Map, Value};

/// The members of the view of a request.
pub const MEMBERS: [&str; 12] = [
    "result",
    "error",
    "text",
    "json",
    "is_error",
    "ms",
    "notifications",
    "progress",
    "logs",
    "asked",
    "task",
    "cancelled",
];

/// `result` or `error` as sent, with `text`, `json` and `is_error`. Empty if there was no reply.
pub fn of_exchange(exchange: &Exchange) -> Value {
    match (exchange.result(), exchange.error()) {
        (Some(result), _) => of_result(result),
        (None, Some(error)) => {
            let text = error.get("message").filter(|message| message.is_string());
            let members =
                [("error", Some(error)), ("text", text), ("is_error", Some(&Value::Bool(true)))];
            members.into_iter().filter_map(|(key, value)| Some((key, value?.clone()))).collect()
        }
        (None, None) => Map::new().into(),
    }
}

pub fn of_result(result: &Value) -> Value {
    let text = text_of(result);
    let json = result.get("structuredContent").cloned().or_else(|| parsed(&text));
    let mut view = Map::new();
    view.insert("result".to_owned(), result.clone());
    view.insert("text".to_owned(), text.into());
    view.extend(json.map(|json| ("json".to_owned(), json)));
    // A server that writes "true" or 1 means an error too.
    let is_error = result.get("isError").is_some_and(|flag| !flag.is_null() && *flag != false);
    view.insert("is_error".to_owned(), is_error.into());
    view.into()
}

/// None for text that is not JSON, or that would take too much memory as JSON.
pub fn parsed(text: &str) -> Option<Value> {
    let parsed = json::parse(text.as_bytes(), &Limits::default()).ok()?;
    parsed.cut.is_none().then_some(parsed.value)
}

/// The text of a tool's result, a resource's contents or a prompt's messages.
pub fn text_of(result: &Value) -> String {
    let items = |key| result[key].as_array().into_iter().flatten();
    let blocks = items("content").chain(items("messages").map(|message| &message["content"]));
    let blocks = blocks.filter(|block| block["type"] == "text").chain(items("contents"));
    blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

/// Where in the server's message the value at this pointer into the view came from.
pub fn pointer_in_message(pointer: &str, exchange: &Exchange) -> String {
    let result = exchange.result().unwrap_or(&Value::Null);
    let (member, rest) = pointer
        .split_at(pointer[pointer.len().min(1)..].find('/').map_or(pointer.len(), |at| at + 1));
    match member {
        "/result" | "/error" => pointer.to_owned(),
        "/json" if result.get("structuredContent").is_some() => {
            format!("/result/structuredContent{rest}")
        }
        "/is_error" => "/result/isError".to_owned(),
        _ => String::new(),
    }
}
