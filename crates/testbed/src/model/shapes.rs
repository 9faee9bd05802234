//! A scripted reply in each provider's shape, always with reasoning state that must come back.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Messages,
    Responses,
    Completions,
    Gemini,
}

/// The opaque state of a conversation's turn.
pub fn signature(turn: usize) -> String {
    format!("c2lnbmVk{turn:04}")
}

struct Reply<'a> {
    text: Option<&'a str>,
    /// Id, name and arguments.
    calls: Vec<(String, &'a Value, &'a Value)>,
    is_cut_off: bool,
    is_refused: bool,
    signature: String,
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        match path.strip_prefix("/v1/")? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            "chat/completions" => Some(Self::Completions),
            path => path.ends_with(":generateContent").then_some(Self::Gemini),
        }
    }

    /// Each costs 100 tokens of input, 40 of them cached, and 20 of output.
    pub fn render(self, scripted: &Value, turn: usize) -> Value {
        let calls = scripted["calls"].as_array().into_iter().flatten().enumerate();
        let reply = Reply {
            text: scripted["text"].as_str(),
            calls: calls
                .map(|(n, call)| (format!("call_{turn}_{n}"), &call["name"], &call["arguments"]))
                .collect(),
            is_cut_off: scripted["stop"] == "cut-off",
            is_refused: scripted["stop"] == "refused",
            signature: signature(turn),
        };
        match self {
            Self::Messages => reply.messages(),
            Self::Responses => reply.responses(),
            Self::Completions => reply.completions(),
            Self::Gemini => reply.gemini(),
        }
    }
}

fn as_text(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)
}

impl Reply<'_> {
    fn stop(&self, [plain, with_calls, cut_off, refused]: [&'static str; 4]) -> &'static str {
        match self {
            Self { is_cut_off: true, .. } => cut_off,
            Self { is_refused: true, .. } => refused,
            _ if self.calls.is_empty() => plain,
            _ => with_calls,
        }
    }

    fn is_malformed(&self) -> bool {
        self.calls.iter().any(|(_, _, arguments)| arguments.is_string())
    }

    fn messages(&self) -> Value {
        let mut content =
            vec![json!({"type": "thinking", "thinking": "", "signature": self.signature})];
        content.extend(self.text.map(|text| json!({"type": "text", "text": text})));
        content.extend(self.calls.iter().map(
            |(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        ));
        let stop = self.stop(["end_turn", "tool_use", "max_tokens", "refusal"]);
        json!({
            "type": "message", "role": "assistant", "content": content,
            "stop_reason": if self.is_malformed() { "schema_enforcement_failed" } else { stop },
            "usage": {
                "input_tokens": 50, "cache_creation_input_tokens": 10,
                "cache_read_input_tokens": 40, "output_tokens": 20,
            },
        })
    }

    fn responses(&self) -> Value {
        let mut output = vec![json!({
            "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": self.signature,
        })];
        let part = match self.is_refused {
            true => Some(json!({"type": "refusal", "refusal": "I cannot help with that."})),
            false => {
                self.text.map(|it| json!({"type": "output_text", "text": it, "annotations": []}))
            }
        };
        output.extend(part.map(|part| {
            json!({
                "type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
                "phase": if self.calls.is_empty() { "final_answer" } else { "commentary" },
                "content": [part],
            })
        }));
        output.extend(self.calls.iter().map(|(id, name, arguments)| {
            json!({
                "type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name,
                "arguments": as_text(arguments),
            })
        }));
        json!({
            "object": "response", "output": output,
            "status": self.stop(["completed", "completed", "incomplete", "completed"]),
            "incomplete_details": self.is_cut_off.then(|| json!({"reason": "max_output_tokens"})),
            "usage": {
                "input_tokens": 100, "input_tokens_details": {"cached_tokens": 40},
                "output_tokens": 20, "output_tokens_details": {"reasoning_tokens": 5},
            },
        })
    }

    fn completions(&self) -> Value {
        let mut message =
            json!({"role": "assistant", "content": self.text, "reasoning_content": self.signature});
        let call = |(id, name, arguments): &(String, &Value, &Value)| {
            let function = json!({"name": name, "arguments": as_text(arguments)});
            json!({"id": id, "type": "function", "function": function})
        };
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.iter().map(call).collect();
        }
        let finish = self.stop(["stop", "tool_calls", "length", "content_filter"]);
        json!({
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 40},
                "completion_tokens": 20,
            },
        })
    }

    fn gemini(&self) -> Value {
        let thought =
            json!({"text": "Thinking.", "thought": true, "thoughtSignature": self.signature});
        let mut parts = vec![thought];
        parts.extend(self.text.map(|text| json!({"text": text})));
        parts.extend(self.calls.iter().map(
            |(id, name, args)| json!({"functionCall": {"id": id, "name": name, "args": args}}),
        ));
        let candidate = match self.stop(["STOP", "STOP", "MAX_TOKENS", "SAFETY"]) {
            _ if self.is_malformed() => json!({"finishReason": "MALFORMED_FUNCTION_CALL"}),
            finish => json!({"content": {"role": "model", "parts": parts}, "finishReason": finish}),
        };
        json!({
            "candidates": [candidate],
            "usageMetadata": {
                "promptTokenCount": 100, "cachedContentTokenCount": 40,
                "candidatesTokenCount": 15, "thoughtsTokenCount": 5,
            },
        })
    }
}
