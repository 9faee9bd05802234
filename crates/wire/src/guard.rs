//! The check that every `tools/call` passes before it is sent.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;

use crate::{Client, Outgoing};

/// Decides on every `tools/call` to one server, whatever code built the message.
pub trait CallGuard: Send + Sync {
    /// Hears each listing of the server's tools.
    fn tools_listed(&self, tools: &[Value], is_complete: bool);

    /// Gives the reason if a call with these `params` may not be sent.
    fn check(&self, params: &Value, permit: Option<&Permit>) -> Result<(), String>;
}

/// Evidence for a guard that a call is wanted. A guard accepts only its own private type here, so
/// no other code can make one that counts.
#[derive(Clone, Debug)]
pub struct Permit(pub Arc<dyn Any + Send + Sync>);

impl Client {
    /// Asks the guard about every tool call in a message, which may be a batch.
    pub(crate) fn check_calls(&self, outgoing: &Outgoing) -> Result<(), String> {
        let single = std::slice::from_ref(&outgoing.json);
        let messages = outgoing.json.as_array().map_or(single, Vec::as_slice);
        messages.iter().filter(|message| message["method"] == "tools/call").try_for_each(|call| {
            self.0.options.guard.check(&call["params"], outgoing.permit.as_ref())
        })
    }
}
