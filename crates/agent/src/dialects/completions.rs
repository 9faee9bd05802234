//! Chat Completions, as Ollama, llama.cpp, vLLM, OpenRouter and others serve it.

use mcpassay_model::eval::{Stop, Usage};
use serde_json::{Value, json};

use super::{Dialect, RawCall, Request, Turn, declaration, items, joined, of_type, tokens};
use crate::{Model, Tool, ToolOutput};

pub struct Completions;

impl Dialect for Completions {
    fn path(&self, _: &Model) -> Vec<String> {
        vec!["chat".to_owned(), "completions".to_owned()]
    }

    fn body(&self, model: &Model, request: Request) -> Value {
        let system = json!({"role": "system", "content": request.system});
        let messages: Vec<_> = [&system].into_iter().chain(request.messages).collect();
        let mut body = json!({"model": model.id, "messages": messages});
        let function =
            |tool: &Tool| json!({"type": "function", "function": declaration(tool, "parameters")});
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(function).collect();
        }
        if let Some(most) = model.max_output_tokens {
            // OpenAI's reasoning models reject the older name, and some other servers know no other.
            let host = model.base_url.as_ref().and_then(|url| url.host_str());
            let is_openai = host.is_some_and(|host| host.contains(".openai."));
            body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = most.into();
        }
        if let Some(schema) = request.answer_schema {
            let format = json!({"name": "answer", "strict": true, "schema": schema});
            body["response_format"] = json!({"type": "json_schema", "json_schema": format});
        }
        body
    }

    fn results(&self, results: &[(RawCall, ToolOutput)]) -> Vec<Value> {
        let (mut messages, mut pictures) = (Vec::new(), Vec::new());
        for (call, output) in results {
            let content = output.flagged_words();
            messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": content}));
            for image in &output.images {
                pictures.extend([
                    json!({"type": "text", "text": format!("{} returned this image:", call.name)}),
                    json!({"type": "image_url", "image_url": {"url": image.data_url()}}),
                ]);
            }
        }
        // A tool's message holds only text.
        if !pictures.is_empty() {
            messages.push(json!({"role": "user", "content": pictures}));
        }
        messages
    }

    fn turn(&self, reply: &Value) -> Option<Turn> {
        let choice = Some(&reply["choices"][0]).filter(|it| it["finish_reason"] != "error")?;
        let message = choice.get("message").filter(|message| message.is_object())?;
        let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
        let parts = of_type(&message["content"], "text").map(|part| &part["text"]);
        let call = |call: &Value| {
            RawCall::new(&call["id"], &call["function"]["name"], &call["function"]["arguments"])
        };
        let usage = &reply["usage"];
        Some(Turn {
            echo: vec![message.clone()],
            text: joined([&message["content"], &message["refusal"]].into_iter().chain(parts)),
            calls: items(&message["tool_calls"]).map(call).collect(),
            stop: match choice["finish_reason"].as_str() {
                _ if refusal.is_some() => Stop::Refused,
                Some("content_filter") => Stop::Refused,
                Some("length") => Stop::CutOff,
                _ => Stop::Finished,
            },
            usage: Usage {
                input: tokens(&[&usage["prompt_tokens"]]),
                cached_input: tokens(&[&usage["prompt_tokens_details"]["cached_tokens"]]),
                output: tokens(&[&usage["completion_tokens"]]),
            },
        })
    }
}
