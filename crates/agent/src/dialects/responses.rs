//! OpenAI's Responses API.

use mcpassay_model::eval::{Stop, Usage};
use serde_json::{Value, json};

use super::{Dialect, RawCall, Request, Turn, declaration, items, joined, of_type, tokens};
use crate::{Model, Tool, ToolOutput};

pub struct Responses;

impl Dialect for Responses {
    fn path(&self, _: &Model) -> Vec<String> {
        vec!["responses".to_owned()]
    }

    fn body(&self, model: &Model, request: Request) -> Value {
        let mut body = json!({
            "model": model.id,
            "instructions": request.system,
            "input": request.messages,
            "store": false,
        });
        let function = |tool: &Tool| {
            let mut function = declaration(tool, "parameters");
            function["type"] = "function".into();
            // Left unsaid, the API may tighten the schema, and optional arguments get filled in.
            function["strict"] = false.into();
            function
        };
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(function).collect();
        }
        if let Some(most) = model.max_output_tokens {
            body["max_output_tokens"] = most.into();
        }
        if let Some(schema) = request.answer_schema {
            body["text"]["format"] =
                json!({"type": "json_schema", "name": "answer", "strict": true, "schema": schema});
        }
        body
    }

    fn results(&self, results: &[(RawCall, ToolOutput)]) -> Vec<Value> {
        let item = |(call, output): &(RawCall, ToolOutput)| {
            let text = output.flagged_words();
            let images = output.images.iter();
            let images =
                images.map(|it| json!({"type": "input_image", "image_url": it.data_url()}));
            let output: Value = if output.images.is_empty() {
                text.into()
            } else {
                [json!({"type": "input_text", "text": text})].into_iter().chain(images).collect()
            };
            json!({"type": "function_call_output", "call_id": call.id, "output": output})
        };
        results.iter().map(item).collect()
    }

    fn turn(&self, reply: &Value) -> Option<Turn> {
        let has_ended = matches!(reply["status"].as_str(), None | Some("completed" | "incomplete"));
        let output = reply.get("output").filter(|output| output.is_array() && has_ended)?;
        let has_final = of_type(output, "message").any(|it| it["phase"] == "final_answer");
        let parts = || {
            let messages = of_type(output, "message");
            let answers = messages.filter(|it| !has_final || it["phase"] != "commentary");
            answers.flat_map(|message| items(&message["content"]))
        };
        let is_rejection = parts().any(|part| part["type"] == "refusal")
            || reply["incomplete_details"]["reason"] == "content_filter";
        let usage = &reply["usage"];
        Some(Turn {
            echo: items(output).cloned().collect(),
            text: joined(parts().map(|part| part.get("refusal").unwrap_or(&part["text"]))),
            calls: of_type(output, "function_call")
                .map(|item| RawCall::new(&item["call_id"], &item["name"], &item["arguments"]))
                .collect(),
            stop: match reply["status"].as_str() {
                _ if is_rejection => Stop::Refused,
                Some("incomplete") => Stop::CutOff,
                _ => Stop::Finished,
            },
            usage: Usage {
                input: tokens(&[&usage["input_tokens"]]),
                cached_input: tokens(&[&usage["input_tokens_details"]["cached_tokens"]]),
                output: tokens(&[&usage["output_tokens"]]),
            },
        })
    }
}
