//! The four shapes of request and reply.
//!
//! A model's turn is kept as raw JSON and sent back untouched, which carries every provider's
//! reasoning state without our knowing its form.

mod anthropic;
mod completions;
mod gemini;
mod responses;

use mcpassay_model::eval::{Stop, Usage};
use serde_json::{Value, json};

use crate::{Model, Provider, Tool, ToolOutput};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Value],
    pub tools: &'a [Tool],
    /// The JSON Schema that the answer must follow.
    pub answer_schema: Option<&'a Value>,
}

pub struct Turn {
    /// To append to the conversation.
    pub echo: Vec<Value>,
    pub text: String,
    pub calls: Vec<RawCall>,
    pub stop: Stop,
    pub usage: Usage,
}

pub struct RawCall {
    /// Null if the provider gave none.
    pub id: Value,
    pub name: String,
    /// Not an object if they are malformed.
    pub arguments: Value,
}

pub trait Dialect: Sync {
    fn path(&self, model: &Model) -> Vec<String>;

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}"))))
    }

    fn body(&self, model: &Model, request: Request) -> Value;

    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "content": text})
    }

    /// The messages that answer all the calls of one turn.
    fn results(&self, results: &[(RawCall, ToolOutput)]) -> Vec<Value>;

    /// None if this is no reply in the dialect.
    fn turn(&self, reply: &Value) -> Option<Turn>;
}

pub fn of(provider: Provider) -> &'static dyn Dialect {
    match provider {
        Provider::Anthropic => &anthropic::Messages,
        Provider::OpenAi => &responses::Responses,
        Provider::Gemini => &gemini::GenerateContent,
        Provider::OpenAiCompatible => &completions::Completions,
    }
}

impl RawCall {
    fn new(id: &Value, name: &Value, arguments: &Value) -> Self {
        let arguments = match arguments {
            Value::Null => json!({}),
            Value::String(text) if text.trim().is_empty() => json!({}),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| arguments.clone()),
            other => other.clone(),
        };
        Self { id: id.clone(), name: name.as_str().unwrap_or_default().to_owned(), arguments }
    }
}

/// A tool's name, its description if it has one, and its schema under this key.
fn declaration(tool: &Tool, schema_key: &str) -> Value {
    let mut declaration = json!({"name": tool.name});
    if !tool.description.is_empty() {
        declaration["description"] = tool.description.as_str().into();
    }
    declaration[schema_key] = tool.schema.clone();
    declaration
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn of_type<'v>(list: &'v Value, kind: &'static str) -> impl Iterator<Item = &'v Value> {
    items(list).filter(move |item| item["type"] == kind)
}

fn joined<'v>(texts: impl Iterator<Item = &'v Value>) -> String {
    texts.filter_map(Value::as_str).collect()
}

fn tokens(counts: &[&Value]) -> u64 {
    counts.iter().filter_map(|count| count.as_u64()).fold(0, u64::saturating_add)
}
