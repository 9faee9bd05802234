//! A client that a probe directs, and that remembers what it was asked.

use std::sync::{Arc, Mutex};

use mcpassay_model::{Revision, revision};
use mcpassay_wire::{Answer, Host, lock};
use serde_json::{Value, json};

use super::{DefaultHost, ELICIT, LIST_ROOTS, SAMPLE};

/// A model that keeps calling tools stops after this many turns.
pub const MAX_TOOL_USES: usize = 64;
const MAX_KEPT: usize = 8;

/// How it departs from giving good answers.
#[derive(Clone, Copy, PartialEq)]
pub enum ReplyMode {
    Helpful,
    Declining,
    Dismissing,
    /// Gives one field of the first form a value of the wrong type.
    Mistyping,
    UsingTools,
    MissingRoot,
    Silent,
}

pub struct ScriptedClient {
    host: DefaultHost,
    manner: ReplyMode,
    capabilities: Option<Value>,
    asked: Mutex<Asked>,
}

#[derive(Default)]
struct Asked {
    /// The first few, each as its method and parameters.
    questions: Vec<(String, Value)>,
    /// In the order of [`super::QUESTIONS`].
    counts: [usize; 3],
    has_mistyped: bool,
}

impl ScriptedClient {
    /// It accepts forms, so it is only for a read-only tool or a fixture.
    pub fn new(host: &DefaultHost, manner: ReplyMode) -> Self {
        let host = DefaultHost {
            accepts_forms: true,
            was_asked_for_roots: Arc::default(),
            ..host.clone()
        };
        Self { host, manner, capabilities: None, asked: Mutex::default() }
    }

    pub fn declaring(self, capabilities: Value) -> Self {
        Self { capabilities: Some(capabilities), ..self }
    }

    pub fn all_capabilities(revision: Revision) -> Value {
        let mut capabilities = super::usual_capabilities(revision);
        if revision.has(revision::URL_ELICITATION) {
            capabilities["elicitation"]["url"] = json!({});
        }
        if revision.has(revision::SAMPLING_TOOLS) {
            capabilities["sampling"]["tools"] = json!({});
        }
        capabilities
    }

    pub fn questions(&self) -> Vec<(String, Value)> {
        lock(&self.asked).questions.clone()
    }

    pub fn times_asked(&self, method: &str) -> usize {
        index_of(method).map_or(0, |index| lock(&self.asked).counts[index])
    }

    /// A field of a form and a value that it forbids. A string is the last choice, as a number may
    /// fairly be read as one.
    pub fn mistyped_field(params: &Value) -> Option<(String, Value)> {
        let fields = params["requestedSchema"]["properties"].as_object()?;
        let typed = || fields.iter().filter(|(_, field)| field["type"].is_string());
        match typed().find(|(_, field)| field["type"] != "string") {
            Some((name, _)) => Some((name.clone(), json!("mcpassay"))),
            None => typed().next().map(|(name, _)| (name.clone(), json!(["mcpassay"]))),
        }
    }

    fn mistype(&self, params: &Value) -> Value {
        let mut answer = self.host.fill_in(params);
        if let Some((field, value)) = Self::mistyped_field(params)
            && answer["action"] == "accept"
            && !std::mem::replace(&mut lock(&self.asked).has_mistyped, true)
        {
            answer["content"][field] = value;
        }
        answer
    }

    fn use_tool(&self, params: &Value) -> Option<Value> {
        let (tool, turn) = (params["tools"].get(0)?, self.times_asked(SAMPLE));
        if turn > MAX_TOOL_USES || params["toolChoice"]["mode"] == "none" {
            return None;
        }
        let input = self.host.scratch_dir.arguments(&tool["inputSchema"]).ok()?.value;
        let id = format!("mcpassay-{turn}");
        let block = json!({"type": "tool_use", "id": id, "name": tool["name"], "input": input});
        Some(
            json!({"role": "assistant", "content": [block], "model": "mcpassay", "stopReason": "toolUse"}),
        )
    }
}

impl Host for ScriptedClient {
    fn capabilities(&self, revision: Revision) -> Value {
        self.capabilities.clone().unwrap_or_else(|| self.host.capabilities(revision))
    }

    fn answer(&self, method: &str, params: &Value) -> Answer {
        let Some(index) = index_of(method) else { return Answer::Unsupported };
        {
            let mut asked = lock(&self.asked);
            asked.counts[index] += 1;
            if asked.questions.len() < MAX_KEPT {
                asked.questions.push((method.to_owned(), params.clone()));
            }
        }
        let capability = method.split('/').next().unwrap_or_default();
        if self.capabilities.as_ref().is_some_and(|declared| declared[capability].is_null()) {
            return Answer::Unsupported;
        }
        let departure = match (self.manner, method) {
            (ReplyMode::Silent, _) => return Answer::Silence,
            (ReplyMode::Declining, ELICIT) => Some(json!({"action": "decline"})),
            (ReplyMode::Dismissing, ELICIT) => Some(json!({"action": "cancel"})),
            (ReplyMode::Mistyping, ELICIT) => Some(self.mistype(params)),
            (ReplyMode::UsingTools, SAMPLE) => self.use_tool(params),
            (ReplyMode::MissingRoot, LIST_ROOTS) => {
                let uri = format!("{}/no-such-folder", self.host.scratch_dir.uri());
                Some(json!({"roots": [{"uri": uri, "name": "mcpassay"}]}))
            }
            _ => None,
        };
        departure.map_or_else(|| self.host.answer(method, params), Answer::Result)
    }
}

fn index_of(method: &str) -> Option<usize> {
    super::QUESTIONS.iter().position(|known| *known == method)
}
