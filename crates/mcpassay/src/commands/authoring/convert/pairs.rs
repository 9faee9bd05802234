//! JSON Lines of `{"request": …, "response": …}`, or of bare JSON-RPC messages, as logs have them.

use std::path::Path;
use std::sync::Arc;

use mcpassay_config::FileError;
use mcpassay_model::{Limits, Redactor};
use mcpassay_scenario::recording::{Masker, Party};
use mcpassay_wire::json;
use serde_json::{Value, json};

use super::calls::Calls;

const SHAPE: &str = r#"each line is {"request": {"method": "tools/call", "params": {…}}, "response": {"result": {…}}}"#;
const SERVER_METHODS: [&str; 3] = ["elicitation/create", "sampling/createMessage", "roots/list"];

pub fn are_pairs(path: &Path, text: &str) -> bool {
    let first =
        text.trim_start().lines().next().and_then(|line| serde_json::from_str::<Value>(line).ok());
    path.extension().is_some_and(|extension| extension == "jsonl" || extension == "ndjson")
        || first.is_some_and(|first| first.get("request").or(first.get("jsonrpc")).is_some())
}

pub fn read(path: &Path, text: &str) -> Result<Calls, FileError> {
    let mut redactor = Redactor::default();
    for (name, value) in std::env::vars_os() {
        redactor.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    let mut masker = Masker::new(Arc::new(redactor));
    let mut calls = Calls::default();
    let mut questions = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        let error =
            |within, problem: &str| FileError::at(path, text, start + within, problem).help(SHAPE);
        let parsed = json::parse(line.as_bytes(), &Limits::default());
        let parsed = parsed
            .map_err(|fault| error(fault.offset, &format!("invalid JSON: {}", fault.problem)))?;
        if parsed.cut.is_some() {
            return Err(error(0, "this line is too large, or nested too deeply"));
        }
        let mut line = parsed.value;
        masker.mask_message(&mut line);
        if line.get("jsonrpc").is_some() {
            calls.hear("", sender(&line, &mut questions), &line);
            continue;
        }
        let request = request(&member(&line, "request"))
            .ok_or_else(|| error(0, "this line has no \"request\" with a \"method\""))?;
        if request["method"].as_str().is_some_and(|method| method.starts_with("notifications/")) {
            continue;
        }
        let response = response(member(&line, "response"))
            .ok_or_else(|| error(0, "this line has no \"response\" that is an object"))?;
        calls.hear("", Party::Client, &request);
        calls.hear("", Party::Server, &response);
    }
    Ok(calls)
}

/// Logs often hold a message as a string.
fn member(line: &Value, key: &str) -> Value {
    line[key]
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_else(|| line[key].clone())
}

/// A whole request, or just a tool and its arguments.
fn request(request: &Value) -> Option<Value> {
    if let Some(method) = request["method"].as_str() {
        return Some(json!({"id": "pair", "method": method, "params": request["params"]}));
    }
    let name = request["tool"].as_str().or(request["name"].as_str())?;
    let arguments = request.get("arguments").or(request.get("input"));
    Some(
        json!({"id": "pair", "method": "tools/call", "params": {"name": name, "arguments": arguments}}),
    )
}

/// A whole response, or just its result.
fn response(response: Value) -> Option<Value> {
    let is_whole = response.as_object()?.contains_key("result") || response["error"].is_object();
    let mut response = if is_whole { response } else { json!({"result": response}) };
    response["id"] = "pair".into();
    response.as_object_mut()?.remove("method");
    Some(response)
}

/// A log of bare messages does not say who sent each. `questions` holds the ids of the server's open requests.
fn sender(message: &Value, questions: &mut Vec<Value>) -> Party {
    match message["method"].as_str() {
        Some(method) if SERVER_METHODS.contains(&method) => {
            questions.push(message["id"].clone());
            Party::Server
        }
        Some(_) => Party::Client,
        None if questions.pop_if(|id| *id == message["id"]).is_some() => Party::Client,
        None => Party::Server,
    }
}
