//! The client's side of the protocol: what we say when a server asks us something.

use mcpassay_model::Revision;
use serde_json::Value;

pub enum Answer {
    Result(Value),
    /// We do not offer that method.
    Unsupported,
    /// Leave the server waiting.
    Silence,
}

pub trait Host: Send + Sync {
    fn capabilities(&self, revision: Revision) -> Value;

    /// Answers a server's request, or one entry of `inputRequests`. Pings never get here.
    fn answer(&self, method: &str, params: &Value) -> Answer;
}
