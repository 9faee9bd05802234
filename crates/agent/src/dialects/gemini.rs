//! Gemini's generateContent.

use mcpassay_model::eval::{Stop, Usage};
use serde_json::{Value, json};

use super::{Dialect, RawCall, Request, Turn, declaration, items, joined, tokens};
use crate::{Image, Model, ToolOutput};

pub struct GenerateContent;

impl Dialect for GenerateContent {
    fn path(&self, model: &Model) -> Vec<String> {
        let id = model.id.strip_prefix("models/").unwrap_or(&model.id);
        vec!["models".to_owned(), format!("{id}:generateContent")]
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("x-goog-api-key", key.to_owned())))
    }

    fn body(&self, model: &Model, request: Request) -> Value {
        let mut body = json!({
            "systemInstruction": {"parts": [{"text": request.system}]},
            "contents": request.messages,
        });
        if !request.tools.is_empty() {
            let functions = request.tools.iter().map(|it| declaration(it, "parametersJsonSchema"));
            body["tools"] = json!([{"functionDeclarations": functions.collect::<Value>()}]);
        }
        if let Some(most) = model.max_output_tokens {
            body["generationConfig"]["maxOutputTokens"] = most.into();
        }
        if let Some(schema) = request.answer_schema {
            body["generationConfig"]["responseMimeType"] = "application/json".into();
            body["generationConfig"]["responseJsonSchema"] = schema.clone();
        }
        body
    }

    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "parts": [{"text": text}]})
    }

    fn results(&self, results: &[(RawCall, ToolOutput)]) -> Vec<Value> {
        let inline =
            |it: &Image| json!({"inlineData": {"mimeType": it.media_type, "data": it.base64}});
        let parts = results.iter().map(|(call, output)| {
            let key = if output.is_error() { "error" } else { "output" };
            let mut response = json!({"name": call.name, "response": {key: output.words()}});
            if !call.id.is_null() {
                response["id"] = call.id.clone();
            }
            if !output.images.is_empty() {
                response["parts"] = output.images.iter().map(inline).collect();
            }
            json!({"functionResponse": response})
        });
        vec![json!({"role": "user", "parts": parts.collect::<Value>()})]
    }

    fn turn(&self, reply: &Value) -> Option<Turn> {
        let candidate = &reply["candidates"][0];
        let stop = match candidate["finishReason"].as_str() {
            _ if reply["promptFeedback"]["blockReason"].is_string() => Stop::Refused,
            _ if !candidate.is_object() => return None,
            None | Some("STOP" | "FINISH_REASON_UNSPECIFIED") => Stop::Finished,
            Some("MAX_TOKENS" | "CONTINUATION") => Stop::CutOff,
            Some("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL") => Stop::Malformed,
            // These are no doing of the model's.
            Some("MISSING_THOUGHT_SIGNATURE" | "OTHER") => return None,
            Some(_) => Stop::Refused,
        };
        let parts = || items(&candidate["content"]["parts"]);
        let usage = &reply["usageMetadata"];
        Some(Turn {
            echo: Vec::from_iter(parts().next().map(|_| candidate["content"].clone())),
            text: joined(parts().filter(|part| part["thought"] != true).map(|part| &part["text"])),
            calls: parts()
                .filter_map(|part| part.get("functionCall"))
                .map(|call| RawCall::new(&call["id"], &call["name"], &call["args"]))
                .collect(),
            stop,
            usage: Usage {
                input: tokens(&[&usage["promptTokenCount"]]),
                cached_input: tokens(&[&usage["cachedContentTokenCount"]]),
                output: tokens(&[&usage["candidatesTokenCount"], &usage["thoughtsTokenCount"]]),
            },
        })
    }
}
