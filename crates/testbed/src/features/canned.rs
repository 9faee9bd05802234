//! Tools and their results from a JSON file.
//!
//! The file has `tools`, and by tool name the `results` of valid calls and the `refusals` of invalid ones.
//! A valid call may get one of `errors` instead, and write one of `logs` to stderr before its reply,
//! or one of `late_logs` after it.

use std::io::Write;
use std::time::Duration;

use serde_json::Value;

use super::arguments;
use super::tools::{failure, text};
use crate::error::{Outcome, RpcError};

pub fn read(path: &str) -> Result<Value, String> {
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

pub fn tools(file: &Value) -> &[Value] {
    file["tools"].as_array().map_or(&[], Vec::as_slice)
}

pub fn call(file: &Value, name: &str, given: &Value) -> Outcome {
    let tool = tools(file).iter().find(|tool| tool["name"] == name);
    let tool = tool.ok_or_else(|| RpcError::invalid("unknown-tool", "Unknown tool."))?;
    let (member, usual) = match arguments::check(&tool["inputSchema"], given, "The arguments") {
        Ok(()) => ("results", text("Done.")),
        Err(problem) => ("refusals", failure(problem)),
    };
    if member == "results" {
        let log = |text: &str| drop(std::io::stderr().write_all(text.as_bytes()));
        file["logs"][name].as_str().into_iter().for_each(log);
        if let Some(text) = file["late_logs"][name].as_str().map(str::to_owned) {
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_millis(5)).await;
                log(&text);
            });
        }
        if let Some(message) = file["errors"][name].as_str() {
            return Err(RpcError::new("canned", -32603, message));
        }
    }
    Ok(file[member].get(name).cloned().unwrap_or(usual))
}
