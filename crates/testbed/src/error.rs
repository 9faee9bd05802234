//! JSON-RPC errors.

use serde_json::{Value, json};

pub type Outcome = Result<Value, RpcError>;

#[derive(Clone, Debug)]
pub struct RpcError {
    /// Names the cause, so that a fault can alter this error and no other.
    pub kind: &'static str,
    pub code: i64,
    pub message: String,
    pub data: Option<Box<Value>>,
}

impl RpcError {
    pub fn new(kind: &'static str, code: i64, message: impl Into<String>) -> Self {
        Self { kind, code, message: message.into(), data: None }
    }

    pub fn invalid(kind: &'static str, message: impl Into<String>) -> Self {
        Self::new(kind, -32602, message)
    }

    pub fn internal(kind: &'static str) -> Self {
        Self::new(kind, -32603, "The order store is unavailable.")
    }

    pub fn unknown_method(kind: &'static str) -> Self {
        Self::new(kind, -32601, "Method not found.")
    }

    pub fn missing_capability(kind: &'static str, required: Value) -> Self {
        Self::new(kind, -32021, "The client lacks a capability that this request needs.")
            .with(json!({"requiredCapabilities": required}))
    }

    pub fn with(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    /// The HTTP status that 2026-07-28 ties to this error.
    pub fn modern_status(&self) -> u16 {
        match self.code {
            -32601 => 404,
            -32022..=-32020 => 400,
            _ if self.kind == "missing-meta" => 400,
            _ => 200,
        }
    }

    pub fn to_json(&self) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(data) = &self.data {
            error["data"] = Value::clone(data);
        }
        error
    }
}
