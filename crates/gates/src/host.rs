//! What we answer when a server asks for input, a model's words or our roots.

use std::sync::Arc;

use mcpassay_model::{Revision, revision};
use mcpassay_wire::{Answer, Host};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

#[derive(Clone)]
pub struct StandInHost {
    pub sandbox: Arc<Sandbox>,
    /// Accepting a form can be taken as consent, so only a read-only tool's forms are accepted.
    pub accepts_forms: bool,
    /// Whether our folder is offered as a root. Some servers then forget their own folders.
    pub offers_root: bool,
}

impl StandInHost {
    fn fill_in(&self, params: &Value) -> Value {
        let is_form = params.get("mode").is_none_or(|mode| mode == "form");
        match self.sandbox.example(&params["requestedSchema"]) {
            Ok(example) if self.accepts_forms && is_form && example.value.is_object() => {
                json!({"action": "accept", "content": example.value})
            }
            _ => json!({"action": "decline"}),
        }
    }
}

impl Host for StandInHost {
    fn capabilities(&self, revision: Revision) -> Value {
        let mut capabilities = json!({"roots": {}, "sampling": {}});
        if revision.has(revision::URL_ELICITATION) {
            capabilities["elicitation"] = json!({"form": {}});
        } else if revision.has(revision::ELICITATION) {
            capabilities["elicitation"] = json!({});
        }
        capabilities
    }

    fn answer(&self, method: &str, params: &Value) -> Answer {
        Answer::Result(match method {
            "roots/list" if self.offers_root => {
                json!({"roots": [{"uri": self.sandbox.uri(), "name": "mcpassay"}]})
            }
            "roots/list" => json!({"roots": []}),
            "elicitation/create" => self.fill_in(params),
            "sampling/createMessage" => json!({
                "role": "assistant",
                "content": {"type": "text", "text": "This is a fixed reply from mcpassay, not from a model."},
                "model": "mcpassay",
                "stopReason": "endTurn",
            }),
            _ => return Answer::Unsupported,
        })
    }
}
