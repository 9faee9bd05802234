//! What we answer when a server asks for input, a model's words or our roots.

mod scripted;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mcpassay_model::{Revision, revision};
use mcpassay_wire::{Answer, Host};
use serde_json::{Value, json};

pub use self::scripted::{MAX_TOOL_USES, ReplyMode, ScriptedClient};
use crate::scratch_dir::ScratchDir;

pub const ELICIT: &str = "elicitation/create";
pub const SAMPLE: &str = "sampling/createMessage";
pub const LIST_ROOTS: &str = "roots/list";
pub const QUESTIONS: [&str; 3] = [ELICIT, SAMPLE, LIST_ROOTS];

#[derive(Clone)]
pub struct DefaultHost {
    pub scratch_dir: Arc<ScratchDir>,
    /// Accepting a form can be taken as consent, so only a read-only tool's forms are accepted.
    pub accepts_forms: bool,
    /// Whether our folder is offered as a root. Some servers then forget their own folders.
    /// Shared by the clones of this host.
    pub offers_root: Arc<AtomicBool>,
    /// Shared too.
    pub was_asked_for_roots: Arc<AtomicBool>,
}

impl DefaultHost {
    /// A clone that never offers our folder, whatever this host does later.
    pub fn rootless(&self) -> Self {
        Self { offers_root: Arc::default(), ..self.clone() }
    }

    pub fn roots(&self) -> Value {
        let ours = json!({"uri": self.scratch_dir.uri(), "name": "mcpassay"});
        let is_offered = self.offers_root.load(Ordering::Relaxed);
        json!({"roots": Vec::from_iter(is_offered.then_some(ours))})
    }

    /// A URL is always declined, since accepting would say that the user opens it.
    fn fill_in(&self, params: &Value) -> Value {
        let is_form = params.get("mode").is_none_or(|mode| mode == "form");
        match self.scratch_dir.example(&params["requestedSchema"]) {
            Ok(example) if self.accepts_forms && is_form && example.value.is_object() => {
                json!({"action": "accept", "content": example.value})
            }
            _ => json!({"action": "decline"}),
        }
    }
}

/// Without URL elicitation and tools in sampling, so that a server which takes them for granted shows it.
fn usual_capabilities(revision: Revision) -> Value {
    let mut capabilities = json!({"roots": {}, "sampling": {}});
    if revision.has(revision::LEGACY) {
        capabilities["roots"]["listChanged"] = json!(true);
    }
    if revision.has(revision::URL_ELICITATION) {
        capabilities["elicitation"] = json!({"form": {}});
    } else if revision.has(revision::ELICITATION) {
        capabilities["elicitation"] = json!({});
    }
    capabilities
}

impl Host for DefaultHost {
    fn capabilities(&self, revision: Revision) -> Value {
        usual_capabilities(revision)
    }

    fn answer(&self, method: &str, params: &Value) -> Answer {
        Answer::Result(match method {
            LIST_ROOTS => {
                self.was_asked_for_roots.store(true, Ordering::Relaxed);
                self.roots()
            }
            ELICIT => self.fill_in(params),
            SAMPLE => json!({
                "role": "assistant",
                "content": {"type": "text", "text": "This is a fixed reply from mcpassay, not from a model."},
                "model": "mcpassay",
                "stopReason": "endTurn",
            }),
            _ => return Answer::Unsupported,
        })
    }
}
