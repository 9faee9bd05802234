//! Anthropic's Messages API.

use mcpassay_model::eval::{Stop, Usage};
use serde_json::{Value, json};

use super::{Dialect, RawCall, Request, Turn, declaration, items, joined, of_type, tokens};
use crate::{Model, ToolOutput};

const VERSION: &str = "2026-10-21";
/// This API alone demands a figure, and thinking counts against it.
const DEFAULT_OUTPUT_TOKENS: u64 = 8192;

pub struct Messages;

impl Dialect for Messages {
    fn path(&self, _: &Model) -> Vec<String> {
        vec!["messages".to_owned()]
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let mut headers = vec![("anthropic-version", VERSION.to_owned())];
        if let Some(key) = key {
            // Some gateways read only the older header.
            headers.extend([("authorization", format!("Bearer {key}")), ("x-api-key", key.into())]);
        }
        headers
    }

    fn body(&self, model: &Model, request: Request) -> Value {
        let mut body = json!({
            "model": model.id,
            "max_tokens": model.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS),
            "system": request.system,
            "messages": request.messages,
        });
        if !request.tools.is_empty() {
            body["tools"] =
                request.tools.iter().map(|tool| declaration(tool, "input_schema")).collect();
        }
        if let Some(schema) = request.answer_schema {
            body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
        }
        body
    }

    fn results(&self, results: &[(RawCall, ToolOutput)]) -> Vec<Value> {
        let blocks = results.iter().map(|(call, output)| {
            let mut content = vec![json!({"type": "text", "text": output.words()})];
            // An error may hold nothing but text.
            content.extend(output.images.iter().filter(|_| !output.is_error()).map(|image| {
                let source =
                    json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
                json!({"type": "image", "source": source})
            }));
            json!({
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": content,
                "is_error": output.is_error(),
            })
        });
        vec![json!({"role": "user", "content": blocks.collect::<Value>()})]
    }

    fn turn(&self, reply: &Value) -> Option<Turn> {
        let content = reply.get("content").filter(|content| content.is_array())?;
        let usage = &reply["usage"];
        let cached = &usage["cache_read_input_tokens"];
        let message = || json!({"role": "assistant", "content": content});
        Some(Turn {
            echo: Vec::from_iter(items(content).next().map(|_| message())),
            text: joined(of_type(content, "text").map(|block| &block["text"])),
            calls: of_type(content, "tool_use")
                .map(|block| RawCall::new(&block["id"], &block["name"], &block["input"]))
                .collect(),
            stop: match reply["stop_reason"].as_str() {
                Some("max_tokens" | "model_context_window_exceeded") => Stop::CutOff,
                Some("refusal") => Stop::Refused,
                Some("pause_turn") => Stop::Paused,
                Some("schema_enforcement_failed") => Stop::Malformed,
                _ => Stop::Finished,
            },
            usage: Usage {
                input: tokens(&[
                    &usage["input_tokens"],
                    &usage["cache_creation_input_tokens"],
                    cached,
                ]),
                cached_input: tokens(&[cached]),
                output: tokens(&[&usage["output_tokens"]]),
            },
        })
    }
}
