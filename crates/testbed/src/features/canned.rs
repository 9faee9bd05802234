//! Tools and their results from a JSON file.
//!
//! The file has `tools`, and by tool name the `results` of valid calls and the `refusals` of invalid ones.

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
    Ok(file[member].get(name).cloned().unwrap_or(usual))
}
